// RUN: verglas-opt %s -p 'script-partition{min_block_size=0}' | filecheck %s
// RUN: verglas-opt %s -p 'script-partition{backend=with-effects min_block_size=0}' | filecheck %s --check-prefix TENSORS

!T = !script.tensor

builtin.module attributes {script.autograd = "enabled"} {
  // CHECK-LABEL: @constant_within
  // CHECK-NOT:     fallback
  func.func @constant_within(%x: !T) {
    %a = aten.autograd.requires_grad_(%x) : !T
    %two = script.constant 2 : i64
    %b = aten.mul(%a, %two) : !T
    aten.backward(%b)
    return
  }

  // The last op of the span is cheap, but does not move on to the ops that follow it.
  // CHECK-LABEL: @ends_in_a_cheap_op
  // CHECK-NOT:     on the tape
  // CHECK:         func.return
  func.func @ends_in_a_cheap_op(%x: !T) -> !T {
    %a = aten.autograd.requires_grad_(%x) : !T
    %b = aten.exp(%a) : !T
    aten.backward(%b)
    %list = script.list(%b) {fallback = "forced"} : !script.list<tensor>
    %y = aten.cat(%list) : !T
    return %y : !T
  }

  // A number that cannot cross is not computed again if its op has an effect.
  // TENSORS-LABEL: @used_in_a_later_segment
  // TENSORS:         aten.autograd.is_grad_enabled() {fallback = "non-tensor dependency"}
  func.func @used_in_a_later_segment(%x: !T) -> !T {
    %a = aten.autograd.requires_grad_(%x) : !T
    %b = aten.exp(%a) : !T
    %enabled = aten.autograd.is_grad_enabled() : i1
    %inverse = aten.inverse(%b) : !T
    %y = aten.mul(%inverse, %enabled) : !T
    return %y : !T
  }
}
