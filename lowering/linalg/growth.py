"""Gives a tensor that a loop appends to all its room before the first turn.

Upstream's bufferization wants each turn to yield the memory that it started with. So the loop
carries the room, and the length that is in use.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import cast

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.operators.sizes import Size
from verglas.transforms.lin_canonicalize import primitive_of
from verglas.transforms.lin_dead_code import remove_dead_code

Loop = scf.ForOp | scf.WhileOp
_MOST_ELEMENTS = 2**26
"""Of room that a loop may never use, as it can end early."""


def reserve_room(function: func.FuncOp) -> None:
    changed = False
    for loop in [op for op in ops_in(function) if isinstance(op, Loop) and _is_plain(op)]:
        for position in range(len(loop.results)):
            if reservation := _plan(function, loop, position):
                loop, changed = reservation.make(), True
    if changed:
        remove_dead_code(function)


def _is_plain(loop: Loop) -> bool:
    """A `while` as lowering writes it carries its condition first, and only tests that."""
    test = blocks_of(loop)[0]
    return isinstance(loop, scf.ForOp) or (
        len(test.ops) == 1 and tuple(terminator(test).operands) == test.args
    )


def _unmatched(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, lin.MatchOp):
        value = value.owner.input
    return value


def _size_of(number: SSAValue) -> Size | None:
    match op := number.owner:
        case arith.ConstantOp() if isinstance(op.value, IntegerAttr):
            return int(op.value.value.data)
        case lin.SizeOp():
            return op.value.data
    users = (use.operation for use in number.uses)
    return next((x.symbol.data for x in users if isinstance(x, lin.BindSizeOp)), None)


def _conjuncts(flag: SSAValue) -> Iterator[SSAValue]:
    if isinstance(flag.owner, arith.AndIOp):
        for operand in flag.owner.operands:
            yield from _conjuncts(operand)
    else:
        yield flag


def _is_fixed(size: Size | None, loop: Loop) -> bool:
    bound = {op.number for op in ops_in(loop) if isinstance(op, lin.BindSizeOp)}
    return size is not None and not sizes.symbols_in(size) & bound


def _range_of(loop: Loop) -> tuple[SSAValue, SSAValue] | None:
    """Where a counter starts, and what it stays below."""
    if isinstance(loop, scf.ForOp):
        return (loop.lb, loop.ub) if loop.lb.type == i64 else None
    body = loop.after_region.block
    flag, *following = terminator(body).operands
    for test in (x.owner for x in _conjuncts(flag)):
        if not isinstance(test, arith.CmpiOp) or not _is_fixed(_size_of(test.rhs), loop):
            continue
        if arith.CMPI_COMPARISON_OPERATIONS[test.predicate.value.data] == "slt":
            for first, now, then in zip(loop.operands[1:], body.args, following, strict=True):
                counter = _size_of(now)
                if counter is not None and _size_of(then) == _size_of(test.lhs) == counter + 1:
                    return first, test.rhs
    return None


def _growth(loop: Loop, carried: SSAValue, yielded: SSAValue, axis: int) -> Size | None:
    """The most that a turn appends, if that is known before the loop."""

    @cache
    def beyond(value: SSAValue) -> Size | None:
        if (value := _unmatched(value)) is carried:
            return 0
        if isinstance(value, OpResult) and isinstance(value.op, scf.IfOp):
            a, b = (beyond(terminator(arm).operands[value.index]) for arm in blocks_of(value.op))
            if a is None or b is None:
                return None
            return max(a, b) if isinstance(a, int) and isinstance(b, int) else a + b
        primitive, parts = primitive_of(value)
        if primitive != p.Concat(axis) or (before := beyond(parts[0])) is None:
            return None
        added: Size = sum(spec_of(part).shape[axis] for part in parts[1:])
        return before + added if _is_fixed(added, loop) else None

    return beyond(yielded)


def _plan(function: func.FuncOp, loop: Loop, position: int) -> _Reservation | None:
    type_, body = loop.results[position].type, blocks_of(loop)[-1]
    if not isinstance(type_, lin.TensorType) or type_.data.shape.count(None) != 1:
        return None
    shape, from_end = type_.data.shape, position - len(loop.results)
    axis = shape.index(None)
    growth = _growth(loop, body.args[from_end], terminator(body).operands[from_end], axis)
    if not growth or (limits := _range_of(loop)) is None:
        return None
    if isinstance(loop, scf.WhileOp):
        # Its limit may stand for "never", unless it is moderate or the size of some tensor.
        start, stop = map(_size_of, limits)
        fixed = math.prod(n for n in (*shape, growth) if isinstance(n, int))
        if isinstance(stop, int):
            is_safe = isinstance(start, int) and (stop - start) * fixed <= _MOST_ELEMENTS
        else:
            values = [*function.args, *(x for op in ops_in(function) for x in op.results)]
            shapes = (spec_of(x).shape for x in values if isinstance(x.type, lin.TensorType))
            is_safe = start == 0 and stop is not None and any(stop in shape for shape in shapes)
        if not is_safe:
            return None
    return _Reservation(function, loop, from_end, axis, growth, *limits)


@dataclass
class _Reservation:
    function: func.FuncOp
    loop: Loop
    from_end: int
    """The tensor's position among the loop's results, operands, arguments and what it yields."""
    axis: int
    growth: Size
    start: SSAValue
    stop: SSAValue

    def __post_init__(self) -> None:
        bound = (op.number for op in ops_in(self.function) if isinstance(op, lin.BindSizeOp))
        self.symbols = count(max([*bound, *lin.argument_symbols(self.function)], default=-1) + 1)
        self.point = InsertPoint.before(self.loop)
        self.spec = spec_of(self.loop.results[self.from_end])

    def make(self) -> Loop:
        old, at, body = self.loop, self.from_end, blocks_of(self.loop)[-1]
        first, length = self.measured(old.operands[at])
        capacity = length + self.turns() * self.growth
        room = self.emit(lin.UndefinedOp.of((), [lin.tensor_type(self.sized(capacity))]))
        operands = [*old.operands, self.number(length)]
        operands[at - 1] = self.written(room, first, 0)
        results = [*old.result_types, i64]
        results[at - 1] = room.type
        self.carry(body, room)
        if isinstance(old, scf.WhileOp):
            test = old.before_region.block
            Rewriter.replace_value_with_new_type(test.args[at], room.type)
            test.insert_arg(i64, len(test.args))
            terminator(test).operands = test.args
        self.point = InsertPoint.before(old)
        regions = [old.detach_region(region) for region in old.regions]
        new = old.create(operands=operands, result_types=results, regions=regions)
        self.emit(new)
        values = [*new.results[:-1]]
        used = self.in_use(values[at], self.symbol(new.results[-1]))
        Rewriter.replace_op(old, [], [used if x is values[at] else x for x in values])
        return new

    def carry(self, body: Block, like: SSAValue) -> None:
        at, end = self.from_end, terminator(body)
        old = body.args[at]
        room: SSAValue = body.insert_arg(like.type, old.index)
        self.point = InsertPoint.at_start(body)
        length = self.symbol(body.insert_arg(i64, len(body.args)))
        old.replace_all_uses_with(used := self.in_use(room, length))
        body.erase_arg(old)
        self.point = InsertPoint.before(end)
        primitive, parts = primitive_of(_unmatched(end.operands[at]))
        if primitive is not None and _unmatched(parts[0]) is _unmatched(used):
            for part in parts[1:]:
                room = self.written(room, part, length)
                length += spec_of(part).shape[self.axis]
        else:
            whole, length = self.measured(end.operands[at])
            room = self.written(room, whole, 0)
        given = list(end.operands)
        given[at] = room
        end.operands = [*given, self.number(length)]

    def turns(self) -> Size:
        """At most. A `while` makes its first turn before it looks at the counter."""
        start, stop = _size_of(self.start), _size_of(self.stop)
        if isinstance(start, int) and isinstance(stop, int):
            return max(stop - start, 1)
        is_inside = self.loop.is_ancestor(self.stop.owner)
        limit = self.number(stop) if is_inside and stop is not None else self.stop
        span = self.emit(arith.SubiOp(limit, self.start))
        return self.symbol(self.emit(arith.MaxSIOp(span, self.number(1))))

    def emit(self, op: Operation) -> SSAValue:
        op.location = self.loop.location
        Rewriter.insert_op(op, self.point)
        self.point = InsertPoint.after(op)
        return (*op.results, *op.operands)[0]

    def number(self, size: Size) -> SSAValue:
        return self.emit(lin.SizeOp.of((), [i64], value=size))

    def symbol(self, number: SSAValue) -> Size:
        self.emit(
            lin.BindSizeOp.of([number], (), symbol=(symbol := sizes.symbol(next(self.symbols))))
        )
        return symbol

    def sized(self, length: Size) -> Spec:
        shape = tuple(length if n is None else n for n in self.spec.shape)
        return Spec(shape, self.spec.dtype)

    def measured(self, value: SSAValue) -> tuple[SSAValue, Size]:
        """The tensor with a name for its length, and that."""
        length = spec_of(_unmatched(value)).shape[self.axis]
        if length is None:
            length = self.symbol(self.emit(lin.DimOp.of([value], [i64], axis=self.axis)))
        return self.emit(lin.MatchOp.of([value], [lin.tensor_type(self.sized(length))])), length

    def apply(self, primitive: Primitive, spec: Spec, *operands: SSAValue) -> SSAValue:
        return self.emit(lin.applying(primitive, operands, spec))

    def written(self, room: SSAValue, part: SSAValue, offset: Size) -> SSAValue:
        rank = len(self.spec.shape)
        starts = cast(Shape, tuple(offset if axis == self.axis else 0 for axis in range(rank)))
        return self.apply(p.UpdateSlice(starts, (1,) * rank), spec_of(room), room, part)

    def in_use(self, room: SSAValue, length: Size) -> SSAValue:
        """With the type that the tensor had."""
        spec, rank = self.sized(length), len(self.spec.shape)
        part = self.apply(p.Slice((0,) * rank, spec.shape, (1,) * rank), spec, room)
        return self.emit(lin.MatchOp.of([part], [lin.tensor_type(self.spec)]))
