// RUN: verglas-opt %s -p lin-expand | filecheck %s

!Square = !lin.tensor<f32[4, 4]>
!Cube = !lin.tensor<f32[4, 4, 4]>

// Both operands are reordered alike, but the smaller lacks the axis of the terms.
// CHECK: %y = lin.matmul(%t, %w)
func.func @operand_has_fewer_axes(%z: !lin.tensor<c64[]>, %x: !Cube, %other: !Square) -> !Cube {
  %order = lin.constant(value = dense<i64[4] = [2, 0, 3, 1]>) : !lin.tensor<i64[4]>
  %w = lin.constant(value = dense<f32[4, 4, 4] = 1.0>) : !Cube
  %g = lin.gather(%x, %order) : !Cube
  %h = lin.gather(%other, %order) : !Square
  %turned = lin.permute(%h, axes = [1, 0]) : !Square
  %sum = lin.elementwise(%g, %turned, function = "add") : !Cube
  %t = lin.permute(%sum, axes = [2, 1, 0]) : !Cube
  %y = lin.matmul(%t, %w) : !Cube
  return %y : !Cube
}
