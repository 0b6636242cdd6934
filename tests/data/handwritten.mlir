// empty
builtin.module {}
// -----
// declaration
func.func private @outside(!script.tensor) -> !script.tensor
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = func.call @outside(%x) : (!script.tensor) -> !script.tensor
  return %y : !script.tensor
}

// -----
// unused declaration
func.func private @outside(!lin.tensor<f32[2]>) -> tensor<2xf32>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  return %x : !script.tensor
}

// -----
// index loop
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.constant 3 : index
  %y = scf.for %i = %zero to %end step %one iter_args(%a = %x) -> (!script.tensor) {
    %twice = aten.add(%a, %a) : !script.tensor
    scf.yield %twice : !script.tensor
  }
  return %y : !script.tensor
}

// -----
// i32 loop
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %end = arith.constant 3 : i32
  %y, %total = scf.for %i = %zero to %end step %one iter_args(%a = %x, %t = %zero) -> (!script.tensor, i32) : i32 {
    %wide = arith.extsi %i : i32 to i64
    %more = aten.add(%a, %wide) : !script.tensor
    %u = arith.addi %t, %i : i32
    scf.yield %more, %u : !script.tensor, i32
  }
  %last = arith.extsi %total : i32 to i64
  %z = aten.mul(%y, %last) : !script.tensor
  return %z : !script.tensor
}

// -----
// arith among aten
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %n = aten.dim(%x) : i64
  %two = arith.constant 2 : i64
  %m = arith.muli %n, %two : i64
  %f = arith.sitofp %m : i64 to f32
  %root = math.sqrt %f : f32
  %g = arith.extf %root : f32 to f64
  %is = arith.cmpi slt, %n, %two : i64
  cf.assert %is, "too many axes"
  %y = aten.mul(%x, %g) : !script.tensor
  %z = aten.neg(%y) : !script.tensor
  %chosen = arith.select %is, %y, %z : !script.tensor
  return %chosen : !script.tensor
}

// -----
// write through a select
script.class module @M { script.field buffer "t" : !script.tensor  script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  %t = script.getattr %self["t"] : !script.tensor
  %is = script.constant true : i1
  %chosen = arith.select %is, %t, %x : !script.tensor
  %0 = aten.add_(%chosen, %x) : !script.tensor
  %y = aten.neg(%t) : !script.tensor
  return %y : !script.tensor
}
script.storage @t = dense<f32[2] = [1.0, 2.0]>
script.object root @m : @M { script.slot "t" = @t }

// -----
// branches between blocks
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %any = aten.any(%x) : !script.tensor
  %is = aten.Bool(%any) : i1
  cf.cond_br %is, ^then, ^end(%x : !script.tensor)
^then:
  %y = aten.neg(%x) : !script.tensor
  cf.br ^end(%y : !script.tensor)
^end(%z: !script.tensor):
  return %z : !script.tensor
}

// -----
// blocks in a callee
func.func private @jump(%x: !script.tensor) -> !script.tensor {
  cf.br ^end
^end:
  return %x : !script.tensor
}
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = func.call @jump(%x) : (!script.tensor) -> !script.tensor
  return %y : !script.tensor
}

// -----
// blocks of upstream ops
func.func @forward(%x: tensor<2xf32>) -> tensor<2xf32> {
  cf.br ^end(%x : tensor<2xf32>)
^end(%y: tensor<2xf32>):
  return %y : tensor<2xf32>
}

// -----
// endless block
func.func private @spin() {
  cf.br ^again
^again:
  cf.br ^again
}

// -----
// missing slot
script.class module @M { script.field "t" : !script.tensor  script.field "n" : i64  script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  %t = script.getattr %self["t"] : !script.tensor
  %n = script.getattr %self["n"] : i64
  %y = aten.add(%x, %t) : !script.tensor
  %z = aten.mul(%y, %n) : !script.tensor
  return %z : !script.tensor
}
script.object root @m : @M {}

