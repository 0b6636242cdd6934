// RUN: verglas-opt %s -t lin-to-llvm | filecheck %s

// Each arm computes straight into the result.
// CHECK-LABEL: ; kernel 'branch'
// CHECK:       define i64 @kernel
// CHECK:       ; map [8]: neg store
// CHECK:       br i1
// CHECK:       ; map [8]: abs store
// CHECK-NOT:   ; map
func.func @branch(%x: !lin.tensor<f32[8]>, %c: i1) -> !lin.tensor<f32[8]> {
  %y = scf.if %c -> (!lin.tensor<f32[8]>) {
    %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[8]>
    scf.yield %a : !lin.tensor<f32[8]>
  } else {
    %b = lin.elementwise(%x, function = "abs") : !lin.tensor<f32[8]>
    scf.yield %b : !lin.tensor<f32[8]>
  }
  return %y : !lin.tensor<f32[8]>
}

// The tensor is copied once, and a turn writes only its row.
// CHECK-LABEL: ; kernel 'rows'
// CHECK:       ; map [100, 8]: store
// CHECK-NOT:   ; map [100, 8]
// CHECK:       ; map [1, 8]: neg store
// CHECK-NOT:   ; map
func.func @rows(%x: !lin.tensor<f32[100, 8]>, %row: !lin.tensor<f32[1, 8]>) -> !lin.tensor<f32[100, 8]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %end = lin.dim(%x, axis = 0) : i64
  %y = scf.for %i = %zero to %end step %one iter_args(%all = %x) -> (!lin.tensor<f32[100, 8]>) : i64 {
    lin.bind_size(%i, symbol = n0)
    %new = lin.elementwise(%row, function = "neg") : !lin.tensor<f32[1, 8]>
    %next = lin.update_slice(%all, %new, starts = [n0, 0], steps = [1, 1]) : !lin.tensor<f32[100, 8]>
    scf.yield %next : !lin.tensor<f32[100, 8]>
  }
  return %y : !lin.tensor<f32[100, 8]>
}

// A tensor from before the loop is needed again by the next turn, so each turn copies it.
// CHECK-LABEL: ; kernel 'from_outside'
// CHECK:       ; map [16]: neg store
// CHECK:       icmp slt
// CHECK:       ; map [16]: store
// CHECK:       ; map [2]: store
func.func @from_outside(%x: !lin.tensor<f32[16]>, %part: !lin.tensor<f32[2]>, %n: i64) -> !lin.tensor<f32[16]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %base = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[16]>
  %y = scf.for %i = %zero to %n step %one iter_args(%sum = %x) -> (!lin.tensor<f32[16]>) : i64 {
    lin.bind_size(%i, symbol = n0)
    %changed = lin.update_slice(%base, %part, starts = [n0], steps = [1]) : !lin.tensor<f32[16]>
    %next = lin.elementwise(%sum, %changed, function = "add") : !lin.tensor<f32[16]>
    scf.yield %next : !lin.tensor<f32[16]>
  }
  return %y : !lin.tensor<f32[16]>
}

// A list makes room, and writes only what is new.
// CHECK-LABEL: ; kernel 'growth'
// CHECK:       define i64 @kernel
// CHECK:       ; map [1, 8]: store
// CHECK:       icmp slt
// CHECK-NOT:   ; map
// CHECK:       call i1 @reserve
// CHECK:       ; map [1, 8]: neg store
// CHECK-NOT:   ; map
func.func @growth(%row: !lin.tensor<f32[1, 8]>, %n: i64) -> !lin.tensor<f32[?, 8]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %first = lin.match(%row) : !lin.tensor<f32[?, 8]>
  %y = scf.for %i = %zero to %n step %one iter_args(%list = %first) -> (!lin.tensor<f32[?, 8]>) : i64 {
    %length = lin.dim(%list, axis = 0) : i64
    lin.bind_size(%length, symbol = n0)
    %named = lin.match(%list) : !lin.tensor<f32[n0, 8]>
    %new = lin.elementwise(%row, function = "neg") : !lin.tensor<f32[1, 8]>
    %longer = lin.concat(%named, %new, axis = 0) : !lin.tensor<f32[n0 + 1, 8]>
    %next = lin.match(%longer) : !lin.tensor<f32[?, 8]>
    scf.yield %next : !lin.tensor<f32[?, 8]>
  }
  return %y : !lin.tensor<f32[?, 8]>
}

// A size that depends on data takes its room as the call runs.
// CHECK-LABEL: ; kernel 'late_size'
// CHECK:       define i64 @kernel
// CHECK:       ; map [n0]: store
// CHECK:       call i1 @reserve
// CHECK:       call void @map
func.func @late_size(%count: !lin.tensor<i64[]>) -> !lin.tensor<i64[?]> {
  %n = lin.item(%count) : i64
  lin.bind_size(%n, symbol = n0)
  %numbers = lin.iota(start = 0, size = n0) : !lin.tensor<i64[n0]>
  %y = lin.match(%numbers) : !lin.tensor<i64[?]>
  return %y : !lin.tensor<i64[?]>
}

// One arm gives memory from before the branch, so the other fills that.
// CHECK-LABEL: ; kernel 'filled_instead'
// CHECK:       define i64 @kernel
// CHECK:       ; map [n0]: neg store
// CHECK-NOT:   ; map [n0]: store
// CHECK:       ; map [n0]: abs store
func.func @filled_instead(%x: !lin.tensor<f32[n0]>, %y: !lin.tensor<f32[n0]>, %c: i1) -> !lin.tensor<f32[]> {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[n0]>
  %z = scf.if %c -> (!lin.tensor<f32[n0]>) {
    scf.yield %a : !lin.tensor<f32[n0]>
  } else {
    %b = lin.elementwise(%y, function = "abs") : !lin.tensor<f32[n0]>
    scf.yield %b : !lin.tensor<f32[n0]>
  }
  %sum = lin.reduce(%z, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
  return %sum : !lin.tensor<f32[]>
}

// Not if it has the result's size only in its own arm.
// CHECK-LABEL: ; kernel 'fits_in_one_arm'
// CHECK:       define i64 @kernel
// CHECK:       ; map [4]: neg store
// CHECK:       ; map [n0]: store
// CHECK:       ; map [n0]: abs store
func.func @fits_in_one_arm(%x: !lin.tensor<f32[4]>, %y: !lin.tensor<f32[n0]>, %c: i1) -> !lin.tensor<f32[]> {
  %a = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[4]>
  %z = scf.if %c -> (!lin.tensor<f32[n0]>) {
    %same = lin.match(%a) : !lin.tensor<f32[n0]>
    scf.yield %same : !lin.tensor<f32[n0]>
  } else {
    %b = lin.elementwise(%y, function = "abs") : !lin.tensor<f32[n0]>
    scf.yield %b : !lin.tensor<f32[n0]>
  }
  %sum = lin.reduce(%z, kind = "sum", axes = [0]) : !lin.tensor<f32[]>
  return %sum : !lin.tensor<f32[]>
}
