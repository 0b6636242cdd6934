// DEFINE: %{calls} = -c of_complex -c of_reals -c to_reals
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

// A factor above 128 makes the transform a convolution.
// CHECK: float64[] 20.188173
func.func @of_complex() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 131, 2], steps = [[262], [2], [1]]) : !lin.tensor<f64[2, 131, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 131]>
  %y = lin.fourier(%z, kind = "fft", length = 131, norm = "ortho") : !lin.tensor<c128[2, 131]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 131, 2]>
  %all = lin.reshape(%parts, shape = [524]) : !lin.tensor<f64[524]>
  %weights = lin.slice(%noise, starts = [1], sizes = [524], steps = [1]) : !lin.tensor<f64[524]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[524]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// Its 173 terms and 87 bins just exceed a convolution of 256.
// CHECK: float64[] 99.54961
func.func @of_reals() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 173], steps = [[173], [1]]) : !lin.tensor<f64[2, 173]>
  %y = lin.fourier(%x, kind = "rfft", length = 173, norm = "backward") : !lin.tensor<c128[2, 87]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 87, 2]>
  %all = lin.reshape(%parts, shape = [348]) : !lin.tensor<f64[348]>
  %weights = lin.slice(%noise, starts = [1], sizes = [348], steps = [1]) : !lin.tensor<f64[348]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[348]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// CHECK: float64[] -0.462002
func.func @to_reals() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 132, 2], steps = [[264], [2], [1]]) : !lin.tensor<f64[2, 132, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 132]>
  %y = lin.fourier(%z, kind = "irfft", length = 262, norm = "backward") : !lin.tensor<f64[2, 262]>
  %all = lin.reshape(%y, shape = [524]) : !lin.tensor<f64[524]>
  %weights = lin.slice(%noise, starts = [1], sizes = [524], steps = [1]) : !lin.tensor<f64[524]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[524]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}
