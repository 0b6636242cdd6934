// RUN: verglas-opt %s -p script-inline | filecheck %s
// RUN: verglas-opt %s -p 'script-inline{optimize_callees=false}' | filecheck %s --check-prefixes CHECK,PLAIN

// CHECK-LABEL: @has_no_body
func.func private @has_no_body()
func.func private @callee() {
  %true = script.constant true : i1
  scf.if %true {
    func.call @has_no_body() : () -> ()
    func.call @has_no_body() : () -> ()
  }
  return
}

// CHECK-LABEL: @forward
// PLAIN:         scf.if
// CHECK-COUNT-2: func.call @has_no_body
func.func @forward() {
  func.call @callee() : () -> ()
  return
}
