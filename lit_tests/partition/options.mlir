// RUN: verglas-opt %s -p 'script-partition{min_block_size=0}' | filecheck %s --check-prefix ZERO
// RUN: verglas-opt %s -p 'script-partition{min_block_size=3}' | filecheck %s --check-prefix THREE
// RUN: not verglas-opt %s -p 'script-partition{min_block_size=3 require_full_compilation=true}' 2>&1 | filecheck %s --check-prefix FULL
// RUN: verglas-opt %s -p 'script-partition{min_block_size=0},script-outline,script-partition{min_block_size=0}' | filecheck %s --check-prefix AGAIN
// RUN: verglas-opt %s -p 'script-force-fallback{ops=exp},script-force-fallback{ops=mul}' | filecheck %s --check-prefix FORCED

// Only the causes are listed, and not the loop around them.
// FULL:     error: the model cannot be fully compiled:
// FULL-NOT: has fallback inside
// FULL:     aten::mul (too small)
// FULL-NOT: has fallback inside

// What is outlined is a segment already.
// AGAIN:     func.func private @segment
// AGAIN-NOT: script.segment

!T = !script.tensor

// A constant does not count as an op.
// THREE-LABEL: @two_ops
// THREE:         aten.mul(%x, %two) {fallback = "too small"}
// FORCED:        aten.mul(%x, %two) {fallback = "forced"}
func.func @two_ops(%x: !T, %c: i1) {
  scf.if %c {
    %two = script.constant 2 : i64
    %y = aten.mul(%x, %two) : !T
  }
  return
}

// With a size of zero, the user wants all compiled that can be, whatever it costs.
// ZERO-LABEL: @growing_list
// ZERO-NOT:     escaping
// FORCED:       aten.exp(%noise) {fallback = "forced"}
func.func @growing_list(%x: !T, %n: i64) {
  %list = script.list() : !script.list<tensor>
  scf.for %i = %n to %n step %n : i64 {
    %noise = aten.poisson(%x) : !T
    %y = aten.exp(%noise) : !T
    %0 = aten.append(%list, %y) : !script.list<tensor>
  }
  return
}
