"""Gives each result of a function memory of its own.

A caller that upstream bufferizes writes to any result in place. It knows which results are
arguments, but not that two are one tensor, or that one is a constant.
"""

from __future__ import annotations

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from verglas.dialects.regions import terminator
from verglas.lowering.linalg.builder import Emitter

_ALLOCATING = (tensor.EmptyOp, tensor.ConcatOp, tensor.PadOp, tensor.FromElementsOp)
_VIEWS = (tensor.CastOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.ExtractSliceOp)


def separate_results(function: func.FuncOp) -> None:
    end, taken = terminator(function.body.block), set[SSAValue]()
    emitter = Emitter(Builder(InsertPoint.before(end)), end.location, {})
    for index, value in enumerate(end.operands):
        if isinstance(value.type, TensorType):
            memory = _memory_of(value)
            if memory in taken or not isinstance(memory.owner, (Block, *_ALLOCATING)):
                end.operands[index] = emitter.copy_of(value)
            taken.add(memory)


def _memory_of(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, Operation):
        if isinstance(op, _VIEWS):
            value = op.operands[0]
        elif isinstance(op, tensor.InsertSliceOp):
            value = op.dest
        elif op.dialect_name() == "linalg" and len(op.results) == 1:
            value = op.operands[-1]
        else:
            break
    return value
