// RUN: verglas-opt %s -p script-freeze --print-debuginfo | xdsl-opt -p script-partition,script-outline --print-debuginfo | filecheck %s

!T = !script.tensor

// An op keeps its line through inlining, fusion and outlining, with the call that led to it.
// CHECK:      aten.linear({{.*}} loc(callsite("{{.*}}locations.mlir":[[# @LINE + 3]]:3 at "{{.*}}locations.mlir":[[# @LINE + 10]]:3))
// CHECK-NEXT: aten.relu({{.*}} loc("return relu(y)"("model.py":7:0))
func.func private @layer(%x: !T, %w: !T, %b: !T) -> !T {
  %product = aten.matmul(%x, %w) : !T
  %y = aten.add(%product, %b) : !T
  return %y : !T
}
func.func @forward(%x: !T) -> !T {
  %w = script.constant dense<f32[1, 1] = 2.0> : !T
  %b = script.constant dense<f32[1] = 1.0> : !T
  %y = func.call @layer(%x, %w, %b) : (!T, !T, !T) -> !T
  %z = aten.relu(%y) : !T loc("return relu(y)"("model.py":7:0))
  return %z : !T
}
