"""The table of rules, and what is done alike for all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from verglas.errors import UnsupportedError
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import DType
from verglas.operators.primitives import Primitive, Shape
from verglas.operators.symbolic import known
from verglas.operators.tensor import Tensor, cast, elementwise, full

P = TypeVar("P", bound=Primitive)


@dataclass
class Step(Generic[P]):
    """One application of a primitive, on the way back."""

    primitive: P
    operands: Sequence[Tensor]
    result: Tensor
    gradient: Tensor
    """Of the result. For complex numbers it is torch's: the conjugate Wirtinger derivative."""


Rule = Callable[[Step[Any], int], Tensor | None]
"""The gradient of the operand at a position, or None for zero. It may still be broadcast."""

RULES: dict[type[Primitive], Rule] = {}


def rule(*kinds: type[Primitive]) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


def carriers(primitive: Primitive, count: int, dtype: DType) -> range:
    """The positions of the operands from which a derivative passes to a result of this dtype."""
    if dtypes.is_integral(dtype) or isinstance(primitive, p.Detach):
        return range(0)
    return range(isinstance(primitive, p.Derived), count)


def pull_back(step: Step[Any], positions: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
    """The gradients of these operands that are not zero, each of its operand's type."""
    if (found := RULES.get(type(step.primitive))) is None:
        raise UnsupportedError(f"the derivative of {step.primitive.name} is not supported")
    for position in positions:
        if (gradient := found(step, position)) is not None:
            x = step.operands[position]
            yield position, cast(summed_to(gradient, x.shape), x.dtype)


def summed_to(x: Tensor, shape: Shape) -> Tensor:
    """Undoes a broadcast."""
    x = x.expand(p.broadcast_shapes(x.shape, shape))
    added = x.ndim - len(shape)
    stretched = (
        axis
        for axis, size in enumerate(shape, added)
        if known(size == 1) and not known(x.shape[axis] == 1)
    )
    axes = [*range(added), *stretched]
    return x.reduce("sum", axes).reshape(shape) if axes else x


def zeros_like(x: Tensor) -> Tensor:
    return full(x.shape, 0, x.dtype)


def conjugate(x: Tensor) -> Tensor:
    return elementwise("conj", x) if dtypes.is_complex(x.dtype) else x
