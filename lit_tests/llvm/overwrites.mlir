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
