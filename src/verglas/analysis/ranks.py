"""The rank of a tensor, where the code proves it without knowing the inputs."""

from __future__ import annotations

from collections.abc import Container

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense
from verglas.dialects.types import type_of
from verglas.operators import types

_KEEP_RANK = {"aten::linear", "aten::batch_norm", "aten::layer_norm", "aten::dropout"}
_KEEP_RANK |= {f"aten::{kind}{n}d" for kind in ("conv", "max_pool", "avg_pool") for n in (1, 2, 3)}
_LOOKS_BACK = 64


def rank_at(value: SSAValue, user: Operation, reshaped: Container[SSAValue]) -> int | None:
    """The rank that a tensor has whenever control reaches an op that uses it."""
    for _ in range(_LOOKS_BACK):
        if isinstance(literal := script.literal_of(value), Dense):
            return literal.array.ndim
        if value in reshaped:
            return None
        if (checked := _checked_rank(value, user)) is not None:
            return checked
        op = value.owner
        if not isinstance(op, AtenOp) or not op.operands:
            return None
        if any(source not in (i, None) for i, source in enumerate(op.call.sources[:2])):
            return None  # keywords have put its operands in another order
        match op.operator_name:
            case "aten::view" | "aten::reshape":
                return _length(op.operands[1])
            case "aten::flatten" if op.literal("end_dim") == -1:
                # Any other rank would make `start_dim` an error, or give a vector anyway.
                start = op.literal("start_dim")
                return start + 1 if isinstance(start, int) and start >= 0 else None
            case "aten::_convolution" | "aten::convolution":  # these take no unbatched input
                value = op.operands[1]
            case name if name in _KEEP_RANK and (name != "aten::linear" or _has_matrix(op)):
                value = op.operands[0]
            case _ if _is_activation(op):
                value = op.operands[0]
            case _:
                return None
    return None


def _has_matrix(linear: AtenOp) -> bool:
    weight, bias = linear.literal("weight"), linear.literal("bias")
    fits = bias is None or (isinstance(bias, Dense) and bias.array.ndim == 1)
    return isinstance(weight, Dense) and weight.array.ndim == 2 and fits


def _is_activation(op: AtenOp) -> bool:
    tensors = [types.holds_tensors(type_of(operand)) for operand in op.operands]
    return op.operator_name in _ACTIVATIONS and not any(tensors[1:])


_ACTIVATIONS = {
    f"aten::{name}{suffix}"
    for name in ("relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid", "hardtanh")
    for suffix in ("", "_")
}


def _length(sizes: SSAValue) -> int | None:
    if isinstance(literal := script.literal_of(sizes), list):
        return len(literal)
    is_fixed = isinstance(sizes.owner, script.ListOp) and sizes.has_one_use()
    return len(sizes.owner.operands) if is_fixed and isinstance(sizes.owner, Operation) else None


def _users(op: Operation, name: str) -> list[AtenOp]:
    users = (use.operation for result in op.results for use in result.uses)
    return [user for user in users if isinstance(user, AtenOp) and user.operator_name == name]


def _checked_rank(value: SSAValue, user: Operation) -> int | None:
    """From an `if value.dim() != rank: raise` that comes shortly before the user in its block."""
    for use in value.uses:
        if isinstance(dim := use.operation, AtenOp) and dim.operator_name == "aten::dim":
            for test in _users(dim, "aten::ne"):
                rank = script.literal_of(test.operands[1])
                guards = [use.operation for use in test.results[0].uses]
                if type(rank) is int and any(_raises_before(guard, user) for guard in guards):
                    return rank
    return None


def _raises_before(guard: Operation, user: Operation) -> bool:
    if not isinstance(guard, scf.IfOp):
        return False
    following: Operation | None = guard
    for _ in range(_LOOKS_BACK):
        following = following and following.next_op
        if following is user:
            return any(isinstance(op, script.RaiseOp) for op in guard.true_region.ops)
    return False
