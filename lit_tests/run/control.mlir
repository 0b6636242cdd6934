// DEFINE: %{calls} = -c 'factorial 5' -c 'halvings 20' -c 'checked 3'
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas run %s %{calls} --backend numpy --min-block-size 0 | filecheck %s
// RUN: not verglas run %s -c 'checked -1' 2>&1 | filecheck %s --check-prefix RAISED

// CHECK: 120
func.func @factorial(%n: i64) -> i64 {
  %one = script.constant 1 : i64
  %done = aten.le(%n, %one) : i1
  %result = scf.if %done -> (i64) {
    scf.yield %one : i64
  } else {
    %less = aten.sub(%n, %one) : i64
    %rest = func.call @factorial(%less) : (i64) -> i64
    %product = aten.mul(%n, %rest) : i64
    scf.yield %product : i64
  }
  return %result : i64
}

// CHECK-NEXT: [20, 10, 5, 2, 1]
func.func @halvings(%n: i64) -> !script.list<int> {
  %two = script.constant 2 : i64
  %seen = script.list() : !script.list<int>
  %last = scf.while (%m = %n) : (i64) -> i64 {
    %more = aten.Bool(%m) : i1
    scf.condition(%more) %m : i64
  } do {
  ^bb0(%k: i64):
    %0 = aten.append(%seen, %k) : !script.list<int>
    %half = aten.floordiv(%k, %two) : i64
    scf.yield %half : i64
  }
  return %seen : !script.list<int>
}

// CHECK-NEXT: 3
// RAISED:     must not be negative
// RAISED:     control.mlir:[[# @LINE + 6]]
func.func @checked(%n: i64) -> i64 {
  %zero = script.constant 0 : i64
  %negative = aten.lt(%n, %zero) : i1
  scf.if %negative {
    %message = script.constant "must not be negative" : !script.str
    script.raise "builtins.ValueError"(%message)
  }
  return %n : i64
}
