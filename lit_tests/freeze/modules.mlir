// RUN: verglas-opt %s --split-input-file -p script-freeze | filecheck %s

// A model without state becomes one function: a transpose is folded, the sum is fused with the
// product, and the scale goes into the weights.
!T = !script.tensor
script.class module @Layer {
  script.field parameter "weight" : !T
  script.field parameter "bias" : !T
  script.method "forward" = @Layer.forward
}
func.func @Layer.forward(%self: !script.object<@Layer>, %x: !T) -> !T {
  %weight = script.getattr %self["weight"] : !T
  %bias = script.getattr %self["bias"] : !T
  %turned = aten.t(%weight) : !T
  %product = aten.matmul(%x, %turned) : !T
  %y = aten.add(%product, %bias) : !T
  return %y : !T
}
script.class module @Net {
  script.field "training" : i1
  script.field "layer" : !script.object<@Layer>
  script.method "forward" = @Net.forward
}
func.func @Net.forward(%self: !script.object<@Net>, %x: !T) -> !T {
  %training = script.getattr %self["training"] : i1
  %layer = script.getattr %self["layer"] : !script.object<@Layer>
  %half = script.constant 0.5 : f64
  %y = script.call_method %layer["forward"](%x) : !T
  %kept = aten.dropout(%y, %half, %training) : !T
  %scaled = aten.mul(%kept, %half) : !T
  return %scaled : !T
}
script.storage @weight = dense<f32[1, 2] = [2.0, 4.0]>
script.storage @bias = dense<f32[1] = 6.0>
script.object @layer : @Layer {
  script.slot "weight" = @weight
  script.slot "bias" = @bias
}
script.object root @net : @Net {
  script.slot "training" = false
  script.slot "layer" = @layer
}
// CHECK:      builtin.module attributes {script.frozen
// CHECK-NEXT:   script.class module @Net {
// CHECK-NEXT:   }
// CHECK-NEXT:   func.func @forward(%x: !script.tensor)
// CHECK-NEXT:     [[W:%\w+]] = script.constant dense<f32[1, 2] = [1.0, 2.0]>
// CHECK-NEXT:     [[B:%\w+]] = script.constant dense<f32[1] = [3.0]>
// CHECK-NEXT:     [[Y:%\w+]] = aten.linear(%x, [[W]], [[B]])
// CHECK-NEXT:     func.return [[Y]]
// CHECK-NEXT:   }
// CHECK-NEXT:   script.object root @net : @Net {
// CHECK-NEXT:   }
// CHECK-NEXT: }

// -----

// Saved in training mode: the flag folds, while the draw and the running statistics stay.
!T = !script.tensor
script.class module @Training {
  script.field "training" : i1
  script.field buffer "mean" : !T
  script.method "forward" = @Training.forward
}
func.func @Training.forward(%self: !script.object<@Training>, %x: !T) -> !T {
  %training = script.getattr %self["training"] : i1
  %mean = script.getattr %self["mean"] : !T
  %none = script.constant none : !script.none
  %half = script.constant 0.5 : f64
  %y = aten.batch_norm(%x, %none, %none, %mean, %mean, %training, %half, %half, %training) : !T
  %z = aten.dropout(%y, %half, %training) : !T
  return %z : !T
}
script.storage @mean = dense<f32[1] = 0.0>
script.object root @net : @Training {
  script.slot "training" = true
  script.slot "mean" = @mean
}
// CHECK-LABEL: script.class module @Training {
// CHECK-NEXT:    script.field buffer "mean"
// CHECK-NEXT:  }
// CHECK:         [[TRUE:%\w+]] = script.constant true
// CHECK:         aten.dropout({{.*}}, [[TRUE]])
// CHECK:         script.slot "mean" = @mean because "written by aten.batch_norm

// -----

// A write behind a flag that folds to false is no write. One method serves two instances, and each
// keeps only what it needs.
script.class module @Counter {
  script.field "enabled" : i1
  script.field "count" : i64
  script.method "step" = @Counter.step
}
func.func @Counter.step(%self: !script.object<@Counter>, %n: i64) -> i64 {
  %enabled = script.getattr %self["enabled"] : i1
  %count = script.getattr %self["count"] : i64
  scf.if %enabled {
    script.setattr %self["count"] = %n
  }
  return %count : i64
}
script.class module @Twins {
  script.field "on" : !script.object<@Counter>
  script.field "off" : !script.object<@Counter>
  script.method "forward" = @Twins.forward
}
func.func @Twins.forward(%self: !script.object<@Twins>, %n: i64) -> (i64, i64) {
  %on = script.getattr %self["on"] : !script.object<@Counter>
  %off = script.getattr %self["off"] : !script.object<@Counter>
  %a = script.call_method %on["step"](%n) : i64
  %b = script.call_method %off["step"](%n) : i64
  return %a, %b : i64, i64
}
script.object @on : @Counter {
  script.slot "enabled" = true
  script.slot "count" = 1
}
script.object @off : @Counter {
  script.slot "enabled" = false
  script.slot "count" = 2
}
script.object root @twins : @Twins {
  script.slot "on" = @on
  script.slot "off" = @off
}
// CHECK-LABEL: script.class module @Twins
// CHECK:         [[ON:%\w+]] = script.constant @on
// CHECK-NEXT:    [[A:%\w+]] = script.getattr [[ON]]["count"]
// CHECK-NEXT:    script.setattr [[ON]]["count"] = %n
// CHECK-NEXT:    [[B:%\w+]] = script.constant 2
// CHECK-NEXT:    func.return [[A]], [[B]]
// CHECK:       script.object @on : @Counter {
// CHECK-NEXT:    script.slot "count" = 1
// CHECK-NEXT:  }
// CHECK-NEXT:  script.object root @twins : @Twins {
// CHECK-NEXT:    script.slot folded "on" = @on
// CHECK-NEXT:  }

// -----

// A loop over the buffers writes them all, and no parameter.
!T = !script.tensor
script.class module @Resetting {
  script.field parameter "weight" : !T
  script.field buffer "memory" : !T
  script.method "reset" = @Resetting.reset
}
func.func @Resetting.reset(%self: !script.object<@Resetting>) {
  %weight = script.getattr %self["weight"] : !T
  script.for_each_named "buffer"(%self) do {
  ^bb0(%name: !script.str, %buffer: !T):
    %0 = aten.copy_(%buffer, %weight) : !T
    script.yield()
  }
  return
}
script.storage @weight = dense<f32[1] = 3.0>
script.storage @memory = dense<f32[1] = 0.0>
script.object root @net : @Resetting {
  script.slot "weight" = @weight
  script.slot "memory" = @memory
}
// CHECK-LABEL: func.func @reset()
// CHECK:         [[WEIGHT:%\w+]] = script.constant dense<f32[1] = [3.0]>
// CHECK-NEXT:    [[MEMORY:%\w+]] = script.getattr %{{\w+}}["memory"]
// CHECK-NEXT:    aten.copy_([[MEMORY]], [[WEIGHT]])
// CHECK-NEXT:    func.return
