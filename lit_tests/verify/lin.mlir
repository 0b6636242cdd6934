// RUN: DIAGNOSTICS

// CHECK: lin.mlir:[[# @LINE + 2]]: the result is a !lin.tensor<f32[3, 2]>
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: unknown function 'gelu'
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.elementwise(%x, function = "gelu") : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the shapes [2, 3] and [2] do not broadcast
func.func @f(%x: !lin.tensor<f32[2, 3]>, %v: !lin.tensor<f32[2]>) {
  %y = lin.elementwise(%x, %v, function = "add") : !lin.tensor<f32[2, 3]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: expected one dtype, but got float32 and int64
func.func @f(%x: !lin.tensor<f32[2, 3]>, %m: !lin.tensor<i64[3, 1]>) {
  %y = lin.matmul(%x, %m) : !lin.tensor<f32[2, 1]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the types differ
func.func @f() {
  %c = lin.constant(value = dense<f32[2] = 0.0>) : !lin.tensor<f32[3]>
  return
}

// -----

// Sizes are compared as polynomials. These two agree where both symbols are 4.
// CHECK: lin.mlir:[[# @LINE + 2]]: the result is a !lin.tensor<f32[n0]>
func.func @f(%x: !lin.tensor<f32[n0]>, %v: !lin.tensor<f32[n1]>) {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[n1 * n1 - 12]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: shape '[n1 * n1 - 12]' is invalid for input of size n0
func.func @f(%x: !lin.tensor<f32[n0]>, %v: !lin.tensor<f32[n1]>) {
  %y = lin.reshape(%x, shape = [n1 * n1 - 12]) : !lin.tensor<f32[n1 * n1 - 12]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the sizes n0 and n1 do not broadcast
func.func @f(%x: !lin.tensor<f32[n0]>, %v: !lin.tensor<f32[n1]>) {
  %y = lin.elementwise(%x, %v, function = "add") : !lin.tensor<f32[n0]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the slice reaches outside the tensor
func.func @f(%x: !lin.tensor<f32[n0]>) {
  %y = lin.slice(%x, starts = [n0], sizes = [2], steps = [1]) : !lin.tensor<f32[2]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: every size must be known; `lin.match` names a `?`
func.func @f(%x: !lin.tensor<f32[?]>) {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[?]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: every size must be known
func.func @f() {
  %y = lin.undefined() : !lin.tensor<f32[?]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 1]]: an argument uses n0, which nothing before it binds
func.func @f(%x: !lin.tensor<f32[n0 + 1]>) {
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: it uses n0, which nothing before it binds
func.func @f(%n: i64) {
  %y = lin.iota(start = 0, size = n0) : !lin.tensor<i64[n0]>
  lin.bind_size(%n, symbol = n0)
  return
}

// -----

// A symbol lasts to the end of its block.
// CHECK: lin.mlir:[[# @LINE + 5]]: it uses n0, which nothing before it binds
func.func @f(%n: i64, %c: i1) {
  scf.if %c {
    lin.bind_size(%n, symbol = n0)
  }
  %m = lin.size(value = n0) : i64
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: n0 is bound twice
func.func @f(%x: !lin.tensor<f32[n0]>, %n: i64) {
  lin.bind_size(%n, symbol = n0)
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 5]]: n0 is bound twice
func.func @f(%n: i64, %c: i1) {
  scf.if %c {
    lin.bind_size(%n, symbol = n0)
  } else {
    lin.bind_size(%n, symbol = n0)
  }
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: expected a symbol such as n0
func.func @f(%n: i64) {
  lin.bind_size(%n, symbol = n0 + 1)
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: the dtype and the rank cannot change
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.match(%x) : !lin.tensor<f32[6]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: n0 is never n0 + 1
func.func @f(%x: !lin.tensor<f32[n0]>) {
  %y = lin.match(%x) : !lin.tensor<f32[n0 + 1]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: there is no such axis
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %n = lin.dim(%x, axis = 2) : i64
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: expected a !lin.tensor<i64[]>
func.func @f(%x: !lin.tensor<i64[1]>) {
  %n = lin.item(%x) : i64
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 1]]: `lin.overwrites` must name distinct tensor arguments like the last results
func.func @f(%x: !lin.tensor<f32[2]>, %y: !lin.tensor<f32[3]>) -> (!lin.tensor<f32[3]>) attributes {lin.overwrites = #lin.ints<[0]>} {
  return %y : !lin.tensor<f32[3]>
}

// -----

// CHECK: lin.mlir:[[# @LINE + 1]]: `lin.overwrites` must name distinct tensor arguments like the last results
func.func @f(%x: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[2]>, !lin.tensor<f32[2]>) attributes {lin.overwrites = #lin.ints<[0, 0]>} {
  return %x, %x : !lin.tensor<f32[2]>, !lin.tensor<f32[2]>
}

// -----

// CHECK: lin.mlir:[[# @LINE + 1]]: `lin.overwrites` must name distinct tensor arguments like the last results
func.func @f(%x: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[2]>) attributes {lin.overwrites = #lin.ints<[1]>} {
  return %x : !lin.tensor<f32[2]>
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: property 'shape' expected
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = lin.reshape(%x) : !lin.tensor<f32[6]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: operand 'inputs' at position 0 does not verify
func.func @f(%x: !script.tensor) {
  %y = lin.elementwise(%x, function = "exp") : !script.tensor
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: {{.*}}lin.ints
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = "lin.permute"(%x) <{axes = #lin.sizes<[1, 0]>}> : (!lin.tensor<f32[2, 3]>) -> !lin.tensor<f32[3, 2]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: {{.*}}string
func.func @f(%x: !lin.tensor<f32[2, 3]>) {
  %y = "lin.elementwise"(%x) <{function = 1 : i64}> : (!lin.tensor<f32[2, 3]>) -> !lin.tensor<f32[2, 3]>
  return
}

// -----

// Each function has its own n0.
// CHECK: lin.mlir:[[# @LINE + 2]]: its result has the callee's own n0; give a `?` there
func.func @f(%x: !lin.tensor<f32[n0]>, %n: i64) {
  %y = func.call @count(%n) : (i64) -> !lin.tensor<i64[n0]>
  return
}
func.func private @count(%n: i64) -> !lin.tensor<i64[n0]> {
  lin.bind_size(%n, symbol = n0)
  %y = lin.iota(start = 0, size = n0) : !lin.tensor<i64[n0]>
  return %y : !lin.tensor<i64[n0]>
}

// -----

// CHECK: lin.mlir:[[# @LINE + 1]]: `lin.overwrites` must be a #lin.ints
func.func @f(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> attributes {lin.overwrites = [0]} {
  return %x : !lin.tensor<f32[2]>
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: complex numbers have no order
func.func @f(%x: !lin.tensor<c64[2]>) {
  %y = lin.reduce(%x, kind = "max", axes = [0]) : !lin.tensor<c64[]>
  return
}

// -----

// CHECK: lin.mlir:[[# @LINE + 2]]: complex numbers have no order
func.func @f(%x: !lin.tensor<c64[2]>) {
  %y = lin.argsort(%x, axis = 0) : !lin.tensor<i64[2]>
  return
}
