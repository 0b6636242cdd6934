// RUN: verglas-opt %s -p lin-canonicalize | filecheck %s

!X = !lin.tensor<f32[8, 3]>
!V = !lin.tensor<f32[8]>
!I = !lin.tensor<i64[2]>
!R = !lin.tensor<f32[2]>

// CHECK-LABEL: @rows
// CHECK-DAG:     [[X:%\w+]] = lin.gather(%x, %i) : !lin.tensor<f32[2, 3]>
// CHECK-DAG:     [[M:%\w+]] = lin.gather(%m, %i) : !lin.tensor<f32[2]>
// CHECK-DAG:     [[C:%\w+]] = lin.reshape([[M]], shape = [2, 1])
// CHECK:         [[D:%\w+]] = lin.elementwise([[X]], [[C]], function = "sub") : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:    [[E:%\w+]] = lin.elementwise([[D]], %w, function = "div")
// CHECK-NEXT:    [[R:%\w+]] = lin.reduce([[E]], kind = "sum", axes = [1]) : !lin.tensor<f32[2]>
// CHECK-NEXT:    func.return [[R]], %m
func.func @rows(%x: !X, %w: !lin.tensor<f32[1, 3]>, %i: !I) -> (!R, !V) {
  %m = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %c = lin.reshape(%m, shape = [8, 1]) : !lin.tensor<f32[8, 1]>
  %d = lin.elementwise(%x, %c, function = "sub") : !X
  %e = lin.elementwise(%d, %w, function = "div") : !X
  %v = lin.reduce(%e, kind = "sum", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r, %m : !R, !V
}

// A vector that lies along the columns is not gathered, though it is as long as the rows are many.
// CHECK-LABEL: @square
// CHECK-NEXT:    [[X:%\w+]] = lin.gather(%x, %i)
// CHECK-NEXT:    lin.elementwise([[X]], %w, function = "mul") : !lin.tensor<f32[2, 8]>
func.func @square(%x: !lin.tensor<f32[8, 8]>, %w: !V, %i: !I) -> !R {
  %e = lin.elementwise(%x, %w, function = "mul") : !lin.tensor<f32[8, 8]>
  %v = lin.reduce(%e, kind = "sum", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @best_of_any_number
// CHECK:         lin.gather(%x, %i) : !lin.tensor<f32[2, 3]>
func.func @best_of_any_number(%x: !lin.tensor<f32[n0, 3]>, %order: !lin.tensor<i64[n0]>) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !lin.tensor<f32[n0]>
  %best = lin.slice(%order, starts = [0], sizes = [2], steps = [1]) : !I
  %i = lin.elementwise(%best, function = "abs") : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @any_number_of_indices
// CHECK:         %r = lin.gather(%v, %i)
func.func @any_number_of_indices(%x: !X, %i: !lin.tensor<i64[n0]>) -> !lin.tensor<f32[n0]> {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !lin.tensor<f32[n0]>
  return %r : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @many_indices
// CHECK:         %r = lin.gather(%v, %i)
func.func @many_indices(%x: !X, %i: !lin.tensor<i64[3]>) -> !lin.tensor<f32[3]> {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !lin.tensor<f32[3]>
  return %r : !lin.tensor<f32[3]>
}

// CHECK-LABEL: @indices_in_a_matrix
// CHECK:         %r = lin.gather(%v, %i)
func.func @indices_in_a_matrix(%x: !X, %i: !lin.tensor<i64[1, 2]>) -> !lin.tensor<f32[1, 2]> {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !lin.tensor<f32[1, 2]>
  return %r : !lin.tensor<f32[1, 2]>
}

// CHECK-LABEL: @another_reader
// CHECK:         %r = lin.gather(%v, %i)
func.func @another_reader(%x: !X, %i: !I) -> (!R, !V) {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r, %v : !R, !V
}

// CHECK-LABEL: @columns
// CHECK:         %r = lin.gather(%v, %i)
func.func @columns(%x: !lin.tensor<f32[8, 8]>, %i: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [0]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @no_reduction
// CHECK:         %r = lin.gather(%v, %i)
func.func @no_reduction(%x: !V, %i: !I) -> !R {
  %v = lin.elementwise(%x, function = "exp") : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// A zero in any row raises.
// CHECK-LABEL: @division
// CHECK:         lin.gather(%q, %i)
func.func @division(%x: !lin.tensor<i64[8, 3]>, %y: !lin.tensor<i64[8, 3]>, %i: !I) -> !I {
  %q = lin.elementwise(%x, %y, function = "quot") : !lin.tensor<i64[8, 3]>
  %v = lin.reduce(%q, kind = "max", axes = [1]) : !lin.tensor<i64[8]>
  %r = lin.gather(%v, %i) : !I
  return %r : !I
}

// CHECK-LABEL: @on_each_turn
// CHECK:         %r = lin.gather(%v, %i)
func.func @on_each_turn(%x: !X, %i: !I, %first: !R, %n: i64) -> !R {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %last = scf.for %k = %zero to %n step %one iter_args(%total = %first) -> (!R) : i64 {
    %r = lin.gather(%v, %i) : !R
    %sum = lin.elementwise(%total, %r, function = "add") : !R
    scf.yield %sum : !R
  }
  return %last : !R
}

// A branch runs at most once.
// CHECK-LABEL: @in_a_branch
// CHECK:         scf.if
// CHECK-NEXT:      lin.gather(%x, %i)
func.func @in_a_branch(%x: !X, %i: !I, %other: !R, %c: i1) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %y = scf.if %c -> (!R) {
    %r = lin.gather(%v, %i) : !R
    scf.yield %r : !R
  } else {
    scf.yield %other : !R
  }
  return %y : !R
}

// CHECK-LABEL: @reshape_within_rows
// CHECK-NEXT:    [[X:%\w+]] = lin.gather(%x, %i)
// CHECK-NEXT:    lin.reshape([[X]], shape = [2, 6])
func.func @reshape_within_rows(%x: !lin.tensor<f32[8, 2, 3]>, %i: !I) -> !R {
  %flat = lin.reshape(%x, shape = [8, 6]) : !lin.tensor<f32[8, 6]>
  %v = lin.reduce(%flat, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @reshape_across_rows
// CHECK:         lin.gather(%turned, %i)
func.func @reshape_across_rows(%x: !lin.tensor<f32[3, 8]>, %i: !I) -> !R {
  %turned = lin.reshape(%x, shape = [8, 3]) : !X
  %v = lin.reduce(%turned, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// It keeps the shape, but each row has those before it.
// CHECK-LABEL: @running_sum
// CHECK:         lin.gather(%sums, %i)
func.func @running_sum(%x: !X, %i: !I) -> !R {
  %sums = lin.scan(%x, kind = "sum", axis = 0) : !X
  %v = lin.reduce(%sums, kind = "max", axes = [1]) : !V
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @integers_that_cannot_raise
// CHECK-NEXT:    lin.gather(%x, %i)
func.func @integers_that_cannot_raise(%x: !lin.tensor<i64[8, 3]>, %i: !I) -> !I {
  %sizes = lin.elementwise(%x, function = "abs") : !lin.tensor<i64[8, 3]>
  %v = lin.reduce(%sizes, kind = "max", axes = [1]) : !lin.tensor<i64[8]>
  %r = lin.gather(%v, %i) : !I
  return %r : !I
}

// CHECK-LABEL: @used_twice
// CHECK-NEXT:    [[X:%\w+]] = lin.gather(%x, %i)
// CHECK-NEXT:    [[V:%\w+]] = lin.reduce([[X]]
// CHECK-NEXT:    [[R:%\w+]] = lin.elementwise([[V]], [[V]], function = "mul")
// CHECK-NEXT:    func.return [[R]]
func.func @used_twice(%x: !X, %i: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %square = lin.elementwise(%v, %v, function = "mul") : !V
  %r = lin.gather(%square, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @beside_an_argument
// CHECK:         lin.gather(%x, %i)
func.func @beside_an_argument(%x: !X, %w: !V, %i: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !V
  %sum = lin.elementwise(%v, %w, function = "add") : !V
  %r = lin.gather(%sum, %i) : !R
  return %r : !R
}

// None of no rows is few, and the new gather would need the reduction that it replaces.
// CHECK-LABEL: @its_own_indices
// CHECK:         %r = lin.gather(%v, %v)
func.func @its_own_indices(%x: !lin.tensor<i64[0, 3]>) -> !lin.tensor<i64[0]> {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !lin.tensor<i64[0]>
  %r = lin.gather(%v, %v) : !lin.tensor<i64[0]>
  return %r : !lin.tensor<i64[0]>
}

// Where the number of rows varies, only a slice of as many indices shows that these are fewer.
!Rows = !lin.tensor<f32[n0, 3]>
!Each = !lin.tensor<f32[n0]>
!Order = !lin.tensor<i64[n0]>

// CHECK-LABEL: @best_with_an_offset
// CHECK:         lin.gather(%x, %i)
func.func @best_with_an_offset(%x: !Rows, %order: !Order, %offsets: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !Each
  %best = lin.slice(%order, starts = [0], sizes = [2], steps = [1]) : !I
  %sum = lin.elementwise(%best, %offsets, function = "add") : !I
  %i = lin.elementwise(%sum, %offsets, function = "max") : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @not_a_slice
// CHECK:         %r = lin.gather(%v, %i)
func.func @not_a_slice(%x: !Rows, %order: !Order, %j: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !Each
  %i = lin.gather(%order, %j) : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @slice_of_another_vector
// CHECK:         %r = lin.gather(%v, %i)
func.func @slice_of_another_vector(%x: !Rows, %other: !lin.tensor<i64[n1]>) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !Each
  %i = lin.slice(%other, starts = [0], sizes = [2], steps = [1]) : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @slice_that_is_broadcast
// CHECK:         %r = lin.gather(%v, %i)
func.func @slice_that_is_broadcast(%x: !Rows, %order: !Order, %offsets: !I) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !Each
  %best = lin.slice(%order, starts = [0], sizes = [1], steps = [1]) : !lin.tensor<i64[1]>
  %i = lin.elementwise(%best, %offsets, function = "add") : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}

// CHECK-LABEL: @slice_behind_a_lookup
// CHECK:         %r = lin.gather(%v, %i)
func.func @slice_behind_a_lookup(%x: !Rows, %order: !Order, %table: !lin.tensor<i64[5]>) -> !R {
  %v = lin.reduce(%x, kind = "max", axes = [1]) : !Each
  %best = lin.slice(%order, starts = [0], sizes = [2], steps = [1]) : !I
  %i = lin.gather(%table, %best) : !I
  %r = lin.gather(%v, %i) : !R
  return %r : !R
}
