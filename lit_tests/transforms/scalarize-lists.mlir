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
