// DEFINE: %{inputs} = {inputs="{\"forward\" = [dense<f32[2] = 0.0>], \"reset\" = []}"}
// RUN: verglas-opt %s -p 'script-freeze,script-to-lin%{inputs}' -o %t.lin.mlir
// RUN: filecheck %s --check-prefix LIN < %t.lin.mlir
// RUN: verglas-opt %t.lin.mlir -p lin-to-linalg --print-op-generic | verglas-opt | filecheck %s
// RUN: verglas-opt %s -p 'script-export%{inputs}' | filecheck %s
// RUN: verglas-opt %t.lin.mlir -p 'lin-to-linalg{state="arguments"}' | xdsl-opt | filecheck %s --check-prefix PURE

// DEFINE: %{calls} = -c 'forward [1.0,2.0]' -c 'forward [3.0,4.0]' -c 'forward [5.0,6.0]' -c reset -c 'forward [1.0,1.0]'
// RUN: verglas export %s -c 'forward [0.0,0.0]' -c reset -o %t.cli.mlir
// RUN: verglas run %t.cli.mlir %{calls} | filecheck %s --check-prefix RESULT

// RESULT:      float32[2] [1., 2.]
// RESULT-NEXT: float32[2] [-4., -6.]
// RESULT-NEXT: float32[2] [ 8., 10.]
// RESULT-NEXT: None
// RESULT-NEXT: float32[2] [1., 1.]

!T = !script.tensor
script.class module @Ring {
  script.field buffer "rows" : !T
  script.field "calls" : i64
  script.method "forward" = @Ring.forward
  script.method "reset" = @Ring.reset
}
script.storage @rows = dense<f32[2, 2] = 0.0>
script.object root @self : @Ring {
  script.slot "rows" = @rows
  script.slot "calls" = 0
}

// LIN-LABEL: func.func @forward(
// LIN-SAME:    i64 {lin.state = "calls"}, %{{\w+}}: !lin.tensor<f32[2, 2]> {lin.state = "rows"})
// LIN:         lin.bind_size
// LIN:         lin.update_slice({{.*}}starts = [n1, 0]
// LIN:         scf.if
// LIN:           lin.elementwise({{.*}}function = "neg")

// PURE-NOT:  ml_program
// PURE:      func.func @forward(%{{\w+}}: tensor<2xf32>, %{{\w+}}: i64, %{{\w+}}: tensor<2x2xf32>) -> (tensor<2xf32>, i64, tensor<2x2xf32>)
// PURE:      func.func @initial_state() -> (i64, tensor<2x2xf32>)

// CHECK:       ml_program.global private mutable @state_i64(dense<0> : tensor<1xi64>)
// CHECK-NEXT:  ml_program.global private mutable @state_f32(dense<0.0> : tensor<4xf32>)
// CHECK-NEXT:  func.func @forward(%{{\w+}}: tensor<2xf32>) -> tensor<2xf32>
// CHECK:         "ml_program.global_load"() <{global = @state_f32}>
// CHECK:         tensor.insert_slice %{{\w+}} into %{{\w+}}[%{{\w+}}, 0] [1, 2] [1, 1]
// CHECK:         iterator_types = ["parallel", "reduction"]
// CHECK:         scf.if
// CHECK:           arith.negf
// CHECK:         "ml_program.global_store"(%{{\w+}}) <{global = @state_i64}>
// CHECK-NEXT:    "ml_program.global_store"(%{{\w+}}) <{global = @state_f32}>
// CHECK-NEXT:    func.return
func.func @Ring.forward(%self: !script.object<@Ring>, %x: !T) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %two = script.constant 2 : i64
  %axes = script.constant [0] : !script.list<int>
  %rows = script.getattr %self["rows"] : !T
  %calls = script.getattr %self["calls"] : i64
  %position = aten.remainder(%calls, %two) : i64
  %row = aten.select(%rows, %zero, %position) : !T
  %written = aten.copy_(%row, %x) : !T
  %more = aten.add(%calls, %one) : i64
  script.setattr %self["calls"] = %more
  %total = aten.sum(%rows, %axes) : !T
  %is_second = aten.eq(%calls, %one) : i1
  %y = scf.if %is_second -> (!T) {
    %negated = aten.neg(%total) : !T
    scf.yield %negated : !T
  } else {
    scf.yield %total : !T
  }
  return %y : !T
}

// CHECK-LABEL: func.func @reset()
// CHECK-NOT:     global_load
// CHECK:         linalg.fill
func.func @Ring.reset(%self: !script.object<@Ring>) -> !script.none {
  %zero = script.constant 0 : i64
  %none = script.constant none : !script.none
  %rows = script.getattr %self["rows"] : !T
  %cleared = aten.zero_(%rows) : !T
  script.setattr %self["calls"] = %zero
  return %none : !script.none
}
