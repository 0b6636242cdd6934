// RUN: verglas-opt %s -p 'aten-to-lin{inputs="[dense<f32[5] = 0.0>]" dynamic="0.0"}' -o %t.mlir
// RUN: verglas run %t.mlir -c 'forward [1.0,2.0,4.0]' -c 'forward [1.0,2.0,4.0,8.0,16.0,32.0]' | filecheck %s
// RUN: not verglas run %t.mlir '[1,2,4]' 2>&1 | filecheck %s --check-prefix OTHER

// A lowered function runs at every size that its guards allow, and refuses other inputs.
// CHECK:      float32[2] [1., 2.]
// CHECK-NEXT: float32[5] [ 1., 2., 4., 8., 16.]
// OTHER:      error: the function was lowered for other inputs
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.diff(%x) : !script.tensor
  return %y : !script.tensor
}
