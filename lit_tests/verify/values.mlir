// RUN: DIAGNOSTICS

// CHECK: values.mlir:[[# @LINE + 2]]: %b is used before it is defined
func.func @f() {
  %a = "aten.neg"(%b) : (i64) -> i64
  %b = script.constant 1 : i64
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 3]]: %y is used before it is defined
func.func @f(%c: i1) {
  %y = scf.if %c -> (i64) {
    scf.yield %y : i64
  } else {
    %n = script.constant 1 : i64
    scf.yield %n : i64
  }
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: the value is not of type float
func.func @f() {
  %one = script.constant 1 : f64
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: an int has 64 bits
func.func @f() {
  %big = script.constant 9223372036854775808 : i64
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: i32 is not a TorchScript type
func.func @f() {
  %one = script.constant 1 : i32
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: expected a value of type int, not tensor
func.func @f(%x: !script.tensor) {
  %list = script.list(%x) : !script.list<int>
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: every key needs a value
func.func @f(%n: i64) {
  %dict = script.dict(%n) : !script.dict<int, int>
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: the operands make a tuple<int>
func.func @f(%n: i64) {
  %pair = script.tuple(%n) : !script.tuple<int, int>
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: the results are not the items of a tuple<int, int>
func.func @f(%pair: !script.tuple<int, int>) {
  %n = script.unpack(%pair) : i64
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: expected a value of type str, not int
func.func @f(%n: i64) {
  script.raise "builtins.ValueError"(%n)
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: the yielded values do not have the result types
func.func @f(%n: i64) {
  %y = script.segment "native"() : f64 do {
    script.yield(%n)
  }
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: a region does not end in a terminator
func.func @f() {
  scf.while () : () -> () {
    %n = script.constant 1 : i64
  } do {
    scf.yield
  }
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: no overload of aten::relu takes (str)
func.func @f(%s: !script.str) {
  %y = aten.relu(%s) : !script.tensor
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: no overload of aten::add takes (tensor, tensor, beta = int)
func.func @f(%x: !script.tensor, %n: i64) {
  %y = aten.add(%x, %x, beta = %n) : !script.tensor
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: aten::div gives (float)
func.func @f(%n: i64) {
  %y = aten.div(%n, %n) : i64
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: Expected arguments to have the same types as the function output types
func.func @f(%n: i64) {
  return %n : i64
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: '@missing' could not be found
func.func @f() {
  func.call @missing() : () -> ()
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: a region gives (f64), not (i64)
func.func @f(%c: i1, %n: i64, %x: f64) {
  %y = scf.if %c -> (i64) {
    scf.yield %n : i64
  } else {
    scf.yield %x : f64
  }
  return
}

// -----

// CHECK: values.mlir:[[# @LINE + 2]]: a region gives (), not (i64)
func.func @f(%c: i1, %n: i64) {
  scf.while (%m = %n) : (i64) -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  return
}
