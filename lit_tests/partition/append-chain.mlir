// RUN: verglas-opt %s -p 'script-compile{backend=tensors-only}' | filecheck %s
// RUN: verglas-opt %s -p 'script-compile{backend=tensors-only min_block_size=1 fallback_ops="aten::cat"}' -o %t.cat.mlir
// RUN: filecheck %s --check-prefix CAT --input-file %t.cat.mlir
// RUN: verglas run %t.cat.mlir '[1.0]' | filecheck %s --check-prefix RESULT
// RUN: verglas-opt %s -p 'script-compile{backend=tensors-only min_block_size=1 fallback_ops="aten::append"}' -o %t.append.mlir
// RUN: filecheck %s --check-prefix APPEND --input-file %t.append.mlir
// RUN: verglas run %t.append.mlir '[1.0]' | filecheck %s --check-prefix RESULT
// RUN: verglas-opt %s -p 'script-compile{min_block_size=1 fallback_ops="aten::append"}' | filecheck %s --check-prefix NATIVE

!T = !script.tensor
func.func @forward(%x: !T) -> !T {
  %list = script.list(%x) : !script.list<tensor>
  %a = aten.neg(%x) : !T
  %0 = aten.append(%list, %a) : !script.list<tensor>
  %b = aten.add(%x, %x) : !T
  %1 = aten.append(%list, %b) : !script.list<tensor>
  %joined = aten.cat(%list) : !T
  %y = aten.square(%joined) : !T
  return %y : !T
}
// RESULT: float32[3] [1., 1., 4.]

// The chain and its `cat` make one segment.
// CHECK-LABEL: @forward
// CHECK-NEXT:    func.call @segment(%x)
// CHECK-NEXT:    func.return
// CHECK:         script.list(%x, %{{\w+}}, %{{\w+}})
// CHECK-NEXT:    aten.cat

// CAT-LABEL: @forward
// CAT-NEXT:    [[A:%\w+]], [[B:%\w+]] = func.call @segment(%x)
// CAT-NEXT:    [[LIST:%\w+]] = script.list(%x, [[A]], [[B]]) {fallback =
// CAT-NEXT:    aten.cat([[LIST]]) {fallback = "forced"}
// CAT-NEXT:    func.call @segment_1

// The list cannot enter a segment, so `cat` follows the appends out.
// APPEND-LABEL: @forward
// APPEND-NEXT:    [[LIST:%\w+]] = script.list(%x) {fallback = "non-tensor dependency"}
// APPEND-NEXT:    func.call @segment(%x)
// APPEND-NEXT:    aten.append([[LIST]], %{{\w+}}) {fallback = "forced"}
// APPEND-NEXT:    aten.append([[LIST]], %{{\w+}}) {fallback = "forced"}
// APPEND-NEXT:    aten.cat([[LIST]]) {fallback = "non-tensor dependency"}
// APPEND-NEXT:    func.call @segment_1

// The native backend takes the list itself, after the appends.
// NATIVE-LABEL: @forward
// NATIVE:         aten.append([[LIST:%\w+]],
// NATIVE-NEXT:    aten.append([[LIST]],
// NATIVE-NEXT:    func.call @segment_1([[LIST]])
