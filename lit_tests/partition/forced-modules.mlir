// RUN: verglas-opt %s -p 'script-compile{fallback_modules=list methods=forward preserve=gain min_block_size=1}' | filecheck %s --check-prefix LIST
// RUN: verglas-opt %s -p 'script-compile{fallback_modules="list.1" fallback_ops=linear min_block_size=1}' | filecheck %s --check-prefix MEMBER
// RUN: verglas-opt %s -p 'script-force-fallback{modules="nn.Block",Net}' | filecheck %s --check-prefix CLASS
// RUN: not verglas-opt %s -p 'script-force-fallback{modules="list.0.owner"}' 2>&1 | filecheck %s --check-prefix CYCLE
// RUN: not verglas-opt %s -p 'script-freeze,script-force-fallback{modules=Block}' 2>&1 | filecheck %s --check-prefix FROZEN

// CYCLE:  error: there is no module 'list.0.owner'
// FROZEN: error: a frozen model has no modules left; give the model as it was loaded

!T = !script.tensor
!Block = !script.object<@nn.___torch_mangle_1.Block>
script.class module @nn.___torch_mangle_1.Block {
  script.field "owner" : !script.object<@Net>
  script.method "forward" = @Block.forward
}
script.class module @List {
  script.field "0" : !Block
  script.field "1" : !Block
  script.method "__len__" = @List.len
}
script.class module @Net {
  script.field "list" : !script.object<@List>
  script.field "gain" : f64
  script.method "forward" = @Net.forward
  script.method "other" = @Net.other
}

// A class is named without its mangling, and then needs no test of the object.
// CLASS-LABEL: func.func @Block.forward
// CLASS-NEXT:    aten.exp(%x) {fallback = "forced"}
// CLASS-LABEL: func.func @List.len
// CLASS-NEXT:    aten.prim.Print(%self){{$}}
// CLASS-LABEL: func.func @Net.forward
// CLASS-NEXT:    script.constant @first :
// CLASS:         script.call_method %first["forward"](%x) {fallback = "forced"}
func.func @Block.forward(%self: !Block, %x: !T) -> !T {
  %y = aten.exp(%x) : !T
  return %y : !T
}
func.func @List.len(%self: !script.object<@List>) {
  aten.prim.Print(%self)
  return
}

// A container has no code of its own, and stands for its members. Those do not for theirs.
// LIST-LABEL: func.func @forward
// LIST-NEXT:    aten.exp(%x) {fallback = "forced"}
// LIST-NEXT:    aten.exp({{.*}}) {fallback = "forced"}
// LIST-NEXT:    func.call @segment
// LIST-NOT:   @other
// LIST:       script.slot preserved "gain"

// An operator is forced also where freezing made it.
// MEMBER-LABEL: func.func @forward
// MEMBER:         func.call @segment(%x)
// MEMBER-NEXT:    aten.exp({{.*}}) {fallback = "forced"}
// MEMBER-NEXT:    aten.linear({{.*}}) {fallback = "forced"}
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %first = script.constant @first : !Block
  %second = script.constant @second : !Block
  %a = script.call_method %first["forward"](%x) : !T
  %b = script.call_method %second["forward"](%a) : !T
  %weight = script.constant dense<f32[1, 1] = 2.0> : !T
  %bias = script.constant dense<f32[1] = 1.0> : !T
  %c = aten.matmul(%b, %weight) : !T
  %d = aten.add(%c, %bias) : !T
  return %d : !T
}
func.func @Net.other(%self: !script.object<@Net>) { return }

script.object @first : @nn.___torch_mangle_1.Block { script.slot "owner" = @net }
script.object @second : @nn.___torch_mangle_1.Block {}
script.object @list : @List {
  script.slot "0" = @first
  script.slot "1" = @second
}
script.object root @net : @Net {
  script.slot "list" = @list
  script.slot "gain" = 1.0
}
