// RUN: not verglas-opt %s -p script-freez 2>&1 | filecheck %s --check-prefix PASS
// RUN: not verglas-opt %s -p 'script-freeze{method=forward}' 2>&1 | filecheck %s --check-prefix OPTION
// RUN: not verglas-opt %s 2>&1 | filecheck %s

// A mistake is one line, without a traceback.
// PASS:   {{^}}verglas-opt: error: there is no pass 'script-freez'; did you mean 'script-freeze'
// OPTION: {{^}}verglas-opt: error: {{.*}}"method"{{.*}}"methods"
// CHECK:  {{^}}verglas-opt: error: aten.relu in @f at {{.*}}usage.mlir:[[# @LINE + 2]]: no overload
func.func @f(%n: !script.none) {
  %y = aten.relu(%n) : !script.tensor
  return
}
