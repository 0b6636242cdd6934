// RUN: verglas-opt %s --elide-weights -p lin-canonicalize,lin-narrow | filecheck %s

// A byte without a zero point holds no negative number, so the pass must prove that there is none.
// Where it cannot, it looks for each row's minimum.
!X = !lin.tensor<f32[1, 128]>
!W = !lin.tensor<f32[128, 64]>
!Y = !lin.tensor<f32[1, 64]>
!Scalar = !lin.tensor<f32[]>

// CHECK-LABEL: @never_negative(
// CHECK-NOT:     kind = "min"
// CHECK:         lin.matmul({{.*}} : !lin.tensor<i32[1, 64]>
func.func @never_negative(%x: !lin.tensor<f32[1, 64]>) -> !Y {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %six = lin.constant(value = dense<f32[] = 6.0>) : !Scalar
  %relu = lin.elementwise(%x, %zero, function = "max") : !Y
  %clipped = lin.elementwise(%relu, %six, function = "min") : !Y
  %sum = lin.elementwise(%clipped, %six, function = "add") : !Y
  %product = lin.elementwise(%sum, %six, function = "mul") : !Y
  %pooled = lin.window_reduce(%product, stride = [2], dilation = [1], low = [0], high = [0], kind = "max", window = [2]) : !lin.tensor<f32[1, 32]>
  %padded = lin.pad(%pooled, %zero, low = [0, 0], high = [0, 32]) : !Y
  %both = lin.concat(%padded, %relu, axis = 0) : !lin.tensor<f32[2, 64]>
  %row = lin.reshape(%both, shape = [1, 128]) : !X
  %y = lin.matmul(%row, %w) : !Y
  return %y : !Y
}

// CHECK-LABEL: @may_be_negative(
// CHECK:         lin.reduce(%floor_is_negative, kind = "min"
// CHECK:         lin.reduce(%ceiling_is_unknown, kind = "min"
// CHECK:         lin.reduce(%factor_is_negative, kind = "min"
// CHECK:         lin.reduce(%difference, kind = "min"
// CHECK:         lin.reduce(%fill_is_negative, kind = "min"
// CHECK:         lin.reduce(%part_is_unknown, kind = "min"
// CHECK:         lin.reduce(%view_of_unknown, kind = "min"
func.func @may_be_negative(%x: !X, %half: !Y) -> (!Y, !Y, !Y, !Y, !Y, !Y, !Y) {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %negative = lin.constant(value = dense<f32[] = -0.5>) : !Scalar
  %relu = lin.elementwise(%x, %zero, function = "max") : !X
  %short = lin.elementwise(%half, %zero, function = "max") : !Y
  %floor_is_negative = lin.elementwise(%x, %negative, function = "max") : !X
  %a = lin.matmul(%floor_is_negative, %w) : !Y
  %ceiling_is_unknown = lin.elementwise(%relu, %x, function = "min") : !X
  %b = lin.matmul(%ceiling_is_unknown, %w) : !Y
  %factor_is_negative = lin.elementwise(%relu, %negative, function = "mul") : !X
  %c = lin.matmul(%factor_is_negative, %w) : !Y
  %difference = lin.elementwise(%relu, %one, function = "sub") : !X
  %d = lin.matmul(%difference, %w) : !Y
  %fill_is_negative = lin.pad(%short, %negative, low = [0, 0], high = [0, 64]) : !X
  %e = lin.matmul(%fill_is_negative, %w) : !Y
  %part_is_unknown = lin.concat(%short, %half, axis = 1) : !X
  %f = lin.matmul(%part_is_unknown, %w) : !Y
  %view_of_unknown = lin.slice(%x, starts = [0, 127], sizes = [1, 128], steps = [1, -1]) : !X
  %g = lin.matmul(%view_of_unknown, %w) : !Y
  return %a, %b, %c, %d, %e, %f, %g : !Y, !Y, !Y, !Y, !Y, !Y, !Y
}

// No part of 1 + 2i is negative, but its square is -3 + 4i.
// CHECK-LABEL: @complex_product(
// CHECK:         lin.reduce(%row, kind = "min"
func.func @complex_product(%x: !lin.tensor<f32[64, 2]>) -> !Y {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %relu = lin.elementwise(%x, %zero, function = "max") : !lin.tensor<f32[64, 2]>
  %z = lin.from_parts(%relu) : !lin.tensor<c64[64]>
  %square = lin.elementwise(%z, %z, function = "mul") : !lin.tensor<c64[64]>
  %parts = lin.to_parts(%square) : !lin.tensor<f32[64, 2]>
  %row = lin.reshape(%parts, shape = [1, 128]) : !X
  %y = lin.matmul(%row, %w) : !Y
  return %y : !Y
}

// With the zero point in the middle, the range must hold the most negative number too.
// CHECK-LABEL: @symmetric(
// CHECK:         [[SIZES:%[0-9]+]] = lin.elementwise(%x, function = "abs")
// CHECK-NEXT:    lin.reduce([[SIZES]], kind = "max", axes = [1, 2])
func.func @symmetric(%x: !lin.tensor<f32[1, 128, 3]>) -> !lin.tensor<f32[1, 64, 4]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [1], groups = 1) : !lin.tensor<f32[1, 64, 4]>
  return %y : !lin.tensor<f32[1, 64, 4]>
}

// CHECK-LABEL: @padded_after_relu(
// CHECK:         [[FILL:%[0-9]+]] = lin.constant(value = dense<ui8[] = [0]>)
// CHECK:         lin.pad({{.*}}, [[FILL]],
func.func @padded_after_relu(%x: !lin.tensor<f32[1, 128, 3]>) -> !lin.tensor<f32[1, 64, 4]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %relu = lin.elementwise(%x, %zero, function = "max") : !lin.tensor<f32[1, 128, 3]>
  %y = lin.convolution(%relu, %w, stride = [1], dilation = [1], low = [1], high = [0], groups = 1) : !lin.tensor<f32[1, 64, 4]>
  return %y : !lin.tensor<f32[1, 64, 4]>
}

// Pixels have ranges of their own only if each gives the one result in its place.
// CHECK-LABEL: @wide_window(
// CHECK:         lin.reduce(%x, kind = "min", axes = [1, 2])
func.func @wide_window(%x: !lin.tensor<f32[1, 64, 2]>) -> !lin.tensor<f32[1, 64, 1]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 64, 2]) : !lin.tensor<f32[64, 64, 2]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[1, 64, 1]>
  return %y : !lin.tensor<f32[1, 64, 1]>
}

// CHECK-LABEL: @strided(
// CHECK:         lin.reduce(%x, kind = "min", axes = [1, 2])
func.func @strided(%x: !lin.tensor<f32[1, 128, 2]>) -> !lin.tensor<f32[1, 64, 1]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %y = lin.convolution(%x, %w, stride = [2], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[1, 64, 1]>
  return %y : !lin.tensor<f32[1, 64, 1]>
}
