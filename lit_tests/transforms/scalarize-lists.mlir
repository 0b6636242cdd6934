// RUN: verglas-opt %s -p script-scalarize-lists | filecheck %s

!T = !script.tensor
!Ts = !script.list<tensor>

// Each reader sees the items of its own moment.
// CHECK-LABEL: @append_chain
// CHECK-NEXT:    [[SHORT:%\w+]] = script.list(%x, %y)
// CHECK-NEXT:    %short = aten.cat([[SHORT]])
// CHECK-NEXT:    [[LONG:%\w+]] = script.list(%x, %y, %short)
// CHECK-NEXT:    aten.cat([[LONG]])
func.func @append_chain(%x: !T, %y: !T) -> !T {
  %list = script.list(%x) : !Ts
  %0 = aten.append(%list, %y) : !Ts
  %short = aten.cat(%list) : !T
  %1 = aten.append(%list, %short) : !Ts
  %long = aten.cat(%list) : !T
  return %long : !T
}

// CHECK-LABEL: @items
// CHECK-NOT:     script.list
// CHECK:         [[LENGTH:%\w+]] = script.constant 2
// CHECK-NEXT:    func.return %y, %z, [[LENGTH]]
func.func @items(%x: !T, %y: !T, %z: !T) -> (!T, !T, i64) {
  %front = script.constant 0 : i64
  %back = script.constant -1 : i64
  %list = script.list(%x) : !Ts
  aten.insert(%list, %front, %y)
  %0 = aten._set_item(%list, %back, %z) : !Ts
  %first = aten.__getitem__(%list, %front) : !T
  %last = aten.__getitem__(%list, %back) : !T
  %length = aten.len(%list) : i64
  return %first, %last, %length : !T, !T, i64
}

// CHECK-LABEL: @bad_index_still_raises
// CHECK:         aten.__getitem__
func.func @bad_index_still_raises(%x: !T) -> !T {
  %list = script.list(%x) : !Ts
  %one = script.constant 1 : i64
  %item = aten.__getitem__(%list, %one) : !T
  return %item : !T
}

// CHECK-LABEL: @lists_that_stay
// CHECK:         aten.append(%conditional, %x)
// CHECK:         aten.append(%aliased, %x)
// CHECK:         aten.append(%forced, %x)
// CHECK:         aten.append(%returned, %x)
func.func @lists_that_stay(%x: !T, %c: i1) -> !Ts {
  %conditional = script.list() : !Ts
  scf.if %c {
    %0 = aten.append(%conditional, %x) : !Ts
  }
  %aliased = script.list() : !Ts
  %holder = script.tuple(%aliased) : !script.tuple<list<tensor>>
  %1 = aten.append(%aliased, %x) : !Ts
  %forced = script.list() : !Ts
  %2 = aten.append(%forced, %x) {fallback = "forced"} : !Ts
  %returned = script.list() : !Ts
  %3 = aten.append(%returned, %x) : !Ts
  return %returned : !Ts
}

// `append` gives the list itself, which is then another name for it.
// CHECK-LABEL: @result_of_append_is_used
// CHECK:         %alias = aten.append(%list, %x)
func.func @result_of_append_is_used(%x: !T) -> !T {
  %list = script.list() : !Ts
  %alias = aten.append(%list, %x) : !Ts
  %joined = aten.cat(%alias) : !T
  return %joined : !T
}

// CHECK-LABEL: @writes_apply_in_program_order
// CHECK-NEXT:    script.list(%x, %y, %z)
func.func @writes_apply_in_program_order(%x: !T, %y: !T, %z: !T) -> !T {
  %list = script.list() : !Ts
  %0 = aten.append(%list, %x) : !Ts
  %1 = aten.append(%list, %y) : !Ts
  %2 = aten.append(%list, %z) : !Ts
  %joined = aten.cat(%list) : !T
  return %joined : !T
}

