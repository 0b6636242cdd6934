// RUN: verglas-opt %s -p lin-dce | filecheck %s

// Only `scf.if`, `scf.for` and `scf.while` are trimmed. Other regions keep all that they take and give.
!X = !lin.tensor<f32[2]>

// CHECK-LABEL: @switch
// CHECK-NEXT:    %negated = lin.elementwise
// CHECK-NEXT:    %y, %unused = scf.index_switch
// CHECK:           scf.yield %x, %x
// CHECK:           scf.yield %negated, %x
func.func @switch(%x: !X, %i: index) -> !X {
  %negated = lin.elementwise(%x, function = "neg") : !X
  %y, %unused = scf.index_switch %i -> !X, !X
  case 0 {
    scf.yield %x, %x : !X, !X
  }
  default {
    %dead = lin.elementwise(%x, function = "exp") : !X
    scf.yield %negated, %x : !X, !X
  }
  return %y : !X
}

// CHECK-LABEL: @generic
// CHECK:         (%read: f32, %unread: f32):
#same = affine_map<(i) -> (i)>
func.func @generic(%x: !X, %t: tensor<2xf32>) -> tensor<2xf32> {
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%t : tensor<2xf32>) outs(%t : tensor<2xf32>) {
  ^body(%read: f32, %unread: f32):
    linalg.yield %read : f32
  } -> tensor<2xf32>
  return %y : tensor<2xf32>
}
