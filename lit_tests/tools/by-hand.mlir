// RUN: verglas-opt %s --split-input-file --verify-diagnostics -p script-compile | filecheck %s

// A loop that counts in another type than i64 is left to the interpreter, and its body is compiled.
// CHECK-LABEL: @counts_in_index
// CHECK:         scf.for
// CHECK-NEXT:      func.call @segment(%a)
// CHECK:         } {fallback = "unsupported"}
func.func @counts_in_index(%x: !script.tensor, %n: index) -> !script.tensor {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (!script.tensor) {
    %twice = aten.add(%a, %a) : !script.tensor
    scf.yield %twice : !script.tensor
  }
  return %y : !script.tensor
}

// -----

// CHECK-LABEL: @counts_in_i32
// CHECK:         %wide = arith.extsi %i {fallback = "unsupported"}
// CHECK-NEXT:    func.call @segment(%a, %wide)
func.func @counts_in_i32(%x: !script.tensor, %n: i32) -> !script.tensor {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> (!script.tensor) : i32 {
    %wide = arith.extsi %i : i32 to i64
    %more = aten.add(%a, %wide) : !script.tensor
    scf.yield %more : !script.tensor
  }
  return %y : !script.tensor
}

// -----

// CHECK: cf.br in @jumps at {{.*}}by-hand.mlir:[[# @LINE + 2]]: a region must be one block
func.func @jumps() {
  cf.br ^end
^end:
  return
}

// -----

// CHECK: cannot analyse func.func in @outside at {{.*}}by-hand.mlir:[[# @LINE + 1]]: it has no body
func.func private @outside()
func.func @calls() {
  func.call @outside() : () -> ()
  return
}

// -----

// CHECK: cannot analyse scf.execute_region in @nests at {{.*}}by-hand.mlir:[[# @LINE + 2]]
func.func @nests(%x: !script.tensor) -> !script.tensor {
  %y = scf.execute_region -> (!script.tensor) {
    scf.yield %x : !script.tensor
  }
  return %y : !script.tensor
}

// -----

// A slot that the object lacks is not folded, so reading it raises at run time.
// CHECK-LABEL: @forward
// CHECK:         script.getattr %{{.*}}["n"]
script.class module @Net { script.field "n" : i64  script.method "forward" = @Net.forward }
func.func @Net.forward(%self: !script.object<@Net>) -> i64 {
  %n = script.getattr %self["n"] : i64
  return %n : i64
}
script.object root @net : @Net {}

// -----

// A write through an upstream op keeps the slot.
// CHECK: script.slot "t" = @t because "written by aten.zero_
script.class module @Net { script.field buffer "t" : !script.tensor  script.method "forward" = @Net.forward }
func.func @Net.forward(%self: !script.object<@Net>, %is: i1, %x: !script.tensor) {
  %t = script.getattr %self["t"] : !script.tensor
  %chosen = arith.select %is, %t, %x : !script.tensor
  %0 = aten.zero_(%chosen) : !script.tensor
  return
}
script.storage @t = dense<f32[1] = [1.0]>
script.object root @net : @Net { script.slot "t" = @t }
