// RUN: ROUNDTRIP

// A float in hexadecimal is its bits.
func.func @f() {
  // CHECK: dense<0xff800000> : tensor<3xf32>
  %splat = arith.constant dense<0xFF800000> : tensor<3xf32>
  // CHECK: dense<[1.000000e+00, 0x7ff0000000000000]> : tensor<2xf64>
  %listed = arith.constant dense<[0x3FF0000000000000, 0x7FF0000000000000]> : tensor<2xf64>
  // CHECK: dense<(0x7f800000,1.000000e+00)>
  %complex = arith.constant dense<(0x7F800000, 0x3F800000)> : tensor<2xcomplex<f32>>
  // CHECK: dense<[0.000000e+00, -0.000000e+00]>
  %zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
  // CHECK: dense<255> : tensor<2xi32>
  %ints = arith.constant dense<0xFF> : tensor<2xi32>
  return
}
