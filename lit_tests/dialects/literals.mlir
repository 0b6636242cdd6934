// RUN: ROUNDTRIP

func.func @scalars() {
  %none = script.constant none : !script.none
  %true = script.constant true : i1
  %least = script.constant -9223372036854775808 : i64
  %most = script.constant 9223372036854775807 : i64
  %complex = script.constant complex(1.5, -0.0) : !script.complex
  %number = script.constant 2 : !script.number
  %device = script.constant "cpu" : !script.device
  %escapes = script.constant "a \22b\22\0A\\" : !script.str
  %unicode = script.constant "caf\C3\A9" : !script.str
  %raw = script.constant "\FF" : !script.str
  func.return
}
// CHECK:      func.func @scalars() {
// CHECK-NEXT:   %none = script.constant none : !script.none
// CHECK-NEXT:   %true = script.constant true : i1
// CHECK-NEXT:   %least = script.constant -9223372036854775808 : i64
// CHECK-NEXT:   %most = script.constant 9223372036854775807 : i64
// CHECK-NEXT:   %complex = script.constant complex(1.5, -0.0) : !script.complex
// CHECK-NEXT:   %number = script.constant 2 : !script.number
// CHECK-NEXT:   %device = script.constant "cpu" : !script.device
// CHECK-NEXT:   %escapes = script.constant "a \22b\22\0A\\" : !script.str
// CHECK-NEXT:   %unicode = script.constant "caf\C3\A9" : !script.str
// CHECK-NEXT:   %raw = script.constant "\FF" : !script.str
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @floats() {
  %third = script.constant 0.3333333333333333 : f64
  %negative_zero = script.constant -0.0 : f64
  %denormal = script.constant 5.0e-324 : f64
  %largest = script.constant 1.7976931348623157e+308 : f64
  %infinite = script.constant -inf : f64
  %nan = script.constant nan : f64
  func.return
}
// CHECK:      func.func @floats() {
// CHECK-NEXT:   %third = script.constant 0.3333333333333333 : f64
// CHECK-NEXT:   %negative_zero = script.constant -0.0 : f64
// CHECK-NEXT:   %denormal = script.constant 5.0e-324 : f64
// CHECK-NEXT:   %largest = script.constant 1.7976931348623157e+308 : f64
// CHECK-NEXT:   %infinite = script.constant -inf : f64
// CHECK-NEXT:   %nan = script.constant nan : f64
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @containers() {
  %empty = script.constant [] : !script.list<int>
  %nested = script.constant [[1], [2, 3]] : !script.list<list<int>>
  %tuple = script.constant (1, ("a"), ()) : !script.tuple<int, tuple<str>, tuple<>>
  %dict = script.constant {"b" = 1.0, "a" = none} : !script.dict<str, optional<float>>
  func.return
}
// CHECK:      func.func @containers() {
// CHECK-NEXT:   %empty = script.constant [] : !script.list<int>
// CHECK-NEXT:   %nested = script.constant {{\[\[}}1], [2, 3]] : !script.list<list<int>>
// CHECK-NEXT:   %tuple = script.constant (1, ("a"), ()) : !script.tuple<int, tuple<str>, tuple<>>
// CHECK-NEXT:   %dict = script.constant {"b" = 1.0, "a" = none} : !script.dict<str, optional<float>>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @element_types() {
  %bool = script.constant dense<i1[2] = [true, false]> : !script.tensor
  %byte = script.constant dense<ui8[1] = [255]> : !script.tensor
  %char = script.constant dense<i8[1] = [-128]> : !script.tensor
  %short = script.constant dense<i16[1] = [-32768]> : !script.tensor
  %int = script.constant dense<i32[1] = [2147483647]> : !script.tensor
  %long = script.constant dense<i64[1] = [9007199254740993]> : !script.tensor
  %half = script.constant dense<f16[1] = [0.1]> : !script.tensor
  %brain = script.constant dense<bf16[1] = [1.5]> : !script.tensor
  %double = script.constant dense<f64[1] = [0.1]> : !script.tensor
  %cfloat = script.constant dense<c64[1] = [complex(1.0, -2.0)]> : !script.tensor
  %cdouble = script.constant dense<c128[1] = [complex(0.1, inf)]> : !script.tensor
  func.return
}
// CHECK:      func.func @element_types() {
// CHECK-NEXT:   %bool = script.constant dense<i1[2] = [true, false]> : !script.tensor
// CHECK-NEXT:   %byte = script.constant dense<ui8[1] = [255]> : !script.tensor
// CHECK-NEXT:   %char = script.constant dense<i8[1] = [-128]> : !script.tensor
// CHECK-NEXT:   %short = script.constant dense<i16[1] = [-32768]> : !script.tensor
// CHECK-NEXT:   %int = script.constant dense<i32[1] = [2147483647]> : !script.tensor
// CHECK-NEXT:   %long = script.constant dense<i64[1] = [9007199254740993]> : !script.tensor
// CHECK-NEXT:   %half = script.constant dense<f16[1] = [0.1]> : !script.tensor
// CHECK-NEXT:   %brain = script.constant dense<bf16[1] = [1.5]> : !script.tensor
// CHECK-NEXT:   %double = script.constant dense<f64[1] = [0.1]> : !script.tensor
// CHECK-NEXT:   %cfloat = script.constant dense<c64[1] = [complex(1.0, -2.0)]> : !script.tensor
// CHECK-NEXT:   %cdouble = script.constant dense<c128[1] = [complex(0.1, inf)]> : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

