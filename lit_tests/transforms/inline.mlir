// RUN: verglas-opt %s --split-input-file -p script-inline | filecheck %s --check-prefixes CHECK,OPTIMIZED
// RUN: verglas-opt %s --split-input-file -p 'script-inline{optimize_callees=false}' | filecheck %s --check-prefixes CHECK,PLAIN

!T = !script.tensor

// The callee loses its dead branch once, before it is copied twice.
// CHECK-LABEL:   @leaf(
// OPTIMIZED-NEXT:  aten.relu(%x)
// OPTIMIZED-NEXT:  func.return
// CHECK-LABEL:   @twice(
// OPTIMIZED-NEXT:  [[ONCE:%\w+]] = aten.relu(%x)
// OPTIMIZED-NEXT:  aten.relu([[ONCE]])
// PLAIN-COUNT-2:   aten.prim.Print
// CHECK-NOT:       func.call
func.func private @leaf(%x: !T) -> !T {
  %debug = script.constant false : i1
  scf.if %debug {
    aten.prim.Print(%x)
  }
  %y = aten.relu(%x) : !T
  return %y : !T
}
func.func @twice(%x: !T) -> !T {
  %y = func.call @leaf(%x) : (!T) -> !T
  %z = func.call @leaf(%y) : (!T) -> !T
  return %z : !T
}

// -----

!T = !script.tensor
script.interface @Stage { script.signature "scale" : (!T) -> !T }
script.class module @Net {
  script.field "gain" : f64
  script.method "scale" = @Net.scale
}
func.func @Net.scale(%self: !script.object<@Net>, %x: !T) -> !T {
  %gain = script.getattr %self["gain"] : f64
  %y = aten.mul(%x, %gain) : !T
  return %y : !T
}

// A method is inlined. An interface call has no callee yet.
// CHECK-LABEL: @methods(
// CHECK-NEXT:    [[GAIN:%\w+]] = script.getattr %net["gain"]
// CHECK-NEXT:    [[Y:%\w+]] = aten.mul(%x, [[GAIN]])
// CHECK-NEXT:    script.call_interface %stage["scale"]([[Y]])
func.func @methods(%net: !script.object<@Net>, %stage: !script.interface<@Stage>, %x: !T) -> !T {
  %y = script.call_method %net["scale"](%x) : !T
  %z = script.call_interface %stage["scale"](%y) : !T
  return %z : !T
}

// -----

!T = !script.tensor

// A traced callee reads sizes that one example fixed. They stay reads, for any other shape.
// CHECK-LABEL: @other_shapes(
// CHECK:         [[ROWS:%\w+]] = aten.size(%x,
// CHECK:         [[SIZES:%\w+]] = script.list([[ROWS]],
// CHECK-NEXT:    aten.view(%x, [[SIZES]])
func.func @other_shapes(%x: !T) -> !T {
  %y = func.call @traced(%x) : (!T) -> !T
  return %y : !T
}
func.func private @traced(%x: !T) -> !T {
  %zero = script.constant 0 : i64
  %rest = script.constant -1 : i64
  %rows = aten.size(%x, %zero) : i64
  %sizes = script.list(%rows, %rest) : !script.list<int>
  %y = aten.view(%x, %sizes) : !T
  return %y : !T
}

// -----

func.func private @external(i64) -> i64

// Recursion stays a call, as does a function without a body.
// CHECK-LABEL: @even(
// CHECK-NEXT:    func.call @odd(%n)
// CHECK-LABEL: func.func private @odd(
// CHECK-NEXT:    [[LESS:%\w+]] = aten.neg(%n)
// CHECK-NEXT:    func.call @even([[LESS]])
// CHECK-LABEL: @recursion(
// CHECK-NEXT:    func.call @even(%n)
// CHECK-NEXT:    func.call @external(
func.func private @even(%n: i64) -> i64 {
  %m = func.call @odd(%n) : (i64) -> i64
  return %m : i64
}
func.func private @odd(%n: i64) -> i64 {
  %less = func.call @negate(%n) : (i64) -> i64
  %m = func.call @even(%less) : (i64) -> i64
  return %m : i64
}
func.func @recursion(%n: i64) -> i64 {
  %m = func.call @even(%n) : (i64) -> i64
  %k = func.call @external(%m) : (i64) -> i64
  return %k : i64
}
func.func private @negate(%n: i64) -> i64 {
  %m = aten.neg(%n) : i64
  return %m : i64
}
