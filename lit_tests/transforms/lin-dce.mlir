// RUN: verglas-opt %s -p lin-dce | filecheck %s

// CHECK-LABEL: @unused
// CHECK-NEXT:    func.return
func.func @unused(%x: !lin.tensor<f32[4]>, %n: i64, %c: i1) {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[4]>
  %m = arith.addi %n, %n : i64
  lin.bind_size(%m, symbol = n0)
  scf.if %c {
    %b = lin.iota(start = 0, size = n0) : !lin.tensor<i64[n0]>
  }
  return
}

// CHECK-LABEL: @may_raise
// CHECK-NEXT:    lin.gather
// CHECK-NEXT:    lin.scatter
// CHECK-NEXT:    "quot"
// CHECK-NEXT:    lin.check
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      cf.assert
func.func @may_raise(%i: !lin.tensor<i64[4]>, %mask: !lin.tensor<i1[4]>, %c: i1, %d: i1) {
  %a = lin.gather(%i, %i) : !lin.tensor<i64[4]>
  %b = lin.scatter(%i, %i, %i, combine = "set") : !lin.tensor<i64[4]>
  %q = lin.elementwise(%i, %i, function = "quot") : !lin.tensor<i64[4]>
  %k = lin.check(%i, %mask, message = "no") : !lin.tensor<i64[4]>
  scf.if %c {
    %unused = lin.elementwise(%i, function = "neg") : !lin.tensor<i64[4]>
    cf.assert %d, "no"
  }
  return
}

// Only the first is known to stay within bounds.
// CHECK-LABEL: @constant_indices
// CHECK-NOT:     %within =
// CHECK:         %beyond = lin.gather
// CHECK-NEXT:    %negative = lin.gather
// CHECK-NEXT:    %of_any_size = lin.gather
func.func @constant_indices(%x: !lin.tensor<f32[2, 1]>, %y: !lin.tensor<f32[n0, 1]>) {
  %minus_one = lin.constant(value = dense<i64[] = -1>) : !lin.tensor<i64[]>
  %zero = lin.constant(value = dense<i64[] = 0>) : !lin.tensor<i64[]>
  %one = lin.constant(value = dense<i64[] = 1>) : !lin.tensor<i64[]>
  %within = lin.gather(%x, %one, %zero) : !lin.tensor<f32[]>
  %beyond = lin.gather(%x, %zero, %one) : !lin.tensor<f32[]>
  %negative = lin.gather(%x, %minus_one, %zero) : !lin.tensor<f32[]>
  %of_any_size = lin.gather(%y, %zero, %zero) : !lin.tensor<f32[]>
  return
}

// One symbol is needed by a property, and one by a type.
// CHECK-LABEL: @symbols
// CHECK-NEXT:    symbol = n0
// CHECK-NEXT:    symbol = n2
// CHECK-NEXT:    lin.iota
func.func @symbols(%n: i64) -> !lin.tensor<i64[?]> {
  lin.bind_size(%n, symbol = n0)
  lin.bind_size(%n, symbol = n1)
  lin.bind_size(%n, symbol = n2)
  %a = lin.iota(start = n0, size = n2) : !lin.tensor<i64[n2]>
  %b = lin.match(%a) : !lin.tensor<i64[?]>
  return %b : !lin.tensor<i64[?]>
}

// CHECK-LABEL: @branch
// CHECK-NEXT:    scf.if %c -> (!lin.tensor<f32[4]>) {
// CHECK-NEXT:      scf.yield %x :
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %y :
func.func @branch(%x: !lin.tensor<f32[4]>, %y: !lin.tensor<f32[4]>, %c: i1) -> !lin.tensor<f32[4]> {
  %unused, %used = scf.if %c -> (!lin.tensor<f32[4]>, !lin.tensor<f32[4]>) {
    %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[4]>
    scf.yield %a, %x : !lin.tensor<f32[4]>, !lin.tensor<f32[4]>
  } else {
    scf.yield %x, %y : !lin.tensor<f32[4]>, !lin.tensor<f32[4]>
  }
  return %used : !lin.tensor<f32[4]>
}

