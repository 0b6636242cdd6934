// RUN: DIAGNOSTICS

// CHECK: script.class in @Net at {{.*}}classes.mlir:[[# @LINE + 1]]: "scale" is declared twice in @Net
script.class module @Net {
  script.field parameter "scale" : !script.tensor
  script.field buffer "scale" : !script.tensor
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: parameter "size" must be a tensor or none, not int
script.class module @Net {
  script.field parameter "size" : i64
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: buffer "taps" must be a tensor or none, not list<tensor>
script.class module @Net {
  script.field buffer "taps" : !script.list<tensor>
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: @Missing is not a script.class of this module
script.class module @Net {
  script.field "inner" : !script.list<object<@Missing>>
}

// -----

// CHECK: classes.mlir:[[# @LINE + 3]]: @Net is not a script.interface of this module
script.class @Net {
}
func.func @f(%stage: !script.interface<@Net>) {
  return
}

// -----

// CHECK: classes.mlir:[[# @LINE + 1]]: @Net is defined twice
script.class @Net {
}
script.interface @Net {
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: @froward is not a func.func of this module
script.class module @Net {
  script.method "forward" = @froward
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: the first argument of @forward must be an object of @Net
script.class module @Net {
  script.method "forward" = @forward
}
func.func @forward(%x: !script.tensor) {
  return
}

// -----

// CHECK: classes.mlir:[[# @LINE + 2]]: @forward takes 1 arguments after the object
script.class module @Net {
  script.method "forward"(x, y) = @forward
}
func.func @forward(%self: !script.object<@Net>, %x: !script.tensor) {
  return
}

// -----

// CHECK: classes.mlir:[[# @LINE + 1]]: script.interface holds only script.signature
script.interface @Stage {
  %gain = script.constant 1.0 : f64
}

// -----

// The method is missing.
// CHECK: classes.mlir:[[# @LINE + 7]]: @Net does not implement @Stage: it has no method "step" of type (i64) -> ()
script.interface @Stage {
  script.signature "step" : (i64) -> ()
}
script.class @Net {
}
func.func @f(%net: !script.object<@Net>) {
  %stage = script.cast(%net) : !script.interface<@Stage>
  return
}

// -----

// The method has another type.
// CHECK: classes.mlir:[[# @LINE + 12]]: @Net does not implement @Stage
script.interface @Stage {
  script.signature "step" : (i64) -> ()
}
script.class @Net {
  script.field "next" : !script.interface<@Stage>
  script.method "step" = @step
}
func.func @step(%self: !script.object<@Net>, %x: f64) {
  return
}
script.object @net : @Net {
  script.slot "next" = @net
}
