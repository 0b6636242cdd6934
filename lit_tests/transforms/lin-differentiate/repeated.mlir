// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'symbols [2.0] 2 true' -c 'symbols [2.0] 2 false' | filecheck %s

!X = !lin.tensor<f32[n0]>
!Copies = !lin.tensor<f32[n1, n0]>

// The copy of an arm renames the symbols that the arm binds, and no others. This one sums two
// copies of x^3, and the other gives a value from outside.
// CHECK:      float32[1] [24.]
// CHECK-NEXT: float32[1] [1.]
func.func @symbols(%x: !X, %count: i64, %c: i1) -> !X {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %y = scf.if %c -> (!X) {
    lin.bind_size(%count, symbol = n1)
    %copies = lin.broadcast(%x, shape = [n1, n0]) : !Copies
    %powers = scf.for %i = %zero to %count step %step iter_args(%a = %copies) -> (!Copies) : i64 {
      %b = lin.elementwise(%a, %copies, function = "mul") : !Copies
      scf.yield %b : !Copies
    }
    %sum = lin.reduce(%powers, kind = "sum", axes = [0]) : !X
    scf.yield %sum : !X
  } else {
    scf.yield %x : !X
  }
  %one = lin.constant(value = dense<f32[] = 1.0>) : !lin.tensor<f32[]>
  %seed = lin.broadcast(%one, shape = [n0]) : !X
  %dx = lin.gradient(%y, %seed, %x) : !X
  return %dx : !X
}
