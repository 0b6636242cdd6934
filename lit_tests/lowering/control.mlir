// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'aten-to-lin{inputs="[dense<f32[2] = 0.0>, 2]"}' | filecheck %s

!T = !script.tensor

// The trip count is guarded, the loop unrolled and the list dissolved.
// CHECK-LABEL: func.func @forward(
// CHECK-NEXT:    lin.guard(%1, equals = 2)
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    [[A:%\w+]] = lin.elementwise(%0, function = "exp")
// CHECK-NEXT:    [[B:%\w+]] = lin.elementwise([[A]], function = "exp")
// CHECK-NEXT:    lin.concat([[A]], [[B]], axis = 0)
func.func @forward(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %list = script.list() : !script.list<tensor>
  %last = scf.for %i = %zero to %n step %one iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.exp(%a) : !T
    %0 = aten.append(%list, %b) : !script.list<tensor>
    scf.yield %b : !T
  }
  %y = aten.cat(%list) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// The result's shape depends on data.
// CHECK: cannot lower @forward: aten.nonzero at {{.*}}control.mlir:[[# @LINE + 2]]: aten.nonzero has no lowering
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.nonzero(%x) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// CHECK: cannot lower @forward: aten.rand_like at {{.*}}control.mlir:[[# @LINE + 2]]: aten.rand_like has no lowering
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.rand_like(%x) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// An element becomes a Python value.
// CHECK: cannot lower @forward: aten.Bool at {{.*}}control.mlir:[[# @LINE + 2]]: aten.Bool has no lowering
func.func @forward(%x: !T, %n: i64) -> i1 {
  %y = aten.Bool(%x) : i1
  return %y : i1
}

// -----

!T = !script.tensor

// The function raises on these inputs.
// CHECK: cannot lower @forward: aten.transpose at {{.*}}control.mlir:[[# @LINE + 3]]: Dimension out of range
func.func @forward(%x: !T, %n: i64) -> !T {
  %y = aten.sum(%x) : !T
  %z = aten.transpose(%y, %n, %n) : !T
  return %z : !T
}

// -----

!T = !script.tensor

// CHECK: cannot lower @forward: scf.for at {{.*}}control.mlir:[[# @LINE + 3]]: the loop is too long
func.func @forward(%x: !T, %n: i64) {
  %many = script.constant 100000 : i64
  scf.for %i = %n to %many step %n : i64 {
    %0 = aten.exp_(%x) : !T
  }
  return
}

// -----

// CHECK: `inputs` must list 1 arguments
func.func @forward(%x: !script.tensor) {
  return
}

// -----

// CHECK: there is no function 'forward'; did you mean 'froward'?
func.func @froward() {
  return
}
