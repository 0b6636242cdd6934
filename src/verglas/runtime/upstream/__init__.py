"""Runs upstream MLIR ops on numpy. Tensors are arrays that nothing writes to.

Importing this module is cheap, as most programs have no such op.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation

_DIALECTS = ("affine", "arith", "builtin", "linalg", "math", "ml_program", "tensor")


def is_upstream(op: Operation) -> bool:
    return op.dialect_name() in _DIALECTS


def has_tensor_signature(function: func.FuncOp) -> bool:
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return any(isinstance(type_, TensorType) for type_ in types)


def runner(op: Operation) -> Callable[..., Any]:
    """A function of the values that the op captures. Several results come back as a sequence."""
    from verglas.runtime.upstream.operations import runner

    return runner(op)


def at_boundary(function: func.FuncOp, run: Callable[..., Any]) -> Callable[..., Any]:
    """Checks arrays against the function's types, and gives results that the caller owns."""
    from verglas.runtime.upstream.operations import at_boundary

    return at_boundary(function, run)
