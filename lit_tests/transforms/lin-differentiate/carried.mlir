// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'growing [[2.0,3.0]] 2' -c 'growing [[2.0,3.0]] 0' -c 'numbers 2.0 8' -c 'until 2.0 3' | filecheck %s

!Scalar = !lin.tensor<f32[]>
!Row = !lin.tensor<f32[1, 2]>
!Rows = !lin.tensor<f32[?, 2]>

// Each turn puts the squares in front, so two give x^4 + 2 x^2 + x.
// CHECK{LITERAL}: [[ 41., 121.]]
// CHECK{LITERAL}: [[1., 1.]]
func.func @growing(%x: !Row, %turns: i64) -> !Row {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %first = lin.match(%x) : !Rows
  %last = scf.for %i = %zero to %turns step %one iter_args(%a = %first) -> (!Rows) : i64 {
    %rows = lin.dim(%a, axis = 0) : i64
    lin.bind_size(%rows, symbol = n0)
    %sized = lin.match(%a) : !lin.tensor<f32[n0, 2]>
    %squares = lin.elementwise(%sized, %sized, function = "mul") : !lin.tensor<f32[n0, 2]>
    %both = lin.concat(%squares, %sized, axis = 0) : !lin.tensor<f32[2 * n0, 2]>
    %next = lin.match(%both) : !Rows
    scf.yield %next : !Rows
  }
  %count = lin.dim(%last, axis = 0) : i64
  lin.bind_size(%count, symbol = n1)
  %all = lin.match(%last) : !lin.tensor<f32[n1, 2]>
  %y = lin.reduce(%all, kind = "sum", axes = [0, 1]) : !Scalar
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %dx = lin.gradient(%y, %seed, %x) : !Row
  return %dx : !Row
}

// The turns are 1, 4 and 7. The first and last square, and the second multiplies by the sum so far
// and by x, which gives (5 x^3)^2.
// CHECK: float32[] 4800.
func.func @numbers(%x: !Scalar, %end: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %true = arith.constant true
  %y, %flag, %total = scf.for %i = %one to %end step %three iter_args(%a = %x, %squares = %true, %before = %zero) -> (!Scalar, i1, i64) : i64 {
    %sum = arith.addi %before, %i : i64
    %b = scf.if %squares -> (!Scalar) {
      %square = lin.elementwise(%a, %a, function = "mul") : !Scalar
      scf.yield %square : !Scalar
    } else {
      lin.bind_size(%sum, symbol = n0)
      %scaled = lin.elementwise(%a, %x, function = "mul") : !Scalar
      %copies = lin.broadcast(%scaled, shape = [n0]) : !lin.tensor<f32[n0]>
      %product = lin.reduce(%copies, kind = "sum", axes = [0]) : !Scalar
      scf.yield %product : !Scalar
    }
    %other = arith.xori %squares, %true : i1
    scf.yield %b, %other, %sum : !Scalar, i1, i64
  }
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %dx = lin.gradient(%y, %seed, %x) : !Scalar
  return %dx : !Scalar
}

// The test multiplies by x too, and runs once more than the body, which negates: -x^4.
// CHECK: float32[] -32.
func.func @until(%x: !Scalar, %end: i64) -> !Scalar {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %seed = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %count, %y = scf.while (%i = %zero, %a = %seed) : (i64, !Scalar) -> (i64, !Scalar) {
    %b = lin.elementwise(%a, %x, function = "mul") : !Scalar
    %more = arith.cmpi slt, %i, %end : i64
    scf.condition(%more) %i, %b : i64, !Scalar
  } do {
  ^body(%j: i64, %c: !Scalar):
    %next = arith.addi %j, %one : i64
    %negated = lin.elementwise(%c, function = "neg") : !Scalar
    scf.yield %next, %negated : i64, !Scalar
  }
  %dx = lin.gradient(%y, %seed, %x) : !Scalar
  return %dx : !Scalar
}
