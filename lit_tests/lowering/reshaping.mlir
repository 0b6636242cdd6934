// DEFINE: %{x} = dense<f32[2, 1] = 0.0>
// RUN: verglas-opt %s -p 'script-to-lin{inputs="{\"squeezed\" = [%{x}], \"into\" = [%{x}], \"grown\" = [%{x}]}"}' -o %t.mlir
// RUN: verglas-opt %t.mlir | filecheck %s
// RUN: verglas run %t.mlir -c 'squeezed [[1.],[2.]]' -c 'into [[1.],[2.]]' -c 'grown [[1.],[2.]]' | filecheck %s --check-prefix RESULT
// RUN: verglas run %s -c 'squeezed [[1.],[2.]]' -c 'into [[1.],[2.]]' -c 'grown [[1.],[2.]]' | filecheck %s --check-prefix RESULT

!T = !script.tensor

// The first name of the tensor has the new shape too.
// CHECK-LABEL: func.func @squeezed(
// CHECK-SAME:    -> !lin.tensor<f32[2]>
// RESULT: float32[2] [-1., -2.]
func.func @squeezed(%x: !T) -> !T {
  %y = aten.neg(%x) : !T
  %0 = aten.squeeze_(%y) : !T
  return %y : !T
}

// An empty `out=` costs nothing.
// CHECK-LABEL: func.func @into(
// CHECK-NEXT:    [[NEW:%\w+]] = lin.elementwise(%{{\w+}}, function = "neg")
// CHECK-NEXT:    func.return [[NEW]]
// RESULT-NEXT: float32[2, 1] {{\[\[}}-1.], [-2.]]
func.func @into(%x: !T) -> !T {
  %shape = script.constant [0] : !script.list<int>
  %out = aten.empty(%shape) : !T
  %0 = aten.neg(%x, out = %out) : !T
  return %out : !T
}

// A view keeps its shape, and follows its storage.
// CHECK-LABEL: func.func @grown(
// CHECK:         lin.concat
// RESULT-NEXT: float32[1] [2.]
func.func @grown(%x: !T) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %shape = script.constant [3] : !script.list<int>
  %y = aten.neg(%x) : !T
  %row = aten.select(%y, %zero, %one) : !T
  %0 = aten.resize_(%y, %shape) : !T
  %1 = aten.neg_(%y) : !T
  return %row : !T
}
