// RUN: verglas-opt %s -p lin-canonicalize | filecheck %s

!X = !lin.tensor<f32[6, 4]>
!W = !lin.tensor<f32[4, 5]>
!Y = !lin.tensor<f32[6, 5]>
!R = !lin.tensor<f32[1, 5]>

// CHECK-LABEL: @last_of_each_sequence
// CHECK-NEXT:    [[ALL:%\w+]] = lin.reshape(%x, shape = [2, 3, 4])
// CHECK-NEXT:    [[LAST:%\w+]] = lin.slice([[ALL]], starts = [0, 2, 0], sizes = [2, 1, 4], steps = [1, 1, 1])
// CHECK-NEXT:    [[ROWS:%\w+]] = lin.reshape([[LAST]], shape = [2, 4])
// CHECK-NEXT:    [[Y:%\w+]] = lin.matmul([[ROWS]], %w) : !lin.tensor<f32[2, 5]>
// CHECK-NEXT:    [[B:%\w+]] = lin.reshape(%b, shape = [5])
// CHECK-NEXT:    [[Z:%\w+]] = lin.elementwise([[Y]], [[B]], function = "sub") : !lin.tensor<f32[2, 5]>
// CHECK-NEXT:    [[R:%\w+]] = lin.reshape([[Z]], shape = [2, 1, 5])
// CHECK-NEXT:    func.return [[R]]
func.func @last_of_each_sequence(%x: !X, %w: !W, %b: !R) -> !lin.tensor<f32[2, 1, 5]> {
  %y = lin.matmul(%x, %w) : !Y
  %z = lin.elementwise(%y, %b, function = "sub") : !Y
  %s = lin.reshape(%z, shape = [2, 3, 5]) : !lin.tensor<f32[2, 3, 5]>
  %r = lin.slice(%s, starts = [0, 2, 0], sizes = [2, 1, 5], steps = [1, 1, 1]) : !lin.tensor<f32[2, 1, 5]>
  return %r : !lin.tensor<f32[2, 1, 5]>
}

// CHECK-LABEL: @another_reader
// CHECK:         %r = lin.slice(%y,
func.func @another_reader(%x: !X, %w: !W) -> (!R, !Y) {
  %y = lin.matmul(%x, %w) : !Y
  %r = lin.slice(%y, starts = [5, 0], sizes = [1, 5], steps = [1, 1]) : !R
  return %r, %y : !R, !Y
}

// CHECK-LABEL: @a_term_for_each_row
// CHECK:         %r = lin.slice(%z,
func.func @a_term_for_each_row(%x: !X, %w: !W, %b: !Y) -> !R {
  %y = lin.matmul(%x, %w) : !Y
  %z = lin.elementwise(%y, %b, function = "add") : !Y
  %r = lin.slice(%z, starts = [5, 0], sizes = [1, 5], steps = [1, 1]) : !R
  return %r : !R
}

// CHECK-LABEL: @columns_change
// CHECK:         %fewer = lin.slice(%a,
// CHECK:         %reversed = lin.slice(%b,
// CHECK:         %recut = lin.slice(%d,
func.func @columns_change(%x: !X, %w: !W) {
  %a = lin.matmul(%x, %w) : !Y
  %fewer = lin.slice(%a, starts = [5, 0], sizes = [1, 3], steps = [1, 1]) : !lin.tensor<f32[1, 3]>
  %b = lin.matmul(%x, %w) : !Y
  %reversed = lin.slice(%b, starts = [5, 4], sizes = [1, 5], steps = [1, -1]) : !R
  %c = lin.matmul(%x, %w) : !Y
  %d = lin.reshape(%c, shape = [3, 10]) : !lin.tensor<f32[3, 10]>
  %recut = lin.slice(%d, starts = [2, 0], sizes = [1, 10], steps = [1, 1]) : !lin.tensor<f32[1, 10]>
  return
}

