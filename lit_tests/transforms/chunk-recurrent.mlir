// RUN: verglas-opt %s -p aten-chunk-recurrent | filecheck %s
// RUN: verglas-opt %s -p aten-chunk-recurrent,aten-chunk-recurrent | filecheck %s

!T = !script.tensor
!L = !script.list<tensor>

// CHECK-LABEL: @both_directions
// CHECK:         aten.transpose(%x,
// CHECK:         [[SIZES:%\w+]] = aten.add(
// CHECK:         aten.split_with_sizes({{%\w+}}, [[SIZES]])
// CHECK:         scf.for
// CHECK-NOT:     scf.for
// CHECK:           script.list(%a, %b)
// CHECK:           aten.gru({{.*}}) {chunk}
// CHECK:         [[FLIPPED:%\w+]] = aten.flip(
// CHECK-NEXT:    aten.split_with_sizes([[FLIPPED]], [[SIZES]])
// CHECK:         scf.for
// CHECK-NOT:     scf.for
// CHECK:           script.list(%c, %d)
// CHECK:           aten.gru({{.*}}) {chunk}
// CHECK:         aten.flip(
// CHECK:         [[Y:%\w+]] = aten.transpose(
// CHECK:         [[H:%\w+]] = aten.cat(
// CHECK-NEXT:    func.return [[Y]], [[H]]
func.func @both_directions(%x: !T, %h: !T, %a: !T, %b: !T, %c: !T, %d: !T) -> (!T, !T) {
  %no = script.constant false : i1
  %yes = script.constant true : i1
  %one = script.constant 1 : i64
  %rate = script.constant 0.0 : f64
  %w = script.list(%a, %b, %c, %d) : !L
  %y, %last = aten.gru(%x, %h, %w, %no, %one, %rate, %no, %yes, %yes) : !T, !T
  return %y, %last : !T, !T
}

// CHECK-LABEL: @left_alone
// CHECK-NOT:     scf.for
func.func @left_alone(%x: !T, %h: !T, %a: !T, %unknown: !L, %flag: i1, %n: i64) {
  %no = script.constant false : i1
  %yes = script.constant true : i1
  %one = script.constant 1 : i64
  %rate = script.constant 0.5 : f64
  %w = script.constant [dense<f32[3, 1] = 1.0>, dense<f32[3, 1] = 1.0>] : !L
  %odd = script.constant [dense<f32[3, 1] = 1.0>, dense<f32[3, 1] = 1.0>, dense<f32[3] = 1.0>] : !L
  %grown = script.list(%a, %a) : !L
  %same = aten.append(%grown, %a) : !L

  %training:2 = aten.gru(%x, %h, %w, %no, %one, %rate, %yes, %no, %no) : !T, !T
  %packed:2 = aten.gru(%x, %a, %h, %w, %no, %one, %rate, %no, %no) : !T, !T
  %forced:2 = aten.gru(%x, %h, %w, %no, %one, %rate, %no, %no, %no) {fallback = "forced"} : !T, !T
  %any_depth:2 = aten.gru(%x, %h, %w, %no, %n, %rate, %no, %no, %no) : !T, !T
  %any_way:2 = aten.gru(%x, %h, %w, %no, %one, %rate, %no, %flag, %no) : !T, !T
  %any_axis:2 = aten.gru(%x, %h, %w, %no, %one, %rate, %no, %no, %flag) : !T, !T
  %any_weights:2 = aten.gru(%x, %h, %unknown, %no, %one, %rate, %no, %no, %no) : !T, !T
  %changed_weights:2 = aten.gru(%x, %h, %grown, %no, %one, %rate, %no, %no, %no) : !T, !T
  %miscounted:2 = aten.gru(%x, %h, %odd, %no, %one, %rate, %no, %yes, %no) : !T, !T
  return
}
