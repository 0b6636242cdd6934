// RUN: DIAGNOSTICS

// CHECK: state.mlir:[[# @LINE + 1]]: @Net is not a script.class of this module
script.object @net : @Net {}

// -----

// CHECK: script.slot in @net at {{.*}}state.mlir:[[# @LINE + 2]]: @Net has no field "cuont"; did you mean 'count'?
script.class @Net { script.field "count" : i64 }
script.object @net : @Net { script.slot "cuont" = 0 }

// -----

// CHECK: state.mlir:[[# @LINE + 2]]: the value is not of type int
script.class @Net { script.field "count" : i64 }
script.object @net : @Net { script.slot "count" = 0.5 }

// -----

// CHECK: state.mlir:[[# @LINE + 2]]: "count" is declared twice in @net
script.class @Net { script.field "count" : i64 }
script.object @net : @Net {
  script.slot "count" = 0
  script.slot "count" = 1
}

// -----

// CHECK: state.mlir:[[# @LINE + 3]]: a module has one root
script.class @Net {}
script.object root @first : @Net {}
script.object root @second : @Net {}

// -----

// CHECK: state.mlir:[[# @LINE + 2]]: state refers to lists, dicts and tensors by their symbols
script.class @Net { script.field "sizes" : !script.list<int> }
script.object @net : @Net { script.slot "sizes" = [1, 2] }

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: @missing is not part of the state
script.container @taps = [@missing] : !script.list<tensor>

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: not a dict<int, int>
script.container @table = [1] : !script.dict<int, int>

// -----

// CHECK: state.mlir:[[# @LINE + 2]]: a tensor reaches outside @memory
script.storage @memory = dense<f32[4] = 0.0>
script.container @taps = [view<@memory, f32, 2, [3], [1]>] : !script.list<tensor>

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: a storage holds a dense literal
script.storage @memory = [1.0, 2.0]

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: a storage is row-major
script.storage @memory = dense<f32[2, 2] order [1, 0] = 0.0>

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: a slot belongs in an object
script.slot "count" = 0

// -----

// CHECK: state.mlir:[[# @LINE + 1]]: a field belongs in a class
script.field "count" : i64
