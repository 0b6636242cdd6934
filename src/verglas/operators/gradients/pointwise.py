"""Rules for the primitives that work element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.gradients.base import Step, conjugate, rule
from verglas.operators.tensor import Tensor, cast, elementwise, where

_sqrt, _sin, _cos = (partial(elementwise, name) for name in ("sqrt", "sin", "cos"))
STEPS = ("floor", "ceil", "trunc", "round")


def _direction(x: Tensor, length: Tensor) -> Tensor:
    if dtypes.is_complex(x.dtype):
        return x / where(length == 0, 1, length)
    return cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


def _by_base(g: Tensor, _: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    return where(exponent == 0, 0, g * (exponent * elementwise("pow", base, exponent - 1)))


def _by_exponent(g: Tensor, y: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    is_flat = (base == 0) & (cast(exponent, dtypes.real_type(y.dtype)) >= 0)
    return g * where(is_flat, 0, y * elementwise("log", base))


def _to_winner(g: Tensor, ours: Tensor, theirs: Tensor, loses: Tensor) -> Tensor:
    return where(loses, 0, where(ours == theirs, g * 0.5, g))


def _over_radius(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    square = a * a + b * b
    return where(square == 0, 0, x / square)


PARTIALS: dict[str, tuple[Callable[..., Tensor | None], ...]] = {
    "exp": (lambda g, y, x: g * y,),
    "expm1": (lambda g, y, x: g * (y + 1),),
    "log": (lambda g, y, x: g / x,),
    "log1p": (lambda g, y, x: g / (x + 1),),
    "sqrt": (lambda g, y, x: g / (y * 2),),
    "sin": (lambda g, y, x: g * _cos(x),),
    "cos": (lambda g, y, x: g * -_sin(x),),
    "tan": (lambda g, y, x: g * (1 + y * y),),
    "asin": (lambda g, y, x: g / _sqrt(1 - x * x),),
    "acos": (lambda g, y, x: -g / _sqrt(1 - x * x),),
    "atan": (lambda g, y, x: g / (1 + x * x),),
    "sinh": (lambda g, y, x: g * elementwise("cosh", x),),
    "cosh": (lambda g, y, x: g * elementwise("sinh", x),),
    "tanh": (lambda g, y, x: g * (1 - y * y),),
    "asinh": (lambda g, y, x: g / _sqrt(x * x + 1),),
    "acosh": (lambda g, y, x: g / (_sqrt(x + 1) * _sqrt(x - 1)),),
    "atanh": (lambda g, y, x: g / (1 - x * x),),
    **dict.fromkeys(STEPS, (lambda g, y, x: None,)),
    "neg": (lambda g, y, x: -g,),
    "abs": (lambda g, y, x: g * _direction(x, y),),
    "conj": (lambda g, y, x: conjugate(g),),
    "add": (lambda g, y, a, b: g, lambda g, y, a, b: g),
    "sub": (lambda g, y, a, b: g, lambda g, y, a, b: -g),
    "mul": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "div": (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * (y / b)),
    "fma": (lambda g, y, a, b, c: g * b, lambda g, y, a, b, c: g * a, lambda g, *_: g),
    "fmod": (lambda g, y, a, b: g, lambda g, y, a, b: -g * elementwise("trunc", a / b)),
    "pow": (_by_base, _by_exponent),
    "atan2": (
        lambda g, y, a, b: g * _over_radius(b, a, b),
        lambda g, y, a, b: g * _over_radius(-a, a, b),
    ),
    "copysign": (lambda g, y, a, b: g * where(a == 0, 0, y / a), lambda g, y, a, b: None),
    "max": (
        lambda g, y, a, b: _to_winner(g, a, b, a < b),
        lambda g, y, a, b: _to_winner(g, b, a, b < a),
    ),
    "min": (
        lambda g, y, a, b: _to_winner(g, a, b, a > b),
        lambda g, y, a, b: _to_winner(g, b, a, b > a),
    ),
}
"""For each operand: its gradient, from the result's, the result and the operands."""


@rule(p.Elementwise)
def function(step: Step[p.Elementwise], position: int) -> Tensor | None:
    name, g = step.primitive.function, step.gradient
    # A holomorphic function multiplies by the conjugate of its derivative.
    turn = conjugate if name not in ("abs", "conj", "add", "sub", "neg") else lambda x: x
    found = PARTIALS[name][position](turn(g), step.result, *step.operands)
    return None if found is None else turn(found)


@rule(p.Select)
def select(step: Step[p.Select], position: int) -> Tensor:
    condition, g = step.operands[0], step.gradient
    return where(condition, g, 0) if position == 1 else where(condition, 0, g)


@rule(p.Cast)
def converted(step: Step[p.Cast], _: int) -> Tensor:
    return step.gradient
