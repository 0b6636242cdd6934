"""Where numpy must get by without a copy. tests/native/test_flow.py checks that this is safe."""

import numpy as np

from verglas.analysis.ownership import Ownership
from verglas.dialects import new_context
from verglas.dialects.parsing import LocatingParser
from verglas.runtime.in_place import append

LOOP = """
!rows = !lin.tensor<f32[100, 8]>
!row = !lin.tensor<f32[1, 8]>
!list = !lin.tensor<f32[?, 8]>
func.func @f(%x: !rows, %row: !row, %none: !list, %n: i64, %c: i1) -> (!rows, !list) {
  %r:2 = scf.for %i = %n to %n step %n iter_args(%all = %x, %list = %none) -> (!rows, !list) : i64 {
    lin.bind_size(%i, symbol = n0)
    %next = scf.if %c -> (!rows) {
      %changed = lin.update_slice(%all, %row, starts = [n0, 0], steps = [1, 1]) : !rows
      scf.yield %changed : !rows
    } else {
      scf.yield %all : !rows
    }
    %named = lin.match(%list) : !lin.tensor<f32[n0, 8]>
    %longer = lin.concat(%named, %row, axis = 0) : !lin.tensor<f32[n0 + 1, 8]>
    %open = lin.match(%longer) : !list
    scf.yield %next, %open : !rows, !list
  }
  return %r#0, %r#1 : !rows, !list
}
"""


def test_a_loop_copies_what_it_writes_only_before_its_first_turn():
    (function,) = LocatingParser(new_context(), LOOP, "loop").parse_module().ops
    ownership = Ownership(function, ())
    assert [op.name for op in ownership.in_place] == ["lin.update_slice", "lin.concat"]
    assert {op.name: copied for op, copied in ownership.copied.items()} == {"scf.for": [0, 1]}


def test_a_list_moves_only_when_it_has_doubled():
    items, moves = np.zeros((2, 0), np.int64), 0
    for number in range(1000):
        longer = append(1, items, np.full((2, 1), number))
        items, moves = longer, moves + (longer.base is not items.base)
    np.testing.assert_array_equal(items, [np.arange(1000)] * 2)
    assert moves <= 10


def test_a_list_may_grow_along_another_axis():
    square = append(1, np.array([[1], [3]]), np.array([[2], [4]]))
    np.testing.assert_array_equal(append(0, square, np.array([[5, 6]])), [[1, 2], [3, 4], [5, 6]])
