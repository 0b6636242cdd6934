// RUN: verglas-opt %s -t lin-to-llvm --split-input-file | filecheck %s

// The rows of a large table are fetched ahead.
// CHECK-LABEL: ; kernel 'large'
// CHECK:       call void @llvm.prefetch
func.func @large(%x: !lin.tensor<ui8[50000, 64]>, %i: !lin.tensor<i64[100]>) -> !lin.tensor<ui8[100, 64]> {
  %y = lin.gather(%x, %i) : !lin.tensor<ui8[100, 64]>
  func.return %y : !lin.tensor<ui8[100, 64]>
}

// -----

// CHECK-LABEL: ; kernel 'small'
// CHECK-NOT:   prefetch
func.func @small(%x: !lin.tensor<ui8[500, 64]>, %i: !lin.tensor<i64[100]>) -> !lin.tensor<ui8[100, 64]> {
  %y = lin.gather(%x, %i) : !lin.tensor<ui8[100, 64]>
  func.return %y : !lin.tensor<ui8[100, 64]>
}
