"""Reverse mode on lin: writes each `lin.gradient` in primitives, by the rules of the primitives."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin
from verglas.dialects.regions import blocks_of, enclosing, ops_in
from verglas.errors import ProgramError, UnsupportedError
from verglas.operators.gradients.base import zeros_like
from verglas.operators.primitives.markers import Marker
from verglas.operators.tensor import RECORDER
from verglas.transforms.lin_canonicalize import canonicalize
from verglas.transforms.lin_dead_code import remove_dead_code
from verglas.transforms.lin_differentiate.dependence import Dependence, Depends
from verglas.transforms.lin_differentiate.flows import Flow, condition, masked
from verglas.transforms.lin_differentiate.reverse import Reverse, Usage
from verglas.transforms.lin_differentiate.writing import Writer
from verglas.transforms.rewriting import functions

ACROSS_TURNS = "it differentiates what earlier turns of a loop have computed"


def differentiate(function: func.FuncOp) -> None:
    ops = ops_in(function)
    if not any(isinstance(op, lin.GradientOp) or _is_marker(op) for op in ops):
        return
    writer = Writer(function)
    token = RECORDER.set(writer)
    try:
        with np.errstate(all="ignore"):
            # In order, so that a second derivative finds the first written out.
            for op in (op for op in ops if isinstance(op, lin.GradientOp)):
                _expand(op, function, writer)
    except ProgramError as error:  # such as channels that only the run time divides into groups
        raise UnsupportedError(f"a derivative needs sizes that are not known: {error}") from None
    finally:
        RECORDER.reset(token)
    if typical := writer.typical:
        listed = tuple(typical.get(number, 1) for number in range(max(typical) + 1))
        function.attributes[lin.TYPICAL] = lin.IntsAttr(listed)
    for marker in filter(_is_marker, ops_in(function)):
        Rewriter.replace_op(marker, [], [marker.operands[0]])
    remove_dead_code(function, harmless=writer.written)
    canonicalize(function.body)
    _merge_equal(function.body.block, {})
    remove_dead_code(function)


def _is_marker(op: Operation) -> bool:
    return isinstance(op, lin.PrimitiveOp) and issubclass(op.PRIMITIVE, Marker)


def _expand(op: lin.GradientOp, function: func.FuncOp, writer: Writer) -> None:
    def of_argument(argument: BlockArgument) -> Depends:
        loop = argument.block.parent_op()
        if isinstance(loop, scf.ForOp | scf.WhileOp):
            if not all(loop.is_ancestor(x.owner) for x in op.inputs):
                raise UnsupportedError(f"lin.gradient is not supported where {ACROSS_TURNS}")
        return Depends.NEVER

    writer.op, writer.point = op, InsertPoint.before(op)
    reverse = Reverse(writer, Dependence(set(op.inputs).__contains__, of_argument))
    blocks = {inner.parent for inner in (op, *enclosing(op))}
    ops = [inner for inner in ops_in(function) if inner.parent in blocks]
    reverse.sweep(ops, op.outputs, [Flow(writer.named(seed)) for seed in op.seeds])
    if op.if_unused:
        for x in op.inputs:
            _require_used(writer, Dependence({x}.__contains__, of_argument), ops, op, x)
    results = []
    for x in op.inputs:
        flow = reverse.totals.get(x)
        total = masked(writer, flow) if flow else zeros_like(writer.named(x))
        results.append(writer.matched(writer.value(total), x.type))
    Rewriter.replace_op(op, [], results)


def _require_used(
    writer: Writer, depends: Dependence, ops: list[Operation], op: lin.GradientOp, x: SSAValue
) -> None:
    if max(map(depends, op.outputs)) == Depends.ALWAYS:
        return
    usage = Usage(writer, depends)
    usage.sweep(ops, op.outputs, [Flow(writer.named(seed)) for seed in op.seeds])
    if (flow := usage.totals.get(x)) is None or flow.counts is not None:
        assertion = cf.AssertOp(condition(writer, flow), op.plain("if_unused"))
        assertion.location = op.location
        Rewriter.insert_op(assertion, writer.point)


def _merge_equal(block: Block, seen: dict[Hashable, SSAValue]) -> None:
    """The rules ask for much that the forward code has, and the markers have kept values apart."""
    for op in list(block.ops):
        for inner in blocks_of(op):
            _merge_equal(inner, dict(seen))
        if isinstance(op, lin.ConstantOp):
            key: Hashable = op.value.key
        elif isinstance(op, lin.PrimitiveOp):
            key = (op.primitive, *op.operands)
        elif isinstance(op, lin.MatchOp):
            key = (op.input, op.result.type)
        else:
            continue
        if (first := seen.setdefault(key, op.result)) is not op.result:
            Rewriter.replace_op(op, [], [first])


@dataclass(frozen=True)
class LinDifferentiate(ModulePass):
    """Writes each `lin.gradient` in primitives, through branches and loops, and drops the markers
    `lin.detach`, `lin.watch` and `lin.derived`."""

    name = "lin-differentiate"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(lin.is_lowered, functions(op)):
            differentiate(function)
