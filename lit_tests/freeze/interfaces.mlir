// RUN: verglas-opt %s -p script-freeze | filecheck %s
// RUN: verglas-opt %s -p 'script-freeze{methods=forward strict=true}' | filecheck %s --check-prefix FIXED
// RUN: not verglas-opt %s -p 'script-freeze{strict=true}' 2>&1 | filecheck %s --check-prefix STRICT

// Nested interfaces whose slots have one name.
!T = !script.tensor
!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : (!T) -> !T }

script.class module @Scale {
  script.field "factor" : f64
  script.method "step" = @Scale.step
}
func.func @Scale.step(%self: !script.object<@Scale>, %x: !T) -> !T {
  %factor = script.getattr %self["factor"] : f64
  %y = aten.mul(%x, %factor) : !T
  return %y : !T
}

script.class module @Wrapper {
  script.field "stage" : !Stage
  script.method "step" = @Wrapper.step
}
func.func @Wrapper.step(%self: !script.object<@Wrapper>, %x: !T) -> !T {
  %stage = script.getattr %self["stage"] : !Stage
  %y = script.call_interface %stage["step"](%x) : !T
  %z = aten.relu(%y) : !T
  return %z : !T
}

script.class module @Net {
  script.field "stage" : !Stage
  script.field "spare" : !script.object<@Scale>
  script.method "forward" = @Net.forward
  script.method "swap" = @Net.swap
}

// With `swap`, each target is inlined and frozen behind a test.
// CHECK-LABEL: func.func @forward
// CHECK-DAG:     [[TWO:%\w+]] = script.constant 2.0
// CHECK-DAG:     [[THREE:%\w+]] = script.constant 3.0
// CHECK:         scf.if
// CHECK-NEXT:      aten.mul(%x, [[THREE]])
// CHECK-NEXT:      scf.yield
// CHECK-NEXT:    } else {
// CHECK-NEXT:      aten.mul(%x, [[TWO]])
// CHECK-NEXT:      aten.relu

// FIXED-NOT:   script.interface
// FIXED-LABEL: func.func @forward
// FIXED-NEXT:    [[TWO:%\w+]] = script.constant 2.0
// FIXED-NEXT:    aten.mul(%x, [[TWO]])
// FIXED-NEXT:    aten.relu
// FIXED-NEXT:    func.return
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %stage = script.getattr %self["stage"] : !Stage
  %y = script.call_interface %stage["step"](%x) : !T
  return %y : !T
}

// STRICT: interface slot "stage" is reassigned by script.setattr at {{.*}}interfaces.mlir:[[# @LINE + 3]]
func.func @Net.swap(%self: !script.object<@Net>) {
  %spare = script.getattr %self["spare"] : !script.object<@Scale>
  script.setattr %self["stage"] = %spare
  return
}

script.object @double : @Scale { script.slot "factor" = 2.0 }
script.object @triple : @Scale { script.slot "factor" = 3.0 }
script.object @wrapper : @Wrapper { script.slot "stage" = @double }
script.object root @net : @Net {
  script.slot "stage" = @wrapper
  script.slot "spare" = @triple
}
