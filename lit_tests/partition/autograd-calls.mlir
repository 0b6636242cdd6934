// RUN: verglas-opt %s -p 'script-partition{min_block_size=0}' | filecheck %s

!T = !script.tensor

builtin.module attributes {script.autograd = "enabled"} {
  // A callee may run while its caller records, whether or not the user can call it too.
  // CHECK-LABEL: @private
  // CHECK-NEXT:    aten.exp(%x) {fallback = "autograd needs it on the tape"}
  func.func private @private(%x: !T) -> !T {
    %y = aten.exp(%x) : !T
    return %y : !T
  }

  // CHECK-LABEL: @public
  // CHECK-NEXT:    aten.exp(%x) {fallback = "autograd needs it on the tape"}
  func.func @public(%x: !T) -> !T {
    %y = aten.exp(%x) : !T
    return %y : !T
  }

  // A callee may use autograd itself, so what lies between two calls is on the tape.
  // CHECK-LABEL: @caller
  // CHECK:         aten.sin(%a) {fallback = "autograd needs it on the tape"}
  func.func @caller(%x: !T) -> !T {
    %a = func.call @private(%x) {fallback = "forced"} : (!T) -> !T
    %b = aten.sin(%a) : !T
    %c = func.call @public(%b) : (!T) -> !T
    return %c : !T
  }

  // CHECK-LABEL: @without_autograd
  // CHECK-NEXT:    script.segment
  func.func @without_autograd(%x: !T) -> !T {
    %y = aten.exp(%x) : !T
    return %y : !T
  }

  // Only a branch can be left to the calls that take it, also within a loop.
  // CHECK-LABEL: @branch_in_a_loop
  // CHECK-NOT:     fallback
  func.func @branch_in_a_loop(%x: !T, %c: i1, %n: i64) {
    %a = aten.autograd.requires_grad_(%x) : !T
    scf.for %i = %n to %n step %n : i64 {
      scf.if %c {
        %logdet = aten.logdet(%a) : !T
      }
    }
    aten.backward(%a)
    return
  }

  // CHECK-LABEL: @no_branch_in_the_loop
  // CHECK:         aten.backward(%a) {fallback = "autograd needs it on the tape"}
  func.func @no_branch_in_the_loop(%x: !T, %n: i64) {
    %a = aten.autograd.requires_grad_(%x) : !T
    scf.for %i = %n to %n step %n : i64 {
      %logdet = aten.logdet(%a) : !T
    }
    aten.backward(%a)
    return
  }
}
