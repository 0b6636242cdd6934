// RUN: verglas-opt %s --split-input-file -p 'script-partition{backend=tensors-only min_block_size=1}' | filecheck %s

// This backend works on copies, so all that touch written memory are in one segment or in none.
!T = !script.tensor

// A segment would write to its own copy of `%a`, and the view would not see it.
// CHECK-LABEL: @write_in_a_later_segment
// CHECK-NEXT:    aten.exp(%x) {fallback = "writes an escaping value"}
// CHECK-NEXT:    aten.t(%a) {fallback = "writes an escaping value"}
// CHECK:         aten.add_(%a, %b) {fallback = "writes an escaping value"}
func.func @write_in_a_later_segment(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %view = aten.t(%a) : !T
  %c = aten.neg(%a) : !T
  %b = aten.inverse(%c) : !T
  %0 = aten.add_(%a, %b) : !T
  %y = aten.sin(%view) : !T
  return %y : !T
}

// CHECK-LABEL: @write_in_the_interpreter
// CHECK:         aten.t(%a) {fallback = "writes an escaping value"}
func.func @write_in_the_interpreter(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %view = aten.t(%a) : !T
  %0 = aten.zero_(%a) {fallback = "forced"} : !T
  %y = aten.sin(%view) : !T
  return %y : !T
}

// CHECK-LABEL: @memory_of_an_outer_block
// CHECK:         scf.if
// CHECK-NEXT:      aten.relu_(%a) {fallback = "writes an escaping value"}
func.func @memory_of_an_outer_block(%x: !T, %c: i1) -> !T {
  %a = aten.exp(%x) : !T
  scf.if %c {
    %0 = aten.relu_(%a) : !T
  }
  return %a : !T
}

// CHECK-LABEL: @memory_leaves_its_block
// CHECK:         scf.if
// CHECK-NEXT:      aten.exp(%x) {fallback = "writes an escaping value"}
func.func @memory_leaves_its_block(%x: !T, %c: i1) {
  %y = scf.if %c -> (!T) {
    %a = aten.exp(%x) : !T
    %0 = aten.relu_(%a) : !T
    scf.yield %a : !T
  } else {
    %b = aten.sin(%x) : !T
    scf.yield %b : !T
  }
  return
}

// CHECK-LABEL: @written_memory_is_one_of_two_results
// CHECK-NEXT:    aten.exp(%x) {fallback = "writes an escaping value"}
func.func @written_memory_is_one_of_two_results(%x: !T) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %0 = aten.relu_(%a) : !T
  return %a, %x : !T, !T
}

// CHECK-LABEL: @view_is_returned_with_its_base
// CHECK:         aten.t(%a) {fallback = "writes an escaping value"}
func.func @view_is_returned_with_its_base(%x: !T) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %view = aten.t(%a) : !T
  return %a, %view : !T, !T
}

// -----

!T = !script.tensor

// CHECK-LABEL: @views_that_may_be_copies
// CHECK-NOT:     fallback
// CHECK:         func.return
func.func @views_that_may_be_copies(%x: !T) -> !T {
  %of_an_argument = aten.t(%x) : !T
  %a = aten.exp(%of_an_argument) : !T
  %returned_alone = aten.t(%a) : !T
  return %returned_alone : !T
}

// -----

!T = !script.tensor

// CHECK-LABEL: @view_of_a_written_argument
// CHECK-NEXT:    aten.t(%x) {fallback = "writes an escaping value"}
func.func @view_of_a_written_argument(%x: !T) -> !T {
  %view = aten.t(%x) : !T
  %0 = aten.zero_(%x) : !T
  %y = aten.exp(%view) : !T
  return %y : !T
}

// -----

!T = !script.tensor

// CHECK-LABEL: @writes_an_argument_and_gives_nothing
// CHECK:         {fallback = "writes an escaping value"}
func.func @writes_an_argument_and_gives_nothing(%list: !script.list<tensor>) {
  aten.clear(%list)
  return
}
