// RUN: verglas-opt %s --split-input-file -p script-entry-points | filecheck %s
// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'script-entry-points{preserve=sizes}' | filecheck %s --check-prefix LIST

// Without a root, no method is kept.
// CHECK: func.func private @A.step
// LIST:  there is no attribute 'sizes'
script.class @A { script.method "step" = @A.step }
func.func @A.step(%self: !script.object<@A>) { return }

// -----

// A list has no slots to preserve with it.
// LIST: script.slot preserved "sizes"
script.class module @Net { script.field "sizes" : !script.list<int> }
script.container @sizes = [1] : !script.list<int>
script.object root @net : @Net { script.slot "sizes" = @sizes }
