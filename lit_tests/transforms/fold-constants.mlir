// RUN: verglas-opt %s -p aten-fold-constants | filecheck %s

!T = !script.tensor
script.storage @state = dense<f32[2] = 1.0>

// CHECK-LABEL: @scalars
// CHECK:         script.constant -4 : i64
func.func @scalars() -> i64 {
  %a = script.constant -7 : i64
  %b = script.constant 2 : i64
  %quotient = aten.floordiv(%a, %b) : i64
  return %quotient : i64
}

// A transpose keeps its elements where they are.
// CHECK-LABEL: @transpose
// CHECK:         [[T:%\w+]] = script.constant dense<f32[3, 2] order [1, 0] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>
// CHECK-NEXT:    aten.matmul(%x, [[T]])
func.func @transpose(%x: !T) -> !T {
  %w = script.constant dense<f32[2, 3] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : !T
  %t = aten.t(%w) : !T
  %y = aten.matmul(%x, %t) : !T
  return %y : !T
}

// Each call needs a tensor of its own if it is written, even through a view, or returned.
// CHECK-LABEL: @fresh_tensors
// CHECK:         script.constant dense<f32[2] = [1.0, 1.0]>
// CHECK-NEXT:    %written = aten.ones
// CHECK:         %returned = aten.ones
func.func @fresh_tensors() -> !T {
  %sizes = script.constant [2] : !script.list<int>
  %read = aten.ones(%sizes) : !T
  %written = aten.ones(%sizes) : !T
  %view = aten.view(%written, %sizes) : !T
  %sum = aten.add_(%view, %read) : !T
  %returned = aten.ones(%sizes) : !T
  return %returned : !T
}

// CHECK-LABEL: @left_for_run_time
// CHECK:         %random = aten.rand(
// CHECK:         %raises = aten.floordiv(
// CHECK:         %huge = aten.zeros(
// CHECK:         %of_state = aten.neg(
func.func @left_for_run_time() {
  %small = script.constant [2] : !script.list<int>
  %random = aten.rand(%small) : !T
  %zero = script.constant 0 : i64
  %raises = aten.floordiv(%zero, %zero) : i64
  %large = script.constant [1000000, 1000000] : !script.list<int>
  %huge = aten.zeros(%large) : !T
  %state = script.constant @state : !T
  %of_state = aten.neg(%state) : !T
  return
}
