// RUN: verglas-opt %s -p script-outline | filecheck %s

!T = !script.tensor

// What a segment uses becomes its arguments. A constant is copied, and stays only if still used.
// CHECK-LABEL: func.func @forward
// CHECK-NEXT:    %shared = script.constant 2
// CHECK-NEXT:    [[Y:%\w+]], [[RANK:%\w+]] = func.call @segment_1(%x, %n)
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      func.call @segment_2([[Y]])
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return [[Y]], [[RANK]], %shared
func.func @forward(%x: !T, %n: i64, %c: i1) -> (!T, i64, i64) {
  %shared = script.constant 2 : i64
  %moved = script.constant 3 : i64
  %y, %rank = script.segment "native"() : !T, i64 do {
    %a = aten.add(%x, %n, %shared) : !T
    %b = aten.mul(%a, %moved) : !T
    %r = aten.dim(%x) : i64
    script.yield(%b, %r)
  }
  scf.if %c {
    script.segment "numpy"() do {
      %0 = aten.zero_(%y) : !T
      script.yield()
    }
  }
  return %y, %rank, %shared : !T, i64, i64
}

// This name is taken.
func.func private @segment()

// CHECK-LABEL: func.func private @segment_1(%x: !script.tensor, %n: i64) -> (!script.tensor, i64) attributes {script.backend = "native"}
// CHECK-NEXT:    %shared = script.constant 2
// CHECK-NEXT:    %moved = script.constant 3
// CHECK:         func.return %b, %r
// CHECK-LABEL: func.func private @segment_2({{.*}}) attributes {script.backend = "numpy"}
// CHECK-NEXT:    aten.zero_
