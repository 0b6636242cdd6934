// RUN: verglas-opt %s --split-input-file -p 'script-to-lin{inputs="[dense<f32[1, 2, 4] = 0.0>]"}' | filecheck %s

// Conversion, and the promotion of true division.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.cast(%0, dtype = i64)
// CHECK-NEXT:    lin.cast({{.*}}, dtype = f32)
// CHECK:         lin.elementwise({{.*}}, function = "div") : !lin.tensor<f32[1, 2, 4]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %one = script.constant 1 : i64
  %four = script.constant 4 : i64
  %i = aten.to(%x, %four) : !script.tensor
  %y = aten.div(%i, %one) : !script.tensor
  return %y : !script.tensor
}

// -----

// Activations.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.elementwise({{.*}}, function = "exp")
// CHECK:         lin.elementwise({{.*}}, function = "div")
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.sigmoid(%x) : !script.tensor
  return %y : !script.tensor
}

// -----

// Reductions.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.constant(value = dense<f32[] = [8.0]>)
// CHECK:         lin.reduce(%0, kind = "sum", axes = [0, 1, 2]) : !lin.tensor<f32[]>
// CHECK:         lin.elementwise({{.*}}, function = "div")
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.mean(%x) : !script.tensor
  return %y : !script.tensor
}

// -----

// Softmax subtracts the maximum first.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.reduce(%0, kind = "max", axes = [1])
// CHECK:         lin.elementwise({{.*}}, function = "sub")
// CHECK:         lin.elementwise({{.*}}, function = "exp")
// CHECK:         lin.reduce({{.*}}, kind = "sum", axes = [1])
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %one = script.constant 1 : i64
  %y = aten.softmax(%x, %one) : !script.tensor
  return %y : !script.tensor
}

// -----

// Scans accumulate in doubles, as torch's do.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.scan({{.*}}, kind = "sum", axis = 1) : !lin.tensor<f64[1, 2, 4]>
// CHECK-NEXT:    lin.cast({{.*}}, dtype = f32)
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %one = script.constant 1 : i64
  %y = aten.cumsum(%x, %one) : !script.tensor
  return %y : !script.tensor
}

// -----

// Sorting.
// CHECK-LABEL: func.func @forward(
// CHECK:         [[ORDER:%\w+]] = lin.argsort(%0, axis = 2)
// CHECK:         lin.gather(%0, {{.*}}, [[ORDER]])
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y, %i = aten.sort(%x) : !script.tensor, !script.tensor
  return %y : !script.tensor
}

// -----

// Linear layers: the weight is transposed at compile time.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.constant(value = dense<f32[4, 3] order [1, 0] =
// CHECK:         lin.matmul
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant dense<f32[3, 4] = 1.0> : !script.tensor
  %y = aten.linear(%x, %w) : !script.tensor
  return %y : !script.tensor
}

// -----

// Convolution.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.convolution(%0, {{.*}}, groups = 1) : !lin.tensor<f32[1, 3, 3]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant dense<f32[3, 2, 2] = 1.0> : !script.tensor
  %y = aten.conv1d(%x, %w) : !script.tensor
  return %y : !script.tensor
}

// -----

// Pooling.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.window_reduce(%0, stride = [2], {{.*}}, kind = "max", window = [2]) : !lin.tensor<f32[1, 2, 2]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant [2] : !script.list<int>
  %y = aten.max_pool1d(%x, %w) : !script.tensor
  return %y : !script.tensor
}

// -----

// Padding.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.pad(%0, {{.*}}, low = [0, 0, 1], high = [0, 0, 2])
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant [1, 2] : !script.list<int>
  %y = aten.pad(%x, %w) : !script.tensor
  return %y : !script.tensor
}

// -----

// Norms: the variance is that of the centred values.
// CHECK-LABEL: func.func @forward(
// CHECK:         [[CENTRED:%\w+]] = lin.elementwise(%0, {{.*}}, function = "sub")
// CHECK-NEXT:    lin.elementwise([[CENTRED]], [[CENTRED]], function = "mul")
// CHECK:         lin.elementwise({{.*}}, function = "sqrt")
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant [4] : !script.list<int>
  %y = aten.layer_norm(%x, %w) : !script.tensor
  return %y : !script.tensor
}

// -----

// Attention.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.matmul({{.*}}) : !lin.tensor<f32[1, 2, 2]>
// CHECK:         lin.elementwise({{.*}}, function = "exp")
// CHECK:         lin.matmul({{.*}}) : !lin.tensor<f32[1, 2, 4]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.scaled_dot_product_attention(%x, %x, %x) : !script.tensor
  return %y : !script.tensor
}

// -----

// Indexing.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.gather({{.*}}) : !lin.tensor<f32[1, 1, 4]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %one = script.constant 1 : i64
  %i = script.constant dense<i64[1] = 1> : !script.tensor
  %y = aten.index_select(%x, %one, %i) : !script.tensor
  return %y : !script.tensor
}

// -----

// Scattering.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.scatter({{.*}}, combine = "sum")
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %one = script.constant 1 : i64
  %i = script.constant dense<i64[2] = 0> : !script.tensor
  %y = aten.index_add(%x, %one, %i, %x) : !script.tensor
  return %y : !script.tensor
}

// -----

// Creation from constants is folded.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.constant(value = dense<f32[4] = [0.0, 1.0, 2.0, 3.0]>)
// CHECK:         lin.elementwise({{.*}}, function = "add")
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %four = script.constant 4 : i64
  %r = aten.arange(%four) : !script.tensor
  %y = aten.add(%x, %r) : !script.tensor
  return %y : !script.tensor
}

// -----

// Losses.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.elementwise({{.*}}, function = "sub")
// CHECK:         lin.elementwise({{.*}}, function = "mul")
// CHECK:         lin.reduce({{.*}}, kind = "sum", axes = [0, 1, 2])
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.mse_loss(%x, %x) : !script.tensor
  return %y : !script.tensor
}
