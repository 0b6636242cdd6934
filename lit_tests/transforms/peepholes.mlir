// RUN: verglas-opt %s --split-input-file -p script-peepholes | filecheck %s

!T = !script.tensor
script.class @Net {}
script.object @left : @Net {}
script.object @right : @Net {}

// CHECK-LABEL: @constant_branch
// CHECK-NOT:     scf.if
// CHECK:         %no = aten.neg(%x)
// CHECK-NEXT:    func.return %no
func.func @constant_branch(%x: !T) -> !T {
  %one = script.constant 1 : i64
  %test = aten.lt(%one, %one) : i1
  %y = scf.if %test -> (!T) {
    %yes = aten.relu(%x) : !T
    scf.yield %yes : !T
  } else {
    %no = aten.neg(%x) : !T
    scf.yield %no : !T
  }
  return %y : !T
}

// CHECK-LABEL: @branch_results
// CHECK:         func.return %x, %c, %negated :
func.func @branch_results(%x: !T, %c: i1) -> (!T, i1, i1) {
  %true = script.constant true : i1
  %false = script.constant false : i1
  %same, %condition, %negated = scf.if %c -> (!T, i1, i1) {
    scf.yield %x, %true, %false : !T, i1, i1
  } else {
    scf.yield %x, %false, %true : !T, i1, i1
  }
  return %same, %condition, %negated : !T, i1, i1
}

// CHECK-LABEL: @loops
// CHECK-NOT:     %never
// CHECK:         %once = scf.for {{.*}} = %x)
func.func @loops(%x: !T) -> !T {
  %zero = script.constant 0 : i64
  %one = script.constant 1 : i64
  %never = scf.for %i = %zero to %zero step %one iter_args(%a = %x) -> (!T) : i64 {
    %b = aten.neg(%a) : !T
    scf.yield %b : !T
  }
  %once = scf.for %i = %zero to %one step %one iter_args(%a = %never) -> (!T) : i64 {
    %b = aten.neg(%a) : !T
    scf.yield %b : !T
  }
  return %once : !T
}

// The last cast is in code that cannot run, and must not make an ill-typed constant.
// CHECK-LABEL: @casts
// CHECK:         %wrong = script.cast(%none) : i64
// CHECK-NEXT:    func.return %x, %wrong
func.func @casts(%x: !T) -> (!T, i64) {
  %wide = script.cast(%x) : !script.optional<tensor>
  %back = script.cast(%wide) : !T
  %none = script.constant none : !script.optional<int>
  %wrong = script.cast(%none) : i64
  return %back, %wrong : !T, i64
}

// CHECK-LABEL: @tuples
// CHECK:         [[PAIR:%\w+]] = script.constant (1, 1)
// CHECK-NEXT:    func.return %x, [[PAIR]]
func.func @tuples(%x: !T) -> (!T, !script.tuple<int, int>) {
  %one = script.constant 1 : i64
  %mixed = script.tuple(%x, %one) : !script.tuple<tensor, int>
  %first, %second = script.unpack(%mixed) : !T, i64
  %pair = script.tuple(%second, %one) : !script.tuple<int, int>
  return %first, %pair : !T, !script.tuple<int, int>
}

// A list that is written or handed out must be new on every call.
// CHECK-LABEL: @lists
// CHECK:         script.constant [1] : !script.list<int>
// CHECK:         %written = script.list(%one)
// CHECK:         %returned = script.list(%one)
func.func @lists(%x: !T) -> (!T, !script.list<int>) {
  %one = script.constant 1 : i64
  %read = script.list(%one) : !script.list<int>
  %y = aten.view(%x, %read) : !T
  %written = script.list(%one) : !script.list<int>
  %longer = aten.append(%written, %one) : !script.list<int>
  %returned = script.list(%one) : !script.list<int>
  return %y, %returned : !T, !script.list<int>
}

// CHECK-LABEL: @known_tests
// CHECK:         [[IS_TENSOR:%\w+]] = script.constant true
// CHECK-NEXT:    [[IS_NONE:%\w+]] = script.constant false
// CHECK:         [[SAME:%\w+]] = script.constant false
// CHECK-NEXT:    func.return [[IS_TENSOR]], [[IS_NONE]], [[SAME]]
func.func @known_tests(%x: !T) -> (i1, i1, i1) {
  %none = script.constant none : !script.none
  %wide = script.cast(%x) : !script.optional<tensor>
  %is_tensor = script.isinstance(%wide, !T) : i1
  %is_none = aten.__is__(%wide, %none) : i1
  %left = script.constant @left : !script.object<@Net>
  %right = script.constant @right : !script.object<@Net>
  %same = script.same(%left, %right) : i1
  return %is_tensor, %is_none, %same : i1, i1, i1
}