// CHECK-LABEL: @reader_in_a_branch_between_writes
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      script.list(%x) :
func.func @reader_in_a_branch_between_writes(%x: !T, %y: !T, %c: i1) {
  %list = script.list() : !Ts
  %0 = aten.append(%list, %x) : !Ts
  scf.if %c {
    %joined = aten.cat(%list) : !T
  }
  %1 = aten.append(%list, %y) : !Ts
  return
}

// CHECK-LABEL: @sole_reader_is_next
// CHECK-NEXT:    %list = script.list(%x)
func.func @sole_reader_is_next(%x: !T) -> !T {
  %list = script.list(%x) : !Ts
  %joined = aten.cat(%list) : !T
  return %joined : !T
}

// CHECK-LABEL: @sole_reader_is_later
// CHECK-NEXT:    aten.neg
// CHECK-NEXT:    script.list(%x)
func.func @sole_reader_is_later(%x: !T) -> !T {
  %list = script.list(%x) : !Ts
  %between = aten.neg(%x) : !T
  %joined = aten.cat(%list) : !T
  return %joined : !T
}

// CHECK-LABEL: @index_is_unknown
// CHECK:         aten.insert(%inserted, %i, %x)
// CHECK:         aten._set_item(%stored, %i, %x)
// CHECK:         aten.__getitem__(%{{\w+}}, %i)
func.func @index_is_unknown(%x: !T, %i: i64) -> !T {
  %inserted = script.list(%x) : !Ts
  %stored = script.list(%x) : !Ts
  %read = script.list(%x) : !Ts
  aten.insert(%inserted, %i, %x)
  %0 = aten._set_item(%stored, %i, %x) : !Ts
  %item = aten.__getitem__(%read, %i) : !T
  return %item : !T
}

// CHECK-LABEL: @store_is_out_of_range
// CHECK:         aten._set_item(%beyond, %one, %x)
// CHECK:         aten._set_item(%before, %minus_two, %x)
// CHECK-NOT:     aten._set_item
func.func @store_is_out_of_range(%x: !T) {
  %one = script.constant 1 : i64
  %minus_one = script.constant -1 : i64
  %minus_two = script.constant -2 : i64
  %beyond = script.list(%x) : !Ts
  %0 = aten._set_item(%beyond, %one, %x) : !Ts
  %before = script.list(%x) : !Ts
  %1 = aten._set_item(%before, %minus_two, %x) : !Ts
  %first = script.list(%x) : !Ts
  %2 = aten._set_item(%first, %minus_one, %x) : !Ts
  return
}

// CHECK-LABEL: @write_of_another_kind
// CHECK:         aten.reverse(%list)
func.func @write_of_another_kind(%x: !T, %y: !T) {
  %list = script.list(%x, %y) : !Ts
  aten.reverse(%list)
  return
}

// CHECK-LABEL: @list_is_the_item
// CHECK-NEXT:    %list = script.list(%x)
// CHECK-NEXT:    aten.append(%lists, %list)
func.func @list_is_the_item(%x: !T, %lists: !script.list<list<tensor>>) {
  %list = script.list(%x) : !Ts
  %0 = aten.append(%lists, %list) : !script.list<list<tensor>>
  return
}

// CHECK-LABEL: @reader_is_forced
// CHECK-NEXT:    [[LIST:%\w+]] = script.list(%x, %x) {fallback = "forced"}
// CHECK-NEXT:    aten.len([[LIST]]) {fallback = "forced"}
func.func @reader_is_forced(%x: !T) -> i64 {
  %list = script.list(%x) : !Ts
  %0 = aten.append(%list, %x) : !Ts
  %length = aten.len(%list) {fallback = "forced"} : i64
  return %length : i64
}

// CHECK-LABEL: @unpacked
// CHECK-NEXT:    [[LIST:%\w+]] = script.list(%x, %y)
// CHECK-NEXT:    script.unpack([[LIST]])
func.func @unpacked(%x: !T, %y: !T) -> !T {
  %list = script.list(%x) : !Ts
  %0 = aten.append(%list, %y) : !Ts
  %first, %second = script.unpack(%list) : !T, !T
  return %second : !T
}
