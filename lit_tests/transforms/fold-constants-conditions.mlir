// RUN: verglas-opt %s -p aten-fold-constants | filecheck %s

// The verifier refuses such a write only where an entry point reaches it.
// CHECK-LABEL: @writes_a_constant
// CHECK-NEXT:    script.constant [1]
// CHECK-NEXT:    aten.clear(
func.func private @writes_a_constant() {
  %list = script.constant [1] : !script.list<int>
  aten.clear(%list)
  return
}
