// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// CHECK-LABEL: @reduce_sum(
// CHECK-NEXT:    %0 = lin.reshape(%g, shape = [n0, 1])
// CHECK-NEXT:    %dx = lin.broadcast(%0, shape = [n0, 4])
// CHECK-NEXT:    func.return %dx
func.func @reduce_sum(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.reduce(%x, kind = "sum", axes = [1]) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @reduce_max(
// CHECK-NEXT:    %y = lin.reduce(%x, kind = "max", axes = [1])
// CHECK-NEXT:    %0 = lin.reshape(%g, shape = [n0, 1])
// CHECK-NEXT:    %1 = lin.reshape(%y, shape = [n0, 1])
// CHECK-NEXT:    %2 = lin.elementwise(%x, %1, function = "eq")
// CHECK-NEXT:    %3 = lin.cast(%2, dtype = f32)
// CHECK-NEXT:    %4 = lin.reduce(%3, kind = "sum", axes = [1])
// CHECK-NEXT:    %5 = lin.reshape(%4, shape = [n0, 1])
// CHECK-NEXT:    %6 = lin.elementwise(%0, %5, function = "div")
// CHECK-NEXT:    %dx = lin.elementwise(%6, %3, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @reduce_max(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.reduce(%x, kind = "max", axes = [1]) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @reduce_prod(
// CHECK-NEXT:    %y = lin.reduce(%x, kind = "prod", axes = [1])
// CHECK-NEXT:    %0 = lin.reshape(%g, shape = [n0, 1])
// CHECK-NEXT:    %1 = lin.reshape(%y, shape = [n0, 1])
// CHECK-NEXT:    %2 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %3 = lin.elementwise(%x, %2, function = "eq")
// CHECK-NEXT:    %4 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %5 = lin.select(%3, %4, %x)
// CHECK-NEXT:    %6 = lin.elementwise(%1, %5, function = "div")
// CHECK-NEXT:    %7 = lin.reduce(%3, kind = "max", axes = [0, 1])
// CHECK-NEXT:    %8 = lin.pad(%x, %4, low = [0, 1], high = [0, 0])
// CHECK-NEXT:    %9 = lin.scan(%8, kind = "prod", axis = 1)
// CHECK-NEXT:    %10 = lin.slice(%9, starts = [0, 0], sizes = [n0, 4], steps = [1, 1])
// CHECK-NEXT:    %11 = lin.slice(%x, starts = [0, 3], sizes = [n0, 4], steps = [1, -1])
// CHECK-NEXT:    %12 = lin.pad(%11, %4, low = [0, 1], high = [0, 0])
// CHECK-NEXT:    %13 = lin.scan(%12, kind = "prod", axis = 1)
// CHECK-NEXT:    %14 = lin.slice(%13, starts = [0, 0], sizes = [n0, 4], steps = [1, 1])
// CHECK-NEXT:    %15 = lin.slice(%14, starts = [0, 3], sizes = [n0, 4], steps = [1, -1])
// CHECK-NEXT:    %16 = lin.elementwise(%10, %15, function = "mul")
// CHECK-NEXT:    %17 = lin.select(%7, %16, %6)
// CHECK-NEXT:    %dx = lin.elementwise(%0, %17, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @reduce_prod(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.reduce(%x, kind = "prod", axes = [1]) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @scan_sum(
// CHECK-NEXT:    %0 = lin.slice(%g, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %1 = lin.scan(%0, kind = "sum", axis = 0)
// CHECK-NEXT:    %dx = lin.slice(%1, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    func.return %dx
func.func @scan_sum(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.scan(%x, kind = "sum", axis = 0) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @scan_max(
// CHECK-NEXT:    %y = lin.scan(%x, kind = "max", axis = 0)
// CHECK-NEXT:    %0 = lin.elementwise(%x, %y, function = "eq")
// CHECK-NEXT:    %1 = lin.elementwise(%x, %x, function = "ne")
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "or")
// CHECK-NEXT:    %3 = lin.iota(start = 0, size = n0)
// CHECK-NEXT:    %4 = lin.constant(value = dense<i64[] = [0]>)
// CHECK-NEXT:    %5 = lin.select(%2, %3, %4)
// CHECK-NEXT:    %6 = lin.scan(%5, kind = "max", axis = 0)
// CHECK-NEXT:    %7 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %8 = lin.broadcast(%7, shape = [n0])
// CHECK-NEXT:    %dx = lin.scatter(%8, %g, %6, combine = "sum")
// CHECK-NEXT:    func.return %dx
func.func @scan_max(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.scan(%x, kind = "max", axis = 0) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @scan_prod(
// CHECK-NEXT:    %y = lin.scan(%x, kind = "prod", axis = 0)
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%x, %0, function = "eq")
// CHECK-NEXT:    %2 = lin.elementwise(%g, %y, function = "mul")
// CHECK-NEXT:    %3 = lin.slice(%2, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %4 = lin.scan(%3, kind = "sum", axis = 0)
// CHECK-NEXT:    %5 = lin.slice(%4, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %6 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %7 = lin.select(%1, %6, %x)
// CHECK-NEXT:    %8 = lin.elementwise(%5, %7, function = "div")
// CHECK-NEXT:    %9 = lin.cast(%1, dtype = i64)
// CHECK-NEXT:    %10 = lin.scan(%9, kind = "sum", axis = 0)
// CHECK-NEXT:    %11 = lin.constant(value = dense<i64[] = [1]>)
// CHECK-NEXT:    %12 = lin.elementwise(%10, %11, function = "eq")
// CHECK-NEXT:    %13 = lin.elementwise(%1, %12, function = "and")
// CHECK-NEXT:    %14 = lin.select(%13, %6, %x)
// CHECK-NEXT:    %15 = lin.scan(%14, kind = "prod", axis = 0)
// CHECK-NEXT:    %16 = lin.elementwise(%g, %15, function = "mul")
// CHECK-NEXT:    %17 = lin.slice(%16, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %18 = lin.scan(%17, kind = "sum", axis = 0)
// CHECK-NEXT:    %19 = lin.slice(%18, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %20 = lin.select(%13, %19, %8)
// CHECK-NEXT:    %21 = lin.constant(value = dense<i64[] = [2]>)
// CHECK-NEXT:    %22 = lin.elementwise(%10, %21, function = "eq")
// CHECK-NEXT:    %23 = lin.elementwise(%1, %22, function = "and")
// CHECK-NEXT:    %24 = lin.select(%23, %6, %x)
// CHECK-NEXT:    %25 = lin.scan(%24, kind = "prod", axis = 0)
// CHECK-NEXT:    %26 = lin.elementwise(%g, %25, function = "mul")
// CHECK-NEXT:    %27 = lin.slice(%26, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %28 = lin.scan(%27, kind = "sum", axis = 0)
// CHECK-NEXT:    %29 = lin.slice(%28, starts = [n0 - 1], sizes = [n0], steps = [-1])
// CHECK-NEXT:    %dx = lin.select(%23, %29, %20)
// CHECK-NEXT:    func.return %dx
func.func @scan_prod(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.scan(%x, kind = "prod", axis = 0) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}
