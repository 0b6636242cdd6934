"""Multiplies only the rows that are read, such as a language model's last token."""

from __future__ import annotations

import math

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.transforms.rewriting import Pattern, insert


def _way_to_product(value: SSAValue, columns: int) -> list[lin.PrimitiveOp]:
    """The ops from a value up to its product. Each treats all rows alike, and has one reader."""
    op, (shape, dtype) = value.owner, spec_of(value)
    if not isinstance(op, lin.PrimitiveOp) or not value.has_one_use():
        return []
    if shape[-1:] != (columns,) or not dtypes.is_floating(dtype):  # integers can raise
        return []
    match op.primitive:
        case p.Matmul() if len(spec_of(op.operands[1]).shape) == 2:
            return [op]
        case p.Reshape() | p.Elementwise():
            others = (spec_of(x).shape[:-1] for x in op.operands[1:])
            if all(size == 1 for sizes in others for size in sizes):
                way = _way_to_product(op.operands[0], columns)
                return way and [op, *way]
    return []


class NeededRows(Pattern[lin.PrimitiveOp]):
    matches = lin.PrimitiveOp

    def rewrite(self, op: lin.PrimitiveOp, rewriter: PatternRewriter) -> None:
        def made(primitive: Primitive, shape: Shape, *operands: SSAValue) -> SSAValue:
            spec = Spec(shape, spec_of(operands[0]).dtype)
            return insert(rewriter, lin.applying(primitive, operands, spec), op).result

        def reshaped(value: SSAValue, *shape: int) -> SSAValue:
            return made(p.Reshape(shape), shape, value)

        if not isinstance(part := op.primitive, p.Slice) or len(part.sizes) < 2:
            return
        (*all_rows, columns), rows = spec_of(op.operands[0]).shape, part.sizes[:-1]
        keeps_columns = (part.sizes[-1], part.steps[-1]) == (columns, 1)
        if not (keeps_columns and isinstance(columns, int) and columns):
            return
        if not (way := _way_to_product(op.operands[0], columns)):
            return
        if way[-1].parent is not op.parent:  # one large product beats a small one on each turn
            return
        left, right = way[-1].operands
        terms, count = spec_of(right).shape[0], math.prod(rows)
        kept = p.Slice((*part.starts[:-1], 0), (*rows, terms), part.steps)
        left = made(kept, kept.sizes, reshaped(left, *all_rows, terms))
        value = made(p.Matmul(), (count, columns), reshaped(left, count, terms), right)
        for step in reversed(way):
            if isinstance(step.primitive, p.Elementwise):
                others = (reshaped(x, *spec_of(x).shape[-1:]) for x in step.operands[1:])
                value = made(step.primitive, (count, columns), value, *others)
        rewriter.replace(op, [], [reshaped(value, *part.sizes)])
        for step in way:
            rewriter.erase(step)
