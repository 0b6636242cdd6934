// DEFINE: %{x} = dense<f32[3, 2] = 0.0>
// RUN: verglas-opt %s -p 'script-to-lin{inputs="{\"written\" = [%{x}], \"read\" = [%{x}]}" dynamic="written.0.0","read.0.0"}' -o %t.mlir
// RUN: verglas-opt %t.mlir | filecheck %s
// RUN: verglas run %t.mlir -c 'written [[1.,2.],[3.,4.]]' -c 'written [[1.,2.],[3.,4.],[5.,6.]]' | filecheck %s --check-prefix RESULT

!T = !script.tensor

// Of a square, the reshape is a view, so `contiguous` copies and the write is lost.
// CHECK-LABEL: func.func @written(
// CHECK:         scf.if
// RESULT:      float32[] -10.
// RESULT-NEXT: float32[] 0.
func.func @written(%x: !T) -> !T {
  %new = aten.neg(%x) : !T
  %turned = aten.t(%new) : !T
  %y = aten.reshape_as(%turned, %x) : !T
  %dense = aten.contiguous(%y) : !T
  %0 = aten.zero_(%dense) : !T
  %sum = aten.sum(%y) : !T
  return %sum : !T
}

// Without a write nothing can tell.
// CHECK-LABEL: func.func @read(
// CHECK-NOT:     scf.if
// CHECK:         func.return
func.func @read(%x: !T) -> !T {
  %new = aten.neg(%x) : !T
  %turned = aten.t(%new) : !T
  %y = aten.reshape_as(%turned, %x) : !T
  %dense = aten.contiguous(%y) : !T
  %sum = aten.mul(%y, %dense) : !T
  return %sum : !T
}
