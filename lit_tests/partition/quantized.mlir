// RUN: verglas-opt %s -p script-compile | filecheck %s
// RUN: not verglas-opt %s -p 'script-compile{backend=tensors-only}' 2>&1 | filecheck %s --check-prefix REFUSED

// CHECK:   aten.quantize_per_tensor
// REFUSED: error: the backend 'tensors-only' takes no quantized tensors
func.func @forward(%x: !script.tensor, %scale: f64, %zero: i64) -> !script.tensor {
  %quint8 = script.constant 13 : i64
  %q = aten.quantize_per_tensor(%x, %scale, %zero, %quint8) : !script.tensor
  return %q : !script.tensor
}
