"""Tracing computes with sizes as 0-d tensors. This turns that back into arithmetic on ints."""

from __future__ import annotations

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense
from verglas.dialects.types import ir_type, type_of
from verglas.operators import dtypes, types
from verglas.operators.schema import Parameter
from verglas.transforms.rewriting import Pattern, constant, insert, replace

_READERS = ("aten::Int", "aten::IntImplicit", "aten::ScalarImplicit")
_ON_INTS = {
    **{f"aten::{name}": f"aten::{name}" for name in ("add", "sub", "mul", "neg", "remainder")},
    "aten::floor_divide": "aten::floordiv",
}
_DEEPEST = 8


class UnwrapTracedInt(Pattern[AtenOp]):
    matches = AtenOp

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name in _READERS and _is_int(op.operands[0], _DEEPEST):
            replace(rewriter, op, [_unwrap(op.operands[0], op, rewriter)])


def _int_operator(op: AtenOp) -> str | None:
    if op.operator_name == "aten::div" and op.keywords == ("rounding_mode",):
        mode, (dividend, divisor) = op.literal("rounding_mode"), op.operands[:2]
        floors = mode == "floor" or (mode == "trunc" and _is_size(dividend) and _is_size(divisor))
        return "aten::floordiv" if floors else None
    return _ON_INTS.get(op.operator_name) if not op.keywords and len(op.operands) < 3 else None


def _constant_int(value: SSAValue) -> int | None:
    literal = script.literal_of(value)
    if isinstance(literal, Dense) and not literal.array.shape:
        return int(literal.array) if literal.array.dtype == dtypes.INT64 else None
    return literal if type(literal) is int else None


def _is_size(value: SSAValue) -> bool:
    """Whether it cannot be negative."""
    op = value.owner
    if isinstance(op, AtenOp) and op.operator_name == "prim::NumToTensor":
        return _is_size(op.operands[0])
    known = _constant_int(value)
    return known >= 0 if known is not None else getattr(op, "operator_name", "") == "aten::size"


def _is_int(value: SSAValue, depth: int) -> bool:
    """Whether it is an int, or a tensor that holds one and that nothing can write."""
    if type_of(value) == types.INT or _constant_int(value) is not None:
        return True
    op = value.owner
    if not isinstance(op, AtenOp) or not depth:
        return False
    for user in (use.operation for use in value.uses):
        if not isinstance(user, AtenOp) or any(p.aliases for p in _declared(user)):
            return False
    if op.operator_name != "prim::NumToTensor" and not _int_operator(op):
        return False
    return all(_is_int(operand, depth - 1) for operand in op.operands[:2])


def _declared(op: AtenOp) -> tuple[Parameter, ...]:
    schema = op.call.operator.schema
    return schema.parameters + schema.results


def _unwrap(value: SSAValue, user: AtenOp, rewriter: PatternRewriter) -> SSAValue:
    if type_of(value) == types.INT:
        return value
    if not isinstance(op := value.owner, AtenOp):
        return constant(rewriter, _constant_int(value), ir_type(types.INT), user)
    operands = [_unwrap(operand, user, rewriter) for operand in op.operands[:2]]
    name = _int_operator(op)
    return insert(rewriter, AtenOp.of(name, operands), user).results[0] if name else operands[0]
