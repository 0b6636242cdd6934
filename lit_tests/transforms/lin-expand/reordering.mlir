// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: filecheck %s < %t.mlir
// RUN: verglas run %t.mlir '[[[1.0],[2.0],[1e39]],[[4.0],[5.0],[6.0]]]' '[0.0,0.0]' | filecheck %s --check-prefix RESULT

// A gather that only reorders the terms of a product goes, and the weights follow. The one term that
// it leaves out must not count, even if it is infinite. Only a function with complex numbers is expanded.
// CHECK-LABEL: @forward
// CHECK-NOT:     lin.gather
// CHECK:         lin.select
// CHECK:         dense<f32[6, 1] = [10.0, 100.0, 0.0, 10000.0, 1000.0, 1.0]>
// RESULT{LITERAL}: float32[1, 1] [[-45216.]]
func.func @forward(%x: !lin.tensor<f32[2, 3, 1]>, %parts: !lin.tensor<f32[2]>) -> !lin.tensor<f32[1, 1]> {
  %z = lin.from_parts(%parts) : !lin.tensor<c64[]>
  %rows = lin.constant(value = dense<i64[5] = [1, 0, 0, 1, 1]>) : !lin.tensor<i64[5]>
  %columns = lin.constant(value = dense<i64[5] = [2, 0, 1, 1, 0]>) : !lin.tensor<i64[5]>
  %weights = lin.constant(value = dense<f32[5, 1] = [1.0, 10.0, 100.0, 1000.0, 10000.0]>) : !lin.tensor<f32[5, 1]>
  %ordered = lin.gather(%x, %rows, %columns) : !lin.tensor<f32[5, 1]>
  %negated = lin.elementwise(%ordered, function = "neg") : !lin.tensor<f32[5, 1]>
  %turned = lin.permute(%negated, axes = [1, 0]) : !lin.tensor<f32[1, 5]>
  %y = lin.matmul(%turned, %weights) : !lin.tensor<f32[1, 1]>
  return %y : !lin.tensor<f32[1, 1]>
}