// CHECK-LABEL: @a_matrix_for_each_batch
// CHECK:         %r = lin.slice(%y,
func.func @a_matrix_for_each_batch(%x: !X, %w: !lin.tensor<f32[2, 4, 5]>) {
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[2, 6, 5]>
  %r = lin.slice(%y, starts = [0, 5, 0], sizes = [2, 1, 5], steps = [1, 1, 1]) : !lin.tensor<f32[2, 1, 5]>
  return
}

// CHECK-LABEL: @hoisted_from_a_loop
// CHECK:         %r = lin.slice(%y,
func.func @hoisted_from_a_loop(%x: !X, %w: !W, %n: i64) {
  %y = lin.matmul(%x, %w) : !Y
  scf.for %i = %n to %n step %n : i64 {
    %r = lin.slice(%y, starts = [5, 0], sizes = [1, 5], steps = [1, 1]) : !R
  }
  return
}

// CHECK-LABEL: @integers
// CHECK:         %r = lin.slice(%y,
func.func @integers(%x: !lin.tensor<i64[2, 2]>) {
  %y = lin.matmul(%x, %x) : !lin.tensor<i64[2, 2]>
  %r = lin.slice(%y, starts = [1, 0], sizes = [1, 2], steps = [1, 1]) : !lin.tensor<i64[1, 2]>
  return
}

// CHECK-LABEL: @last_row_with_a_vector
// CHECK:         lin.matmul({{.*}}) : !lin.tensor<f32[1, 5]>
func.func @last_row_with_a_vector(%x: !X, %w: !W, %b: !lin.tensor<f32[5]>) -> !R {
  %y = lin.matmul(%x, %w) : !Y
  %z = lin.elementwise(%y, %b, function = "add") : !Y
  %r = lin.slice(%z, starts = [5, 0], sizes = [1, 5], steps = [1, 1]) : !R
  return %r : !R
}

// CHECK-LABEL: @three_axes
// CHECK:         %term_for_each_row = lin.slice(%z,
// CHECK:         %reversed = lin.slice(%other,
func.func @three_axes(%x: !lin.tensor<f32[2, 3, 4]>, %w: !W, %b: !lin.tensor<f32[1, 3, 5]>) {
  %y = lin.matmul(%x, %w) : !lin.tensor<f32[2, 3, 5]>
  %z = lin.elementwise(%y, %b, function = "add") : !lin.tensor<f32[2, 3, 5]>
  %term_for_each_row = lin.slice(%z, starts = [0, 2, 0], sizes = [2, 1, 5], steps = [1, 1, 1]) : !lin.tensor<f32[2, 1, 5]>
  %other = lin.matmul(%x, %w) : !lin.tensor<f32[2, 3, 5]>
  %reversed = lin.slice(%other, starts = [0, 2, 4], sizes = [2, 1, 5], steps = [1, 1, -1]) : !lin.tensor<f32[2, 1, 5]>
  return
}

// Without columns, a reshape may change the number of rows. A symbol may be zero too.
// CHECK-LABEL: @no_columns
// CHECK:         %none = lin.slice(%fewer,
// CHECK:         %unknown = lin.slice(%b,
func.func @no_columns(%x: !X, %empty: !lin.tensor<f32[4, 0]>, %w: !lin.tensor<f32[4, n0]>) {
  %a = lin.matmul(%x, %empty) : !lin.tensor<f32[6, 0]>
  %fewer = lin.reshape(%a, shape = [3, 0]) : !lin.tensor<f32[3, 0]>
  %none = lin.slice(%fewer, starts = [2, 0], sizes = [1, 0], steps = [1, 1]) : !lin.tensor<f32[1, 0]>
  %b = lin.matmul(%x, %w) : !lin.tensor<f32[6, n0]>
  %unknown = lin.slice(%b, starts = [5, 0], sizes = [1, n0], steps = [1, 1]) : !lin.tensor<f32[1, n0]>
  return
}
