"""Vector loops for maps, scatters, reductions and scans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verglas.lowering.llvm.builder import Index, Value, Variable, least
from verglas.lowering.llvm.elements import compute, is_cheap
from verglas.lowering.llvm.fields import Access, Apply, Field, nodes_of, put
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.schedule import COMBINERS, Schedule, Step
from verglas.operators.primitives.reduction import identity
from verglas.operators.sizes import Size


def operation_count(body: Field) -> int:
    """Roughly how many vector instructions the expression takes."""
    functions = [node.function for node in body.nodes if isinstance(node, Apply)]
    return sum(1 if is_cheap(name) else 16 for name in functions) + len(body.accesses)


def _power_of_two(limit: int) -> int:
    return 1 << max(limit, 1).bit_length() - 1


def _lanes(schedule: Schedule, body: Field, axis: int, registers: int) -> int:
    """As many lanes as suit the axis, in up to this many registers."""
    size, lanes = body.shape[axis], schedule.lanes
    if not isinstance(size, int):
        return lanes
    if any(x.strides[axis] not in (0, 1) or x.operands for x in body.accesses):
        registers = 1
    while registers > 1 and size % (lanes * registers) and size < 8 * lanes * registers:
        registers //= 2
    return min(lanes * registers, _power_of_two(size))


def _vector_axis(schedule: Schedule, body: Field, axes: Sequence[int]) -> int:
    operations = operation_count(body)

    def cost(axis: int) -> float:
        size = max(schedule.typical(body.shape[axis]), 1)
        lanes = _lanes(schedule, body, axis, 1)
        strided = sum(x.strides[axis] not in (0, 1, -1) for x in body.accesses if x.buffer)
        return (operations + strided * lanes * 1.5) * -(-size // lanes) / size

    return min(reversed(axes), key=cost)


def _points(
    frame: Frame, shape: Sequence[Size], lanes: int, overlap: bool = True
) -> Iterator[Point]:
    """Loop over a shape, with vectors along the last axis."""
    *outer, size = shape
    if isinstance(size, int) and (overlap or size % lanes == 0):
        # The last vector moves back to end with the axis, and so needs no code of its own.
        for *position, vector in frame.tasks((*outer, -(-size // lanes))):
            start = least(vector * lanes, size - lanes) if size % lanes else vector * lanes
            yield Point(frame, [*position, start], len(outer), lanes)
        return
    for position in frame.tasks(tuple(outer)):
        for start, mask in frame.vectors(size, lanes):
            yield Point(frame, [*position, start], len(outer), lanes, mask)


def _simplified(schedule: Schedule, step: Step) -> tuple[Field, int]:
    """The body with its axes merged and in memory order, and how many are kept: at least one."""
    body, rank = step.body, step.body.rank - step.depth
    first = Field(body.shape, step.effects[0].operands[0])
    body, (kept, _) = body.collapse(schedule.order_of(first, range(rank)), range(rank, body.rank))
    return (body, kept) if kept else (body.insert(0, (1,)), 1)


def _moved(body: Field, axis: int, end: int) -> Field:
    """The body with an axis moved to just before `end`."""
    return body.permute([*range(axis), *range(axis + 1, end), axis, *range(end, body.rank)])


def emit_map(frame: Frame, step: Step) -> None:
    schedule = frame.schedule
    body, _ = _simplified(schedule, step)
    body = _moved(body, _vector_axis(schedule, body, range(body.rank)), body.rank)
    lanes = _lanes(schedule, body, body.rank - 1, 2 if len(body.accesses) < 8 else 1)
    repeats = _jam_count(body)
    shape = (
        put(body.shape, -2 % body.rank, body.shape[-2] // repeats) if repeats > 1 else body.shape
    )
    for point in _points(frame, shape, lanes):
        if repeats == 1:
            point.perform(body.expr.operands)
            continue
        *outer, row, column = point.position
        for i in range(repeats):
            shift = [*[0] * len(outer), i, 0]
            neighbour = replace(
                point, position=[*outer, row * repeats, column], shift=shift, values={}
            )
            neighbour.perform(body.expr.operands)


def _jam_count(body: Field) -> int:
    """How many neighbours of a stencil to compute together, since they share loads."""
    if body.rank < 2 or len(body.expr.operands) > 1 or not isinstance(size := body.shape[-2], int):
        return 1
    places = {(x.buffer, x.offset) for x in body.accesses}
    shared = sum((x.buffer, x.offset + x.strides[-2]) in places for x in body.accesses)
    if shared < 6:
        return 1
    fitting = [n for n in (4, 3, 2, 7) if size % n == 0 and n * len(body.nodes) < 400]
    return fitting[0] if fitting else 1


def emit_scatter(frame: Frame, step: Step) -> None:
    """Updates may collide, so they keep their order, and only whole slices move as vectors."""
    body, _ = step.body.collapse(range(step.body.rank))
    body = body if body.rank else body.insert(0, (1,))
    place, update = body.expr.operands[0].operands
    assert isinstance(place, Access)
    indices = [x for x in nodes_of(place.operands[0]) if isinstance(x, Access)]
    is_slice = place.strides[-1] != 0 and all(x.strides[-1] == 0 for x in indices)
    lanes = _lanes(frame.schedule, body, body.rank - 1, 1) if is_slice else 1
    for point in _points(frame, body.shape, lanes, overlap=False):
        value = point.value(update)
        if step.combine != "set":
            value = compute(COMBINERS[step.combine], place.dtype, point.load(place, False), value)
        point.store(place, value)


class _Total:
    """A running reduction."""

    def __init__(self, frame: Frame, step: Step, lanes: int) -> None:
        self.expr, self.function = step.total, COMBINERS[step.combine]
        start = frame.literal(identity(step.combine, self.expr.dtype), self.expr.dtype)
        self.variable: Variable = frame.code.variable(start.splat(lanes))

    def include(self, point: Point) -> None:
        old = self.variable.get()
        new = compute(self.function, self.expr.dtype, old, point.value(self.expr.operands[0]))
        self.variable.set(new if point.mask is None else point.mask.select(new, old))

    def across_lanes(self) -> Value:
        value = self.variable.get()
        while half := value.lanes // 2:
            halves = value.shuffle(range(half)), value.shuffle(range(half, 2 * half))
            value = compute(self.function, self.expr.dtype, *halves)
        return value


def emit_reduction(frame: Frame, step: Step) -> None:
    """A reduction, or a scan, which stores the total after every term."""
    schedule, scans = frame.schedule, step.kind == "scan"
    body, kept = _simplified(schedule, step)
    terms = Field(body.shape, replace(step, body=body).total)
    axis = _vector_axis(schedule, terms, range(kept if scans else body.rank))
    lanes = _lanes(schedule, terms, axis, 4 if operation_count(terms) < 24 else 1)
    step = replace(step, body=_moved(body, axis, kept if axis < kept else body.rank))
    shape = step.body.shape
    if axis >= kept:
        _reduce_along_vectors(frame, step, kept, lanes)
        return
    for point in _points(frame, shape[:kept], lanes):
        total = _Total(frame, step, lanes)

        def at(inner: Sequence[Index], point: Point = point) -> Point:
            return replace(point, position=[*point.position, *inner], values={})

        for inner in frame.code.nest(frame.sizes(shape[kept:])):
            total.include(at(inner))
            if scans:
                _finish(at(inner), step, total.variable.get())
        if not scans:
            _finish(at([0] * (len(shape) - kept)), step, total.variable.get())


def _reduce_along_vectors(frame: Frame, step: Step, kept: int, lanes: int) -> None:
    shape = step.body.shape
    for outer in frame.tasks(shape[:kept]):
        total = _Total(frame, step, lanes)
        for inner in frame.code.nest(frame.sizes(shape[kept:-1])):
            for start, mask in frame.vectors(shape[-1], lanes):
                total.include(Point(frame, [*outer, *inner, start], len(shape) - 1, lanes, mask))
        _finish(Point(frame, [*outer, *[0] * (len(shape) - kept)]), step, total.across_lanes())


def _finish(point: Point, step: Step, total: Value) -> None:
    point.values[step.total] = total
    point.perform(step.effects)
