// RUN: verglas-opt %s -p script-peepholes | filecheck %s

!T = !script.tensor

// CHECK-LABEL: @constant_operand
// CHECK:         [[THREE:%\w+]] = script.constant 3 : i64
// CHECK-NEXT:    [[LESS:%\w+]] = aten.sub(%n, [[THREE]]) : i64
// CHECK-NEXT:    [[NEGATED:%\w+]] = aten.neg([[LESS]]) : i64
// CHECK-NEXT:    func.return [[NEGATED]]
func.func @constant_operand(%n: i64) -> i64 {
  %boxed = aten.prim.NumToTensor(%n) : !T
  %three = script.constant dense<i64[] = 3> : !T
  %less = aten.sub(%boxed, %three) : !T
  %negated = aten.neg(%less) : !T
  %int = aten.Int(%negated) : i64
  return %int : i64
}

// CHECK-LABEL: @floor_division
// CHECK:         aten.floordiv(%m, %n) : i64
func.func @floor_division(%m: i64, %n: i64) -> i64 {
  %floor = script.constant "floor" : !script.str
  %boxed = aten.prim.NumToTensor(%m) : !T
  %quotient = aten.div(%boxed, %n, rounding_mode = %floor) : !T
  %int = aten.Int(%quotient) : i64
  return %int : i64
}

// Truncating is flooring only if neither side is negative.
// CHECK-LABEL: @truncating_division
// CHECK:         aten.floordiv(%size, %two) : i64
// CHECK:         aten.floordiv(%zero, %size) : i64
// CHECK:         aten.Int(%by_a_negative)
// CHECK:         aten.Int(%of_any_int)
// CHECK:         aten.Int(%of_an_argument)
// CHECK:         aten.Int(%in_any_mode)
func.func @truncating_division(%x: !T, %n: i64, %mode: !script.str) {
  %trunc = script.constant "trunc" : !script.str
  %zero = script.constant 0 : i64
  %two = script.constant 2 : i64
  %minus_one = script.constant -1 : i64
  %size = aten.size(%x, %n) : i64
  %negated = aten.neg(%n) : i64
  %boxed_size = aten.prim.NumToTensor(%size) : !T
  %boxed_zero = aten.prim.NumToTensor(%zero) : !T
  %boxed_int = aten.prim.NumToTensor(%negated) : !T
  %boxed_argument = aten.prim.NumToTensor(%n) : !T

  %of_a_size = aten.div(%boxed_size, %two, rounding_mode = %trunc) : !T
  %0 = aten.Int(%of_a_size) : i64
  %of_zero = aten.div(%boxed_zero, %boxed_size, rounding_mode = %trunc) : !T
  %1 = aten.Int(%of_zero) : i64
  %by_a_negative = aten.div(%boxed_size, %minus_one, rounding_mode = %trunc) : !T
  %2 = aten.Int(%by_a_negative) : i64
  %of_any_int = aten.div(%boxed_int, %two, rounding_mode = %trunc) : !T
  %3 = aten.Int(%of_any_int) : i64
  %of_an_argument = aten.div(%boxed_argument, %two, rounding_mode = %trunc) : !T
  %4 = aten.Int(%of_an_argument) : i64
  %in_any_mode = aten.div(%boxed_size, %two, rounding_mode = %mode) : !T
  %5 = aten.Int(%in_any_mode) : i64
  return
}

// CHECK-LABEL: @no_arithmetic_of_ints
// CHECK:         aten.Int(%true_division)
// CHECK:         aten.Int(%has_alpha)
// CHECK:         aten.Int(%with_a_float)
// CHECK:         aten.Int(%with_another_dtype)
// CHECK:         aten.Int(%with_a_vector)
// CHECK:         aten.Int(%with_an_argument)
func.func @no_arithmetic_of_ints(%n: i64, %x: !T) {
  %half = script.constant 0.5 : f64
  %float = script.constant dense<f32[] = 0.5> : !T
  %vector = script.constant dense<i64[2] = 1> : !T
  %boxed = aten.prim.NumToTensor(%n) : !T

  %true_division = aten.div(%boxed, %n) : !T
  %0 = aten.Int(%true_division) : i64
  %has_alpha = aten.add(%boxed, %n, %n) : !T
  %1 = aten.Int(%has_alpha) : i64
  %with_a_float = aten.mul(%boxed, %half) : !T
  %2 = aten.Int(%with_a_float) : i64
  %with_another_dtype = aten.mul(%boxed, %float) : !T
  %3 = aten.Int(%with_another_dtype) : i64
  %with_a_vector = aten.mul(%boxed, %vector) : !T
  %4 = aten.Int(%with_a_vector) : i64
  %with_an_argument = aten.mul(%boxed, %x) : !T
  %5 = aten.Int(%with_an_argument) : i64
  return
}

// CHECK-LABEL: @could_be_written_under_another_name
// CHECK:         aten.Int(%viewed)
// CHECK:         aten.Int(%listed)
func.func @could_be_written_under_another_name(%n: i64) {
  %viewed = aten.prim.NumToTensor(%n) : !T
  %view = aten.detach(%viewed) : !T
  %0 = aten.Int(%viewed) : i64
  %listed = aten.prim.NumToTensor(%n) : !T
  %list = script.list(%listed) : !script.list<tensor>
  %1 = aten.Int(%listed) : i64
  return
}

// CHECK-LABEL: @read_as_a_float
// CHECK:         aten.Float(%boxed)
func.func @read_as_a_float(%n: i64) -> f64 {
  %boxed = aten.prim.NumToTensor(%n) : !T
  %float = aten.Float(%boxed) : f64
  return %float : f64
}

// CHECK-LABEL: @keywords_swap_operands
// CHECK:         aten.Int(%difference)
func.func @keywords_swap_operands(%m: i64, %n: i64) {
  %a = aten.prim.NumToTensor(%m) : !T
  %b = aten.prim.NumToTensor(%n) : !T
  %difference = aten.sub(other = %a, self = %b) : !T
  %0 = aten.Int(%difference) : i64
  return
}

// CHECK-LABEL: @divides_in_place
// CHECK:         aten.Int(%quotient)
func.func private @divides_in_place(%n: i64) {
  %floor = script.constant "floor" : !script.str
  %six = script.constant dense<i64[] = 6> : !T
  %quotient = aten.div_(%six, %n, rounding_mode = %floor) : !T
  %0 = aten.Int(%quotient) : i64
  return
}

// Each level doubles the ops that would be written, so there are at most eight.
// CHECK-LABEL: @too_deep
// CHECK-NOT:     aten.Int(%h)
// CHECK:         aten.Int(%i)
func.func @too_deep(%n: i64) {
  %a = aten.prim.NumToTensor(%n) : !T
  %b = aten.add(%a, %a) : !T
  %c = aten.add(%b, %b) : !T
  %d = aten.add(%c, %c) : !T
  %e = aten.add(%d, %d) : !T
  %f = aten.add(%e, %e) : !T
  %g = aten.add(%f, %f) : !T
  %h = aten.add(%g, %g) : !T
  %i = aten.add(%h, %h) : !T
  %0 = aten.Int(%h) : i64
  %1 = aten.Int(%i) : i64
  return
}

// CHECK-LABEL: @float_from_ints
// CHECK:         aten.Int(%wrapped)
func.func @float_from_ints(%n: i64) {
  %ratio = aten.div(%n, %n) : f64
  %wrapped = aten.prim.NumToTensor(%ratio) : !T
  %0 = aten.Int(%wrapped) : i64
  return
}
