// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir -c 'every_other [[1.,0.],[2.,0.]] [[3.,0.],[4.,0.]]' -c 'in_a_branch true 624' | filecheck %s

!Parts = !lin.tensor<f32[2, 2]>
!Z = !lin.tensor<c64[2]>
!Int = !lin.tensor<i64[]>

// The slice starts where a piece does and has its size, but is not that piece.
// CHECK{LITERAL}: [[1., 0.], [3., 0.]]
func.func @every_other(%x: !Parts, %y: !Parts) -> !Parts {
  %a = lin.from_parts(%x) : !Z
  %b = lin.from_parts(%y) : !Z
  %both = lin.concat(%a, %b, axis = 0) : !lin.tensor<c64[4]>
  %some = lin.slice(%both, starts = [0], sizes = [2], steps = [2]) : !Z
  %parts = lin.to_parts(%some) : !Parts
  return %parts : !Parts
}

// New symbols are numbered for the whole function.
// CHECK: int64[] 59459630
func.func @in_a_branch(%c: i1, %word: !Int) -> !Int {
  %state = lin.broadcast(%word, shape = [625]) : !lin.tensor<i64[625]>
  %y = scf.if %c -> (!Int) {
    %drawn = lin.twister(%state, count = 1) : !lin.tensor<i64[626]>
    %sum = lin.reduce(%drawn, kind = "sum", axes = [0]) : !Int
    scf.yield %sum : !Int
  } else {
    scf.yield %word : !Int
  }
  return %y : !Int
}
