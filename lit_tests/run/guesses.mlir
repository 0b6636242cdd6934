// DEFINE: %{calls} = -c 'forward [1.,2.] [1.,2.]' -c 'forward [1.,2.,3.] [1.,2.,3.]' -c 'forward [1.,2.,3.] [5.]'
// RUN: verglas run %s %{calls} --backend numpy | filecheck %s
// RUN: verglas run %s %{calls} --backend native | filecheck %s

// The second call makes lowering guess that the lengths are equal. That is no error for the third.
// CHECK:      [2., 4.]
// CHECK-NEXT: [2., 4., 6.]
// CHECK-NEXT: [6., 7., 8.]
func.func @forward(%x: !script.tensor, %y: !script.tensor) -> !script.tensor {
  %sum = aten.add(%x, %y) : !script.tensor
  return %sum : !script.tensor
}