// -----
// missing slot that is set first
script.class module @M { script.field "t" : !script.tensor  script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  %y = aten.neg(%x) : !script.tensor
  script.setattr %self["t"] = %y
  %t = script.getattr %self["t"] : !script.tensor
  %z = aten.add(%x, %t) : !script.tensor
  return %z : !script.tensor
}
script.object root @m : @M {}

// -----
// missing submodule
script.interface @I { script.signature "forward" : (!script.tensor) -> !script.tensor }
script.class module @M { script.field "inner" : !script.interface<@I>  script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  %inner = script.getattr %self["inner"] : !script.interface<@I>
  %y = script.call_interface %inner["forward"](%x) : !script.tensor
  return %y : !script.tensor
}
script.object root @m : @M {}

// -----
// field of a new object
script.class @Box { script.field "t" : !script.tensor }
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %box = script.new() : !script.object<@Box>
  %t = script.getattr %box["t"] : !script.tensor
  %y = aten.add(%x, %t) : !script.tensor
  return %y : !script.tensor
}

// -----
// undefined value
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %t = script.undefined() : !script.tensor
  %y = aten.add(%x, %t) : !script.tensor
  return %y : !script.tensor
}

// -----
// no root
script.class module @M { script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  return %x : !script.tensor
}
script.object @m : @M {}

// -----
// root without methods
script.class module @M { script.field "me" : !script.object<@M> }
script.object root @m : @M { script.slot "me" = @m }

// -----
// loop over buffers
script.class module @M { script.field buffer "t" : !script.tensor  script.method "forward" = @M.forward }
func.func @M.forward(%self: !script.object<@M>, %x: !script.tensor) -> !script.tensor {
  script.for_each_named "buffer"(%self) do {
  ^bb0(%name: !script.str, %buffer: !script.tensor):
    %0 = aten.add_(%buffer, %x) : !script.tensor
    script.yield()
  }
  %t = script.getattr %self["t"] : !script.tensor
  %y = aten.neg(%t) : !script.tensor
  return %y : !script.tensor
}
script.storage @t = dense<f32[2] = [1.0, 2.0]>
script.object root @m : @M { script.slot "t" = @t }

// -----
// recursion
func.func private @down(%x: !script.tensor, %n: i64) -> !script.tensor {
  %more = aten.Bool(%n) : i1
  %y = scf.if %more -> (!script.tensor) {
    %one = script.constant 1 : i64
    %m = aten.sub(%n, %one) : i64
    %twice = aten.add(%x, %x) : !script.tensor
    %z = func.call @down(%twice, %m) : (!script.tensor, i64) -> !script.tensor
    scf.yield %z : !script.tensor
  } else {
    scf.yield %x : !script.tensor
  }
  return %y : !script.tensor
}
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %n = script.constant 3 : i64
  %y = func.call @down(%x, %n) : (!script.tensor, i64) -> !script.tensor
  return %y : !script.tensor
}

// -----
// endless recursion
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = func.call @forward(%x) : (!script.tensor) -> !script.tensor
  return %y : !script.tensor
}

// -----
// odd argument types
func.func @forward(%x: !script.tensor) -> !script.tensor {
  return %x : !script.tensor
}
func.func @odd(%x: !script.tensor, %a: f32, %b: index, %c: memref<2xf32>, %d: vector<2xi8>) -> (!script.tensor, f32, memref<2xf32>) {
  %y = aten.neg(%x) : !script.tensor
  %z = aten.exp(%y) : !script.tensor
  return %z, %a, %c : !script.tensor, f32, memref<2xf32>
}

