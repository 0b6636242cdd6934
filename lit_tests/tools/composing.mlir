// RUN: verglas-opt %s -p 'script-compile,script-to-lin{inputs="[dense<f32[300] = 0.0>]"}' -o %t.mlir
// RUN: verglas-opt %t.mlir -t lin-to-llvm --elide-weights | filecheck %s --check-prefix LLVM
// RUN: not verglas-opt %t.mlir -p lin-to-linalg -t lin-to-llvm 2>&1 | filecheck %s --check-prefix LATE
// RUN: verglas-opt %t.mlir -p lin-dce,lin-to-linalg,dce --print-between-passes --elide-weights | filecheck %s
// RUN: verglas-opt %t.mlir --elide-weights | not verglas-opt -p lin-to-linalg 2>&1 | filecheck %s --check-prefix ELIDED

// LLVM: define i64 @kernel
// LATE: {{^}}verglas-opt: error: func.func in @forward{{.*}}: no function has lin values

// Only what is printed loses its weights, so the later passes still have them.
// CHECK:      IR after lin-dce
// CHECK:        lin.constant(value = dense<f32[300] from "constant">)
// CHECK:      IR after lin-to-linalg
// CHECK:        arith.constant dense_resource<__elided__> : tensor<300xf32>
// CHECK:      builtin.module
// CHECK:        arith.constant dense_resource<__elided__> : tensor<300xf32>

// ELIDED: lin.constant in @forward at stdin:3: the text does not hold the elements of tensor 'constant'
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %n = script.constant 300.0 : f64
  %weight = aten.arange(%n) : !script.tensor
  %y = aten.mul(%x, %weight) : !script.tensor
  return %y : !script.tensor
}
