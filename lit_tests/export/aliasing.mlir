// RUN: verglas-opt %s -p lin-to-linalg | filecheck %s

!T = !lin.tensor<f32[4]>
!Part = !lin.tensor<f32[2]>

// The caller keeps its argument. The second write goes to what the first has made.
// CHECK-LABEL: @argument
// CHECK-NOT:     insert_slice
// CHECK:         %[[NEW:[0-9]+]] = linalg.generic
// CHECK:         tensor.insert_slice %{{.*}} into %[[NEW]]
func.func @argument(%x: !T, %part: !Part) -> !T {
  %y = lin.update_slice(%x, %part, starts = [0], steps = [1]) : !T
  %z = lin.update_slice(%y, %part, starts = [1], steps = [1]) : !T
  return %z : !T
}

// Neither a tensor that a branch passes on is written in place, nor the branch's result.
// CHECK-LABEL: @passed_on
// CHECK-NOT:     insert_slice
func.func @passed_on(%x: !T, %part: !Part, %c: i1) -> (!T, !T) {
  %a = lin.update_slice(%x, %part, starts = [0], steps = [1]) : !T
  %b = scf.if %c -> (!T) {
    scf.yield %a : !T
  } else {
    scf.yield %x : !T
  }
  %y = lin.update_slice(%a, %part, starts = [1], steps = [1]) : !T
  %z = lin.update_slice(%b, %part, starts = [2], steps = [1]) : !T
  return %y, %z : !T, !T
}

// The next turn needs a tensor from outside the loop again.
// CHECK-LABEL: @outside
// CHECK-NOT:     insert_slice
func.func @outside(%x: !T, %part: !Part, %n: i64) -> !T {
  %one = arith.constant 1 : i64
  %a = lin.update_slice(%x, %part, starts = [0], steps = [1]) : !T
  %all = scf.for %i = %one to %n step %one iter_args(%sum = %x) -> (!T) : i64 {
    %b = lin.update_slice(%a, %part, starts = [1], steps = [1]) : !T
    %next = lin.elementwise(%sum, %b, function = "add") : !T
    scf.yield %next : !T
  }
  return %all : !T
}

// Both are read before either is overwritten.
// CHECK-LABEL: @swap
// CHECK:         iter_args(%[[B:[0-9]+]] = %{{[0-9]+}}, %[[A:[0-9]+]] =
// CHECK:           %[[OLD_B:[0-9]+]] = linalg.generic {{.*}} ins(%[[B]] :
// CHECK:           %[[OLD_A:[0-9]+]] = linalg.generic {{.*}} ins(%[[A]] :
// CHECK:           ins(%[[OLD_B]] : tensor<4xf32>) outs(%[[A]] :
// CHECK:           ins(%[[OLD_A]] : tensor<4xf32>) outs(%[[B]] :
func.func @swap(%x: !T, %y: !T, %n: i64) -> !T {
  %one = arith.constant 1 : i64
  %first, %second = scf.for %i = %one to %n step %one iter_args(%b = %x, %a = %y) -> (!T, !T) : i64 {
    scf.yield %a, %b : !T, !T
  }
  return %first : !T
}

// Only a choice between two sizes needs a slice.
// CHECK-LABEL: @choice
// CHECK:         scf.if
// CHECK:           %[[ALL:[0-9]+]] = tensor.extract_slice {{.*}} to tensor<?xf32>
// CHECK-NEXT:      scf.yield %[[ALL]], %0 :
func.func @choice(%x: !T, %part: !Part, %c: i1) -> (!lin.tensor<f32[?]>, !T) {
  %long = lin.match(%x) : !lin.tensor<f32[?]>
  %short = lin.match(%part) : !lin.tensor<f32[?]>
  %y, %z = scf.if %c -> (!lin.tensor<f32[?]>, !T) {
    scf.yield %long, %x : !lin.tensor<f32[?]>, !T
  } else {
    scf.yield %short, %x : !lin.tensor<f32[?]>, !T
  }
  return %y, %z : !lin.tensor<f32[?]>, !T
}

// A fill goes through a loop before it is summed, and an argument does not.
// CHECK-LABEL: @sums
// CHECK:         scf.for
// CHECK:           arith.negf
// CHECK-NOT:     scf.for
func.func @sums(%x: !T) -> (!lin.tensor<f32[]>, !lin.tensor<f32[]>) {
  %two = lin.constant(value = dense<f32[] = [2.0]>) : !lin.tensor<f32[]>
  %fill = lin.broadcast(%two, shape = [4]) : !T
  %y = lin.reduce(%fill, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
  %z = lin.reduce(%x, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
  return %y, %z : !lin.tensor<f32[]>, !lin.tensor<f32[]>
}

// Two dynamic sizes share the bits of an element count.
// CHECK-LABEL: @square
// CHECK:         cf.assert %{{.*}}, "a size is above 134217728, the most that was exported"
// CHECK-NOT:     cf.assert
func.func @square(%x: !lin.tensor<f32[n0, 4]>) -> !lin.tensor<f32[n0, n0, 4]> {
  %y = lin.broadcast(%x, shape = [n0, n0, 4]) : !lin.tensor<f32[n0, n0, 4]>
  return %y : !lin.tensor<f32[n0, n0, 4]>
}
