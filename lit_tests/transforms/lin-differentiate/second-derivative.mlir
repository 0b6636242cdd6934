// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p 'script-to-lin{inputs="[dense<f32[] = 2.0>]"}' | filecheck %s

!T = !script.tensor

// A gradient has a history only if the function is not linear, which its operands do not show.
// CHECK: whether a tensor requires grad depends on the way that the call takes
builtin.module attributes {script.autograd = "enabled"} {
  func.func @forward(%x: !T) -> i1 {
    %none = script.constant none : !script.none
    %true = script.constant true : i1
    %zero = script.constant 0 : i64
    %copy = aten.clone(%x) : !T
    %leaf = aten.autograd.requires_grad_(%copy) : !T
    %y = aten.neg(%leaf) : !T
    %outputs = script.list(%y) : !script.list<tensor>
    %inputs = script.list(%leaf) : !script.list<tensor>
    %found = aten.grad(%outputs, %inputs, %none, %true, %true) : !script.list<optional<tensor>>
    %first = aten.__getitem__(%found, %zero) : !script.optional<tensor>
    %gradient = script.cast(%first) : !T
    %has_history = aten.autograd.requires_grad(%gradient) : i1
    return %has_history : i1
  }
}

// -----

!T = !script.tensor

// What any other op makes of a leaf surely has one.
// CHECK: func.func @forward
builtin.module attributes {script.autograd = "enabled"} {
  func.func @forward(%x: !T) -> i1 {
    %copy = aten.clone(%x) : !T
    %leaf = aten.autograd.requires_grad_(%copy) : !T
    %y = aten.neg(%leaf) : !T
    %has_history = aten.autograd.requires_grad(%y) : i1
    return %has_history : i1
  }
}
