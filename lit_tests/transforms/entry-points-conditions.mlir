// RUN: verglas-opt %s -p 'script-entry-points{methods=forward,reset preserve=inner}' | filecheck %s
// RUN: not verglas-opt %s -p 'script-entry-points{preserve="inner.final"}' 2>&1 | filecheck %s --check-prefix FOLDED
// RUN: not verglas-opt %s -p 'script-entry-points{preserve="inner.training.x"}' 2>&1 | filecheck %s --check-prefix LEAF

// FOLDED: error: 'final' cannot be preserved: it is Final, or folded already
// LEAF:   error: there is no attribute 'inner.training.x'

// The mode that freezing fixes is noted. That of @inner can still be set.
// CHECK: attributes {script.frozen, script.training = #script.literal<[true]>}
script.class module @Inner {
  script.field "training" : i1
  script.field "final" : i64
  script.method "forward" = @Inner.forward
}
script.class module @Net {
  script.field "training" : i1
  script.field "count" : i64
  script.field "inner" : !script.object<@Inner>
  script.method "forward" = @Net.forward
  script.method "__call__" = @Net.call
  script.method "reset" = @reset
  script.method "dropped" = @Net.dropped
}

// What is folded stays so, and a folded submodule is only a way to its slots.
// CHECK: script.slot preserved "training" = false
// CHECK: script.slot folded "final"
// CHECK: script.slot folded "inner"
script.object @inner : @Inner {
  script.slot "training" = false
  script.slot folded "final" = 1
}
script.object root @net : @Net {
  script.slot "training" = true
  script.slot "count" = 0
  script.slot folded "inner" = @inner
}

// Only the root's `forward` is wrapped, and it needs no signature.
// CHECK:      func.func private @Inner.forward
// CHECK-NOT:  func.call
// CHECK:      func.func private @Net.forward
// CHECK:      func.func @forward() {
func.func @Inner.forward(%self: !script.object<@Inner>) { return }
func.func @Net.forward(%self: !script.object<@Net>) { return }

// `__call__` is `forward` with its hooks.
// CHECK:      func.func @__call__() {
func.func @Net.call(%self: !script.object<@Net>) { return }

// The name is taken, so the signature carries it.
// CHECK:      func.func @reset_1() attributes {script.signature = #script.literal<("reset",
func.func @reset(%self: !script.object<@Net>) { return }

// CHECK:      func.func private @Net.dropped
// CHECK-NOT:  func.func @dropped
func.func @Net.dropped(%self: !script.object<@Net>) { return }

// CHECK:      func.func private @free_function
func.func @free_function() { return }
