// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p lin-expand | filecheck %s

// CHECK: function='sin'{{.*}} of complex numbers has no expansion
func.func @function(%z: !lin.tensor<c64[3]>) {
  %0 = lin.elementwise(%z, function = "sin") : !lin.tensor<c64[3]>
  return
}

// -----

// The parts of a product do not come each from its own.
// CHECK: Reduce{{.*}} of complex numbers has no expansion
func.func @reduction(%z: !lin.tensor<c64[3]>) {
  %0 = lin.reduce(%z, kind = "prod", axes = [0]) : !lin.tensor<c64[]>
  return
}
