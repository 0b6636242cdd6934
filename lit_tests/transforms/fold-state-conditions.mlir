// RUN: verglas-opt %s --split-input-file -p script-fold-state | filecheck %s

// A narrowing cast may be wrong in code that never runs.
// CHECK-LABEL: @receiver_is_no_object
// CHECK:         script.getattr %cell["n"]
script.class @Cell { script.field "n" : i64 }
script.container @list = [1] : !script.list<int>
func.func @receiver_is_no_object() -> i64 {
  %any = script.constant @list : !script.any
  %cell = script.cast(%any) : !script.object<@Cell>
  %n = script.getattr %cell["n"] : i64
  return %n : i64
}

// -----

// Nobody can set a submodule, so it is folded, but the user still wants it kept.
// CHECK: script.slot preserved "inner"
// CHECK: script.constant @inner
script.class module @Inner {}
script.class module @Net { script.field "inner" : !script.object<@Inner> }
script.object @inner : @Inner {}
script.object root @net : @Net { script.slot preserved "inner" = @inner }
func.func @preserved_submodule() {
  %net = script.constant @net : !script.object<@Net>
  %inner = script.getattr %net["inner"] : !script.object<@Inner>
  return
}

// -----

// CHECK: script.slot "weight" = @weight because "its elements are in another file"
// CHECK: script.getattr
script.class module @Net { script.field "weight" : !script.tensor }
script.storage @weight = dense<f32[2] from "weight">
script.object root @net : @Net { script.slot "weight" = @weight }
func.func @elements_are_elsewhere() {
  %net = script.constant @net : !script.object<@Net>
  %weight = script.getattr %net["weight"] : !script.tensor
  return
}
