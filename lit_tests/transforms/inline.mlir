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

// -----

// A function with one use gives up its ops, and goes, unless something else can still call it.
// CHECK-NOT:   @used_once
// CHECK-LABEL: func.func @public
// CHECK-NEXT:    aten.prim.Print
// CHECK-LABEL: func.func private @named_by_dead_code
// CHECK-NEXT:    aten.prim.Print
// CHECK-LABEL: func.func private @dead
// CHECK-NEXT:    func.call @named_by_dead_code
// CHECK-LABEL: func.func @caller
// CHECK-COUNT-3: aten.prim.Print(%n)
// CHECK-NEXT:    func.return
func.func private @used_once(%n: i64) {
  aten.prim.Print(%n)
  return
}
func.func @public(%n: i64) {
  aten.prim.Print(%n)
  return
}
func.func private @named_by_dead_code(%n: i64) {
  aten.prim.Print(%n)
  return
}
func.func private @dead(%n: i64) {
  func.call @named_by_dead_code(%n) : (i64) -> ()
  return
}
func.func @caller(%n: i64) {
  func.call @used_once(%n) : (i64) -> ()
  func.call @public(%n) : (i64) -> ()
  func.call @named_by_dead_code(%n) : (i64) -> ()
  return
}

// -----

// An interface call may still reach the first method.
// CHECK:      script.method private "dispatched"
// CHECK-NEXT: }
script.interface @Stage { script.signature "dispatched" : () -> () }
script.class @Net {
  script.method private "dispatched" = @Net.dispatched
  script.method private "direct" = @Net.direct
}
func.func private @Net.dispatched(%self: !script.object<@Net>) { return }
func.func private @Net.direct(%self: !script.object<@Net>) { return }
func.func @private_methods(%net: !script.object<@Net>) {
  script.call_method %net["dispatched"]()
  script.call_method %net["direct"]()
  return
}

// -----

// CHECK-LABEL: @forced_call
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      aten.prim.Print(%c) {fallback = "forced"}
func.func @forced_call(%c: i1) {
  func.call @branches(%c) {fallback = "forced"} : (i1) -> ()
  return
}
func.func private @branches(%c: i1) {
  scf.if %c {
    aten.prim.Print(%c)
  }
  return
}

// -----

// The callee's own types pick its overloads.
script.class @Net { script.method private "show" = @Net.show }
func.func private @Net.show(%self: !script.object<@Net>, %maybe: !script.optional<int>) {
  aten.prim.Print(%maybe)
  return
}

// CHECK-LABEL: @argument_is_narrower
// CHECK-NEXT:    [[WIDE:%\w+]] = script.cast(%n) : !script.optional<int>
// CHECK-NEXT:    aten.prim.Print([[WIDE]])
func.func @argument_is_narrower(%net: !script.object<@Net>, %n: i64) {
  script.call_method %net["show"](%n)
  return
}

// -----

// CHECK-LABEL: @callee_is_lowered
// CHECK-NEXT:    func.call @lowered
func.func @callee_is_lowered(%n: i64) {
  func.call @lowered(%n) : (i64) -> ()
  return
}
func.func private @lowered(%n: i64) {
  %unused = lin.iota(start = 0, size = 2) : !lin.tensor<i64[2]>
  return
}

// -----

// Only when callees are optimized does an entry point lose its repeated and unused ops.
// CHECK-LABEL:   @entry_point
// OPTIMIZED-NEXT:  %a = aten.neg(%n)
// OPTIMIZED-NEXT:  func.return %a, %a
// PLAIN-COUNT-3:   aten.neg
func.func @entry_point(%n: i64) -> (i64, i64) {
  %a = aten.neg(%n) : i64
  %b = aten.neg(%n) : i64
  %unused = aten.neg(%a) : i64
  return %a, %b : i64, i64
}
