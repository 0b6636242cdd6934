// RUN: verglas-opt %s -p lin-to-linalg -o %t.mlir
// RUN: filecheck %s < %t.mlir
// RUN: verglas run %t.mlir '[[255,200]]' | filecheck %s --check-prefix RESULT

// One factor is unsigned and the other signed, and the weights stay bytes.
// CHECK-LABEL: func.func @main(
// CHECK:         tensor<2x2xi8>
// CHECK:         arith.extui
// CHECK:         arith.extsi
// CHECK:         linalg.matmul ins({{.*}} : tensor<1x2xi32>, tensor<2x2xi32>)
// RESULT: int32[1, 2] {{\[\[}}-58240,  32585]]
func.func @main(%x: !lin.tensor<i64[1, 2]>) -> !lin.tensor<i32[1, 2]> {
  %w = lin.constant(value = dense<i8[2, 2] = [-128, 127, -128, 1]>) : !lin.tensor<i8[2, 2]>
  %q = lin.cast(%x, dtype = ui8) : !lin.tensor<ui8[1, 2]>
  %y = lin.matmul(%q, %w) : !lin.tensor<i32[1, 2]>
  func.return %y : !lin.tensor<i32[1, 2]>
}
