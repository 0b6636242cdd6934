// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// The input transform also stores each tile's margin, which is the 37th plane of the product.
// The products transform the filters as they go.
// After the output transform, tiles whose margin is negative are summed again.
// CHECK-LABEL: ; kernel 'repaired'
// CHECK:       ; map [1, 6, 6, 32]: multiply_add store abs add lt select
// CHECK:       ; winograd [37, 36, 32, 32]
// CHECK:       ; map [1, 6, 6, 32]
// CHECK:       ; repair [1, 6, 6, 32, 4, 4, 3, 3, 32] in tiles of {{.*}}: le total select store
func.func @repaired(%x: !lin.tensor<f32[1, 32, 26, 26]>) -> !lin.tensor<f32[1, 32, 24, 24]> {
  %w = lin.constant(value = dense<f32[32, 32, 3, 3] = 0.3>) : !lin.tensor<f32[32, 32, 3, 3]>
  %c = lin.convolution(%x, %w, stride = [1, 1], dilation = [1, 1], low = [0, 0], high = [0, 0], groups = 1) : !lin.tensor<f32[1, 32, 24, 24]>
  func.return %c : !lin.tensor<f32[1, 32, 24, 24]>
}

// Sums of whole numbers are exact only in a direct convolution.
// CHECK-LABEL: ; kernel 'whole_numbers'
// CHECK:       ; contract [1, 24, 24, 1, 32, 32, 3, 3]
// CHECK-NOT:   ; repair
func.func @whole_numbers(%x: !lin.tensor<f32[1, 32, 26, 26]>) -> !lin.tensor<f32[1, 32, 24, 24]> {
  %w = lin.constant(value = dense<f32[32, 32, 3, 3] = 1.0>) : !lin.tensor<f32[32, 32, 3, 3]>
  %c = lin.convolution(%x, %w, stride = [1, 1], dilation = [1, 1], low = [0, 0], high = [0, 0], groups = 1) : !lin.tensor<f32[1, 32, 24, 24]>
  func.return %c : !lin.tensor<f32[1, 32, 24, 24]>
}

// One tile does not pay for transforming the filters.
// CHECK-LABEL: ; kernel 'one_tile'
// CHECK:       ; contract [1, 3, 3, 1, 32, 32, 3, 3]
// CHECK-NOT:   ; repair
func.func @one_tile(%x: !lin.tensor<f32[1, 32, 5, 5]>) -> !lin.tensor<f32[1, 32, 3, 3]> {
  %w = lin.constant(value = dense<f32[32, 32, 3, 3] = 0.3>) : !lin.tensor<f32[32, 32, 3, 3]>
  %c = lin.convolution(%x, %w, stride = [1, 1], dilation = [1, 1], low = [0, 0], high = [0, 0], groups = 1) : !lin.tensor<f32[1, 32, 3, 3]>
  func.return %c : !lin.tensor<f32[1, 32, 3, 3]>
}
