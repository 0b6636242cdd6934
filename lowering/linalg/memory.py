"""Which tensors share memory, once another compiler has made them buffers."""

from __future__ import annotations

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from verglas.analysis.graphs import reachable
from verglas.dialects.regions import captured, terminator
from verglas.lowering.linalg.builder import Emitter

_ALLOCATING = (tensor.EmptyOp, tensor.ConcatOp, tensor.PadOp, tensor.FromElementsOp)
VIEWS = (tensor.CastOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.ExtractSliceOp)


def separate_results(function: func.FuncOp) -> None:
    """A caller that upstream bufferizes writes to any result in place. It knows which results are
    arguments, but not that two are one tensor, or that one is a constant."""
    end, taken = terminator(function.body.block), set[SSAValue]()
    emitter = Emitter(Builder(InsertPoint.before(end)), end.location, {})
    for index, value in enumerate(end.operands):
        if isinstance(value.type, TensorType):
            memory = _memory_of(value)
            if memory in taken or not isinstance(memory.owner, (Block, *_ALLOCATING)):
                end.operands[index] = emitter.copy_of(value)
            taken.add(memory)


def is_allocated(value: SSAValue) -> bool:
    """Whether its memory is new, and so not that of an argument or of a region's result."""
    return isinstance(_memory_of(value).owner, _ALLOCATING)


def lies_in(value: SSAValue, target: SSAValue) -> bool:
    """Whether it is the target, or an insertion that bufferization makes there in place, as
    nothing later needs the old elements."""
    if value is target:
        return True
    op = value.owner
    if not isinstance(op, tensor.InsertSliceOp) or op.dest is not target or op.source is target:
        return False
    others = (use.operation for use in target.uses if use.operation is not op)
    return all(isinstance(x, tensor.ExtractSliceOp) and x.is_before_in_block(op) for x in others)


def may_read(value: SSAValue, target: SSAValue) -> bool:
    """Whether a kernel that computes a value could read the target's memory, once ops are fused.

    A kernel holds no branch or loop, and at most one product or window.
    """
    memory = _memory_of(target)

    def inputs(node: tuple[SSAValue, bool]) -> list[tuple[SSAValue, bool]]:
        op, has_product = node[0].owner, node[1]
        if not isinstance(op, Operation) or op.dialect_name() not in ("linalg", "tensor"):
            return []
        is_product = op.dialect_name() == "linalg" and not isinstance(op, linalg.GenericOp)
        if is_product and has_product:
            return []
        return [(operand, has_product or is_product) for operand in captured(op)]

    return any(found is memory for found, _ in reachable([(value, False)], inputs))


def _memory_of(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, Operation):
        if isinstance(op, VIEWS):
            value = op.operands[0]
        elif isinstance(op, tensor.InsertSliceOp):
            value = op.dest
        elif op.dialect_name() == "linalg" and len(op.results) == 1:
            value = op.operands[-1]
        else:
            break
    return value
