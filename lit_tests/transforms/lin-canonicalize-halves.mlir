// RUN: verglas-opt %s -p lin-canonicalize -t 'lin-to-llvm{cpu="x86-64-v3"}' | filecheck %s

// Folding notes which weights were widened, and a product keeps those in 16 bits.
!X = !lin.tensor<f32[1, 128]>
!Part = !lin.tensor<f32[64, 64]>
!W = !lin.tensor<f32[128, 64]>
!Y = !lin.tensor<f32[1, 64]>

// CHECK-LABEL: ; kernel 'one_kind'
// CHECK:       x half>
func.func @one_kind(%x: !X) -> !Y {
  %halves = lin.constant(value = dense<f16[64, 64] = 1.5>) : !lin.tensor<f16[64, 64]>
  %a = lin.cast(%halves, dtype = f32) : !Part
  %w = lin.concat(%a, %a, axis = 0) : !W
  %y = lin.matmul(%x, %w) : !Y
  return %y : !Y
}

// Neither kind holds all of these.
// CHECK-LABEL: ; kernel 'two_kinds'
// CHECK-NOT:   {{x (half|bfloat|i16)>}}
func.func @two_kinds(%x: !X) -> !Y {
  %fine = lin.constant(value = dense<f16[64, 64] = 1.001>) : !lin.tensor<f16[64, 64]>
  %large = lin.constant(value = dense<bf16[64, 64] = 1.0e10>) : !lin.tensor<bf16[64, 64]>
  %a = lin.cast(%fine, dtype = f32) : !Part
  %b = lin.cast(%large, dtype = f32) : !Part
  %w = lin.concat(%a, %b, axis = 0) : !W
  %y = lin.matmul(%x, %w) : !Y
  return %y : !Y
}
