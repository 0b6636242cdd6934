// RUN: verglas-opt %s --split-input-file -p script-prune | filecheck %s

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

// -----

// An interface call keeps every method of its name, and the classes in its signature.
// CHECK:      attributes {script.frozen}
// CHECK-NEXT: script.class @Result
// CHECK:      script.interface @Stage {
// CHECK-NEXT:   script.signature "dispatched"
// CHECK-NEXT: }
// CHECK-NEXT: script.class @Cell {
// CHECK-NEXT:   script.method "dispatched"
// CHECK-NEXT:   script.method "called"
// CHECK-NEXT: }
// CHECK-NEXT: script.class @OnlyTested
// CHECK-NOT:  @Cell.unused
script.class @Result {}
script.interface @Stage {
  script.signature "dispatched" : (!script.optional<object<@Result>>) -> ()
  script.signature "unused" : () -> ()
}
script.class @Cell {
  script.method "dispatched" = @Cell.dispatched
  script.method "called" = @Cell.called
  script.method "unused" = @Cell.unused
}
script.class @OnlyTested {}
func.func private @Cell.dispatched(%self: !script.object<@Cell>, %any: !script.any) { return }
func.func private @Cell.called(%self: !script.object<@Cell>) { return }
func.func private @Cell.unused(%self: !script.object<@Cell>) { return }
func.func @calls(%stage: !script.interface<@Stage>, %cell: !script.object<@Cell>) {
  %none = script.constant none : !script.none
  script.call_interface %stage["dispatched"](%none)
  script.call_method %cell["called"]()
  %0 = script.isinstance(%stage, !script.object<@OnlyTested>) : i1
  return
}

// -----

// A run-time index may pick any submodule, but no other slot.
// CHECK:      script.object root @list
// CHECK-NEXT:   script.slot "0"
// CHECK-NEXT:   script.slot "1"
// CHECK-NEXT:   script.slot "only_set"
// CHECK-NEXT: }
script.interface @Stage {}
script.class module @Cell {}
script.class module @List {
  script.field "0" : !script.object<@Cell>
  script.field "1" : !script.interface<@Stage>
  script.field "size" : i64
  script.field "only_set" : i64
  script.method "forward" = @indexed
}
script.object @cell : @Cell {}
script.object root @list : @List {
  script.slot "0" = @cell
  script.slot "1" = @cell
  script.slot "size" = 2
  script.slot "only_set" = 0
}
func.func @indexed(%self: !script.object<@List>, %i: i64) {
  %entry = script.submodule(%self, %i) : !script.interface<@Stage>
  script.setattr %self["only_set"] = %i
  return
}

// -----

// The caller can read any slot of an object that it gets, under whichever type.
// CHECK: script.slot "as_object"
script.class @Cell { script.field "as_object" : i64 }
script.object @cell : @Cell { script.slot "as_object" = 1 }
func.func @returned() -> !script.object<@Cell> {
  %cell = script.constant @cell : !script.object<@Cell>
  return %cell : !script.object<@Cell>
}

// -----

// CHECK: script.slot "as_interface"
script.interface @Stage {}
script.class @Cell { script.field "as_interface" : i64 }
script.object @cell : @Cell { script.slot "as_interface" = 1 }
func.func @returned() -> !script.interface<@Stage> {
  %cell = script.constant @cell : !script.interface<@Stage>
  return %cell : !script.interface<@Stage>
}

// -----

// CHECK: script.slot "as_any"
script.class @Cell { script.field "as_any" : i64 }
script.object @cell : @Cell { script.slot "as_any" = 1 }
func.func @returned() -> !script.any {
  %cell = script.constant @cell : !script.any
  return %cell : !script.any
}

// -----

// The way to an object's state may lead through a list. A default may name a storage.
// CHECK:      script.class @OnlyDeclared
// CHECK:      script.method "forward"
// CHECK-NEXT: }
// CHECK:      script.storage @default
// CHECK:      script.container @cells
// CHECK:      script.slot "cells" = @cells
script.class @OnlyDeclared {}
script.class @Cell { script.field "maybe" : !script.optional<object<@OnlyDeclared>> }
script.class module @Net {
  script.field "cells" : !script.list<object<@Cell>>
  script.method "forward"(x = @default) = @Net.forward
  script.method private "unused" = @Net.unused
}
script.storage @default = dense<f32[1] = 0.0>
script.container @cells = [@cell] : !script.list<object<@Cell>>
script.object @cell : @Cell { script.slot preserved "maybe" = none }
script.object root @net : @Net { script.slot "cells" = @cells }
func.func @Net.forward(%self: !script.object<@Net>, %x: !script.tensor) { return }
func.func private @Net.unused(%self: !script.object<@Net>) { return }

// -----

// A list may be declared after its holder. Only the code says that a made object has a field.
// CHECK: script.class @First
// CHECK: script.class @Second
// CHECK: script.field "of_a_made_object"
// CHECK: script.slot "cells" = @cells
script.class @First {}
script.class @Second {}
script.class @Cell {
  script.field "of_a_made_object" : i64
  script.field "knob" : i64
}
script.class module @Net { script.field "cells" : !script.list<object<@Cell>> }
script.object root @net : @Net { script.slot "cells" = @cells }
script.container @cells = [@cell] : !script.list<object<@Cell>>
script.object @cell : @Cell { script.slot preserved "knob" = 0 }
func.func @made(%n: i64, %any: !script.any) {
  %cell = script.new() : !script.object<@Cell>
  script.setattr %cell["of_a_made_object"] = %n
  %0 = script.isinstance(%any, !script.object<@First>) : i1
  %1 = script.isinstance(%any, !script.object<@Second>) : i1
  return
}