// -----
// odd type through a branch
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %a = arith.constant 1.5 : f32
  %any = aten.any(%x) : !script.tensor
  %is = aten.Bool(%any) : i1
  %y, %b = scf.if %is -> (!script.tensor, f32) {
    %z = aten.neg(%x) : !script.tensor
    scf.yield %z, %a : !script.tensor, f32
  } else {
    scf.yield %x, %a : !script.tensor, f32
  }
  %c = arith.extf %b : f32 to f64
  %w = aten.mul(%y, %c) : !script.tensor
  return %w : !script.tensor
}

// -----
// memory
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %cell = memref.alloca() : memref<i64>
  %n = aten.dim(%x) : i64
  memref.store %n, %cell[] : memref<i64>
  %m = memref.load %cell[] : memref<i64>
  %y = aten.mul(%x, %m) : !script.tensor
  return %y : !script.tensor
}

// -----
// other regions
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = scf.execute_region -> (!script.tensor) {
    %z = aten.neg(%x) : !script.tensor
    scf.yield %z : !script.tensor
  }
  return %y : !script.tensor
}

// -----
// switch
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %i = arith.constant 0 : index
  %y = scf.index_switch %i -> !script.tensor
  case 0 {
    %z = aten.neg(%x) : !script.tensor
    scf.yield %z : !script.tensor
  }
  default {
    scf.yield %x : !script.tensor
  }
  return %y : !script.tensor
}

// -----
// branch without an else
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = aten.neg(%x) : !script.tensor
  %any = aten.any(%x) : !script.tensor
  %is = aten.Bool(%any) : i1
  scf.if %is {
    %0 = aten.exp_(%y) : !script.tensor
  }
  return %y : !script.tensor
}

// -----
// step of zero
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %zero = script.constant 0 : i64
  %y = scf.for %i = %zero to %zero step %zero iter_args(%a = %x) -> (!script.tensor) : i64 {
    %twice = aten.add(%a, %a) : !script.tensor
    scf.yield %twice : !script.tensor
  }
  return %y : !script.tensor
}

// -----
// nested module
builtin.module @inner {
  func.func private @f(%x: !script.tensor) -> !script.tensor {
    %y = aten.neg(%x) : !script.tensor
    return %y : !script.tensor
  }
  func.func @forward(%x: !script.tensor) -> !script.tensor {
    %y = func.call @f(%x) : (!script.tensor) -> !script.tensor
    return %y : !script.tensor
  }
}
func.func @forward(%x: !script.tensor) -> !script.tensor {
  return %x : !script.tensor
}

// -----
// nested function
func.func @forward(%x: !script.tensor) -> !script.tensor {
  func.func private @inner(%y: !script.tensor) -> !script.tensor {
    return %y : !script.tensor
  }
  return %x : !script.tensor
}

// -----
// ops outside functions
%one = script.constant dense<f32[2] = 1.0> : !script.tensor
%two = aten.add(%one, %one) : !script.tensor
%three = lin.constant(value = dense<f32[] = [3.0]>) : !lin.tensor<f32[]>
func.func @forward(%x: !script.tensor) -> !script.tensor {
  return %x : !script.tensor
}

// -----
// weights left out
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %w = script.constant dense<f32[2] from "weight"> : !script.tensor
  %v = aten.neg(%w) : !script.tensor
  %y = aten.add(%x, %v) : !script.tensor
  return %y : !script.tensor
}

// -----
// lin weights left out
func.func @forward(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %w = lin.constant(value = dense<f32[2] from "weight">) : !lin.tensor<f32[2]>
  %y = lin.elementwise(%x, %w, function = "add") : !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}

// -----
// attributes of the wrong kind
builtin.module attributes {script.frozen = 3, script.training = "yes"} {
  func.func @forward(%x: !script.tensor) -> !script.tensor {
    %y = aten.neg(%x) {fallback = 7} : !script.tensor
    return %y : !script.tensor
  }
}

