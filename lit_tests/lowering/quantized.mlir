// RUN: verglas-opt %s -p 'script-to-lin{inputs="{\"layer\" = [dense<f32[1, 2] = 0.0>]}"}' | filecheck %s
// RUN: verglas run %s -c 'layer [[1.0,-0.5]]' | filecheck %s --check-prefix RESULT
// RUN: not verglas run %s -c 'negated' 2>&1 | filecheck %s --check-prefix REFUSED

!T = !script.tensor

// The weight stays bytes, and what follows from it and from the scales is folded.
// CHECK-LABEL: func.func @layer(
// CHECK:         lin.constant(value = dense<i8[2, 2]
// CHECK-NOT:     lin.reduce
// CHECK-NOT:     scf.if
// CHECK:         lin.matmul({{.*}}) : !lin.tensor<i32[1, 2]>
// CHECK-NOT:     lin.matmul
// RESULT: float32[1, 2] {{\[\[}}0.  , 1.25]]
func.func @layer(%x: !T) -> !T {
  %weight = script.constant ("<quantized>", dense<i8[2, 2] = [1, 2, 3, -4]>, dense<f64[] = 0.25>, dense<i64[] = 0>, none) : !T
  %packed = aten.quantized.linear_prepack(%weight) : !script.tuple<tensor, tensor, optional<tensor>>
  %scale = script.constant 0.25 : f64
  %zero = script.constant 10 : i64
  %quint8 = script.constant 13 : i64
  %q = aten.quantize_per_tensor(%x, %scale, %zero, %quint8) : !T
  %r = aten.quantized.linear(%q, %packed, %scale, %zero) : !T
  %y = aten.dequantize(%r) : !T
  return %y : !T
}

// REFUSED: aten::neg of a quantized tensor is not supported
func.func @negated() -> !T {
  %q = script.constant ("<quantized>", dense<ui8[1] = 3>, dense<f64[] = 0.25>, dense<i64[] = 0>, none) : !T
  %y = aten.neg(%q) : !T
  return %y : !T
}
