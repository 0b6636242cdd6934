// RUN: verglas-opt %s -p 'script-partition{min_block_size=0}' | filecheck %s

!T = !script.tensor

builtin.module attributes {script.autograd = "enabled"} {
  // An op that falls back takes with it all from the first use of autograd to the last.
  // CHECK-LABEL: @within
  // CHECK:         script.segment
  // CHECK-NEXT:      aten.sin
  // CHECK:         aten.autograd.requires_grad_(%{{.*}}) {fallback = "autograd needs it on the tape"}
  // CHECK-NEXT:    aten.logdet(%{{.*}}) {fallback = "unsupported"}
  // CHECK-NEXT:    aten.sum(%{{.*}}) {fallback = "autograd needs it on the tape"}
  // CHECK:         script.segment
  // CHECK-NEXT:      aten.neg
  func.func @within(%x: !T) -> !T {
    %a = aten.sin(%x) : !T
    %b = aten.autograd.requires_grad_(%a) : !T
    %c = aten.logdet(%b) : !T
    %d = aten.sum(%c) : !T
    aten.backward(%d)
    %e = aten.prim.grad(%b) : !T
    %f = aten.neg(%e) : !T
    return %f : !T
  }

  // CHECK-LABEL: @before
  // CHECK-NEXT:    aten.logdet(%x) {fallback = "unsupported"}
  // CHECK-NOT:     fallback
  func.func @before(%x: !T) -> !T {
    %a = aten.logdet(%x) : !T
    %b = aten.autograd.requires_grad_(%a) : !T
    %d = aten.sum(%b) : !T
    aten.backward(%d)
    %e = aten.prim.grad(%b) : !T
    return %e : !T
  }

  // A branch is left to the calls that take it.
  // CHECK-LABEL: @in_a_branch
  // CHECK-NOT:     fallback
  func.func @in_a_branch(%x: !T, %inverts: i1) -> !T {
    %b = aten.autograd.requires_grad_(%x) : !T
    %c = scf.if %inverts -> (!T) {
      %inverse = aten.logdet(%b) : !T
      scf.yield %inverse : !T
    } else {
      scf.yield %b : !T
    }
    %d = aten.sum(%c) : !T
    aten.backward(%d)
    %e = aten.prim.grad(%b) : !T
    return %e : !T
  }
}
