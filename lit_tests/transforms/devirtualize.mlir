// RUN: verglas-opt %s --split-input-file -p script-devirtualize | filecheck %s
// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'script-devirtualize{strict=true}' | filecheck %s --check-prefix STRICT

// One implementation, with state: the call is direct and the field takes its class.
script.interface @Stage { script.signature "step" : (i64) -> () }
script.class module @Memory {
  script.field "last" : i64
  script.method "step" = @Memory.step
}
func.func @Memory.step(%self: !script.object<@Memory>, %n: i64) {
  script.setattr %self["last"] = %n
  return
}
// CHECK: script.field "stage" : !script.object<@Memory>
script.class module @Net {
  script.field "stage" : !script.interface<@Stage>
  script.method "forward" = @sole
}
script.object @memory : @Memory { script.slot "last" = 0 }
script.object root @net : @Net { script.slot "stage" = @memory }

// CHECK-LABEL: func.func @sole
// CHECK-NEXT:    script.getattr %self["stage"] : !script.object<@Memory>
// CHECK:         [[MEMORY:%\w+]] = script.constant @memory
// CHECK-NEXT:    script.call_method [[MEMORY]]["step"](%n)
// STRICT-LABEL: func.func @sole
// STRICT:         script.call_method
func.func @sole(%self: !script.object<@Net>, %n: i64) {
  %stage = script.getattr %self["stage"] : !script.interface<@Stage>
  script.call_interface %stage["step"](%n)
  return
}

// -----

// A second method swaps the slot, so the field keeps its type and the call tests its receiver.
!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : () -> () }
script.class module @A { script.method "step" = @A.step }
script.class module @B { script.method "step" = @B.step }
func.func @A.step(%self: !script.object<@A>) { return }
func.func @B.step(%self: !script.object<@B>) { return }
// CHECK: script.field "stage" : !script.interface<@Stage>
script.class module @Net {
  script.field "stage" : !Stage
  script.method "forward" = @swapped
  script.method "swap" = @swap
}
script.object @a : @A {}
script.object @b : @B {}
script.object @never_assigned : @B {}
script.object root @net : @Net { script.slot "stage" = @a }

// CHECK-LABEL: func.func @swapped
// CHECK:         [[A:%\w+]] = script.constant @a
// CHECK-NEXT:    [[IS_A:%\w+]] = script.same(%stage, [[A]])
// CHECK-NEXT:    scf.if [[IS_A]] {
// CHECK-NEXT:      script.constant @a
// CHECK-NEXT:      script.call_method
// CHECK-NEXT:    } else {
// CHECK-NEXT:      script.constant @b
// CHECK-NEXT:      script.call_method
// CHECK-NEXT:    }
func.func @swapped(%self: !script.object<@Net>) {
  %stage = script.getattr %self["stage"] : !Stage
  script.call_interface %stage["step"]()
  return
}

// STRICT: interface slot "stage" is reassigned by script.setattr at {{.*}}devirtualize.mlir:[[# @LINE + 3]]
func.func @swap(%self: !script.object<@Net>) {
  %b = script.constant @b : !script.object<@B>
  script.setattr %self["stage"] = %b
  return
}

// -----

// A ModuleList indexed at run time.
script.interface @Stage { script.signature "step" : () -> () }
script.class module @A { script.method "step" = @A.step }
func.func @A.step(%self: !script.object<@A>) { return }
script.class module @List {
  script.field "0" : !script.object<@A>
  script.field "1" : !script.object<@A>
  script.method "forward" = @indexed
}
script.object @first : @A {}
script.object @second : @A {}
script.object root @list : @List {
  script.slot "0" = @first
  script.slot "1" = @second
}

// CHECK-LABEL: func.func @indexed
// CHECK:         script.same(%entry,
// CHECK:           script.constant @first
// CHECK:         } else {
// CHECK-NEXT:      script.constant @second
// STRICT-LABEL: func.func @indexed
func.func @indexed(%self: !script.object<@List>, %i: i64) {
  %entry = script.submodule(%self, %i) : !script.interface<@Stage>
  script.call_interface %entry["step"]()
  return
}

// -----

// Objects that the code makes are told apart by class.
!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : () -> () }
script.class @A { script.method "step" = @A.step }
script.class @B { script.method "step" = @B.step }
func.func @A.step(%self: !script.object<@A>) { return }
func.func @B.step(%self: !script.object<@B>) { return }

// CHECK-LABEL: func.func @made
// CHECK:         script.isinstance(%stage, !script.object<@A>)
// CHECK:           script.cast(%stage) : !script.object<@A>
// CHECK:           script.cast(%stage) : !script.object<@B>
// CHECK-NEXT:      script.call_method
func.func @made(%c: i1) {
  %stage = scf.if %c -> (!Stage) {
    %a = script.new() : !script.object<@A>
    %wide = script.cast(%a) : !Stage
    scf.yield %wide : !Stage
  } else {
    %b = script.new() : !script.object<@B>
    %wide = script.cast(%b) : !Stage
    scf.yield %wide : !Stage
  }
  script.call_interface %stage["step"]()
  return
}

// -----

// The implementation itself does the swap, in a plain object. Its call of itself stays virtual.
!Stage = !script.interface<@Stage>
script.interface @Stage { script.signature "step" : () -> () }
script.class @Link {
  script.field "next" : !Stage
  script.method "step" = @Link.step
}
script.object @link : @Link { script.slot "next" = @link }

// STRICT: interface slot "next" is reassigned by script.setattr at {{.*}}devirtualize.mlir:[[# @LINE + 2]]
func.func @Link.step(%self: !script.object<@Link>) {
  script.setattr %self["next"] = %self
  %next = script.getattr %self["next"] : !Stage
  script.call_interface %next["step"]()
  return
}

// CHECK-LABEL: func.func @recursive
// CHECK:         script.call_interface
func.func @recursive() {
  %link = script.constant @link : !Stage
  script.call_interface %link["step"]()
  return
}
