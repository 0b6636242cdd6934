// RUN: ROUNDTRIP

script.interface @Stage {
}
// CHECK:      script.interface @Stage {
// CHECK-NEXT: }

script.class @Atoms {
  script.field "tensor" : !script.tensor
  script.field "bool" : i1
  script.field "int" : i64
  script.field "float" : f64
  script.field "complex" : !script.complex
  script.field "number" : !script.number
  script.field "str" : !script.str
  script.field "device" : !script.device
  script.field "none" : !script.none
  script.field "any" : !script.any
  script.field "never" : !script.never
}
// CHECK:      script.class @Atoms {
// CHECK-NEXT:   script.field "tensor" : !script.tensor
// CHECK-NEXT:   script.field "bool" : i1
// CHECK-NEXT:   script.field "int" : i64
// CHECK-NEXT:   script.field "float" : f64
// CHECK-NEXT:   script.field "complex" : !script.complex
// CHECK-NEXT:   script.field "number" : !script.number
// CHECK-NEXT:   script.field "str" : !script.str
// CHECK-NEXT:   script.field "device" : !script.device
// CHECK-NEXT:   script.field "none" : !script.none
// CHECK-NEXT:   script.field "any" : !script.any
// CHECK-NEXT:   script.field "never" : !script.never
// CHECK-NEXT: }

// Nested types drop the prefix, and scalars take their TorchScript names.
script.class @Composites {
  script.field "list" : !script.list<list<int>>
  script.field "dict" : !script.dict<str, optional<tensor>>
  script.field "tuple" : !script.tuple<bool, float, tuple<>>
  script.field "optional" : !script.optional<object<@Atoms>>
  script.field "union" : !script.union<int, none, str>
  script.field "object" : !script.object<@Atoms>
  script.field "interface" : !script.interface<@Stage>
}
// CHECK:      script.class @Composites {
// CHECK-NEXT:   script.field "list" : !script.list<list<int>>
// CHECK-NEXT:   script.field "dict" : !script.dict<str, optional<tensor>>
// CHECK-NEXT:   script.field "tuple" : !script.tuple<bool, float, tuple<>>
// CHECK-NEXT:   script.field "optional" : !script.optional<object<@Atoms>>
// CHECK-NEXT:   script.field "union" : !script.union<int, none, str>
// CHECK-NEXT:   script.field "object" : !script.object<@Atoms>
// CHECK-NEXT:   script.field "interface" : !script.interface<@Stage>
// CHECK-NEXT: }

// A union is a set, so it has one spelling.
script.class @Unions {
  script.field "sorted" : !script.union<str, int, str>
  script.field "flat" : !script.list<union<int, optional<int>>>
}
// CHECK:      script.class @Unions {
// CHECK-NEXT:   script.field "sorted" : !script.union<int, str>
// CHECK-NEXT:   script.field "flat" : !script.list<optional<int>>
// CHECK-NEXT: }

func.func private @open(!lin.tensor<f32[?, 3]>) -> !lin.tensor<f32[]>
func.func private @static(!lin.tensor<i1[0]>) -> !lin.tensor<bf16[2, 3]>
func.func private @symbolic(!lin.tensor<i64[n0, 2 * n0 * n1 - 1]>) -> !lin.tensor<c64[floordiv(n0 + 1, 2)]>
// CHECK:      func.func private @open(!lin.tensor<f32[?, 3]>) -> !lin.tensor<f32[]>
// CHECK-NEXT: func.func private @static(!lin.tensor<i1[0]>) -> !lin.tensor<bf16[2, 3]>
// CHECK-NEXT: func.func private @symbolic(!lin.tensor<i64[n0, 2 * n0 * n1 - 1]>) -> !lin.tensor<c64[floordiv(n0 + 1, 2)]>

// A name need not be ASCII.
script.class @Names {
  script.field "caf\C3\A9" : i64
}
// CHECK:      script.class @Names {
// CHECK-NEXT:   script.field "caf\C3\A9" : i64
// CHECK-NEXT: }
