// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// The way back takes the same arm, and computes again what it needs of it.
// CHECK-LABEL: @branch(
// CHECK-NEXT:    %dx = scf.if %c -> (!lin.tensor<f32[4]>) {
// CHECK-NEXT:      %0 = lin.elementwise(%x, function = "exp")
// CHECK-NEXT:      %1 = lin.elementwise(%g, %0, function = "mul")
// CHECK-NEXT:      scf.yield %1
// CHECK-NEXT:    } else {
// CHECK-NEXT:      %2 = lin.constant(value = dense<f32[4] = [0.0, 0.0, 0.0, 0.0]>)
// CHECK-NEXT:      scf.yield %2
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return %dx
func.func @branch(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %c: i1) -> !lin.tensor<f32[4]> {
  %y = scf.if %c -> (!lin.tensor<f32[4]>) {
    %e = lin.elementwise(%x, function = "exp") : !lin.tensor<f32[4]>
    scf.yield %e : !lin.tensor<f32[4]>
  } else {
    scf.yield %g : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// Only one arm uses the root. On the other way its gradient is left out, as zero over zero is NaN.
// CHECK-LABEL: @untaken(
// CHECK:         %[[G:.*]], %[[COUNTS:.*]] = scf.if %c -> (!lin.tensor<f32[4]>, i1) {
// CHECK:           arith.constant true
// CHECK:         } else {
// CHECK:           arith.constant false
// CHECK:         %[[D:.*]] = lin.elementwise(%[[G]], %{{.*}}, function = "div")
// CHECK-NEXT:    %dx = scf.if %[[COUNTS]] -> (!lin.tensor<f32[4]>) {
// CHECK-NEXT:      scf.yield %[[D]]
func.func @untaken(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %c: i1) -> !lin.tensor<f32[4]> {
  %root = lin.elementwise(%x, function = "sqrt") : !lin.tensor<f32[4]>
  %y = scf.if %c -> (!lin.tensor<f32[4]>) {
    scf.yield %root : !lin.tensor<f32[4]>
  } else {
    scf.yield %g : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// What the loop carries is kept for each turn.
// CHECK-LABEL: @loop(
// CHECK-NEXT:    lin.bind_size(%n, symbol = n0)
// CHECK-NEXT:    %0 = lin.size(value = n0) : i64
// CHECK-NEXT:    %1 = lin.size(value = 0) : i64
// CHECK-NEXT:    %2 = arith.maxsi %0, %1 : i64
// CHECK-NEXT:    lin.bind_size(%2, symbol = n1)
// CHECK-NEXT:    %3 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %4 = lin.broadcast(%3, shape = [n1, 4])
// CHECK-NEXT:    %5 = lin.size(value = 0) : i64
// CHECK-NEXT:    %6 = lin.size(value = n1) : i64
// CHECK-NEXT:    %7 = lin.size(value = 1) : i64
// CHECK-NEXT:    %8, %9 = scf.for %10 = %5 to %6 step %7 iter_args(%11 = %x, %12 = %4) -> (!lin.tensor<f32[4]>, !lin.tensor<f32[n1, 4]>) : i64 {
// CHECK-NEXT:      lin.bind_size(%10, symbol = n2)
// CHECK-NEXT:      %13 = lin.reshape(%11, shape = [1, 4])
// CHECK-NEXT:      %14 = lin.update_slice(%12, %13, starts = [n2, 0], steps = [1, 1])
// CHECK-NEXT:      %15 = lin.elementwise(%11, function = "sin")
// CHECK-NEXT:      scf.yield %15, %14
// CHECK-NEXT:    }
// CHECK-NEXT:    %16 = lin.size(value = 0) : i64
// CHECK-NEXT:    %17 = lin.size(value = n1) : i64
// CHECK-NEXT:    %18 = lin.size(value = 1) : i64
// CHECK-NEXT:    %dx = scf.for %19 = %16 to %17 step %18 iter_args(%20 = %g) -> (!lin.tensor<f32[4]>) : i64 {
// CHECK-NEXT:      lin.bind_size(%19, symbol = n3)
// CHECK-NEXT:      %21 = lin.slice(%9, starts = [n1 - 1 * n3 - 1, 0], sizes = [1, 4], steps = [1, 1])
// CHECK-NEXT:      %22 = lin.reshape(%21, shape = [4])
// CHECK-NEXT:      %23 = lin.elementwise(%22, function = "cos")
// CHECK-NEXT:      %24 = lin.elementwise(%20, %23, function = "mul")
// CHECK-NEXT:      scf.yield %24
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return %dx
func.func @loop(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %n: i64) -> !lin.tensor<f32[4]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %y = scf.for %i = %zero to %n step %one iter_args(%h = %x) -> (!lin.tensor<f32[4]>) : i64 {
    %s = lin.elementwise(%h, function = "sin") : !lin.tensor<f32[4]>
    scf.yield %s : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// Unless the way back does not read it.
// CHECK-LABEL: @sum_in_a_loop(
// CHECK-NEXT:    lin.bind_size(%n, symbol = n0)
// CHECK-NEXT:    %0 = lin.size(value = n0) : i64
// CHECK-NEXT:    %1 = lin.size(value = 0) : i64
// CHECK-NEXT:    %2 = arith.maxsi %0, %1 : i64
// CHECK-NEXT:    lin.bind_size(%2, symbol = n1)
// CHECK-NEXT:    %3 = lin.constant(value = dense<f32[4] = [0.0, 0.0, 0.0, 0.0]>)
// CHECK-NEXT:    %4 = lin.size(value = 0) : i64
// CHECK-NEXT:    %5 = lin.size(value = n1) : i64
// CHECK-NEXT:    %6 = lin.size(value = 1) : i64
// CHECK-NEXT:    %7, %dx = scf.for %8 = %4 to %5 step %6 iter_args(%9 = %g, %10 = %3) -> (!lin.tensor<f32[4]>, !lin.tensor<f32[4]>) : i64 {
// CHECK-NEXT:      %11 = lin.elementwise(%10, %9, function = "add")
// CHECK-NEXT:      scf.yield %9, %11
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return %dx
func.func @sum_in_a_loop(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %n: i64) -> !lin.tensor<f32[4]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %y = scf.for %i = %zero to %n step %one iter_args(%h = %g) -> (!lin.tensor<f32[4]>) : i64 {
    %s = lin.elementwise(%h, %x, function = "add") : !lin.tensor<f32[4]>
    scf.yield %s : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// The turns of a `while` are counted first.
// CHECK-LABEL: @while(
// CHECK-NEXT:    %0 = lin.size(value = 0) : i64
// CHECK-NEXT:    %1, %2 = scf.while (%3 = %0, %4 = %n) : (i64, i64) -> (i64, i64) {
// CHECK-NEXT:      %5 = arith.constant 0 : i64
// CHECK-NEXT:      %6 = arith.cmpi slt, %5, %4 : i64
// CHECK-NEXT:      scf.condition(%6) %3, %4 : i64, i64
// CHECK-NEXT:    } do {
// CHECK-NEXT:    ^bb0(%7: i64, %8: i64):
// CHECK-NEXT:      lin.bind_size(%7, symbol = n0)
// CHECK-NEXT:      %9 = lin.size(value = n0 + 1) : i64
// CHECK-NEXT:      %10 = arith.constant 1 : i64
// CHECK-NEXT:      %11 = arith.subi %8, %10 : i64
// CHECK-NEXT:      scf.yield %9, %11 : i64, i64
// CHECK-NEXT:    }
// CHECK-NEXT:    lin.bind_size(%1, symbol = n1)
// CHECK-NEXT:    %12 = lin.size(value = n1) : i64
// CHECK-NEXT:    %13 = lin.size(value = 0) : i64
// CHECK-NEXT:    %14 = arith.maxsi %12, %13 : i64
// CHECK-NEXT:    lin.bind_size(%14, symbol = n3)
// CHECK-NEXT:    %15 = lin.size(value = 0) : i64
// CHECK-NEXT:    %16 = lin.size(value = n3) : i64
// CHECK-NEXT:    %17 = lin.size(value = 1) : i64
// CHECK-NEXT:    %dx = scf.for %18 = %15 to %16 step %17 iter_args(%19 = %g) -> (!lin.tensor<f32[4]>) : i64 {
// CHECK-NEXT:      %20 = lin.elementwise(%19, function = "neg")
// CHECK-NEXT:      scf.yield %20
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return %dx
func.func @while(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %n: i64) -> !lin.tensor<f32[4]> {
  %left, %y = scf.while (%k = %n, %h = %x) : (i64, !lin.tensor<f32[4]>) -> (i64, !lin.tensor<f32[4]>) {
    %zero = arith.constant 0 : i64
    %more = arith.cmpi slt, %zero, %k : i64
    scf.condition(%more) %k, %h : i64, !lin.tensor<f32[4]>
  } do {
  ^bb0(%j: i64, %v: !lin.tensor<f32[4]>):
    %one = arith.constant 1 : i64
    %fewer = arith.subi %j, %one : i64
    %s = lin.elementwise(%v, function = "neg") : !lin.tensor<f32[4]>
    scf.yield %fewer, %s : i64, !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}
