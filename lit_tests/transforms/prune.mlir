// RUN: verglas-opt %s -p script-prune | filecheck %s

!T = !script.tensor

// CHECK:      builtin.module
// CHECK-NEXT: script.class module @Cell {
// CHECK-NEXT:   script.field "a"
// CHECK-NEXT:   script.field "b"
// CHECK-NEXT: }
script.interface @UnusedInterface {}
script.class module @UnusedClass {}
script.class module @Cell {
  script.field "a" : !T
  script.field "b" : i64
  script.method "unused" = @Cell.unused
}
func.func @Cell.unused(%self: !script.object<@Cell>) {
  return
}
script.class module @Net {
  script.field "left" : !script.object<@Cell>
  script.field "right" : !script.object<@Cell>
  script.field "unused" : !script.object<@UnusedClass>
  script.field "knob" : f64
  script.method "forward" = @Net.forward
}

// Two instances of one class keep different slots.
// CHECK-NOT:  {{[Uu]nused}}
// CHECK:      script.storage @read
// CHECK-NEXT: script.object @left : @Cell {
// CHECK-NEXT:   script.slot "a" = @read
// CHECK-NEXT: }
// CHECK-NEXT: script.object @right : @Cell {
// CHECK-NEXT:   script.slot "b" = 2
// CHECK-NEXT: }
script.storage @read = dense<f32[1] = 1.0>
script.storage @unused_storage = dense<f32[1] = 2.0>
script.container @unused_list = [@read] : !script.list<tensor>
script.object @left : @Cell {
  script.slot "a" = @read
  script.slot "b" = 1
}
script.object @right : @Cell {
  script.slot "a" = @unused_storage
  script.slot "b" = 2
}
script.object @unused_object : @UnusedClass {}

// No code reads "right" any more, but the state in it keeps its name.
// CHECK-NEXT: script.object root @net : @Net {
// CHECK-NEXT:   script.slot "left"
// CHECK-NEXT:   script.slot "right"
// CHECK-NEXT:   script.slot preserved "knob"
// CHECK-NEXT: }
script.object root @net : @Net {
  script.slot "left" = @left
  script.slot "right" = @right
  script.slot "unused" = @unused_object
  script.slot preserved "knob" = 0.5
}

// CHECK: func.func @Net.forward
func.func @Net.forward(%self: !script.object<@Net>) -> !T {
  %left = script.getattr %self["left"] : !script.object<@Cell>
  %right = script.constant @right : !script.object<@Cell>
  %a = script.getattr %left["a"] : !T
  %b = script.getattr %right["b"] : i64
  %y = aten.add(%a, %b) : !T
  return %y : !T
}
