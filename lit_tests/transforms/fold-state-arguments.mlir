// RUN: verglas-opt %s -p script-fold-state | filecheck %s

script.class @Cell {
  script.field "n" : i64
  script.field "k" : i64
  script.field "spare" : !script.tensor
}

// CHECK: script.slot "n" = 1 because "set at
// CHECK: script.slot folded "k" = 2
// CHECK: script.slot "spare" = lacking<"a meta tensor"> because "it holds a meta tensor"
script.object @own : @Cell {
  script.slot "n" = 1
  script.slot "k" = 2
  script.slot "spare" = lacking<"a meta tensor">
}

// The argument may be the object of the state.
// CHECK-LABEL: func.func @main
// CHECK: script.getattr %{{.*}}["n"]
// CHECK-NOT: ["k"]
// CHECK: script.getattr %{{.*}}["spare"]
func.func @main(%cell: !script.object<@Cell>, %a: i64) -> (i64, i64, !script.tensor) {
  script.setattr %cell["n"] = %a
  %own = script.constant @own : !script.object<@Cell>
  %n = script.getattr %own["n"] : i64
  %k = script.getattr %own["k"] : i64
  %spare = script.getattr %own["spare"] : !script.tensor
  func.return %n, %k, %spare : i64, i64, !script.tensor
}
