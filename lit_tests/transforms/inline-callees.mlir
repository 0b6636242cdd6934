// RUN: verglas-opt %s -p script-inline --print-debuginfo | filecheck %s

// A call in a dead branch goes before it would be inlined, so its callee keeps its ops.
// CHECK-LABEL: func.func private @never_called
// CHECK-NEXT:    aten.prim.Print
func.func private @never_called(%n: i64) {
  aten.prim.Print(%n)
  return
}
func.func private @layer(%n: i64) {
  %one = script.constant 1 : i64
  %debug = aten.lt(%one, %one) : i1
  scf.if %debug {
    func.call @never_called(%n) : (i64) -> ()
  }
  aten.prim.Print(%n) loc("layer.py":1:0)
  aten.prim.Print(%n) loc("layer.py":2:0)
  return
}

// Each op keeps its own line, and operators on constants are evaluated.
// CHECK-LABEL: func.func @forward
// CHECK-NEXT:    callsite("layer.py":1:0 at "net.py":9:0)
// CHECK-NEXT:    callsite("layer.py":2:0 at "net.py":9:0)
// CHECK-NEXT:    script.constant -1
func.func @forward(%n: i64) -> i64 {
  func.call @layer(%n) : (i64) -> () loc("net.py":9:0)
  %one = script.constant 1 : i64
  %negated = aten.neg(%one) : i64
  return %negated : i64
}

// CHECK-LABEL: func.func @lowered_is_left_alone
// CHECK-NEXT:    lin.iota
func.func @lowered_is_left_alone() {
  %unused = lin.iota(start = 0, size = 2) : !lin.tensor<i64[2]>
  return
}
