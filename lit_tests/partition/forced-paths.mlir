// RUN: verglas-opt %s --split-input-file -p 'script-force-fallback{modules=Layer}' | filecheck %s

// There is no root, and so no path.
// CHECK: aten.exp(%x) {fallback = "forced"}
script.class module @Layer { script.method "forward" = @Layer.forward }
func.func @Layer.forward(%self: !script.object<@Layer>, %x: !script.tensor) {
  %y = aten.exp(%x) : !script.tensor
  return
}

// -----

// A path ends where it would meet one of its own modules again.
// CHECK: script.object root @net
script.class module @Layer { script.field "next" : !script.object<@Layer> }
script.object @first : @Layer { script.slot "next" = @second }
script.object @second : @Layer { script.slot "next" = @third }
script.object @third : @Layer { script.slot "next" = @second }
script.object root @net : @Layer { script.slot "next" = @first }
