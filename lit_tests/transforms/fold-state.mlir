// RUN: verglas-opt %s --split-input-file -p script-fold-state | filecheck %s

// Every kind of slot folds. Each one that stays says why.
!T = !script.tensor
script.class module @Net {
  script.field parameter "weight" : !T
  script.field buffer "total" : !T
  script.field "sizes" : !script.list<int>
  script.field "count" : i64
  script.field "knob" : f64
  script.method "forward" = @kinds
}
script.storage @weight = dense<f32[4] = [1.0, 2.0, 3.0, 4.0]>
script.storage @total = dense<f32[2] = 0.0>
script.container @sizes = [2] : !script.list<int>

// CHECK:      script.slot folded "weight"
// CHECK-NEXT: script.slot "total" = @total because "written by aten.add_ at {{.*}}fold-state.mlir:[[# @LINE + 21]]"
// CHECK-NEXT: script.slot folded "sizes"
// CHECK-NEXT: script.slot "count" = 0 because "set at {{.*}}fold-state.mlir:[[# @LINE + 21]]"
// CHECK-NEXT: script.slot preserved "knob" = 0.5{{$}}
script.object root @net : @Net {
  script.slot "weight" = view<@weight, f32, 1, [2], [2]>
  script.slot "total" = @total
  script.slot "sizes" = @sizes
  script.slot "count" = 0
  script.slot preserved "knob" = 0.5
}

// CHECK-LABEL: func.func @kinds
// CHECK-NEXT:    script.constant dense<f32[2] = [2.0, 4.0]>
// CHECK-NEXT:    script.constant [2]
// CHECK:         script.getattr %{{\w+}}["total"]
// CHECK:         script.getattr %{{\w+}}["knob"]
func.func @kinds(%self: !script.object<@Net>) -> f64 {
  %weight = script.getattr %self["weight"] : !T
  %sizes = script.getattr %self["sizes"] : !script.list<int>
  %total = script.getattr %self["total"] : !T
  %sum = aten.add_(%total, %weight) : !T
  %length = aten.len(%sizes) : i64
  script.setattr %self["count"] = %length
  %knob = script.getattr %self["knob"] : f64
  return %knob : f64
}

// -----

// Two instances of one class: only the one that is written keeps its slot.
script.class module @Cell {
  script.field "count" : i64
  script.method "set" = @Cell.set
}
// CHECK:      script.object @left
// CHECK-NEXT:   script.slot "count" = 1 because
// CHECK:      script.object @right
// CHECK-NEXT:   script.slot folded "count" = 2
script.object @left : @Cell { script.slot "count" = 1 }
script.object @right : @Cell { script.slot "count" = 2 }
func.func @Cell.set(%self: !script.object<@Cell>, %n: i64) {
  script.setattr %self["count"] = %n
  return
}

// An object that the code makes is neither of them.
// CHECK-LABEL: func.func @twins
// CHECK:         script.getattr %made["count"]
func.func @twins() -> i64 {
  %left = script.constant @left : !script.object<@Cell>
  %right = script.constant @right : !script.object<@Cell>
  %n = script.getattr %right["count"] : i64
  script.call_method %left["set"](%n)
  %made = script.new() : !script.object<@Cell>
  script.call_method %made["set"](%n)
  %m = script.getattr %made["count"] : i64
  return %m : i64
}

// -----

// Every indirect way to write a tensor.
!T = !script.tensor
script.class module @Net {
  script.field "viewed" : !T
  script.field "overlapping" : !T
  script.field "listed" : !T
  script.field "chosen" : !T
  script.field "returned" : !T
  script.field "stored" : !T
  script.field "copied" : !T
  script.field "source" : !T
  script.method "forward" = @indirect
}
script.storage @viewed = dense<f32[2] = 0.0>
script.storage @listed = dense<f32[2] = 0.0>
script.storage @chosen = dense<f32[2] = 0.0>
script.storage @returned = dense<f32[2] = 0.0>
script.storage @stored = dense<f32[2] = 0.0>
script.storage @copied = dense<f32[2] = 0.0>
script.storage @source = dense<f32[2] = 0.0>

// CHECK:      script.slot "viewed" = {{.*}} because "written by aten.zero_
// CHECK-NEXT: script.slot "overlapping" = {{.*}} because "written by aten.zero_
// CHECK-NEXT: script.slot "listed" = {{.*}} because "written by aten.neg_
// CHECK-NEXT: script.slot "chosen" = {{.*}} because "written by aten.exp_
// CHECK-NEXT: script.slot "returned" = {{.*}} because "returned by forward"
// CHECK-NEXT: script.slot "stored" = {{.*}} because "returned by forward"
// CHECK-NEXT: script.slot folded "copied"
// CHECK-NEXT: script.slot folded "source"
script.object root @net : @Net {
  script.slot "viewed" = @viewed
  script.slot "overlapping" = view<@viewed, f32, 1, [1], [1]>
  script.slot "listed" = @listed
  script.slot "chosen" = @chosen
  script.slot "returned" = @returned
  script.slot "stored" = @stored
  script.slot "copied" = @copied
  script.slot "source" = @source
}
func.func @indirect(%self: !script.object<@Net>, %x: !T, %c: i1, %i: i64) -> (!T, !script.dict<int, tensor>) {
  %viewed = script.getattr %self["viewed"] : !T
  %view = aten.unsqueeze(%viewed, %i) : !T
  %0 = aten.zero_(%view) : !T

  %listed = script.getattr %self["listed"] : !T
  %list = script.list() : !script.list<tensor>
  %1 = aten.append(%list, %listed) : !script.list<tensor>
  %item = aten.__getitem__(%list, %i) : !T
  %2 = aten.neg_(%item) : !T

  %chosen = script.getattr %self["chosen"] : !T
  %either = scf.if %c -> (!T) {
    scf.yield %chosen : !T
  } else {
    scf.yield %x : !T
  }
  %3 = aten.exp_(%either) : !T

  // A copy is written here, and `copy_` only reads its source.
  %copied = script.getattr %self["copied"] : !T
  %source = script.getattr %self["source"] : !T
  %copy = aten.clone(%copied) : !T
  %4 = aten.copy_(%copy, %source) : !T

  %returned = script.getattr %self["returned"] : !T
  %maybe_a_view = aten.contiguous(%returned) : !T
  %stored = script.getattr %self["stored"] : !T
  %dict = script.dict(%i, %stored) : !script.dict<int, tensor>
  return %maybe_a_view, %dict : !T, !script.dict<int, tensor>
}

