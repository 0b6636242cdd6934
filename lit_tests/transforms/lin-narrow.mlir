// RUN: verglas-opt %s -p lin-canonicalize,lin-narrow | filecheck %s
// The weights repeat a few numbers, which `lin-canonicalize` folds into one constant.

// Each row gets a range of its own, and the float weights go.
// CHECK-LABEL: func.func @linear(
// CHECK-NOT: f32[128, 64]
// CHECK: lin.reduce(%x, kind = "max", axes = [1])
// CHECK: lin.reduce(%x, kind = "min", axes = [1])
// CHECK: lin.cast({{.*}} : !lin.tensor<ui8[n0, 128]>
// CHECK: lin.matmul({{.*}} : !lin.tensor<i32[n0, 64]>
// CHECK: function = "sub") : !lin.tensor<i32[n0, 64]>
func.func @linear(%x: !lin.tensor<f32[n0, 128]>) -> !lin.tensor<f32[n0, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[n0, 64]>
  func.return %y : !lin.tensor<f32[n0, 64]>
}

// After a ReLU the range starts at zero, and the sums need no correction.
// CHECK-LABEL: func.func @rectified(
// CHECK-NOT: kind = "min"
// CHECK: lin.matmul({{.*}} : !lin.tensor<i32[1, 64]>
// CHECK-NEXT: lin.cast
func.func @rectified(%x: !lin.tensor<f32[1, 128]>) -> !lin.tensor<f32[1, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %zero = lin.constant(value = dense<f32[] = [0.0]>) : !lin.tensor<f32[]>
  %r = lin.elementwise(%x, %zero, function = "max") : !lin.tensor<f32[1, 128]>
  %y = lin.matmul(%r, %w) : !lin.tensor<f32[1, 64]>
  func.return %y : !lin.tensor<f32[1, 64]>
}

// With many outputs, it pays to spread outliers over 16 terms first. The range is then symmetric.
// CHECK-LABEL: func.func @mixed(
// CHECK: lin.matmul({{.*}} : !lin.tensor<f32[n0, 4, 16]>
// CHECK-NOT: kind = "min"
// CHECK: lin.matmul({{.*}} : !lin.tensor<i32[n0, 128]>
func.func @mixed(%x: !lin.tensor<f32[n0, 64]>) -> !lin.tensor<f32[n0, 128]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128]) : !lin.tensor<f32[64, 128]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[n0, 128]>
  func.return %y : !lin.tensor<f32[n0, 128]>
}

// A gain that stands out moves to the weights.
// CHECK-LABEL: func.func @large_gain(
// CHECK: [[DAMPED:%[0-9]+]] = lin.elementwise(%normed, {{.*}}, function = "mul")
// CHECK: lin.reduce([[DAMPED]],
func.func @large_gain(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %four = lin.constant(value = dense<f32[4] = [1.0, 1.0, 1.0, 16.0]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [128]) : !lin.tensor<f32[128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !lin.tensor<f32[4, 128]>
  %y = lin.matmul(%normed, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// CHECK-LABEL: func.func @usual_gain(
// CHECK: lin.reduce(%normed,
func.func @usual_gain(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %four = lin.constant(value = dense<f32[4] = [1.0, 1.0, 1.0, 3.0]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [128]) : !lin.tensor<f32[128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !lin.tensor<f32[4, 128]>
  %y = lin.matmul(%normed, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// Two products of one input share its bytes.
// CHECK-LABEL: func.func @shared(
// CHECK: lin.matmul([[BYTES:%[0-9]+]],
// CHECK-NOT: lin.reduce
// CHECK: lin.matmul([[BYTES]],
func.func @shared(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %a = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  %b = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  %y = lin.elementwise(%a, %b, function = "mul") : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// With the weights on the left, each column gets a range.
// CHECK-LABEL: func.func @weights_first(
// CHECK: lin.permute(%x, axes = [1, 0])
// CHECK: kind = "max", axes = [1])
// CHECK: lin.matmul({{.*}} : !lin.tensor<i32[5, 64]>
func.func @weights_first(%x: !lin.tensor<f32[128, 5]>) -> !lin.tensor<f32[64, 5]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128]) : !lin.tensor<f32[64, 128]>
  %y = lin.matmul(%w, %x) : !lin.tensor<f32[64, 5]>
  func.return %y : !lin.tensor<f32[64, 5]>
}

// A window needs one scale for a sample, and padding one zero point for all.
// CHECK-LABEL: func.func @padded(
// CHECK: kind = "max", axes = [1, 2])
// CHECK: [[FILL:%[0-9]+]] = lin.constant(value = dense<ui8[] = [128]>)
// CHECK: lin.pad({{.*}}, [[FILL]], low = [0, 0, 1]
// CHECK: lin.convolution({{.*}}low = [0], high = [0], groups = 1) : !lin.tensor<i32[2, 64, 9]>
func.func @padded(%x: !lin.tensor<f32[2, 64, 9]>) -> !lin.tensor<f32[2, 64, 9]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [6144, 2]) : !lin.tensor<f32[6144, 2]>
  %w = lin.reshape(%many, shape = [64, 64, 3]) : !lin.tensor<f32[64, 64, 3]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [1], high = [1], groups = 1) : !lin.tensor<f32[2, 64, 9]>
  func.return %y : !lin.tensor<f32[2, 64, 9]>
}

// CHECK-LABEL: func.func @pointwise(
// CHECK: kind = "max", axes = [1])
// CHECK: lin.convolution({{.*}} : !lin.tensor<i32[2, 64, 9]>
func.func @pointwise(%x: !lin.tensor<f32[2, 128, 9]>) -> !lin.tensor<f32[2, 64, 9]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [64, 128, 1]) : !lin.tensor<f32[64, 128, 1]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[2, 64, 9]>
  func.return %y : !lin.tensor<f32[2, 64, 9]>
}

