// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// Nothing can fail after the write, so nothing is saved.
// CHECK-LABEL: ; kernel 'checked_first'
// CHECK-NOT:   @undo
// CHECK:       define i64 @kernel
// CHECK:       ; map [8]: store
// CHECK-NOT:   ; map
func.func @checked_first(%state: !lin.tensor<f32[1000]>, %new: !lin.tensor<f32[8]>, %ok: i1) -> !lin.tensor<f32[1000]> attributes {lin.overwrites = #lin.ints<[0]>} {
  cf.assert %ok, "no"
  %next = lin.update_slice(%state, %new, starts = [3], steps = [1]) : !lin.tensor<f32[1000]>
  return %next : !lin.tensor<f32[1000]>
}

// Only the part that is written is saved, and the failure puts it back.
// CHECK-LABEL: ; kernel 'checked_later'
// CHECK:       define i64 @kernel
// CHECK-NOT:   ; map [1000]
// CHECK:       ; map [8]: store
// CHECK:       ; map [8]: neg store
// CHECK:       call void @undo
// CHECK-NOT:   ; map
func.func @checked_later(%state: !lin.tensor<f32[1000]>, %x: !lin.tensor<f32[8]>, %ok: i1) -> !lin.tensor<f32[1000]> attributes {lin.overwrites = #lin.ints<[0]>} {
  %new = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[8]>
  %next = lin.update_slice(%state, %new, starts = [3], steps = [1]) : !lin.tensor<f32[1000]>
  cf.assert %ok, "no"
  return %next : !lin.tensor<f32[1000]>
}

// The little that is read later is computed before the write.
// CHECK-LABEL: ; kernel 'read_later'
// CHECK-NOT:   ; map [1000]
// CHECK:       ; map [4]: store
// CHECK:       ; map [8]: store
// CHECK-NOT:   ; map [1000]
func.func @read_later(%state: !lin.tensor<f32[1000]>, %new: !lin.tensor<f32[8]>) -> (!lin.tensor<f32[4]>, !lin.tensor<f32[1000]>) attributes {lin.overwrites = #lin.ints<[0]>} {
  %old = lin.slice(%state, starts = [2], sizes = [4], steps = [1]) : !lin.tensor<f32[4]>
  %next = lin.update_slice(%state, %new, starts = [3], steps = [1]) : !lin.tensor<f32[1000]>
  return %old, %next : !lin.tensor<f32[4]>, !lin.tensor<f32[1000]>
}

// An argument that the function does not overwrite is copied.
// CHECK-LABEL: ; kernel 'not_ours'
// CHECK:       ; map [1000]: store
// CHECK:       ; map [8]: store
func.func @not_ours(%x: !lin.tensor<f32[1000]>, %new: !lin.tensor<f32[8]>) -> !lin.tensor<f32[1000]> {
  %next = lin.update_slice(%x, %new, starts = [3], steps = [1]) : !lin.tensor<f32[1000]>
  return %next : !lin.tensor<f32[1000]>
}

// A loop writes to the argument itself, and each turn saves what it replaces.
// CHECK-LABEL: ; kernel 'in_a_loop'
// CHECK-NOT:   ; map [100000]
// CHECK:       call i1 @reserve
// CHECK-NOT:   ; map [100000]
func.func @in_a_loop(%state: !lin.tensor<f32[100000]>, %new: !lin.tensor<f32[8]>, %n: i64) -> !lin.tensor<f32[100000]> attributes {lin.overwrites = #lin.ints<[0]>} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %last = scf.for %i = %zero to %n step %one iter_args(%old = %state) -> (!lin.tensor<f32[100000]>) : i64 {
    lin.bind_size(%i, symbol = n0)
    %next = lin.update_slice(%old, %new, starts = [n0], steps = [1]) : !lin.tensor<f32[100000]>
    scf.yield %next : !lin.tensor<f32[100000]>
  }
  return %last : !lin.tensor<f32[100000]>
}

// Not if the turns write more than the argument holds.
// CHECK-LABEL: ; kernel 'much_in_a_loop'
// CHECK-NOT:   @undo
// CHECK:       ; map [100000]: store
// CHECK:       ; map [50000]: store
// CHECK:       ; map [100000]: store
func.func @much_in_a_loop(%state: !lin.tensor<f32[100000]>, %new: !lin.tensor<f32[50000]>, %n: i64) -> !lin.tensor<f32[100000]> attributes {lin.overwrites = #lin.ints<[0]>} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %last = scf.for %i = %zero to %n step %one iter_args(%old = %state) -> (!lin.tensor<f32[100000]>) : i64 {
    lin.bind_size(%i, symbol = n0)
    %next = lin.update_slice(%old, %new, starts = [n0], steps = [1]) : !lin.tensor<f32[100000]>
    scf.yield %next : !lin.tensor<f32[100000]>
  }
  return %last : !lin.tensor<f32[100000]>
}
