// RUN: verglas-opt %s -p lin-differentiate -o %t.mlir
// RUN: verglas run %t.mlir -c 'root_first 0.0 false' -c 'root_last 0.0 false' -c 'view_before_the_root 0.0 false' -c 'nested 0.0 true false' -c 'both_arms 0.0 true false' -c 'two_branches 0.0 false false' | filecheck %s

// The slope of a root at zero is infinite. No call takes an arm that uses it, so it must not show.
// CHECK-COUNT-6: float32[] 0.{{$}}
!Scalar = !lin.tensor<f32[]>

// Of two gradients under one condition, only one is known to be zero otherwise.
func.func @root_first(%x: !Scalar, %c: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %y = scf.if %c -> (!Scalar) {
    %sum = lin.elementwise(%root, %x, function = "add") : !Scalar
    scf.yield %sum : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

func.func @root_last(%x: !Scalar, %c: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %view = lin.reshape(%x, shape = []) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %y = scf.if %c -> (!Scalar) {
    %sum = lin.elementwise(%root, %view, function = "add") : !Scalar
    scf.yield %sum : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

// A view keeps zeros, but makes none.
func.func @view_before_the_root(%x: !Scalar, %c: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %view = lin.reshape(%x, shape = []) : !Scalar
  %root = lin.elementwise(%view, function = "sqrt") : !Scalar
  %y = scf.if %c -> (!Scalar) {
    scf.yield %root : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

func.func @nested(%x: !Scalar, %outer: i1, %inner: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %y = scf.if %outer -> (!Scalar) {
    %root = lin.elementwise(%x, function = "sqrt") : !Scalar
    %chosen = scf.if %inner -> (!Scalar) {
      scf.yield %root : !Scalar
    } else {
      scf.yield %one : !Scalar
    }
    scf.yield %chosen : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

// The first branch passes on the condition of the second.
func.func @both_arms(%x: !Scalar, %first: i1, %second: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %signed = scf.if %first -> (!Scalar) {
    scf.yield %root : !Scalar
  } else {
    %negated = lin.elementwise(%root, function = "neg") : !Scalar
    scf.yield %negated : !Scalar
  }
  %y = scf.if %second -> (!Scalar) {
    scf.yield %signed : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%y, %one, %x) : !Scalar
  return %dx : !Scalar
}

func.func @two_branches(%x: !Scalar, %first: i1, %second: i1) -> !Scalar {
  %one = lin.constant(value = dense<f32[] = 1.0>) : !Scalar
  %root = lin.elementwise(%x, function = "sqrt") : !Scalar
  %a = scf.if %first -> (!Scalar) {
    scf.yield %root : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %b = scf.if %second -> (!Scalar) {
    scf.yield %root : !Scalar
  } else {
    scf.yield %one : !Scalar
  }
  %dx = lin.gradient(%a, %b, %one, %one, %x) : !Scalar
  return %dx : !Scalar
}
