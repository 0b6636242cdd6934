// RUN: verglas run %s -c 'forward [1.0,2.0,4.0]' -c 'forward [1.0,2.0,4.0,8.0,16.0,32.0]' | filecheck %s
// RUN: not verglas run %s '[1,2,4]' 2>&1 | filecheck %s --check-prefix OTHER
// RUN: not verglas run %s '[1.0]' 2>&1 | filecheck %s --check-prefix SHORT

// A lowered function runs at every size that its type and its assertions allow.
// CHECK:      float32[2] [1., 2.]
// CHECK-NEXT: float32[5] [ 1., 2., 4., 8., 16.]
// OTHER:      error: argument 0 is not a !lin.tensor<f32[n0]>
// SHORT:      error: it needs two elements
func.func @forward(%x: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0 - 1]> {
  %one = arith.constant 1 : i64
  %length = lin.dim(%x, axis = 0) : i64
  %is_long = arith.cmpi sgt, %length, %one : i64
  cf.assert %is_long, "it needs two elements"
  %left = lin.slice(%x, starts = [0], sizes = [n0 - 1], steps = [1]) : !lin.tensor<f32[n0 - 1]>
  %right = lin.slice(%x, starts = [1], sizes = [n0 - 1], steps = [1]) : !lin.tensor<f32[n0 - 1]>
  %y = lin.elementwise(%right, %left, function = "sub") : !lin.tensor<f32[n0 - 1]>
  return %y : !lin.tensor<f32[n0 - 1]>
}
