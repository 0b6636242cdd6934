// RUN: verglas-opt %s -p aten-fold-weights | filecheck %s

!T = !script.tensor

// (3 * x + 5 - 1) / sqrt(3 + 1) * 8 + 7
// CHECK-LABEL: @every_term_of_a_norm
// CHECK:         script.constant dense<f64[1, 1] = [12.0]>
// CHECK-NEXT:    script.constant dense<f64[1] = [23.0]>
func.func @every_term_of_a_norm(%eps: f64) {
  %x = script.constant dense<f64[2, 1] = 0.0> : !T
  %w = script.constant dense<f64[1, 1] = 3.0> : !T
  %b = script.constant dense<f64[1] = 5.0> : !T
  %mean = script.constant dense<f64[1] = 1.0> : !T
  %variance = script.constant dense<f64[1] = 3.0> : !T
  %gain = script.constant dense<f64[1] = 8.0> : !T
  %offset = script.constant dense<f64[1] = 7.0> : !T
  %no = script.constant false : i1
  %one = script.constant 1.0 : f64
  %y0 = aten.linear(%x, %w, %b) : !T
  %z = aten.batch_norm(%y0, %gain, %offset, %mean, %variance, %no, %one, %one, %no) : !T

  // CHECK: %epsilon_is_unknown = aten.batch_norm
  %y1 = aten.linear(%x, %w) : !T
  %epsilon_is_unknown = aten.batch_norm(%y1, %gain, %offset, %mean, %variance, %no, %one, %eps, %no) : !T
  return
}

// (x + 1) / 4 + [1, 2], and the stride stays.
// CHECK-LABEL: @division_then_addition
// CHECK:         script.constant dense<f32[2] = [0.25, 0.25]>
// CHECK:         [[W:%\w+]] = script.constant dense<f32[2, 1, 1] = [0.25, 0.25]>
// CHECK-NEXT:    [[B:%\w+]] = script.constant dense<f32[2] = [1.25, 2.25]>
// CHECK-NEXT:    [[Y:%\w+]] = aten.conv1d(%x, [[W]], [[B]], %stride)
// CHECK-NEXT:    aten.dim([[Y]])
func.func @division_then_addition(%x: !T, %stride: !script.list<int>) {
  %w = script.constant dense<f32[2, 1, 1] = 1.0> : !T
  %b = script.constant dense<f32[2] = 1.0> : !T
  %four = script.constant 4.0 : f64
  %shift = script.constant dense<f32[2, 1] = [1.0, 2.0]> : !T
  %y = aten.conv1d(%x, %w, %b, %stride) : !T
  %rank = aten.dim(%y) : i64
  %quarter = aten.div(%y, %four) : !T
  %shifted = aten.add(%quarter, %shift) : !T
  return
}

// The weight's memory order decides that of the result.
// CHECK-LABEL: @order_is_kept
// CHECK:         script.constant dense<f32[2, 2] order [1, 0] = [2.0, 6.0, 6.0, 12.0]>
func.func @order_is_kept(%x: !T) {
  %w = script.constant dense<f32[2, 2] order [1, 0] = [1.0, 2.0, 3.0, 4.0]> : !T
  %scale = script.constant dense<f32[2] = [2.0, 3.0]> : !T
  %y = aten.linear(%x, %w) : !T
  %z = aten.mul(%y, %scale) : !T
  return
}

// A leading axis of 1 would give an unbatched result a batch.
// CHECK-LABEL: @scale_has_a_batch_axis
// CHECK-NOT:     %of_a_batch =
// CHECK:         %of_unknown_rank = aten.mul
// CHECK:         %for_each_row = aten.mul
// CHECK:         %unknown_scale = aten.mul
func.func @scale_has_a_batch_axis(%x: !T) {
  %w = script.constant dense<f32[2, 2] = 1.0> : !T
  %row = script.constant dense<f32[1, 2] = 2.0> : !T
  %y0 = aten.linear(%w, %w) : !T
  %of_a_batch = aten.mul(%y0, %row) : !T
  %y1 = aten.linear(%x, %w) : !T
  %of_unknown_rank = aten.mul(%y1, %row) : !T
  %y2 = aten.linear(%w, %w) : !T
  %for_each_row = aten.mul(%y2, %w) : !T
  %y3 = aten.linear(%w, %w) : !T
  %unknown_scale = aten.mul(%y3, %x) : !T
  return
}

// A transposed convolution has its output channels on axis 1 of the weight.
// CHECK-LABEL: @transposed
// CHECK-NOT:     %plain =
// CHECK:         %transposed = aten.mul
func.func @transposed(%x: !T, %ints: !script.list<int>, %n: i64) {
  %w = script.constant dense<f32[2, 2, 1] = 1.0> : !T
  %none = script.constant none : !script.none
  %no = script.constant false : i1
  %yes = script.constant true : i1
  %two = script.constant 2.0 : f64
  %y0 = aten.convolution(%x, %w, %none, %ints, %ints, %ints, %no, %ints, %n) : !T
  %plain = aten.mul(%y0, %two) : !T
  %y1 = aten.convolution(%x, %w, %none, %ints, %ints, %ints, %yes, %ints, %n) : !T
  %transposed = aten.mul(%y1, %two) : !T
  return
}

