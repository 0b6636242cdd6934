"""Chooses the vectors of a loop nest, and walks it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verglas.lowering.llvm.builder import Index, Value, least
from verglas.lowering.llvm.elements import is_cheap
from verglas.lowering.llvm.fields import Access, Apply, Field, Sizes, nodes_of
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.products import ceiling, power_of_two
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators.sizes import Size


def operation_count(body: Field) -> int:
    """Roughly how many vector instructions the expression takes."""
    functions = [node.function for node in body.nodes if isinstance(node, Apply)]
    return sum(1 if is_cheap(name) else 16 for name in functions) + len(body.accesses)


def lanes_for(schedule: Schedule, body: Field, axis: int, registers: int = 1) -> int:
    """As many lanes as suit the axis, in up to this many registers."""
    size, lanes = body.shape[axis], schedule.lanes
    if not isinstance(size, int):
        return lanes
    if any(x.strides[axis] not in (0, 1) or x.operands for x in body.accesses):
        registers = 1
    elif all(x.dtype.kind in "iu" and x.dtype.itemsize <= 2 for x in body.nodes):
        lanes *= 2
    while registers > 1 and size % (lanes * registers) and size < 8 * lanes * registers:
        registers //= 2
    return min(lanes * registers, power_of_two(size))


def cost_along(schedule: Schedule, body: Field, axis: int) -> float:
    """Instructions per element, with vectors along this axis."""
    size, lanes = max(schedule.typical(body.shape[axis]), 1), lanes_for(schedule, body, axis)
    scattered = sum(
        x.strides[axis] not in (0, 1, -1) or varies_indirectly(x, axis)
        for x in body.accesses
        if x.buffer
    )
    return (operation_count(body) + scattered * lanes * 1.5) * -(-size // lanes) / size


def varies_indirectly(access: Access, axis: int) -> bool:
    """Whether the computed part of an address changes along an axis."""
    nodes = (node for operand in access.operands for node in nodes_of(operand))
    return any(isinstance(node, Access) and node.strides[axis] != 0 for node in nodes)


def simplified(schedule: Schedule, step: Step) -> tuple[Field, int]:
    """The body with its axes merged and in memory order, and how many are kept: at least one."""
    body, rank = step.body, step.body.rank - step.depth
    first = Field(body.shape, step.effects[0].operands[0])
    body, (kept, _) = body.collapse(schedule.order_of(first, range(rank)), range(rank, body.rank))
    return (body, kept) if kept else (body.insert(0, (1,)), 1)


def moved(body: Field, axes: Sequence[int], end: int) -> Field:
    """The body with some axes moved to just before `end`."""
    others = [axis for axis in range(end) if axis not in axes]
    return body.permute([*others, *axes, *range(end, body.rank)])


def _block_start(number: Index, length: int, size: Size) -> Index:
    """The last block moves back to end with the axis, and so needs no code of its own."""
    if isinstance(size, int) and size % length:
        return least(number * length, size - length)
    return number * length


def blocks(
    frame: Frame, shape: Sizes, lanes: int, rows: int = 1, overlap: bool = True
) -> Iterator[list[Point]]:
    """Loop over a shape, with vectors along the last axis, and several rows of them at a time.

    What a symbolic size leaves over comes one row at a time.
    """
    *outer, size = shape
    code, counts = frame.code, [*outer[:-1], *(ceiling(n, rows) for n in outer[-1:])]

    def block(position: list[Index], start: Index, mask: Value | None) -> Iterator[list[Point]]:
        if rows == 1:
            yield [Point(frame, [*position, start], len(outer), lanes, mask)]
            return
        first = _block_start(position[-1], rows, outer[-1])
        corner = Point(frame, [*position[:-1], first, start], len(outer), lanes, mask)
        shifts = ([*[0] * (len(outer) - 1), row, 0] for row in range(rows))
        together = [replace(corner, shift=shift, values={}) for shift in shifts]
        if mask is None and isinstance(outer[-1], int):
            yield together
            return
        rest, stop = first, least(first + rows, frame.size(outer[-1]))
        if mask is None:
            is_whole = code.index(stop).equals(first + rows)
            with code.when(is_whole):
                yield together
            rest = is_whole.select(stop, first)
        for row in code.range(rest, stop):
            yield [replace(corner, position=[*position[:-1], row, start], values={})]

    if isinstance(size, int) and (overlap or size % lanes == 0):
        for *position, vector in frame.tasks((*counts, ceiling(size, lanes))):
            yield from block(position, _block_start(vector, lanes, size), None)
        return
    for position in frame.tasks(tuple(counts)):
        for start, mask in frame.vectors(size, lanes):
            yield from block(position, start, mask)
