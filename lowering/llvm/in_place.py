"""Writes to a tensor where it lies if nothing needs its old elements, and keeps a way back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from verglas.analysis.liveness import Liveness
from verglas.dialects import lin
from verglas.dialects.regions import ops_in
from verglas.lowering.llvm import instructions as do
from verglas.lowering.llvm import scheduling
from verglas.lowering.llvm.fields import (
    Access,
    Buffer,
    Field,
    apply,
    dense_strides,
    put,
)
from verglas.lowering.llvm.instructions import Instruction
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.sizes import Size

_ENTRY_COST = 100
"""Remembering a write costs about as much as copying this many more elements."""


class WritesTooMuch(Exception):
    """Copying an argument for a loop is cheaper than remembering what its turns write."""

    def __init__(self, position: int) -> None:
        self.position = position


class Writer:
    """Knows what each value of a function is held in, and so what a write would disturb."""

    def __init__(self, schedule: Schedule, function: func.FuncOp, lendable: set[int]) -> None:
        self.schedule, self.function, self.liveness = schedule, function, Liveness(function)
        self.scopes: list[dict[SSAValue, Field]] = [{}]
        self.numbers: dict[SSAValue, Size] = {}
        self.writable: set[Buffer] = set()
        """The arguments that the function overwrites."""
        self.loop_start = -1
        """A buffer from before the innermost loop is needed again by its next turn."""
        self.lendable, self.lent, self.turns = lendable, set[Buffer](), 1
        """The arguments that a loop may write where they are, those that the innermost loop does,
        and how often its body typically runs in a call."""
        binders = (op.number for op in function.walk() if isinstance(op, lin.BindSizeOp))
        self.symbol_count = max([*binders, *lin.argument_symbols(function)], default=-1) + 1

    def new_symbol(self, typical: Size = 16) -> int:
        self.symbol_count += 1
        self.schedule.examples[self.symbol_count - 1] = self.schedule.typical(typical)
        return self.symbol_count - 1

    def field(self, value: SSAValue) -> Field:
        return next(scope[value] for scope in reversed(self.scopes) if value in scope)

    def add(self, instruction: Instruction) -> None:
        self.schedule.steps.append(instruction)

    def defined(self, function: str, *operands: Size) -> Size:
        self.add(do.Define(symbol := self.new_symbol(), function, operands))
        return sizes.symbol(symbol)

    @contextmanager
    def collecting(self, into: list[Instruction] | None = None) -> Iterator[list[Instruction]]:
        outer, self.schedule.steps = self.schedule.steps, [] if into is None else into
        try:
            yield self.schedule.steps
        finally:
            self.schedule.steps = outer

    def look_up(self, value: SSAValue) -> Any:
        return self.field(value) if isinstance(value.type, lin.TensorType) else self.numbers[value]

    def bind(self, values: Sequence[SSAValue], held: Sequence[Any]) -> None:
        for value, x in zip(values, held, strict=True):
            (self.scopes[-1] if isinstance(x, Field) else self.numbers)[value] = x

    def assign(self, targets: Sequence[Field], values: Sequence[Field]) -> None:
        """Stores each value in its target, as if all at once."""
        pending, written = [], set[Buffer | None]()
        for target, value in zip(targets, values, strict=True):
            if not is_same_view(target, value):
                written.add(target.buffer)
                is_disturbed = any(
                    access.buffer in written for access in value.accesses if access.buffer
                )
                pending.append((target, self.schedule.copy(value) if is_disturbed else value))
        for target, value in pending:
            if target.buffer and target.buffer.is_resized:
                self.add(do.Resize(target.buffer, target.size))
            self.overwrite(target, value)

    def overwrite(self, place: Field, value: Field) -> None:
        if place.buffer:
            place.buffer.is_overwritten = True
            self.schedule.store(place, value)

    def readers_after(self, buffer: Buffer, op: Operation) -> dict[SSAValue, Field]:
        return {
            value: held
            for scope in self.scopes
            for value, held in scope.items()
            if any(access.buffer is buffer for access in held.accesses)
            and self.liveness.is_used_after(value, op)
        }

    def may_write(self, place: Field) -> bool:
        """Whether a value is dense in a buffer that is the function's to change at this point."""
        buffer = place.buffer
        if not buffer or (buffer.born < self.loop_start and buffer not in self.lent):
            return False
        is_ours = buffer.role == "temporary" or buffer in self.writable
        return is_ours and place.access.strides == dense_strides(
            place.shape, self.schedule.order_of(place)
        )

    def claim(self, place: Field, op: Operation) -> bool:
        """Whether the op can write to the place. What would still read it is computed first."""
        if not place.buffer or not self.may_write(place):
            return False
        readers, typical = self.readers_after(place.buffer, op), self.schedule.typical
        is_cheap = 2 * sum(typical(held.size) for held in readers.values()) <= typical(place.size)
        if not is_cheap or not readers.keys() <= self.scopes[-1].keys():
            return False
        self.scopes[-1] |= {value: self.schedule.copy(held) for value, held in readers.items()}
        return True

    def apart_from(self, buffer: Buffer | None, values: Sequence[Field]) -> list[Field]:
        return [
            self.schedule.copy(x) if any(access.buffer is buffer for access in x.accesses) else x
            for x in values
        ]

    def updated(self, op: lin.PrimitiveOp, base: Field, *others: Field) -> Field:
        schedule, primitive = self.schedule, op.primitive
        if not self.claim(base, op):
            base = schedule.copy(base)
        update, *indices = self.apart_from(base.buffer, others)
        if isinstance(primitive, p.UpdateSlice):
            place = base.slice(primitive.starts, update.shape, primitive.steps)
            self.remember(place)
            self.overwrite(place, update)
            return base
        assert isinstance(primitive, p.Scatter) and base.buffer
        place = scheduling.indexed(schedule, base, indices, update.shape)
        if isinstance(place.expr, Access):
            self.remember(place)
            base.buffer.is_overwritten = True
            schedule.add("scatter", apply("store", place, update), combine=primitive.combine)
        return base

    def remember(self, place: Field) -> None:
        """Of a place in an argument, whose old elements a failed call has to leave there."""
        schedule, access = self.schedule, place.access
        if access.buffer not in self.writable or 0 in place.shape:
            return
        assert access.buffer
        if self.lent and not self.is_worth_logging(access.buffer, place.size, self.turns):
            raise WritesTooMuch(schedule.arguments.index(access.buffer))
        with self.collecting() as save:
            offsets = tuple(schedule.copy(Field(place.shape, x)).expr for x in access.operands)
            place = Field(place.shape, replace(access, operands=offsets))
            body = apply("all", apply("store", place, schedule.copy(place)))
        restore = Step("scatter", body, combine="set") if offsets else Step("map", body)
        self.add(do.Remember(save, restore, is_repeated=bool(self.lent)))

    def is_worth_logging(self, buffer: Buffer, written: Size, turns: int) -> bool:
        typical = self.schedule.typical
        return turns * (typical(written) + _ENTRY_COST) <= typical(buffer.size)

    def may_lend(self, value: Field, loop: Operation, turns: int) -> bool:
        """Whether a loop can carry an argument in the argument's own memory."""
        buffer, arguments = value.buffer, self.schedule.arguments
        if not buffer or buffer not in (arguments[position] for position in self.lendable):
            return False
        if not (self.may_write(value) and self.is_worth_logging(buffer, 1, turns)):
            return False
        used = {x for region in loop.regions for op in ops_in(region) for x in op.operands}
        held = (scope[x] for scope in self.scopes for x in used & scope.keys())
        is_read = any(access.buffer is buffer for x in held for access in x.accesses)
        return not is_read and not self.readers_after(buffer, loop)

    def appended(self, op: Operation, axis: int, first: Field, *others: Field) -> Field | None:
        """A loop's list grows in place, along the axis that is outermost in its buffer."""
        buffer, order = first.buffer, [axis, *(a for a in range(first.rank) if a != axis)]
        if not (buffer and buffer.is_resized and is_dense(first, order) and self.claim(first, op)):
            return None
        parts, start = self.apart_from(buffer, others), first.shape[axis]
        whole = Field.dense(
            buffer, put(first.shape, axis, start + sum(x.shape[axis] for x in parts)), order
        )
        self.add(do.Resize(buffer, whole.size, first.size))
        for part in parts:
            self.overwrite(whole.narrow(axis, start, part.shape[axis]), part)
            start += part.shape[axis]
        return whole


def is_dense(value: Field, order: Sequence[int]) -> bool:
    return (value.access.offset, value.access.strides) == (0, dense_strides(value.shape, order))


def is_same_view(first: Field, second: Field) -> bool:
    if not first.buffer or first.buffer is not second.buffer:
        return False
    return (first.access.offset, first.access.strides) == (
        second.access.offset,
        second.access.strides,
    )


def drop_needless_saves(schedule: Schedule) -> None:
    """A write needs no way back once nothing can fail any more."""

    def may_fail(instruction: Instruction) -> bool:
        if isinstance(instruction, do.Assert | do.AssertFits | do.Resize | do.Remember):
            return True
        if isinstance(instruction, Step) and instruction.failure:
            return True
        buffers = (x for x in instruction.buffers if x.role == "temporary")
        return not all(schedule.is_known_at_entry(buffer.size) for buffer in buffers)

    def visit(block: list[Instruction]) -> bool:
        """From the end backwards. Gives whether it got to the start."""
        for position in reversed(range(len(block))):
            if isinstance(last := block[position], do.Remember) and not last.is_repeated:
                del block[position]
            elif may_fail(last) or not all(map(visit, last.blocks[::-1])):
                return False
        return True

    visit(schedule.steps)
