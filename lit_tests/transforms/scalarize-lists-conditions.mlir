// RUN: verglas-opt %s -p script-scalarize-lists | filecheck %s

!T = !script.tensor
!Ints = !script.list<int>

// The number is an axis, and no index into the list.
// CHECK-LABEL: @reader_takes_a_number
// CHECK:         %y = aten.cat(
func.func @reader_takes_a_number(%x: !T) -> !T {
  %list = script.list(%x, %x) : !script.list<tensor>
  %zero = script.constant 0 : i64
  %y = aten.cat(%list, %zero) : !T
  return %y : !T
}

// The second operand is the item here.
// CHECK-LABEL: @operands_have_keywords
// CHECK:         aten.insert(%list,
func.func @operands_have_keywords(%n: i64) {
  %list = script.list(%n) : !Ints
  %zero = script.constant 0 : i64
  aten.insert(%list, el = %zero, idx = %n)
  aten.prim.Print(%list)
  return
}

// CHECK-LABEL: @list_is_unused
// CHECK-NEXT:    func.return
func.func @list_is_unused() {
  %list = script.list() : !Ints
  return
}
