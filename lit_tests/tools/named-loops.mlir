// RUN: verglas-opt %s -p script-cse | filecheck %s
// RUN: verglas-opt %s -p script-devirtualize | filecheck %s
// RUN: verglas-opt %s -p aten-fold-constants | filecheck %s
// RUN: verglas-opt %s -p script-prune | filecheck %s
// RUN: verglas-opt %s -p script-partition | filecheck %s
// RUN: verglas-opt %s -p script-fold | filecheck %s --check-prefixes CHECK,STATE
// RUN: verglas-opt %s -p script-fold-state | filecheck %s --check-prefixes CHECK,STATE

// A pass that analyses the module unrolls the loop first, and so sees its write.
// CHECK:      %[[TOTAL:.*]] = script.getattr %{{.*}}["total"]
// CHECK:      aten.zero_(%[[TOTAL]])
// STATE:      script.slot "total" = @total because "written by aten.zero_
script.class module @Net { script.field buffer "total" : !script.tensor  script.method "reset" = @Net.reset }
func.func @Net.reset(%self: !script.object<@Net>) {
  script.for_each_named "buffer"(%self) do {
  ^bb0(%name: !script.str, %buffer: !script.tensor):
    %0 = aten.zero_(%buffer) : !script.tensor
    script.yield()
  }
  return
}
script.storage @total = dense<f32[1] = [1.0]>
script.object root @net : @Net { script.slot "total" = @total }
