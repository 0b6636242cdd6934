// RUN: verglas run %s '[1.0]' 4 | filecheck %s
// RUN: verglas run %s '[1.0]' 4 --backend native | filecheck %s

// Upstream `arith` works on our scalars.
// CHECK: float32[1] [8.]
func.func @forward(%x: !script.tensor, %n: i64) -> !script.tensor {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %end = arith.subi %n, %one : i64
  %y = scf.for %i = %zero to %end step %one iter_args(%a = %x) -> (!script.tensor) : i64 {
    %b = aten.add(%a, %a) : !script.tensor
    scf.yield %b : !script.tensor
  }
  return %y : !script.tensor
}
