// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// Views and a chain of functions become one vector loop. A value used twice in it is not stored.
// CHECK-LABEL: ; kernel 'chain'
// CHECK:       define internal void @map0
// CHECK:       load <16 x float>
// CHECK:       fneg <16 x float>
// CHECK:       fmul <16 x float>
// CHECK:       store <16 x float>
// CHECK-NOT:   define internal
// CHECK:       ; map [4, 16]: neg abs mul store
// CHECK-NOT:   ; map
func.func @chain(%x: !lin.tensor<f32[2, 64]>) -> !lin.tensor<f32[4, 16]> {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2, 64]>
  %b = lin.slice(%a, starts = [1, 0], sizes = [1, 64], steps = [1, 1]) : !lin.tensor<f32[1, 64]>
  %c = lin.reshape(%b, shape = [4, 16]) : !lin.tensor<f32[4, 16]>
  %d = lin.elementwise(%c, function = "abs") : !lin.tensor<f32[4, 16]>
  %e = lin.elementwise(%c, %d, function = "mul") : !lin.tensor<f32[4, 16]>
  func.return %e : !lin.tensor<f32[4, 16]>
}

// What a broadcast would repeat is computed once, in a loop of its own.
// CHECK-LABEL: ; kernel 'repeated'
// CHECK-NOT:   @expf
// CHECK:       ; map [16]: exp store
// CHECK:       ; map [8, 16]: add store
func.func @repeated(%x: !lin.tensor<f32[16]>, %y: !lin.tensor<f32[8, 16]>) -> !lin.tensor<f32[8, 16]> {
  %a = lin.elementwise(%x, function = "exp") : !lin.tensor<f32[16]>
  %b = lin.elementwise(%a, %y, function = "add") : !lin.tensor<f32[8, 16]>
  func.return %b : !lin.tensor<f32[8, 16]>
}

// A symbolic size gets whole vectors and a masked rest.
// CHECK-LABEL: ; kernel 'symbolic'
// CHECK:       store <8 x float>
// CHECK:       call void @llvm.masked.store.v8f32
// CHECK:       ; map [n0]: neg store
func.func @symbolic(%x: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[n0]>
  func.return %a : !lin.tensor<f32[n0]>
}

// Every divisor is checked before the division.
// CHECK-LABEL: ; kernel 'division'
// CHECK:       ; map [4]: ne require
// CHECK:       ; map [4]: quot store
func.func @division(%x: !lin.tensor<i64[4]>, %y: !lin.tensor<i64[4]>) -> !lin.tensor<i64[4]> {
  %a = lin.elementwise(%x, %y, function = "quot") : !lin.tensor<i64[4]>
  func.return %a : !lin.tensor<i64[4]>
}
