// RUN: verglas-opt %s -p lin-canonicalize,lin-narrow -o %t.mlir
// RUN: verglas run %t.mlir -c 'asymmetric 1.0' -c 'rectified 1.0' -c 'mixed 1.0' -c 'weights_first 1.0' -c 'padded 1.0' -c 'pointwise 1.0' -c 'one_term_may_be_negative 1.0' -c 'large_gain 1.0' | filecheck %s

// Each product is computed twice: with constant weights, and with the same ones hidden from the pass.
!Noise = !lin.tensor<f32[8192]>
!Scalar = !lin.tensor<f32[]>
!Bool = !lin.tensor<i1[]>

// No error at all would mean that nothing was narrowed.
func.func private @is_close(%error: !Scalar) -> !Bool {
  %least = lin.constant(value = dense<f32[] = 0.001>) : !Scalar
  %most = lin.constant(value = dense<f32[] = 0.2>) : !Scalar
  %is_inexact = lin.elementwise(%least, %error, function = "lt") : !Bool
  %is_small = lin.elementwise(%error, %most, function = "lt") : !Bool
  %both = lin.elementwise(%is_inexact, %is_small, function = "and") : !Bool
  return %both : !Bool
}

// CHECK: [] True
func.func @asymmetric(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [128, 64], steps = [[64], [1]]) : !lin.tensor<f32[128, 64]>
  %known = lin.reindex(%noise, shape = [2, 128], steps = [[128], [1]]) : !lin.tensor<f32[2, 128]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 128]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[128, 64]>
  %narrowed = lin.matmul(%x, %w) : !lin.tensor<f32[2, 64]>
  %exact = lin.matmul(%x, %unknown) : !lin.tensor<f32[2, 64]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @rectified(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [128, 64], steps = [[64], [1]]) : !lin.tensor<f32[128, 64]>
  %known = lin.reindex(%noise, shape = [2, 128], steps = [[128], [1]]) : !lin.tensor<f32[2, 128]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 128]>
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %positive = lin.elementwise(%x, %zero, function = "max") : !lin.tensor<f32[2, 128]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[128, 64]>
  %narrowed = lin.matmul(%positive, %w) : !lin.tensor<f32[2, 64]>
  %exact = lin.matmul(%positive, %unknown) : !lin.tensor<f32[2, 64]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @mixed(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [64, 128], steps = [[128], [1]]) : !lin.tensor<f32[64, 128]>
  %known = lin.reindex(%noise, shape = [2, 64], steps = [[64], [1]]) : !lin.tensor<f32[2, 64]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 64]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[64, 128]>
  %narrowed = lin.matmul(%x, %w) : !lin.tensor<f32[2, 128]>
  %exact = lin.matmul(%x, %unknown) : !lin.tensor<f32[2, 128]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 128]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 128]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @weights_first(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [64, 128], steps = [[128], [1]]) : !lin.tensor<f32[64, 128]>
  %known = lin.reindex(%noise, shape = [128, 2], steps = [[2], [1]]) : !lin.tensor<f32[128, 2]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[128, 2]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[64, 128]>
  %narrowed = lin.matmul(%w, %x) : !lin.tensor<f32[64, 2]>
  %exact = lin.matmul(%unknown, %x) : !lin.tensor<f32[64, 2]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[64, 2]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[64, 2]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @padded(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [64, 64, 2], steps = [[128], [2], [1]]) : !lin.tensor<f32[64, 64, 2]>
  %known = lin.reindex(%noise, shape = [2, 64, 3], steps = [[192], [3], [1]]) : !lin.tensor<f32[2, 64, 3]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 64, 3]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[64, 64, 2]>
  %narrowed = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [1], high = [0], groups = 1) : !lin.tensor<f32[2, 64, 3]>
  %exact = lin.convolution(%x, %unknown, stride = [1], dilation = [1], low = [1], high = [0], groups = 1) : !lin.tensor<f32[2, 64, 3]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64, 3]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64, 3]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1, 2]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @pointwise(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [64, 128, 1], steps = [[128], [1], [1]]) : !lin.tensor<f32[64, 128, 1]>
  %known = lin.reindex(%noise, shape = [2, 128, 3], steps = [[384], [3], [1]]) : !lin.tensor<f32[2, 128, 3]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 128, 3]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[64, 128, 1]>
  %narrowed = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[2, 64, 3]>
  %exact = lin.convolution(%x, %unknown, stride = [1], dilation = [1], low = [0], high = [0], groups = 1) : !lin.tensor<f32[2, 64, 3]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64, 3]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64, 3]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1, 2]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @one_term_may_be_negative(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [128, 64], steps = [[64], [1]]) : !lin.tensor<f32[128, 64]>
  %known = lin.reindex(%noise, shape = [2, 128], steps = [[128], [1]]) : !lin.tensor<f32[2, 128]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 128]>
  %zero = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %positive = lin.elementwise(%x, %zero, function = "max") : !lin.tensor<f32[2, 128]>
  %sum = lin.elementwise(%positive, %x, function = "add") : !lin.tensor<f32[2, 128]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[128, 64]>
  %narrowed = lin.matmul(%sum, %w) : !lin.tensor<f32[2, 64]>
  %exact = lin.matmul(%sum, %unknown) : !lin.tensor<f32[2, 64]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}

// CHECK: [] True
func.func @large_gain(%one: !Scalar) -> !Bool {
  %count = lin.iota(start = 1, size = 8192) : !lin.tensor<i64[8192]>
  %real = lin.cast(%count, dtype = f32) : !Noise
  %noise = lin.elementwise(%real, function = "sin") : !Noise
  %w = lin.reindex(%noise, shape = [128, 64], steps = [[64], [1]]) : !lin.tensor<f32[128, 64]>
  %known = lin.reindex(%noise, shape = [2, 128], steps = [[128], [1]]) : !lin.tensor<f32[2, 128]>
  %x = lin.elementwise(%known, %one, function = "mul") : !lin.tensor<f32[2, 128]>
  %four = lin.constant(value = dense<f32[4] = [0.1, 0.1, 0.1, 1.6]>) : !lin.tensor<f32[4]>
  %repeated = lin.broadcast(%four, shape = [32, 4]) : !lin.tensor<f32[32, 4]>
  %gains = lin.reshape(%repeated, shape = [128]) : !lin.tensor<f32[128]>
  %normed = lin.elementwise(%x, %gains, function = "mul") : !lin.tensor<f32[2, 128]>
  %unknown = lin.elementwise(%w, %one, function = "mul") : !lin.tensor<f32[128, 64]>
  %narrowed = lin.matmul(%normed, %w) : !lin.tensor<f32[2, 64]>
  %exact = lin.matmul(%normed, %unknown) : !lin.tensor<f32[2, 64]>
  %error = lin.elementwise(%narrowed, %exact, function = "sub") : !lin.tensor<f32[2, 64]>
  %size = lin.elementwise(%error, function = "abs") : !lin.tensor<f32[2, 64]>
  %worst = lin.reduce(%size, kind = "max", axes = [0, 1]) : !Scalar
  %is_close = func.call @is_close(%worst) : (!Scalar) -> !Bool
  return %is_close : !Bool
}