// -----
// unknown backend
func.func private @segment(%x: !script.tensor) -> !script.tensor attributes {script.backend = "nowhere"} {
  %y = script.segment "elsewhere"() : !script.tensor do {
    %z = aten.neg(%x) : !script.tensor
    script.yield(%z)
  }
  return %y : !script.tensor
}
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = func.call @segment(%x) : (!script.tensor) -> !script.tensor
  return %y : !script.tensor
}

// -----
// segment
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %y = script.segment "numpy"() : !script.tensor do {
    %z = script.segment "numpy"() : !script.tensor do {
      %w = aten.neg(%x) : !script.tensor
      script.yield(%w)
    }
    script.yield(%z)
  }
  return %y : !script.tensor
}

// -----
// lin
func.func @forward(%x: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[n0]>
  return %y : !lin.tensor<f32[n0]>
}

// -----
// lin in an index loop
func.func @forward(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.constant 3 : index
  %y = scf.for %i = %zero to %end step %one iter_args(%a = %x) -> (!lin.tensor<f32[2]>) {
    %twice = lin.elementwise(%a, %a, function = "add") : !lin.tensor<f32[2]>
    scf.yield %twice : !lin.tensor<f32[2]>
  }
  return %y : !lin.tensor<f32[2]>
}

// -----
// lin with odd numbers
func.func @forward(%x: !lin.tensor<f32[2]>) -> (!lin.tensor<f32[2]>, f32) {
  %a = arith.constant 1.5 : f32
  %b = arith.constant 3 : i32
  %c = arith.divsi %b, %b : i32
  %is = arith.cmpi eq, %b, %c : i32
  %d = scf.if %is -> (f32) {
    scf.yield %a : f32
  } else {
    %e = arith.negf %a : f32
    scf.yield %e : f32
  }
  scf.if %is {
    cf.assert %is, "never"
  }
  return %x, %d : !lin.tensor<f32[2]>, f32
}

// -----
// lin with a branch without an else
func.func @forward(%x: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[n0]> {
  %n = lin.size(value = n0) : i64
  %is = arith.cmpi eq, %n, %n : i64
  scf.if %is {
    cf.assert %is, "never"
  }
  return %x : !lin.tensor<f32[n0]>
}

// -----
// lin selected
func.func @forward(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %is = arith.constant true
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2]>
  %z = arith.select %is, %y, %x : !lin.tensor<f32[2]>
  return %z : !lin.tensor<f32[2]>
}

// -----
// lin calls
func.func private @outside(!lin.tensor<f32[2]>) -> !lin.tensor<f32[2]>
func.func private @negate(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}
func.func @forward(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %y = func.call @negate(%x) : (!lin.tensor<f32[2]>) -> !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}
func.func @other(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %y = func.call @outside(%x) : (!lin.tensor<f32[2]>) -> !lin.tensor<f32[2]>
  return %y : !lin.tensor<f32[2]>
}

// -----
// complex lin calls
func.func private @negate(%x: !lin.tensor<c64[2]>) -> !lin.tensor<c64[2]> {
  %y = lin.elementwise(%x, function = "neg") : !lin.tensor<c64[2]>
  return %y : !lin.tensor<c64[2]>
}
func.func @other(%x: !lin.tensor<c64[2]>) -> !lin.tensor<c64[2]> {
  %y = func.call @negate(%x) : (!lin.tensor<c64[2]>) -> !lin.tensor<c64[2]>
  return %y : !lin.tensor<c64[2]>
}

// -----
// lin of unknown size
func.func @forward(%x: !lin.tensor<f32[?]>) -> !lin.tensor<f32[?]> {
  %n = lin.dim(%x, axis = 0) : i64
  lin.bind_size(%n, symbol = n0)
  %y = lin.match(%x) : !lin.tensor<f32[n0]>
  %z = lin.match(%y) : !lin.tensor<f32[?]>
  return %z : !lin.tensor<f32[?]>
}

