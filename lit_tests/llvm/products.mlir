// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// The bias and the activation are applied while the tile is in registers.
// CHECK-LABEL: ; kernel 'epilogue'
// CHECK:       ; contract [12, 16, 20] in tiles of 6x16: total add max store
// CHECK-NOT:   ; map
func.func @epilogue(%x: !lin.tensor<f32[12, 20]>, %w: !lin.tensor<f32[20, 16]>, %b: !lin.tensor<f32[16]>) -> !lin.tensor<f32[12, 16]> {
  %zero = lin.constant(value = dense<f32[] = [0.0]>) : !lin.tensor<f32[]>
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[12, 16]>
  %s = lin.elementwise(%p, %b, function = "add") : !lin.tensor<f32[12, 16]>
  %r = lin.elementwise(%s, %zero, function = "max") : !lin.tensor<f32[12, 16]>
  func.return %r : !lin.tensor<f32[12, 16]>
}

// Not if the product itself is needed too.
// CHECK-LABEL: ; kernel 'two_readers'
// CHECK:       ; contract [12, 16, 20] in tiles of 6x16: total store
// CHECK:       ; map [12, 16]: neg store
func.func @two_readers(%x: !lin.tensor<f32[12, 20]>, %w: !lin.tensor<f32[20, 16]>) -> (!lin.tensor<f32[12, 16]>, !lin.tensor<f32[12, 16]>) {
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[12, 16]>
  %n = lin.elementwise(%p, function = "neg") : !lin.tensor<f32[12, 16]>
  func.return %p, %n : !lin.tensor<f32[12, 16]>, !lin.tensor<f32[12, 16]>
}

// Nor if the reader takes only a part of it.
// CHECK-LABEL: ; kernel 'part'
// CHECK:       ; contract [12, 16, 20] in tiles of 6x16: total store
// CHECK:       ; map [6, 16]: neg store
func.func @part(%x: !lin.tensor<f32[12, 20]>, %w: !lin.tensor<f32[20, 16]>) -> !lin.tensor<f32[6, 16]> {
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[12, 16]>
  %s = lin.slice(%p, starts = [0, 0], sizes = [6, 16], steps = [1, 1]) : !lin.tensor<f32[6, 16]>
  %n = lin.elementwise(%s, function = "neg") : !lin.tensor<f32[6, 16]>
  func.return %n : !lin.tensor<f32[6, 16]>
}

// One row does not pay for packing an operand that changes.
// CHECK-LABEL: ; kernel 'one_row'
// CHECK-NOT:   ; map
// CHECK:       ; reduce sum [1, 64, 100]: mul total store
func.func @one_row(%x: !lin.tensor<f32[1, 100]>, %w: !lin.tensor<f32[100, 64]>) -> !lin.tensor<f32[1, 64]> {
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[1, 64]>
  func.return %p : !lin.tensor<f32[1, 64]>
}

// Of three taps, only the middle one ever sees the input: nothing is padded, and one term is left.
// CHECK-LABEL: ; kernel 'idle_taps'
// CHECK-NOT:   ; map
// CHECK:       ; contract [1, 1, 1, 4, 1, 1] in tiles of 1x4: total store
func.func @idle_taps(%x: !lin.tensor<f32[1, 1, 1]>) -> !lin.tensor<f32[1, 4, 1]> {
  %w = lin.constant(value = dense<f32[4, 1, 3] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 1.0, 2.0, 3.0]>) : !lin.tensor<f32[4, 1, 3]>
  %c = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [1], high = [1], groups = 1) : !lin.tensor<f32[1, 4, 1]>
  func.return %c : !lin.tensor<f32[1, 4, 1]>
}

// A depthwise convolution is a stencil over channels, and the next layer reads it as it lies.
// CHECK-LABEL: ; kernel 'separable'
// CHECK:       ; reduce sum [1, 6, 6, 16, 1, 3, 3, 1]: mul total store
// CHECK:       ; contract [1, 6, 6, 1, 16, 1, 1, 16] in tiles of 6x16
func.func @separable(%x: !lin.tensor<f32[1, 16, 8, 8]>, %d: !lin.tensor<f32[16, 1, 3, 3]>, %w: !lin.tensor<f32[16, 16, 1, 1]>) -> !lin.tensor<f32[1, 16, 6, 6]> {
  %a = lin.convolution(%x, %d, stride = [1, 1], dilation = [1, 1], low = [0, 0], high = [0, 0], groups = 16) : !lin.tensor<f32[1, 16, 6, 6]>
  %b = lin.convolution(%a, %w, stride = [1, 1], dilation = [1, 1], low = [0, 0], high = [0, 0], groups = 1) : !lin.tensor<f32[1, 16, 6, 6]>
  func.return %b : !lin.tensor<f32[1, 16, 6, 6]>
}
