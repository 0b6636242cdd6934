// RUN: ROUNDTRIP

script.interface @Stage {
  script.signature "forward" : (!script.tensor, f64) -> !script.tensor
}
// CHECK:      script.interface @Stage {
// CHECK-NEXT:   script.signature "forward" : (!script.tensor, f64) -> !script.tensor
// CHECK-NEXT: }

script.class module @Net {
  script.field parameter "weight" : !script.tensor
  script.field parameter "bias" : !script.none
  script.field buffer "mean" : !script.optional<tensor>
  script.field "steps" : i64
  script.field "history" : !script.dict<str, list<tensor>>
  script.field "0" : !script.optional<object<@Net>>
  script.method "forward"(x, gain = 1.0) = @Net.forward
  script.method private "helper" = @Net.forward
}
// CHECK:      script.class module @Net {
// CHECK-NEXT:   script.field parameter "weight" : !script.tensor
// CHECK-NEXT:   script.field parameter "bias" : !script.none
// CHECK-NEXT:   script.field buffer "mean" : !script.optional<tensor>
// CHECK-NEXT:   script.field "steps" : i64
// CHECK-NEXT:   script.field "history" : !script.dict<str, list<tensor>>
// CHECK-NEXT:   script.field "0" : !script.optional<object<@Net>>
// CHECK-NEXT:   script.method "forward"(x, gain = 1.0) = @Net.forward
// CHECK-NEXT:   script.method private "helper" = @Net.forward
// CHECK-NEXT: }

script.storage @weight = dense<f32[2, 2] = [1.0, 2.0, 3.0, 4.0]>
script.container @recent = [@weight] : !script.list<tensor>
script.container @history = {"recent" = @recent} : !script.dict<str, list<tensor>>
script.object @empty : @Net {
}
script.object root @net : @Net {
  script.slot "weight" = @weight because "written by aten.add_"
  script.slot "bias" = none
  script.slot "mean" = view<@weight, f32, 1, [2], [2]>
  script.slot preserved "steps" = 3
  script.slot "history" = @history
  script.slot folded "0" = @empty
}
// CHECK:      script.storage @weight = dense<f32[2, 2] = [1.0, 2.0, 3.0, 4.0]>
// CHECK-NEXT: script.container @recent = [@weight] : !script.list<tensor>
// CHECK-NEXT: script.container @history = {"recent" = @recent} : !script.dict<str, list<tensor>>
// CHECK-NEXT: script.object @empty : @Net {
// CHECK-NEXT: }
// CHECK-NEXT: script.object root @net : @Net {
// CHECK-NEXT:   script.slot "weight" = @weight because "written by aten.add_"
// CHECK-NEXT:   script.slot "bias" = none
// CHECK-NEXT:   script.slot "mean" = view<@weight, f32, 1, [2], [2]>
// CHECK-NEXT:   script.slot preserved "steps" = 3
// CHECK-NEXT:   script.slot "history" = @history
// CHECK-NEXT:   script.slot folded "0" = @empty
// CHECK-NEXT: }

func.func @Net.forward(%self: !script.object<@Net>, %x: !script.tensor, %gain: f64) -> !script.tensor {
  %weight = script.getattr %self["weight"] : !script.tensor
  script.setattr %self["mean"] = %x
  func.return %weight : !script.tensor
}
// CHECK:      func.func @Net.forward(%self: !script.object<@Net>, %x: !script.tensor, %gain: f64) -> !script.tensor {
// CHECK-NEXT:   %weight = script.getattr %self["weight"] : !script.tensor
// CHECK-NEXT:   script.setattr %self["mean"] = %x
// CHECK-NEXT:   func.return %weight : !script.tensor
// CHECK-NEXT: }