// -----
// lin with a loop that tests first
func.func @forward(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %y = scf.while (%i = %zero, %a = %x) : (i64, !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> {
    %is = arith.cmpi slt, %i, %one : i64
    %b = lin.elementwise(%a, function = "neg") : !lin.tensor<f32[2]>
    scf.condition(%is) %b : !lin.tensor<f32[2]>
  } do {
  ^bb0(%c: !lin.tensor<f32[2]>):
    %d = lin.elementwise(%c, %c, function = "add") : !lin.tensor<f32[2]>
    scf.yield %one, %d : i64, !lin.tensor<f32[2]>
  }
  return %y : !lin.tensor<f32[2]>
}

// -----
// lin state without a first value
func.func @step(%x: !lin.tensor<f32[2]> {lin.state = "x"}) -> !lin.tensor<f32[2]> {
  return %x : !lin.tensor<f32[2]>
}

// -----
// lin state that does not fit
func.func @step(%x: !lin.tensor<f32[2]> {lin.state = "x"}) -> !lin.tensor<f32[2]> {
  return %x : !lin.tensor<f32[2]>
}
func.func @initial_state() -> !lin.tensor<i8[3]> {
  %x = lin.constant(value = dense<i8[3] = 1>) : !lin.tensor<i8[3]>
  return %x : !lin.tensor<i8[3]>
}

// -----
// lin state from a declaration
func.func @step(%x: !lin.tensor<f32[2]> {lin.state = "x"}) -> !lin.tensor<f32[2]> {
  return %x : !lin.tensor<f32[2]>
}
func.func private @initial_state() -> !lin.tensor<f32[2]>

// -----
// lin among script
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %k = lin.constant(value = dense<i64[] = [3]>) : !lin.tensor<i64[]>
  %n = lin.item(%k) : i64
  %y = aten.mul(%x, %n) : !script.tensor
  return %y : !script.tensor
}

// -----
// script calls lin
func.func private @three() -> i64 {
  %k = lin.constant(value = dense<i64[] = [3]>) : !lin.tensor<i64[]>
  %n = lin.item(%k) : i64
  return %n : i64
}
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %n = func.call @three() : () -> i64
  %y = aten.mul(%x, %n) : !script.tensor
  return %y : !script.tensor
}

// -----
// casts between stages
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %t = builtin.unrealized_conversion_cast %x : !script.tensor to tensor<2xf32>
  %u = arith.negf %t : tensor<2xf32>
  %y = builtin.unrealized_conversion_cast %u : tensor<2xf32> to !script.tensor
  %z = aten.exp(%y) : !script.tensor
  return %z : !script.tensor
}

// -----
// export
ml_program.global private mutable @total(dense<0.0> : tensor<2xf32>) : tensor<2xf32>
func.func @forward(%x: tensor<2xf32>) -> tensor<2xf32> {
  %old = ml_program.global_load @total : tensor<2xf32>
  %new = linalg.add ins(%x, %old : tensor<2xf32>, tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  ml_program.global_store @total = %new : tensor<2xf32>
  return %new : tensor<2xf32>
}

// -----
// only numbers
func.func @forward(%x: !script.tensor) -> i64 {
  %n = script.constant 3 : i64
  return %n : i64
}

// -----
// nothing given
func.func @forward(%x: !script.tensor) {
  return
}

// -----
// several results
func.func @forward(%x: !script.tensor) -> (!script.tensor, !script.none, !script.tensor) {
  %none = script.constant none : !script.none
  return %x, %none, %x : !script.tensor, !script.none, !script.tensor
}

// -----
// wrong cast
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %none = script.constant none : !script.optional<tensor>
  %t = script.cast(%none) : !script.tensor
  %y = aten.add(%x, %t) : !script.tensor
  return %y : !script.tensor
}

// -----
// unpacks too many
func.func @forward(%x: !script.tensor) -> !script.tensor {
  %list = script.list(%x) : !script.list<tensor>
  %a, %b = script.unpack(%list) : !script.tensor, !script.tensor
  return %b : !script.tensor
}
