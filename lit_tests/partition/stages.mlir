// RUN: verglas-opt %s -p 'script-partition{backend=tensors-only min_block_size=1}' | filecheck %s

// Partitioning again forgets that all was compiled.
// CHECK-NOT: script.fully_compiled
!T = !script.tensor
builtin.module attributes {script.fully_compiled} {
  // A cheap op waits for the earliest stage that uses it, which need not be its first user's.
  // CHECK-LABEL: @users_in_two_stages
  // CHECK:         aten.t(%x)
  // CHECK:         aten.inverse
  func.func @users_in_two_stages(%x: !T) -> (!T, !T) {
    %view = aten.t(%x) : !T
    %a = aten.exp(%x) : !T
    %b = aten.inverse(%a) : !T
    %late = aten.add(%b, %view) : !T
    %early = aten.sin(%view) : !T
    return %late, %early : !T, !T
  }

  // CHECK-LABEL: @each_memory_has_its_own_ties
  // CHECK:         aten.zero_(%a) {fallback = "forced"}
  // CHECK:         aten.relu_(%{{\w+}}) :
  func.func @each_memory_has_its_own_ties(%x: !T) -> !T {
    %a = aten.exp(%x) : !T
    %0 = aten.zero_(%a) {fallback = "forced"} : !T
    %b = aten.sin(%x) : !T
    %1 = aten.relu_(%b) : !T
    return %b : !T
  }
}
