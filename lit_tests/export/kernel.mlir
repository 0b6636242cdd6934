// RUN: verglas-opt %s -p lin-to-linalg -o %t.mlir
// RUN: filecheck %s < %t.mlir
// RUN: verglas run %t.mlir '[[1.0,0.0],[0.0,1.0],[1.0,1.0]]' | filecheck %s --check-prefix RESULT

// CHECK-LABEL: func.func @main(%{{\w+}}: tensor<?x2xf32>) -> tensor<?xf32>
// xDSL would print a list of these weights without the sign of their zero.
// CHECK:         arith.constant -0.0
// CHECK:         [[WEIGHT:%\w+]] = tensor.from_elements
// CHECK:         linalg.matmul ins(%{{\w+}}, [[WEIGHT]] : tensor<?x2xf32>, tensor<2x2xf32>)
// CHECK:         tensor.collapse_shape

// RESULT: float32[6] [1., 2., 3., 0., 4., 2.]
func.func @main(%x: !lin.tensor<f32[n0, 2]>) -> !lin.tensor<f32[2 * n0]> {
  %weight = lin.constant(value = dense<f32[2, 2] = [1.0, 2.0, 3.0, -0.0]>) : !lin.tensor<f32[2, 2]>
  %product = lin.matmul(%x, %weight) : !lin.tensor<f32[n0, 2]>
  %flat = lin.reshape(%product, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
  return %flat : !lin.tensor<f32[2 * n0]>
}
