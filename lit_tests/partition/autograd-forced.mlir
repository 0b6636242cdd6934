// RUN: verglas-opt %s --split-input-file -p 'script-partition{min_block_size=0}' | filecheck %s

!T = !script.tensor

builtin.module attributes {script.autograd = "enabled"} {
  // An op that the user forced is never compiled, not even in a branch that may not be taken.
  // CHECK-LABEL: @forced_in_a_branch
  // CHECK:         aten.backward(%a) {fallback = "autograd needs it on the tape"}
  func.func @forced_in_a_branch(%x: !T, %c: i1) {
    %a = aten.autograd.requires_grad_(%x) : !T
    scf.if %c {
      %b = aten.exp(%a) {fallback = "forced"} : !T
    }
    aten.backward(%a)
    return
  }

  // CHECK-LABEL: @forced_loop
  // CHECK:         aten.backward(%a) {fallback = "autograd needs it on the tape"}
  func.func @forced_loop(%x: !T, %n: i64) {
    %a = aten.autograd.requires_grad_(%x) : !T
    "scf.for"(%n, %n, %n) ({
    ^body(%i: i64):
      %b = aten.exp(%a) : !T
      scf.yield
    }) {fallback = "forced"} : (i64, i64, i64) -> ()
    aten.backward(%a)
    return
  }

  // A method may run while its caller records, although no `func.call` names it.
  // CHECK-LABEL: func.func private @Layer.forward
  // CHECK-NEXT:    aten.exp(%x) {fallback = "autograd needs it on the tape"}
  script.class @Layer { script.method "forward" = @Layer.forward }
  script.object @layer : @Layer {}
  func.func private @Layer.forward(%self: !script.object<@Layer>, %x: !T) -> !T {
    %y = aten.exp(%x) : !T
    return %y : !T
  }
  func.func @calls_a_method(%x: !T) -> !T {
    %layer = script.constant @layer : !script.object<@Layer>
    %y = script.call_method %layer["forward"](%x) : !T
    return %y : !T
  }
}

// -----

!T = !script.tensor

func.func private @callee(%x: !T) -> !T { return %x : !T }

// Without autograd, nothing ties an op to the calls around it.
// CHECK-LABEL: @between_calls
// CHECK:         script.segment
// CHECK-NEXT:      aten.sin(
func.func @between_calls(%x: !T) -> !T {
  %a = func.call @callee(%x) {fallback = "forced"} : (!T) -> !T
  %b = aten.sin(%a) : !T
  %c = func.call @callee(%b) {fallback = "forced"} : (!T) -> !T
  return %c : !T
}
