// RUN: verglas-opt %s -p script-entry-points,script-inline,script-fold | filecheck %s

!T = !script.tensor
script.class module @Net {
  script.field "training" : i1
  script.field buffer "mean" : !T
  script.method "forward" = @Net.forward
}
script.storage @mean = dense<f32[1] = 1.0>
script.object root @net : @Net {
  script.slot "training" = false
  script.slot "mean" = @mean
}

// Once the flag has folded, batch norm writes nothing, and a second round folds its statistics.
// The alias facts also let equal tensors merge, and nothing unused is left.
// CHECK-LABEL: func.func @forward
// CHECK-NOT:     {{script.getattr|@net}}
// CHECK:         script.constant dense<f32[1] = [1.0]>
// CHECK:         aten.add(%a, %a)
func.func @Net.forward(%self: !script.object<@Net>, %x: !T, %eps: f64) -> !T {
  %training = script.getattr %self["training"] : i1
  %mean = script.getattr %self["mean"] : !T
  %none = script.constant none : !script.none
  %y = aten.batch_norm(%x, %none, %none, %mean, %mean, %training, %eps, %eps, %training) : !T
  %a = aten.exp(%y) : !T
  %b = aten.exp(%y) : !T
  %sum = aten.add(%a, %b) : !T
  return %sum : !T
}
