// RUN: verglas-opt %s -p lin-to-linalg -o %t.mlir
// RUN: filecheck %s < %t.mlir
// RUN: verglas run %t.mlir 3 '[[1.0,0.0],[0.0,1.0],[1.0,1.0]]' | filecheck %s --check-prefix RESULT

// CHECK-LABEL: func.func @main(%{{\w+}}: i64, %{{\w+}}: tensor<?x2xf32>) -> tensor<?xf32>
// CHECK:         [[WEIGHT:%\w+]] = ml_program.global_load_const @constant
// CHECK:         linalg.matmul ins(%{{\w+}}, [[WEIGHT]] : tensor<?x2xf32>, tensor<2x2xf32>)
// CHECK:         tensor.collapse_shape
// CHECK-NOT:     unrealized_conversion_cast
// CHECK:       ml_program.global private @constant(dense<"0x0000803f000000400000404000000080">

// RESULT: float32[6] [1., 2., 3., 0., 4., 2.]
func.func @main(%n: !lin.size<n0 like 5>, %x: !lin.tensor<f32[n0, 2]>) -> !lin.tensor<f32[2 * n0]> {
  %weight = lin.constant(value = dense<f32[2, 2] = [1.0, 2.0, 3.0, -0.0]>) : !lin.tensor<f32[2, 2]>
  %product = lin.matmul(%x, %weight) : !lin.tensor<f32[n0, 2]>
  %flat = lin.reshape(%product, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
  return %flat : !lin.tensor<f32[2 * n0]>
}
