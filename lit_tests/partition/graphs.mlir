// RUN: verglas-opt %s -p 'script-partition{min_block_size=1}' | filecheck %s
// RUN: verglas-opt %s -p 'script-partition{min_block_size=1},script-partition{min_block_size=1}' | filecheck %s

!T = !script.tensor

// CHECK-LABEL: @straight_line
// CHECK-NEXT:    [[FIRST:%\w+]] = script.segment "native"() : !script.tensor do {
// CHECK-NEXT:      %a = aten.exp(%x)
// CHECK-NEXT:      [[B:%\w+]] = aten.relu(%a)
// CHECK-NEXT:      script.yield([[B]])
// CHECK-NEXT:    }
// CHECK-NEXT:    %c = aten.inverse([[FIRST]]) {fallback = "unsupported"}
// CHECK-NEXT:    [[SECOND:%\w+]] = script.segment
// CHECK-NEXT:      aten.neg(%c)
// CHECK:         func.return [[SECOND]]
func.func @straight_line(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.relu(%a) : !T
  %c = aten.inverse(%b) : !T
  %d = aten.neg(%c) : !T
  return %d : !T
}

// In program order these would make three segments.
// CHECK-LABEL: @grouped_by_dependency
// CHECK-NEXT:    aten.inverse(%x)
// CHECK-NEXT:    aten.inverse(%y)
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp
// CHECK-NEXT:      aten.add
// CHECK-NEXT:      aten.mul
func.func @grouped_by_dependency(%x: !T, %y: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.inverse(%x) : !T
  %c = aten.add(%a, %b) : !T
  %d = aten.inverse(%y) : !T
  %e = aten.mul(%c, %d) : !T
  return %e : !T
}

// One segment for `exp` and `add` would both feed `inverse` and need it.
// CHECK-LABEL: @no_cycle
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.exp
// CHECK:         aten.inverse
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      aten.add
func.func @no_cycle(%x: !T) -> !T {
  %a = aten.exp(%x) : !T
  %b = aten.inverse(%a) : !T
  %c = aten.add(%a, %b) : !T
  return %c : !T
}

// CHECK-LABEL: @whole_branch_and_loop
// CHECK-NEXT:    script.segment
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        scf.if
// CHECK-NOT:     {{segment|fallback}}
func.func @whole_branch_and_loop(%x: !T, %c: i1, %from: i64, %to: i64, %step: i64) -> !T {
  %y = scf.for %i = %from to %to step %step iter_args(%a = %x) -> (!T) : i64 {
    %b = scf.if %c -> (!T) {
      %e = aten.exp(%a) : !T
      scf.yield %e : !T
    } else {
      scf.yield %a : !T
    }
    scf.yield %b : !T
  }
  return %y : !T
}

// CHECK-LABEL: @inside_a_branch
// CHECK-NEXT:    scf.if %c
// CHECK-NEXT:      aten.inverse(%x) {fallback = "unsupported"}
// CHECK-NEXT:      script.segment
// CHECK-NEXT:        aten.neg
// CHECK:         } else {
// CHECK-NEXT:      script.segment
// CHECK-NEXT:        aten.exp
// CHECK:         {fallback = "has fallback inside"}
func.func @inside_a_branch(%x: !T, %c: i1) -> !T {
  %y = scf.if %c -> (!T) {
    %a = aten.inverse(%x) : !T
    %b = aten.neg(%a) : !T
    scf.yield %b : !T
  } else {
    %e = aten.exp(%x) : !T
    scf.yield %e : !T
  }
  return %y : !T
}

// CHECK-LABEL: @inside_a_loop
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      aten.poisson(%a) {fallback = "unsupported"}
// CHECK-NEXT:      script.segment
// CHECK-NEXT:        aten.mul(%noise, %i)
func.func @inside_a_loop(%x: !T, %from: i64, %to: i64, %step: i64) -> !T {
  %y = scf.for %i = %from to %to step %step iter_args(%a = %x) -> (!T) : i64 {
    %noise = aten.poisson(%a) : !T
    %b = aten.mul(%noise, %i) : !T
    scf.yield %b : !T
  }
  return %y : !T
}

// A segment that took the list would be compiled again for each of its lengths.
// CHECK-LABEL: @growing_list
// CHECK:         scf.for
// CHECK:             aten.exp
// CHECK:           aten.append({{.*}}) {fallback = "writes an escaping value"}
func.func @growing_list(%x: !T, %from: i64, %to: i64, %step: i64) -> !script.list<tensor> {
  %list = script.list() : !script.list<tensor>
  scf.for %i = %from to %to step %step : i64 {
    %noise = aten.poisson(%x) : !T
    %y = aten.exp(%noise) : !T
    %0 = aten.append(%list, %y) : !script.list<tensor>
  }
  return %list : !script.list<tensor>
}

// CHECK-LABEL: @growing_dict_in_a_branch
// CHECK:         aten._set_item({{.*}}) {fallback = "writes an escaping value"}
// CHECK-NEXT:    {fallback = "has fallback inside"}
func.func @growing_dict_in_a_branch(%x: !T, %c: i1, %n: i64) {
  %dict = script.dict() : !script.dict<int, tensor>
  scf.for %i = %n to %n step %n : i64 {
    %noise = aten.poisson(%x) : !T
    scf.if %c {
      aten._set_item(%dict, %i, %noise)
    }
  }
  return
}

// One list is written before the loop, one is new in each turn, and a tensor keeps its size.
// CHECK-LABEL: @nothing_grows_in_the_loop
// CHECK-NOT:     escaping
func.func @nothing_grows_in_the_loop(%x: !T, %n: i64) {
  %before = script.list() : !script.list<tensor>
  %0 = aten.append(%before, %x) : !script.list<tensor>
  %total = aten.clone(%x) : !T
  scf.for %i = %n to %n step %n : i64 {
    %noise = aten.poisson(%x) : !T
    %joined = aten.cat(%before) : !T
    %new = script.list() : !script.list<tensor>
    %1 = aten.append(%new, %noise) : !script.list<tensor>
    %2 = aten.add_(%total, %joined) : !T
  }
  return
}
