// RUN: verglas-opt %s -p 'aten-fold-weights{most_bytes=12}' | filecheck %s --check-prefix SMALL
// RUN: verglas-opt %s -p 'aten-fold-weights{most_bytes=11}' | filecheck %s --check-prefix LARGE

!T = !script.tensor

// A shared weight counts once, and neither a matrix nor a weight that is not constant counts.
// SMALL-NOT: aten.mul
// LARGE:     aten.mul
func.func @twelve_bytes(%x: !T) -> (!T, !T, !T, !T, !T) {
  %short = script.constant dense<f32[1, 1, 1] = 3.0> : !T
  %long = script.constant dense<f32[1, 1, 2] = 3.0> : !T
  %matrix = script.constant dense<f32[1, 2] = 3.0> : !T
  %two = script.constant 2.0 : f64
  %a = aten.conv1d(%x, %short) : !T
  %scaled = aten.mul(%a, %two) : !T
  %b = aten.conv1d(%x, %long) : !T
  %c = aten.conv1d(%b, %long) : !T
  %d = aten.conv1d(%x, %x) : !T
  %e = aten.linear(%x, %matrix) : !T
  return %scaled, %b, %c, %d, %e : !T, !T, !T, !T, !T
}
