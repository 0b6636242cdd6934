// RUN: ROUNDTRIP

// The operands' types choose the overload, and so the result's type.
func.func @overloads(%x: !script.tensor, %n: i64, %f: f64, %s: !script.str, %list: !script.list<int>) {
  %tensors = aten.add(%x, %x) : !script.tensor
  %scalar = aten.add(%x, %f) : !script.tensor
  %ints = aten.add(%n, %n) : i64
  %mixed = aten.add(%n, %f) : f64
  %strings = aten.add(%s, %s) : !script.str
  %lists = aten.add(%list, %list) : !script.list<int>
  func.return
}
// CHECK:      func.func @overloads(%x: !script.tensor, %n: i64, %f: f64, %s: !script.str, %list: !script.list<int>) {
// CHECK-NEXT:   %tensors = aten.add(%x, %x) : !script.tensor
// CHECK-NEXT:   %scalar = aten.add(%x, %f) : !script.tensor
// CHECK-NEXT:   %ints = aten.add(%n, %n) : i64
// CHECK-NEXT:   %mixed = aten.add(%n, %f) : f64
// CHECK-NEXT:   %strings = aten.add(%s, %s) : !script.str
// CHECK-NEXT:   %lists = aten.add(%list, %list) : !script.list<int>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @forms(%x: !script.tensor, %n: i64, %list: !script.list<int>) {
  %named = aten.add(%x, %x, alpha = %n) : !script.tensor
  %in_place = aten.add_(%x, %x) : !script.tensor
  %out = aten.add(%x, %x, out = %named) : !script.tensor
  %values, %indices = aten.max(%x, %n) : !script.tensor, !script.tensor
  aten.clear(%list)
  %dtype = aten.prim.dtype(%x) : i64
  %marked = aten.relu(%x) {fallback = "forced"} : !script.tensor
  func.return
}
// CHECK:      func.func @forms(%x: !script.tensor, %n: i64, %list: !script.list<int>) {
// CHECK-NEXT:   %named = aten.add(%x, %x, alpha = %n) : !script.tensor
// CHECK-NEXT:   %in_place = aten.add_(%x, %x) : !script.tensor
// CHECK-NEXT:   %out = aten.add(%x, %x, out = %named) : !script.tensor
// CHECK-NEXT:   %values, %indices = aten.max(%x, %n) : !script.tensor, !script.tensor
// CHECK-NEXT:   aten.clear(%list)
// CHECK-NEXT:   %dtype = aten.prim.dtype(%x) : i64
// CHECK-NEXT:   %marked = aten.relu(%x) {fallback = "forced"} : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