// CHECK-LABEL: @unknown_tests
// CHECK:         script.isinstance(%maybe,
// CHECK-NEXT:    aten.__is__(%maybe,
func.func @unknown_tests(%maybe: !script.optional<tensor>) -> (i1, i1) {
  %none = script.constant none : !script.none
  %is_tensor = script.isinstance(%maybe, !T) : i1
  %is_none = aten.__is__(%maybe, %none) : i1
  return %is_tensor, %is_none : i1, i1
}

// Dropout goes only outside training, and not if its chance makes it raise.
// CHECK-LABEL: @dropout
// CHECK:         func.return %x, %training, %raising
func.func @dropout(%x: !T) -> (!T, !T, !T) {
  %half = script.constant 0.5 : f64
  %two = script.constant 2.0 : f64
  %true = script.constant true : i1
  %false = script.constant false : i1
  %idle = aten.dropout(%x, %half, %false) : !T
  %training = aten.dropout(%x, %half, %true) : !T
  %raising = aten.dropout(%x, %two, %false) : !T
  return %idle, %training, %raising : !T, !T, !T
}

// Each of these would be wrong for some rank, or would hand out `%x` in the place of a copy.
// CHECK-LABEL: @no_sizes_and_no_identities
// CHECK:         %expanded = aten.expand
// CHECK-NEXT:    %copy = aten.mul
// CHECK:         %sum = aten.add
func.func @no_sizes_and_no_identities(%x: !T, %w: !T) -> (!T, !T, !T) {
  %one = script.constant 1 : i64
  %sizes = aten.size(%w) : !script.list<int>
  %expanded = aten.expand(%x, %sizes) : !T
  %copy = aten.mul(%x, %one) : !T
  %product = aten.matmul(%x, %w) : !T
  %sum = aten.add(%product, %w) : !T
  return %expanded, %copy, %sum : !T, !T, !T
}

// Tracing computes with sizes as 0-d tensors. One that is written must stay a tensor.
// CHECK-LABEL: @traced_ints
// CHECK:         [[SQUARE:%\w+]] = aten.mul(%n, %n) : i64
// CHECK:         %changed = aten.Int(%written)
// CHECK-NEXT:    func.return [[SQUARE]], %changed
func.func @traced_ints(%n: i64) -> (i64, i64) {
  %boxed = aten.prim.NumToTensor(%n) : !T
  %product = aten.mul(%boxed, %boxed) : !T
  %square = aten.Int(%product) : i64
  %written = aten.prim.NumToTensor(%n) : !T
  %0 = aten.neg_(%written) : !T
  %changed = aten.Int(%written) : i64
  return %square, %changed : i64, i64
}

// -----

!T = !script.tensor
script.interface @Stage {}
script.class @Net {}
script.object @net : @Net {}

// CHECK-LABEL: @branch_without_else
// CHECK:         aten.prim.Print(%true)
// CHECK-NEXT:    func.return
func.func @branch_without_else() {
  %true = script.constant true : i1
  %false = script.constant false : i1
  scf.if %true {
    aten.prim.Print(%true)
  }
  scf.if %false {
    aten.prim.Print(%false)
  }
  return
}

// CHECK-LABEL: @result_is_not_the_condition
// CHECK:         func.return %both, %either, %wider
func.func @result_is_not_the_condition(%c: i1, %d: i1) -> (i1, i1, !script.any) {
  %true = script.constant true : i1
  %false = script.constant false : i1
  %any_true = script.constant true : !script.any
  %any_false = script.constant false : !script.any
  %both, %either, %wider = scf.if %c -> (i1, i1, !script.any) {
    scf.yield %d, %true, %any_true : i1, i1, !script.any
  } else {
    scf.yield %false, %d, %any_false : i1, i1, !script.any
  }
  return %both, %either, %wider : i1, i1, !script.any
}

// CHECK-LABEL: @bound_is_unknown
// CHECK-COUNT-2: scf.for
func.func @bound_is_unknown(%n: i64) {
  %one = script.constant 1 : i64
  scf.for %i = %one to %n step %one : i64 {
  }
  scf.for %i = %n to %one step %one : i64 {
  }
  return
}

// CHECK-LABEL: @cast_of_a_constant
// CHECK:         [[WIDE:%\w+]] = script.constant 1 : !script.optional<int>
// CHECK-NEXT:    func.return [[WIDE]]
func.func @cast_of_a_constant() -> !script.optional<int> {
  %one = script.constant 1 : i64
  %wide = script.cast(%one) : !script.optional<int>
  return %wide : !script.optional<int>
}

// CHECK-LABEL: @unpacked_constants
// CHECK:         [[TWO:%\w+]] = script.constant 2
// CHECK-NEXT:    %raises = script.unpack
// CHECK-NEXT:    func.return [[TWO]]
func.func @unpacked_constants() -> i64 {
  %list = script.constant [1, 2] : !script.list<int>
  %first, %second = script.unpack(%list) : i64, i64
  %raises = script.unpack(%list) : i64
  return %second : i64
}

