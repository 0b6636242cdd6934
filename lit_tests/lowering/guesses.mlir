// RUN: verglas-opt %s | filecheck %s
// RUN: verglas-opt %s -p lin-to-linalg | filecheck %s --check-prefix EXPORTED
// RUN: not verglas run %s -c 'guesses false' 2>&1 | filecheck %s --check-prefix WRONG

// Upstream knows no guesses, so there it is a plain assertion.
// CHECK:    cf.assert %holds, "made for other sizes" {lin.guess}
// EXPORTED: cf.assert %{{\w+}}, "made for other sizes"{{$}}
// WRONG:    error: made for other sizes
func.func @guesses(%holds: i1) -> !lin.tensor<i64[2]> {
  cf.assert %holds, "made for other sizes" {lin.guess}
  %y = lin.iota(start = 0, size = 2) : !lin.tensor<i64[2]>
  return %y : !lin.tensor<i64[2]>
}
