// RUN: verglas-opt %s --split-input-file -p aten-fuse-linear,aten-fold-weights | filecheck %s

!T = !script.tensor

// The bias has the weight's shape but for its first axis, and still this is no linear layer.
// CHECK-LABEL: @weight_is_a_vector
// CHECK-NOT:     aten.linear
// CHECK:         %y = aten.add(%product, %b)
func.func @weight_is_a_vector(%x: !T) -> !T {
  %w = script.constant dense<f32[3] = 1.0> : !T
  %b = script.constant dense<f32[] = 1.0> : !T
  %product = aten.matmul(%x, %w) : !T
  %y = aten.add(%product, %b) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// With autograd, grad mode may differ between two ops.
builtin.module attributes {script.autograd = "enabled"} {
  // CHECK-LABEL: @with_autograd
  // CHECK:         %not_fused = aten.add(%product, %v)
  // CHECK:         %not_folded = aten.mul(%layer, %v)
  func.func @with_autograd(%x: !T) {
    %w = script.constant dense<f32[2, 2] = 1.0> : !T
    %v = script.constant dense<f32[2] = 2.0> : !T
    %product = aten.matmul(%x, %w) : !T
    %not_fused = aten.add(%product, %v) : !T
    %layer = aten.linear(%x, %w) : !T
    %not_folded = aten.mul(%layer, %v) : !T
    return
  }
}
