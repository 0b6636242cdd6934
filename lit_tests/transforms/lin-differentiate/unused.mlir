// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'one_of_two 3.0 true' -c 'carried_integer 2.0 2' -c 'unsized [3.0] true' | filecheck %s

!Scalar = !lin.tensor<f32[]>
!Int = !lin.tensor<i64[]>
!X = !lin.tensor<f32[n0]>
!Unsized = !lin.tensor<f32[?]>

// The second result has no gradient, and so `%negated` gets none from either arm.
// CHECK: float32[] 6.
func.func @one_of_two(%x: !Scalar, %c: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %negated = lin.elementwise(%x, function = "neg") : !Scalar
  %y, %unused = scf.if %c -> (!Scalar, !Scalar) {
    %square = lin.elementwise(%x, %x, function = "mul") : !Scalar
    scf.yield %square, %negated : !Scalar, !Scalar
  } else {
    scf.yield %x, %x : !Scalar, !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

// No derivative passes through an integer, so earlier turns do not matter to this one.
// CHECK-NEXT: int64[] 12
func.func @carried_integer(%x: !Scalar, %turns: i64) -> !Int {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %three = lin.constant(value = dense<i64[] = 3>) : !Int
  %last = scf.for %i = %zero to %turns step %step iter_args(%n = %three) -> (!Int) : i64 {
    %factor = lin.cast(%n, dtype = f32) : !Scalar
    %y = lin.elementwise(%x, %factor, function = "mul") : !Scalar
    %dx = lin.gradient(%y, %x, %x) : !Scalar
    %next = lin.cast(%dx, dtype = i64) : !Int
    scf.yield %next : !Int
  }
  return %last : !Int
}

// The gradients of a value whose size has no name are added under the names that they have.
// CHECK-NEXT: float32[1] [18.]
func.func @unsized(%x: !X, %c: i1) -> !X {
  %unsized = lin.match(%x) : !Unsized
  %a = lin.match(%unsized) : !X
  %b = lin.match(%unsized) : !X
  %y = lin.elementwise(%a, %b, function = "mul") : !X
  %dx = lin.gradient(%y, %x, %x) : !X
  return %dx : !X
}
