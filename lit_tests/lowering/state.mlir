// RUN: verglas-opt %s -p 'script-lower{inputs="[dense<f32[2] = 0.0>, false]"}' | filecheck %s

!T = !script.tensor
script.class module @Net {
  script.field parameter "decay" : !T
  script.field buffer "total" : !T
  script.field "last" : !script.optional<tensor>
  script.field "calls" : i64
  script.method "forward" = @Net.forward
}
script.storage @decay = dense<f32[2] = [0.5, 0.25]>
script.storage @total = dense<f32[2] = 1.0>
script.object root @net : @Net {
  script.slot "decay" = @decay
  script.slot "total" = @total
  script.slot "last" = none
  script.slot "calls" = 0
}

// Reads and guards come first and effects last, so a guard that fails leaves the state as it was.
// CHECK-LABEL: func.func @forward(
// CHECK:         [[TOTAL:%\w+]] = script.getattr %{{\w+}}["total"]
// CHECK:         [[MORE:%\w+]] = aten.add({{.*}}) : i64
// CHECK-NOT:     script.setattr
// CHECK:         lin.guard(%1, equals = false)
// CHECK-NEXT:    lin.disjoint([[TOTAL]], %0, written = 1)
// CHECK-NEXT:    func.call @forward.kernel
// CHECK-NEXT:    [[Y:%\w+]] = lin.export
// CHECK-NEXT:    lin.store([[TOTAL]],
// CHECK:         script.setattr %{{\w+}}["calls"] = [[MORE]]
// CHECK:         script.cast([[Y]])
// CHECK-NEXT:    script.setattr %{{\w+}}["last"]
// CHECK-NEXT:    func.return [[Y]]
// CHECK-LABEL: func.func private @forward.kernel(
// CHECK-NEXT:    [[DECAY:%\w+]] = lin.constant(value = dense<f32[2] = [0.5, 0.25]>)
// CHECK-NEXT:    [[DECAYED:%\w+]] = lin.elementwise(%0, [[DECAY]], function = "mul")
// CHECK-NEXT:    [[SUM:%\w+]] = lin.elementwise([[DECAYED]], %1, function = "add")
// CHECK-NEXT:    func.return [[SUM]], [[DECAYED]]
func.func @Net.forward(%self: !script.object<@Net>, %x: !T, %negate: i1) -> !T {
  %decay = script.getattr %self["decay"] : !T
  %total = script.getattr %self["total"] : !T
  %calls = script.getattr %self["calls"] : i64
  %one = script.constant 1 : i64
  %more = aten.add(%calls, %one) : i64
  script.setattr %self["calls"] = %more
  %0 = aten.mul_(%total, %decay) : !T
  %y = aten.add(%total, %x) : !T
  script.setattr %self["last"] = %y
  scf.if %negate {
    %1 = aten.neg_(%y) : !T
  }
  return %y : !T
}
