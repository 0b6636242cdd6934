// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'nested 2.0 6' -c 'unused_result 2.0 3' -c 'within_a_turn 2.0 3' -c 'arms 2.0 true' -c 'arms 2.0 false' | filecheck %s

!Scalar = !lin.tensor<f32[]>

// Both loops have the turns 4 and 5, which gives x^5.
// CHECK: float32[] 80.
func.func @nested(%x: !Scalar, %end: i64) -> !Scalar {
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %y = scf.for %i = %four to %end step %one iter_args(%a = %x) -> (!Scalar) : i64 {
    %inner = scf.for %j = %four to %end step %one iter_args(%b = %a) -> (!Scalar) : i64 {
      %c = lin.elementwise(%b, %x, function = "mul") : !Scalar
      scf.yield %c : !Scalar
    }
    scf.yield %inner : !Scalar
  }
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %dx = lin.gradient(%y, %seed, %x) : !Scalar
  return %dx : !Scalar
}

// The power matters only through the sum, and `%limit` only to a comparison: x + x^2 + x^3.
// CHECK: float32[] 17.
func.func @unused_result(%x: !Scalar, %end: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = lin.constant(value = dense<f32[] = 0.0>) : !Scalar
  %limit = lin.elementwise(%x, function = "neg") : !Scalar
  %unused, %y = scf.for %i = %zero to %end step %one iter_args(%power = %x, %sum = %nothing) -> (!Scalar, !Scalar) : i64 {
    %counts = lin.elementwise(%limit, %power, function = "lt") : !lin.tensor<i1[]>
    %term = lin.select(%counts, %power, %nothing) : !Scalar
    %more = lin.elementwise(%sum, %term, function = "add") : !Scalar
    %next = lin.elementwise(%power, %x, function = "mul") : !Scalar
    scf.yield %next, %more : !Scalar, !Scalar
  }
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %dx = lin.gradient(%y, %seed, %x) : !Scalar
  return %dx : !Scalar
}

// An input that is made within the turn owes nothing to earlier turns. Each triples the value.
// CHECK: float32[] 54.
func.func @within_a_turn(%x: !Scalar, %end: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %three = lin.constant(value = dense<f32[] = 3.0>) : !Scalar
  %y = scf.for %i = %zero to %end step %one iter_args(%a = %x) -> (!Scalar) : i64 {
    %watched = lin.watch(%a, number = 0) : !Scalar
    %product = lin.elementwise(%watched, %a, function = "mul") : !Scalar
    %da = lin.gradient(%product, %three, %watched) : !Scalar
    scf.yield %da : !Scalar
  }
  return %y : !Scalar
}

// Equal ops are merged afterwards, but not out of the arm that computes them.
// CHECK: float32[] 4.
// CHECK: float32[] 12.
func.func @arms(%x: !Scalar, %c: i1) -> !Scalar {
  %y = scf.if %c -> (!Scalar) {
    %square = lin.elementwise(%x, %x, function = "mul") : !Scalar
    scf.yield %square : !Scalar
  } else {
    %square = lin.elementwise(%x, %x, function = "mul") : !Scalar
    %cube = lin.elementwise(%square, %x, function = "mul") : !Scalar
    scf.yield %cube : !Scalar
  }
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %dx = lin.gradient(%y, %seed, %x) : !Scalar
  %again = lin.elementwise(%x, %x, function = "mul") : !Scalar
  %same = lin.elementwise(%again, %again, function = "div") : !Scalar
  %result = lin.elementwise(%dx, %same, function = "mul") : !Scalar
  return %result : !Scalar
}
