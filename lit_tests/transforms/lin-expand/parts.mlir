// RUN: verglas-opt %s -p lin-expand -o %t.mlir
// RUN: verglas run %t.mlir '[[1.0,0.0]]' '[[2.0,0.0],[3.0,0.0]]' '[[4.0,0.0]]' | filecheck %s

!One = !lin.tensor<f32[1, 2]>

// A slice of a concatenation is one of its operands only if it has that one's start and size.
// CHECK{LITERAL}: [[2., 0.]]
// CHECK{LITERAL}: [[3., 0.]]
// CHECK{LITERAL}: [[4., 0.]]
func.func @forward(%a: !One, %b: !lin.tensor<f32[2, 2]>, %c: !One) -> (!One, !One, !One) {
  %x = lin.from_parts(%a) : !lin.tensor<c64[1]>
  %y = lin.from_parts(%b) : !lin.tensor<c64[2]>
  %z = lin.from_parts(%c) : !lin.tensor<c64[1]>
  %all = lin.concat(%x, %y, %z, axis = 0) : !lin.tensor<c64[4]>
  %same_start = lin.slice(%all, starts = [1], sizes = [1], steps = [1]) : !lin.tensor<c64[1]>
  %same_size = lin.slice(%all, starts = [2], sizes = [1], steps = [1]) : !lin.tensor<c64[1]>
  %both = lin.slice(%all, starts = [3], sizes = [1], steps = [1]) : !lin.tensor<c64[1]>
  %0 = lin.to_parts(%same_start) : !One
  %1 = lin.to_parts(%same_size) : !One
  %2 = lin.to_parts(%both) : !One
  return %0, %1, %2 : !One, !One, !One
}
