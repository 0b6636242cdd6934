// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// Parts are computed straight into their places, and an update of the only copy is in place.
// The two negations share one function.
// CHECK-LABEL: ; kernel 'in_place'
// CHECK:       ; map [8]: neg store
// CHECK:       call void @map0
// CHECK:       ; map [8]: neg store
// CHECK:       call void @map0
// CHECK-NEXT:  ; map [8]: store
// CHECK-NOT:   ; map
func.func @in_place(%x: !lin.tensor<f32[8]>, %y: !lin.tensor<f32[8]>) -> !lin.tensor<f32[16]> {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[8]>
  %b = lin.elementwise(%y, function = "neg") : !lin.tensor<f32[8]>
  %c = lin.concat(%a, %b, axis = 0) : !lin.tensor<f32[16]>
  %d = lin.update_slice(%c, %x, starts = [3], steps = [1]) : !lin.tensor<f32[16]>
  func.return %d : !lin.tensor<f32[16]>
}

// A value that is still needed is copied before it is updated.
// CHECK-LABEL: ; kernel 'still_needed'
// CHECK:       ; map [16]: store
// CHECK:       ; map [8]: store
func.func @still_needed(%x: !lin.tensor<f32[8]>) -> (!lin.tensor<f32[16]>, !lin.tensor<f32[16]>) {
  %c = lin.concat(%x, %x, axis = 0) : !lin.tensor<f32[16]>
  %d = lin.update_slice(%c, %x, starts = [3], steps = [1]) : !lin.tensor<f32[16]>
  func.return %c, %d : !lin.tensor<f32[16]>, !lin.tensor<f32[16]>
}

// Indices are checked, and clamped where they are used. Rows are gathered as vectors.
// CHECK-LABEL: ; kernel 'gather'
// CHECK:       define internal void @map1
// CHECK:       @llvm.umin.i64
// CHECK:       load <8 x float>
// CHECK:       ; map [3]: le lt and require
// CHECK:       ; map [3, 32]: clamp_index mul neg store
func.func @gather(%x: !lin.tensor<f32[10, 32]>, %i: !lin.tensor<i64[3]>) -> !lin.tensor<f32[3, 32]> {
  %a = lin.gather(%x, %i) : !lin.tensor<f32[3, 32]>
  %b = lin.elementwise(%a, function = "neg") : !lin.tensor<f32[3, 32]>
  func.return %b : !lin.tensor<f32[3, 32]>
}

// CHECK-LABEL: ; kernel 'scatter'
// CHECK:       ; map [10]: store
// CHECK:       ; map [3]: le lt and require
// CHECK:       ; scatter sum [3]
func.func @scatter(%x: !lin.tensor<f32[10]>, %u: !lin.tensor<f32[3]>, %i: !lin.tensor<i64[3]>) -> !lin.tensor<f32[10]> {
  %a = lin.scatter(%x, %u, %i, combine = "sum") : !lin.tensor<f32[10]>
  func.return %a : !lin.tensor<f32[10]>
}

// A transpose loads whole vectors and turns them in registers.
// CHECK-LABEL: ; kernel 'transpose'
// CHECK-NOT:   load float
// CHECK:       shufflevector <8 x float>
// CHECK:       ; map [20, 30]: store
func.func @transpose(%x: !lin.tensor<f32[30, 20]>) -> !lin.tensor<f32[20, 30]> {
  %a = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[20, 30]>
  func.return %a : !lin.tensor<f32[20, 30]>
}
