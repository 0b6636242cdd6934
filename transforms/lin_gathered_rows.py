"""Reduces only the rows that are gathered, such as the classes of a detector's best boxes."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import enclosing
from verglas.operators import primitives as p
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size
from verglas.transforms.rewriting import Pattern, insert

_FEW = 4
"""A gather must leave one row in so many, to be worth copying them."""
_MAPS = (p.Elementwise, p.Select, p.Cast)


def _is_few(indices: SSAValue, rows: Size) -> bool:
    """A count that varies must come from a part of one vector of all rows, as with `topk`."""
    count: Size = spec_of(indices).shape[0]
    if isinstance(count, int) and isinstance(rows, int):
        return count * _FEW <= rows
    pending, seen = [indices], {indices}
    while pending:
        if not isinstance(op := pending.pop().owner, lin.PrimitiveOp):
            continue
        if isinstance(op.primitive, p.Slice) and [*spec_of(op.operands[0]).shape] == [rows]:
            return count != rows
        if isinstance(op.primitive, _MAPS):
            fresh = {x for x in op.operands if spec_of(x).shape == (count,)} - seen
            pending, seen = [*pending, *fresh], seen | fresh
    return False


def _row_operands(op: lin.PrimitiveOp) -> list[SSAValue]:
    """Those of which each row of the result needs only that row. Empty if all rows matter."""
    shape = spec_of(op.result).shape
    match op.primitive:
        case p.Reduce(_, axes):
            return [*op.operands] if 0 not in axes else []
        case p.Reshape():
            return [x for x in op.operands if spec_of(x).shape[:1] == shape[:1]]
    if not isinstance(op.primitive, _MAPS) or lin.may_raise(op):
        return []
    shapes = ((x, spec_of(x).shape) for x in op.operands)
    return [x for x, own in shapes if len(own) == len(shape) and own[0] == shape[0]]


def _only_for(gather: lin.PrimitiveOp) -> list[lin.PrimitiveOp]:
    """The ops that work row by row, and for nothing else. Each comes after those that use it."""
    by_row: dict[Operation, list[SSAValue]] = {gather: [gather.operands[0]]}
    steps, pending = [], [gather.operands[0]]
    while pending:
        value = pending.pop()
        if not isinstance(op := value.owner, lin.PrimitiveOp) or op in by_row:
            continue
        is_private = all(value in by_row.get(use.operation, ()) for use in value.uses)
        if is_private and value is not gather.operands[1] and (sources := _row_operands(op)):
            by_row[op] = sources
            steps.append(op)
            pending += sources
    return steps


def _loops_around(op: Operation) -> list[Operation]:
    return [x for x in enclosing(op) if isinstance(x, scf.ForOp | scf.WhileOp)]


class GatheredRows(Pattern[lin.PrimitiveOp]):
    matches = lin.PrimitiveOp

    def rewrite(self, op: lin.PrimitiveOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op.primitive, p.Gather) or len(op.operands) != 2:
            return
        whole, indices = op.operands
        if len(spec_of(indices).shape) != 1 or not _is_few(indices, spec_of(whole).shape[0]):
            return
        steps, loops = _only_for(op), _loops_around(op)
        if not any(isinstance(step.primitive, p.Reduce) for step in steps):
            return  # a map is computed only where it is gathered anyway
        if any(_loops_around(step) != loops for step in steps):
            return
        made: dict[SSAValue, SSAValue] = {}

        def narrowed(value: SSAValue) -> Spec:
            shape, dtype = spec_of(value)
            return Spec((*spec_of(indices).shape, *shape[1:]), dtype)

        def rows_of(value: SSAValue) -> SSAValue:
            if value not in made:
                gather = lin.applying(p.Gather(), [value, indices], narrowed(value))
                made[value] = insert(rewriter, gather, op).result
            return made[value]

        for step in reversed(steps):
            spec, by_row = narrowed(step.result), _row_operands(step)
            operands = [rows_of(x) if x in by_row else x for x in step.operands]
            is_reshape = isinstance(step.primitive, p.Reshape)
            primitive = p.Reshape(spec.shape) if is_reshape else step.primitive
            made[step.result] = insert(rewriter, lin.applying(primitive, operands, spec), op).result
        rewriter.replace(op, [], [made[whole]])
        for step in steps:
            rewriter.erase(step)
