// DEFINE: %{z} = [[1.0,2.0],[0.0,4.0],[3.0,0.0],[0.0,0.0]]
// DEFINE: %{calls} = -c 'product %{z}' -c 'updated %{z}' -c 'summed %{z}' -c 'converted %{z}' -c 'carried %{z} 2' -c 'compared %{z}'
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// numpy's complex numbers and their expansions agree.
!Parts = !lin.tensor<f32[4, 2]>
!Complex = !lin.tensor<c64[4]>

// CHECK{LITERAL}: float32[2, 2, 2] [[[-3., 16.], [-8., 4.]], [[ 3., 6.], [ 0., 12.]]]
func.func @product(%x: !Parts) -> !lin.tensor<f32[2, 2, 2]> {
  %z = lin.from_parts(%x) : !Complex
  %matrix = lin.reshape(%z, shape = [2, 2]) : !lin.tensor<c64[2, 2]>
  %square = lin.matmul(%matrix, %matrix) : !lin.tensor<c64[2, 2]>
  %parts = lin.to_parts(%square) : !lin.tensor<f32[2, 2, 2]>
  return %parts : !lin.tensor<f32[2, 2, 2]>
}

// CHECK{LITERAL}: float32[4, 2] [[1., 2.], [1., 2.], [3., 0.], [0., 4.]]
func.func @updated(%x: !Parts) -> !Parts {
  %z = lin.from_parts(%x) : !Complex
  %front = lin.slice(%z, starts = [0], sizes = [2], steps = [1]) : !lin.tensor<c64[2]>
  %y = lin.update_slice(%z, %front, starts = [1], steps = [2]) : !Complex
  %parts = lin.to_parts(%y) : !Parts
  return %parts : !Parts
}

// An index is no complex number, and serves both parts.
// CHECK{LITERAL}: float32[4, 2] [[4., 6.], [4., 6.], [1., 6.], [1., 2.]]
func.func @summed(%x: !Parts) -> !Parts {
  %z = lin.from_parts(%x) : !Complex
  %running = lin.scan(%z, kind = "sum", axis = 0) : !Complex
  %places = lin.constant(value = dense<i64[4] = [3, 2, 1, 0]>) : !lin.tensor<i64[4]>
  %reversed = lin.scatter(%z, %running, %places, combine = "set") : !Complex
  %parts = lin.to_parts(%reversed) : !Parts
  return %parts : !Parts
}

// CHECK{LITERAL}: (bool[4] [ True, True, True, False], int64[4] [1, 0, 3, 0], float64[4, 2] [[1., 2.], [0., 4.], [3., 0.], [0., 0.]], float32[4, 2] [[1., 0.], [0., 0.], [3., 0.], [0., 0.]])
func.func @converted(%x: !Parts) -> (!lin.tensor<i1[4]>, !lin.tensor<i64[4]>, !lin.tensor<f64[4, 2]>, !Parts) {
  %z = lin.from_parts(%x) : !Complex
  %is_nonzero = lin.cast(%z, dtype = i1) : !lin.tensor<i1[4]>
  %real = lin.cast(%z, dtype = i64) : !lin.tensor<i64[4]>
  %wide = lin.cast(%z, dtype = c128) : !lin.tensor<c128[4]>
  %wide_parts = lin.to_parts(%wide) : !lin.tensor<f64[4, 2]>
  %back = lin.cast(%real, dtype = c64) : !Complex
  %back_parts = lin.to_parts(%back) : !Parts
  return %is_nonzero, %real, %wide_parts, %back_parts : !lin.tensor<i1[4]>, !lin.tensor<i64[4]>, !lin.tensor<f64[4, 2]>, !Parts
}

// A loop carries the parts, and a constant is stored as them.
// CHECK{LITERAL}: float32[4, 2] [[-11., -2.], [-16., -12.], [ -9., 12.], [ 0., 0.]]
func.func @carried(%x: !Parts, %turns: i64) -> !Parts {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %z = lin.from_parts(%x) : !Complex
  %factor = lin.constant(value = dense<c64[] = [complex(1.0, 2.0)]>) : !lin.tensor<c64[]>
  %y = scf.for %i = %zero to %turns step %one iter_args(%a = %z) -> (!Complex) : i64 {
    %b = lin.elementwise(%a, %factor, function = "mul") : !Complex
    scf.yield %b : !Complex
  }
  %parts = lin.to_parts(%y) : !Parts
  return %parts : !Parts
}

// Either part alone makes a difference.
// CHECK: (bool[4] [False, False, False, True], bool[4] [ True, True, False, False])
func.func @compared(%x: !Parts) -> (!lin.tensor<i1[4]>, !lin.tensor<i1[4]>) {
  %z = lin.from_parts(%x) : !Complex
  %negated = lin.elementwise(%z, function = "neg") : !Complex
  %mirrored = lin.elementwise(%z, function = "conj") : !Complex
  %is_zero = lin.elementwise(%z, %negated, function = "eq") : !lin.tensor<i1[4]>
  %is_not_real = lin.elementwise(%z, %mirrored, function = "ne") : !lin.tensor<i1[4]>
  return %is_zero, %is_not_real : !lin.tensor<i1[4]>, !lin.tensor<i1[4]>
}
