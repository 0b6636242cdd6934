// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'script-to-lin{inputs="[dense<f32[2, 2] = 0.0>, 1]" dynamic="1"}' | filecheck %s

!T = !script.tensor

// CHECK: cannot export forward: aten::exp_ at {{.*}}refused.mlir:[[# @LINE + 2]]: it writes to the argument 'x', which is passed by value
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.exp_(%x) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// CHECK: cannot export forward: aten::linalg_inv at {{.*}}refused.mlir:[[# @LINE + 2]]: it runs only on numpy
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.linalg_inv(%x) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// An axis must be known.
// CHECK: cannot export forward: at {{.*}}refused.mlir:[[# @LINE + 2]]: no one function serves all sizes and states
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.cumsum(%x, %n) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// Every call would raise.
// CHECK: cannot export forward: aten::transpose at {{.*}}refused.mlir:[[# @LINE + 3]]: Dimension out of range
func.func @forward(%x: !T, %n: i64) -> !T {
  %five = script.constant 5 : i64
  %y = aten.transpose(%x, %five, %five) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// CHECK: cannot export forward: {{.*}}the number, order, ranks or dtypes of its results depend on data or state
func.func @forward(%x: !T, %n: i64) -> !T {
  %any = aten.any(%x) : !T
  %flag = aten.Bool(%any) : i1
  %y = scf.if %flag -> (!T) {
    scf.yield %any : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// -----

// CHECK: cannot export forward: {{.*}}it returns something other than tensors and numbers
func.func @forward(%x: !script.tensor, %n: i64) -> !script.str {
  %text = script.constant "text" : !script.str
  return %text : !script.str
}

// -----

// CHECK: takes 1 arguments, not 2
func.func @forward(%x: !script.tensor) {
  return
}

// -----

// CHECK: there is no method 'forward'; did you mean 'froward'?
func.func @froward() {
  return
}
