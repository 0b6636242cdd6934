// RUN: verglas-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: '[' expected
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reduce(%x, kind = "sum", axes = 0) : !lin.tensor<f32[3]>
  return
}

// -----

// CHECK: Expected integer literal
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.permute(%x, axes = [n0, 0]) : !lin.tensor<f32[3, 2]>
  return
}

// -----

// CHECK: expected a size
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reshape(%x, shape = [6.0]) : !lin.tensor<f32[6]>
  return
}

// -----

// CHECK: string literal expected
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.elementwise(%x, function = 1) : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: `axes` is given twice
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reduce(%x, kind = "sum", axes = [0], axes = [1]) : !lin.tensor<f32[2]>
  return
}
