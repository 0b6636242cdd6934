// RUN: verglas-opt %s --split-input-file -p script-dce | filecheck %s

!T = !script.tensor
script.class @Net { script.field "count" : i64 }
func.func private @unknown() -> i64

// CHECK-LABEL: @unused
// CHECK-NEXT:    func.return
func.func @unused(%x: !T, %net: !script.object<@Net>) {
  %count = script.getattr %net["count"] : i64
  %y = aten.add(%x, %count) : !T
  %list = script.list(%y) : !script.list<tensor>
  %z = aten.cat(%list) : !T
  return
}

// CHECK-LABEL: @observable
// CHECK-NEXT:    aten.relu_(%x)
// CHECK-NEXT:    aten.rand_like(%x)
// CHECK-NEXT:    func.call @unknown
// CHECK-NEXT:    script.setattr
// CHECK-NEXT:    aten.prim.Print(%message)
// CHECK-NEXT:    script.raise
func.func @observable(%x: !T, %net: !script.object<@Net>, %message: !script.str) {
  %written = aten.relu_(%x) : !T
  %drawn = aten.rand_like(%x) : !T
  %n = func.call @unknown() : () -> i64
  script.setattr %net["count"] = %n
  aten.prim.Print(%message)
  script.raise "builtins.ValueError"(%message)
  return
}

// CHECK-LABEL: @objects
// CHECK-NEXT:    %read = script.new()
// CHECK-NEXT:    script.setattr %read["count"] = %n
// CHECK-NEXT:    script.getattr %read["count"]
func.func @objects(%n: i64) -> i64 {
  %unread = script.new() : !script.object<@Net>
  script.setattr %unread["count"] = %n
  %read = script.new() : !script.object<@Net>
  script.setattr %read["count"] = %n
  %count = script.getattr %read["count"] : i64
  return %count : i64
}

// CHECK-LABEL: @branch_results
// CHECK-NEXT:    %used = scf.if %c -> (i64) {
// CHECK-NEXT:      scf.yield %m
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %n
func.func @branch_results(%c: i1, %x: !T, %m: i64, %n: i64) -> i64 {
  %unused, %used = scf.if %c -> (!T, i64) {
    %y = aten.relu(%x) : !T
    scf.yield %y, %m : !T, i64
  } else {
    scf.yield %x, %n : !T, i64
  }
  return %used : i64
}

// CHECK-LABEL: @regions
// CHECK-NEXT:    scf.if %c {
// CHECK-NEXT:      aten.neg_(%x)
// CHECK-NEXT:    }
// CHECK-NEXT:    aten.relu_(%x)
// CHECK-NEXT:    func.return
func.func @regions(%c: i1, %x: !T, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    scf.if %c {
      %y = aten.relu(%x) : !T
    }
  }
  scf.if %c {
    %y = aten.neg_(%x) : !T
  }
  script.try() do {
    %y = aten.relu_(%x) : !T
    script.yield()
  } on_error {
    script.yield()
  }
  return
}

// -----

!T = !script.tensor
script.class @Link { script.field "next" : !script.optional<object<@Link>> }

// CHECK-LABEL: @object_is_stored
// CHECK:         script.setattr %made["next"] = %holder
func.func @object_is_stored(%holder: !script.object<@Link>) {
  %made = script.new() : !script.object<@Link>
  script.setattr %made["next"] = %holder
  script.setattr %holder["next"] = %made
  return
}

// CHECK-LABEL: @second_result_is_used
// CHECK-NEXT:    aten.max
func.func @second_result_is_used(%x: !T, %dim: i64) -> !T {
  %values, %indices = aten.max(%x, %dim) : !T, !T
  return %indices : !T
}

// CHECK-LABEL: @only_the_else_writes
// CHECK:         } else {
// CHECK-NEXT:      aten.zero_(%x)
func.func @only_the_else_writes(%c: i1, %x: !T) {
  scf.if %c {
  } else {
    %0 = aten.zero_(%x) : !T
  }
  return
}

// CHECK-LABEL: @empty_loop_gives_a_result
// CHECK-NEXT:    scf.for {{.*}} iter_args(%a = %m, %b = %n)
func.func @empty_loop_gives_a_result(%m: i64, %n: i64) -> i64 {
  %used, %unused = scf.for %i = %m to %n step %n iter_args(%a = %m, %b = %n) -> (i64, i64) : i64 {
    scf.yield %b, %a : i64, i64
  }
  return %used : i64
}

// CHECK-LABEL: @handler_does_something
// CHECK-NEXT:    script.try
func.func @handler_does_something(%x: !T) {
  script.try() do {
    %0 = aten.relu_(%x) : !T
    script.yield()
  } on_error {
    %1 = aten.zero_(%x) : !T
    script.yield()
  }
  return
}
