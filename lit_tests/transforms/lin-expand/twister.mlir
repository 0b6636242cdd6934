// DEFINE: %{calls} = -c 'few -5' -c 'few 619' -c 'few 620' -c 'few 900' -c 'many 624' -c 'many 0' -c one_more
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// Each function sums the new state and the numbers, which numpy's MT19937 and the expansion agree on.
!State = !lin.tensor<i64[625]>
!Int = !lin.tensor<i64[]>
func.func private @state(%position: !Int) -> !State {
  %count = lin.iota(start = 1, size = 624) : !lin.tensor<i64[624]>
  %step = lin.constant(value = dense<i64[] = 6882931>) : !Int
  %words = lin.elementwise(%count, %step, function = "mul") : !lin.tensor<i64[624]>
  %state = lin.pad(%words, %position, low = [0], high = [1]) : !State
  return %state : !State
}

// The position is clamped, and the words are twisted only once they run out.
// CHECK: int64[] 1350544144099
// CHECK: int64[] 1354844979348
// CHECK: int64[] 1082389730327
// CHECK: int64[] 1086643225576
func.func @few(%position: !Int) -> !Int {
  %state = func.call @state(%position) : (!Int) -> !State
  %drawn = lin.twister(%state, count = 5) : !lin.tensor<i64[630]>
  %sum = lin.reduce(%drawn, kind = "sum", axes = [0]) : !Int
  return %sum : !Int
}

// CHECK: int64[] 2748891193232
// CHECK: int64[] 2426102113027
func.func @many(%position: !Int) -> !Int {
  %state = func.call @state(%position) : (!Int) -> !State
  %drawn = lin.twister(%state, count = 625) : !lin.tensor<i64[1250]>
  %sum = lin.reduce(%drawn, kind = "sum", axes = [0]) : !Int
  return %sum : !Int
}

// The position is known while compiling.
// CHECK: int64[] 59459630
func.func @one_more() -> !Int {
  %state = lin.constant(value = dense<i64[625] = 624>) : !State
  %drawn = lin.twister(%state, count = 1) : !lin.tensor<i64[626]>
  %sum = lin.reduce(%drawn, kind = "sum", axes = [0]) : !Int
  return %sum : !Int
}
