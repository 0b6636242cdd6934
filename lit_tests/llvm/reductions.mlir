// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// A reduction absorbs what comes before it and after it.
// CHECK-LABEL: ; kernel 'norm'
// CHECK:       @llvm.fmuladd.v32f32
// CHECK:       ; reduce sum [5, 64]: mul total sqrt store
// CHECK-NOT:   ; map
func.func @norm(%x: !lin.tensor<f32[5, 64]>) -> !lin.tensor<f32[5]> {
  %a = lin.elementwise(%x, %x, function = "mul") : !lin.tensor<f32[5, 64]>
  %b = lin.reduce(%a, kind = "sum", axes = [1]) : !lin.tensor<f32[5]>
  %c = lin.elementwise(%b, function = "sqrt") : !lin.tensor<f32[5]>
  func.return %c : !lin.tensor<f32[5]>
}

// CHECK-LABEL: ; kernel 'long_sum'
// CHECK:       fadd <{{[0-9]+}} x double>
func.func @long_sum(%x: !lin.tensor<f32[4096]>) -> !lin.tensor<f32[]> {
  %a = lin.reduce(%x, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
  func.return %a : !lin.tensor<f32[]>
}

// A small window is an expression, with no loop of its own.
// CHECK-LABEL: ; kernel 'pool'
// CHECK:       ; map [4, 16]: max store
// CHECK-NOT:   ; reduce
func.func @pool(%x: !lin.tensor<f32[8, 32]>) -> !lin.tensor<f32[4, 16]> {
  %a = lin.window_reduce(%x, stride = [2, 2], dilation = [1, 1], low = [0, 0], high = [0, 0], kind = "max", window = [2, 2]) : !lin.tensor<f32[4, 16]>
  func.return %a : !lin.tensor<f32[4, 16]>
}

// CHECK-LABEL: ; kernel 'ordered'
// CHECK:       ; scan sum [16, 9]: total store
// CHECK:       ; sort [9, 16]
func.func @ordered(%x: !lin.tensor<f32[9, 16]>) -> !lin.tensor<i64[9, 16]> {
  %a = lin.scan(%x, kind = "sum", axis = 0) : !lin.tensor<f32[9, 16]>
  %b = lin.argsort(%a, axis = 1) : !lin.tensor<i64[9, 16]>
  func.return %b : !lin.tensor<i64[9, 16]>
}

// Top-k does not sort the whole row.
// CHECK-LABEL: ; kernel 'top'
// CHECK:       ; sort greatest [1000]
func.func @top(%x: !lin.tensor<f32[1000]>) -> !lin.tensor<i64[5]> {
  %a = lin.argsort(%x, axis = 0) : !lin.tensor<i64[1000]>
  %b = lin.slice(%a, starts = [999], sizes = [5], steps = [-1]) : !lin.tensor<i64[5]>
  func.return %b : !lin.tensor<i64[5]>
}
