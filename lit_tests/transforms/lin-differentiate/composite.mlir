// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// CHECK-LABEL: @to_parts(
// CHECK-NEXT:    %dx = lin.from_parts(%g)
// CHECK-NEXT:    func.return %dx
func.func @to_parts(%x: !lin.tensor<c64[3]>, %g: !lin.tensor<f32[3, 2]>) -> !lin.tensor<c64[3]> {
  %y = lin.to_parts(%x) : !lin.tensor<f32[3, 2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<c64[3]>
  func.return %dx : !lin.tensor<c64[3]>
}

// CHECK-LABEL: @from_parts(
// CHECK-NEXT:    %dx = lin.to_parts(%g)
// CHECK-NEXT:    func.return %dx
func.func @from_parts(%x: !lin.tensor<f32[3, 2]>, %g: !lin.tensor<c64[3]>) -> !lin.tensor<f32[3, 2]> {
  %y = lin.from_parts(%x) : !lin.tensor<c64[3]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[3, 2]>
  func.return %dx : !lin.tensor<f32[3, 2]>
}

// CHECK-LABEL: @fft(
// CHECK-NEXT:    %dx = lin.fourier(%g, kind = "ifft", length = 4, norm = "forward")
// CHECK-NEXT:    func.return %dx
func.func @fft(%x: !lin.tensor<c64[4]>, %g: !lin.tensor<c64[4]>) -> !lin.tensor<c64[4]> {
  %y = lin.fourier(%x, kind = "fft", length = 4, norm = "backward") : !lin.tensor<c64[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<c64[4]>
  func.return %dx : !lin.tensor<c64[4]>
}

// CHECK-LABEL: @rfft(
// CHECK-NEXT:    %0 = lin.constant(value = dense<c64[] = [complex(0.0, 0.0)]>)
// CHECK-NEXT:    %1 = lin.pad(%g, %0, low = [0], high = [1])
// CHECK-NEXT:    %2 = lin.fourier(%1, kind = "ifft", length = 4, norm = "forward")
// CHECK-NEXT:    %dx = lin.cast(%2, dtype = f32)
// CHECK-NEXT:    func.return %dx
func.func @rfft(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<c64[3]>) -> !lin.tensor<f32[4]> {
  %y = lin.fourier(%x, kind = "rfft", length = 4, norm = "backward") : !lin.tensor<c64[3]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// CHECK-LABEL: @irfft(
// CHECK-NEXT:    %0 = lin.fourier(%g, kind = "rfft", length = 4, norm = "forward")
// CHECK-NEXT:    %1 = lin.constant(value = dense<c64[] = [complex(2.0, 0.0)]>)
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "mul")
// CHECK-NEXT:    %3 = lin.constant(value = dense<i1[3] = [false, true, false]>)
// CHECK-NEXT:    %dx = lin.select(%3, %2, %0)
// CHECK-NEXT:    func.return %dx
func.func @irfft(%x: !lin.tensor<c64[3]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<c64[3]> {
  %y = lin.fourier(%x, kind = "irfft", length = 4, norm = "backward") : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<c64[3]>
  func.return %dx : !lin.tensor<c64[3]>
}
