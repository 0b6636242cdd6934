// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'unused_loop 0.0 false 1' -c 'dropped_by_a_turn 0.0 false 2' -c 'dropped_by_a_turn 4.0 true 2' -c 'overwritten 0.0 1' -c 'overwritten 4.0 0' | filecheck %s

// The slope of a root at zero is infinite, which must not show where the root has no effect.
!Scalar = !lin.tensor<f32[]>

// CHECK: float32[] 0.{{$}}
func.func @unused_loop(%x: !Scalar, %c: i1, %turns: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %last = scf.for %i = %zero to %turns step %step iter_args(%a = %x) -> (!Scalar) : i64 {
    %root = lin.elementwise(%a, function = "sqrt") : !Scalar
    scf.yield %root : !Scalar
  }
  %y = scf.if %c -> (!Scalar) {
    scf.yield %last : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

// The result always has a gradient, but what a turn starts with does not.
// CHECK-NEXT: float32[] 0.{{$}}
// CHECK-NEXT: float32[] 0.25
func.func @dropped_by_a_turn(%x: !Scalar, %c: i1, %turns: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %y = scf.for %i = %zero to %turns step %step iter_args(%a = %root) -> (!Scalar) : i64 {
    %next = scf.if %c -> (!Scalar) {
      scf.yield %a : !Scalar
    } else {
      scf.yield %one : !Scalar
    }
    scf.yield %next : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

// No turn reads the initial value, which is the result if there is no turn.
// CHECK-NEXT: float32[] -1.
// CHECK-NEXT: float32[] 0.25
func.func @overwritten(%x: !Scalar, %turns: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %y = scf.for %i = %zero to %turns step %step iter_args(%a = %root) -> (!Scalar) : i64 {
    %negated = lin.elementwise(%x, function = "neg") : !Scalar
    scf.yield %negated : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}
