// RUN: DIAGNOSTICS

// CHECK: functions.mlir:[[# @LINE + 1]]: a function without a body must be private
func.func @public()

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: @Net.forward has no body
script.class module @Net { script.method "forward" = @Net.forward }
func.func private @Net.forward(!script.object<@Net>)

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: script.signature is (name, [parameters], {defaults})
func.func @signed() attributes {script.signature = 1} {
  return
}

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: a function of lin values must be one block
func.func @jumps(%x: !lin.tensor<f32[2]>) {
  cf.br ^end
^end:
  return
}

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: `lin.scalar` is f64 on a !lin.tensor<f64[]>, or i1 on an i64
func.func @number(%x: !lin.tensor<f32[2]> {lin.scalar = f64}) {
  return
}

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: the state must be the last arguments
func.func @early(%n: i64 {lin.state = "n"}, %m: i64) -> i64 {
  return %n : i64
}

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: the state must be lin tensors and i64
func.func @odd(%x: f32 {lin.state = "x"}) -> f32 {
  return %x : f32
}

// -----

// CHECK: functions.mlir:[[# @LINE + 1]]: the last results must be the new state
func.func @lost(%n: i64 {lin.state = "n"}) {
  return
}

// -----

// CHECK:      functions.mlir:[[# @LINE + 4]]: no overload of aten::add takes (tensor, str); it has
// CHECK-DAG:    (self: tensor, other: tensor, [alpha = number])
// CHECK-DAG:    (a: str, b: str)
func.func @mixed(%x: !script.tensor, %text: !script.str) {
  %y = aten.add(%x, %text) : !script.tensor
  return
}
