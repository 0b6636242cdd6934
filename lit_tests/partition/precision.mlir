// RUN: verglas-opt %s -p 'script-compile{precision=int8},script-compile' | filecheck %s --check-prefix KEPT
// RUN: verglas-opt %s -p 'script-compile{precision=full},script-compile{precision=int8},script-compile{precision=full}' | filecheck %s --check-prefix FULL
// RUN: not verglas-opt %s -p 'script-compile{precision=int4}' 2>&1 | filecheck %s --check-prefix NAME
// RUN: not verglas-opt %s -p 'script-compile{precision=int8 backend=tensors-only}' 2>&1 | filecheck %s --check-prefix BACKEND

// KEPT:     script.int8
// FULL-NOT: script.int8
// NAME:     error: there is no precision 'int4'; did you mean 'int8'?
// BACKEND:  error: the backend 'tensors-only' has no int8; give precision='full'
func.func @forward() { return }
