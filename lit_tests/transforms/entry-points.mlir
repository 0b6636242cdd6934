// RUN: verglas-opt %s -p script-entry-points | filecheck %s
// RUN: verglas-opt %s -p 'script-entry-points{methods=reset preserve=inner}' | filecheck %s --check-prefix CHOSEN
// RUN: not verglas-opt %s -p 'script-entry-points{methods=rest}' 2>&1 | filecheck %s --check-prefix METHOD
// RUN: not verglas-opt %s -p 'script-entry-points{preserve="inner.gian"}' 2>&1 | filecheck %s --check-prefix SLOT

// METHOD: error: there is no method 'rest'; did you mean 'reset'?
// SLOT: error: there is no attribute 'inner.gian'; did you mean 'inner.gain'?

// CHECK: attributes {script.frozen}
// CHECK: script.method private "forward" = @Net.forward
script.class module @Inner { script.field "gain" : f64 }
script.class module @Net {
  script.field "inner" : !script.object<@Inner>
  script.field "other" : i64
  script.method "forward"(n = 1) = @Net.forward
  script.method "reset" = @Net.reset
}

// Preserving a submodule preserves all that is in it.
// CHECK-NOT: preserved
// CHOSEN: script.slot preserved "gain"
// CHOSEN: script.slot preserved "inner"
// CHOSEN-NEXT: script.slot "other"
script.object @inner : @Inner { script.slot "gain" = 2.0 }
script.object root @net : @Net {
  script.slot "inner" = @inner
  script.slot "other" = 0
}

// CHECK:      func.func private @Net.forward(
// CHECK:      func.func @forward(%n: i64) attributes {script.signature = #script.literal<("forward", ["n"], {"n" = 1})>}
// CHECK-NEXT:   [[NET:%\w+]] = script.constant @net
// CHECK-NEXT:   func.call @Net.forward([[NET]], %n)
// CHOSEN-NOT: func.func @forward
func.func @Net.forward(%self: !script.object<@Net>, %n: i64) {
  return
}

// CHECK: func.func @reset()
// CHOSEN: func.func @reset()
func.func @Net.reset(%self: !script.object<@Net>) {
  return
}