// %b only feeds itself. %c is no result, but later turns need it.
// CHECK-LABEL: @counted
// CHECK-NEXT:    iter_args(%a = %x, %c = %x)
// CHECK-NEXT:      %sum = lin.elementwise
// CHECK-NEXT:      scf.yield %sum, %a :
func.func @counted(%x: !lin.tensor<f32[4]>, %n: i64) -> !lin.tensor<f32[4]> {
  %r:3 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %x, %c = %x) -> (!lin.tensor<f32[4]>, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>) : i64 {
    %sum = lin.elementwise(%a, %c, function = "add") : !lin.tensor<f32[4]>
    %own = lin.elementwise(%b, function = "neg") : !lin.tensor<f32[4]>
    scf.yield %sum, %own, %a : !lin.tensor<f32[4]>, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>
  }
  return %r#0 : !lin.tensor<f32[4]>
}

// The counter steers the loop, so it stays.
// CHECK-LABEL: @conditional
// CHECK-NEXT:    scf.while (%i = %n, %a = %x) :
// CHECK:           scf.condition(%more) %i, %a :
// CHECK-NOT:       "abs"
// CHECK:           scf.yield %next, %negated :
func.func @conditional(%x: !lin.tensor<f32[4]>, %n: i64, %end: i64) -> !lin.tensor<f32[4]> {
  %r:3 = scf.while (%i = %n, %a = %x, %b = %x) : (i64, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>) -> (i64, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>) {
    %more = arith.cmpi slt, %i, %end : i64
    scf.condition(%more) %i, %a, %b : i64, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>
  } do {
  ^body(%j: i64, %c: !lin.tensor<f32[4]>, %d: !lin.tensor<f32[4]>):
    %next = arith.addi %j, %n : i64
    %negated = lin.elementwise(%c, function = "neg") : !lin.tensor<f32[4]>
    %own = lin.elementwise(%d, function = "abs") : !lin.tensor<f32[4]>
    scf.yield %next, %negated, %own : i64, !lin.tensor<f32[4]>, !lin.tensor<f32[4]>
  }
  return %r#1 : !lin.tensor<f32[4]>
}

// CHECK-LABEL: @not_lowered
// CHECK-NEXT:    arith.addi
func.func @not_lowered(%n: i64) {
  %m = arith.addi %n, %n : i64
  return
}

// The counter is no carried value, and each bound is needed.
// CHECK-LABEL: @bounds_and_counter
// CHECK-COUNT-3: arith.constant
// CHECK-NEXT:    scf.for %i = %from to %to step %step : i64 {
// CHECK-NEXT:      arith.cmpi
func.func @bounds_and_counter(%x: !lin.tensor<f32[4]>) {
  %from = arith.constant 0 : i64
  %to = arith.constant 9 : i64
  %step = arith.constant 2 : i64
  %first = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[4]>
  %unused = scf.for %i = %from to %to step %step iter_args(%a = %first) -> (!lin.tensor<f32[4]>) : i64 {
    %is_less = arith.cmpi slt, %i, %to : i64
    cf.assert %is_less, "no"
    scf.yield %a : !lin.tensor<f32[4]>
  }
  return
}

ml_program.global private mutable @state(dense<0> : tensor<i64>) : tensor<i64>

// CHECK-LABEL: @globals
// CHECK-NEXT:    ml_program.global_store
func.func @globals(%x: !lin.tensor<f32[4]>, %new: tensor<i64>) {
  %unused = ml_program.global_load @state : tensor<i64>
  ml_program.global_store @state = %new : tensor<i64>
  return
}

// CHECK-LABEL: @unused_branch_yields_its_own_op
// CHECK-NEXT:    func.return
func.func @unused_branch_yields_its_own_op(%x: !lin.tensor<f32[4]>, %c: i1) {
  %unused = scf.if %c -> (!lin.tensor<f32[4]>) {
    %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[4]>
    scf.yield %a : !lin.tensor<f32[4]>
  } else {
    scf.yield %x : !lin.tensor<f32[4]>
  }
  return
}
