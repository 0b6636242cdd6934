// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// CHECK-LABEL: @matmul(
// CHECK-NEXT:    %0 = lin.permute(%b, axes = [1, 0])
// CHECK-NEXT:    %da = lin.matmul(%g, %0)
// CHECK-NEXT:    %1 = lin.reshape(%a, shape = [2 * n0, 3])
// CHECK-NEXT:    %2 = lin.reshape(%g, shape = [2 * n0, 5])
// CHECK-NEXT:    %3 = lin.permute(%1, axes = [1, 0])
// CHECK-NEXT:    %db = lin.matmul(%3, %2)
// CHECK-NEXT:    func.return %da, %db
func.func @matmul(%a: !lin.tensor<f32[2, n0, 3]>, %b: !lin.tensor<f32[3, 5]>, %g: !lin.tensor<f32[2, n0, 5]>) -> (!lin.tensor<f32[2, n0, 3]>, !lin.tensor<f32[3, 5]>) {
  %y = lin.matmul(%a, %b) : !lin.tensor<f32[2, n0, 5]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[2, n0, 3]>, !lin.tensor<f32[3, 5]>
  func.return %da, %db : !lin.tensor<f32[2, n0, 3]>, !lin.tensor<f32[3, 5]>
}

// CHECK-LABEL: @convolution(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0, 6, 11])
// CHECK-NEXT:    %2 = lin.update_slice(%1, %g, starts = [0, 0, 2], steps = [1, 1, 2])
// CHECK-NEXT:    %3 = lin.slice(%2, starts = [0, 0, 1], sizes = [n0, 6, 10], steps = [1, 1, 1])
// CHECK-NEXT:    %4 = lin.reshape(%w, shape = [2, 3, 2, 3])
// CHECK-NEXT:    %5 = lin.permute(%4, axes = [0, 2, 1, 3])
// CHECK-NEXT:    %6 = lin.reshape(%5, shape = [4, 3, 3])
// CHECK-NEXT:    %7 = lin.slice(%6, starts = [0, 0, 2], sizes = [4, 3, 3], steps = [1, 1, -1])
// CHECK-NEXT:    %dx = lin.convolution(%3, %7, stride = [1], dilation = [1], low = [0], high = [0], groups = 2)
// CHECK-NEXT:    %8 = lin.pad(%x, %0, low = [0, 0, 1], high = [0, 0, 0])
// CHECK-NEXT:    %9 = lin.reindex(%8, shape = [n0, 4, 4, 3], steps = [[1, 0, 0], [0, 1, 0], [0, 0, 2], [0, 0, 1]])
// CHECK-NEXT:    %10 = lin.reshape(%9, shape = [n0, 2, 2, 4, 3])
// CHECK-NEXT:    %11 = lin.permute(%10, axes = [1, 0, 3, 2, 4])
// CHECK-NEXT:    %12 = lin.reshape(%g, shape = [n0, 2, 3, 4])
// CHECK-NEXT:    %13 = lin.permute(%12, axes = [1, 2, 0, 3])
// CHECK-NEXT:    %14 = lin.reshape(%13, shape = [2, 3, 4 * n0])
// CHECK-NEXT:    %15 = lin.reshape(%11, shape = [2, 4 * n0, 6])
// CHECK-NEXT:    %16 = lin.matmul(%14, %15)
// CHECK-NEXT:    %dw = lin.reshape(%16, shape = [6, 2, 3])
// CHECK-NEXT:    func.return %dx, %dw
func.func @convolution(%x: !lin.tensor<f32[n0, 4, 8]>, %w: !lin.tensor<f32[6, 2, 3]>, %g: !lin.tensor<f32[n0, 6, 4]>) -> (!lin.tensor<f32[n0, 4, 8]>, !lin.tensor<f32[6, 2, 3]>) {
  %y = lin.convolution(%x, %w, stride = [2], dilation = [1], low = [1], high = [0], groups = 2) : !lin.tensor<f32[n0, 6, 4]>
  %dx, %dw = lin.gradient(%y, %g, %x, %w) : !lin.tensor<f32[n0, 4, 8]>, !lin.tensor<f32[6, 2, 3]>
  func.return %dx, %dw : !lin.tensor<f32[n0, 4, 8]>, !lin.tensor<f32[6, 2, 3]>
}

