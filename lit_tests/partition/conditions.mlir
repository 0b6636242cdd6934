// RUN: verglas-opt %s -p 'script-partition{backend=tensors-only min_block_size=1}' | filecheck %s

!T = !script.tensor

// Without autograd, a callee is never on the tape.
// CHECK-LABEL: @callee
// CHECK-NEXT:    script.segment
func.func private @callee(%x: !T) -> !T {
  %y = aten.exp(%x) : !T
  return %y : !T
}
func.func @caller(%x: !T) -> !T {
  %y = func.call @callee(%x) : (!T) -> !T
  return %y : !T
}

// No backend is asked about constants.
// CHECK-LABEL: @constant_in_a_branch
// CHECK-NOT:     fallback
// CHECK:         func.return
func.func @constant_in_a_branch(%x: !T) {
  %c = aten.Bool(%x) : i1
  scf.if %c {
    %two = script.constant 2 : i64
    %y = aten.mul(%x, %two) : !T
  }
  return
}

// Only the view must stay outside, and not the op that makes its base.
// CHECK-LABEL: @returned_with_a_view
// CHECK-NEXT:    script.segment
func.func @returned_with_a_view(%x: !T) -> (!T, !T) {
  %y = aten.exp(%x) : !T
  %view = aten.t(%y) : !T
  return %y, %view : !T, !T
}

// CHECK-LABEL: @list_that_nothing_writes
// CHECK:         aten.inverse(%x) {fallback = "unsupported"}
func.func @list_that_nothing_writes(%x: !T, %n: i64) {
  %list = script.list(%x) : !script.list<tensor>
  scf.for %i = %n to %n step %n : i64 {
    %inverse = aten.inverse(%x) : !T
    %joined = aten.cat(%list) : !T
  }
  return
}

// The arms only pass the number on, which gives its op no new reason.
// CHECK-LABEL: @yields_a_number_from_outside
// CHECK-NEXT:    aten.dim(%x) {fallback = "forced"}
func.func @yields_a_number_from_outside(%x: !T, %c: i1) {
  %rank = aten.dim(%x) {fallback = "forced"} : i64
  %n = scf.if %c -> (i64) {
    scf.yield %rank : i64
  } else {
    scf.yield %rank : i64
  }
  return
}

// A branch may cost much, so it does not wait for its user.
// CHECK-LABEL: @branch_stays_early
// CHECK:         scf.if
// CHECK:         aten.inverse
func.func @branch_stays_early(%x: !T) -> !T {
  %true = script.constant true : i1
  %early = scf.if %true -> (!T) {
    %a = aten.exp(%x) : !T
    scf.yield %a : !T
  } else {
    %b = aten.cos(%x) : !T
    scf.yield %b : !T
  }
  %sine = aten.sin(%x) : !T
  %inverse = aten.inverse(%sine) : !T
  %y = aten.add(%inverse, %early) : !T
  return %y : !T
}
