// RUN: verglas-opt %s --split-input-file -p script-devirtualize | filecheck %s
// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'script-devirtualize{strict=true}' | filecheck %s --check-prefix STRICT

// The field only ever holds an @A, but what is assigned to it has the interface's type.
// CHECK: attributes {script.frozen}
// CHECK: script.field "assigned" : !script.interface<@Stage>
// STRICT: strict devirtualization: interface slot "assigned" is reassigned
!Stage = !script.interface<@Stage>
script.interface @Stage {}
script.class @A {}
script.class @Net { script.field "assigned" : !Stage }
script.object @a : @A {}
script.object @net : @Net { script.slot "assigned" = @a }
func.func @field_is_assigned() {
  %net = script.constant @net : !script.object<@Net>
  %a = script.constant @a : !Stage
  script.setattr %net["assigned"] = %a
  return
}

// -----

// Nothing assigns either field, but two instances hold different classes in the first.
// CHECK:      script.field "several" : !script.interface<@Stage>
// CHECK-NEXT: script.field "one" : !script.object<@A>
// CHECK:      %several = script.getattr %net["several"] : !script.interface<@Stage>
!Stage = !script.interface<@Stage>
script.interface @Stage {}
script.class @A {}
script.class @B {}
script.class @Net {
  script.field "several" : !Stage
  script.field "one" : !Stage
  script.field "count" : i64
}
script.object @a : @A {}
script.object @b : @B {}
script.object @left : @Net {
  script.slot "several" = @a
  script.slot "one" = @a
  script.slot "count" = 0
}
script.object @right : @Net {
  script.slot "several" = @b
  script.slot "one" = @a
}

// Strictness is only about interface slots.
// STRICT: func.func @field_holds_several_classes
func.func @field_holds_several_classes(%n: i64) {
  %net = script.constant @left : !script.object<@Net>
  %several = script.getattr %net["several"] : !Stage
  script.setattr %net["count"] = %n
  return
}

// -----

!Stage = !script.interface<@Stage>
script.interface @Stage {}
script.class @Holder { script.field "stage" : !Stage }

// The first assignment to a new object is its `__init__`.
// STRICT: func.func @set_once
func.func @set_once() {
  %holder = script.new() : !script.object<@Holder>
  script.setattr %holder["stage"] = %holder
  return
}

// -----

!Stage = !script.interface<@Stage>
script.interface @Stage {}
script.class @Holder { script.field "stage" : !Stage }

// STRICT: "stage" is reassigned by script.setattr at {{.*}}.mlir:[[# @LINE + 4]]
func.func @set_twice() {
  %holder = script.new() : !script.object<@Holder>
  script.setattr %holder["stage"] = %holder
  script.setattr %holder["stage"] = %holder
  return
}

// -----

!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : () -> !script.optional<int> }
script.class @A { script.method "step" = @A.step }
script.class @Other {}
script.object @a : @A {}
script.object @b : @A {}
script.object @other : @Other {}
func.func private @A.step(%self: !script.object<@A>) -> i64 {
  %one = script.constant 1 : i64
  return %one : i64
}

// A test of the class would catch @a and @b too, so they come first.
// CHECK-LABEL: @known_objects_before_classes
// CHECK:         aten.__getitem__
// CHECK-NEXT:    [[A:%\w+]] = script.constant @a
// CHECK-NEXT:    script.same(%stage, [[A]])
// CHECK-NEXT:    [[RESULT:%\w+]] = scf.if
// CHECK:           [[NARROW:%\w+]] = script.call_method {{.*}} {fallback = "forced"} : i64
// CHECK-NEXT:      script.cast([[NARROW]]) {{.*}} : !script.optional<int>
// CHECK:         } else {
// CHECK-NEXT:      [[B:%\w+]] = script.constant @b
// CHECK-NEXT:      script.same(%stage, [[B]])
// CHECK:           } else {
// CHECK-NEXT:        script.cast(%stage) {{.*}} : !script.object<@A>
// CHECK:         func.return [[RESULT]]
func.func @known_objects_before_classes(%i: i64) -> !script.optional<int> {
  %made = script.new() : !script.object<@A>
  %b = script.constant @b : !Stage
  %a = script.constant @a : !Stage
  %all = script.list(%made, %b, %a) : !script.list<interface<@Stage>>
  %stage = aten.__getitem__(%all, %i) : !Stage
  %n = script.call_interface %stage["step"]() {fallback = "forced"} : !script.optional<int>
  return %n : !script.optional<int>
}

// CHECK-LABEL: @object_lacks_the_interface
// CHECK-NOT:     scf.if
// CHECK:         script.call_method
func.func @object_lacks_the_interface(%i: i64) {
  %other = script.constant @other : !script.any
  %a = script.constant @a : !script.any
  %all = script.list(%other, %a) : !script.list<any>
  %item = aten.__getitem__(%all, %i) : !script.any
  %stage = script.cast(%item) : !Stage
  %n = script.call_interface %stage["step"]() : !script.optional<int>
  return
}

// CHECK-LABEL: @not_an_entry_point
// CHECK:         script.call_interface
func.func private @not_an_entry_point() {
  %a = script.constant @a : !Stage
  %n = script.call_interface %a["step"]() : !script.optional<int>
  return
}
func.func @caller() {
  func.call @not_an_entry_point() : () -> ()
  return
}

// -----

!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : () -> () }
script.class @A { script.method "step" = @A.step }
script.class module @Net { script.field "stage" : !Stage }
script.class @Holder { script.field "stage" : !Stage }
script.object @a : @A {}
script.object @net : @Net { script.slot "stage" = @a }
func.func private @A.step(%self: !script.object<@A>) { return }

// What a caller passes is of no one class.
// CHECK-LABEL: @arguments
// CHECK:         script.call_method
// STRICT: "stage" is reassigned
func.func @arguments(%stage: !Stage, %holder: !script.object<@Holder>) {
  script.call_interface %stage["step"]()
  script.setattr %holder["stage"] = %stage
  script.setattr %holder["stage"] = %stage
  %net = script.constant @net : !script.object<@Net>
  script.setattr %net["stage"] = %stage
  return
}

// -----

// The state's holder has an @A, but one that a caller makes may have a @B.
// CHECK: script.field "of_a_caller" : !script.interface<@Stage>
// CHECK: script.field "of_a_module" : !script.object<@A>
script.interface @Stage {}
script.class @A {}
script.class @B {}
script.class @Holder { script.field "of_a_caller" : !script.interface<@Stage> }
script.class module @Net { script.field "of_a_module" : !script.interface<@Stage> }
script.object @a : @A {}
script.object @holder : @Holder { script.slot "of_a_caller" = @a }
script.object @net : @Net { script.slot "of_a_module" = @a }
func.func @callers_make_holders(%holder: !script.object<@Holder>, %net: !script.object<@Net>) {
  return
}
