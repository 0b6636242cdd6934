// RUN: verglas-opt %s --split-input-file -p 'script-partition{backend=tensors-only min_block_size=1}' | filecheck %s

!T = !script.tensor

// An int from outside cannot enter. A constant is copied, and spreads nothing.
// CHECK-LABEL: @non_tensor_input
// CHECK:         %scaled = aten.mul(%x, %n) {fallback = "non-tensor dependency"}
// CHECK-NEXT:    %shifted = aten.add(%scaled, %two) {fallback = "forced"}
// CHECK-NEXT:    script.segment "tensors-only"
// CHECK-NEXT:      aten.div(%shifted, %two)
func.func @non_tensor_input(%x: !T, %n: i64) -> !T {
  %two = script.constant 2 : i64
  %scaled = aten.mul(%x, %n) : !T
  %shifted = aten.add(%scaled, %two) {fallback = "forced"} : !T
  %y = aten.div(%shifted, %two) : !T
  return %y : !T
}

// Fallback spreads from a user to the producer of its int, and from there to the other user.
// CHECK-LABEL: @spreads_both_ways
// CHECK-NEXT:    aten.dim(%x) {fallback = "non-tensor dependency"}
// CHECK-NEXT:    aten.add(%x, %rank) {fallback = "forced"}
// CHECK-NEXT:    aten.mul(%x, %rank) {fallback = "non-tensor dependency"}
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.sub
func.func @spreads_both_ways(%x: !T) -> !T {
  %rank = aten.dim(%x) : i64
  %a = aten.add(%x, %rank) {fallback = "forced"} : !T
  %b = aten.mul(%x, %rank) : !T
  %c = aten.sub(%a, %b) : !T
  return %c : !T
}

// CHECK-LABEL: @non_tensor_result
// CHECK-NEXT:    aten.dim(%x) {fallback = "non-tensor dependency"}
func.func @non_tensor_result(%x: !T) -> i64 {
  %rank = aten.dim(%x) : i64
  return %rank : i64
}

// CHECK-LABEL: @recomputed
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      %rank = aten.dim(%x)
// CHECK-NEXT:      aten.add(%x, %rank)
// CHECK:         aten.inverse
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      [[AGAIN:%\w+]] = aten.dim(%x)
// CHECK-NEXT:      aten.mul(%b, [[AGAIN]])
func.func @recomputed(%x: !T) -> !T {
  %rank = aten.dim(%x) : i64
  %a = aten.add(%x, %rank) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.mul(%b, %rank) : !T
  return %c : !T
}

// A list that is written is never made again without its writes.
// CHECK-LABEL: @not_recomputed
// CHECK-NOT:     script.segment
// CHECK:         aten.append(%list, %b) {fallback =
// CHECK-NEXT:    aten.stack(%list) {fallback =
func.func @not_recomputed(%x: !T) -> !T {
  %list = script.list(%x) : !script.list<tensor>
  %a = aten.cat(%list) : !T
  %b = aten.inverse(%a) : !T
  %0 = aten.append(%list, %b) : !script.list<tensor>
  %c = aten.stack(%list) : !T
  return %c : !T
}

// CHECK-LABEL: @from_an_outer_block
// CHECK:         scf.if
// CHECK-NEXT:      aten.mul(%x, %rank) {fallback = "non-tensor dependency"}
// CHECK-NEXT:      script.segment
// CHECK-NEXT:        aten.exp
func.func @from_an_outer_block(%x: !T, %c: i1) -> !T {
  %rank = aten.dim(%x) : i64
  %y = scf.if %c -> (!T) {
    %a = aten.mul(%x, %rank) : !T
    %b = aten.exp(%a) : !T
    scf.yield %b : !T
  } else {
    %d = aten.inverse(%x) : !T
    scf.yield %d : !T
  }
  return %y : !T
}

// This backend works on copies: a write is safe only if all that see it are in its segment.
// CHECK-LABEL: @local_write
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp
// CHECK-NEXT:      aten.relu_
func.func @local_write(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.relu_(%a) : !T
  return %a : !T
}

// CHECK-LABEL: @returned_view
// CHECK-NEXT:    aten.t(%x) {fallback = "writes an escaping value"}
func.func @returned_view(%x: !T) -> !T {
  %view = aten.t(%x) : !T
  return %view : !T
}

// -----

!T = !script.tensor

// CHECK-LABEL: @written_argument
// CHECK-NEXT:    aten.relu_(%x) {fallback = "writes an escaping value"}
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp(%x)
func.func @written_argument(%x: !T) -> !T {
  %0 = aten.relu_(%x) : !T
  %y = aten.exp(%x) : !T
  return %y : !T
}
