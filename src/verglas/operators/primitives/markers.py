"""Primitives that give their first operand as it is, and tell reverse mode something about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from verglas.operators.dtypes import Array
from verglas.operators.primitives.base import Primitive, Shape, Spec, Typed


@dataclass(frozen=True)
class Marker(Primitive):
    def infer(self, *operands: Typed) -> Spec:
        return Spec(operands[0].shape, operands[0].dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return lambda x, *_: x


@dataclass(frozen=True)
class Detach(Marker):
    """The operand, as a constant for all derivatives."""

    name = "detach"


@dataclass(frozen=True)
class Watch(Marker):
    """The operand, as a variable to differentiate by. The number tells it from equal values."""

    name = "watch"
    number: int


@dataclass(frozen=True)
class Derived(Marker):
    """The first operand, as a function of the others whose derivative is an operator's own rule."""

    name = "derived"
    rule: str
    axes: Shape
