// RUN: verglas-opt %s -p 'script-partition{backend=shared-tensors min_block_size=1}' | filecheck %s

// This backend keeps aliasing, so no tie of memory holds the list's users together. A second copy
// of the list, made for `stack`, would lack the item.
// CHECK-LABEL: @list_is_written
// CHECK:         aten.append(%list, %x) {fallback = "non-tensor dependency"}
// CHECK:         aten.stack(%list) {fallback = "non-tensor dependency"}
!T = !script.tensor
func.func @list_is_written(%x: !T) -> !T {
  %list = script.list(%x) : !script.list<tensor>
  %0 = aten.append(%list, %x) : !script.list<tensor>
  %a = aten.cat(%list) : !T
  %b = aten.neg(%a) {fallback = "forced"} : !T
  %1 = aten.append(%list, %b) : !script.list<tensor>
  %c = aten.stack(%list) : !T
  return %c : !T
}
