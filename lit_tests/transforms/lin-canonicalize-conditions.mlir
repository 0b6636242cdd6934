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

// CHECK-LABEL: @elements_are_elsewhere
// CHECK:         lin.elementwise(%w
func.func @elements_are_elsewhere() -> !lin.tensor<f32[2]> {
  %w = lin.constant(value = dense<f32[2] from "w">) : !lin.tensor<f32[2]>
  %y = lin.elementwise(%w, function = "neg") : !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}

// A large result is shared with equal ones, and keeps its order in memory: here, by columns.
// CHECK-LABEL: @large_result
// CHECK:         [[ROW:%\w+]] = lin.constant(value = dense<i64[1, 2]{{.*}} = [-1, -65]>)
// CHECK-NEXT:    func.return [[ROW]]
func.func @large_result() -> !lin.tensor<i64[1, 2]> {
  %all = lin.iota(start = 0, size = 4096) : !lin.tensor<i64[4096]>
  %square = lin.reshape(%all, shape = [64, 64]) : !lin.tensor<i64[64, 64]>
  %turned = lin.permute(%square, axes = [1, 0]) : !lin.tensor<i64[64, 64]>
  %negated = lin.elementwise(%turned, function = "neg") : !lin.tensor<i64[64, 64]>
  %row = lin.slice(%negated, starts = [1, 0], sizes = [1, 2], steps = [1, 1]) : !lin.tensor<i64[1, 2]>
  return %row : !lin.tensor<i64[1, 2]>
}
