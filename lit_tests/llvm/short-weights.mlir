// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s --check-prefixes CHECK,WIDENS
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="neoverse-n1"}' | filecheck %s --check-prefixes CHECK,WIDENS
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64"}' | filecheck %s --check-prefixes CHECK,PLAIN

// Weights stay in float16 where one instruction widens them.
// CHECK-LABEL: ; kernel 'float16'
// WIDENS:      load <4 x half>
// WIDENS:      fpext <4 x half>
// PLAIN-NOT:   x half>
func.func @float16(%x: !lin.tensor<f16[1, 2]>) -> !lin.tensor<f16[1, 4]> {
  %w = lin.constant(value = dense<f16[2, 4] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]>) : !lin.tensor<f16[2, 4]>
  %p = lin.matmul(%x, %w) : !lin.tensor<f16[1, 4]>
  func.return %p : !lin.tensor<f16[1, 4]>
}

// Float32 weights stay as they are, even if they would fit.
// CHECK-LABEL: ; kernel 'float32'
// CHECK-NOT:   x half>
func.func @float32(%x: !lin.tensor<f32[1, 2]>) -> !lin.tensor<f32[1, 4]> {
  %w = lin.constant(value = dense<f32[2, 4] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]>) : !lin.tensor<f32[2, 4]>
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[1, 4]>
  func.return %p : !lin.tensor<f32[1, 4]>
}
