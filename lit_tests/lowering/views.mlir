// RUN: verglas-opt %s --split-input-file -p 'aten-to-lin{inputs="[dense<f32[2, 3] = 0.0>, dense<f32[3] = 0.0>]"}' | filecheck %s

!T = !script.tensor

// The function checks and imports its inputs, calls a pure kernel and exports the result.
// CHECK-LABEL: func.func @forward(
// CHECK-NEXT:    [[X:%\w+]] = lin.import(%0) : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:    [[Y:%\w+]] = lin.import(%1) : !lin.tensor<f32[3]>
// CHECK-NEXT:    [[SUM:%\w+]] = func.call @forward.kernel([[X]], [[Y]])
// CHECK-NEXT:    [[RESULT:%\w+]] = lin.export([[SUM]])
// CHECK-NEXT:    func.return [[RESULT]]
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    lin.elementwise(%0, %1, function = "add") : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:    func.return
func.func @forward(%x: !T, %y: !T) -> !T {
  %sum = aten.add(%x, %y) : !T
  return %sum : !T
}

// -----

!T = !script.tensor

// A view of an argument stays a view of it, and needs no kernel.
// CHECK-LABEL: func.func @forward(
// CHECK-NEXT:    lin.import(%0)
// CHECK-NEXT:    [[VIEW:%\w+]] = lin.permute(%0, axes = [1, 0]) : !script.tensor
// CHECK-NEXT:    func.return [[VIEW]]
// CHECK-NOT:     kernel
func.func @forward(%x: !T, %y: !T) -> !T {
  %view = aten.t(%x) : !T
  return %view : !T
}

// -----

!T = !script.tensor

// Results that alias each other still do.
// CHECK-LABEL: func.func @forward(
// CHECK:         [[NEW:%\w+]] = lin.export
// CHECK-NEXT:    [[PART:%\w+]] = lin.slice([[NEW]], starts = [0, 0], sizes = [1, 3], steps = [1, 1]) : !script.tensor
// CHECK-NEXT:    [[ROW:%\w+]] = lin.reshape([[PART]], shape = [3]) : !script.tensor
// CHECK-NEXT:    func.return [[NEW]], [[ROW]]
func.func @forward(%x: !T, %y: !T) -> (!T, !T) {
  %zero = script.constant 0 : i64
  %new = aten.exp(%x) : !T
  %row = aten.select(%new, %zero, %zero) : !T
  return %new, %row : !T, !T
}

// -----

!T = !script.tensor

// A pointwise result has its operand's memory order, as in torch.
// CHECK-LABEL: func.func @forward(
// CHECK:         [[MEMORY:%\w+]] = lin.export
// CHECK-NEXT:    [[RESULT:%\w+]] = lin.permute([[MEMORY]], axes = [1, 0]) : !script.tensor
// CHECK-NEXT:    func.return [[RESULT]]
func.func @forward(%x: !T, %y: !T) -> !T {
  %view = aten.t(%x) : !T
  %new = aten.exp(%view) : !T
  return %new : !T
}

// -----

!T = !script.tensor

// A write through a view of a local tensor becomes a pure update, which needs no guard.
// CHECK-LABEL: func.func @forward(
// CHECK-NOT:     {{lin.disjoint|lin.store}}
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    [[NEW:%\w+]] = lin.elementwise(%0, function = "exp")
// CHECK-NEXT:    [[ROW:%\w+]] = lin.reshape(%1, shape = [1, 3])
// CHECK-NEXT:    [[UPDATED:%\w+]] = lin.update_slice([[NEW]], [[ROW]], starts = [1, 0], steps = [1, 1])
// CHECK-NEXT:    func.return [[UPDATED]]
func.func @forward(%x: !T, %y: !T) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %new = aten.exp(%x) : !T
  %row = aten.select(%new, %zero, %one) : !T
  %0 = aten.copy_(%row, %y) : !T
  return %new : !T
}

// -----

!T = !script.tensor

// A write to an argument is stored after the kernel, behind a guard that nothing overlaps it.
// CHECK-LABEL: func.func @forward(
// CHECK:         lin.disjoint(%0, %1, written = 1)
// CHECK-NEXT:    [[SUM:%\w+]] = func.call @forward.kernel
// CHECK-NEXT:    lin.store(%0, [[SUM]])
// CHECK-NEXT:    func.return %0
func.func @forward(%x: !T, %y: !T) -> !T {
  %written = aten.add_(%x, %y) : !T
  return %written : !T
}
