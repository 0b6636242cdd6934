// DEFINE: %{x} = dense<f32[5, 2] = 0.0>
// DEFINE: %{inputs} = \"flat\" = [%{x}], \"head\" = [%{x}, 3], \"long\" = [%{x}], \"scale\" = [%{x}, 0.5, true]
// RUN: verglas-opt %s -p 'script-to-lin{inputs="{%{inputs}}" dynamic="0.0","head.0.0","head.1","long.x.0","scale.0.0","scale.1","scale.2"}' -o %t.lin.mlir
// RUN: verglas-opt %t.lin.mlir | filecheck %s
// RUN: verglas-opt %t.lin.mlir -p lin-to-linalg -o %t.linalg.mlir

// DEFINE: %{calls} = -c 'flat [[1.,2.]]' -c 'head [[1.,2.],[3.,4.]] -1' -c 'head [[1.,2.]] 0' -c 'long [[1.,2.]]' -c 'long [[1.,2.],[3.,4.]]'
// RUN: verglas run %t.lin.mlir %{calls} | filecheck %s --check-prefix RESULT
// RUN: verglas run %t.linalg.mlir %{calls} -c 'scale [[1.,2.]] 3.0 false' | filecheck %s --check-prefixes RESULT,SCALAR

!T = !script.tensor

// Sizes are polynomials in the symbols.
// CHECK-LABEL: func.func @flat(%{{\w+}}: !lin.tensor<f32[n0, 2]>) -> (!lin.tensor<f32[2 * n0]>, i64)
// CHECK:         lin.size(value = 2 * n0)
// RESULT: (float32[2] [-1., -2.], 2)
func.func @flat(%x: !T) -> (!T, i64) {
  %flat = aten.flatten(%x) : !T
  %y = aten.neg(%flat) : !T
  %count = aten.numel(%y) : i64
  return %y, %count : !T, i64
}

// A size that is no polynomial, such as that of a clamped slice, is a symbol of its own.
// CHECK-LABEL: func.func @head(%{{\w+}}: !lin.tensor<f32[n0, 2]>, %{{\w+}}: i64)
// CHECK-NOT:     scf.if
// CHECK:         arith.minsi
// CHECK:         lin.slice
// RESULT-NEXT: float32[1, 2] {{\[\[}}1., 2.]]
// RESULT-NEXT: float32[0, 2] []
func.func @head(%x: !T, %n: i64) -> !T {
  %zero = script.constant 0 : i64
  %head = aten.slice(%x, %zero, %zero, %n) : !T
  return %head : !T
}

// A branch on a size keeps both arms.
// CHECK-LABEL: func.func @long(
// CHECK:         scf.if
// RESULT-NEXT: float32[1, 2] {{\[\[}}1., 2.]]
// RESULT-NEXT: float32[2, 2] {{\[\[}}-1., -2.], [-3., -4.]]
func.func @long(%x: !T) -> !T {
  %two = script.constant 2 : i64
  %rows = aten.len(%x) : i64
  %long = aten.ge(%rows, %two) : i1
  %y = scf.if %long -> (!T) {
    %a = aten.neg(%x) : !T
    scf.yield %a : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// A float is a 0-d tensor and a bool is an i64, until `lin-to-linalg` makes scalars of them.
// CHECK-LABEL: func.func @scale(
// CHECK-SAME:    !lin.tensor<f64[]> {lin.scalar = f64}, %{{\w+}}: i64 {lin.scalar = i1})
// SCALAR-NEXT: (float32[1, 2] {{\[\[}}3., 6.]], 9.0, True)
func.func @scale(%x: !T, %by: f64, %flag: i1) -> (!T, f64, i1) {
  %y = aten.mul(%x, %by) : !T
  %square = aten.mul(%by, %by) : f64
  %opposite = aten.__not__(%flag) : i1
  return %y, %square, %opposite : !T, f64, i1
}
