// RUN: verglas-opt %s --elide-weights -p lin-canonicalize,lin-narrow | filecheck %s

!X = !lin.tensor<f32[128, 128]>
!W = !lin.tensor<f32[128, 64]>
!Y = !lin.tensor<f32[128, 64]>

// The sum could overflow 32 bits.
// CHECK-LABEL: @too_many_terms(
// CHECK:         %y = lin.matmul(%x, %w)
func.func @too_many_terms(%x: !lin.tensor<f32[1, 65538]>) -> !lin.tensor<f32[1, 32]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [16, 2]) : !lin.tensor<f32[16, 2]>
  %row = lin.reshape(%many, shape = [32]) : !lin.tensor<f32[32]>
  %w = lin.broadcast(%row, shape = [65538, 32]) : !lin.tensor<f32[65538, 32]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[1, 32]>
  return %y : !lin.tensor<f32[1, 32]>
}

// CHECK-LABEL: @minus_infinity(
// CHECK:         %y = lin.matmul(%x, %w)
func.func @minus_infinity(%x: !X) -> !Y {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -inf]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %y = lin.matmul(%x, %w) : !Y
  return %y : !Y
}

// CHECK-LABEL: @no_positive_weight(
// CHECK:         %y = lin.matmul(%x, %w)
func.func @no_positive_weight(%x: !X) -> !Y {
  %pair = lin.constant(value = dense<f32[2] = [0.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %y = lin.matmul(%x, %w) : !Y
  return %y : !Y
}

// CHECK-LABEL: @only_the_image_is_constant(
// CHECK:         %y = lin.convolution(%w, %x,
func.func @only_the_image_is_constant(%x: !lin.tensor<f32[64, 128, 1]>) -> !lin.tensor<f32[64, 64, 1]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %y = lin.convolution(%w, %x, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[64, 64, 1]>
  return %y : !lin.tensor<f32[64, 64, 1]>
}

// CHECK-LABEL: @batch_of_halves(
// CHECK:         lin.matmul({{.*}} : !lin.tensor<i32[2, 3, 64]>
// CHECK:         lin.cast({{.*}}, dtype = f16)
func.func @batch_of_halves(%x: !lin.tensor<f16[2, 3, 128]>) -> !lin.tensor<f16[2, 3, 64]> {
  %pair = lin.constant(value = dense<f16[2] = [1.0, -0.5]>) : !lin.tensor<f16[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f16[4096, 2]>
  %w = lin.reshape(%many, shape = [1, 128, 64]) : !lin.tensor<f16[1, 128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f16[2, 3, 64]>
  return %y : !lin.tensor<f16[2, 3, 64]>
}

// Bytes are shared only where they are visible, and between products that sum along one axis.
// CHECK-LABEL: @not_shared(
// CHECK:         scf.if
// CHECK:           lin.reduce(%x, kind = "max"
// CHECK:         } else {
// CHECK:           lin.reduce(%x, kind = "max"
// CHECK:           lin.permute(%x,
// CHECK:           lin.reduce({{.*}}, kind = "max"
func.func @not_shared(%x: !X, %c: i1) -> !Y {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %turned = lin.permute(%w, axes = [1, 0]) : !lin.tensor<f32[64, 128]>
  %y = scf.if %c -> (!Y) {
    %a = lin.matmul(%x, %w) : !Y
    scf.yield %a : !Y
  } else {
    %of_rows = lin.matmul(%x, %w) : !Y
    %of_columns = lin.matmul(%turned, %x) : !lin.tensor<f32[64, 128]>
    %b = lin.permute(%of_columns, axes = [1, 0]) : !Y
    %sum = lin.elementwise(%of_rows, %b, function = "add") : !Y
    scf.yield %sum : !Y
  }
  return %y : !Y
}

// A gain is found behind a shift and a view, but not behind a function that bends it.
// CHECK-LABEL: @gain_is_further_back(
// CHECK:         lin.elementwise(%reversed, {{.*}}, function = "mul")
// CHECK-NEXT:    lin.reduce(
// CHECK:         lin.reduce(%bent, kind = "max"
func.func @gain_is_further_back(%x: !X) -> (!Y, !Y) {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !W
  %four = lin.constant(value = dense<f32[4] = [1.0, 1.0, 1.0, 16.0]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [128]) : !lin.tensor<f32[128]>
  %half = lin.constant(value = dense<f32[] = 0.5>) : !lin.tensor<f32[]>
  %bias = lin.broadcast(%half, shape = [128]) : !lin.tensor<f32[128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !X
  %shifted = lin.elementwise(%normed, %bias, function = "add") : !X
  %halved = lin.elementwise(%shifted, %half, function = "mul") : !X
  %reversed = lin.slice(%halved, starts = [127, 0], sizes = [128, 128], steps = [-1, 1]) : !X
  %a = lin.matmul(%reversed, %w) : !Y
  %bent = lin.elementwise(%normed, function = "tanh") : !X
  %b = lin.matmul(%bent, %w) : !Y
  return %a, %b : !Y, !Y
}

// A gain can move to the weights only along the axis that is summed.
// CHECK-LABEL: @gain_is_of_another_axis(
// CHECK:         [[COLUMNS:%[0-9]+]] = lin.permute(%normed,
// CHECK-NEXT:    lin.reduce([[COLUMNS]],
// CHECK:         lin.reduce(%pixels, kind = "max"
// CHECK:         lin.reduce(%longer, kind = "max"
func.func @gain_is_of_another_axis(%x: !X) -> (!lin.tensor<f32[64, 128]>, !lin.tensor<f32[1, 64, 128]>, !lin.tensor<f32[64, 32]>) {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128]) : !lin.tensor<f32[64, 128]>
  %four = lin.constant(value = dense<f32[4] = [1.0, 1.0, 1.0, 16.0]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [128]) : !lin.tensor<f32[128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !X
  %a = lin.matmul(%w, %normed) : !lin.tensor<f32[64, 128]>
  %kernel = lin.reshape(%w, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %pixels = lin.reshape(%normed, shape = [1, 128, 128]) : !lin.tensor<f32[1, 128, 128]>
  %b = lin.convolution(%pixels, %kernel, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[1, 64, 128]>
  %tall = lin.reshape(%w, shape = [256, 32]) : !lin.tensor<f32[256, 32]>
  %longer = lin.reshape(%normed, shape = [64, 256]) : !lin.tensor<f32[64, 256]>
  %c = lin.matmul(%longer, %tall) : !lin.tensor<f32[64, 32]>
  return %a, %b, %c : !lin.tensor<f32[64, 128]>, !lin.tensor<f32[1, 64, 128]>, !lin.tensor<f32[64, 32]>
}

// Mixing takes whole blocks of 16 terms.
// CHECK-LABEL: @no_whole_blocks(
// CHECK:         lin.reduce(%x, kind = "min"
func.func @no_whole_blocks(%x: !lin.tensor<f32[1, 72]>) -> !lin.tensor<f32[1, 128]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4608, 2]) : !lin.tensor<f32[4608, 2]>
  %w = lin.reshape(%many, shape = [72, 128]) : !lin.tensor<f32[72, 128]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[1, 128]>
  return %y : !lin.tensor<f32[1, 128]>
}

// What a ReLU gives is not mixed, as it would lose its zeros.
// CHECK-LABEL: @never_negative(
// CHECK:         lin.reduce(%relu, kind = "max"
func.func @never_negative(%x: !X) -> !X {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [8192, 2]) : !lin.tensor<f32[8192, 2]>
  %w = lin.reshape(%many, shape = [128, 128]) : !X
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !lin.tensor<f32[]>
  %relu = lin.elementwise(%x, %zero, function = "max") : !X
  %y = lin.matmul(%relu, %w) : !X
  return %y : !X
}

// The gains and the blocks lie along the last axis at any rank.
// CHECK-LABEL: @three_axes(
// CHECK:         [[EVEN:%\w+]] = lin.elementwise(%normed, {{.*}}, function = "mul")
// CHECK-NEXT:    lin.reshape([[EVEN]], shape = [2, 3, 8, 16])
func.func @three_axes(%x: !lin.tensor<f32[2, 3, 128]>) -> !lin.tensor<f32[2, 3, 128]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [8192, 2]) : !lin.tensor<f32[8192, 2]>
  %w = lin.reshape(%many, shape = [128, 128]) : !X
  %four = lin.constant(value = dense<f32[4] = [1.0, 1.0, 1.0, 16.0]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [1, 1, 128]) : !lin.tensor<f32[1, 1, 128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !lin.tensor<f32[2, 3, 128]>
  %y = lin.matmul(%normed, %w) : !lin.tensor<f32[2, 3, 128]>
  return %y : !lin.tensor<f32[2, 3, 128]>
}
