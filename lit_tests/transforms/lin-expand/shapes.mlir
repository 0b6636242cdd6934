// RUN: verglas-opt %s -p lin-expand | filecheck %s

// A complex argument or result is its parts, and between ops they are not put together.
// CHECK-LABEL: func.func @square
// CHECK-SAME: !lin.tensor<f32[n0, 2]>) -> !lin.tensor<f32[n0, 2]>
// CHECK-NOT: lin.concat
// CHECK: function = "sub"
// CHECK-NOT: lin.concat
// CHECK: function = "neg"
// CHECK: lin.concat
// CHECK-NEXT: func.return
func.func @square(%z: !lin.tensor<c64[n0]>) -> !lin.tensor<c64[n0]> {
  %0 = lin.elementwise(%z, %z, function = "mul") : !lin.tensor<c64[n0]>
  %1 = lin.elementwise(%0, function = "conj") : !lin.tensor<c64[n0]>
  func.return %1 : !lin.tensor<c64[n0]>
}

// CHECK-LABEL: func.func @branch
// CHECK-NOT: _parts
// CHECK: scf.if {{.*}} -> (!lin.tensor<f32[3, 2]>)
// CHECK-NOT: _parts
// CHECK: func.return
func.func @branch(%flag: i1, %z: !lin.tensor<c64[3]>, %x: !lin.tensor<f32[3, 2]>) -> !lin.tensor<f32[3, 2]> {
  %0 = scf.if %flag -> (!lin.tensor<c64[3]>) {
    %1 = lin.from_parts(%x) : !lin.tensor<c64[3]>
    scf.yield %1 : !lin.tensor<c64[3]>
  } else {
    scf.yield %z : !lin.tensor<c64[3]>
  }
  %2 = lin.to_parts(%0) : !lin.tensor<f32[3, 2]>
  func.return %2 : !lin.tensor<f32[3, 2]>
}

// A short transform is one product with a constant.
// CHECK-LABEL: func.func @short
// CHECK: lin.constant{{.*}} : !lin.tensor<f32[4, 6]>
// CHECK: lin.matmul
// CHECK-NOT: lin.matmul
// CHECK: func.return {{.*}} : !lin.tensor<f32[n0, 3, 2]>
func.func @short(%x: !lin.tensor<f32[n0, 4]>) -> !lin.tensor<c64[n0, 3]> {
  %0 = lin.fourier(%x, kind = "rfft", length = 4, norm = "backward") : !lin.tensor<c64[n0, 3]>
  func.return %0 : !lin.tensor<c64[n0, 3]>
}

// A length that varies is padded to one whose factors are computed.
// CHECK-LABEL: func.func @any_length
// CHECK: lin.bind_size({{.*}}, symbol = n1)
// CHECK: lin.matmul
// CHECK: func.return {{.*}} : !lin.tensor<f32[n0, 2]>
func.func @any_length(%z: !lin.tensor<c64[n0]>) -> !lin.tensor<c64[n0]> {
  %0 = lin.fourier(%z, kind = "fft", length = n0, norm = "ortho") : !lin.tensor<c64[n0]>
  func.return %0 : !lin.tensor<c64[n0]>
}

// The 129 bins come out of order, and a constant that they are multiplied by follows them.
// CHECK-LABEL: func.func @filter_bank
// CHECK-NOT: lin.gather
// CHECK: lin.constant{{.*}} : !lin.tensor<f32[136, 1]>
// CHECK-NEXT: lin.matmul
// CHECK-NEXT: func.return
func.func @filter_bank(%x: !lin.tensor<f32[n0, 256]>) -> !lin.tensor<f32[n0, 1]> {
  %0 = lin.fourier(%x, kind = "rfft", length = 256, norm = "backward") : !lin.tensor<c64[n0, 129]>
  %1 = lin.elementwise(%0, function = "abs") : !lin.tensor<f32[n0, 129]>
  %bank = lin.constant(value = dense<f32[129, 1] = 1.0>) : !lin.tensor<f32[129, 1]>
  %2 = lin.matmul(%1, %bank) : !lin.tensor<f32[n0, 1]>
  func.return %2 : !lin.tensor<f32[n0, 1]>
}

// CHECK-LABEL: func.func @draw
// CHECK: scf.for
// CHECK: lin.update_slice
// CHECK: func.return {{.*}} : !lin.tensor<i64[630]>
func.func @draw(%state: !lin.tensor<i64[625]>) -> !lin.tensor<i64[630]> {
  %0 = lin.twister(%state, count = 5) : !lin.tensor<i64[630]>
  func.return %0 : !lin.tensor<i64[630]>
}

// CHECK-LABEL: func.func @real
// CHECK-NEXT: lin.elementwise(%x, function = "abs")
// CHECK-NEXT: func.return
func.func @real(%x: !lin.tensor<f32[3]>) -> !lin.tensor<f32[3]> {
  %0 = lin.elementwise(%x, function = "abs") : !lin.tensor<f32[3]>
  func.return %0 : !lin.tensor<f32[3]>
}
