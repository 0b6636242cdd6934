"""Whether a program has quantized tensors that it could hand to its caller."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import is_table
from verglas.dialects.regions import ops_in
from verglas.dialects.types import type_of
from verglas.operators.quantized import holds_quantized


def may_give_quantized(program: ModuleOp) -> bool:
    """The packed weights of a frozen dynamic layer do not count."""
    return any(map(_is_source, ops_in(program)))


def _is_source(op: Operation) -> bool:
    if isinstance(op, AtenOp):
        return op.call.operator.quantized is not None
    if not isinstance(op, script.ConstantOp | script.SlotOp | script.ContainerOp):
        return False
    if is_table(op.value.data) or not holds_quantized(op.value.data):
        return False
    return not isinstance(op, script.ConstantOp) or not _is_only_weights(op)


def _is_only_weights(op: script.ConstantOp) -> bool:
    users = (use.operation for use in op.result.uses)
    return any(part.kind == "tuple" for part in type_of(op.result).parts()) and all(
        isinstance(user, AtenOp) and "quantized" in user.operator_name for user in users
    )
