// RUN: verglas-opt %s -p lin-canonicalize,lin-dce | filecheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT:    func.return %x :
func.func @identities(%x: !lin.tensor<f32[n0, 3]>, %y: !lin.tensor<f32[n0, 3]>, %none: !lin.tensor<f32[0, 3]>, %fill: !lin.tensor<f32[]>) -> !lin.tensor<f32[n0, 3]> {
  %a = lin.reshape(%x, shape = [n0, 3]) : !lin.tensor<f32[n0, 3]>
  %b = lin.broadcast(%a, shape = [n0, 3]) : !lin.tensor<f32[n0, 3]>
  %c = lin.cast(%b, dtype = f32) : !lin.tensor<f32[n0, 3]>
  %d = lin.pad(%c, %fill, low = [0, 0], high = [0, 0]) : !lin.tensor<f32[n0, 3]>
  %e = lin.concat(%none, %d, axis = 0) : !lin.tensor<f32[n0, 3]>
  %f = lin.permute(%e, axes = [0, 1]) : !lin.tensor<f32[n0, 3]>
  %g = lin.slice(%f, starts = [0, 0], sizes = [n0, 3], steps = [1, 1]) : !lin.tensor<f32[n0, 3]>
  %h = lin.update_slice(%y, %g, starts = [0, 0], steps = [1, 1]) : !lin.tensor<f32[n0, 3]>
  return %h : !lin.tensor<f32[n0, 3]>
}

// The type is the same, and the elements move.
// CHECK-LABEL: @not_identities
// CHECK-NEXT:    %a = lin.permute(%x,
// CHECK-NEXT:    %b = lin.slice(%a,
// CHECK-NEXT:    %c = lin.update_slice(%x, %b,
// CHECK-NEXT:    func.return %c
func.func @not_identities(%x: !lin.tensor<f32[3, 3]>) -> !lin.tensor<f32[3, 3]> {
  %a = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[3, 3]>
  %b = lin.slice(%a, starts = [2, 0], sizes = [3, 3], steps = [-1, 1]) : !lin.tensor<f32[3, 3]>
  %c = lin.update_slice(%x, %b, starts = [0, 2], steps = [1, -1]) : !lin.tensor<f32[3, 3]>
  return %c : !lin.tensor<f32[3, 3]>
}

// CHECK-LABEL: @folded
// CHECK-NEXT:    lin.constant(value = dense<i64[2] = [9, 16]>)
// CHECK-NEXT:    func.return
func.func @folded() -> !lin.tensor<i64[2]> {
  %a = lin.iota(start = 3, size = 2) : !lin.tensor<i64[2]>
  %b = lin.elementwise(%a, %a, function = "mul") : !lin.tensor<i64[2]>
  return %b : !lin.tensor<i64[2]>
}

// It would raise, be large, or depend on a symbol.
// CHECK-LABEL: @not_folded
// CHECK:         lin.elementwise(%zero, %zero, function = "quot")
// CHECK-NEXT:    lin.iota(start = 0, size = 100000)
// CHECK-NEXT:    lin.iota(start = n0, size = 2)
func.func @not_folded(%x: !lin.tensor<f32[n0]>) -> (!lin.tensor<i64[]>, !lin.tensor<i64[100000]>, !lin.tensor<i64[2]>) {
  %zero = lin.constant(value = dense<i64[] = [0]>) : !lin.tensor<i64[]>
  %a = lin.elementwise(%zero, %zero, function = "quot") : !lin.tensor<i64[]>
  %b = lin.iota(start = 0, size = 100000) : !lin.tensor<i64[100000]>
  %c = lin.iota(start = n0, size = 2) : !lin.tensor<i64[2]>
  return %a, %b, %c : !lin.tensor<i64[]>, !lin.tensor<i64[100000]>, !lin.tensor<i64[2]>
}

