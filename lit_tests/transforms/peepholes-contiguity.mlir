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

// CHECK-LABEL: @changed_before_the_negation
// CHECK:         scf.if
func.func @changed_before_the_negation(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %turned = aten.t_(%x) : !T
  %again = aten.is_contiguous(%x) : i1
  %not = aten.__not__(%dense) : i1
  %y = scf.if %not -> (!T) {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// CHECK-LABEL: @another_condition
// CHECK:         scf.if
func.func @another_condition(%x: !T, %c: i1) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %c -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @another_test
// CHECK:         scf.if
func.func @another_test(%x: !T, %w: !T) -> !T {
  %real = aten.is_floating_point(%x) : i1
  %y = scf.if %real -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @test_of_another_tensor
// CHECK:         scf.if
func.func @test_of_another_tensor(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%w) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @no_negation
// CHECK:         scf.if
func.func @no_negation(%x: !T, %c: i1) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %either = aten.__or__(%dense, %c) : i1
  %y = scf.if %either -> (!T) {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  } else {
    scf.yield %x : !T
  }
  return %y : !T
}

// CHECK-LABEL: @test_for_another_format
// CHECK:         scf.if
func.func @test_for_another_format(%x: !T, %format: i64) -> !T {
  %dense = aten.is_contiguous(%x, %format) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @copy_in_another_format
// CHECK:         scf.if
func.func @copy_in_another_format(%x: !T, %format: i64) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x, memory_format = %format) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @always_a_copy
// CHECK:         scf.if
func.func @always_a_copy(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.clone(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @copy_is_not_the_result
// CHECK:         scf.if
func.func @copy_is_not_the_result(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %w : !T
  }
  return %y : !T
}

// CHECK-LABEL: @a_write_if_contiguous
// CHECK:         scf.if
func.func @a_write_if_contiguous(%x: !T, %w: !T) -> !T {
  %dense = aten.is_contiguous(%x) : i1
  %y = scf.if %dense -> (!T) {
    %zeroed = aten.zero_(%x) : !T
    scf.yield %x : !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy : !T
  }
  return %y : !T
}

// CHECK-LABEL: @a_second_result
// CHECK:         scf.if
func.func @a_second_result(%x: !T, %w: !T) -> (!T, !T) {
  %dense = aten.is_contiguous(%x) : i1
  %y, %z = scf.if %dense -> (!T, !T) {
    scf.yield %x, %x : !T, !T
  } else {
    %copy = aten.contiguous(%x) : !T
    scf.yield %copy, %w : !T, !T
  }
  return %y, %z : !T, !T
}
