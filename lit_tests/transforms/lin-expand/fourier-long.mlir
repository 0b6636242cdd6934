// DEFINE: %{calls} = -c three_factors -c to_reals
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// Each function gives a weighted sum of its transform, which numpy's FFT and the expansion agree on.
!Noise = !lin.tensor<f64[8193]>
!Sum = !lin.tensor<f64[]>
func.func private @noise() -> !Noise {
  %count = lin.iota(start = 1, size = 8193) : !lin.tensor<i64[8193]>
  %real = lin.cast(%count, dtype = f64) : !Noise
  %square = lin.elementwise(%real, %real, function = "mul") : !Noise
  %noise = lin.elementwise(%square, function = "sin") : !Noise
  return %noise : !Noise
}

// CHECK: float64[] 0.693641
func.func @three_factors() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 2048, 2], steps = [[4096], [2], [1]]) : !lin.tensor<f64[2, 2048, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 2048]>
  %y = lin.fourier(%z, kind = "fft", length = 2048, norm = "ortho") : !lin.tensor<c128[2, 2048]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 2048, 2]>
  %all = lin.reshape(%parts, shape = [8192]) : !lin.tensor<f64[8192]>
  %weights = lin.slice(%noise, starts = [1], sizes = [8192], steps = [1]) : !lin.tensor<f64[8192]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[8192]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// CHECK: float64[] 1.819946
func.func @to_reals() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 526, 2], steps = [[1052], [2], [1]]) : !lin.tensor<f64[2, 526, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 526]>
  %y = lin.fourier(%z, kind = "irfft", length = 1050, norm = "backward") : !lin.tensor<f64[2, 1050]>
  %all = lin.reshape(%y, shape = [2100]) : !lin.tensor<f64[2100]>
  %weights = lin.slice(%noise, starts = [1], sizes = [2100], steps = [1]) : !lin.tensor<f64[2100]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[2100]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}
