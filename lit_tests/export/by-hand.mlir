// RUN: verglas run %s -c 'contract [[1.0,2.0],[3.0,4.0]]' -c 'argmax [[1.0,5.0,2.0],[7.0,4.0,7.0]]' \
// RUN:   -c 'shuffle [1.0,2.0,3.0,4.0]' -c 'named [[1.0,2.0],[3.0,4.0]]' \
// RUN:   -c 'pool [[[[1.0,-5.0],[-3.0,-4.0]]]]' -c 'count 4' -c 'count 4' -c signs | filecheck %s

// x^T x, added to x.
// CHECK: float32[2, 2] {{\[\[}}11., 16.], [17., 24.]]
func.func @contract(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.generic {
    indexing_maps = [affine_map<(i, k, j) -> (k, i)>, affine_map<(i, k, j) -> (k, j)>, affine_map<(i, k, j) -> (i, j)>],
    iterator_types = ["parallel", "reduction", "parallel"]
  } ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) {
  ^bb0(%a: f32, %b: f32, %total: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %product, %total : f32
    linalg.yield %sum : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-NEXT: (float32[2] [5., 7.], int32[2] [1, 0])
func.func @argmax(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %least = arith.constant dense<-1.0e30> : tensor<2xf32>
  %first = arith.constant dense<0> : tensor<2xi32>
  %best, %where = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%x : tensor<2x3xf32>) outs(%least, %first : tensor<2xf32>, tensor<2xi32>) {
  ^bb0(%item: f32, %value: f32, %index: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %item, %value : f32
    %new_value = arith.select %wins, %item, %value : f32
    %new_index = arith.select %wins, %here, %index : i32
    linalg.yield %new_value, %new_index : f32, i32
  } -> (tensor<2xf32>, tensor<2xi32>)
  return %best, %where : tensor<2xf32>, tensor<2xi32>
}

// CHECK-NEXT: float32[4] [-3.,  0.,  0.,  3.]
func.func @shuffle(%x: tensor<4xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
    indexing_maps = [affine_map<(i) -> (i * 2 mod 4 + i floordiv 2)>, affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>],
    iterator_types = ["parallel"]
  } ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %difference = arith.subf %a, %b : f32
    linalg.yield %difference : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-NEXT: (float32[2] [ 7., 10.], float32[2] [4., 6.], float32[] 4.)
func.func @named(%x: tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<f32>) {
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %turned = linalg.transpose ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) permutation = [1, 0]
  %row = tensor.extract_slice %x[0, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>
  %product = linalg.matvec ins(%turned, %row : tensor<2x2xf32>, tensor<2xf32>) outs(%zeros : tensor<2xf32>) -> tensor<2xf32>
  %sums = linalg.reduce ins(%x : tensor<2x2xf32>) outs(%zeros : tensor<2xf32>) dimensions = [0]
    (%item: f32, %total: f32) {
      %sum = arith.addf %item, %total : f32
      linalg.yield %sum : f32
    }
  %corner = tensor.extract_slice %x[1, 1] [1, 1] [1, 1] : tensor<2x2xf32> to tensor<f32>
  return %product, %sums, %corner : tensor<2xf32>, tensor<2xf32>, tensor<f32>
}

// CHECK-NEXT: float32[1, 1, 2, 1] {{\[\[\[\[}} 1.], [-3.]]]]
func.func @pool(%x: tensor<1x1x2x2xf32>) -> tensor<1x1x2x1xf32> {
  %window = tensor.empty() : tensor<1x2xf32>
  %least = arith.constant dense<-9.0> : tensor<1x1x2x1xf32>
  %y = linalg.pooling_nchw_max {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%x, %window : tensor<1x1x2x2xf32>, tensor<1x2xf32>) outs(%least : tensor<1x1x2x1xf32>) -> tensor<1x1x2x1xf32>
  return %y : tensor<1x1x2x1xf32>
}

// CHECK-NEXT: 6
// CHECK-NEXT: 12
ml_program.global private mutable @total(0 : i32) : i32
func.func @count(%n: index) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %old = ml_program.global_load @total : i32
  %new = scf.for %i = %zero to %n step %one iter_args(%total = %old) -> (i32) {
    %term = arith.index_cast %i : index to i32
    %sum = arith.addi %total, %term : i32
    scf.yield %sum : i32
  }
  ml_program.global_store @total = %new : i32
  return %new : i32
}

// CHECK-NEXT: (-3, -4, 9223372036854775804, False, -1, 1, -4.0)
func.func @signs() -> (i64, i64, i64, i1, i64, i64, f64) {
  %a = arith.constant -7 : i64
  %b = arith.constant 2 : i64
  %true = arith.constant true
  %half = arith.constant -3.5 : f64
  %0 = arith.divsi %a, %b : i64
  %1 = arith.floordivsi %a, %b : i64
  %2 = arith.divui %a, %b : i64
  %3 = arith.cmpi ult, %a, %b : i64
  %4 = arith.extsi %true : i1 to i64
  %5 = arith.extui %true : i1 to i64
  %6 = math.round %half : f64
  return %0, %1, %2, %3, %4, %5, %6 : i64, i64, i64, i1, i64, i64, f64
}
