// RUN: not verglas-opt %s -p lin-differentiate 2>&1 | filecheck %s

!X = !lin.tensor<f32[2]>

// CHECK: the derivative of func.call is not supported
func.func private @same(%x: !X) -> !X { return %x : !X }
func.func @calls(%x: !X) -> !X {
  %y = func.call @same(%x) : (!X) -> !X
  %dx = lin.gradient(%y, %x, %x) : !X
  return %dx : !X
}
