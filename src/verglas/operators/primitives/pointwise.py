"""Primitives that compute each element from the same element of their operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType
from verglas.operators.primitives.base import (
    Primitive,
    Spec,
    Typed,
    broadcast_shapes,
    common_dtype,
)


class Function(NamedTuple):
    arity: int
    categories: str
    """Which of bool, integer, float and complex it takes, by initial."""
    evaluate: Callable[..., Any]


def _integer_remainder(a: Array, b: Array) -> Any:
    require(np.all(b), "ZeroDivisionError")
    return np.fmod(a, b)


def _integer_quotient(a: Array, b: Array) -> Any:
    return np.floor_divide(np.subtract(a, _integer_remainder(a, b)), b)


def _multiply_add(a: Array, b: Array, c: Array) -> Any:
    return (np.multiply(a, b, dtype=np.float64) + c).astype(a.dtype)


_ANALYTIC = "exp expm1 log log1p sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
COMPARISONS = ("eq", "ne", "lt", "le")
FUNCTIONS = {
    **{name: Function(1, "fc", getattr(np, name)) for name in _ANALYTIC.split()},
    **{name: Function(1, "f", getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    "round": Function(1, "f", np.rint),  # ties go to even
    "neg": Function(1, "ifc", np.negative),
    "abs": Function(1, "ifc", np.absolute),  # always real
    "conj": Function(1, "c", np.conjugate),
    "not": Function(1, "bi", np.invert),
    "add": Function(2, "bifc", np.add),  # or, for bool
    "sub": Function(2, "ifc", np.subtract),
    "mul": Function(2, "bifc", np.multiply),  # and, for bool
    "div": Function(2, "fc", np.divide),
    "fmod": Function(2, "f", np.fmod),
    "quot": Function(2, "i", _integer_quotient),  # truncates; a zero divisor raises
    "rem": Function(2, "i", _integer_remainder),  # has the dividend's sign; likewise
    "pow": Function(2, "fc", np.power),
    "atan2": Function(2, "f", np.arctan2),
    "copysign": Function(2, "f", np.copysign),
    "fma": Function(3, "f", _multiply_add),  # `a * b + c`, with the product in float64
    "max": Function(2, "bif", np.maximum),  # NaN wins
    "min": Function(2, "bif", np.minimum),
    "and": Function(2, "bi", np.bitwise_and),
    "or": Function(2, "bi", np.bitwise_or),
    "xor": Function(2, "bi", np.bitwise_xor),
    "shl": Function(2, "i", np.left_shift),  # a count outside the width shifts every bit out
    "shr": Function(2, "i", np.right_shift),
    "eq": Function(2, "bifc", np.equal),
    "ne": Function(2, "bifc", np.not_equal),
    "lt": Function(2, "bif", np.less),
    "le": Function(2, "bif", np.less_equal),
}


@dataclass(frozen=True)
class Elementwise(Primitive):
    """Applies a function to operands of one dtype, which broadcast as in numpy."""

    name = "elementwise"
    function: str

    def infer(self, *operands: Typed) -> Spec:
        require(self.function in FUNCTIONS, f"unknown function {self.function!r}")
        arity, categories, _ = FUNCTIONS[self.function]
        require(len(operands) == arity, f"{self.function} takes {arity} operands")
        dtype = common_dtype(*operands)
        if "bifc"[dtypes.category(dtype)] not in categories:
            require(False, f"{self.function} is not defined for {dtype}")
        shape = broadcast_shapes(*(operand.shape for operand in operands))
        dtype = dtypes.real_type(dtype) if self.function == "abs" else dtype
        return Spec(shape, dtypes.BOOL if self.function in COMPARISONS else dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        function = FUNCTIONS[self.function].evaluate
        if self.function in ("max", "min") and not operands[1].shape:
            if len(operands[0].shape) > 2 and math.prod(operands[0].shape) > 4096:
                # numpy vectorizes these for two arrays only, so the bound becomes one.
                return lambda x, bound: function(x, np.full(x.shape[-2:], bound))
        return function


@dataclass(frozen=True)
class Select(Primitive):
    """Takes the second operand where the first is true and the third elsewhere. All broadcast."""

    name = "select"

    def infer(self, *operands: Typed) -> Spec:
        condition, chosen, other = operands
        require(condition.dtype == dtypes.BOOL, "the condition must be a bool tensor")
        return Spec(broadcast_shapes(*(x.shape for x in operands)), common_dtype(chosen, other))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return np.where


@dataclass(frozen=True)
class Cast(Primitive):
    """Converts elements. Floats truncate to integers, and integers wrap."""

    name = "cast"
    dtype: DType

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        return Spec(x.shape, self.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        dtype = self.dtype
        if dtypes.is_complex(operands[0].dtype) and dtypes.category(dtype) in (1, 2):
            return lambda x: x.real.astype(dtype)
        return lambda x: x.astype(dtype)


@dataclass(frozen=True)
class Check(Primitive):
    """Gives the first operand if the second is true everywhere, and raises otherwise."""

    name = "check"
    message: str

    def infer(self, *operands: Typed) -> Spec:
        x, condition = operands
        require(condition.dtype == dtypes.BOOL, "the condition must be a bool tensor")
        return Spec(x.shape, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def check(x: Array, condition: Array) -> Array:
            require(condition.all() if condition.ndim else bool(condition), self.message)
            return x

        return check
