// DEFINE: %{calls} = -c 'forward 1' -c 'forward 9' -c 'forward 65'
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// Each function gives a weighted sum of its transform, which numpy's FFT and the expansion agree on.
!Noise = !lin.tensor<f64[1025]>
!Sum = !lin.tensor<f64[]>
func.func private @noise() -> !Noise {
  %count = lin.iota(start = 1, size = 1025) : !lin.tensor<i64[1025]>
  %real = lin.cast(%count, dtype = f64) : !Noise
  %square = lin.elementwise(%real, %real, function = "mul") : !Noise
  %noise = lin.elementwise(%square, function = "sin") : !Noise
  return %noise : !Noise
}

// The convolutions have 1, 17 and 129 terms, the last two just beyond 16 times a cube.
// CHECK: float64[] 1.280823
// CHECK: float64[] 1.138712
// CHECK: float64[] 0.851561
func.func @forward(%length: i64) -> !Sum {
  lin.bind_size(%length, symbol = n0)
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [n0, 2], steps = [[2], [1]]) : !lin.tensor<f64[n0, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[n0]>
  %y = lin.fourier(%z, kind = "ifft", length = n0, norm = "backward") : !lin.tensor<c128[n0]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[n0, 2]>
  %terms = lin.elementwise(%parts, %x, function = "mul") : !lin.tensor<f64[n0, 2]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0, 1]) : !Sum
  return %sum : !Sum
}
