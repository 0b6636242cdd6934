// DEFINE: %{x} = dense<f32[2, 2] = 0.0>
// RUN: verglas-opt %s -p 'script-to-lin{inputs="{\"turn\" = [%{x}], \"write\" = [%{x}], \"copy\" = [%{x}]}"}' -o %t.mlir
// RUN: verglas-opt %t.mlir | filecheck %s
// RUN: verglas run %t.mlir -c 'turn [[1.,2.],[3.,4.]]' -c 'write [[1.,2.],[3.,4.]]' -c 'copy [[1.,2.],[3.,4.]]' | filecheck %s --check-prefix RESULT

!T = !script.tensor

// A view is a value like any other.
// CHECK-LABEL: func.func @turn(
// CHECK-NEXT:    [[VIEW:%\w+]] = lin.permute(%{{\w+}}, axes = [1, 0])
// CHECK-NEXT:    func.return [[VIEW]]
// RESULT: float32[2, 2] {{\[\[}}1., 3.], [2., 4.]]
func.func @turn(%x: !T) -> !T {
  %view = aten.t(%x) : !T
  return %view : !T
}

// A write through one view is an update, which another that was taken before it shows.
// CHECK-LABEL: func.func @write(
// CHECK:         [[UPDATED:%\w+]] = lin.update_slice({{.*}}, starts = [1, 0], steps = [1, 1])
// CHECK:         lin.slice([[UPDATED]], starts = [0, 1], sizes = [2, 1]
// RESULT-NEXT: float32[2] [-2., 4.]
func.func @write(%x: !T) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %new = aten.neg(%x) : !T
  %column = aten.select(%new, %one, %one) : !T
  %row = aten.select(%new, %zero, %one) : !T
  %0 = aten.neg_(%row) : !T
  return %column : !T
}

// Where torch's `flatten` copies, the write does not reach the original.
// CHECK-LABEL: func.func @copy(
// CHECK-NEXT:    [[NEW:%\w+]] = lin.elementwise(%{{\w+}}, function = "neg")
// CHECK-NEXT:    func.return [[NEW]]
// RESULT-NEXT: float32[2, 2] {{\[\[}}-1., -2.], [-3., -4.]]
func.func @copy(%x: !T) -> !T {
  %new = aten.neg(%x) : !T
  %turned = aten.t(%new) : !T
  %flat = aten.flatten(%turned) : !T
  %0 = aten.zero_(%flat) : !T
  return %new : !T
}
