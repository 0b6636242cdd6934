// RUN: verglas-opt %s -p 'script-force-fallback{modules=List}' | filecheck %s

// A container stands for its members also when it is named by its class.
// CHECK-LABEL: func.func @Block.forward
// CHECK:         aten.exp(%x) {fallback = "forced"}
script.class module @Block { script.method "forward" = @Block.forward }
script.class module @List { script.field "0" : !script.object<@Block> }
script.object @block : @Block {}
script.object root @list : @List { script.slot "0" = @block }
func.func @Block.forward(%self: !script.object<@Block>, %x: !script.tensor) -> !script.tensor {
  %y = aten.exp(%x) : !script.tensor
  return %y : !script.tensor
}
