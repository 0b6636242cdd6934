// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// CHECK-LABEL: @reshape(
// CHECK-NEXT:    %dx = lin.reshape(%g, shape = [n0, 4])
// CHECK-NEXT:    func.return %dx
func.func @reshape(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0, 2, 2]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.reshape(%x, shape = [n0, 2, 2]) : !lin.tensor<f32[n0, 2, 2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @permute(
// CHECK-NEXT:    %dx = lin.permute(%g, axes = [2, 0, 1])
// CHECK-NEXT:    func.return %dx
func.func @permute(%x: !lin.tensor<f32[2, 3, 4]>, %g: !lin.tensor<f32[3, 4, 2]>) -> !lin.tensor<f32[2, 3, 4]> {
  %y = lin.permute(%x, axes = [1, 2, 0]) : !lin.tensor<f32[3, 4, 2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[2, 3, 4]>
  func.return %dx : !lin.tensor<f32[2, 3, 4]>
}

// CHECK-LABEL: @broadcast(
// CHECK-NEXT:    %0 = lin.reduce(%g, kind = "sum", axes = [0, 2])
// CHECK-NEXT:    %dx = lin.reshape(%0, shape = [n0, 1])
// CHECK-NEXT:    func.return %dx
func.func @broadcast(%x: !lin.tensor<f32[n0, 1]>, %g: !lin.tensor<f32[2, n0, 4]>) -> !lin.tensor<f32[n0, 1]> {
  %y = lin.broadcast(%x, shape = [2, n0, 4]) : !lin.tensor<f32[2, n0, 4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 1]>
  func.return %dx : !lin.tensor<f32[n0, 1]>
}

// CHECK-LABEL: @slice(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.pad(%g, %0, low = [0, 1], high = [0, 1])
// CHECK-NEXT:    func.return %dx
func.func @slice(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0, 2]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.slice(%x, starts = [0, 1], sizes = [n0, 2], steps = [1, 1]) : !lin.tensor<f32[n0, 2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @strided_slice(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0, 4])
// CHECK-NEXT:    %dx = lin.update_slice(%1, %g, starts = [0, 3], steps = [1, -2])
// CHECK-NEXT:    func.return %dx
func.func @strided_slice(%x: !lin.tensor<f32[n0, 4]>, %g: !lin.tensor<f32[n0, 2]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.slice(%x, starts = [0, 3], sizes = [n0, 2], steps = [1, -2]) : !lin.tensor<f32[n0, 2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @reindex(
// CHECK-NEXT:    %0 = lin.iota(start = 0, size = n0 * n0)
// CHECK-NEXT:    %1 = lin.reshape(%0, shape = [n0, n0])
// CHECK-NEXT:    %2 = lin.reindex(%1, shape = [n0], steps = [[1, 1]])
// CHECK-NEXT:    %3 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %4 = lin.broadcast(%3, shape = [n0 * n0])
// CHECK-NEXT:    %5 = lin.scatter(%4, %g, %2, combine = "sum")
// CHECK-NEXT:    %dx = lin.reshape(%5, shape = [n0, n0])
// CHECK-NEXT:    func.return %dx
func.func @reindex(%x: !lin.tensor<f32[n0, n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0, n0]> {
  %y = lin.reindex(%x, shape = [n0], steps = [[1, 1]]) : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, n0]>
  func.return %dx : !lin.tensor<f32[n0, n0]>
}

// CHECK-LABEL: @update_slice(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0, 1])
// CHECK-NEXT:    %dx = lin.update_slice(%g, %1, starts = [0, 2], steps = [1, 1])
// CHECK-NEXT:    %du = lin.slice(%g, starts = [0, 2], sizes = [n0, 1], steps = [1, 1])
// CHECK-NEXT:    func.return %dx, %du
func.func @update_slice(%x: !lin.tensor<f32[n0, 4]>, %u: !lin.tensor<f32[n0, 1]>, %g: !lin.tensor<f32[n0, 4]>) -> (!lin.tensor<f32[n0, 4]>, !lin.tensor<f32[n0, 1]>) {
  %y = lin.update_slice(%x, %u, starts = [0, 2], steps = [1, 1]) : !lin.tensor<f32[n0, 4]>
  %dx, %du = lin.gradient(%y, %g, %x, %u) : !lin.tensor<f32[n0, 4]>, !lin.tensor<f32[n0, 1]>
  func.return %dx, %du : !lin.tensor<f32[n0, 4]>, !lin.tensor<f32[n0, 1]>
}

// CHECK-LABEL: @pad(
// CHECK-NEXT:    %dx = lin.slice(%g, starts = [1], sizes = [2], steps = [1])
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[2] = [0.0, 0.0]>)
// CHECK-NEXT:    %1 = lin.update_slice(%g, %0, starts = [1], steps = [1])
// CHECK-NEXT:    %df = lin.reduce(%1, kind = "sum", axes = [0])
// CHECK-NEXT:    func.return %dx, %df
func.func @pad(%x: !lin.tensor<f32[2]>, %f: !lin.tensor<f32[]>, %g: !lin.tensor<f32[5]>) -> (!lin.tensor<f32[2]>, !lin.tensor<f32[]>) {
  %y = lin.pad(%x, %f, low = [1], high = [2]) : !lin.tensor<f32[5]>
  %dx, %df = lin.gradient(%y, %g, %x, %f) : !lin.tensor<f32[2]>, !lin.tensor<f32[]>
  func.return %dx, %df : !lin.tensor<f32[2]>, !lin.tensor<f32[]>
}

// CHECK-LABEL: @concat(
// CHECK-NEXT:    %da = lin.slice(%g, starts = [0], sizes = [n0], steps = [1])
// CHECK-NEXT:    %db = lin.slice(%g, starts = [n0], sizes = [2], steps = [1])
// CHECK-NEXT:    func.return %da, %db
func.func @concat(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[2]>, %g: !lin.tensor<f32[n0 + 2]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[2]>) {
  %y = lin.concat(%a, %b, axis = 0) : !lin.tensor<f32[n0 + 2]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[2]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[2]>
}

// CHECK-LABEL: @gather(
// CHECK-NEXT:    %y = lin.gather(%x, %i)
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0, 4])
// CHECK-NEXT:    %dx = lin.scatter(%1, %g, %i, combine = "sum")
// CHECK-NEXT:    func.return %dx
func.func @gather(%x: !lin.tensor<f32[n0, 4]>, %i: !lin.tensor<i64[n1]>, %g: !lin.tensor<f32[n1, 4]>) -> !lin.tensor<f32[n0, 4]> {
  %y = lin.gather(%x, %i) : !lin.tensor<f32[n1, 4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0, 4]>
  func.return %dx : !lin.tensor<f32[n0, 4]>
}

// CHECK-LABEL: @scatter_set(
// CHECK-NEXT:    %y = lin.scatter(%x, %u, %i, combine = "set")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n1])
// CHECK-NEXT:    %dx = lin.scatter(%g, %1, %i, combine = "set")
// CHECK-NEXT:    %du = lin.gather(%g, %i)
// CHECK-NEXT:    func.return %dx, %du
func.func @scatter_set(%x: !lin.tensor<f32[n0]>, %u: !lin.tensor<f32[n1]>, %i: !lin.tensor<i64[n1]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>) {
  %y = lin.scatter(%x, %u, %i, combine = "set") : !lin.tensor<f32[n0]>
  %dx, %du = lin.gradient(%y, %g, %x, %u) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
  func.return %dx, %du : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
}

// CHECK-LABEL: @scatter_sum(
// CHECK-NEXT:    %y = lin.scatter(%x, %u, %i, combine = "sum")
// CHECK-NEXT:    %du = lin.gather(%g, %i)
// CHECK-NEXT:    func.return %g, %du
func.func @scatter_sum(%x: !lin.tensor<f32[n0]>, %u: !lin.tensor<f32[n1]>, %i: !lin.tensor<i64[n1]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>) {
  %y = lin.scatter(%x, %u, %i, combine = "sum") : !lin.tensor<f32[n0]>
  %dx, %du = lin.gradient(%y, %g, %x, %u) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
  func.return %dx, %du : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
}

// CHECK-LABEL: @scatter_max(
// CHECK-NEXT:    %y = lin.scatter(%x, %u, %i, combine = "max")
// CHECK-NEXT:    %0 = lin.elementwise(%x, %y, function = "eq")
// CHECK-NEXT:    %1 = lin.gather(%y, %i)
// CHECK-NEXT:    %2 = lin.elementwise(%u, %1, function = "eq")
// CHECK-NEXT:    %3 = lin.cast(%0, dtype = f32)
// CHECK-NEXT:    %4 = lin.cast(%2, dtype = f32)
// CHECK-NEXT:    %5 = lin.scatter(%3, %4, %i, combine = "sum")
// CHECK-NEXT:    %6 = lin.elementwise(%g, %5, function = "div")
// CHECK-NEXT:    %7 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.select(%0, %6, %7)
// CHECK-NEXT:    %8 = lin.gather(%6, %i)
// CHECK-NEXT:    %du = lin.select(%2, %8, %7)
// CHECK-NEXT:    func.return %dx, %du
func.func @scatter_max(%x: !lin.tensor<f32[n0]>, %u: !lin.tensor<f32[n1]>, %i: !lin.tensor<i64[n1]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>) {
  %y = lin.scatter(%x, %u, %i, combine = "max") : !lin.tensor<f32[n0]>
  %dx, %du = lin.gradient(%y, %g, %x, %u) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
  func.return %dx, %du : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
}

// CHECK-LABEL: @scatter_prod(
// CHECK-NEXT:    %y = lin.scatter(%x, %u, %i, combine = "prod")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %1 = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    %2 = lin.scatter(%1, %u, %i, combine = "prod")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %2, function = "mul")
// CHECK-NEXT:    %3 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %4 = lin.elementwise(%u, %3, function = "eq")
// CHECK-NEXT:    %5 = lin.select(%4, %0, %u)
// CHECK-NEXT:    %6 = lin.constant(value = dense<i64[] = [0]>)
// CHECK-NEXT:    %7 = lin.broadcast(%6, shape = [n0])
// CHECK-NEXT:    %8 = lin.cast(%4, dtype = i64)
// CHECK-NEXT:    %9 = lin.scatter(%7, %8, %i, combine = "sum")
// CHECK-NEXT:    %10 = lin.gather(%9, %i)
// CHECK-NEXT:    %11 = lin.constant(value = dense<i64[] = [1]>)
// CHECK-NEXT:    %12 = lin.elementwise(%10, %11, function = "eq")
// CHECK-NEXT:    %13 = lin.scatter(%x, %5, %i, combine = "prod")
// CHECK-NEXT:    %14 = lin.gather(%13, %i)
// CHECK-NEXT:    %15 = lin.select(%12, %14, %3)
// CHECK-NEXT:    %16 = lin.gather(%y, %i)
// CHECK-NEXT:    %17 = lin.elementwise(%16, %5, function = "div")
// CHECK-NEXT:    %18 = lin.select(%4, %15, %17)
// CHECK-NEXT:    %19 = lin.gather(%g, %i)
// CHECK-NEXT:    %du = lin.elementwise(%19, %18, function = "mul")
// CHECK-NEXT:    func.return %dx, %du
func.func @scatter_prod(%x: !lin.tensor<f32[n0]>, %u: !lin.tensor<f32[n1]>, %i: !lin.tensor<i64[n1]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>) {
  %y = lin.scatter(%x, %u, %i, combine = "prod") : !lin.tensor<f32[n0]>
  %dx, %du = lin.gradient(%y, %g, %x, %u) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
  func.return %dx, %du : !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
}
