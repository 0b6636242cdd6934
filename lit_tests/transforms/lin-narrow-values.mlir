// RUN: verglas-opt %s -p lin-canonicalize,lin-narrow -o %t.mlir
// RUN: verglas run %t.mlir -c 'columns 1.0' -c 'columns 0.001' -c 'columns -0.001' -c 'columns 1e39' -c 'window 1.0' | filecheck %s

!Scalar = !lin.tensor<f32[]>

// Each output has a scale of its own, and small inputs get a small range on either side of zero.
// An infinity is not clipped to a number.
// CHECK{LITERAL}: [[128. , -0.128]]
// CHECK{LITERAL}: [[ 1.28e-01, -1.28e-04]]
// CHECK{LITERAL}: [[-1.28e-01, 1.28e-04]]
// CHECK{LITERAL}: [[nan, nan]]
func.func @columns(%value: !Scalar) -> !lin.tensor<f32[1, 2]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.001]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %x = lin.broadcast(%value, shape = [1, 128]) : !lin.tensor<f32[1, 128]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[1, 64]>
  %first = lin.slice(%y, starts = [0, 0], sizes = [1, 2], steps = [1, 1]) : !lin.tensor<f32[1, 2]>
  return %first : !lin.tensor<f32[1, 2]>
}

// A convolution's input is never mixed, so its weights must not be. Only the first tap meets a pixel.
// CHECK{LITERAL}: [[[16.]]]
func.func @window(%value: !Scalar) -> !lin.tensor<f32[1, 1, 1]> {
  %pair = lin.constant(value = dense<f32[4] = [1.0, -1.0, -1.0, -1.0]>) : !lin.tensor<f32[4]>
  %many = lin.broadcast(%pair, shape = [8192, 4]) : !lin.tensor<f32[8192, 4]>
  %w = lin.reshape(%many, shape = [128, 16, 16]) : !lin.tensor<f32[128, 16, 16]>
  %x = lin.broadcast(%value, shape = [1, 16, 1]) : !lin.tensor<f32[1, 16, 1]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [15], groups = 1) : !lin.tensor<f32[1, 128, 1]>
  %first = lin.slice(%y, starts = [0, 0, 0], sizes = [1, 1, 1], steps = [1, 1, 1]) : !lin.tensor<f32[1, 1, 1]>
  return %first : !lin.tensor<f32[1, 1, 1]>
}
