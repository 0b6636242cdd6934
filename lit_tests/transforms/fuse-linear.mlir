// RUN: verglas-opt %s -p aten-fuse-linear | filecheck %s

!T = !script.tensor

// The layer stands where the product did, as `%x` changes before the sum.
// CHECK-LABEL: @fused
// CHECK:         [[W:%\w+]] = script.constant dense<f32[2, 3] order [1, 0] =
// CHECK-NEXT:    [[B:%\w+]] = script.constant dense<f32[2] =
// CHECK-NEXT:    [[Y:%\w+]] = aten.linear(%x, [[W]], [[B]])
// CHECK-NEXT:    aten.zero_(%x)
// CHECK-NEXT:    func.return [[Y]]
func.func @fused(%x: !T) -> !T {
  %w = script.constant dense<f32[3, 2] = 1.0> : !T
  %b = script.constant dense<f32[2] = 1.0> : !T
  %product = aten.matmul(%x, %w) : !T
  %written = aten.zero_(%x) : !T
  %y = aten.add(%b, %product) : !T
  return %y : !T
}

// CHECK-LABEL: @not_fused
// CHECK-NOT:     aten.linear
func.func @not_fused(%x: !T, %unknown: !T, %n: i64, %c: i1) -> !T {
  %w = script.constant dense<f32[3, 2] = 1.0> : !T
  %b = script.constant dense<f32[2] = 1.0> : !T
  %matrix = script.constant dense<f32[1, 2] = 1.0> : !T
  %double = script.constant dense<f64[2] = 1.0> : !T

  %p0 = aten.matmul(%x, %w) : !T
  %raises_the_rank = aten.add(%p0, %matrix) : !T
  %p1 = aten.matmul(%x, %w) : !T
  %promotes = aten.add(%p1, %double) : !T
  %p2 = aten.matmul(%x, %w) : !T
  %scales = aten.add(%p2, %b, alpha = %n) : !T
  %p3 = aten.matmul(%x, %unknown) : !T
  %of_unknown_rank = aten.add(%p3, %b) : !T
  %p4 = aten.matmul(%x, %w) {fallback = "forced"} : !T
  %forced = aten.add(%p4, %b) : !T
  %p5 = aten.matmul(%x, %w) : !T
  %sum_is_forced = aten.add(%p5, %b) {fallback = "forced"} : !T
  %p6 = aten.matmul(%x, %w) : !T
  %bias_is_unknown = aten.add(%p6, %unknown) : !T
  %p7 = aten.matmul(%x, %w) : !T
  %is_no_sum = aten.sub(%p7, %b) : !T
  %p8 = aten.mul(%x, %w) : !T
  %is_no_product = aten.add(%p8, %b) : !T
  %p9 = aten.matmul(%x, %w, out = %unknown) : !T
  %product_is_a_write = aten.add(%p9, %b) : !T
  %p10 = aten.matmul(%x, %w) : !T
  scf.if %c {
    %in_another_block = aten.add(%p10, %b) : !T
  }
  %p11 = aten.matmul(%x, %w) : !T
  %has_another_reader = aten.add(%p11, %b) : !T
  return %p11 : !T
}
