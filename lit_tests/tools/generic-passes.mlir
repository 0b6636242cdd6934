// RUN: xdsl-opt %s -p cse,licm,canonicalize,dce | filecheck %s

// xDSL's own passes go by the effects that our ops declare.
!T = !script.tensor
script.class @Net { script.field "count" : i64 }

// They cannot tell a write that changes a shape from any other.
// CHECK-LABEL: @scalars_merge
// CHECK-NEXT:    %a = aten.neg(%n)
// CHECK-NEXT:    %rank = aten.dim(%x)
// CHECK-NEXT:    aten.zero_(%x)
// CHECK-NEXT:    %again = aten.dim(%x)
// CHECK-NEXT:    func.return %a, %a, %rank, %again
func.func @scalars_merge(%n: i64, %x: !T) -> (i64, i64, i64, i64) {
  %a = aten.neg(%n) : i64
  %b = aten.neg(%n) : i64
  %rank = aten.dim(%x) : i64
  %unused = aten.exp(%x) : !T
  %0 = aten.zero_(%x) : !T
  %again = aten.dim(%x) : i64
  return %a, %b, %rank, %again : i64, i64, i64, i64
}

// CHECK-LABEL: @new_values_stay_apart
// CHECK:         func.return %a, %b, %c, %d, %e, %f
func.func @new_values_stay_apart(%x: !T) -> (!T, !T, !script.list<int>, !script.list<int>, !script.object<@Net>, !script.object<@Net>) {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  %c = script.list() : !script.list<int>
  %d = script.list() : !script.list<int>
  %e = script.new() : !script.object<@Net>
  %f = script.new() : !script.object<@Net>
  return %a, %b, %c, %d, %e, %f : !T, !T, !script.list<int>, !script.list<int>, !script.object<@Net>, !script.object<@Net>
}

// CHECK-LABEL: @reads_merge_until_a_write
// CHECK:         func.return %a, %a, %c, %short, %long
func.func @reads_merge_until_a_write(%net: !script.object<@Net>, %list: !script.list<int>) -> (i64, i64, i64, i64, i64) {
  %a = script.getattr %net["count"] : i64
  %b = script.getattr %net["count"] : i64
  %short = aten.len(%list) : i64
  script.setattr %net["count"] = %short
  %c = script.getattr %net["count"] : i64
  %0 = aten.append(%list, %a) : !script.list<int>
  %long = aten.len(%list) : i64
  return %a, %b, %c, %short, %long : i64, i64, i64, i64, i64
}

// CHECK-LABEL: @effects_stay
// CHECK-NEXT:    aten.rand_like
// CHECK-NEXT:    aten.prim.Print
// CHECK-NEXT:    cf.assert
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      script.raise
func.func @effects_stay(%x: !T, %c: i1, %message: !script.str) {
  %drawn = aten.rand_like(%x) : !T
  aten.prim.Print(%message)
  cf.assert %c, "it is false"
  scf.if %c {
    script.raise "builtins.ValueError"(%message)
  }
  return
}

// Only the constant leaves: the others raise, read or allocate.
// CHECK-LABEL: @loop
// CHECK-NEXT:    %one = script.constant 1
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      aten.floordiv
// CHECK-NEXT:      script.getattr
// CHECK-NEXT:      script.list
func.func @loop(%net: !script.object<@Net>, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %one = script.constant 1 : i64
    %quotient = aten.floordiv(%one, %n) : i64
    %count = script.getattr %net["count"] : i64
    %list = script.list(%count) : !script.list<int>
    %0 = aten.append(%list, %quotient) : !script.list<int>
  }
  return
}
