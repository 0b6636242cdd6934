"""Sorts and scans as a logarithmic number of parallel steps, which is all that linalg can do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, SSAValue

from verglas.lowering.linalg.arithmetic import COMBINING, compute, convert, select
from verglas.lowering.linalg.builder import Emitter, Value, loops
from verglas.operators.dtypes import BOOL, INT64
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size

_MOST_BITS = 32
"""Of the length of an axis."""


def _most_bits(size: Size) -> int:
    return size.bit_length() if isinstance(size, int) else _MOST_BITS


class OrderingEmitter(Emitter):
    def integer(self, function: str, *operands: SSAValue | int) -> Any:
        given = (self.constant(x) if isinstance(x, int) else x for x in operands)
        return compute(self, function, INT64, *given)

    def logic(self, function: str, *operands: SSAValue) -> Any:
        return compute(self, function, BOOL, *operands)

    def item_if_any(self, x: Value, axis: int, indices: Sequence[SSAValue]) -> Any:
        """0 if the tensor is empty along the axis."""
        if isinstance(x.shape[axis], int):
            return self.extract(x, indices)
        arms, zero = [Block(), Block()], self.constant(0, x.dtype)
        arms[0].add_op(scf.YieldOp(zero))
        with self.inside(arms[1]):
            self.emit(scf.YieldOp(self.extract(x, indices)))
        is_empty = self.integer("eq", self.size(x.shape[axis]), 0)
        return self.emit(scf.IfOp(is_empty, [zero.type], arms[:1], arms[1:]))

    def along(self, x: Value, axis: int, index: SSAValue) -> Any:
        """Inside a generic op: the element here, but at an index along one axis."""
        return self.extract(
            x, [index if a == axis else self.position(a) for a in range(len(x.shape))]
        )

    def doublings(self, size: Size) -> Any:
        """How often 1 must double to reach a size."""
        if isinstance(size, int):
            return self.constant(max(size - 1, 0).bit_length())
        length = self.size(size)
        below = (self.integer("lt", 1 << bit, length) for bit in range(_MOST_BITS))
        counts = [convert(self, flag, BOOL, INT64) for flag in below]
        return reduce(lambda a, b: self.integer("add", a, b), counts)

    def power(self, exponent: SSAValue) -> Any:
        return self.emit(arith.ShLIOp(self.constant(1), exponent))

    def repeated(
        self, count: SSAValue, x: Value, turn: Callable[[SSAValue, Value], Value]
    ) -> Value:
        block = Block(arg_types=[i64, x.ssa.type])
        index, carried = block.args
        with self.inside(block):
            result = turn(index, Value(carried, *x.spec)).ssa
            self.emit(scf.YieldOp(self.copied(result, carried)))
        loop = scf.ForOp(self.constant(0), count, self.constant(1), [x.ssa], block)
        return self.made(loop, x.spec)

    def precedes(self, x: Value, first: SSAValue, second: SSAValue, is_earlier: SSAValue) -> Any:
        """In a stable order, with NaN last."""

        def compare(function: str, a: SSAValue, b: SSAValue) -> Any:
            return compute(self, function, x.dtype, a, b)

        def at_most(a: SSAValue, b: SSAValue) -> Any:
            return self.logic("or", compare("le", a, b), compare("ne", b, b))

        is_less = self.logic("not", at_most(second, first))
        return select(self, is_earlier, at_most(first, second), is_less)

    def sorted_order(self, x: Value, axis: int) -> Value:
        """A bitonic network whose comparisons all point one way, so that it takes any length."""
        spec, length = Spec(x.shape, INT64), self.size(x.shape[axis])

        def exchanged(order: Value, mask: SSAValue) -> Value:
            def body(ours: SSAValue) -> Any:
                here = self.position(axis)
                there = self.integer("xor", here, mask)
                there = select(self, self.integer("lt", there, length), there, here)
                theirs = self.along(order, axis, there)
                keys = self.along(x, axis, ours), self.along(x, axis, theirs)
                is_first = self.precedes(x, *keys, self.integer("lt", ours, theirs))
                takes_other = self.logic("xor", is_first, self.integer("lt", here, there))
                return select(self, takes_other, theirs, ours)

            return self.mapped(spec, [(order, loops(len(x.shape)))], body)

        def merged(stage: SSAValue, order: Value) -> Value:
            def step(turn: SSAValue, order: Value) -> Value:
                distance = self.power(self.integer("sub", stage, turn))
                mirror = self.integer("sub", self.integer("add", distance, distance), 1)
                return exchanged(order, select(self, self.integer("eq", turn, 0), mirror, distance))

            return self.repeated(self.integer("add", stage, 1), order, step)

        # IREE cannot compile a loop that starts from a mere count which is also used after it.
        start = exchanged(self.mapped(spec, [], lambda: self.position(axis)), self.constant(1))
        return self.repeated(self.doublings(x.shape[axis]), start, merged)

    def scanned(self, x: Value, axis: int, kind: str, runs: Value | None = None) -> Value:
        """With `runs`, it starts anew wherever that vector's element changes."""

        def step(turn: SSAValue, totals: Value) -> Value:
            distance = self.power(turn)

            def body(ours: SSAValue) -> Any:
                here = self.position(axis)
                there = self.integer("max", self.integer("sub", here, distance), 0)
                counts = self.integer("le", distance, here)
                if runs is not None:
                    pair = self.extract(runs, [here]), self.extract(runs, [there])
                    counts = self.logic("and", counts, self.integer("eq", *pair))
                both = compute(
                    self, COMBINING[kind], x.dtype, self.along(totals, axis, there), ours
                )
                return select(self, counts, both, ours)

            return self.mapped(x.spec, [(totals, loops(len(x.shape)))], body)

        return self.repeated(self.doublings(x.shape[axis]), x, step)

    def scattered(self, x: Value, rows: Value, updates: Value, kind: str) -> Value:
        """Sorts the updates by the rows that they go to, combines each run, and lets each row of
        the first operand search for the end of its own."""
        order, count, axes = self.sorted_order(rows, 0), rows.shape[0], loops(len(x.shape))
        keys = self.mapped(rows.spec, [(order, loops(1))], lambda i: self.extract(rows, [i]))
        runs = self.mapped(updates.spec, [(order, loops(1))], lambda i: self.along(updates, 0, i))
        if kind != "set":
            runs = self.scanned(runs, 0, kind, keys)

        def search() -> Any:
            """The last position of this row among the keys, or -1."""
            row, last, end = self.position(0), self.constant(-1), self.size(count - 1)
            for bit in reversed(range(_most_bits(count))):
                tried = self.integer("min", self.integer("add", last, 1 << bit), end)
                fits = self.integer("le", self.item_if_any(keys, 0, [tried]), row)
                last = select(self, fits, tried, last)
            key = self.item_if_any(keys, 0, [self.integer("max", last, 0)])
            return select(self, self.integer("eq", key, row), last, self.constant(-1))

        def body(old: SSAValue, last: SSAValue) -> Any:
            indices = [self.integer("max", last, 0), *map(self.position, range(1, len(x.shape)))]
            new = self.item_if_any(runs, 0, indices)
            new = new if kind == "set" else compute(self, COMBINING[kind], x.dtype, old, new)
            return select(self, self.integer("lt", last, 0), old, new)

        ends = self.mapped(Spec(x.shape[:1], INT64), [], search)
        return self.mapped(x.spec, [(x, axes), (ends, axes[:1])], body)
