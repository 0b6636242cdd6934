// RUN: verglas-opt %s -p script-peepholes,script-scalarize-lists | filecheck %s

// Folding the cast makes the middle write the list's newest use.
// CHECK: script.list(%x, %y, %z)
!T = !script.tensor
!Ts = !script.list<tensor>
func.func @uses_are_not_in_program_order(%x: !T, %y: !T, %z: !T) -> !T {
  %list = script.list() : !Ts
  %same = script.cast(%list) : !Ts
  %0 = aten.append(%list, %x) : !Ts
  %1 = aten.append(%same, %y) : !Ts
  %2 = aten.append(%list, %z) : !Ts
  %joined = aten.cat(%list) : !T
  return %joined : !T
}
