// RUN: DIAGNOSTICS

// CHECK: lin.mlir:[[# @LINE + 2]]: the result is a !lin.tensor<f32[3, 2]>
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: lin.reshape needs `shape`
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reshape(%x) : !lin.tensor<f32[6]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: `axes` must be a
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reduce(%x, kind = "sum", axes = 0) : !lin.tensor<f32[3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: unknown function 'gelu'
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.elementwise(%x, function = "gelu") : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the shapes [2, 3] and [2] do not broadcast
func.func @f(%x: !lin.tensor<f32[2, 3]>, %v: !lin.tensor<f32[2]>) {
  %y = lin.elementwise(%x, %v, function = "add") : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: expected one dtype, but got float32 and int64
func.func @f(%x: !lin.tensor<f32[2, 3]>, %m: !lin.tensor<i64[3, 1]>) {
  %y = lin.matmul(%x, %m) : !lin.tensor<f32[2, 1]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: lin.elementwise cannot take or give !script.tensor
func.func @f(%x: !script.tensor) {
  %y = lin.elementwise(%x, function = "exp") : !script.tensor
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: no argument of the kernel defines n0
func.func @f(%x: !lin.tensor<f32[n0]>) {
  %y = lin.cast(%x, dtype = f64) : !lin.tensor<f64[n0]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the types differ
func.func @f() {
  %c = lin.constant(value = dense<f32[2] = 0.0>) : !lin.tensor<f32[3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: `order` needs an int per axis
func.func @f(%x: !script.tensor) {
  %y = lin.import(%x, order = [0]) : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: `written` counts operands
func.func @f(%x: !script.tensor) {
  lin.disjoint(%x, written = 2)
  return
}
