// DEFINE: %{calls} = -c magnitude -c narrow_magnitude -c quotient -c exponential -c logarithm -c root
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// numpy's complex functions and their expansions agree. Each pair is a real and an imaginary part.

// The squares would overflow or vanish, and infinity wins over NaN.
// CHECK: float64[7] [5.000000e+000, 5.000000e+300, 5.000000e-300, 1.414214e+300, inf, inf, 0.000000e+000]
func.func @magnitude() -> !lin.tensor<f64[7]> {
  %z_parts = lin.constant(value = dense<f64[7, 2] = [3.0, -4.0, 3.0e+300, 4.0e+300, 3.0e-300, 4.0e-300, 1.0e+300, 1.0e+300, inf, nan, nan, -inf, 0.0, 0.0]>) : !lin.tensor<f64[7, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c128[7]>
  %y = lin.elementwise(%z, function = "abs") : !lin.tensor<f64[7]>
  return %y : !lin.tensor<f64[7]>
}

// CHECK: float32[4] [5.e+30, 5.e-30, 5.e+19, 5.e-23]
func.func @narrow_magnitude() -> !lin.tensor<f32[4]> {
  %z_parts = lin.constant(value = dense<f32[4, 2] = [3.0e+30, 4.0e+30, 3.0e-30, 4.0e-30, 3.0e+19, 4.0e+19, 3.0e-23, 4.0e-23]>) : !lin.tensor<f32[4, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c64[4]>
  %y = lin.elementwise(%z, function = "abs") : !lin.tensor<f32[4]>
  return %y : !lin.tensor<f32[4]>
}

// CHECK{LITERAL}: float64[7, 2] [[ 0.4, 0.2], [-0.2, 0.4], [ 0.5, 1. ], [ 1. , -0.5], [ 1.5, 0.5], [ inf, -inf], [ 0.4, 0.2]]
func.func @quotient() -> !lin.tensor<f64[7, 2]> {
  %z_parts = lin.constant(value = dense<f64[7, 2] = [1.0, 2.0, 1.0, 2.0, 1.0, 2.0, 1.0, 2.0, 1.0, 2.0, 1.0, -2.0, 1.0e+300, 2.0e+300]>) : !lin.tensor<f64[7, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c128[7]>
  %w_parts = lin.constant(value = dense<f64[7, 2] = [4.0, 3.0, 3.0, -4.0, 2.0, 0.0, 0.0, 2.0, 1.0, 1.0, 0.0, 0.0, 4.0e+300, 3.0e+300]>) : !lin.tensor<f64[7, 2]>
  %w = lin.from_parts(%w_parts) : !lin.tensor<c128[7]>
  %y = lin.elementwise(%z, %w, function = "div") : !lin.tensor<c128[7]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[7, 2]>
  return %parts : !lin.tensor<f64[7, 2]>
}

// The radius of the second overflows, and its real part does not.
// CHECK{LITERAL}: float64[8, 2] [[-1.131204e+000, 2.471727e+000], [ 1.580265e+307, inf], [ inf, 0.000000e+000], [ 0.000000e+000, 0.000000e+000], [ 0.000000e+000, 0.000000e+000], [ nan, nan], [-0.000000e+000, 0.000000e+000], [ 5.403023e-001, 8.414710e-001]]
func.func @exponential() -> !lin.tensor<f64[8, 2]> {
  %z_parts = lin.constant(value = dense<f64[8, 2] = [1.0, 2.0, 710.0, 1.5, inf, 0.0, -inf, inf, -inf, nan, 1.0, inf, -inf, 2.0, 0.0, 1.0]>) : !lin.tensor<f64[8, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c128[8]>
  %y = lin.elementwise(%z, function = "exp") : !lin.tensor<c128[8]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[8, 2]>
  return %parts : !lin.tensor<f64[8, 2]>
}

// Near the unit circle, the real part keeps its digits.
// CHECK{LITERAL}: float64[7, 2] [[ 1.609438e+00, -9.272952e-01], [ 5.000000e-21, 1.000000e-10], [ 7.850187e-02, 9.827937e-01], [ 4.191646e-01, 2.976444e+00], [ 6.923850e+02, 9.272952e-01], [-2.141641e+01, 9.272952e-01], [ -inf, 0.000000e+00]]
func.func @logarithm() -> !lin.tensor<f64[7, 2]> {
  %z_parts = lin.constant(value = dense<f64[7, 2] = [3.0, -4.0, 1.0, 1.0e-10, 0.6, 0.9, -1.5, 0.25, 3.0e+300, 4.0e+300, 3.0e-10, 4.0e-10, 0.0, 0.0]>) : !lin.tensor<f64[7, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c128[7]>
  %y = lin.elementwise(%z, function = "log") : !lin.tensor<c128[7]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[7, 2]>
  return %parts : !lin.tensor<f64[7, 2]>
}

// The sign of a zero picks the side of the cut.
// CHECK{LITERAL}: float64[11, 2] [[ 2.000000e+000, 1.000000e+000], [ 1.000000e+000, -2.000000e+000], [ 1.131714e+000, 8.836155e-001], [ 0.000000e+000, -2.000000e+000], [ 0.000000e+000, 0.000000e+000], [ 1.000000e+000, 1.000000e+000], [ 2.000000e+150, 1.000000e+150], [ inf, 0.000000e+000], [ 0.000000e+000, inf], [ inf, inf], [ inf, -inf]]
func.func @root() -> !lin.tensor<f64[11, 2]> {
  %z_parts = lin.constant(value = dense<f64[11, 2] = [3.0, 4.0, -3.0, -4.0, 0.5, 2.0, -4.0, -0.0, 0.0, 0.0, 0.0, 2.0, 3.0e+300, 4.0e+300, inf, 1.0, -inf, 1.0, nan, inf, 1.0, -inf]>) : !lin.tensor<f64[11, 2]>
  %z = lin.from_parts(%z_parts) : !lin.tensor<c128[11]>
  %y = lin.elementwise(%z, function = "sqrt") : !lin.tensor<c128[11]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[11, 2]>
  return %parts : !lin.tensor<f64[11, 2]>
}
