// RUN: verglas-opt %s --split-input-file -p 'aten-to-lin{inputs="[dense<f32[5, 2] = 0.0>, 3]" dynamic="0.0","1"}' | filecheck %s

!T = !script.tensor

// Sizes are polynomials in the symbols, inside the kernel and out.
// CHECK-LABEL: func.func @forward(
// CHECK-NEXT:    [[ROWS:%\w+]] = lin.dim(%0, axis = 0)
// CHECK-NEXT:    lin.bind_size([[ROWS]], least = 2) : !lin.size<n0 like 5>
// CHECK-NEXT:    lin.import(%0) : !lin.tensor<f32[n0, 2]>
// CHECK:         lin.size(value = 2 * n0)
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    lin.reshape(%1, shape = [2 * n0])
func.func @forward(%x: !T, %n: i64) -> (!T, i64) {
  %flat = aten.flatten(%x) : !T
  %y = aten.exp(%flat) : !T
  %count = aten.numel(%y) : i64
  return %y, %count : !T, i64
}

// -----

!T = !script.tensor

// An int argument is a size too. That the slice is not clamped becomes a guard.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.bind_size(%1, least = 0) : !lin.size<n1 like 3>
// CHECK:         lin.require(non_negative = n0 - {{.*}}n1
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    lin.slice(%2, starts = [0, 0], sizes = [n1, 2], steps = [1, 1])
func.func @forward(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %head = aten.slice(%x, %zero, %zero, %n) : !T
  %y = aten.exp(%head) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// A branch on a size is taken, for every size that goes the same way.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.require(non_negative = n0 - 4)
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    lin.elementwise(%1, function = "exp") : !lin.tensor<f32[n0, 2]>
// CHECK-NEXT:    func.return
func.func @forward(%x: !T, %n: i64) -> !T {
  %four = script.constant 4 : i64
  %rows = aten.len(%x) : i64
  %long = aten.ge(%rows, %four) : i1
  %y = scf.if %long -> (!T) {
    %a = aten.exp(%x) : !T
    scf.yield %a : !T
  } else {
    %b = aten.sin(%x) : !T
    scf.yield %b : !T
  }
  return %y : !T
}

// -----

!T = !script.tensor

// A changing scalar operand enters as a 0-d tensor.
// CHECK-LABEL: func.func @forward(
// CHECK-NOT:     lin.guard
// CHECK:         lin.import(%1) : !lin.tensor<i64[]>
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.mul(%x, %n) : !T
  return %y : !T
}
