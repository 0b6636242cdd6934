// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64"}' | filecheck %s --check-prefix SSE
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64-v3"}' | filecheck %s --check-prefix AVX2
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="x86-64-v4"}' | filecheck %s --check-prefix AVX512
// RUN: verglas-opt %s -t 'lin-to-llvm{cpu="neoverse-n1"}' | filecheck %s --check-prefix NEON
// RUN: verglas-opt %s -t 'lin-to-llvm{threads=2}' | filecheck %s --check-prefix THREADS

// SSE:    define internal void @contract
// SSE:    call <4 x float> @llvm.fmuladd
// AVX2:   define internal void @contract
// AVX2:   call <8 x float> @llvm.fmuladd
// AVX512: define internal void @contract
// AVX512: call <16 x float> @llvm.fmuladd
// NEON:   target triple = "aarch64
// NEON:   call <4 x float> @llvm.fmuladd

// Only the large step goes to the thread pool.
// THREADS:     ; contract
// THREADS-NOT: call void @
// THREADS:     call void %{{.*}}(ptr @contract
// THREADS:     ; map [8]: neg store
// THREADS:     call void @map
func.func @product(%x: !lin.tensor<f32[240, 64]>, %w: !lin.tensor<f32[64, 192]>, %y: !lin.tensor<f32[8]>) -> (!lin.tensor<f32[240, 192]>, !lin.tensor<f32[8]>) {
  %p = lin.matmul(%x, %w) : !lin.tensor<f32[240, 192]>
  %n = lin.elementwise(%y, function = "neg") : !lin.tensor<f32[8]>
  func.return %p, %n : !lin.tensor<f32[240, 192]>, !lin.tensor<f32[8]>
}
