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

func.func @symbolic(%x: !lin.tensor<f32[n0, 2]>) attributes {lin.typical = #lin.ints<[5]>} {
  %flat = lin.reshape(%x, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
  %next = lin.size(value = n0 + 1) : i64
  %nothing = lin.undefined() : !lin.tensor<f32[n0]>
  func.return
}
// CHECK:      func.func @symbolic(%x: !lin.tensor<f32[n0, 2]>) attributes {lin.typical = #lin.ints<[5]>} {
// CHECK-NEXT:   %flat = lin.reshape(%x, shape = [2 * n0]) : !lin.tensor<f32[2 * n0]>
// CHECK-NEXT:   %next = lin.size(value = n0 + 1) : i64
// CHECK-NEXT:   %nothing = lin.undefined() : !lin.tensor<f32[n0]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @numbers(%x: !lin.tensor<f32[n0, 2]>, %count: !lin.tensor<i64[]>) {
  %open = lin.match(%x) : !lin.tensor<f32[?, 2]>
  %length = lin.dim(%open, axis = 0) : i64
  lin.bind_size(%length, symbol = n1)
  %named = lin.match(%open) : !lin.tensor<f32[n1, 2]>
  %number = lin.item(%count) : i64
  func.return
}
// CHECK:      func.func @numbers(%x: !lin.tensor<f32[n0, 2]>, %count: !lin.tensor<i64[]>) {
// CHECK-NEXT:   %open = lin.match(%x) : !lin.tensor<f32[?, 2]>
// CHECK-NEXT:   %length = lin.dim(%open, axis = 0) : i64
// CHECK-NEXT:   lin.bind_size(%length, symbol = n1)
// CHECK-NEXT:   %named = lin.match(%open) : !lin.tensor<f32[n1, 2]>
// CHECK-NEXT:   %number = lin.item(%count) : i64
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @state(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> attributes {lin.overwrites = #lin.ints<[0]>} {
  %negated = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2]>
  func.return %negated : !lin.tensor<f32[2]>
}
// CHECK:      func.func @state(%x: !lin.tensor<f32[2]>) -> !lin.tensor<f32[2]> attributes {lin.overwrites = #lin.ints<[0]>} {
// CHECK-NEXT:   %negated = lin.elementwise(%x, function = "neg") : !lin.tensor<f32[2]>
// CHECK-NEXT:   func.return %negated : !lin.tensor<f32[2]>
// CHECK-NEXT: }

func.func @signals(%x: !lin.tensor<f32[4]>, %state: !lin.tensor<i64[625]>) {
  %spectrum = lin.fourier(%x, kind = "rfft", length = 4, norm = "backward") : !lin.tensor<c64[3]>
  %parts = lin.to_parts(%spectrum) : !lin.tensor<f32[3, 2]>
  %whole = lin.from_parts(%parts) : !lin.tensor<c64[3]>
  %drawn = lin.twister(%state, count = 5) : !lin.tensor<i64[630]>
  func.return
}
// CHECK:      func.func @signals(%x: !lin.tensor<f32[4]>, %state: !lin.tensor<i64[625]>) {
// CHECK-NEXT:   %spectrum = lin.fourier(%x, kind = "rfft", length = 4, norm = "backward") : !lin.tensor<c64[3]>
// CHECK-NEXT:   %parts = lin.to_parts(%spectrum) : !lin.tensor<f32[3, 2]>
// CHECK-NEXT:   %whole = lin.from_parts(%parts) : !lin.tensor<c64[3]>
// CHECK-NEXT:   %drawn = lin.twister(%state, count = 5) : !lin.tensor<i64[630]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

func.func @derivatives(%x: !lin.tensor<f32[4]>, %seed: !lin.tensor<f32[4]>) {
  %watched = lin.watch(%x, number = 0) : !lin.tensor<f32[4]>
  %fixed = lin.detach(%watched) : !lin.tensor<f32[4]>
  %zero = lin.constant(value = dense<f32[] = [0.0]>) : !lin.tensor<f32[]>
  %ramp = lin.elementwise(%fixed, %zero, function = "max") : !lin.tensor<f32[4]>
  %y = lin.derived(%ramp, %watched, rule = "relu", axes = []) : !lin.tensor<f32[4]>
  %slope = lin.gradient(%y, %seed, %watched) : !lin.tensor<f32[4]>
  func.return
}
// CHECK:      func.func @derivatives(%x: !lin.tensor<f32[4]>, %seed: !lin.tensor<f32[4]>) {
// CHECK-NEXT:   %watched = lin.watch(%x, number = 0) : !lin.tensor<f32[4]>
// CHECK-NEXT:   %fixed = lin.detach(%watched) : !lin.tensor<f32[4]>
// CHECK-NEXT:   %zero = lin.constant(value = dense<f32[] = [0.0]>) : !lin.tensor<f32[]>
// CHECK-NEXT:   %ramp = lin.elementwise(%fixed, %zero, function = "max") : !lin.tensor<f32[4]>
// CHECK-NEXT:   %y = lin.derived(%ramp, %watched, rule = "relu", axes = []) : !lin.tensor<f32[4]>
// CHECK-NEXT:   %slope = lin.gradient(%y, %seed, %watched) : !lin.tensor<f32[4]>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
