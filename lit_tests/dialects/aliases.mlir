// RUN: ROUNDTRIP

#pair = #script.literal<dense<f32[2] = [1.0, 2.0]>>

// CHECK-LABEL: @main
// CHECK-NEXT: script.constant dense<f32[2] = [1.0, 2.0]>
// CHECK-NEXT: script.constant (dense<f32[2] = [1.0, 2.0]>, 3)
func.func @main() {
  %whole = script.constant #pair : !script.tensor
  %part = script.constant (#pair, 3) : !script.tuple<tensor, int>
  func.return
}
