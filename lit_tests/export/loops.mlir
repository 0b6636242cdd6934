// RUN: verglas-opt %s -p lin-to-linalg | filecheck %s

// A tensor that grows by at most 2 in each of 4 turns gets room for 1 + 8, and is written in place.
// CHECK-LABEL: @appends
// CHECK:         tensor.empty() : tensor<9xf32>
// CHECK:         scf.for {{.*}} -> (tensor<9xf32>, i64)
// CHECK-NOT:       linalg.generic
// CHECK:           %[[ROOM:.*]] = tensor.insert_slice
// CHECK-NOT:       linalg.generic
// CHECK:           scf.yield %[[ROOM]],
func.func @appends(%first: !lin.tensor<f32[1]>, %item: !lin.tensor<f32[2]>) -> !lin.tensor<f32[?]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %start = lin.match(%first) : !lin.tensor<f32[?]>
  %all = scf.for %i = %zero to %four step %one iter_args(%a = %start) -> (!lin.tensor<f32[?]>) : i64 {
    %n = lin.dim(%a, axis = 0) : i64
    lin.bind_size(%n, symbol = n0)
    %b = lin.match(%a) : !lin.tensor<f32[n0]>
    %c = lin.concat(%b, %item, axis = 0) : !lin.tensor<f32[n0 + 2]>
    %d = lin.match(%c) : !lin.tensor<f32[?]>
    scf.yield %d : !lin.tensor<f32[?]>
  }
  return %all : !lin.tensor<f32[?]>
}

// What a turn adds is not known beforehand.
// CHECK-LABEL: @doubles
// CHECK-NOT:     insert_slice
// CHECK:         scf.while {{.*}} -> (i64, tensor<?xf32>)
func.func @doubles(%first: !lin.tensor<f32[1]>) -> !lin.tensor<f32[?]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %start = lin.match(%first) : !lin.tensor<f32[?]>
  %all = scf.for %i = %zero to %four step %one iter_args(%a = %start) -> (!lin.tensor<f32[?]>) : i64 {
    %n = lin.dim(%a, axis = 0) : i64
    lin.bind_size(%n, symbol = n0)
    %b = lin.match(%a) : !lin.tensor<f32[n0]>
    %c = lin.concat(%b, %b, axis = 0) : !lin.tensor<f32[2 * n0]>
    %d = lin.match(%c) : !lin.tensor<f32[?]>
    scf.yield %d : !lin.tensor<f32[?]>
  }
  return %all : !lin.tensor<f32[?]>
}

// A flag passes as an i64, and a number is copied before its first use.
// CHECK-LABEL: @flags
// CHECK:         %[[WIDE:.*]] = scf.if %{{.*}} -> (i64)
// CHECK:           arith.extui
// CHECK:         arith.andi %[[WIDE]]
// CHECK:         %[[COPY:.*]] = arith.ori
// CHECK:         arith.cmpi ne, %[[COPY]]
func.func @flags(%x: !lin.tensor<f32[1]>, %a: i1, %b: i1) -> i1 {
  %c = scf.if %a -> (i1) {
    scf.yield %b : i1
  } else {
    scf.yield %a : i1
  }
  return %c : i1
}

// No two results share memory.
// CHECK-LABEL: @twice
// CHECK:         %[[SECOND:[0-9]+]] = linalg.generic {{.*}} ins(%[[X:[0-9]+]] : tensor<2xf32>)
// CHECK:         func.return %[[X]], %[[SECOND]]
func.func @twice(%x: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[2]>, !lin.tensor<f32[2]>) {
  return %x, %x : !lin.tensor<f32[2]>, !lin.tensor<f32[2]>
}

// IREE would not find the size of the branch's result within an `scf.for`.
// CHECK-LABEL: @chooses_a_size
// CHECK:         scf.while
// CHECK:           scf.if {{.*}} -> (tensor<?xf32>)
func.func @chooses_a_size(%x: !lin.tensor<f32[2]>, %y: !lin.tensor<f32[3]>, %c: i1, %n: i64) -> !lin.tensor<f32[2]> {
  %last = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (!lin.tensor<f32[2]>) : i64 {
    %short = lin.match(%a) : !lin.tensor<f32[?]>
    %long = lin.match(%y) : !lin.tensor<f32[?]>
    %either = scf.if %c -> (!lin.tensor<f32[?]>) {
      scf.yield %short : !lin.tensor<f32[?]>
    } else {
      scf.yield %long : !lin.tensor<f32[?]>
    }
    %length = lin.dim(%either, axis = 0) : i64
    lin.bind_size(%length, symbol = n0)
    %sized = lin.match(%either) : !lin.tensor<f32[n0]>
    %sum = lin.reduce(%sized, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
    %next = lin.elementwise(%a, %sum, function = "add") : !lin.tensor<f32[2]>
    scf.yield %next : !lin.tensor<f32[2]>
  }
  return %last : !lin.tensor<f32[2]>
}
