// State that changes its structure, and then grows. `export/state.mlir` has a ring buffer.
// RUN: verglas-opt %s -p 'script-freeze,script-to-lin{inputs="[dense<f32[1] = 0.0>]"}' -o %t.lin.mlir
// RUN: verglas-opt %t.lin.mlir | filecheck %s
// RUN: verglas-opt %t.lin.mlir -t lin-to-llvm | filecheck %s --check-prefix LLVM

// RUN: verglas run %t.lin.mlir -c initial_state -c 'forward [5.] 1 [3.,4.] [1.]' | filecheck %s --check-prefix PURE
// PURE:      (0, float32[0] [], float32[1] [1.])
// PURE-NEXT: (float32[3] [3., 4., 5.], 1, float32[3] [3., 4., 5.], float32[1] [6.])

// RUN: verglas-opt %t.lin.mlir -p lin-to-linalg -o %t.linalg.mlir
// RUN: verglas run %t.linalg.mlir -c 'forward [1.]' -c 'forward [2.]' -c 'forward [3.]' | filecheck %s --check-prefix RESULT
// RESULT:      float32[1] [1.]
// RESULT-NEXT: float32[2] [1., 2.]
// RESULT-NEXT: float32[3] [1., 2., 3.]

// LLVM: ; kernel 'forward'

!T = !script.tensor
script.class module @Net {
  script.field buffer "total" : !T
  script.field "seen" : !script.optional<tensor>
  script.method "forward" = @Net.forward
}
script.storage @total = dense<f32[1] = 1.0>
script.object root @net : @Net {
  script.slot "total" = @total
  script.slot "seen" = none
}

// A number tells the structures apart. State of a fixed shape comes last, and is overwritten.
// CHECK-LABEL: func.func @forward(
// CHECK-SAME:    i64 {lin.state = "structure"}
// CHECK-SAME:    !lin.tensor<f32[n0]> {lin.state = "seen"}
// CHECK-SAME:    !lin.tensor<f32[1]> {lin.state = "total"}
// CHECK-SAME:    lin.overwrites = #lin.ints<[3]>
// CHECK:         scf.if
// CHECK:         } else {
// CHECK:           lin.concat({{.*}}) : !lin.tensor<f32[n0 + 1]>
// CHECK-LABEL: func.func @initial_state() -> (i64, !lin.tensor<f32[0]>, !lin.tensor<f32[1]>)
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %total = script.getattr %self["total"] : !T
  %0 = aten.add_(%total, %x) : !T
  %held = script.getattr %self["seen"] : !script.optional<tensor>
  %is_there = script.isinstance(%held, !T) : i1
  %all = scf.if %is_there -> (!T) {
    %seen = script.cast(%held) : !T
    %parts = script.list(%seen, %x) : !script.list<tensor>
    %longer = aten.cat(%parts) : !T
    scf.yield %longer : !T
  } else {
    scf.yield %x : !T
  }
  script.setattr %self["seen"] = %all
  return %all : !T
}
