// DEFINE: %{calls} = -c 'forward [1.0,2.0]' -c 'forward [1.0,2.0]' -c reset -c 'forward [0.0,4.0]'
// RUN: verglas run %s %{calls} | filecheck %s
// RUN: verglas run %s %{calls} --backend native | filecheck %s
// RUN: verglas-opt %s -p script-compile,cse,dce -o %t.mlir
// RUN: verglas run %t.mlir %{calls} | filecheck %s

// CHECK:      (float32[] 2., 1)
// CHECK-NEXT: (float32[] 4., 2)
// CHECK:      (float32[] 4., 3)

// "tail" is a view of "total", so a write to one shows in the other.
!T = !script.tensor
script.class module @Net {
  script.field buffer "total" : !T
  script.field "tail" : !T
  script.field "calls" : i64
  script.method "forward"(x) = @Net.forward
  script.method "reset" = @Net.reset
}
script.storage @total = dense<f32[2] = 0.0>
script.object root @net : @Net {
  script.slot "total" = @total
  script.slot "tail" = view<@total, f32, 1, [1], [1]>
  script.slot "calls" = 0
}
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !script.tuple<tensor, int> {
  %total = script.getattr %self["total"] : !T
  %0 = aten.add_(%total, %x) : !T
  %calls = script.getattr %self["calls"] : i64
  %one = script.constant 1 : i64
  %more = aten.add(%calls, %one) : i64
  script.setattr %self["calls"] = %more
  %tail = script.getattr %self["tail"] : !T
  %sum = aten.sum(%tail) : !T
  %result = script.tuple(%sum, %more) : !script.tuple<tensor, int>
  return %result : !script.tuple<tensor, int>
}
func.func @Net.reset(%self: !script.object<@Net>) {
  script.for_each_named "buffer"(%self) do {
  ^bb0(%name: !script.str, %buffer: !T):
    %0 = aten.zero_(%buffer) : !T
    script.yield()
  }
  return
}
