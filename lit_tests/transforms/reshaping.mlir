// No pass relies on the shape of a tensor that may change it in place.
// RUN: verglas-opt %s -p script-cse | filecheck %s
// RUN: verglas-opt %s -p cse | filecheck %s --check-prefix GENERIC
// RUN: verglas-opt %s -p script-inline | filecheck %s --check-prefix GENERIC
// RUN: verglas-opt %s -p aten-fold-weights | filecheck %s --check-prefix WEIGHTS

!T = !script.tensor

// CHECK-LABEL: @other_name
// CHECK:         func.return %before, %after, %kept, %kept
// GENERIC-LABEL: @other_name
// GENERIC:         func.return %before, %after
func.func @other_name(%x: !T) -> (i64, i64, i64, i64) {
  %zero = script.constant 0 : i64
  %y = aten.exp(%x) : !T
  %z = aten.neg(%x) : !T
  %same = aten.contiguous(%y) : !T
  %before = aten.dim(%y) : i64
  %kept = aten.dim(%z) : i64
  %0 = aten.unsqueeze_(%same, %zero) : !T
  %1 = aten.neg_(%z) : !T
  %after = aten.dim(%y) : i64
  %again = aten.dim(%z) : i64
  func.return %before, %after, %kept, %again : i64, i64, i64, i64
}

// CHECK-LABEL: @out
// CHECK:         func.return %before, %after
func.func @out(%x: !T) -> (i64, i64) {
  %y = aten.sum(%x) : !T
  %before = aten.numel(%y) : i64
  %0 = aten.exp(%x, out = %y) : !T
  %after = aten.numel(%y) : i64
  func.return %before, %after : i64, i64
}

// The view had rank 3, at which batch norm scales the channels.
// WEIGHTS-LABEL: @rank_has_changed
// WEIGHTS:         aten.batch_norm
func.func @rank_has_changed(%x: !T) -> !T {
  %w = script.constant dense<f32[1, 1, 1] = 3.0> : !T
  %one = script.constant dense<f32[1] = 1.0> : !T
  %no = script.constant false : i1
  %zero = script.constant 0.0 : f64
  %first = script.constant 0 : i64
  %shape = script.constant [1, 1, 1] : !script.list<int>
  %sum = aten.sum(%x) : !T
  %view = aten.view(%sum, %shape) : !T
  %0 = aten.squeeze_(%view, %first) : !T
  %y = aten.conv1d(%view, %w) : !T
  %z = aten.batch_norm(%y, %one, %one, %one, %one, %no, %zero, %zero, %no) : !T
  func.return %z : !T
}

// Folded, the product would be the tensor whose rank is asked for.
// WEIGHTS-LABEL: @result_changes
// WEIGHTS:         aten.mul
func.func @result_changes(%x: !T) -> i64 {
  %w = script.constant dense<f32[1, 1, 1] = 3.0> : !T
  %two = script.constant 2 : i64
  %y = aten.conv1d(%x, %w) : !T
  %z = aten.mul(%y, %two) : !T
  %0 = aten.unsqueeze_(%z, %two) : !T
  %rank = aten.dim(%y) : i64
  func.return %rank : i64
}

// After `set_`, a write to %z reaches %y, in whatever order the operands are named.
// CHECK-LABEL: @named_in_another_order
// CHECK:         func.return %before, %after
func.func @named_in_another_order(%x: !T) -> (f64, f64) {
  %y = aten.exp(%x) : !T
  %z = aten.neg(%x) : !T
  %0 = aten.set_(source = %z, self = %y) : !T
  %before = aten.Float(%y) : f64
  %1 = aten.neg_(%z) : !T
  %after = aten.Float(%y) : f64
  func.return %before, %after : f64, f64
}
