// RUN: DIAGNOSTICS

// CHECK: objects.mlir:[[# @LINE + 3]]: @Net has no field "total"
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>) {
  %total = script.getattr %net["total"] : i64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: "count" is of type int
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>) {
  %count = script.getattr %net["count"] : f64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: expected a value of type int, not float
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>, %x: f64) {
  script.setattr %net["count"] = %x
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: expected an object of a class, not optional<Net>
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.optional<object<@Net>>) {
  %count = script.getattr %net["count"] : i64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 4]]: @Net has no method "stop"
script.class @Net { script.method "step" = @step }
func.func private @step(%net: !script.object<@Net>, %n: i64) -> f64 { %x = script.undefined() : f64  return %x : f64 }
func.func @f(%net: !script.object<@Net>) {
  script.call_method %net["stop"]()
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 4]]: "step" takes tuple<int>, not tuple<>
script.class @Net { script.method "step" = @step }
func.func private @step(%net: !script.object<@Net>, %n: i64) -> f64 { %x = script.undefined() : f64  return %x : f64 }
func.func @f(%net: !script.object<@Net>) {
  %y = script.call_method %net["step"]() : f64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 4]]: "step" gives tuple<float>
script.class @Net { script.method "step" = @step }
func.func private @step(%net: !script.object<@Net>, %n: i64) -> f64 { %x = script.undefined() : f64  return %x : f64 }
func.func @f(%net: !script.object<@Net>, %n: i64) {
  %y = script.call_method %net["step"](%n) : i64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: the receiver must be an object
script.interface @Stage { script.signature "step" : (i64) -> f64 }
func.func @f(%stage: !script.interface<@Stage>, %n: i64) {
  %y = script.call_method %stage["step"](%n) : f64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: @Stage has no method "stop"
script.interface @Stage { script.signature "step" : (i64) -> f64 }
func.func @f(%stage: !script.interface<@Stage>) {
  script.call_interface %stage["stop"]()
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 4]]: @Net does not implement @Stage
script.interface @Stage { script.signature "step" : (i64) -> f64 }
script.class @Net { script.field "next" : !script.interface<@Stage> }
func.func @f(%net: !script.object<@Net>) {
  script.setattr %net["next"] = %net
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 2]]: expected an object of a class, not int
func.func @f() {
  %new = script.new() : i64
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: the result must be an interface
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>, %i: i64) {
  %entry = script.submodule(%net, %i) : !script.object<@Net>
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: expected "parameter" or "buffer"
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>) {
  script.for_each_named "module"(%net) do {
  ^bb0(%name: !script.str, %value: !script.tensor):
    script.yield()
  }
  return
}

// -----

// CHECK: objects.mlir:[[# @LINE + 3]]: the body takes a string, a tensor and the carried values
script.class @Net { script.field "count" : i64 }
func.func @f(%net: !script.object<@Net>) {
  script.for_each_named "buffer"(%net) do {
  ^bb0(%value: !script.tensor):
    script.yield()
  }
  return
}
