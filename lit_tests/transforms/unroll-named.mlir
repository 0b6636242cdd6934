// RUN: verglas-opt %s --split-input-file -p script-unroll-named | filecheck %s

!T = !script.tensor
script.class module @Norm {
  script.field parameter "gain" : !T
  script.field buffer "mean" : !script.optional<tensor>
}
script.class @Plain { script.field buffer "ignored" : !T }
script.class module @Net {
  script.field "norm" : !script.object<@Norm>
  script.field "plain" : !script.object<@Plain>
  script.field parameter "weight" : !T
  script.field parameter "bias" : !script.none
  script.field "table" : !T
}

// A module's own slots come before its submodules'. None and plain attributes are left out.
// CHECK-LABEL: @parameters
// CHECK-NEXT:    script.getattr %net["weight"]
// CHECK-NEXT:    [[WEIGHT:%\w+]] = script.constant "weight"
// CHECK:         [[FIRST:%\w+]] = aten.add(%start, [[WEIGHT]])
// CHECK-NEXT:    [[NORM:%\w+]] = script.getattr %net["norm"]
// CHECK-NEXT:    script.getattr [[NORM]]["gain"]
// CHECK-NEXT:    [[GAIN:%\w+]] = script.constant "norm.gain"
// CHECK:         [[SECOND:%\w+]] = aten.add([[FIRST]], [[GAIN]])
// CHECK-NEXT:    func.return [[SECOND]]
func.func @parameters(%net: !script.object<@Net>, %start: !script.str) -> !script.str {
  %names = script.for_each_named "parameter"(%net, %start) : !script.str do {
  ^bb0(%name: !script.str, %value: !T, %so_far: !script.str):
    %longer = aten.add(%so_far, %name) : !script.str
    script.yield(%longer)
  }
  return %names : !script.str
}

// An optional buffer is tested at run time.
// CHECK-LABEL: @buffers
// CHECK:         [[MEAN:%\w+]] = script.getattr %{{\w+}}["mean"]
// CHECK:         [[PRESENT:%\w+]] = script.isinstance([[MEAN]], !script.tensor)
// CHECK-NEXT:    scf.if [[PRESENT]] {
// CHECK-NEXT:      script.cast([[MEAN]])
// CHECK-NEXT:      script.constant "norm.mean"
// CHECK-NEXT:      aten.zero_
// CHECK-NOT:     aten.zero_
func.func @buffers(%net: !script.object<@Net>) {
  script.for_each_named "buffer"(%net) do {
  ^bb0(%name: !script.str, %value: !T):
    %zeroed = aten.zero_(%value) : !T
    script.yield()
  }
  return
}

// -----

script.interface @Stage {}
script.class module @Stateless {}
script.class module @Memory { script.field buffer "last" : !script.tensor }
script.class @Holder { script.field "stage" : !script.interface<@Stage> }

// Behind an interface, each class that has buffers is tested for.
// CHECK-LABEL: @through_an_interface
// CHECK-NEXT:    [[STAGE:%\w+]] = script.getattr %holder["stage"]
// CHECK-NEXT:    script.isinstance([[STAGE]], !script.object<@Memory>)
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      script.cast([[STAGE]])
// CHECK-NEXT:      script.getattr %{{\w+}}["last"]
// CHECK-NEXT:      script.constant "stage.last"
// CHECK-NEXT:    } else {
// CHECK-NEXT:    }
// CHECK-NEXT:    func.return
func.func @through_an_interface(%holder: !script.object<@Holder>) {
  script.for_each_named "buffer"(%holder) do {
  ^bb0(%name: !script.str, %value: !script.tensor):
    script.yield()
  }
  return
}

// -----

script.class module @Link {
  script.field buffer "value" : !script.tensor
  script.field "next" : !script.optional<object<@Link>>
}

// It is an error only if a second link is there.
// CHECK-LABEL: @of_unknown_depth
// CHECK:         scf.if
// CHECK-NEXT:      script.cast
// CHECK-NEXT:      script.unsupported "script.for_each_named over a @Link within another"
func.func @of_unknown_depth(%link: !script.object<@Link>) {
  script.for_each_named "buffer"(%link) do {
  ^bb0(%name: !script.str, %value: !script.tensor):
    script.yield()
  }
  return
}

// -----

script.class module @Leaf { script.field buffer "value" : !script.optional<tensor> }
script.class module @Middle { script.field "leaf" : !script.object<@Leaf> }
script.class module @Net { script.field "middle" : !script.object<@Middle> }

// @Middle has tensors only further down. An absent one leaves the carried value as it was.
// CHECK-LABEL: @carried_past_an_absent_tensor
// CHECK:         [[LAST:%\w+]] = scf.if
// CHECK:           [[NAME:%\w+]] = script.constant "middle.leaf.value"
// CHECK-NEXT:      scf.yield [[NAME]]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      scf.yield %start
// CHECK:         func.return [[LAST]]
func.func @carried_past_an_absent_tensor(%net: !script.object<@Net>, %start: !script.str) -> !script.str {
  %last = script.for_each_named "buffer"(%net, %start) : !script.str do {
  ^bb0(%name: !script.str, %value: !script.tensor, %so_far: !script.str):
    script.yield(%name)
  }
  return %last : !script.str
}

// CHECK-LABEL: @nested_loops
// CHECK-NOT:     script.for_each_named
// CHECK:         aten.add_
func.func @nested_loops(%leaf: !script.object<@Leaf>) {
  script.for_each_named "buffer"(%leaf) do {
  ^bb0(%name: !script.str, %outer: !script.tensor):
    script.for_each_named "buffer"(%leaf) do {
    ^bb1(%other: !script.str, %inner: !script.tensor):
      %0 = aten.add_(%outer, %inner) : !script.tensor
      script.yield()
    }
    script.yield()
  }
  return
}

// CHECK-LABEL: @yields_a_value_from_outside
// CHECK:         scf.yield %outside
func.func @yields_a_value_from_outside(%leaf: !script.object<@Leaf>, %start: i64, %outside: i64) -> i64 {
  %last = script.for_each_named "buffer"(%leaf, %start) : i64 do {
  ^bb0(%name: !script.str, %value: !script.tensor, %so_far: i64):
    script.yield(%outside)
  }
  return %last : i64
}

// -----

script.class module @Leaf { script.field buffer "value" : !script.tensor }
script.class module @Net { script.field "anything" : !script.any }

// A plain attribute is no submodule, whatever it holds.
// CHECK-LABEL: @attribute_of_any_type
// CHECK-NEXT:    func.return
func.func @attribute_of_any_type(%net: !script.object<@Net>) {
  script.for_each_named "buffer"(%net) do {
  ^bb0(%name: !script.str, %value: !script.tensor):
    script.yield()
  }
  return
}
