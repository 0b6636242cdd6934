// RUN: verglas-opt %s -p script-peepholes | filecheck %s

!T = !script.tensor

// CHECK-LABEL: @cast_of_an_argument
// CHECK-NEXT:    script.cast(%n)
func.func @cast_of_an_argument(%n: i64) -> !script.any {
  %any = script.cast(%n) : !script.any
  return %any : !script.any
}

// A narrowing cast may be wrong in code that never runs.
// CHECK-LABEL: @items_are_unknown
// CHECK:         script.unpack(%pair)
// CHECK:         script.unpack(%given)
func.func @items_are_unknown(%n: i64, %given: !script.tuple<int, int>) {
  %single = script.tuple(%n) : !script.tuple<int>
  %any = script.cast(%single) : !script.any
  %pair = script.cast(%any) : !script.tuple<int, int>
  %a, %b = script.unpack(%pair) : i64, i64
  %c, %d = script.unpack(%given) : i64, i64
  return
}

// The ops of a branch that is gone are offered to no pattern.
// CHECK-LABEL: @folds_in_a_dead_branch
// CHECK-NOT:     aten.
// CHECK:         func.return
func.func @folds_in_a_dead_branch() {
  %false = script.constant false : i1
  %one = script.constant 1 : i64
  scf.if %false {
    %negated = aten.neg(%one) : i64
    aten.prim.Print(%negated)
  }
  return
}

// CHECK-LABEL: @dropouts_that_stay
// CHECK:         aten.native_dropout
// CHECK:         aten.dropout(p =
func.func @dropouts_that_stay(%x: !T) {
  %p = script.constant 0.5 : f64
  %no = script.constant false : i1
  %copy, %mask = aten.native_dropout(%x, %p, %no) : !T, !T
  %input_is_last = aten.dropout(p = %p, train = %no, input = %x) : !T
  return
}
