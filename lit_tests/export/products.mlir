// Forms of `linalg.matmul` that upstream's passes print.
// RUN: ROUNDTRIP
// RUN: verglas-opt %s --print-op-generic | filecheck %s --check-prefix GENERIC
// RUN: verglas run %s -c 'transposed [[1.,2.],[3.,4.]]' -c widened | filecheck %s --check-prefix RESULT

ml_program.global private @bytes(dense<[[100, -100], [1, 2]]> : tensor<2x2xi8>) : tensor<2x2xi8>

// CHECK-LABEL: func.func @transposed(
// CHECK:         linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1)>] ins(
// RESULT: float32[2, 2] {{\[\[}} 6., 13.], [14., 29.]]
func.func @transposed(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>] ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: func.func @widened(
// CHECK:         ml_program.global_load_const @bytes : tensor<2x2xi8>
// GENERIC:       "ml_program.global_load_const"() <{global = @bytes}>
// GENERIC:       "arith.extsi"
// RESULT-NEXT: int32[2, 2] {{\[\[}} 9900, -10200], [ 102, -96]]
func.func @widened() -> tensor<2x2xi32> {
  %x = ml_program.global_load_const @bytes : tensor<2x2xi8>
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %y = linalg.matmul ins(%x, %x : tensor<2x2xi8>, tensor<2x2xi8>) outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}
