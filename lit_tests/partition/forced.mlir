// RUN: verglas-opt %s -p 'script-force-fallback{ops="aten::relu" modules=second}' | filecheck %s --check-prefix MARKED
// RUN: verglas-opt %s -p 'script-compile{require_full_compilation=true}' | filecheck %s --check-prefix WHOLE
// RUN: verglas-opt %s -p 'script-compile{fallback_modules=second min_block_size=1}' | filecheck %s --check-prefix PATH
// RUN: verglas-opt %s -p 'script-compile{fallback_modules=Block min_block_size=1}' | filecheck %s --check-prefix CLASS
// RUN: verglas-opt %s -p 'script-compile{fallback_modules=Block},script-compile{require_full_compilation=true}' | filecheck %s --check-prefix WHOLE
// RUN: not verglas-opt %s -p 'script-compile{fallback_modules=secnod}' 2>&1 | filecheck %s --check-prefix MODULE
// RUN: not verglas-opt %s -p 'script-compile{fallback_ops="aten::rellu"}' 2>&1 | filecheck %s --check-prefix OPERATOR
// RUN: not verglas-opt %s -p 'script-compile{backend=nmupy}' 2>&1 | filecheck %s --check-prefix BACKEND

// MODULE:   there is no module 'secnod'; did you mean 'second'?
// OPERATOR: there is no operator 'aten::rellu'; did you mean 'aten::relu'
// BACKEND:  there is no backend 'nmupy'; did you mean 'numpy'?

!T = !script.tensor
script.class module @layers.Block { script.method "forward" = @Block.forward }

// Instances share their code, so it tests its object.
// MARKED-LABEL: func.func @Block.forward
// MARKED:         script.constant @second
// MARKED:         scf.if
// MARKED-NEXT:      aten.exp(%x) {fallback = "forced"}
// MARKED:         } else {
// MARKED-NEXT:      aten.exp(%x) :
// MARKED:         aten.relu(%b) {fallback = "forced"}
func.func @Block.forward(%self: !script.object<@layers.Block>, %x: !T) -> !T {
  %y = aten.exp(%x) : !T
  return %y : !T
}
script.class module @Net {
  script.field "first" : !script.object<@layers.Block>
  script.field "second" : !script.object<@layers.Block>
  script.method "forward" = @Net.forward
}

// Compiling again forgets the earlier choices.
// WHOLE:       attributes {script.frozen, script.fully_compiled}
// WHOLE-LABEL: func.func @forward
// WHOLE-NEXT:    func.call @segment(%x)
// WHOLE-NEXT:    func.return

// PATH-LABEL: func.func @forward
// PATH-NEXT:    func.call @segment(%x)
// PATH-NEXT:    aten.exp({{.*}}) {fallback = "forced"}
// PATH-NEXT:    func.call @segment_1(

// CLASS-LABEL: func.func @forward
// CLASS-NEXT:    aten.exp(%x) {fallback = "forced"}
// CLASS-NEXT:    aten.exp({{.*}}) {fallback = "forced"}
// CLASS-NEXT:    func.call @segment(
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %first = script.getattr %self["first"] : !script.object<@layers.Block>
  %second = script.getattr %self["second"] : !script.object<@layers.Block>
  %a = script.call_method %first["forward"](%x) : !T
  %b = script.call_method %second["forward"](%a) : !T
  %c = aten.relu(%b) : !T
  return %c : !T
}
script.object @first : @layers.Block {}
script.object @second : @layers.Block {}
script.object root @net : @Net {
  script.slot "first" = @first
  script.slot "second" = @second
}