// CHECK-LABEL: @list_gets_another_name
// CHECK:         %stored = script.list(%one)
// CHECK:         %in_a_tuple = script.list(%one)
// CHECK-NOT:     script.list(
func.func @list_gets_another_name(%lists: !script.list<list<int>>, %other: !script.list<int>) {
  %one = script.constant 1 : i64
  %stored = script.list(%one) : !script.list<int>
  %0 = aten.append(%lists, %stored) : !script.list<list<int>>
  %in_a_tuple = script.list(%one) : !script.list<int>
  %1 = script.tuple(%in_a_tuple) : !script.tuple<list<int>>
  %only_copied_from = script.list(%one) : !script.list<int>
  aten.extend(%other, %only_copied_from)
  return
}

// CHECK-LABEL: @type_leaves_the_class_open
// CHECK-COUNT-5: script.isinstance
func.func @type_leaves_the_class_open(%any: !script.any, %number: !script.number, %stage: !script.interface<@Stage>, %tuple: !script.tuple<any>, %never: !script.never) {
  %of_any = script.isinstance(%any, i64) : i1
  %of_number = script.isinstance(%number, i64) : i1
  %of_interface = script.isinstance(%stage, !script.object<@Net>) : i1
  %of_tuple = script.isinstance(%tuple, !script.tuple<int>) : i1
  %of_never = script.isinstance(%never, i64) : i1
  return
}

// CHECK-LABEL: @narrowed_or_none
// CHECK:         script.constant true
// CHECK:         script.constant false
// CHECK-NOT:     script.isinstance
func.func @narrowed_or_none(%maybe: !script.optional<int>) {
  %narrowed = script.cast(%maybe) : i64
  %is_int = script.isinstance(%narrowed, i64) : i1
  %none = script.constant none : !script.optional<int>
  %is_not = script.isinstance(%none, i64) : i1
  return
}

// CHECK-LABEL: @identity
// CHECK:         script.constant true
// CHECK-NEXT:    %unknown = script.same(%net, %given)
func.func @identity(%given: !script.object<@Net>) {
  %net = script.constant @net : !script.object<@Net>
  %wide = script.cast(%given) : !script.interface<@Stage>
  %itself = script.same(%wide, %given) : i1
  %unknown = script.same(%net, %given) : i1
  return
}

// CHECK-LABEL: @object_is_not_none
// CHECK:         script.constant true
// CHECK-NEXT:    %other_is_unknown = aten.__isnot__
func.func @object_is_not_none(%c: i1, %d: i1) {
  %none = script.constant none : !script.none
  %net = script.constant @net : !script.optional<object<@Net>>
  %is_there = aten.__isnot__(%net, %none) : i1
  %other_is_unknown = aten.__isnot__(%c, %d) : i1
  return
}

// CHECK-LABEL: @dropout_chances
// CHECK:         aten.prim.Print(%x, %x, %negative, %unknown_chance, %unknown_mode)
func.func @dropout_chances(%x: !T, %p: f64, %train: i1) {
  %zero = script.constant 0.0 : f64
  %one = script.constant 1.0 : f64
  %below = script.constant -0.5 : f64
  %false = script.constant false : i1
  %never = aten.dropout_(%x, %zero, %false) : !T
  %always = aten.feature_dropout(%x, %one, %false) : !T
  %negative = aten.dropout(%x, %below, %false) : !T
  %unknown_chance = aten.dropout(%x, %p, %false) : !T
  %unknown_mode = aten.dropout(%x, %one, %train) : !T
  aten.prim.Print(%never, %always, %negative, %unknown_chance, %unknown_mode)
  return
}

// Without alias facts, any tensor might be written.
// CHECK-LABEL: @tensors_are_not_folded
// CHECK:         aten.arange
func.func @tensors_are_not_folded() {
  %two = script.constant 2 : i64
  %range = aten.arange(%two) : !T
  return
}

// CHECK-LABEL: @list_is_passed_to_a_reader
// CHECK-NOT:     %only_shown = script.list
// CHECK:         %given_back = script.list(%one)
func.func @list_is_passed_to_a_reader(%dict: !script.dict<int, list<int>>) {
  %one = script.constant 1 : i64
  %only_shown = script.list(%one) : !script.list<int>
  %text = aten.str(%only_shown) : !script.str
  %given_back = script.list(%one) : !script.list<int>
  %item = aten.get(%dict, %one, %given_back) : !script.list<int>
  return
}

// Only the program's symbols tell whether these hold.
// CHECK-LABEL: @object_has_the_interface
// CHECK:         script.constant @net : !script.interface<@Stage>
// CHECK-NEXT:    script.constant true
func.func @object_has_the_interface(%given: !script.object<@Net>) {
  %net = script.constant @net : !script.object<@Net>
  %stage = script.cast(%net) : !script.interface<@Stage>
  %is_stage = script.isinstance(%given, !script.interface<@Stage>) : i1
  return
}
