"""The loops of reductions and scans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from verglas.lowering.llvm import loops
from verglas.lowering.llvm.builder import Index
from verglas.lowering.llvm.elements import compute
from verglas.lowering.llvm.fields import Apply, Field, product
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.schedule import COMBINERS, Schedule, Step
from verglas.operators.dtypes import FLOAT32, FLOAT64
from verglas.operators.primitives.reduction import identity

_CHAINS, _FEW_OPERATIONS = 4, 24
"""With few operations for each term, one running total would wait for itself."""
_WIDEST_WINDOW = 9
_STENCIL_ROWS = range(2, 9)
_SYMBOLIC_STENCIL_ROWS = 4


class _Total:
    """A running reduction."""

    def __init__(self, frame: Frame, step: Step, lanes: int) -> None:
        self.step, self.expr, self.function = step, step.total, COMBINERS[step.combine]
        start = frame.literal(identity(step.combine, self.expr.dtype), self.expr.dtype)
        self.variable = frame.code.variable(start.splat(lanes))

    def include(self, point: Point) -> None:
        old, (term,) = self.variable.get(), self.expr.operands
        is_product = isinstance(term, Apply) and term.function == "mul"
        if is_product and self.function == "add" and term.dtype in (FLOAT32, FLOAT64):
            new = compute("multiply_add", term.dtype, *map(point.value, term.operands), old)
        else:
            new = compute(self.function, term.dtype, old, point.value(term))
        self.variable.set(new if point.mask is None else point.mask.select(new, old))

    def finish(self, point: Point) -> None:
        """Perform the step's effects, after combining lanes until the point has as many."""
        value = self.variable.get()
        while (half := value.lanes // 2) >= point.lanes:
            halves = value.shuffle(range(half)), value.shuffle(range(half, 2 * half))
            value = compute(self.function, self.expr.dtype, *halves)
        point.values[self.expr] = value
        point.perform(self.step.effects)


def emit_reduction(frame: Frame, step: Step) -> None:
    """A reduction, or a scan, which stores the total after every term."""
    schedule = frame.schedule
    body, kept = loops.simplified(schedule, step)
    terms = Field(body.shape, replace(step, body=body).total)
    combining_lanes = 12 / max(schedule.typical(product(body.shape[kept:])), 1)
    axis = min(
        reversed(range(kept if step.kind == "scan" else body.rank)),
        key=lambda a: loops.cost_along(schedule, terms, a) + (a >= kept) * combining_lanes,
    )
    is_quick = loops.operation_count(terms) < _FEW_OPERATIONS
    lanes = loops.lanes_for(schedule, terms, axis, _CHAINS if is_quick else 1)
    if axis >= kept and _is_long_and_plain(schedule, terms, axis):
        lanes = _CHAINS * schedule.lanes
    step = replace(step, body=loops.moved(body, [axis], kept if axis < kept else body.rank))
    if axis >= kept:
        _along_vectors(frame, step, kept, lanes)
    elif (rows := _stencil_rows(step, kept)) > 1:
        _across_vectors(frame, step, kept, min(lanes, schedule.lanes), rows)
    else:
        _across_vectors(frame, step, kept, lanes, 1)


def _is_long_and_plain(schedule: Schedule, terms: Field, axis: int) -> bool:
    """Of an axis whose size varies: whether several chains are worth their wider last vector."""
    size = terms.shape[axis]
    return (
        not isinstance(size, int)
        and schedule.typical(size) >= 16 * _CHAINS * schedule.lanes
        and loops.operation_count(terms) < _FEW_OPERATIONS
        and all(x.strides[axis] == 1 and x.dtype.itemsize >= 4 for x in terms.accesses)
    )


def _along_vectors(frame: Frame, step: Step, kept: int, lanes: int) -> None:
    shape = step.body.shape
    for outer in frame.tasks(shape[:kept]):
        total = _Total(frame, step, lanes)
        for inner in frame.code.nest(frame.sizes(shape[kept:-1])):
            for start, mask in frame.vectors(shape[-1], lanes):
                total.include(Point(frame, [*outer, *inner, start], len(shape) - 1, lanes, mask))
        total.finish(Point(frame, [*outer, *[0] * (len(shape) - kept)]))


def _stencil_rows(step: Step, kept: int) -> int:
    """How many neighbouring windows to reduce together, since they share weights and inputs."""
    shape = step.body.shape
    if step.kind == "scan" or not 2 <= kept < len(shape):
        return 1
    count, taps, terms = shape[kept - 2], shape[-1], Field(shape, step.total)
    if not (isinstance(taps, int) and taps <= _WIDEST_WINDOW):
        return 1
    nodes = [x for x in terms.nodes if not (isinstance(x, Apply) and x.function == "cast")]
    if len(nodes) > 4 or any(x.strides[kept - 1] not in (0, 1) for x in terms.accesses):
        return 1
    if not isinstance(count, int):
        return _SYMBOLIC_STENCIL_ROWS
    fitting = [rows for rows in _STENCIL_ROWS if rows <= count]
    return min(fitting, key=lambda rows: -(-count // rows) * max(rows + 1, 7), default=1)


def _across_vectors(frame: Frame, step: Step, kept: int, lanes: int, rows: int) -> None:
    """Each lane has a result of its own. For a stencil, the last axis of terms is unrolled."""
    inner_shape = frame.sizes(step.body.shape[kept:])
    taps = inner_shape.pop() if rows > 1 else 1
    assert isinstance(taps, int)

    def at(point: Point, inner: Sequence[Index], tap: int = 0) -> Point:
        if rows == 1:
            return replace(point, position=[*point.position, *inner], values={})
        shift = [*(point.shift or [0] * kept), *[0] * len(inner), tap]
        return replace(point, position=[*point.position, *inner, 0], shift=shift, values={})

    for points in loops.blocks(frame, step.body.shape[:kept], lanes, rows):
        # In the order of the inputs, each of which can then leave its register soon.
        order = sorted(((row, tap) for row in range(len(points)) for tap in range(taps)), key=sum)
        totals = [_Total(frame, step, lanes) for _ in points]
        for inner in frame.code.nest(inner_shape):
            for row, tap in order:
                totals[row].include(at(points[row], inner, tap))
            if step.kind == "scan":
                totals[0].finish(at(points[0], inner))
        if step.kind != "scan":
            for total, point in zip(totals, points, strict=True):
                total.finish(at(point, [0] * len(inner_shape)))