func.func @calls(%x: !script.tensor, %gain: f64, %index: i64) {
  %net = script.new() : !script.object<@Net>
  %direct = script.call_method %net["forward"](%x, %gain) : !script.tensor
  %stage = script.submodule(%net, %index) : !script.interface<@Stage>
  %virtual = script.call_interface %stage["forward"](%x, %gain) : !script.tensor
  func.return
}
// CHECK:      func.func @calls(%x: !script.tensor, %gain: f64, %index: i64) {
// CHECK-NEXT:   %net = script.new() : !script.object<@Net>
// CHECK-NEXT:   %direct = script.call_method %net["forward"](%x, %gain) : !script.tensor
// CHECK-NEXT:   %stage = script.submodule(%net, %index) : !script.interface<@Stage>
// CHECK-NEXT:   %virtual = script.call_interface %stage["forward"](%x, %gain) : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @values(%x: !script.tensor, %n: i64, %maybe: !script.optional<int>) {
  %list = script.list(%n, %n) : !script.list<int>
  %dict = script.dict(%n, %x) : !script.dict<int, tensor>
  %tuple = script.tuple(%x, %n) : !script.tuple<tensor, int>
  %first, %second = script.unpack(%tuple) : !script.tensor, i64
  %is_int = script.isinstance(%maybe, i64) : i1
  %narrow = script.cast(%maybe) : i64
  %same = script.same(%x, %first) : i1
  %sizes = script.constant [2, -1] : !script.list<int>
  %undefined = script.undefined() : !script.tensor
  func.return
}
// CHECK:      func.func @values(%x: !script.tensor, %n: i64, %maybe: !script.optional<int>) {
// CHECK-NEXT:   %list = script.list(%n, %n) : !script.list<int>
// CHECK-NEXT:   %dict = script.dict(%n, %x) : !script.dict<int, tensor>
// CHECK-NEXT:   %tuple = script.tuple(%x, %n) : !script.tuple<tensor, int>
// CHECK-NEXT:   %first, %second = script.unpack(%tuple) : !script.tensor, i64
// CHECK-NEXT:   %is_int = script.isinstance(%maybe, i64) : i1
// CHECK-NEXT:   %narrow = script.cast(%maybe) : i64
// CHECK-NEXT:   %same = script.same(%x, %first) : i1
// CHECK-NEXT:   %sizes = script.constant [2, -1] : !script.list<int>
// CHECK-NEXT:   %undefined = script.undefined() : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @control(%net: !script.object<@Net>, %x: !script.tensor, %message: !script.str) {
  %tried = script.try() : !script.tensor do {
    %y = script.unsupported "my::op"() : !script.tensor
    script.yield(%y)
  } on_error {
    script.raise "builtins.ValueError"(%message)
    script.yield()
  }
  %last = script.for_each_named "buffer"(%net, %x) : !script.tensor do {
  ^bb0(%name: !script.str, %buffer: !script.tensor, %carried: !script.tensor):
    script.yield(%buffer)
  }
  %result = script.segment "native"() : !script.tensor do {
    script.yield(%last)
  }
  func.return
}
// CHECK:      func.func @control(%net: !script.object<@Net>, %x: !script.tensor, %message: !script.str) {
// CHECK-NEXT:   %tried = script.try() : !script.tensor do {
// CHECK-NEXT:     %y = script.unsupported "my::op"() : !script.tensor
// CHECK-NEXT:     script.yield(%y)
// CHECK-NEXT:   } on_error {
// CHECK-NEXT:     script.raise "builtins.ValueError"(%message)
// CHECK-NEXT:     script.yield()
// CHECK-NEXT:   }
// CHECK-NEXT:   %last = script.for_each_named "buffer"(%net, %x) : !script.tensor do {
// CHECK-NEXT:   ^bb0(%name: !script.str, %buffer: !script.tensor, %carried: !script.tensor):
// CHECK-NEXT:     script.yield(%buffer)
// CHECK-NEXT:   }
// CHECK-NEXT:   %result = script.segment "native"() : !script.tensor do {
// CHECK-NEXT:     script.yield(%last)
// CHECK-NEXT:   }
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
