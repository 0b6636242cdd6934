// RUN: verglas-opt %s -p script-prune | filecheck %s

// No code names these classes, but a caller may pass their objects. It cannot make a module.
// CHECK:      script.class @Plain
// CHECK-NEXT:   script.field "n"
// CHECK:      script.class module @Layer
// CHECK-NOT:    script.field
script.interface @Stage {}
script.class @Plain { script.field "n" : i64 }
script.class module @Layer { script.field "n" : i64 }
func.func @forward(%stage: !script.interface<@Stage>) { return }
