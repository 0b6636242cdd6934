// RUN: verglas-opt %s -p lin-expand --elide-weights | filecheck %s

// How a length is cut into products. The last axis of each is its bins, times their one or two parts.

// One product is cheapest.
// CHECK-LABEL: @fft_16(
// CHECK:         lin.matmul{{.*}}<f32[1, 1, 32]>
// CHECK-NOT:     lin.matmul
func.func @fft_16(%x: !lin.tensor<c64[16]>) -> !lin.tensor<c64[16]> {
  %y = lin.fourier(%x, kind = "fft", length = 16, norm = "backward") : !lin.tensor<c64[16]>
  return %y : !lin.tensor<c64[16]>
}

// Two are cheaper.
// CHECK-LABEL: @fft_48(
// CHECK:         lin.matmul{{.*}}<f32[1, 8, 12]>
// CHECK:         lin.matmul{{.*}}<f32[6, 1, 16]>
// CHECK-NOT:     lin.matmul
func.func @fft_48(%x: !lin.tensor<c64[48]>) -> !lin.tensor<c64[48]> {
  %y = lin.fourier(%x, kind = "fft", length = 48, norm = "backward") : !lin.tensor<c64[48]>
  return %y : !lin.tensor<c64[48]>
}

// A prime can be no other way, up to the largest factor.
// CHECK-LABEL: @fft_127(
// CHECK:         lin.matmul{{.*}}<f32[1, 1, 254]>
// CHECK-NOT:     lin.matmul
func.func @fft_127(%x: !lin.tensor<c64[127]>) -> !lin.tensor<c64[127]> {
  %y = lin.fourier(%x, kind = "fft", length = 127, norm = "backward") : !lin.tensor<c64[127]>
  return %y : !lin.tensor<c64[127]>
}

// Real terms halve one product, and the first of two.
// CHECK-LABEL: @rfft_64(
// CHECK:         lin.matmul{{.*}}<f32[1, 8, 10]>
// CHECK:         lin.matmul{{.*}}<f32[5, 1, 16]>
// CHECK-NOT:     lin.matmul
func.func @rfft_64(%x: !lin.tensor<f32[64]>) -> !lin.tensor<c64[33]> {
  %y = lin.fourier(%x, kind = "rfft", length = 64, norm = "backward") : !lin.tensor<c64[33]>
  return %y : !lin.tensor<c64[33]>
}

// CHECK-LABEL: @rfft_400(
// CHECK:         lin.matmul{{.*}}<f32[1, 16, 26]>
// CHECK:         lin.matmul{{.*}}<f32[13, 1, 32]>
// CHECK-NOT:     lin.matmul
func.func @rfft_400(%x: !lin.tensor<f32[400]>) -> !lin.tensor<c64[201]> {
  %y = lin.fourier(%x, kind = "rfft", length = 400, norm = "backward") : !lin.tensor<c64[201]>
  return %y : !lin.tensor<c64[201]>
}

// Only the real part is wanted.
// CHECK-LABEL: @irfft_400(
// CHECK:         lin.matmul{{.*}}<f32[1, 25, 32]>
// CHECK:         lin.matmul{{.*}}<f32[16, 1, 25]>
// CHECK-NOT:     lin.matmul
func.func @irfft_400(%x: !lin.tensor<c64[201]>) -> !lin.tensor<f32[400]> {
  %y = lin.fourier(%x, kind = "irfft", length = 400, norm = "backward") : !lin.tensor<f32[400]>
  return %y : !lin.tensor<f32[400]>
}

// The longest transform of two products without twiddles between them.
// CHECK-LABEL: @fft_1024(
// CHECK:         lin.matmul{{.*}}<f32[1, 32, 64]>
// CHECK:         lin.matmul{{.*}}<f32[32, 1, 64]>
// CHECK-NOT:     lin.matmul
func.func @fft_1024(%x: !lin.tensor<c64[1024]>) -> !lin.tensor<c64[1024]> {
  %y = lin.fourier(%x, kind = "fft", length = 1024, norm = "backward") : !lin.tensor<c64[1024]>
  return %y : !lin.tensor<c64[1024]>
}

// CHECK-LABEL: @fft_1050(
// CHECK:         lin.matmul{{.*}}<f32[1, 210, 10]>
// CHECK:         lin.matmul{{.*}}<f32[1, 75, 28]>
// CHECK:         lin.matmul{{.*}}<f32[1, 70, 30]>
// CHECK-NOT:     lin.matmul
func.func @fft_1050(%x: !lin.tensor<c64[1050]>) -> !lin.tensor<c64[1050]> {
  %y = lin.fourier(%x, kind = "fft", length = 1050, norm = "backward") : !lin.tensor<c64[1050]>
  return %y : !lin.tensor<c64[1050]>
}

// Four small factors beat two large ones.
// CHECK-LABEL: @fft_4096(
// CHECK:         lin.matmul{{.*}}<f32[1, 512, 16]>
// CHECK:         lin.matmul{{.*}}<f32[1, 512, 16]>
// CHECK:         lin.matmul{{.*}}<f32[1, 512, 16]>
// CHECK:         lin.matmul{{.*}}<f32[1, 512, 16]>
// CHECK-NOT:     lin.matmul
func.func @fft_4096(%x: !lin.tensor<c64[4096]>) -> !lin.tensor<c64[4096]> {
  %y = lin.fourier(%x, kind = "fft", length = 4096, norm = "backward") : !lin.tensor<c64[4096]>
  return %y : !lin.tensor<c64[4096]>
}