// CHECK-LABEL: @merged_views
// CHECK-NEXT:    lin.reshape(%x, shape = [4, 6])
// CHECK-NEXT:    lin.broadcast(%x, shape = [6, 5, 2, 3, 4])
// CHECK-NEXT:    lin.permute(%x, axes = [2, 1, 0])
// CHECK-NEXT:    func.return
func.func @merged_views(%x: !lin.tensor<f32[2, 3, 4]>) -> (!lin.tensor<f32[4, 6]>, !lin.tensor<f32[6, 5, 2, 3, 4]>, !lin.tensor<f32[4, 3, 2]>) {
  %a = lin.reshape(%x, shape = [24]) : !lin.tensor<f32[24]>
  %b = lin.reshape(%a, shape = [4, 6]) : !lin.tensor<f32[4, 6]>
  %c = lin.broadcast(%x, shape = [5, 2, 3, 4]) : !lin.tensor<f32[5, 2, 3, 4]>
  %d = lin.broadcast(%c, shape = [6, 5, 2, 3, 4]) : !lin.tensor<f32[6, 5, 2, 3, 4]>
  %e = lin.permute(%x, axes = [1, 2, 0]) : !lin.tensor<f32[3, 4, 2]>
  %f = lin.permute(%e, axes = [1, 0, 2]) : !lin.tensor<f32[4, 3, 2]>
  return %b, %d, %f : !lin.tensor<f32[4, 6]>, !lin.tensor<f32[6, 5, 2, 3, 4]>, !lin.tensor<f32[4, 3, 2]>
}

// CHECK-LABEL: @unlike_views
// CHECK-NEXT:    %a = lin.permute(%x,
// CHECK-NEXT:    %b = lin.reshape(%a,
func.func @unlike_views(%x: !lin.tensor<f32[2, 3]>) -> !lin.tensor<f32[2, 3]> {
  %a = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[3, 2]>
  %b = lin.reshape(%a, shape = [2, 3]) : !lin.tensor<f32[2, 3]>
  return %b : !lin.tensor<f32[2, 3]>
}

// Only the first reads just what was written.
// CHECK-LABEL: @read_of_update
// CHECK:         func.return %u, %later, %shorter, %sparser :
func.func @read_of_update(%x: !lin.tensor<f32[8]>, %u: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[2]>, !lin.tensor<f32[2]>, !lin.tensor<f32[1]>, !lin.tensor<f32[2]>) {
  %y = lin.update_slice(%x, %u, starts = [3], steps = [1]) : !lin.tensor<f32[8]>
  %same = lin.slice(%y, starts = [3], sizes = [2], steps = [1]) : !lin.tensor<f32[2]>
  %later = lin.slice(%y, starts = [4], sizes = [2], steps = [1]) : !lin.tensor<f32[2]>
  %shorter = lin.slice(%y, starts = [3], sizes = [1], steps = [1]) : !lin.tensor<f32[1]>
  %sparser = lin.slice(%y, starts = [3], sizes = [2], steps = [2]) : !lin.tensor<f32[2]>
  return %same, %later, %shorter, %sparser : !lin.tensor<f32[2]>, !lin.tensor<f32[2]>, !lin.tensor<f32[1]>, !lin.tensor<f32[2]>
}

// CHECK-LABEL: @nested_update
// CHECK-NEXT:    lin.update_slice(%x, %u, starts = [4], steps = [2])
// CHECK-NEXT:    func.return
func.func @nested_update(%x: !lin.tensor<f32[8]>, %u: !lin.tensor<f32[2]>) -> !lin.tensor<f32[8]> {
  %region = lin.slice(%x, starts = [3], sizes = [4], steps = [1]) : !lin.tensor<f32[4]>
  %changed = lin.update_slice(%region, %u, starts = [1], steps = [2]) : !lin.tensor<f32[4]>
  %y = lin.update_slice(%x, %changed, starts = [3], steps = [1]) : !lin.tensor<f32[8]>
  return %y : !lin.tensor<f32[8]>
}

// CHECK-LABEL: @region_goes_elsewhere
// CHECK:         %moved = lin.update_slice(%x, %changed,
// CHECK-NEXT:    %into_other = lin.update_slice(%other, %changed,
// CHECK-NEXT:    %spread = lin.update_slice(%x, %changed,
func.func @region_goes_elsewhere(%x: !lin.tensor<f32[10]>, %other: !lin.tensor<f32[10]>, %u: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[10]>, !lin.tensor<f32[10]>, !lin.tensor<f32[10]>) {
  %region = lin.slice(%x, starts = [3], sizes = [4], steps = [1]) : !lin.tensor<f32[4]>
  %changed = lin.update_slice(%region, %u, starts = [1], steps = [1]) : !lin.tensor<f32[4]>
  %moved = lin.update_slice(%x, %changed, starts = [2], steps = [1]) : !lin.tensor<f32[10]>
  %into_other = lin.update_slice(%other, %changed, starts = [3], steps = [1]) : !lin.tensor<f32[10]>
  %spread = lin.update_slice(%x, %changed, starts = [3], steps = [2]) : !lin.tensor<f32[10]>
  return %moved, %into_other, %spread : !lin.tensor<f32[10]>, !lin.tensor<f32[10]>, !lin.tensor<f32[10]>
}

