// RUN: not verglas-opt %s -p lin-differentiate 2>&1 | filecheck %s

// CHECK: lin.gradient is not supported where it differentiates what earlier turns of a loop have computed
func.func @across_turns(%x: !lin.tensor<f32[4]>, %zero: i64, %n: i64, %one: i64) -> !lin.tensor<f32[4]> {
  %y = scf.for %i = %zero to %n step %one iter_args(%h = %x) -> (!lin.tensor<f32[4]>) : i64 {
    %s = lin.elementwise(%h, function = "sin") : !lin.tensor<f32[4]>
    %dx = lin.gradient(%s, %s, %x) : !lin.tensor<f32[4]>
    scf.yield %dx : !lin.tensor<f32[4]>
  }
  func.return %y : !lin.tensor<f32[4]>
}
