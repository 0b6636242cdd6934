builtin.module attributes {script.extra_files = #script.literal<{"note" = dense<ui8[4] = [107, 101, 112, 116]>}>, script.format = 1 : i64, script.weights = #script.literal<"loaded.mlir.7cdbe8d43d1ca451.safetensors">, script.weights_sha256 = "7cdbe8d43d1ca4514cc644d28e4af6f5d13109aa49758d648a8d313aa2672728"} {
  script.class module @Kept {
    script.field buffer "tape" : !script.tensor
    script.field buffer "window" : !script.tensor
    script.field buffer "halves" : !script.tensor
    script.field buffer "phases" : !script.tensor
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.optional<bool>
    script.field "calls" : i64
    script.field "label" : !script.str
    script.field "history" : !script.list<tensor>
    script.field "first" : !script.object<@torch.nn.modules.linear.Linear>
    script.field "second" : !script.object<@torch.nn.modules.linear.___torch_mangle_0.Linear>
    script.method "forward"(x) = @Kept.forward
    script.method "describe"(x) = @Kept.describe
  }
  script.class module @torch.nn.modules.linear.Linear {
    script.field parameter "weight" : !script.tensor
    script.field parameter "bias" : !script.tensor
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.none
    script.field "out_features" : i64
    script.field "in_features" : i64
    script.method "forward"(input) = @torch.nn.modules.linear.Linear.forward
  }
  script.class module @torch.nn.modules.linear.___torch_mangle_0.Linear {
    script.field parameter "weight" : !script.tensor
    script.field parameter "bias" : !script.none
    script.field "training" : i1
    script.field "_is_full_backward_hook" : !script.none
    script.field "out_features" : i64
    script.field "in_features" : i64
    script.method "forward"(input) = @torch.nn.modules.linear.___torch_mangle_0.Linear.forward
  }
  script.storage @tape = dense<f32[300] from "tape">
  script.storage @halves = dense<bf16[600] from "halves">
  script.storage @phases_1 = dense<c64[150] from "phases_1">
  script.storage @history.0 = dense<f32[1] = [0.0]>
  script.storage @history.1 = dense<f32[1] = [0.729573]>
  script.storage @history.2 = dense<f32[1] = [1.459146]>
  script.storage @first.weight = dense<f32[20, 20] from "first.weight">
  script.storage @first.bias = dense<f32[20] = [-0.5, 0.078125, -0.34375, 0.234375, -0.1875, 0.390625, -0.03125, -0.453125, 0.125, -0.296875, 0.28125, -0.140625, 0.4375, 0.015625, -0.40625, 0.171875, -0.25, 0.328125, -0.09375, 0.484375]>
  script.object root @self : @Kept {
    script.slot "tape" = @tape
    script.slot "window" = view<@tape, f32, 10, [20], [2]>
    script.slot "halves" = @halves
    script.slot "phases" = view<@phases_1, c64, 0, [15, 10], [1, 15]>
    script.slot "training" = false
    script.slot "_is_full_backward_hook" = none
    script.slot "calls" = 2
    script.slot "label" = "gel\C3\A9 \E2\9D\84"
    script.slot "history" = @history
    script.slot "first" = @first
    script.slot "second" = @second
  }
  script.container @history = [@history.0, @history.1, @history.2] : !script.list<tensor>
  script.object @first : @torch.nn.modules.linear.Linear {
    script.slot "weight" = @first.weight
    script.slot "bias" = @first.bias
    script.slot "training" = false
    script.slot "_is_full_backward_hook" = none
    script.slot folded "out_features" = 20
    script.slot folded "in_features" = 20
  }
  script.object @second : @torch.nn.modules.linear.___torch_mangle_0.Linear {
    script.slot "weight" = @first.weight
    script.slot "bias" = none
    script.slot "training" = false
    script.slot "_is_full_backward_hook" = none
    script.slot folded "out_features" = 20
    script.slot folded "in_features" = 20
  }
  func.func private @Kept.forward(%self: !script.object<@Kept>, %x: !script.tensor) -> !script.tuple<tensor, int, tensor> {
    %calls = script.getattr %self["calls"] : i64
    %0 = script.constant 1 : i64
    %1 = aten.add(%calls, %0) : i64
    script.setattr %self["calls"] = %1
    %tape = script.getattr %self["tape"] : !script.tensor
    %2 = script.constant 0 : i64
    %3 = script.constant none : !script.none
    %4 = script.constant 20 : i64
    %5 = aten.slice(%tape, %2, %3, %4) : !script.tensor
    %first = script.getattr %self["first"] : !script.object<@torch.nn.modules.linear.Linear>
    %6 = script.call_method %first["forward"](%x) : !script.tensor
    %7 = aten.tanh(%6) : !script.tensor
    %8 = aten.add_(%5, %7) : !script.tensor
    %history = script.getattr %self["history"] : !script.list<tensor>
    %window = script.getattr %self["window"] : !script.tensor
    %9 = aten.sum(%window) : !script.tensor
    %10 = script.constant [1] : !script.list<int>
    %11 = aten.reshape(%9, %10) : !script.tensor
    %12 = aten.append(%history, %11) : !script.list<tensor>
    %second = script.getattr %self["second"] : !script.object<@torch.nn.modules.linear.___torch_mangle_0.Linear>
    %window0 = script.getattr %self["window"] : !script.tensor
    %13 = script.call_method %second["forward"](%window0) : !script.tensor
    %calls0 = script.getattr %self["calls"] : i64
    %history0 = script.getattr %self["history"] : !script.list<tensor>
    %14 = aten.cat(%history0) : !script.tensor
    %15 = script.tuple(%13, %calls0, %14) : !script.tuple<tensor, int, tensor>
    func.return %15 : !script.tuple<tensor, int, tensor>
  }
  func.func private @Kept.describe(%self: !script.object<@Kept>, %x: !script.tensor) -> !script.tuple<str, tensor, tensor, tensor> {
    %label = script.getattr %self["label"] : !script.str
    %halves = script.getattr %self["halves"] : !script.tensor
    %0 = script.constant 0 : i64
    %1 = script.constant 0 : i64
    %2 = aten.select(%x, %0, %1) : !script.tensor
    %3 = aten.mul(%halves, %2) : !script.tensor
    %phases = script.getattr %self["phases"] : !script.tensor
    %4 = script.constant 0 : i64
    %5 = script.constant 1 : i64
    %6 = aten.select(%x, %4, %5) : !script.tensor
    %7 = aten.mul(%phases, %6) : !script.tensor
    %first = script.getattr %self["first"] : !script.object<@torch.nn.modules.linear.Linear>
    %8 = script.call_method %first["forward"](%x) : !script.tensor
    %9 = script.tuple(%label, %3, %7, %8) : !script.tuple<str, tensor, tensor, tensor>
    func.return %9 : !script.tuple<str, tensor, tensor, tensor>
  }
  func.func private @torch.nn.modules.linear.Linear.forward(%self: !script.object<@torch.nn.modules.linear.Linear>, %input: !script.tensor) -> !script.tensor {
    %weight = script.getattr %self["weight"] : !script.tensor
    %bias = script.getattr %self["bias"] : !script.tensor
    %0 = aten.linear(%input, %weight, %bias) : !script.tensor
    func.return %0 : !script.tensor
  }
  func.func private @torch.nn.modules.linear.___torch_mangle_0.Linear.forward(%self: !script.object<@torch.nn.modules.linear.___torch_mangle_0.Linear>, %input: !script.tensor) -> !script.tensor {
    %weight = script.getattr %self["weight"] : !script.tensor
    %bias = script.getattr %self["bias"] : !script.none
    %0 = aten.linear(%input, %weight, %bias) : !script.tensor
    func.return %0 : !script.tensor
  }
}
