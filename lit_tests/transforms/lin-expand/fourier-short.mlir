// DEFINE: %{calls} = -c one_point -c one_product -c even_inverse -c odd_inverse -c two_products -c two_of_reals -c two_to_reals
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

// CHECK: float64[] -1.029265
func.func @one_point() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 1, 2], steps = [[2], [2], [1]]) : !lin.tensor<f64[2, 1, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 1]>
  %y = lin.fourier(%z, kind = "ifft", length = 1, norm = "backward") : !lin.tensor<c128[2, 1]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 1, 2]>
  %all = lin.reshape(%parts, shape = [4]) : !lin.tensor<f64[4]>
  %weights = lin.slice(%noise, starts = [1], sizes = [4], steps = [1]) : !lin.tensor<f64[4]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[4]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// CHECK: float64[] -1.160577
func.func @one_product() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 5, 2], steps = [[10], [2], [1]]) : !lin.tensor<f64[2, 5, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 5]>
  %y = lin.fourier(%z, kind = "fft", length = 5, norm = "forward") : !lin.tensor<c128[2, 5]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 5, 2]>
  %all = lin.reshape(%parts, shape = [20]) : !lin.tensor<f64[20]>
  %weights = lin.slice(%noise, starts = [1], sizes = [20], steps = [1]) : !lin.tensor<f64[20]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[20]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// The last bin is its own mirror image.
// CHECK: float64[] -1.240174
func.func @even_inverse() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 4, 2], steps = [[8], [2], [1]]) : !lin.tensor<f64[2, 4, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 4]>
  %y = lin.fourier(%z, kind = "irfft", length = 6, norm = "ortho") : !lin.tensor<f64[2, 6]>
  %all = lin.reshape(%y, shape = [12]) : !lin.tensor<f64[12]>
  %weights = lin.slice(%noise, starts = [1], sizes = [12], steps = [1]) : !lin.tensor<f64[12]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[12]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// CHECK: float64[] 0.354174
func.func @odd_inverse() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 4, 2], steps = [[8], [2], [1]]) : !lin.tensor<f64[2, 4, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 4]>
  %y = lin.fourier(%z, kind = "irfft", length = 7, norm = "forward") : !lin.tensor<f64[2, 7]>
  %all = lin.reshape(%y, shape = [14]) : !lin.tensor<f64[14]>
  %weights = lin.slice(%noise, starts = [1], sizes = [14], steps = [1]) : !lin.tensor<f64[14]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[14]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// CHECK: float64[] -1.049628
func.func @two_products() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 96, 2], steps = [[192], [2], [1]]) : !lin.tensor<f64[2, 96, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 96]>
  %y = lin.fourier(%z, kind = "ifft", length = 96, norm = "backward") : !lin.tensor<c128[2, 96]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 96, 2]>
  %all = lin.reshape(%parts, shape = [384]) : !lin.tensor<f64[384]>
  %weights = lin.slice(%noise, starts = [1], sizes = [384], steps = [1]) : !lin.tensor<f64[384]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[384]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// Half of the first product gives all bins.
// CHECK: float64[] -61.356061
func.func @two_of_reals() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 225], steps = [[225], [1]]) : !lin.tensor<f64[2, 225]>
  %y = lin.fourier(%x, kind = "rfft", length = 225, norm = "backward") : !lin.tensor<c128[2, 113]>
  %parts = lin.to_parts(%y) : !lin.tensor<f64[2, 113, 2]>
  %all = lin.reshape(%parts, shape = [452]) : !lin.tensor<f64[452]>
  %weights = lin.slice(%noise, starts = [1], sizes = [452], steps = [1]) : !lin.tensor<f64[452]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[452]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}

// Half of the terms are missing.
// CHECK: float64[] -1.474411
func.func @two_to_reals() -> !Sum {
  %noise = func.call @noise() : () -> !Noise
  %x = lin.reindex(%noise, shape = [2, 129, 2], steps = [[258], [2], [1]]) : !lin.tensor<f64[2, 129, 2]>
  %z = lin.from_parts(%x) : !lin.tensor<c128[2, 129]>
  %y = lin.fourier(%z, kind = "irfft", length = 256, norm = "backward") : !lin.tensor<f64[2, 256]>
  %all = lin.reshape(%y, shape = [512]) : !lin.tensor<f64[512]>
  %weights = lin.slice(%noise, starts = [1], sizes = [512], steps = [1]) : !lin.tensor<f64[512]>
  %terms = lin.elementwise(%all, %weights, function = "mul") : !lin.tensor<f64[512]>
  %sum = lin.reduce(%terms, kind = "sum", axes = [0]) : !Sum
  return %sum : !Sum
}
