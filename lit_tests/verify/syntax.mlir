// RUN: verglas-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: syntax.mlir:[[# @LINE + 3]]:
// CHECK: SSA value used before assignment
func.func @f() {
  %a = aten.neg(%b) : i64
  %b = script.constant 1 : i64
}

// -----

// CHECK: syntax.mlir:[[# @LINE + 3]]:
// CHECK: a positional operand cannot follow a named one
func.func @f(%x: !script.tensor) {
  %y = aten.add(self = %x, %x) : !script.tensor
}

// -----

// CHECK: syntax.mlir:[[# @LINE + 3]]:
// CHECK: Operation aten.rellu is not registered; did you mean 'aten.relu'
func.func @f(%x: !script.tensor) {
  %y = aten.rellu(%x) : !script.tensor
}

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: i32 is not a TorchScript type
script.class @Net { script.field "count" : i32 }

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: unknown type 'i64'
func.func private @f(!script.list<i64>)

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: dict takes 2 types
func.func private @f(!script.dict<int>)

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: write this type as !script.optional<int>
func.func private @f(!script.union<int, none>)

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: expected sizes
func.func private @f(!lin.tensor<f32[-1]>)

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: the elements do not fit f32[3]
script.storage @s = dense<f32[3] = [1.0, 2.0]>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: the elements do not fit i64[1]
script.storage @s = dense<i64[1] = [1.5]>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: the elements do not fit i8[2]
script.storage @s = dense<i8[2] = 300>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: the order must name each axis once
script.storage @s = dense<f32[1, 1] order [0, 0] = 0.0>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: expected view<@storage, dtype, offset, [sizes], [strides]>
script.container @c = [view<@s, f32>] : !script.list<tensor>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: a list or dict cannot be a key
script.container @c = {([1]) = 2} : !script.dict<int, int>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: write floats as numbers, inf or nan
script.storage @s = dense<f32[2] = 0xFF800000>

// -----

// CHECK: syntax.mlir:[[# @LINE + 2]]:
// CHECK: these are not the bits of an f16
%x = arith.constant dense<0xFF800000> : tensor<2xf16>
