// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64-v3"}' | filecheck %s --check-prefix FUSED
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64"}' | filecheck %s --check-prefix WIDE
// RUN: verglas-opt %s -p lin-to-linalg -o %t.mlir
// RUN: verglas run %s '[1.000244140625]' '[-1.00048828125]' | filecheck %s --check-prefix RESULT
// RUN: verglas run %t.mlir '[1.000244140625]' '[-1.00048828125]' | filecheck %s --check-prefix RESULT

// The product is not rounded, whether or not the CPU has the instruction.
// FUSED:     @llvm.fmuladd
// FUSED-NOT: fpext
// WIDE:      fpext
// WIDE-NOT:  @llvm.fmuladd
// RESULT: float32[1] [5.960464e-08]
func.func @main(%a: !lin.tensor<f32[1]>, %c: !lin.tensor<f32[1]>) -> !lin.tensor<f32[1]> {
  %y = lin.elementwise(%a, %a, %c, function = "fma") : !lin.tensor<f32[1]>
  func.return %y : !lin.tensor<f32[1]>
}
