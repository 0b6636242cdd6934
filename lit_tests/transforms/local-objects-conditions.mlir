// RUN: verglas-opt %s -p script-peepholes | filecheck %s

!Cell = !script.object<@Cell>
script.class @Cell {
  script.field "m" : i64
  script.field "n" : i64
}
script.class @Box { script.field "cell" : !Cell }

// Later stores are to another slot or another object, and so is the one in the branch.
// CHECK-LABEL: @other_stores
// CHECK:         func.return %a
func.func @other_stores(%a: i64, %b: i64, %c: i1, %other: !Cell) -> i64 {
  %cell = script.new() : !Cell
  script.setattr %cell["n"] = %a
  script.setattr %other["n"] = %b
  script.setattr %cell["m"] = %b
  scf.if %c {
    script.setattr %cell["m"] = %a
  }
  %n = script.getattr %cell["n"] : i64
  return %n : i64
}

// Once it is stored, the object can be set under another name.
// CHECK-LABEL: @object_is_stored
// CHECK:         %n = script.getattr %cell["n"]
func.func @object_is_stored(%a: i64, %b: i64, %box: !script.object<@Box>) -> i64 {
  %cell = script.new() : !Cell
  script.setattr %cell["n"] = %a
  script.setattr %box["cell"] = %cell
  %same = script.getattr %box["cell"] : !Cell
  script.setattr %same["n"] = %b
  %n = script.getattr %cell["n"] : i64
  return %n : i64
}
