builtin.module attributes {script.extra_files = #script.literal<{"note" = dense<ui8[4] = [107, 101, 112, 116]>}>, script.frozen, script.training = #script.literal<[false]>, script.format = 1 : i64, script.weights = #script.literal<"frozen.mlir.fbe2754b2a9e1255.safetensors">, script.weights_sha256 = "fbe2754b2a9e12557986c11e537f317c58ce7063a5956d6eb891c1f80b100f23"} {
  script.class module @Kept {
    script.field buffer "tape" : !script.tensor
    script.field buffer "window" : !script.tensor
    script.field "calls" : i64
    script.field "history" : !script.list<tensor>
  }
  script.storage @tape = dense<f32[300] from "tape">
  script.storage @history.0 = dense<f32[1] = [0.0]>
  script.storage @history.1 = dense<f32[1] = [0.729573]>
  script.storage @history.2 = dense<f32[1] = [1.459146]>
  script.object root @self : @Kept {
    script.slot "tape" = @tape because "written by aten.add_ at code/__torch__.py:22: _1 = torch.add_(_0, torch.tanh((first).forward(x, )))"
    script.slot "window" = view<@tape, f32, 10, [20], [2]> because "written by aten.add_ at code/__torch__.py:22: _1 = torch.add_(_0, torch.tanh((first).forward(x, )))"
    script.slot "calls" = 2 because "set at code/__torch__.py:18: self.calls = torch.add(calls, 1)"
    script.slot "history" = @history because "written by aten.append at code/__torch__.py:26: _3 = torch.append(history, _2)"
  }
  script.container @history = [@history.0, @history.1, @history.2] : !script.list<tensor>
  func.func @forward(%x: !script.tensor) -> !script.tuple<tensor, int, tensor> attributes {script.signature = #script.literal<("forward", ["x"], {})>} {
    %self = script.constant @self : !script.object<@Kept>
    %calls = script.getattr %self["calls"] : i64
    %0 = script.constant 1 : i64
    %1 = aten.add(%calls, %0) : i64
    script.setattr %self["calls"] = %1
    %tape = script.getattr %self["tape"] : !script.tensor
    %2 = script.constant 0 : i64
    %bias = script.constant none : !script.none
    %3 = script.constant 20 : i64
    %4 = aten.slice(%tape, %2, %bias, %3) : !script.tensor
    %weight = script.constant dense<f32[20, 20] from "constant"> : !script.tensor
    %bias_1 = script.constant dense<f32[20] = [-0.5, 0.078125, -0.34375, 0.234375, -0.1875, 0.390625, -0.03125, -0.453125, 0.125, -0.296875, 0.28125, -0.140625, 0.4375, 0.015625, -0.40625, 0.171875, -0.25, 0.328125, -0.09375, 0.484375]> : !script.tensor
    %5 = aten.linear(%x, %weight, %bias_1) : !script.tensor
    %6 = aten.tanh(%5) : !script.tensor
    %7 = aten.add_(%4, %6) : !script.tensor
    %history = script.getattr %self["history"] : !script.list<tensor>
    %window = script.getattr %self["window"] : !script.tensor
    %8 = aten.sum(%window) : !script.tensor
    %9 = script.constant [1] : !script.list<int>
    %10 = aten.reshape(%8, %9) : !script.tensor
    %11 = aten.append(%history, %10) : !script.list<tensor>
    %window0 = script.getattr %self["window"] : !script.tensor
    %12 = aten.linear(%window0, %weight, %bias) : !script.tensor
    %calls0 = script.getattr %self["calls"] : i64
    %history0 = script.getattr %self["history"] : !script.list<tensor>
    %13 = aten.cat(%history0) : !script.tensor
    %14 = script.tuple(%12, %calls0, %13) : !script.tuple<tensor, int, tensor>
    func.return %14 : !script.tuple<tensor, int, tensor>
  }
  func.func @describe(%x: !script.tensor) -> !script.tuple<str, tensor, tensor, tensor> attributes {script.signature = #script.literal<("describe", ["x"], {})>} {
    %label = script.constant "gel\C3\A9 \E2\9D\84" : !script.str
    %halves = script.constant dense<bf16[600] from "constant_1"> : !script.tensor
    %0 = script.constant 0 : i64
    %1 = aten.select(%x, %0, %0) : !script.tensor
    %2 = aten.mul(%halves, %1) : !script.tensor
    %phases = script.constant dense<c64[15, 10] order [1, 0] from "constant_2"> : !script.tensor
    %3 = script.constant 1 : i64
    %4 = aten.select(%x, %0, %3) : !script.tensor
    %5 = aten.mul(%phases, %4) : !script.tensor
    %weight = script.constant dense<f32[20, 20] from "constant"> : !script.tensor
    %bias = script.constant dense<f32[20] = [-0.5, 0.078125, -0.34375, 0.234375, -0.1875, 0.390625, -0.03125, -0.453125, 0.125, -0.296875, 0.28125, -0.140625, 0.4375, 0.015625, -0.40625, 0.171875, -0.25, 0.328125, -0.09375, 0.484375]> : !script.tensor
    %6 = aten.linear(%x, %weight, %bias) : !script.tensor
    %7 = script.tuple(%label, %2, %5, %6) : !script.tuple<str, tensor, tensor, tensor>
    func.return %7 : !script.tuple<str, tensor, tensor, tensor>
  }
}
