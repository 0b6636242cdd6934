// RUN: verglas-opt %s -p lin-expand | filecheck %s

// Wherever the gather stays, one thing keeps the terms of a product in their gathered order.
// Only a function with a complex value is expanded.
!Z = !lin.tensor<c64[]>
!Order = !lin.tensor<i64[4]>
!Square = !lin.tensor<f32[4, 4]>

// CHECK-LABEL: @reordered_alike
// CHECK-NOT:     lin.gather
func.func @reordered_alike(%z: !Z, %x: !Square, %other: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %h = lin.gather(%other, %order) : !Square
  %sum = lin.elementwise(%g, %h, function = "add") : !Square
  %t = lin.permute(%sum, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @reordered_differently
// CHECK:         %y = lin.matmul(%t, %w)
func.func @reordered_differently(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %another = lin.constant(value = dense<i64[4] = [3, 0, 2, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %h = lin.gather(%x, %another) : !Square
  %sum = lin.elementwise(%g, %h, function = "add") : !Square
  %t = lin.permute(%sum, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @one_operand_is_not_reordered
// CHECK:         %y = lin.matmul(%t, %w)
func.func @one_operand_is_not_reordered(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %sum = lin.elementwise(%g, %x, function = "add") : !Square
  %t = lin.permute(%sum, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @reordered_along_both_axes
// CHECK:         %y = lin.matmul(%sum, %w)
func.func @reordered_along_both_axes(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %sum = lin.elementwise(%t, %g, function = "add") : !Square
  %y = lin.matmul(%sum, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @other_axis_is_reordered
// CHECK:         %y = lin.matmul(%g, %w)
func.func @other_axis_is_reordered(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %y = lin.matmul(%g, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @weights_are_unknown
// CHECK:         %y = lin.matmul(%t, %x)
func.func @weights_are_unknown(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %x) : !Square
  return %y : !Square
}

// CHECK-LABEL: @order_is_unknown
// CHECK:         %y = lin.matmul(%t, %w)
func.func @order_is_unknown(%z: !Z, %x: !Square, %order: !Order) -> !Square {
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @term_is_repeated
// CHECK:         %y = lin.matmul(%t, %w)
func.func @term_is_repeated(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 2, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @index_is_negative
// CHECK:         %y = lin.matmul(%t, %w)
func.func @index_is_negative(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, -1, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @index_is_too_large
// CHECK:         %y = lin.matmul(%t, %w)
func.func @index_is_too_large(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 4, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @too_few_terms_are_taken
// CHECK:         %y = lin.matmul(%t, %w)
func.func @too_few_terms_are_taken(%z: !Z, %x: !lin.tensor<f32[5, 4]>) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @number_of_terms_varies
// CHECK:         %y = lin.matmul(%t, %w)
func.func @number_of_terms_varies(%z: !Z, %x: !lin.tensor<f32[n0, 4]>) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @slice_reverses_the_terms
// CHECK:         %y = lin.matmul(%t, %w)
func.func @slice_reverses_the_terms(%z: !Z, %x: !Square) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %s = lin.slice(%g, starts = [3, 0], sizes = [4, 4], steps = [-1, 1]) : !Square
  %t = lin.permute(%s, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @reshape_mixes_the_terms
// CHECK:         %y = lin.matmul(%t, %w)
func.func @reshape_mixes_the_terms(%z: !Z, %x: !lin.tensor<f32[4, 2, 2]>) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !lin.tensor<f32[4, 2, 2]>
  %r = lin.reshape(%g, shape = [2, 4, 2]) : !lin.tensor<f32[2, 4, 2]>
  %p = lin.permute(%r, axes = [0, 2, 1]) : !lin.tensor<f32[2, 2, 4]>
  %t = lin.reshape(%p, shape = [4, 4]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @op_may_raise
// CHECK:         %y = lin.matmul(%t, %w)
func.func @op_may_raise(%z: !Z, %x: !lin.tensor<i64[4, 4]>) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !lin.tensor<i64[4, 4]>
  %q = lin.elementwise(%g, %g, function = "quot") : !lin.tensor<i64[4, 4]>
  %real = lin.cast(%q, dtype = f32) : !Square
  %t = lin.permute(%real, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}

// CHECK-LABEL: @terms_have_another_user
// CHECK:         %y = lin.matmul(%t, %w)
func.func @terms_have_another_user(%z: !Z, %x: !Square) -> (!Square, !Square) {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %t = lin.permute(%g, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y, %g : !Square, !Square
}

// CHECK-LABEL: @index_is_a_matrix
// CHECK:         %y = lin.matmul(%t, %w)
func.func @index_is_a_matrix(%z: !Z, %x: !lin.tensor<f32[4]>) -> !lin.tensor<f32[1, 4]> {
  %order = lin.constant(value = dense<i64[4, 1] = [2, 0, 3, 1]>) : !lin.tensor<i64[4, 1]>
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !lin.tensor<f32[4, 1]>
  %t = lin.permute(%g, axes = [1, 0]) : !lin.tensor<f32[1, 4]>
  %y = lin.matmul(%t, %w) : !lin.tensor<f32[1, 4]>
  return %y : !lin.tensor<f32[1, 4]>
}

// The axis of the terms has the same size after the reshape, but another step.
// CHECK-LABEL: @reshape_swaps_two_sizes
// CHECK:         %y = lin.matmul(%t, %w)
func.func @reshape_swaps_two_sizes(%z: !Z, %x: !lin.tensor<f32[4, 2]>) -> !lin.tensor<f32[2, 4]> {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !lin.tensor<f32[4, 2]>
  %t = lin.reshape(%g, shape = [2, 4]) : !lin.tensor<f32[2, 4]>
  %y = lin.matmul(%t, %w) : !lin.tensor<f32[2, 4]>
  return %y : !lin.tensor<f32[2, 4]>
}

// CHECK-LABEL: @views_keep_the_terms_together
// CHECK-NOT:     lin.gather
func.func @views_keep_the_terms_together(%z: !Z, %x: !Square) -> !lin.tensor<f32[2, 2, 4]> {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %r = lin.reshape(%g, shape = [4, 2, 2]) : !lin.tensor<f32[4, 2, 2]>
  %p = lin.permute(%r, axes = [1, 0, 2]) : !lin.tensor<f32[2, 4, 2]>
  %n = lin.elementwise(%p, function = "neg") : !lin.tensor<f32[2, 4, 2]>
  %t = lin.permute(%n, axes = [0, 2, 1]) : !lin.tensor<f32[2, 2, 4]>
  %y = lin.matmul(%t, %w) : !lin.tensor<f32[2, 2, 4]>
  return %y : !lin.tensor<f32[2, 2, 4]>
}

// CHECK-LABEL: @reshaped_operand_is_not_reordered
// CHECK:         %y = lin.matmul(%t, %w)
func.func @reshaped_operand_is_not_reordered(%z: !Z, %x: !Square, %other: !lin.tensor<f32[4, 2, 2]>) -> !Square {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !Order
  %w = lin.constant(value = dense<f32[4, 4] = 1.0>) : !Square
  %g = lin.gather(%x, %order) : !Square
  %flat = lin.reshape(%other, shape = [4, 4]) : !Square
  %sum = lin.elementwise(%g, %flat, function = "add") : !Square
  %t = lin.permute(%sum, axes = [1, 0]) : !Square
  %y = lin.matmul(%t, %w) : !Square
  return %y : !Square
}
