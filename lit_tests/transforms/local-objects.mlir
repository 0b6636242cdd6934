// RUN: verglas-opt %s -p script-peepholes | filecheck %s

script.class @Cell {
  script.field "n" : i64
}

// CHECK-LABEL: func.func @forwarded
// CHECK-NOT: script.getattr
// CHECK: scf.yield %a
// CHECK: func.return %{{.*}}, %b
func.func @forwarded(%a: i64, %b: i64, %c: i1) -> (i64, i64) {
  %cell = script.new() : !script.object<@Cell>
  script.setattr %cell["n"] = %a
  %first = scf.if %c -> (i64) {
    %n = script.getattr %cell["n"] : i64
    scf.yield %n : i64
  } else {
    scf.yield %b : i64
  }
  script.setattr %cell["n"] = %b
  %second = script.getattr %cell["n"] : i64
  func.return %first, %second : i64, i64
}

// CHECK-LABEL: func.func @set_in_a_branch
// CHECK: script.getattr
func.func @set_in_a_branch(%a: i64, %b: i64, %c: i1) -> i64 {
  %cell = script.new() : !script.object<@Cell>
  script.setattr %cell["n"] = %a
  scf.if %c {
    script.setattr %cell["n"] = %b
  }
  %n = script.getattr %cell["n"] : i64
  func.return %n : i64
}

func.func private @clear(%cell: !script.object<@Cell>) {
  %zero = script.constant 0 : i64
  script.setattr %cell["n"] = %zero
  func.return
}

// CHECK-LABEL: func.func @passed_on
// CHECK: script.getattr
func.func @passed_on(%a: i64) -> i64 {
  %cell = script.new() : !script.object<@Cell>
  script.setattr %cell["n"] = %a
  func.call @clear(%cell) : (!script.object<@Cell>) -> ()
  %n = script.getattr %cell["n"] : i64
  func.return %n : i64
}
