// RUN: verglas-opt %s -p script-peepholes | filecheck %s

!T = !script.tensor

// CHECK-LABEL: @plain
// CHECK-NOT:     scf.if
// CHECK:         %copy = aten.contiguous(%x)
// CHECK-NEXT:    func.return %copy
func.func @plain(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @negated
// CHECK-NOT:     scf.if
// CHECK:         %copy = aten.contiguous(%x)
// CHECK-NEXT:    func.return %copy
func.func @negated(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %not = aten.__not__(%dense) : i1
  %y = scf.if %not -> (!T) {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// CHECK-LABEL: @the_other_way_round
// CHECK:         scf.if
func.func @the_other_way_round(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// CHECK-LABEL: @another_tensor
// CHECK:         scf.if
func.func @another_tensor(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%w) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @another_result
// CHECK:         scf.if
func.func @another_result(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %w : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @changed_since
// CHECK:         scf.if
func.func @changed_since(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %turned = aten.t_(%x) : !T
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}
