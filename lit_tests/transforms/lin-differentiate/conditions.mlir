// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p lin-differentiate | filecheck %s

// CHECK-LABEL: @only_a_marker(
// CHECK-NEXT:    func.return %x
func.func @only_a_marker(%x: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %fixed = lin.detach(%x) : !lin.tensor<f32[4]>
  return %fixed : !lin.tensor<f32[4]>
}

// The rule replaces the way through the value, even if that is the rule's own operand.
// CHECK-LABEL: @value_is_the_operand(
// CHECK:         %dx = lin.select(
// CHECK-NEXT:    func.return %dx
func.func @value_is_the_operand(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %y = lin.derived(%x, %x, rule = "relu", axes = []) : !lin.tensor<f32[4]>
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  return %dx : !lin.tensor<f32[4]>
}

// What may raise stays, although nothing uses it. The way back does not check again.
// CHECK-LABEL: @may_raise(
// CHECK:         cf.assert %valid
// CHECK:         lin.gather(%x, %i)
// CHECK-NOT:     {{lin.gather|cf.assert}}
// CHECK:         func.return
func.func @may_raise(%x: !lin.tensor<f32[4]>, %i: !lin.tensor<i64[]>, %g: !lin.tensor<f32[]>, %c: i1, %valid: i1) -> !lin.tensor<f32[4]> {
  %y = scf.if %c -> (!lin.tensor<f32[]>) {
    scf.if %c {
      cf.assert %valid, "invalid"
    }
    %one = lin.gather(%x, %i) : !lin.tensor<f32[]>
    scf.yield %one : !lin.tensor<f32[]>
  } else {
    scf.yield %g : !lin.tensor<f32[]>
  }
  %dx = lin.gradient(%y, %g, %x) : !lin.tensor<f32[4]>
  return %dx : !lin.tensor<f32[4]>
}

// -----

// CHECK: the derivative of a loop that carries a f64
func.func @carries_a_float(%x: !lin.tensor<f32[]>, %f: f64, %n: i64) -> !lin.tensor<f32[]> {
  %y, %last = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %f) -> (!lin.tensor<f32[]>, f64) : i64 {
    %s = lin.elementwise(%a, function = "sin") : !lin.tensor<f32[]>
    scf.yield %s, %b : !lin.tensor<f32[]>, f64
  }
  %dx = lin.gradient(%y, %x, %x) : !lin.tensor<f32[]>
  return %dx : !lin.tensor<f32[]>
}

// -----

// An input that only one arm uses is an error on the other, even if its derivative is zero.
// CHECK-LABEL: @used_by_one_arm(
// CHECK:         cf.assert %{{.*}}, "unused"
// CHECK-NOT:     cf.assert
// CHECK-LABEL: @used_by_both_arms(
// CHECK-NOT:     cf.assert
// CHECK:         func.return
// CHECK-LABEL: @not_used(
// CHECK:         cf.assert %{{.*}}, "unused"
func.func @used_by_one_arm(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %c: i1) -> !lin.tensor<f32[4]> {
  %y = scf.if %c -> (!lin.tensor<f32[4]>) {
    %s = lin.elementwise(%x, function = "floor") : !lin.tensor<f32[4]>
    scf.yield %s : !lin.tensor<f32[4]>
  } else {
    scf.yield %g : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x, if_unused = "unused") : !lin.tensor<f32[4]>
  return %dx : !lin.tensor<f32[4]>
}

func.func @used_by_both_arms(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>, %c: i1) -> !lin.tensor<f32[4]> {
  %y = scf.if %c -> (!lin.tensor<f32[4]>) {
    %s = lin.elementwise(%x, function = "floor") : !lin.tensor<f32[4]>
    scf.yield %s : !lin.tensor<f32[4]>
  } else {
    scf.yield %x : !lin.tensor<f32[4]>
  }
  %dx = lin.gradient(%y, %g, %x, if_unused = "unused") : !lin.tensor<f32[4]>
  return %dx : !lin.tensor<f32[4]>
}

func.func @not_used(%x: !lin.tensor<f32[4]>, %g: !lin.tensor<f32[4]>) -> !lin.tensor<f32[4]> {
  %dx = lin.gradient(%g, %g, %x, if_unused = "unused") : !lin.tensor<f32[4]>
  return %dx : !lin.tensor<f32[4]>
}
