// RUN: verglas-opt %s --split-input-file -p script-cse | filecheck %s

!T = !script.tensor

// Constants are pooled by their bits and type, also out of regions.
// CHECK-LABEL: @constants
// CHECK-NEXT:    %zero = script.constant 0.0
// CHECK-NEXT:    %negative = script.constant -0.0
// CHECK-NEXT:    %inner = script.constant 1.0
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      scf.yield %inner
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %zero
func.func @constants(%c: i1) -> (f64, f64) {
  %zero = script.constant 0.0 : f64
  %negative = script.constant -0.0 : f64
  %chosen = scf.if %c -> (f64) {
    %inner = script.constant 1.0 : f64
    scf.yield %inner : f64
  } else {
    %again = script.constant 0.0 : f64
    scf.yield %again : f64
  }
  return %negative, %chosen : f64, f64
}

// CHECK-LABEL: @equal
// CHECK:         aten.add(%a, %a)
func.func @equal(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  %sum = aten.add(%a, %b) : !T
  return %sum : !T
}

// The caller may write to one of them.
// CHECK-LABEL: @returned
// CHECK:         func.return %a, %b
func.func @returned(%x: !T) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  return %a, %b : !T, !T
}

// CHECK-LABEL: @result_is_written
// CHECK:         aten.add_(%a, %b)
func.func @result_is_written(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  %sum = aten.add_(%a, %b) : !T
  %product = aten.mul(%sum, %b) : !T
  return %product : !T
}

// CHECK-LABEL: @random
// CHECK:         aten.add(%a, %b)
func.func @random(%x: !T) -> !T {
  %a = aten.rand_like(%x) : !T
  %b = aten.rand_like(%x) : !T
  %sum = aten.add(%a, %b) : !T
  return %sum : !T
}

// CHECK-LABEL: @sibling_blocks
// CHECK:         scf.yield %a
// CHECK:         scf.yield %b
func.func @sibling_blocks(%c: i1, %n: i64) -> i64 {
  %chosen = scf.if %c -> (i64) {
    %a = aten.neg(%n) : i64
    scf.yield %a : i64
  } else {
    %b = aten.neg(%n) : i64
    scf.yield %b : i64
  }
  return %chosen : i64
}

// -----

!T = !script.tensor

// The caller may pass one tensor as both arguments. No write changes a rank, though.
// CHECK-LABEL: @operand_is_written
// CHECK:         aten.add(%a, %b)
// CHECK-NEXT:    func.return %sum, %rank, %rank
func.func @operand_is_written(%x: !T, %y: !T) -> (!T, i64, i64) {
  %a = aten.exp(%x) : !T
  %rank = aten.dim(%x) : i64
  %written = aten.zero_(%y) : !T
  %b = aten.exp(%x) : !T
  %again = aten.dim(%x) : i64
  %sum = aten.add(%a, %b) : !T
  return %sum, %rank, %again : !T, i64, i64
}
