// RUN: verglas-opt %s -p 'script-partition{backend=tensors-only min_block_size=1}' | filecheck %s

// In each function, `inverse` lies between two users of a value that cannot cross a boundary.
!T = !script.tensor
!Ints = !script.list<int>

// CHECK-LABEL: @chain_is_recomputed_once
// CHECK:         aten.inverse
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      [[RANK:%\w+]] = aten.dim(%x)
// CHECK-NEXT:      [[NEXT:%\w+]] = aten.neg([[RANK]])
// CHECK-NEXT:      [[SIZES:%\w+]] = script.list([[NEXT]])
// CHECK-NEXT:      aten.tile(%b, [[SIZES]])
// CHECK-NEXT:      aten.mul(%c, [[RANK]])
func.func @chain_is_recomputed_once(%x: !T) -> !T {
  %rank = aten.dim(%x) : i64
  %negated = aten.neg(%rank) : i64
  %sizes = script.list(%negated) : !Ints
  %a = aten.tile(%x, %sizes) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.tile(%b, %sizes) : !T
  %d = aten.mul(%c, %rank) : !T
  return %d : !T
}

// CHECK-LABEL: @reads_elements
// CHECK-NEXT:    aten.Int(%x) {fallback = "non-tensor dependency"}
func.func @reads_elements(%x: !T) -> !T {
  %n = aten.Int(%x) : i64
  %a = aten.add(%x, %n) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.mul(%b, %n) : !T
  return %c : !T
}

// CHECK-LABEL: @its_source_reads_elements
// CHECK:         aten.neg(%n) {fallback = "non-tensor dependency"}
func.func @its_source_reads_elements(%x: !T) -> !T {
  %n = aten.Int(%x) : i64
  %negated = aten.neg(%n) : i64
  %a = aten.add(%x, %negated) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.mul(%b, %negated) : !T
  return %c : !T
}

// CHECK-LABEL: @is_a_branch
// CHECK:         aten.mul(%b, %n) {fallback = "non-tensor dependency"}
func.func @is_a_branch(%x: !T) -> !T {
  %true = script.constant true : i1
  %one = script.constant 1 : i64
  %n = scf.if %true -> (i64) {
    scf.yield %one : i64
  } else {
    scf.yield %one : i64
  }
  %a = aten.add(%x, %n) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.mul(%b, %n) : !T
  return %c : !T
}

// A second copy of the list would lack the item.
// CHECK-LABEL: @list_is_written
// CHECK-NOT:     script.segment
// CHECK:         aten.stack(%list) {fallback =
func.func @list_is_written(%x: !T) -> !T {
  %list = script.list(%x) : !script.list<tensor>
  %0 = aten.append(%list, %x) : !script.list<tensor>
  %a = aten.cat(%list) : !T
  %b = aten.inverse(%a) : !T
  %1 = aten.append(%list, %b) : !script.list<tensor>
  %c = aten.stack(%list) : !T
  return %c : !T
}
