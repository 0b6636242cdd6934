// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// CHECK-LABEL: @exp(
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "exp")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %y, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @exp(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "exp") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @expm1(
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "expm1")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%y, %0, function = "add")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %1, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @expm1(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "expm1") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @log(
// CHECK-NEXT:    %dx = lin.elementwise(%g, %x, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @log(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "log") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @log1p(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%x, %0, function = "add")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %1, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @log1p(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "log1p") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @sqrt(
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "sqrt")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [2.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%y, %0, function = "mul")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %1, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @sqrt(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "sqrt") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @sin(
// CHECK-NEXT:    %0 = lin.elementwise(%x, function = "cos")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %0, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @sin(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "sin") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @cos(
// CHECK-NEXT:    %0 = lin.elementwise(%x, function = "sin")
// CHECK-NEXT:    %1 = lin.elementwise(%0, function = "neg")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %1, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @cos(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "cos") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @tan(
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "tan")
// CHECK-NEXT:    %0 = lin.elementwise(%y, %y, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "add")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %2, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @tan(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "tan") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @asin(
// CHECK-NEXT:    %0 = lin.elementwise(%x, %x, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%1, %0, function = "sub")
// CHECK-NEXT:    %3 = lin.elementwise(%2, function = "sqrt")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %3, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @asin(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "asin") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @acos(
// CHECK-NEXT:    %0 = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    %1 = lin.elementwise(%x, %x, function = "mul")
// CHECK-NEXT:    %2 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %3 = lin.elementwise(%2, %1, function = "sub")
// CHECK-NEXT:    %4 = lin.elementwise(%3, function = "sqrt")
// CHECK-NEXT:    %dx = lin.elementwise(%0, %4, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @acos(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "acos") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @atan(
// CHECK-NEXT:    %0 = lin.elementwise(%x, %x, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "add")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %2, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @atan(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "atan") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @sinh(
// CHECK-NEXT:    %0 = lin.elementwise(%x, function = "cosh")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %0, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @sinh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "sinh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @cosh(
// CHECK-NEXT:    %0 = lin.elementwise(%x, function = "sinh")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %0, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @cosh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "cosh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @tanh(
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "tanh")
// CHECK-NEXT:    %0 = lin.elementwise(%y, %y, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%1, %0, function = "sub")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %2, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @tanh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "tanh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @asinh(
// CHECK-NEXT:    %0 = lin.elementwise(%x, %x, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "add")
// CHECK-NEXT:    %3 = lin.elementwise(%2, function = "sqrt")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %3, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @asinh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "asinh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @acosh(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%x, %0, function = "add")
// CHECK-NEXT:    %2 = lin.elementwise(%1, function = "sqrt")
// CHECK-NEXT:    %3 = lin.elementwise(%x, %0, function = "sub")
// CHECK-NEXT:    %4 = lin.elementwise(%3, function = "sqrt")
// CHECK-NEXT:    %5 = lin.elementwise(%2, %4, function = "mul")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %5, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @acosh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "acosh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @atanh(
// CHECK-NEXT:    %0 = lin.elementwise(%x, %x, function = "mul")
// CHECK-NEXT:    %1 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %2 = lin.elementwise(%1, %0, function = "sub")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %2, function = "div")
// CHECK-NEXT:    func.return %dx
func.func @atanh(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "atanh") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @floor(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    func.return %dx
func.func @floor(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "floor") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @ceil(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    func.return %dx
func.func @ceil(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "ceil") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @trunc(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    func.return %dx
func.func @trunc(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "trunc") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @round(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %dx = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    func.return %dx
func.func @round(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "round") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @neg(
// CHECK-NEXT:    %dx = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    func.return %dx
func.func @neg(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @abs(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%0, %x, function = "lt")
// CHECK-NEXT:    %2 = lin.cast(%1, dtype = f32)
// CHECK-NEXT:    %3 = lin.elementwise(%x, %0, function = "lt")
// CHECK-NEXT:    %4 = lin.cast(%3, dtype = f32)
// CHECK-NEXT:    %5 = lin.elementwise(%2, %4, function = "sub")
// CHECK-NEXT:    %dx = lin.elementwise(%g, %5, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @abs(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "abs") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @add(
// CHECK-NEXT:    func.return %g, %g
func.func @add(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "add") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @sub(
// CHECK-NEXT:    %db = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    func.return %g, %db
func.func @sub(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "sub") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @mul(
// CHECK-NEXT:    %da = lin.elementwise(%g, %b, function = "mul")
// CHECK-NEXT:    %db = lin.elementwise(%g, %a, function = "mul")
// CHECK-NEXT:    func.return %da, %db
func.func @mul(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "mul") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @div(
// CHECK-NEXT:    %y = lin.elementwise(%a, %b, function = "div")
// CHECK-NEXT:    %da = lin.elementwise(%g, %b, function = "div")
// CHECK-NEXT:    %0 = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    %1 = lin.elementwise(%y, %b, function = "div")
// CHECK-NEXT:    %db = lin.elementwise(%0, %1, function = "mul")
// CHECK-NEXT:    func.return %da, %db
func.func @div(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "div") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @fmod(
// CHECK-NEXT:    %0 = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    %1 = lin.elementwise(%a, %b, function = "div")
// CHECK-NEXT:    %2 = lin.elementwise(%1, function = "trunc")
// CHECK-NEXT:    %db = lin.elementwise(%0, %2, function = "mul")
// CHECK-NEXT:    func.return %g, %db
func.func @fmod(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "fmod") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @pow(
// CHECK-NEXT:    %y = lin.elementwise(%a, %b, function = "pow")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%b, %0, function = "eq")
// CHECK-NEXT:    %2 = lin.constant(value = dense<f32[] = [1.0]>)
// CHECK-NEXT:    %3 = lin.elementwise(%b, %2, function = "sub")
// CHECK-NEXT:    %4 = lin.elementwise(%a, %3, function = "pow")
// CHECK-NEXT:    %5 = lin.elementwise(%b, %4, function = "mul")
// CHECK-NEXT:    %6 = lin.elementwise(%g, %5, function = "mul")
// CHECK-NEXT:    %da = lin.select(%1, %0, %6)
// CHECK-NEXT:    %7 = lin.elementwise(%a, %0, function = "eq")
// CHECK-NEXT:    %8 = lin.elementwise(%0, %b, function = "le")
// CHECK-NEXT:    %9 = lin.elementwise(%7, %8, function = "and")
// CHECK-NEXT:    %10 = lin.elementwise(%a, function = "log")
// CHECK-NEXT:    %11 = lin.elementwise(%y, %10, function = "mul")
// CHECK-NEXT:    %12 = lin.select(%9, %0, %11)
// CHECK-NEXT:    %db = lin.elementwise(%g, %12, function = "mul")
// CHECK-NEXT:    func.return %da, %db
func.func @pow(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "pow") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @atan2(
// CHECK-NEXT:    %0 = lin.elementwise(%a, %a, function = "mul")
// CHECK-NEXT:    %1 = lin.elementwise(%b, %b, function = "mul")
// CHECK-NEXT:    %2 = lin.elementwise(%0, %1, function = "add")
// CHECK-NEXT:    %3 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %4 = lin.elementwise(%2, %3, function = "eq")
// CHECK-NEXT:    %5 = lin.elementwise(%b, %2, function = "div")
// CHECK-NEXT:    %6 = lin.select(%4, %3, %5)
// CHECK-NEXT:    %da = lin.elementwise(%g, %6, function = "mul")
// CHECK-NEXT:    %7 = lin.elementwise(%a, function = "neg")
// CHECK-NEXT:    %8 = lin.elementwise(%7, %2, function = "div")
// CHECK-NEXT:    %9 = lin.select(%4, %3, %8)
// CHECK-NEXT:    %db = lin.elementwise(%g, %9, function = "mul")
// CHECK-NEXT:    func.return %da, %db
func.func @atan2(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "atan2") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @copysign(
// CHECK-NEXT:    %y = lin.elementwise(%a, %b, function = "copysign")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%a, %0, function = "eq")
// CHECK-NEXT:    %2 = lin.elementwise(%y, %a, function = "div")
// CHECK-NEXT:    %3 = lin.select(%1, %0, %2)
// CHECK-NEXT:    %da = lin.elementwise(%g, %3, function = "mul")
// CHECK-NEXT:    %db = lin.broadcast(%0, shape = [n0])
// CHECK-NEXT:    func.return %da, %db
func.func @copysign(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "copysign") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @fma(
// CHECK-NEXT:    %da = lin.elementwise(%g, %b, function = "mul")
// CHECK-NEXT:    %db = lin.elementwise(%g, %a, function = "mul")
// CHECK-NEXT:    func.return %da, %db, %g
func.func @fma(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %c: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, %c, function = "fma") : !lin.tensor<f32[n0]>
  %da, %db, %dc = lin.gradient(%y, %g, %a, %b, %c) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db, %dc : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @max(
// CHECK-NEXT:    %0 = lin.elementwise(%a, %b, function = "lt")
// CHECK-NEXT:    %1 = lin.elementwise(%a, %b, function = "eq")
// CHECK-NEXT:    %2 = lin.constant(value = dense<f32[] = [0.5]>)
// CHECK-NEXT:    %3 = lin.elementwise(%g, %2, function = "mul")
// CHECK-NEXT:    %4 = lin.select(%1, %3, %g)
// CHECK-NEXT:    %5 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %da = lin.select(%0, %5, %4)
// CHECK-NEXT:    %6 = lin.elementwise(%b, %a, function = "lt")
// CHECK-NEXT:    %7 = lin.elementwise(%b, %a, function = "eq")
// CHECK-NEXT:    %8 = lin.select(%7, %3, %g)
// CHECK-NEXT:    %db = lin.select(%6, %5, %8)
// CHECK-NEXT:    func.return %da, %db
func.func @max(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "max") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @min(
// CHECK-NEXT:    %0 = lin.elementwise(%b, %a, function = "lt")
// CHECK-NEXT:    %1 = lin.elementwise(%a, %b, function = "eq")
// CHECK-NEXT:    %2 = lin.constant(value = dense<f32[] = [0.5]>)
// CHECK-NEXT:    %3 = lin.elementwise(%g, %2, function = "mul")
// CHECK-NEXT:    %4 = lin.select(%1, %3, %g)
// CHECK-NEXT:    %5 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %da = lin.select(%0, %5, %4)
// CHECK-NEXT:    %6 = lin.elementwise(%a, %b, function = "lt")
// CHECK-NEXT:    %7 = lin.elementwise(%b, %a, function = "eq")
// CHECK-NEXT:    %8 = lin.select(%7, %3, %g)
// CHECK-NEXT:    %db = lin.select(%6, %5, %8)
// CHECK-NEXT:    func.return %da, %db
func.func @min(%a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.elementwise(%a, %b, function = "min") : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @conj(
// CHECK-NEXT:    %dx = lin.elementwise(%g, function = "conj")
// CHECK-NEXT:    func.return %dx
func.func @conj(%x: !lin.tensor<c64[2]>, %g: !lin.tensor<c64[2]>) -> !lin.tensor<c64[2]> {
  %y = lin.elementwise(%x, function = "conj") : !lin.tensor<c64[2]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<c64[2]>
  func.return %dx : !lin.tensor<c64[2]>
}

// A holomorphic function multiplies by the conjugate of its derivative.
// CHECK-LABEL: @complex_product(
// CHECK-NEXT:    %0 = lin.elementwise(%g, function = "conj")
// CHECK-NEXT:    %1 = lin.elementwise(%0, %b, function = "mul")
// CHECK-NEXT:    %da = lin.elementwise(%1, function = "conj")
// CHECK-NEXT:    func.return %da
func.func @complex_product(%a: !lin.tensor<c64[2]>, %b: !lin.tensor<c64[2]>, %g: !lin.tensor<c64[2]>) -> !lin.tensor<c64[2]> {
  %y = lin.elementwise(%a, %b, function = "mul") : !lin.tensor<c64[2]>
  %da = lin.gradient(%y, %g, %a) : !lin.tensor<c64[2]>
  func.return %da : !lin.tensor<c64[2]>
}

// CHECK-LABEL: @broadcasting(
// CHECK-NEXT:    %0 = lin.reduce(%g, kind = "sum", axes = [1])
// CHECK-NEXT:    %da = lin.reshape(%0, shape = [n0, 1])
// CHECK-NEXT:    %db = lin.reduce(%g, kind = "sum", axes = [0])
// CHECK-NEXT:    func.return %da, %db
func.func @broadcasting(%a: !lin.tensor<f32[n0, 1]>, %b: !lin.tensor<f32[3]>, %g: !lin.tensor<f32[n0, 3]>) -> (!lin.tensor<f32[n0, 1]>, !lin.tensor<f32[3]>) {
  %y = lin.elementwise(%a, %b, function = "add") : !lin.tensor<f32[n0, 3]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0, 1]>, !lin.tensor<f32[3]>
  func.return %da, %db : !lin.tensor<f32[n0, 1]>, !lin.tensor<f32[3]>
}

// CHECK-LABEL: @select(
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %da = lin.select(%c, %g, %0)
// CHECK-NEXT:    %db = lin.select(%c, %0, %g)
// CHECK-NEXT:    func.return %da, %db
func.func @select(%c: !lin.tensor<i1[n0]>, %a: !lin.tensor<f32[n0]>, %b: !lin.tensor<f32[n0]>, %g: !lin.tensor<f32[n0]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>) {
  %y = lin.select(%c, %a, %b) : !lin.tensor<f32[n0]>
  %da, %db = lin.gradient(%y, %g, %a, %b) : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
  func.return %da, %db : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @cast(
// CHECK-NEXT:    %dx = lin.cast(%g, dtype = f32)
// CHECK-NEXT:    func.return %dx
func.func @cast(%x: !lin.tensor<f32[n0]>, %g: !lin.tensor<f64[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.cast(%x, dtype = f64) : !lin.tensor<f64[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}

// CHECK-LABEL: @check(
// CHECK-NEXT:    %y = lin.check(%x, %c, message = "no")
// CHECK-NEXT:    func.return %g
func.func @check(%x: !lin.tensor<f32[n0]>, %c: !lin.tensor<i1[]>, %g: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.check(%x, %c, message = "no") : !lin.tensor<f32[n0]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[n0]>
  func.return %dx : !lin.tensor<f32[n0]>
}
