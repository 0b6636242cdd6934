"""Gradients that only some calls have.

Zeros cannot stand for "no gradient": on the way back through a `sqrt` that only an untaken arm
uses, they would turn into NaN. So such a gradient comes with the condition under which it counts.
"""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import Block, SSAValue

from verglas.operators.gradients.base import zeros_like
from verglas.operators.tensor import Tensor
from verglas.transforms.lin_differentiate.writing import Writer


class Flow(NamedTuple):
    gradient: Tensor
    counts: SSAValue | None = None
    """An i1, or None for always."""
    is_masked: bool = True
    """Whether it is zero when it does not count."""


def condition(writer: Writer, flow: Flow | None) -> SSAValue:
    if flow is not None and flow.counts is not None:
        return flow.counts
    return writer.emit(arith.ConstantOp(IntegerAttr(int(flow is not None), i1))).result


def masked(writer: Writer, flow: Flow) -> Tensor:
    """By a branch and not a select, so that a second derivative leaves out the same."""
    if flow.counts is None or flow.is_masked:
        return flow.gradient
    arms = [Block(), Block()]
    for arm, x in zip(arms, (flow.gradient, zeros_like(flow.gradient)), strict=True):
        with writer.inside(arm):
            end = writer.emit(scf.YieldOp(writer.value(x)))
    choice = scf.IfOp(flow.counts, end.operand_types, arms[:1], arms[1:])
    return writer.tensor(writer.emit(choice).results[0])


def added(writer: Writer, first: Flow, second: Flow) -> Flow:
    shape = first.gradient.shape
    if first.counts is second.counts:
        total = first.gradient + writer.shaped(second.gradient, shape)
        return Flow(total, first.counts, first.is_masked and second.is_masked)
    total = masked(writer, first) + writer.shaped(masked(writer, second), shape)
    if first.counts is None or second.counts is None:
        return Flow(total)
    return Flow(total, writer.emit(arith.OrIOp(first.counts, second.counts)).result)
