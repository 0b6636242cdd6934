// RUN: verglas-opt %s -p aten-fold-weights | filecheck %s

!T = !script.tensor

// (3 * x - 1) / sqrt(4) * 4 + 4. The guard is the one in torch's BatchNorm1d and BatchNorm2d.
// CHECK-LABEL: @convolution_then_norm
// CHECK:         [[W:%\w+]] = script.constant dense<f32[1, 1, 1] = [6.0]>
// CHECK-NEXT:    [[B:%\w+]] = script.constant dense<f32[1] = [2.0]>
// CHECK-NEXT:    [[Y:%\w+]] = aten.conv1d(%x, [[W]], [[B]])
// CHECK:         script.raise
// CHECK-NOT:     aten.batch_norm
// CHECK:         func.return [[Y]]
func.func @convolution_then_norm(%x: !T, %message: !script.str) -> !T {
  %w = script.constant dense<f32[1, 1, 1] = 3.0> : !T
  %one = script.constant dense<f32[1] = 1.0> : !T
  %four = script.constant dense<f32[1] = 4.0> : !T
  %no = script.constant false : i1
  %zero = script.constant 0.0 : f64
  %three = script.constant 3 : i64
  %y = aten.conv1d(%x, %w) : !T
  %rank = aten.dim(%y) : i64
  %unbatched = aten.ne(%rank, %three) : i1
  scf.if %unbatched {
    script.raise "builtins.ValueError"(%message)
  }
  %z = aten.batch_norm(%y, %four, %four, %one, %four, %no, %zero, %zero, %no) : !T
  return %z : !T
}

// CHECK-LABEL: @linear_then_norm
// CHECK:         script.constant dense<f32[1, 1] = [1.5]>
// CHECK-NEXT:    script.constant dense<f32[1] = [-2.0]>
// CHECK-NEXT:    [[Y:%\w+]] = aten.linear(%rows,
// CHECK-NEXT:    func.return [[Y]]
func.func @linear_then_norm(%x: !T) -> !T {
  %w = script.constant dense<f32[1, 1] = 3.0> : !T
  %four = script.constant dense<f32[1] = 4.0> : !T
  %none = script.constant none : !script.none
  %no = script.constant false : i1
  %zero = script.constant 0.0 : f64
  %one = script.constant 1 : i64
  %rows = aten.flatten(%x, %one) : !T
  %y = aten.linear(%rows, %w) : !T
  %z = aten.batch_norm(%y, %none, %none, %four, %four, %no, %zero, %zero, %no) : !T
  return %z : !T
}

// CHECK-LABEL: @norms_that_stay
// CHECK:         %of_unknown_rank = aten.batch_norm
// CHECK:         %in_training = aten.batch_norm
// CHECK:         %without_statistics = aten.batch_norm
// CHECK:         %divides_by_zero = aten.batch_norm
// CHECK:         %has_another_reader = aten.batch_norm
func.func @norms_that_stay(%x: !T, %statistic: !T) -> !T {
  %w = script.constant dense<f32[1, 1] = 3.0> : !T
  %v = script.constant dense<f32[1] = 4.0> : !T
  %flat = script.constant dense<f32[1] = 0.0> : !T
  %none = script.constant none : !script.none
  %no = script.constant false : i1
  %yes = script.constant true : i1
  %zero = script.constant 0.0 : f64
  %one = script.constant 1 : i64
  %rows = aten.flatten(%x, %one) : !T

  %y0 = aten.linear(%x, %w) : !T
  %of_unknown_rank = aten.batch_norm(%y0, %v, %v, %v, %v, %no, %zero, %zero, %no) : !T
  %y1 = aten.linear(%rows, %w) : !T
  %in_training = aten.batch_norm(%y1, %v, %v, %statistic, %statistic, %yes, %zero, %zero, %no) : !T
  %y2 = aten.linear(%rows, %w) : !T
  %without_statistics = aten.batch_norm(%y2, %v, %v, %none, %none, %no, %zero, %zero, %no) : !T
  %y3 = aten.linear(%rows, %w) : !T
  %divides_by_zero = aten.batch_norm(%y3, %v, %v, %v, %flat, %no, %zero, %zero, %no) : !T
  %y4 = aten.linear(%rows, %w) : !T
  %has_another_reader = aten.batch_norm(%y4, %v, %v, %v, %v, %no, %zero, %zero, %no) : !T
  return %y4 : !T
}

// ((x + 1) * 2 - [1, 2]) / 2, channel by channel.
// CHECK-LABEL: @arithmetic
// CHECK:         script.constant dense<f32[2] = [0.5, 0.0]>
// CHECK-NEXT:    [[Y:%\w+]] = aten.conv1d(%x,
// CHECK-NEXT:    func.return [[Y]]
func.func @arithmetic(%x: !T) -> !T {
  %w = script.constant dense<f32[2, 1, 1] = 1.0> : !T
  %b = script.constant dense<f32[2] = 1.0> : !T
  %two = script.constant 2 : i64
  %shift = script.constant dense<f32[2, 1] = [1.0, 2.0]> : !T
  %y = aten.conv1d(%x, %w, %b) : !T
  %scaled = aten.mul(%y, %two) : !T
  %shifted = aten.sub(%scaled, %shift) : !T
  %halved = aten.div(%shifted, %two) : !T
  return %halved : !T
}

// CHECK-LABEL: @arithmetic_that_stays
// CHECK:         %along_time = aten.mul
// CHECK:         %promotes = aten.add
// CHECK:         %by_zero = aten.div
// CHECK:         %from_the_left = aten.sub
// CHECK:         %on_half_floats = aten.mul
func.func @arithmetic_that_stays(%x: !T) {
  %w = script.constant dense<f32[2, 1, 1] = 1.0> : !T
  %half = script.constant dense<f16[2, 1, 1] = 1.0> : !T
  %vector = script.constant dense<f32[2] = 2.0> : !T
  %column = script.constant dense<f32[2, 1] = 2.0> : !T
  %double = script.constant dense<f64[2, 1] = 2.0> : !T
  %zero = script.constant 0.0 : f64

  %y0 = aten.conv1d(%x, %w) : !T
  %along_time = aten.mul(%y0, %vector) : !T
  %y1 = aten.conv1d(%x, %w) : !T
  %promotes = aten.add(%y1, %double) : !T
  %y2 = aten.conv1d(%x, %w) : !T
  %by_zero = aten.div(%y2, %zero) : !T
  %y3 = aten.conv1d(%x, %w) : !T
  %from_the_left = aten.sub(%column, %y3) : !T
  %y4 = aten.conv1d(%x, %half) : !T
  %on_half_floats = aten.mul(%y4, %zero) : !T
  return
}
