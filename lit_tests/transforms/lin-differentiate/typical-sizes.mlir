// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

!X = !lin.tensor<f32[n0]>

// The copy of n1 in the way back is as large as n1.
// CHECK: @tuned({{.*}} attributes {lin.typical = #lin.ints<[5, 7, 7]>}
func.func @tuned(%x: !X, %count: i64, %c: i1) -> !X attributes {lin.typical = #lin.ints<[5, 7]>} {
  %y = scf.if %c -> (!X) {
    lin.bind_size(%count, symbol = n1)
    %copies = lin.broadcast(%x, shape = [n1, n0]) : !lin.tensor<f32[n1, n0]>
    %sum = lin.reduce(%copies, kind = "sum", axes = [0]) : !X
    scf.yield %sum : !X
  } else {
    scf.yield %x : !X
  }
  %dx = lin.gradient(%y, %x, %x) : !X
  return %dx : !X
}

// CHECK-LABEL: @untuned(
// CHECK-NOT:     lin.typical
// CHECK:         func.return
func.func @untuned(%x: !X, %n: i64) -> !X {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (!X) : i64 {
    %negated = lin.elementwise(%a, function = "neg") : !X
    scf.yield %negated : !X
  }
  %dx = lin.gradient(%y, %x, %x) : !X
  return %dx : !X
}
