// Of a square the reshape is a view, and so the state is not row-major.
// DEFINE: %{x} = dense<f32[3, 2] = 0.0>
// DEFINE: %{lower} = verglas-opt -p 'script-freeze,script-to-lin{inputs="{\"forward\" = [%{x}], \"later\" = []}" dynamic="forward.0.0"}'

// RUN: %{lower} %s | filecheck %s --check-prefix WRITTEN
// WRITTEN-LABEL: func.func @forward(
// WRITTEN:         arith.cmpi eq
// WRITTEN-LABEL: func.func @later(

// Without the write nothing can tell.
// RUN: sed 's/aten.neg_/aten.neg/' %s | %{lower} | filecheck %s --check-prefix READ
// READ-LABEL: func.func @forward(
// READ-NOT:     arith.cmpi eq
// READ-LABEL: func.func @later(

!T = !script.tensor
script.class module @Net {
  script.field "h" : !T
  script.method "forward" = @Net.forward
  script.method "later" = @Net.later
}
script.storage @h = dense<f32[3, 2] = 1.0>
script.object root @net : @Net {
  script.slot "h" = @h
}

func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %new = aten.neg(%x) : !T
  %turned = aten.t(%new) : !T
  %y = aten.reshape_as(%turned, %x) : !T
  script.setattr %self["h"] = %y
  %sum = aten.sum(%y) : !T
  return %sum : !T
}

func.func @Net.later(%self: !script.object<@Net>) -> !T {
  %h = script.getattr %self["h"] : !T
  %dense = aten.contiguous(%h) : !T
  %0 = aten.neg_(%dense) : !T
  %both = aten.mul(%h, %0) : !T
  return %both : !T
}