// This is `x[2][1:3] = u`.
// CHECK-LABEL: @squeezed_update
// CHECK-NEXT:    %[[ROW:.*]] = lin.reshape(%u, shape = [1, 2])
// CHECK-NEXT:    lin.update_slice(%x, %[[ROW]], starts = [2, 1], steps = [1, 1])
// CHECK-NEXT:    func.return
func.func @squeezed_update(%x: !lin.tensor<f32[4, 6]>, %u: !lin.tensor<f32[2]>) -> !lin.tensor<f32[4, 6]> {
  %row = lin.slice(%x, starts = [2, 0], sizes = [1, 6], steps = [1, 1]) : !lin.tensor<f32[1, 6]>
  %flat = lin.reshape(%row, shape = [6]) : !lin.tensor<f32[6]>
  %changed = lin.update_slice(%flat, %u, starts = [1], steps = [1]) : !lin.tensor<f32[6]>
  %back = lin.reshape(%changed, shape = [1, 6]) : !lin.tensor<f32[1, 6]>
  %y = lin.update_slice(%x, %back, starts = [2, 0], steps = [1, 1]) : !lin.tensor<f32[4, 6]>
  return %y : !lin.tensor<f32[4, 6]>
}

// CHECK-LABEL: @split_update
// CHECK-NEXT:    %changed = lin.update_slice(%x, %u,
// CHECK-NEXT:    %y = lin.reshape(%changed,
func.func @split_update(%x: !lin.tensor<f32[6]>, %u: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2, 3]> {
  %changed = lin.update_slice(%x, %u, starts = [2], steps = [1]) : !lin.tensor<f32[6]>
  %y = lin.reshape(%changed, shape = [2, 3]) : !lin.tensor<f32[2, 3]>
  return %y : !lin.tensor<f32[2, 3]>
}

// CHECK-LABEL: @matches
// CHECK:         func.return %x, %x, %renamed :
func.func @matches(%x: !lin.tensor<f32[n0]>, %y: !lin.tensor<f32[n1]>) -> (!lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>) {
  %same = lin.match(%x) : !lin.tensor<f32[n0]>
  %open = lin.match(%x) : !lin.tensor<f32[?]>
  %back = lin.match(%open) : !lin.tensor<f32[n0]>
  %renamed = lin.match(%open) : !lin.tensor<f32[n1]>
  return %same, %back, %renamed : !lin.tensor<f32[n0]>, !lin.tensor<f32[n0]>, !lin.tensor<f32[n1]>
}

// The limit is on growth, of 2^16 elements, and a view has none.
// CHECK-LABEL: @growth
// CHECK-NOT:     size = 65536
// CHECK:         lin.iota(start = 0, size = 65537)
// CHECK-NOT:     {{lin.broadcast|lin.elementwise}}
func.func @growth() -> (!lin.tensor<i64[1]>, !lin.tensor<i64[65537]>, !lin.tensor<i64[]>) {
  %at_the_limit = lin.iota(start = 0, size = 65536) : !lin.tensor<i64[65536]>
  %last = lin.slice(%at_the_limit, starts = [65535], sizes = [1], steps = [1]) : !lin.tensor<i64[1]>
  %over_the_limit = lin.iota(start = 0, size = 65537) : !lin.tensor<i64[65537]>
  %view = lin.broadcast(%last, shape = [70000]) : !lin.tensor<i64[70000]>
  %no_growth = lin.elementwise(%view, function = "neg") : !lin.tensor<i64[70000]>
  %sum = lin.reduce(%no_growth, kind = "sum", axes = [0]) : !lin.tensor<i64[]>
  return %last, %over_the_limit, %sum : !lin.tensor<i64[1]>, !lin.tensor<i64[65537]>, !lin.tensor<i64[]>
}

