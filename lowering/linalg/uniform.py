"""Tensors whose elements are all the same.

If a reduction has no other input, IREE 3.14 folds the fill into it and then leaves out its loops.
So `torch.full([4, 3], v).sum()` would be `v`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import IntegerAttr, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects.regions import blocks_of, terminator
from verglas.lowering.linalg.arithmetic import compute
from verglas.lowering.linalg.builder import Value
from verglas.lowering.linalg.ordering import OrderingEmitter
from verglas.operators import dtypes


def may_be_uniform(values: Iterable[SSAValue]) -> bool:
    """False as soon as any is seen to come from an argument, a weight, a count or a loop."""
    pending, seen = [*values], set[SSAValue]()
    while pending:
        if (value := pending.pop()) not in seen and isinstance(value.type, TensorType):
            if (sources := _sources(value)) is None:
                return False
            seen.add(value)
            pending += sources
    return True


def _sources(value: SSAValue) -> Sequence[SSAValue] | None:
    match op := value.owner:
        case Block() | arith.ConstantOp() | scf.ForOp() | scf.WhileOp():
            return None
        case scf.IfOp():
            return [terminator(arm).operands[op.results.index(value)] for arm in blocks_of(op)]
        case linalg.GenericOp() if _may_ignore_its_inputs(op):
            return ()
        case linalg.GenericOp():
            # What is gathered from a fill is the same whatever the indices are.
            tables = [x.tensor for x in op.body.walk() if isinstance(x, tensor.ExtractOp)]
            counts = any(isinstance(x, linalg.IndexOp) for x in op.body.ops)
            return tables or (None if counts else op.inputs)
    return op.operands


def _may_ignore_its_inputs(op: linalg.GenericOp) -> bool:
    """As `ids * 0` and `mask | ones` do, or a choice whose condition is a fill."""
    body = op.body.block
    last = terminator(body).operands[0].owner
    if not isinstance(last, arith.SelectOp | arith.MuliOp | arith.AndIOp | arith.OrIOp):
        return False
    deciding = last.operands[:1] if isinstance(last, arith.SelectOp) else last.operands
    given = dict(zip(body.args, op.inputs, strict=False))
    return any(
        may_be_uniform([given[x]]) if x in given else _absorbs(x.owner)  # type: ignore[index]
        for x in deciding
    )


def _absorbs(op: Operation | Block) -> bool:
    """Whether it is a constant with no bit set, or with all."""
    is_integer = isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr)
    return is_integer and op.value.value.data in (0, -1)  # type: ignore[union-attr]


def disguised(emitter: OrderingEmitter, x: Value) -> Value:
    """The same elements, from a loop that negates them twice. Nothing is fused with a loop."""
    negated = partial(compute, emitter, "neg" if dtypes.is_floating(x.dtype) else "not", x.dtype)

    def turn(_: SSAValue, carried: Value) -> Value:
        return emitter.pointwise(x.spec, [carried], negated)

    return emitter.repeated(emitter.constant(2), x, turn)
