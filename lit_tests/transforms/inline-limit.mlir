// RUN: not verglas-opt %s -p script-inline 2>&1 | filecheck %s
// RUN: sed '/^func.*@f7/,$d; s/private @f6/@f6/' %s | verglas-opt -p script-inline | filecheck %s --check-prefix ONCE

// A large function that is not copied is within the limit.
// ONCE:      func.func @f6
// ONCE-NEXT:   aten.prim.Print

// Each function has four copies of the one before it. That is seen long before they are all made.
// CHECK: error: inlining would exceed the limit of 1,000,000 ops: @f6 has 4,098, and would be copied 256 times
func.func private @f0(%n: i64) {
  aten.prim.Print(%n)
  return
}
func.func private @f1(%n: i64) {
  func.call @f0(%n) : (i64) -> ()
  func.call @f0(%n) : (i64) -> ()
  func.call @f0(%n) : (i64) -> ()
  func.call @f0(%n) : (i64) -> ()
  return
}
func.func private @f2(%n: i64) {
  func.call @f1(%n) : (i64) -> ()
  func.call @f1(%n) : (i64) -> ()
  func.call @f1(%n) : (i64) -> ()
  func.call @f1(%n) : (i64) -> ()
  return
}
func.func private @f3(%n: i64) {
  func.call @f2(%n) : (i64) -> ()
  func.call @f2(%n) : (i64) -> ()
  func.call @f2(%n) : (i64) -> ()
  func.call @f2(%n) : (i64) -> ()
  return
}
func.func private @f4(%n: i64) {
  func.call @f3(%n) : (i64) -> ()
  func.call @f3(%n) : (i64) -> ()
  func.call @f3(%n) : (i64) -> ()
  func.call @f3(%n) : (i64) -> ()
  return
}
func.func private @f5(%n: i64) {
  func.call @f4(%n) : (i64) -> ()
  func.call @f4(%n) : (i64) -> ()
  func.call @f4(%n) : (i64) -> ()
  func.call @f4(%n) : (i64) -> ()
  return
}
func.func private @f6(%n: i64) {
  func.call @f5(%n) : (i64) -> ()
  func.call @f5(%n) : (i64) -> ()
  func.call @f5(%n) : (i64) -> ()
  func.call @f5(%n) : (i64) -> ()
  return
}
func.func private @f7(%n: i64) {
  func.call @f6(%n) : (i64) -> ()
  func.call @f6(%n) : (i64) -> ()
  func.call @f6(%n) : (i64) -> ()
  func.call @f6(%n) : (i64) -> ()
  return
}
func.func private @f8(%n: i64) {
  func.call @f7(%n) : (i64) -> ()
  func.call @f7(%n) : (i64) -> ()
  func.call @f7(%n) : (i64) -> ()
  func.call @f7(%n) : (i64) -> ()
  return
}
func.func private @f9(%n: i64) {
  func.call @f8(%n) : (i64) -> ()
  func.call @f8(%n) : (i64) -> ()
  func.call @f8(%n) : (i64) -> ()
  func.call @f8(%n) : (i64) -> ()
  return
}
func.func @f10(%n: i64) {
  func.call @f9(%n) : (i64) -> ()
  func.call @f9(%n) : (i64) -> ()
  func.call @f9(%n) : (i64) -> ()
  func.call @f9(%n) : (i64) -> ()
  return
}
