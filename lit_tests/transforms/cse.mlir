// RUN: verglas-opt %s --split-input-file -p script-cse | filecheck %s

!T = !script.tensor

// Constants are pooled by their bits and type, also out of regions.
// CHECK-LABEL: @constants
// CHECK-NEXT:    %zero = script.constant 0.0
// CHECK-NEXT:    %negative = script.constant -0.0
// CHECK-NEXT:    %inner = script.constant 1.0
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      scf.yield %inner
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %zero
func.func @constants(%c: i1) -> (f64, f64) {
  %zero = script.constant 0.0 : f64
  %negative = script.constant -0.0 : f64
  %chosen = scf.if %c -> (f64) {
    %inner = script.constant 1.0 : f64
    scf.yield %inner : f64
  } else {
    %again = script.constant 0.0 : f64
    scf.yield %again : f64
  }
  return %negative, %chosen : f64, f64
}

// CHECK-LABEL: @equal
// CHECK:         aten.add(%a, %a)
func.func @equal(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  %sum = aten.add(%a, %b) : !T
  return %sum : !T
}

// The caller may write to one of them.
// CHECK-LABEL: @returned
// CHECK:         func.return %a, %b
func.func @returned(%x: !T) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  return %a, %b : !T, !T
}

// CHECK-LABEL: @result_is_written
// CHECK:         aten.add_(%a, %b)
func.func @result_is_written(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.exp(%x) : !T
  %sum = aten.add_(%a, %b) : !T
  %product = aten.mul(%sum, %b) : !T
  return %product : !T
}

// CHECK-LABEL: @random
// CHECK:         aten.add(%a, %b)
func.func @random(%x: !T) -> !T {
  %a = aten.rand_like(%x) : !T
  %b = aten.rand_like(%x) : !T
  %sum = aten.add(%a, %b) : !T
  return %sum : !T
}

// CHECK-LABEL: @sibling_blocks
// CHECK:         scf.yield %a
// CHECK:         scf.yield %b
func.func @sibling_blocks(%c: i1, %n: i64) -> i64 {
  %chosen = scf.if %c -> (i64) {
    %a = aten.neg(%n) : i64
    scf.yield %a : i64
  } else {
    %b = aten.neg(%n) : i64
    scf.yield %b : i64
  }
  return %chosen : i64
}

// -----

!T = !script.tensor

// The caller may pass one tensor as both arguments. No write changes a rank, though.
// CHECK-LABEL: @operand_is_written
// CHECK:         aten.add(%a, %b)
// CHECK-NEXT:    func.return %sum, %rank, %rank
func.func @operand_is_written(%x: !T, %y: !T) -> (!T, i64, i64) {
  %a = aten.exp(%x) : !T
  %rank = aten.dim(%x) : i64
  %written = aten.zero_(%y) : !T
  %b = aten.exp(%x) : !T
  %again = aten.dim(%x) : i64
  %sum = aten.add(%a, %b) : !T
  return %sum, %rank, %again : !T, i64, i64
}

// A number that is read from a tensor is no fact about its shape.
// CHECK-LABEL: @element_is_written
// CHECK:         func.return %before, %after
func.func @element_is_written(%x: !T) -> (i64, i64) {
  %before = aten.Int(%x) : i64
  %written = aten.zero_(%x) : !T
  %after = aten.Int(%x) : i64
  return %before, %after : i64, i64
}

// -----

!T = !script.tensor

// CHECK-LABEL: @keywords_differ
// CHECK:         aten.add(%floor, %ceiling)
func.func @keywords_differ(%x: !T, %n: i64) -> !T {
  %floor = aten.clamp(%x, min = %n) : !T
  %ceiling = aten.clamp(%x, max = %n) : !T
  %sum = aten.add(%floor, %ceiling) : !T
  return %sum : !T
}

// CHECK-LABEL: @operators_or_operands_differ
// CHECK:         func.return %difference, %sum, %reversed
func.func @operators_or_operands_differ(%m: i64, %n: i64) -> (i64, i64, i64) {
  %difference = aten.sub(%m, %n) : i64
  %sum = aten.add(%m, %n) : i64
  %reversed = aten.sub(%n, %m) : i64
  return %difference, %sum, %reversed : i64, i64, i64
}

// CHECK-LABEL: @types_differ
// CHECK:         script.tuple(%none, %no_int, %optional, %any)
func.func @types_differ(%n: i64) {
  %none = script.constant none : !script.none
  %no_int = script.constant none : !script.optional<int>
  %optional = script.cast(%n) : !script.optional<int>
  %any = script.cast(%n) : !script.any
  %all = script.tuple(%none, %no_int, %optional, %any) : !script.tuple<none, optional<int>, optional<int>, any>
  return
}

// CHECK-LABEL: @one_is_forced
// CHECK:         func.return %free, %forced
func.func @one_is_forced(%n: i64) -> (i64, i64) {
  %free = aten.neg(%n) : i64
  %forced = aten.neg(%n) {fallback = "forced"} : i64
  return %free, %forced : i64, i64
}

// CHECK-LABEL: @effect
// CHECK-COUNT-2: aten.prim.Print
func.func @effect(%n: i64) {
  aten.prim.Print(%n)
  aten.prim.Print(%n)
  return
}

// CHECK-LABEL: @only_the_later_is_returned
// CHECK:         func.return %later
func.func @only_the_later_is_returned(%x: !T) -> !T {
  %earlier = aten.exp(%x) : !T
  %later = aten.exp(%x) : !T
  return %later : !T
}

// CHECK-LABEL: @outer_block_serves_inner
// CHECK:         aten.prim.Print(%outer)
func.func @outer_block_serves_inner(%c: i1, %n: i64) {
  %outer = script.cast(%n) : !script.optional<int>
  scf.if %c {
    %inner = script.cast(%n) : !script.optional<int>
    aten.prim.Print(%inner)
  }
  return
}

// CHECK-LABEL: @inner_block_does_not_serve_outer
// CHECK:         func.return %outer, %outer
func.func @inner_block_does_not_serve_outer(%c: i1, %n: i64) -> (i64, i64) {
  scf.if %c {
    %inner = aten.neg(%n) : i64
  }
  %outer = aten.neg(%n) : i64
  %again = aten.neg(%n) : i64
  return %outer, %again : i64, i64
}

// No entry point reaches this, so nothing is known of its tensors.
// CHECK-LABEL: @without_alias_facts
// CHECK:         aten.prim.Print(%rank_again, %reads_again, %makes_again)
func.func private @without_alias_facts(%x: !T, %n: i64) {
  %rank = aten.dim(%x) : i64
  %reads = aten.Int(%x) : i64
  %makes = aten.arange(%n) : !T
  %rank_again = aten.dim(%x) : i64
  %reads_again = aten.Int(%x) : i64
  %makes_again = aten.arange(%n) : !T
  aten.prim.Print(%rank_again, %reads_again, %makes_again)
  return
}
