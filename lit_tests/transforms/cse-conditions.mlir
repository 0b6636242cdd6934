// RUN: verglas-opt %s --split-input-file -p script-cse | filecheck %s
// RUN: verglas-opt %s --split-input-file -p script-fold | filecheck %s --check-prefix FOLD

// CHECK: func.func private @has_no_body
func.func private @has_no_body()

// -----

!T = !script.tensor

// Only the second has a history.
// CHECK-LABEL: @grad_mode_differs
// CHECK-COUNT-2: aten.exp(%x)
builtin.module attributes {script.autograd = "enabled"} {
  func.func @grad_mode_differs(%x: !T) -> !T {
    %on = script.constant true : i1
    %off = script.constant false : i1
    aten.autograd.set_grad_enabled(%off)
    %a = aten.exp(%x) : !T
    aten.autograd.set_grad_enabled(%on)
    %b = aten.exp(%x) : !T
    %y = aten.mul(%a, %b) : !T
    return %y : !T
  }
}

// -----

!T = !script.tensor
!Optional = !script.optional<tensor>

// Folding the tuple makes a cast after the analysis, and that too names the written tensor.
// FOLD-LABEL: @written_under_a_new_name
// FOLD:         aten.linear
// FOLD:         aten.zero_
// FOLD:         aten.linear
func.func @written_under_a_new_name(%x: !T) -> !T {
  %bias = aten.exp(%x) : !T
  %tuple = script.tuple(%bias) : !script.tuple<optional<tensor>>
  %item = script.unpack(%tuple) : !Optional
  %a = aten.linear(%x, %x, %item) : !T
  %0 = aten.zero_(%bias) : !T
  %b = aten.linear(%x, %x, %item) : !T
  %y = aten.sub(%a, %b) : !T
  return %y : !T
}
