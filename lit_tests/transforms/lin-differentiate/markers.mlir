// RUN: verglas-opt %s -p lin-differentiate | filecheck %s

// Nothing passes a `lin.detach`.
// CHECK-LABEL: @detach(
// CHECK-NEXT:    %dx = lin.elementwise(%g, %x, function = "mul")
// CHECK-NEXT:    func.return %dx
func.func @detach(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %fixed = lin.detach(%x) : !lin.tensor<f32[4]>
  %y = lin.elementwise(%x, %fixed, function = "mul") : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// Nor an integer.
// CHECK-LABEL: @integers(
// CHECK-NEXT:    %dx = lin.constant(value = dense<f32[4] = [0.0, 0.0, 0.0, 0.0]>)
// CHECK-NEXT:    func.return %dx
func.func @integers(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %whole = lin.cast(%x, dtype = i64) : !lin.tensor<i64[4]>
  %y = lin.cast(%whole, dtype = f32) : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// A watched value is told from the equal one that it came from.
// CHECK-LABEL: @watch(
// CHECK-NEXT:    %dx = lin.elementwise(%g, function = "neg")
// CHECK-NEXT:    func.return %dx
func.func @watch(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %watched = lin.watch(%x, number = 0) : !lin.tensor<f32[4]>
  %y = lin.elementwise(%x, %watched, function = "sub") : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %watched) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// An operator's own rule replaces those of the ops that compute its value.
// CHECK-LABEL: @derived(
// CHECK-NEXT:    %value = lin.elementwise(%x, function = "abs")
// CHECK-NEXT:    %0 = lin.constant(value = dense<f32[] = [0.0]>)
// CHECK-NEXT:    %1 = lin.elementwise(%value, %0, function = "le")
// CHECK-NEXT:    %dx = lin.select(%1, %0, %g)
// CHECK-NEXT:    func.return %dx
func.func @derived(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %value = lin.elementwise(%x, function = "abs") : !lin.tensor<f32[4]>
  %y = lin.derived(%value, %x, rule = "relu", axes = []) : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  func.return %dx : !lin.tensor<f32[4]>
}

// CHECK-LABEL: @second_derivative(
// CHECK-NEXT:    %0 = lin.elementwise(%g, %g, function = "mul")
// CHECK-NEXT:    %1 = lin.elementwise(%x, function = "sin")
// CHECK-NEXT:    %2 = lin.elementwise(%1, function = "neg")
// CHECK-NEXT:    %ddx = lin.elementwise(%0, %2, function = "mul")
// CHECK-NEXT:    func.return %ddx
func.func @second_derivative(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %y = lin.elementwise(%x, function = "sin") : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  %ddx = lin.gradient(%dx, %g, %x) : !lin.tensor<f32[4]>
  func.return %ddx : !lin.tensor<f32[4]>
}

// A function that takes no derivative stays as it is, even its dead code.
// CHECK-LABEL: @untouched(
// CHECK-NEXT:    %unused = lin.elementwise(%x, function = "sin")
// CHECK-NEXT:    %y = lin.elementwise(%x, function = "sin")
// CHECK-NEXT:    func.return %y
func.func @untouched(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %unused = lin.elementwise(%x, function = "sin") : !lin.tensor<f32[4]>
  %y = lin.elementwise(%x, function = "sin") : !lin.tensor<f32[4]>
  func.return %y : !lin.tensor<f32[4]>
}
