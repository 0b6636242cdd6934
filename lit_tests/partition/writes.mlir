// RUN: verglas-opt %s --split-input-file -p 'script-partition{min_block_size=1}' | filecheck %s

!T = !script.tensor

// No value leads from the reader to the write through a view, but their order is kept.
// CHECK-LABEL: @write_after_read
// CHECK:           aten.exp
// CHECK:         aten.inverse
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.t(
// CHECK-NEXT:      aten.zero_
func.func @write_after_read(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %read = aten.inverse(%a) : !T
  %view = aten.t(%a) : !T
  %0 = aten.zero_(%view) : !T
  return %read : !T
}

// `add_` writes only its first operand, so a reader of the second joins the first segment.
// CHECK-LABEL: @only_one_operand_is_written
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp
// CHECK-NEXT:      [[B:%\w+]] = aten.sin
// CHECK-NEXT:      aten.neg([[B]])
// CHECK:         aten.add_
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.neg(%a)
func.func @only_one_operand_is_written(%x: !T) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %b = aten.sin(%x) : !T
  %0 = aten.add_(%a, %b) {fallback = "forced"} : !T
  %of_a = aten.neg(%a) : !T
  %of_b = aten.neg(%b) : !T
  return %of_a, %of_b : !T, !T
}

// CHECK-LABEL: @in_place_in_a_branch
// CHECK-NEXT:    [[A:%\w+]], %{{\w+}} = script.segment
// CHECK-NEXT:      aten.exp
// CHECK-NEXT:      aten.neg
// CHECK:         scf.if %c {
// CHECK-NEXT:      aten.uniform_([[A]]) {fallback = "forced"}
// CHECK-NEXT:      script.segment
// CHECK-NEXT:        aten.relu_([[A]])
// CHECK:         {fallback = "has fallback inside"}
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.neg([[A]])
func.func @in_place_in_a_branch(%x: !T, %c: i1) -> (!T, !T) {
  %a = aten.exp(%x) : !T
  %before = aten.neg(%a) : !T
  scf.if %c {
    %0 = aten.uniform_(%a) {fallback = "forced"} : !T
    %1 = aten.relu_(%a) : !T
  }
  %after = aten.neg(%a) : !T
  return %before, %after : !T, !T
}

// The dict is written under another name.
// CHECK-LABEL: @dict_through_an_alias
// CHECK:           script.dict
// CHECK:         aten._set_item
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.__getitem__
func.func @dict_through_an_alias(%x: !T, %y: !T, %key: i64) -> !T {
  %dict = script.dict(%key, %x) : !script.dict<int, tensor>
  %holder = script.tuple(%dict) : !script.tuple<dict<int, tensor>>
  %alias = script.unpack(%holder) : !script.dict<int, tensor>
  aten._set_item(%alias, %key, %y) {fallback = "forced"}
  %item = aten.__getitem__(%dict, %key) : !T
  return %item : !T
}

// -----

!T = !script.tensor

// The caller may pass one tensor twice, and it sees the writes that came before an exception.
// CHECK-LABEL: @arguments
// CHECK:           aten.exp(%y)
// CHECK:         aten.uniform_(%x)
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.neg(%y)
// CHECK:         script.raise
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.zero_(%x)
func.func @arguments(%x: !T, %y: !T, %message: !script.str) -> (!T, !T) {
  %before = aten.exp(%y) : !T
  %0 = aten.uniform_(%x) {fallback = "forced"} : !T
  %after = aten.neg(%y) : !T
  script.raise "builtins.ValueError"(%message) {fallback = "forced"}
  %1 = aten.zero_(%x) : !T
  return %before, %after : !T, !T
}

// -----

!T = !script.tensor

// Compiled code does not keep where a result starts in its storage.
// CHECK-LABEL: @offset_is_used
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.sin
// CHECK:         aten.exp{{.*}}"its storage offset is used"
func.func @offset_is_used(%x: !T) -> i64 {
  %a = aten.sin(%x) : !T
  %b = aten.exp(%a) : !T
  %offset = aten.storage_offset(%b) : i64
  return %offset : i64
}