// CHECK-LABEL: @layers_that_stay
// CHECK:         %weight_is_unknown = aten.mul
// CHECK:         %bias_is_unknown = aten.mul
// CHECK:         %weight_is_a_vector = aten.mul
// CHECK:         %layer_has_a_keyword = aten.mul
// CHECK:         %no_layer = aten.mul
// CHECK:         %in_another_block = aten.mul
func.func @layers_that_stay(%x: !T, %c: i1, %n: i64) {
  %w = script.constant dense<f32[2, 2] = 1.0> : !T
  %filters = script.constant dense<f32[2, 1, 1] = 1.0> : !T
  %vector = script.constant dense<f32[2] = 1.0> : !T
  %two = script.constant 2.0 : f64
  %y0 = aten.linear(%x, %x) : !T
  %weight_is_unknown = aten.mul(%y0, %two) : !T
  %y1 = aten.linear(%x, %w, %x) : !T
  %bias_is_unknown = aten.mul(%y1, %two) : !T
  %y2 = aten.linear(%x, %vector) : !T
  %weight_is_a_vector = aten.mul(%y2, %two) : !T
  %y3 = aten.conv1d(%x, %filters, groups = %n) : !T
  %layer_has_a_keyword = aten.mul(%y3, %two) : !T
  %y4 = aten.matmul(%x, %w) : !T
  %no_layer = aten.mul(%y4, %two) : !T
  %y5 = aten.linear(%x, %w) : !T
  scf.if %c {
    %in_another_block = aten.mul(%y5, %two) : !T
  }
  return
}

// CHECK-LABEL: @users_that_stay
// CHECK:         %is_not_affine = aten.pow
// CHECK:         %has_alpha = aten.add
// CHECK:         %overflows = aten.mul
// CHECK:         %only_it_is_forced = aten.mul
// CHECK:         %only_the_layer_is_forced = aten.mul
// CHECK:         aten.linear({{.*}}) {fallback = "forced"}
// CHECK-NEXT:    func.return
func.func @users_that_stay(%x: !T) {
  %w = script.constant dense<f32[2, 2] = 1.0> : !T
  %two = script.constant 2.0 : f64
  %huge = script.constant 1.0e300 : f64
  %y0 = aten.linear(%x, %w) : !T
  %is_not_affine = aten.pow(%y0, %two) : !T
  %y1 = aten.linear(%x, %w) : !T
  %has_alpha = aten.add(%y1, %two, %two) : !T
  %y2 = aten.linear(%x, %w) : !T
  %overflows = aten.mul(%y2, %huge) : !T
  %y3 = aten.linear(%x, %w) : !T
  %only_it_is_forced = aten.mul(%y3, %two) {fallback = "forced"} : !T
  %y4 = aten.linear(%x, %w) {fallback = "forced"} : !T
  %only_the_layer_is_forced = aten.mul(%y4, %two) : !T
  %y5 = aten.linear(%x, %w) {fallback = "forced"} : !T
  %both_are_forced = aten.mul(%y5, %two) {fallback = "forced"} : !T
  return
}

// CHECK-LABEL: @element_is_read_before_the_scale
// CHECK:         aten.mul
func.func @element_is_read_before_the_scale(%x: !T) {
  %w = script.constant dense<f32[1, 2] = 1.0> : !T
  %two = script.constant 2.0 : f64
  %y = aten.linear(%x, %w) : !T
  %unscaled = aten.Float(%y) : f64
  %scaled = aten.mul(%y, %two) : !T
  return
}

// CHECK-LABEL: @rank_is_checked_too_late
// CHECK:         aten.batch_norm
func.func @rank_is_checked_too_late(%x: !T, %message: !script.str) {
  %w = script.constant dense<f32[1, 1] = 3.0> : !T
  %v = script.constant dense<f32[1] = 4.0> : !T
  %no = script.constant false : i1
  %one = script.constant 1.0 : f64
  %two = script.constant 2 : i64
  %y = aten.linear(%x, %w) : !T
  %z = aten.batch_norm(%y, %v, %v, %v, %v, %no, %one, %one, %no) : !T
  %rank = aten.dim(%y) : i64
  %is_wrong = aten.ne(%rank, %two) : i1
  scf.if %is_wrong {
    script.raise "builtins.ValueError"(%message)
  }
  return
}

// CHECK-LABEL: @norm_uses_the_batch
// CHECK:         aten.batch_norm
func.func private @norm_uses_the_batch() {
  %x = script.constant dense<f32[2, 1] = 0.0> : !T
  %w = script.constant dense<f32[1, 1] = 3.0> : !T
  %v = script.constant dense<f32[1] = 4.0> : !T
  %training = script.constant true : i1
  %one = script.constant 1.0 : f64
  %y = aten.linear(%x, %w) : !T
  %z = aten.batch_norm(%y, %v, %v, %v, %v, %training, %one, %one, %training) : !T
  return
}

// CHECK-LABEL: @keywords_swap_operands
// CHECK:         %is_subtracted = aten.sub
// CHECK:         %has_an_unknown_rank = aten.batch_norm
func.func @keywords_swap_operands(%x: !T) {
  %w = script.constant dense<f32[1, 1] = 3.0> : !T
  %v = script.constant dense<f32[1] = 4.0> : !T
  %no = script.constant false : i1
  %one = script.constant 1.0 : f64
  %y0 = aten.linear(%x, %w) : !T
  %is_subtracted = aten.sub(other = %y0, self = %v) : !T
  %hidden = aten.linear(weight = %w, input = %x) : !T
  %y1 = aten.linear(%hidden, %w) : !T
  %has_an_unknown_rank = aten.batch_norm(%y1, %v, %v, %v, %v, %no, %one, %one, %no) : !T
  return
}

// Only a divisor must have no zero.
// CHECK-LABEL: @adds_zero
// CHECK-NOT:     aten.add
func.func @adds_zero(%x: !T) {
  %w = script.constant dense<f32[2, 2] = 1.0> : !T
  %shift = script.constant dense<f32[2] = [0.0, 1.0]> : !T
  %y = aten.linear(%x, %w) : !T
  %z = aten.add(%y, %shift) : !T
  return
}
