// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64-v4+vnni"}' | filecheck %s --check-prefixes CHECK,VNNI
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64-v3"}' | filecheck %s --check-prefixes CHECK,AVX2
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="neoverse-n1"}' | filecheck %s --check-prefixes CHECK,NEON

// Quantizing writes the factors as the instruction takes them, and the sums are never stored.
// CHECK-LABEL: ; kernel 'layer'
// VNNI:        ; map [12, 64]: round cast store
// AVX2:        ; map [12, 64]: round cast store
// NEON:        ; map [12, 64]: round cast xor store
// VNNI:        ; contract [12, 32, 16] in tiles of {{.*}}: total cast tanh store
// AVX2:        ; contract [12, 32, 32] in tiles of {{.*}}: total cast tanh store
// NEON:        ; contract [12, 32, 16] in tiles of {{.*}}: total add cast tanh store
// CHECK-NOT:   ; map
// VNNI:        declare <16 x i32> @llvm.x86.avx512.vpdpbusd.512
// AVX2:        declare <8 x i32> @llvm.x86.avx2.pmadd.wd
// NEON:        declare <4 x i32> @llvm.aarch64.neon.sdot
func.func @layer(%x: !lin.tensor<f32[12, 64]>) -> !lin.tensor<f32[12, 32]> {
  %w = lin.constant(value = dense<i8[64, 32] = 3>) : !lin.tensor<i8[64, 32]>
  %r = lin.elementwise(%x, function = "round") : !lin.tensor<f32[12, 64]>
  %q = lin.cast(%r, dtype = ui8) : !lin.tensor<ui8[12, 64]>
  %p = lin.matmul(%q, %w) : !lin.tensor<i32[12, 32]>
  %f = lin.cast(%p, dtype = f32) : !lin.tensor<f32[12, 32]>
  %y = lin.elementwise(%f, function = "tanh") : !lin.tensor<f32[12, 32]>
  func.return %y : !lin.tensor<f32[12, 32]>
}
