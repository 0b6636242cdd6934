// RUN: verglas-opt %s -p 'script-partition{backend=tensors-only min_block_size=0}' | filecheck %s

!T = !script.tensor

builtin.module attributes {script.autograd = "enabled"} {
  // This backend cannot leave a branch to the calls that take it.
  // CHECK: aten.logdet(%a) {fallback = "unsupported"}
  // CHECK: {fallback = "has fallback inside"}
  func.func @branch(%x: !T, %c: i1) {
    %a = aten.autograd.requires_grad_(%x) : !T
    scf.if %c {
      %logdet = aten.logdet(%a) : !T
    }
    aten.backward(%a)
    return
  }
}