// -----

// One list under two names. Callers get copies of lists, so returning one writes nothing.
!Ints = !script.list<int>
script.class module @Net {
  script.field "first" : !Ints
  script.field "second" : !Ints
  script.field "returned" : !Ints
  script.method "forward" = @lists
}
script.container @shared = [] : !Ints
script.container @own = [1] : !Ints

// CHECK:      script.slot "first" = @shared because "written by aten.clear
// CHECK-NEXT: script.slot "second" = @shared because "written by aten.clear
// CHECK-NEXT: script.slot folded "returned"
script.object root @net : @Net {
  script.slot "first" = @shared
  script.slot "second" = @shared
  script.slot "returned" = @own
}
func.func @lists(%self: !script.object<@Net>) -> !Ints {
  %first = script.getattr %self["first"] : !Ints
  aten.clear(%first)
  %returned = script.getattr %self["returned"] : !Ints
  return %returned : !Ints
}

// -----

// A list is constant only if all that is in it is.
!T = !script.tensor
!Ts = !script.list<tensor>
script.class module @Net {
  script.field "holds_a_written" : !Ts
  script.field "holds_a_constant" : !Ts
  script.field "was_written" : i64
  script.method "forward" = @items
}
script.storage @written = dense<f32[1] = 1.0>
script.storage @constant = dense<f32[1] = 2.0>
script.container @first = [@written] : !Ts
script.container @second = [@constant] : !Ts

// CHECK:      script.slot "holds_a_written" = @first because "written by aten.copy_
// CHECK-NEXT: script.slot folded "holds_a_constant" = @second{{$}}
// CHECK-NEXT: script.slot "was_written" = 0{{$}}
script.object root @net : @Net {
  script.slot "holds_a_written" = @first
  script.slot "holds_a_constant" = @second
  script.slot "was_written" = 0 because "set by a method that has gone"
}

// CHECK-LABEL: func.func @items
// CHECK-NEXT:    [[NET:%\w+]] = script.constant @net
// CHECK-NEXT:    script.getattr [[NET]]["holds_a_written"]
// CHECK-NEXT:    script.constant [dense<f32[1] = [2.0]>]
// CHECK-NEXT:    %written = script.constant @written
// CHECK-NEXT:    %constant = script.constant dense<f32[1] = [2.0]>
func.func @items(%self: !script.object<@Net>) {
  %first = script.getattr %self["holds_a_written"] : !Ts
  %second = script.getattr %self["holds_a_constant"] : !Ts
  %written = script.constant @written : !T
  %constant = script.constant @constant : !T
  %0 = aten.copy_(%written, %constant) : !T
  return
}

// -----

// CHECK: attributes {script.frozen}
!Stage = !script.interface<@Stage>
script.interface @Stage {}
script.class module @Cell { script.field "count" : i64 }
script.class module @List {
  script.field "0" : !script.object<@Cell>
  script.field "1" : !script.object<@Cell>
  script.field "size" : i64
}
script.object @left : @Cell { script.slot "count" = 1 }
script.object @right : @Cell { script.slot "count" = 2 }
script.object @list : @List {
  script.slot "0" = @left
  script.slot "1" = @right
  script.slot "size" = 2
}

// CHECK-LABEL: func.func @submodules
// CHECK:         script.constant @right : !script.interface<@Stage>
// CHECK-NEXT:    %unknown = script.submodule
// CHECK-NEXT:    %missing = script.submodule
// CHECK-NEXT:    %no_module = script.submodule
func.func @submodules(%i: i64) {
  %list = script.constant @list : !script.object<@List>
  %one = script.constant 1 : i64
  %two = script.constant 2 : i64
  %size = script.constant "size" : !script.str
  %known = script.submodule(%list, %one) : !Stage
  %unknown = script.submodule(%list, %i) : !Stage
  %missing = script.submodule(%list, %two) : !Stage
  %no_module = script.submodule(%list, %size) : !Stage
  return
}

// CHECK-LABEL: func.func @either_object
// CHECK:         script.getattr %cell["count"]
func.func @either_object(%i: i64) -> i64 {
  %list = script.constant @list : !script.object<@List>
  %stage = script.submodule(%list, %i) : !Stage
  %cell = script.cast(%stage) : !script.object<@Cell>
  %count = script.getattr %cell["count"] : i64
  return %count : i64
}

// The cast is in code that cannot run.
// CHECK-LABEL: func.func @object_of_another_class
// CHECK:         script.getattr %cell["count"]
func.func @object_of_another_class() -> i64 {
  %list = script.constant @list : !Stage
  %cell = script.cast(%list) : !script.object<@Cell>
  %count = script.getattr %cell["count"] : i64
  return %count : i64
}