// Values that xDSL's own dense attribute changes, and a NaN with a payload, which needs bytes.
func.func @exact() {
  %special = script.constant dense<f32[5] = [0.0, -0.0, -inf, nan, 123456790.0]> : !script.tensor
  %payload = script.constant dense<f32[1] = "0x0100c07f"> : !script.tensor
  func.return
}
// CHECK:      func.func @exact() {
// CHECK-NEXT:   %special = script.constant dense<f32[5] = [0.0, -0.0, -inf, nan, 123456790.0]> : !script.tensor
// CHECK-NEXT:   %payload = script.constant dense<f32[1] = "0x0100c07f"> : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

// Elements are listed in memory order. Above 32 of them, they print as bytes.
func.func @shapes() {
  %scalar = script.constant dense<f32[] = [1.0]> : !script.tensor
  %empty = script.constant dense<f32[0, 3] = []> : !script.tensor
  %splat = script.constant dense<i64[2, 2] = 7> : !script.tensor
  %transposed = script.constant dense<i64[2, 3] order [1, 0] = [0, 1, 2, 3, 4, 5]> : !script.tensor
  %many = script.constant dense<ui8[33] = 1> : !script.tensor
  %elsewhere = script.constant dense<f32[512, 256] order [1, 0] from "weight"> : !script.tensor
  func.return
}
// CHECK:      func.func @shapes() {
// CHECK-NEXT:   %scalar = script.constant dense<f32[] = [1.0]> : !script.tensor
// CHECK-NEXT:   %empty = script.constant dense<f32[0, 3] = []> : !script.tensor
// CHECK-NEXT:   %splat = script.constant dense<i64[2, 2] = [7, 7, 7, 7]> : !script.tensor
// CHECK-NEXT:   %transposed = script.constant dense<i64[2, 3] order [1, 0] = [0, 1, 2, 3, 4, 5]> : !script.tensor
// CHECK-NEXT:   %many = script.constant dense<ui8[33] = "0x010101010101010101010101010101010101010101010101010101010101010101"> : !script.tensor
// CHECK-NEXT:   %elsewhere = script.constant dense<f32[512, 256] order [1, 0] from "weight"> : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

script.storage @memory = dense<f32[6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]>
func.func @state() {
  %whole = script.constant @memory : !script.tensor
  %view = script.constant view<@memory, f32, 1, [2, 2], [3, 1]> : !script.tensor
  func.return
}
// CHECK:      script.storage @memory = dense<f32[6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]>
// CHECK-NEXT: func.func @state() {
// CHECK-NEXT:   %whole = script.constant @memory : !script.tensor
// CHECK-NEXT:   %view = script.constant view<@memory, f32, 1, [2, 2], [3, 1]> : !script.tensor
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
