// RUN: verglas-opt %s --split-input-file -p test-refuse | filecheck %s

!T = !script.tensor

// The segment is known to be called, so even one op is worth compiling. Its caller is left alone.
// CHECK-LABEL: @caller
// CHECK-NEXT:    aten.matmul(%x, %x) :
// CHECK-LABEL: func.func private @one_op
// CHECK-NEXT:    func.call @segment(%x)
// CHECK-NEXT:    aten.sin({{.*}}fallback = "it was refused"
func.func @caller(%x: !T) -> !T {
  %a = aten.matmul(%x, %x) : !T
  %y = func.call @one_op(%a) : (!T) -> !T
  return %y : !T
}
func.func private @one_op(%x: !T) -> !T attributes {script.backend = "native"} {
  %a = aten.exp(%x) : !T
  %y = aten.sin(%a) {refused} : !T
  return %y : !T
}

// -----

!T = !script.tensor

// A terminator cannot be left to the interpreter alone, so its loop is.
// CHECK-LABEL: func.func private @terminator
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      func.call @segment(
// CHECK:         } {fallback = "it was refused"}
func.func @caller(%x: !T, %n: i64) {
  %y = func.call @terminator(%x, %n) : (!T, i64) -> !T
  return
}
func.func private @terminator(%x: !T, %n: i64) -> !T attributes {script.backend = "native"} {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.exp(%a) : !T
    scf.yield {refused} %b : !T
  }
  return %y : !T
}

// -----

!T = !script.tensor

// A segment holds a whole span, so no caller records while the ops before that run.
// CHECK-LABEL: func.func private @differentiates
// CHECK-NEXT:    func.call @segment(%x)
// CHECK-NEXT:    aten.autograd.requires_grad_({{.*}}) {fallback = "autograd needs it on the tape"}
builtin.module attributes {script.autograd = "enabled"} {
  func.func @caller(%x: !T) {
    func.call @differentiates(%x) : (!T) -> ()
    return
  }
  func.func private @differentiates(%x: !T) attributes {script.backend = "native"} {
    %a = aten.exp(%x) : !T
    %b = aten.autograd.requires_grad_(%a) : !T
    %c = aten.sum(%b) {refused} : !T
    aten.backward(%c)
    return
  }
}
