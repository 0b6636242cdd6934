// RUN: verglas-opt %s -p script-partition | filecheck %s
// RUN: not verglas-opt %s -p 'script-partition{min_block_size=-1}' 2>&1 | filecheck %s --check-prefix NEGATIVE

// NEGATIVE: error: min_block_size cannot be -1

// A segment must save 4. A view saves 1, an op with weights 4, and another op on tensors 2.
!T = !script.tensor

// CHECK-LABEL: @an_op_and_a_view
// CHECK:         aten.exp(%a) {fallback = "too small"}
func.func @an_op_and_a_view(%x: !T) -> !T {
  %a = aten.inverse(%x) : !T
  %b = aten.exp(%a) : !T
  %rank = aten.dim(%b) : i64
  %c = aten.unsqueeze(%b, %rank) : !T
  return %c : !T
}

// CHECK-LABEL: @an_op_and_two_views
// CHECK-NOT:     too small
func.func @an_op_and_two_views(%x: !T) -> !T {
  %a = aten.inverse(%x) : !T
  %b = aten.exp(%a) : !T
  %c = aten.t(%b) : !T
  %d = aten.t(%c) : !T
  return %d : !T
}

// CHECK-LABEL: @ops_with_weights
// CHECK-NOT:     too small
func.func @ops_with_weights(%x: !T) -> !T {
  %a = aten.linear(%x, %x) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.mm(%b, %x) : !T
  %d = aten.inverse(%c) : !T
  %e = aten.rnn_tanh_cell(%d, %x, %x, %x) : !T
  return %e : !T
}

// Any saving counts if it takes the whole function, or recurs.
// CHECK-LABEL: @whole_function
// CHECK-NEXT:    script.segment
func.func @whole_function(%x: !T) -> !T {
  %a = aten.t(%x) : !T
  return %a : !T
}

// CHECK-LABEL: @no_tensors
// CHECK-NEXT:    aten.neg(%n) {fallback = "too small"}
func.func @no_tensors(%n: i64) -> i64 {
  %m = aten.neg(%n) : i64
  return %m : i64
}

// CHECK-LABEL: @in_a_loop
// CHECK-NOT:     too small
func.func @in_a_loop(%x: !T, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %a = aten.inverse(%x) : !T
    %b = aten.t(%a) : !T
  }
  return
}

// CHECK-LABEL: @whole_branch
// CHECK:         aten.exp(%x) {fallback = "too small"}
func.func @whole_branch(%x: !T, %c: i1) {
  scf.if %c {
    %a = aten.inverse(%x) : !T
  } else {
    %b = aten.exp(%x) : !T
  }
  return
}

// What costs little goes to its user, and does not cross a boundary.
// CHECK-LABEL: @view_moves_to_its_user
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp
// CHECK-NEXT:      aten.matmul
// CHECK:         aten.inverse
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.t(%x)
func.func @view_moves_to_its_user(%x: !T) -> !T {
  %view = aten.t(%x) : !T
  %early = aten.exp(%x) : !T
  %a = aten.matmul(%x, %x) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.addmm(%b, %view, %early) : !T
  return %c : !T
}

// CHECK-LABEL: @lowered
// CHECK-NEXT:    lin.elementwise(%x, function = "neg") :
func.func @lowered(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}