// None of the rest changes.
// CHECK-LABEL: func.func @no_weights(
// CHECK-NOT: i8[
func.func @no_weights(%x: !lin.tensor<f32[128, 128]>) -> !lin.tensor<f32[128, 128]> {
  %y = lin.matmul(%x, %x) : !lin.tensor<f32[128, 128]>
  func.return %y : !lin.tensor<f32[128, 128]>
}

// CHECK-LABEL: func.func @few_terms(
// CHECK-NOT: i8[
func.func @few_terms(%x: !lin.tensor<f32[4, 32]>) -> !lin.tensor<f32[4, 512]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [8192, 2]) : !lin.tensor<f32[8192, 2]>
  %w = lin.reshape(%many, shape = [32, 512]) : !lin.tensor<f32[32, 512]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 512]>
  func.return %y : !lin.tensor<f32[4, 512]>
}

// CHECK-LABEL: func.func @few_outputs(
// CHECK-NOT: i8[
func.func @few_outputs(%x: !lin.tensor<f32[4, 512]>) -> !lin.tensor<f32[4, 16]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [512, 16]) : !lin.tensor<f32[512, 16]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 16]>
  func.return %y : !lin.tensor<f32[4, 16]>
}

// CHECK-LABEL: func.func @few_weights(
// CHECK-NOT: i8[
func.func @few_weights(%x: !lin.tensor<f32[4, 64]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [2048, 2]) : !lin.tensor<f32[2048, 2]>
  %w = lin.reshape(%many, shape = [64, 64]) : !lin.tensor<f32[64, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// CHECK-LABEL: func.func @batch_of_weights(
// CHECK-NOT: i8[
func.func @batch_of_weights(%x: !lin.tensor<f32[2, 4, 128]>) -> !lin.tensor<f32[2, 4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [8192, 2]) : !lin.tensor<f32[8192, 2]>
  %w = lin.reshape(%many, shape = [2, 128, 64]) : !lin.tensor<f32[2, 128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[2, 4, 64]>
  func.return %y : !lin.tensor<f32[2, 4, 64]>
}

// CHECK-LABEL: func.func @filter_bank(
// CHECK-NOT: i8[
func.func @filter_bank(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [0.0, 0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// CHECK-LABEL: func.func @infinite(
// CHECK-NOT: i8[
func.func @infinite(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [inf, -1.0]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// CHECK-LABEL: func.func @not_a_number(
// CHECK-NOT: i8[
func.func @not_a_number(%x: !lin.tensor<f32[4, 128]>) -> !lin.tensor<f32[4, 64]> {
  %pair = lin.constant(value = dense<f32[2] = [nan, -1.0]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f32[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f32[128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[4, 64]>
  func.return %y : !lin.tensor<f32[4, 64]>
}

// CHECK-LABEL: func.func @float64(
// CHECK-NOT: i8[
func.func @float64(%x: !lin.tensor<f64[4, 128]>) -> !lin.tensor<f64[4, 64]> {
  %pair = lin.constant(value = dense<f64[2] = [1.0, -0.5]>) : !lin.tensor<f64[2]>
  %many = lin.broadcast(%pair, shape = [4096, 2]) : !lin.tensor<f64[4096, 2]>
  %w = lin.reshape(%many, shape = [128, 64]) : !lin.tensor<f64[128, 64]>
  %y = lin.matmul(%x, %w) : !lin.tensor<f64[4, 64]>
  func.return %y : !lin.tensor<f64[4, 64]>
}

// CHECK-LABEL: func.func @raw_signal(
// CHECK-NOT: i8[
func.func @raw_signal(%x: !lin.tensor<f32[1, 1, 256]>) -> !lin.tensor<f32[1, 64, 1]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [8192, 2]) : !lin.tensor<f32[8192, 2]>
  %w = lin.reshape(%many, shape = [64, 1, 256]) : !lin.tensor<f32[64, 1, 256]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[1, 64, 1]>
  func.return %y : !lin.tensor<f32[1, 64, 1]>
}

// CHECK-LABEL: func.func @small_groups(
// CHECK-NOT: i8[
func.func @small_groups(%x: !lin.tensor<f32[1, 256, 3]>) -> !lin.tensor<f32[1, 64, 1]> {
  %pair = lin.constant(value = dense<f32[2] = [1.0, -0.5]>) : !lin.tensor<f32[2]>
  %many = lin.broadcast(%pair, shape = [6144, 2]) : !lin.tensor<f32[6144, 2]>
  %w = lin.reshape(%many, shape = [64, 64, 3]) : !lin.tensor<f32[64, 64, 3]>
  %y = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [0], groups = 4) : !lin.tensor<f32[1, 64, 1]>
  func.return %y : !lin.tensor<f32[1, 64, 1]>
}
