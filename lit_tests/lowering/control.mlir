// DEFINE: %{x} = dense<f32[2] = 0.0>
// DEFINE: %{inputs} = \"branch\" = [%{x}], \"count\" = [%{x}, 2], \"short\" = [%{x}, 2], \"halve\" = [%{x}], \"pick\" = [%{x}], \"collect\" = [%{x}, 2], \"check\" = [%{x}]
// RUN: verglas-opt %s -p 'script-to-lin{inputs="{%{inputs}}" dynamic="count.1","collect.1"}' -o %t.lin.mlir
// RUN: verglas-opt %t.lin.mlir | filecheck %s
// RUN: verglas-opt %t.lin.mlir -t lin-to-llvm | filecheck %s --check-prefix LLVM
// RUN: verglas-opt %t.lin.mlir -p lin-to-linalg -o %t.linalg.mlir

// DEFINE: %{calls} = -c 'branch [1.,2.]' -c 'branch [1.,-2.]' -c 'count [1.,2.] 0' -c 'count [1.,2.] 3' -c 'short [1.,2.]' -c 'halve [1.,8.]' -c 'pick [1.,3.]' -c 'collect [1.,2.] 2' -c 'check [1.,0.]' -c 'check [0.,0.]'
// RUN: not verglas run %t.lin.mlir %{calls} > %t.out 2> %t.error
// RUN: cat %t.out %t.error | filecheck %s --check-prefix RESULT
// RUN: not verglas run %t.linalg.mlir %{calls} > %t.out 2> %t.error
// RUN: cat %t.out %t.error | filecheck %s --check-prefix RESULT

// LLVM-COUNT-7: ; kernel

!T = !script.tensor

// A branch on data.
// CHECK-LABEL: func.func @branch(
// CHECK:         lin.item
// CHECK:         scf.if
// CHECK-NEXT:      lin.elementwise(%{{\w+}}, function = "neg")
// RESULT:      float32[2] [-1., -2.]
// RESULT-NEXT: float32[2] [ 1., -2.]
func.func @branch(%x: !T) -> !T {
  %zero = script.constant 0 : i64
  %sum = aten.sum(%x) : !T
  %above = aten.gt(%sum, %zero) : !T
  %is_above = aten.Bool(%above) : i1
  %y = scf.if %is_above -> (!T) {
    %negated = aten.neg(%x) : !T
    scf.yield %negated : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// A loop of any length stays one.
// CHECK-LABEL: func.func @count(%{{\w+}}: !lin.tensor<f32[2]>, %{{\w+}}: i64)
// CHECK:         scf.for
// RESULT-NEXT: float32[2] [1., 2.]
// RESULT-NEXT: float32[2] [ 8., 16.]
func.func @count(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %y = scf.for %i = %zero to %n step %one iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.add(%a, %a) : !T
    scf.yield %b : !T
  }
  return %y : !T
}

// A number that is not dynamic is fixed, and a short loop is unrolled.
// CHECK-LABEL: func.func @short(%{{\w+}}: !lin.tensor<f32[2]>) ->
// CHECK-NEXT:    lin.elementwise
// CHECK-NEXT:    lin.elementwise
// CHECK-NEXT:    func.return
// RESULT-NEXT: float32[2] [4., 8.]
func.func @short(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %y = scf.for %i = %zero to %n step %one iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.add(%a, %a) : !T
    scf.yield %b : !T
  }
  return %y : !T
}

// A loop whose end depends on data.
// CHECK-LABEL: func.func @halve(
// CHECK:         scf.while
// RESULT-NEXT: float32[2] [0.125, 1. ]
func.func @halve(%x: !T) -> !T {
  %one = script.constant 1 : i64
  %two = script.constant 2 : i64
  %y = scf.while (%a = %x) : (!T) -> !T {
    %most = aten.max(%a) : !T
    %above = aten.gt(%most, %one) : !T
    %goes_on = aten.Bool(%above) : i1
    scf.condition(%goes_on) %a : !T
  } do {
  ^bb0(%b: !T):
    %half = aten.div(%b, %two) : !T
    scf.yield %half : !T
  }
  return %y : !T
}

// An element becomes a number, and that a size.
// CHECK-LABEL: func.func @pick(
// CHECK:         lin.item
// CHECK:         lin.bind_size
// CHECK:         lin.iota(start = 0, size = {{n\d+}})
// RESULT-NEXT: (int64[4] [0, 1, 2, 3], 4)
func.func @pick(%x: !T) -> (!T, i64) {
  %sum = aten.sum(%x) : !T
  %n = aten.Int(%sum) : i64
  %y = aten.arange(%n) : !T
  return %y, %n : !T, i64
}

// A list that a loop appends to is a tensor that grows.
// CHECK-LABEL: func.func @collect(
// CHECK:         scf.for
// CHECK:           lin.concat
// RESULT-NEXT: float32[6] [1., 2., 2., 4., 4., 8.]
func.func @collect(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %list = script.list(%x) : !script.list<tensor>
  %last = scf.for %i = %zero to %n step %one iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.add(%a, %a) : !T
    %0 = aten.append(%list, %b) : !script.list<tensor>
    scf.yield %b : !T
  }
  %y = aten.cat(%list) : !T
  return %y : !T
}

// An arm that raises is an assertion.
// CHECK-LABEL: func.func @check(
// CHECK-NOT:     scf.if
// CHECK:         cf.assert {{.*}}ValueError: silence
// RESULT-NEXT: float32[2] [1., 0.]
// RESULT-NEXT: ValueError: silence
func.func @check(%x: !T) -> !T {
  %any = aten.any(%x) : !T
  %is_heard = aten.Bool(%any) : i1
  scf.if %is_heard {
  } else {
    %message = script.constant "silence" : !script.str
    script.raise "builtins.ValueError"(%message)
  }
  return %x : !T
}