// CHECK-LABEL: @window_sum(
// CHECK-NEXT:    %0 = lin.reshape(%g, shape = [n0, 4, 1])
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0, 4, 3])
// CHECK-NEXT:    %2 = lin.iota(start = 0, size = 9 * n0)
// CHECK-NEXT:    %3 = lin.reshape(%2, shape = [n0, 9])
// CHECK-NEXT:    %4 = lin.reindex(%3, shape = [n0, 4, 3], steps = [[1, 0], [0, 2], [0, 1]])
// CHECK-NEXT:    %5 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %6 = lin.broadcast(%5, shape = [9 * n0])
// CHECK-NEXT:    %7 = lin.scatter(%6, %1, %4, combine = "sum")
// CHECK-NEXT:    %8 = lin.reshape(%7, shape = [n0, 9])
// CHECK-NEXT:    %dx = lin.slice(%8, starts = [0, 1], sizes = [n0, 8], steps = [1, 1])
// CHECK-NEXT:    func.return %dx
func.func @window_sum(%x: !lin.tensor<f32[n0, 8]>, %g: !lin.tensor<f32[n0, 4]>) -> !lin.tensor<f32[n0, 8]> {
  %y = lin.window_reduce(%x, stride = [2], dilation = [1], low = [1], high = [0], kind = "sum", window = [3]) : !lin.tensor<f32[n0, 4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 8]>
  func.return %dx : !lin.tensor<f32[n0, 8]>
}

// CHECK-LABEL: @window_max(
// CHECK-NEXT:    %y = lin.window_reduce(%x, stride = [2], dilation = [1], low = [1], high = [0], kind = "max", window = [3])
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [-inf]>)
// CHECK-NEXT:    %1 = lin.pad(%x, %0, low = [0, 1], high = [0, 0])
// CHECK-NEXT:    %2 = lin.reshape(%g, shape = [n0, 4, 1])
// CHECK-NEXT:    %3 = lin.reindex(%1, shape = [n0, 4, 3], steps = [[1, 0], [0, 2], [0, 1]])
// CHECK-NEXT:    %4 = lin.elementwise(%x, %x, function = "eq")
// CHECK-NEXT:    %5 = lin.constant(value = dense<i1[] = [false]>)
// CHECK-NEXT:    %6 = lin.pad(%4, %5, low = [0, 1], high = [0, 0])
// CHECK-NEXT:    %7 = lin.reindex(%6, shape = [n0, 4, 3], steps = [[1, 0], [0, 2], [0, 1]])
// CHECK-NEXT:    %8 = lin.reshape(%y, shape = [n0, 4, 1])
// CHECK-NEXT:    %9 = lin.elementwise(%3, %8, function = "eq")
// CHECK-NEXT:    %10 = lin.elementwise(%9, %7, function = "and")
// CHECK-NEXT:    %11 = lin.elementwise(%3, %3, function = "ne")
// CHECK-NEXT:    %12 = lin.elementwise(%10, %11, function = "or")
// CHECK-NEXT:    %13 = lin.constant(value = dense<i64[3] = [0, 1, 2]>)
// CHECK-NEXT:    %14 = lin.constant(value = dense<i64[] = [3]>)
// CHECK-NEXT:    %15 = lin.select(%12, %13, %14)
// CHECK-NEXT:    %16 = lin.reduce(%15, kind = "min", axes = [2])
// CHECK-NEXT:    %17 = lin.reshape(%16, shape = [n0, 4, 1])
// CHECK-NEXT:    %18 = lin.elementwise(%17, %13, function = "eq")
// CHECK-NEXT:    %19 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %20 = lin.select(%18, %2, %19)
// CHECK-NEXT:    %21 = lin.iota(start = 0, size = 9 * n0)
// CHECK-NEXT:    %22 = lin.reshape(%21, shape = [n0, 9])
// CHECK-NEXT:    %23 = lin.reindex(%22, shape = [n0, 4, 3], steps = [[1, 0], [0, 2], [0, 1]])
// CHECK-NEXT:    %24 = lin.broadcast(%19, shape = [9 * n0])
// CHECK-NEXT:    %25 = lin.scatter(%24, %20, %23, combine = "sum")
// CHECK-NEXT:    %26 = lin.reshape(%25, shape = [n0, 9])
// CHECK-NEXT:    %dx = lin.slice(%26, starts = [0, 1], sizes = [n0, 8], steps = [1, 1])
// CHECK-NEXT:    func.return %dx
func.func @window_max(%x: !lin.tensor<f32[n0, 8]>, %g: !lin.tensor<f32[n0, 4]>) -> !lin.tensor<f32[n0, 8]> {
  %y = lin.window_reduce(%x, stride = [2], dilation = [1], low = [1], high = [0], kind = "max", window = [3]) : !lin.tensor<f32[n0, 4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 8]>
  func.return %dx : !lin.tensor<f32[n0, 8]>
}
