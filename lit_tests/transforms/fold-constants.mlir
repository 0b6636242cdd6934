// RUN: verglas-opt %s --split-input-file --elide-weights -p aten-fold-constants | filecheck %s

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

// -----

!T = !script.tensor

// A result may have 2^18 elements more than the operands.
// CHECK-LABEL: @growth
// CHECK:         %at_the_limit = script.constant
// CHECK:         %over_the_limit = aten.ones(%over)
// CHECK:         %no_growth = script.constant
// CHECK:         %long_text = aten.zfill(
// CHECK:         %long_list = aten.mul(%list, %times)
func.func @growth() {
  %most = script.constant [262144] : !script.list<int>
  %at_the_limit = aten.ones(%most) : !T
  %over = script.constant [262145] : !script.list<int>
  %over_the_limit = aten.ones(%over) : !T
  %large = script.constant dense<i8[262145] = 0> : !T
  %no_growth = aten.neg(%large) : !T
  %times = script.constant 131073 : i64
  %text = script.constant "ab" : !script.str
  %width = script.constant 262145 : i64
  %long_text = aten.zfill(%text, %width) : !script.str
  %list = script.constant [1, 2] : !script.list<int>
  %long_list = aten.mul(%list, %times) : !script.list<int>
  return
}

// CHECK-LABEL: @effect
// CHECK:         aten.prim.Print(%list)
func.func @effect() {
  %list = script.constant [1] : !script.list<int>
  aten.prim.Print(%list)
  return
}

// CHECK-LABEL: @overflow_is_no_error
// CHECK:         script.constant dense<f32[] = [inf]>
func.func @overflow_is_no_error() {
  %large = script.constant dense<f32[] = 1000.0> : !T
  %infinite = aten.exp(%large) : !T
  return
}
