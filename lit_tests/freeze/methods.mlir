// RUN: verglas-opt %s -p script-freeze | filecheck %s
// RUN: verglas-opt %s -p 'script-freeze{methods=forward}' | filecheck %s --check-prefix NARROW
// RUN: verglas-opt %s -p 'script-freeze{methods=forward preserve=gain},script-freeze' | filecheck %s --check-prefix PRESERVE

script.class module @Net {
  script.field "training" : i1
  script.field "gain" : f64
  script.method "forward" = @Net.forward
  script.method "train" = @Net.train
}

// A second method writes `training`, so it stays.
// CHECK-LABEL: func.func @forward
// CHECK:         script.getattr %{{\w+}}["training"]
// CHECK-NEXT:    script.constant 2.0
// CHECK:       func.func @train

// Without that method, all folds.
// NARROW-LABEL: func.func @forward
// NARROW-NEXT:    script.constant false
// NARROW-NEXT:    script.constant 2.0
// NARROW-NOT:   {{@train|script.slot}}

// A preserved slot stays, also through a later freeze.
// PRESERVE-LABEL: func.func @forward
// PRESERVE:         script.constant false
// PRESERVE-NEXT:    script.getattr %{{\w+}}["gain"]
func.func @Net.forward(%self: !script.object<@Net>) -> (i1, f64) {
  %training = script.getattr %self["training"] : i1
  %gain = script.getattr %self["gain"] : f64
  return %training, %gain : i1, f64
}
func.func @Net.train(%self: !script.object<@Net>, %mode: i1) {
  script.setattr %self["training"] = %mode
  return
}

// CHECK:    script.slot "training" = false because "set at {{.*}}methods.mlir:[[# @LINE - 4]]"
// PRESERVE: script.slot preserved "gain" = 2.0
script.object root @net : @Net {
  script.slot "training" = false
  script.slot "gain" = 2.0
}
