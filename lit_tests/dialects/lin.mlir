// RUN: ROUNDTRIP

func.func @pointwise(%x: !lin.tensor<f32[2, 3]>) {
  %one = lin.constant(value = dense<f32[] = [1.0]>) : !lin.tensor<f32[]>
  %less = lin.elementwise(%x, %one, function = "lt") : !lin.tensor<i1[2, 3]>
  %chosen = lin.select(%less, %x, %one) : !lin.tensor<f32[2, 3]>
  %ints = lin.cast(%x, dtype = i64) : !lin.tensor<i64[2, 3]>
  %checked = lin.check(%x, %less, message = "too large") : !lin.tensor<f32[2, 3]>
  func.return
}
// CHECK:      func.func @pointwise(%x: !lin.tensor<f32[2, 3]>) {
// CHECK-NEXT:   %one = lin.constant(value = dense<f32[] = [1.0]>) : !lin.tensor<f32[]>
// CHECK-NEXT:   %less = lin.elementwise(%x, %one, function = "lt") : !lin.tensor<i1[2, 3]>
// CHECK-NEXT:   %chosen = lin.select(%less, %x, %one) : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:   %ints = lin.cast(%x, dtype = i64) : !lin.tensor<i64[2, 3]>
// CHECK-NEXT:   %checked = lin.check(%x, %less, message = "too large") : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @movement(%x: !lin.tensor<f32[2, 3]>, %zero: !lin.tensor<f32[]>) {
  %rows = lin.iota(start = 0, size = 2) : !lin.tensor<i64[2]>
  %flat = lin.reshape(%x, shape = [6]) : !lin.tensor<f32[6]>
  %turned = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[3, 2]>
  %repeated = lin.broadcast(%x, shape = [4, 2, 3]) : !lin.tensor<f32[4, 2, 3]>
  %part = lin.slice(%flat, starts = [5], sizes = [3], steps = [-2]) : !lin.tensor<f32[3]>
  %diagonal = lin.reindex(%x, shape = [2], steps = [[1, 1]]) : !lin.tensor<f32[2]>
  %updated = lin.update_slice(%flat, %part, starts = [0], steps = [2]) : !lin.tensor<f32[6]>
  %padded = lin.pad(%flat, %zero, low = [1], high = [2]) : !lin.tensor<f32[9]>
  %joined = lin.concat(%flat, %part, axis = 0) : !lin.tensor<f32[9]>
  %picked = lin.gather(%x, %rows, %rows) : !lin.tensor<f32[2]>
  %added = lin.scatter(%x, %picked, %rows, %rows, combine = "sum") : !lin.tensor<f32[2, 3]>
  func.return
}
// CHECK:      func.func @movement(%x: !lin.tensor<f32[2, 3]>, %zero: !lin.tensor<f32[]>) {
// CHECK-NEXT:   %rows = lin.iota(start = 0, size = 2) : !lin.tensor<i64[2]>
// CHECK-NEXT:   %flat = lin.reshape(%x, shape = [6]) : !lin.tensor<f32[6]>
// CHECK-NEXT:   %turned = lin.permute(%x, axes = [1, 0]) : !lin.tensor<f32[3, 2]>
// CHECK-NEXT:   %repeated = lin.broadcast(%x, shape = [4, 2, 3]) : !lin.tensor<f32[4, 2, 3]>
// CHECK-NEXT:   %part = lin.slice(%flat, starts = [5], sizes = [3], steps = [-2]) : !lin.tensor<f32[3]>
// CHECK-NEXT:   %diagonal = lin.reindex(%x, shape = [2], steps = {{\[\[}}1, 1]]) : !lin.tensor<f32[2]>
// CHECK-NEXT:   %updated = lin.update_slice(%flat, %part, starts = [0], steps = [2]) : !lin.tensor<f32[6]>
// CHECK-NEXT:   %padded = lin.pad(%flat, %zero, low = [1], high = [2]) : !lin.tensor<f32[9]>
// CHECK-NEXT:   %joined = lin.concat(%flat, %part, axis = 0) : !lin.tensor<f32[9]>
// CHECK-NEXT:   %picked = lin.gather(%x, %rows, %rows) : !lin.tensor<f32[2]>
// CHECK-NEXT:   %added = lin.scatter(%x, %picked, %rows, %rows, combine = "sum") : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @reductions(%x: !lin.tensor<f32[1, 2, 8]>, %w: !lin.tensor<f32[4, 2, 3]>, %m: !lin.tensor<f32[8, 5]>) {
  %sum = lin.reduce(%x, kind = "sum", axes = [0, 2]) : !lin.tensor<f32[2]>
  %running = lin.scan(%x, kind = "max", axis = 2) : !lin.tensor<f32[1, 2, 8]>
  %order = lin.argsort(%x, axis = 2) : !lin.tensor<i64[1, 2, 8]>
  %product = lin.matmul(%x, %m) : !lin.tensor<f32[1, 2, 5]>
  %filtered = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [2], high = [0], groups = 1) : !lin.tensor<f32[1, 4, 8]>
  %pooled = lin.window_reduce(%x, stride = [2], dilation = [1], low = [0], high = [0], kind = "max", window = [2]) : !lin.tensor<f32[1, 2, 4]>
  func.return
}
// CHECK:      func.func @reductions(%x: !lin.tensor<f32[1, 2, 8]>, %w: !lin.tensor<f32[4, 2, 3]>, %m: !lin.tensor<f32[8, 5]>) {
// CHECK-NEXT:   %sum = lin.reduce(%x, kind = "sum", axes = [0, 2]) : !lin.tensor<f32[2]>
// CHECK-NEXT:   %running = lin.scan(%x, kind = "max", axis = 2) : !lin.tensor<f32[1, 2, 8]>
// CHECK-NEXT:   %order = lin.argsort(%x, axis = 2) : !lin.tensor<i64[1, 2, 8]>
// CHECK-NEXT:   %product = lin.matmul(%x, %m) : !lin.tensor<f32[1, 2, 5]>
// CHECK-NEXT:   %filtered = lin.convolution(%x, %w, stride = [1], dilation = [1], low = [2], high = [0], groups = 1) : !lin.tensor<f32[1, 4, 8]>
// CHECK-NEXT:   %pooled = lin.window_reduce(%x, stride = [2], dilation = [1], low = [0], high = [0], kind = "max", window = [2]) : !lin.tensor<f32[1, 2, 4]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @symbolic(%n: !lin.size<n0 like 5>, %x: !lin.tensor<f32[n0, 2]>) {
  %flat = lin.reshape(%x, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
  func.return
}
// CHECK:      func.func @symbolic(%n: !lin.size<n0 like 5>, %x: !lin.tensor<f32[n0, 2]>) {
// CHECK-NEXT:   %flat = lin.reshape(%x, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @connectors(%x: !script.tensor, %y: !script.tensor, %rate: i64) {
  lin.guard(%rate, equals = 16000)
  %length = lin.dim(%x, axis = 0) : i64
  %n = lin.bind_size(%length, least = 2) : !lin.size<n0 like 5>
  lin.require(non_negative = n0 - 4)
  %next = lin.size(value = n0 + 1) : i64
  %dense = lin.import(%x) : !lin.tensor<f32[n0]>
  %turned = lin.import(%y, order = [1, 0]) : !lin.tensor<f32[2, 3]>
  %strided = lin.import(%y, strides = [6, 2]) : !lin.tensor<f32[2, 3]>
  %number = lin.import(%rate) : !lin.tensor<i64[]>
  lin.disjoint(%x, %y, written = 1)
  %new = lin.export(%turned) : !script.tensor
  %view = lin.permute(%new, axes = [1, 0]) : !script.tensor
  lin.store(%x, %dense)
  func.return
}
// CHECK:      func.func @connectors(%x: !script.tensor, %y: !script.tensor, %rate: i64) {
// CHECK-NEXT:   lin.guard(%rate, equals = 16000)
// CHECK-NEXT:   %length = lin.dim(%x, axis = 0) : i64
// CHECK-NEXT:   %n = lin.bind_size(%length, least = 2) : !lin.size<n0 like 5>
// CHECK-NEXT:   lin.require(non_negative = n0 - 4)
// CHECK-NEXT:   %next = lin.size(value = n0 + 1) : i64
// CHECK-NEXT:   %dense = lin.import(%x) : !lin.tensor<f32[n0]>
// CHECK-NEXT:   %turned = lin.import(%y, order = [1, 0]) : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:   %strided = lin.import(%y, strides = [6, 2]) : !lin.tensor<f32[2, 3]>
// CHECK-NEXT:   %number = lin.import(%rate) : !lin.tensor<i64[]>
// CHECK-NEXT:   lin.disjoint(%x, %y, written = 1)
// CHECK-NEXT:   %new = lin.export(%turned) : !script.tensor
// CHECK-NEXT:   %view = lin.permute(%new, axes = [1, 0]) : !script.tensor
// CHECK-NEXT:   lin.store(%x, %dense)
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
