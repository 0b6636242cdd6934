// RUN: verglas-opt %s -p script-partition | filecheck %s --check-prefix COST
// RUN: verglas-opt %s -p 'script-partition{min_block_size=2}' | filecheck %s --check-prefix TWO
// RUN: verglas-opt %s -p 'script-partition{backend=tensors-only min_block_size=3}' | filecheck %s --check-prefix THREE
// RUN: not verglas-opt %s -p 'script-partition{require_full_compilation=true}' 2>&1 | filecheck %s --check-prefix FULL

!T = !script.tensor

// By default one product is worth a segment, and two views are not.
// COST-LABEL: @small
// COST:           aten.matmul(%x, %x) :
// COST:         aten.t(%b) {fallback = "too small"}
// COST-NEXT:    aten.squeeze(%c) {fallback = "too small"}
// TWO-LABEL: @small
// TWO-NEXT:    aten.matmul(%x, %x) {fallback = "too small"}
// TWO:         script.segment
// TWO-NEXT:      aten.t(%b) :
// FULL:      error: the model cannot be fully compiled:
// FULL-NEXT:   aten::inverse (unsupported) at {{.*}}block-size.mlir:[[# @LINE + 3]]
func.func @small(%x: !T) -> !T {
  %a = aten.matmul(%x, %x) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.t(%b) : !T
  %d = aten.squeeze(%c) : !T
  return %d : !T
}

// The second segment is too small. That takes `dim` out of the first, which is then too small too.
// THREE-LABEL: @until_stable
// THREE-NOT:     script.segment
// THREE:         aten.exp(%x) {fallback = "too small"}
// FULL-NEXT:   aten::inverse (unsupported) at {{.*}}block-size.mlir:[[# @LINE + 5]]
func.func @until_stable(%x: !T) -> !T {
  %rank = aten.dim(%x) : i64
  %a = aten.exp(%x) : !T
  %b = aten.add(%a, %rank) : !T
  %c = aten.inverse(%b) : !T
  %d = aten.mul(%c, %rank) : !T
  return %d : !T
}
