// RUN: verglas-opt %s -p lin-canonicalize | filecheck %s

// A derivative may be taken with respect to it, so it must be told from an equal constant.
// CHECK-LABEL: @watched_constant
// CHECK:         %watched = lin.watch(%one
func.func @watched_constant() -> !lin.tensor<f32[]> {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !lin.tensor<f32[]>
  %watched = lin.watch(%one, number = 0) : !lin.tensor<f32[]>
  return %watched : !lin.tensor<f32[]>
}

// CHECK-LABEL: @no_part_has_elements
// CHECK-NEXT:    %both = lin.concat(%x, %x
func.func @no_part_has_elements(%x: !lin.tensor<f32[0]>) -> !lin.tensor<f32[0]> {
  %both = lin.concat(%x, %x, axis = 0) : !lin.tensor<f32[0]>
  return %both : !lin.tensor<f32[0]>
}
