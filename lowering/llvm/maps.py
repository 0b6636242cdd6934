"""The loops of steps that compute each element on its own: maps and scatters."""

from __future__ import annotations

from dataclasses import replace

from verglas.lowering.llvm import loops
from verglas.lowering.llvm.builder import least
from verglas.lowering.llvm.elements import compute, stored_type
from verglas.lowering.llvm.fields import Access, Apply, Field
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.registers import CACHE_LINE, interleaved, prefetch, transposed
from verglas.lowering.llvm.schedule import COMBINERS, Schedule, Step

_WIDEST_TRANSPOSE = 8
_LONGEST_REPEATED = 40
"""The most operations that are written out for each of several vectors."""
_CACHED_BYTES = 1 << 20
_ROWS_AHEAD = 64
_SLICE_REGISTERS = 4


def emit_map(frame: Frame, step: Step) -> None:
    schedule = frame.schedule
    body, _ = loops.simplified(schedule, step)
    if _interleaves(schedule, body):
        _emit_interleaving(frame, body)
        return
    if (across := _crossing_axis(schedule, body)) is not None:
        _emit_transposing(frame, loops.moved(body, [across, body.rank - 1], body.rank))
        return
    axis = min(reversed(range(body.rank)), key=lambda a: loops.cost_along(schedule, body, a))
    lanes = loops.lanes_for(schedule, body, axis, 2 if len(body.accesses) < 8 else 1)
    body = loops.moved(body, [axis], body.rank)
    for (point,) in loops.blocks(frame, body.shape, lanes):
        _prefetch_rows(point, body)
        point.perform(body.expr.operands)


def _prefetch_rows(point: Point, body: Field) -> None:
    """No processor can guess which rows of a large table the next indices name."""
    frame = point.frame
    for access in body.accesses:
        axes = [axis for axis in range(body.rank) if loops.varies_indirectly(access, axis)]
        if not (axes and access.buffer) or axes[-1] == body.rank - 1:
            continue
        if access.buffer.role == "temporary":  # just written, like an image that is resized
            continue
        if frame.schedule.typical(access.buffer.size) * access.dtype.itemsize > _CACHED_BYTES:
            position, axis = list(point.position), axes[-1]
            position[axis] = least(position[axis] + _ROWS_AHEAD, frame.size(body.shape[axis] - 1))
            start = replace(point, position=position, values={}).address(access)
            last = point.lanes * access.dtype.itemsize - 1
            for offset in (*range(0, last, CACHE_LINE), last):
                prefetch(start.at(offset, "i8"))


def _interleaves(schedule: Schedule, body: Field) -> bool:
    """Whether it stores a few planes side by side, as when an image becomes channels-last."""
    if body.rank < 2 or body.shape[-1] not in (2, 3, 4) or len(body.expr.operands) > 1:
        return False
    (effect,), (length, count) = body.expr.operands, body.shape[-2:]
    place = effect.operands[0]
    if not (isinstance(effect, Apply) and effect.function == "store" and isinstance(place, Access)):
        return False
    return (
        place.strides[-2:] == (count, 1)
        and schedule.typical(length) >= schedule.lanes
        and loops.operation_count(body) <= _LONGEST_REPEATED
        and not any(x.operands for x in body.accesses)
        and all(x.strides[-2] in (0, 1) for x in body.accesses if x is not place)
    )


def _emit_interleaving(frame: Frame, body: Field) -> None:
    (place, value), count = body.expr.operands[0].operands, body.shape[-1]
    assert isinstance(place, Access) and isinstance(count, int)
    lanes, element = frame.schedule.lanes, stored_type(place.dtype)
    for (row,) in loops.blocks(frame, body.shape[:-1], lanes):
        points = [replace(row, position=[*row.position, n], values={}) for n in range(count)]
        if row.mask is not None:
            for point in points:
                point.perform(body.expr.operands)
            continue
        planes = [point.value(value).convert("zext", element).splat(lanes) for point in points]
        points[0].address(place).store(interleaved(planes))


def _side(schedule: Schedule) -> int:
    return min(schedule.lanes, _WIDEST_TRANSPOSE)


def _crossing_axis(schedule: Schedule, body: Field) -> int | None:
    """An axis along which some operands are dense, while the result is so along the last."""
    place = body.expr.operands[0].operands[0]
    crossing = [x for x in body.accesses if x.buffer and x.strides[-1] not in (0, 1)]
    if not crossing or place in crossing or len(body.expr.operands) > 1:
        return None
    if any(x.operands for x in body.accesses) or loops.operation_count(body) > _LONGEST_REPEATED:
        return None
    fitting = [
        a for a, n in enumerate(body.shape) if not isinstance(n, int) or n >= _side(schedule)
    ]
    dense = [a for a in fitting if all(x.strides[a] == 1 for x in crossing)]
    return dense[0] if dense and body.rank - 1 in fitting else None


def _emit_transposing(frame: Frame, body: Field) -> None:
    """Load squares of the crossing operands by columns, and turn them in registers."""
    side = _side(frame.schedule)
    for rows in loops.blocks(frame, body.shape, side, side):
        if len(rows) == 1:
            rows[0].perform(body.expr.operands)
            continue
        columns = [
            replace(rows[0], axis=body.rank - 2, shift=[*[0] * (body.rank - 1), column])
            for column in range(side)
        ]
        for access in body.accesses:
            if access.buffer and access.strides[-1] not in (0, 1):
                turned = transposed([column.load(access) for column in columns])
                for row, value in zip(rows, turned, strict=True):
                    row.values[access] = value
        for row in rows:
            row.perform(body.expr.operands)


def _is_whole_vectors(body: Field, lanes: int) -> bool:
    """Whether its last axis divides into such vectors, each a plain load or a scalar."""
    is_plain = (
        x.strides[-1] in (0, 1) and not loops.varies_indirectly(x, -1) for x in body.accesses
    )
    size = body.shape[-1]
    is_short = loops.operation_count(body) <= _LONGEST_REPEATED
    return isinstance(size, int) and size % lanes == 0 and is_short and all(is_plain)


def emit_scatter(frame: Frame, step: Step) -> None:
    """Updates may collide, so they keep their order, and only whole slices move as vectors."""
    body, _ = step.body.collapse(range(step.body.rank))
    body = body if body.rank else body.insert(0, (1,))
    place, update = body.expr.operands[0].operands
    assert isinstance(place, Access)
    is_slice = place.strides[-1] != 0 and not loops.varies_indirectly(place, -1)
    lanes = loops.lanes_for(frame.schedule, body, -1) if is_slice else 1
    if is_slice and _is_whole_vectors(body, lanes * _SLICE_REGISTERS):
        lanes *= _SLICE_REGISTERS
    for (point,) in loops.blocks(frame, body.shape, lanes, overlap=False):
        _prefetch_rows(point, Field(body.shape, update))
        value = point.value(update)
        if step.combine != "set":
            value = compute(COMBINERS[step.combine], place.dtype, point.load(place, False), value)
        point.store(place, value)
