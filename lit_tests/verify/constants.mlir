// RUN: DIAGNOSTICS

// CHECK: aten.append at {{.*}}constants.mlir:[[# @LINE + 4]] may write to the constant at {{.*}}constants.mlir:[[# @LINE + 2]]
func.func @f() -> i64 {
  %items = script.constant [1, 2] : !script.list<int>
  %one = script.constant 1 : i64
  %same = aten.append(%items, %one) : !script.list<int>
  %n = aten.len(%items) : i64
  return %n : i64
}

// -----

// Through a view, in another function.
// CHECK: aten.zero_ at {{.*}} may write to the constant
func.func private @clear(%x: !script.tensor) {
  %same = aten.zero_(%x) : !script.tensor
  return
}
func.func @f() {
  %x = script.constant dense<f32[2, 2] = 1.0> : !script.tensor
  %view = aten.t(%x) : !script.tensor
  func.call @clear(%view) : (!script.tensor) -> ()
  return
}

// -----

// A list in a dict in a tuple.
// CHECK: aten.clear at {{.*}} may write to the constant
func.func @f(%key: !script.str) {
  %pair = script.constant (1, {"a" = [1]}) : !script.tuple<int, dict<str, list<int>>>
  %n, %table = script.unpack(%pair) : i64, !script.dict<str, list<int>>
  %items = aten.__getitem__(%table, %key) : !script.list<int>
  aten.clear(%items)
  return
}

// -----

// A copy may be written, and so may the state that a constant names.
// CHECK-NOT: may write
// CHECK: func.func @allowed
script.storage @s = dense<f32[2] = 1.0>
func.func @allowed() {
  %items = script.constant [@s] : !script.list<tensor>
  %copy = aten.copy(%items) : !script.list<tensor>
  %zero = script.constant 0 : i64
  %x = aten.__getitem__(%items, %zero) : !script.tensor
  %y = aten.zero_(%x) : !script.tensor
  aten.clear(%copy)
  return
}