// A large constant that was computed before is shared, but never one of other elements.
// CHECK-LABEL: @shared_constants
// CHECK-NEXT:    [[FIRST:%\w+]] = lin.constant(value = dense<i64[1] = [7]>)
// CHECK-NEXT:    [[OTHER:%\w+]] = lin.constant(value = dense<i64[1] = [8]>)
// CHECK-NEXT:    [[AGAIN:%\w+]] = lin.constant(value = dense<i64[1] = [7]>)
func.func @shared_constants() -> (!lin.tensor<i64[1]>, !lin.tensor<i64[1]>, !lin.tensor<i64[1]>) {
  %first = lin.iota(start = 0, size = 4096) : !lin.tensor<i64[4096]>
  %other = lin.iota(start = 1, size = 4096) : !lin.tensor<i64[4096]>
  %again = lin.iota(start = 0, size = 4096) : !lin.tensor<i64[4096]>
  %a = lin.slice(%first, starts = [7], sizes = [1], steps = [1]) : !lin.tensor<i64[1]>
  %b = lin.slice(%other, starts = [7], sizes = [1], steps = [1]) : !lin.tensor<i64[1]>
  %c = lin.slice(%again, starts = [7], sizes = [1], steps = [1]) : !lin.tensor<i64[1]>
  return %a, %b, %c : !lin.tensor<i64[1]>, !lin.tensor<i64[1]>, !lin.tensor<i64[1]>
}

// CHECK-LABEL: @both_parts_have_elements
// CHECK-NEXT:    lin.concat(%x, %y,
func.func @both_parts_have_elements(%x: !lin.tensor<f32[2]>, %y: !lin.tensor<f32[1]>) -> !lin.tensor<f32[3]> {
  %z = lin.concat(%x, %y, axis = 0) : !lin.tensor<f32[3]>
  return %z : !lin.tensor<f32[3]>
}

// The region is read where it is put back, but its elements are not next to each other.
// CHECK-LABEL: @region_has_gaps
// CHECK:         lin.update_slice(%x, %changed,
func.func @region_has_gaps(%x: !lin.tensor<f32[8]>, %u: !lin.tensor<f32[2]>) -> !lin.tensor<f32[8]> {
  %region = lin.slice(%x, starts = [0], sizes = [4], steps = [2]) : !lin.tensor<f32[4]>
  %changed = lin.update_slice(%region, %u, starts = [1], steps = [1]) : !lin.tensor<f32[4]>
  %y = lin.update_slice(%x, %changed, starts = [0], steps = [2]) : !lin.tensor<f32[8]>
  return %y : !lin.tensor<f32[8]>
}

// CHECK-LABEL: @reshape_does_more_than_restore_axes
// CHECK:         %splits = lin.reshape(%changed,
// CHECK:         %removes_an_axis = lin.reshape(%changed,
// CHECK:         %moves_an_axis = lin.reshape(%changed,
func.func @reshape_does_more_than_restore_axes(%x: !lin.tensor<f32[1, 6]>, %u: !lin.tensor<f32[1, 2]>) -> (!lin.tensor<f32[1, 2, 3]>, !lin.tensor<f32[6]>, !lin.tensor<f32[6, 1]>) {
  %changed = lin.update_slice(%x, %u, starts = [0, 2], steps = [1, 1]) : !lin.tensor<f32[1, 6]>
  %splits = lin.reshape(%changed, shape = [1, 2, 3]) : !lin.tensor<f32[1, 2, 3]>
  %removes_an_axis = lin.reshape(%changed, shape = [6]) : !lin.tensor<f32[6]>
  %moves_an_axis = lin.reshape(%changed, shape = [6, 1]) : !lin.tensor<f32[6, 1]>
  return %splits, %removes_an_axis, %moves_an_axis : !lin.tensor<f32[1, 2, 3]>, !lin.tensor<f32[6]>, !lin.tensor<f32[6, 1]>
}

// An update that is empty along an axis of size 1 cannot lose that axis.
// CHECK-LABEL: @update_is_empty
// CHECK:         lin.update_slice({{.*}}, starts = [0, 0, 2], steps = [1, 1, 2])
// CHECK:         %stays = lin.reshape(%unchanged,
func.func @update_is_empty(%x: !lin.tensor<f32[1, 6]>, %u: !lin.tensor<f32[1, 2]>, %empty: !lin.tensor<f32[0, 2]>) -> (!lin.tensor<f32[1, 1, 6]>, !lin.tensor<f32[1, 1, 6]>) {
  %changed = lin.update_slice(%x, %u, starts = [0, 2], steps = [1, 2]) : !lin.tensor<f32[1, 6]>
  %moves = lin.reshape(%changed, shape = [1, 1, 6]) : !lin.tensor<f32[1, 1, 6]>
  %unchanged = lin.update_slice(%x, %empty, starts = [0, 2], steps = [1, 2]) : !lin.tensor<f32[1, 6]>
  %stays = lin.reshape(%unchanged, shape = [1, 1, 6]) : !lin.tensor<f32[1, 1, 6]>
  return %moves, %stays : !lin.tensor<f32[1, 1, 6]>, !lin.tensor<f32[1, 1, 6]>
}
