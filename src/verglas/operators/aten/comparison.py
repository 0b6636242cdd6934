"""Elementwise comparisons, logic, and choices between values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import from_parts, imag, magnitude, real
from verglas.operators.aten.numerics import (
    binary,
    isnan,
    maximum,
    minimum,
    require_same_dtype,
    schemas,
    to_floating,
    unary,
)
from verglas.operators.autograd import constant, derivative, following, is_differentiating
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, result_type, where

_PAIR = "Tensor self, Tensor other"
_CLOSE = f"{_PAIR}, float rtol=1e-05, float atol=1e-08, bool equal_nan=False"

for _names, _comparison in {
    "eq": Tensor.__eq__,
    "ne not_equal": Tensor.__ne__,
    "lt less": Tensor.__lt__,
    "le less_equal": Tensor.__le__,
    "gt greater": Tensor.__gt__,
    "ge greater_equal": Tensor.__ge__,
}.items():
    operator(*binary(_names), pointwise=True)(_comparison)

for _names, _function in {
    "bitwise_and __and__": "and",
    "bitwise_or __or__": "or",
    "bitwise_xor __xor__": "xor",
    "bitwise_left_shift __lshift__": "shl",
    "bitwise_right_shift __rshift__": "shr",
}.items():
    operator(*binary(_names, scalar_first=True), pointwise=True)(partial(elementwise, _function))

for _function in ("and", "or", "xor"):
    _logical = partial(elementwise, _function, dtype=dtypes.BOOL)
    operator(*schemas(f"logical_{_function}", _PAIR), pointwise=True)(_logical)

operator(*unary("logical_not"), pointwise=True)(partial(elementwise, "not", dtype=dtypes.BOOL))
operator(*unary("bitwise_not"), pointwise=True)(partial(elementwise, "not"))
operator(*unary("isnan"), pointwise=True)(isnan)
operator(*schemas("maximum max", _PAIR), pointwise=True)(maximum)
operator(*schemas("minimum min", _PAIR), pointwise=True)(minimum)


def _ignoring_nan(choose: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
    dtype = result_type(a, b)
    a, b = cast(a, dtype), cast(b, dtype)
    value = where(isnan(a), b, where(isnan(b), a, choose(a, b)))
    if is_differentiating():  # in a tie, the first gets all
        return following(value, where((value == a) | isnan(b), a, b))
    return value


operator(*schemas("fmax", _PAIR), pointwise=True)(partial(_ignoring_nan, maximum))
operator(*schemas("fmin", _PAIR), pointwise=True)(partial(_ignoring_nan, minimum))


@operator(*unary("isinf"), pointwise=True)
def isinf(x: Tensor) -> Tensor:
    if dtypes.is_complex(x.dtype):
        return isinf(real(x)) | isinf(imag(x))
    return abs(to_floating(x)) == math.inf


@operator(*unary("isfinite"), pointwise=True)
def isfinite(x: Tensor) -> Tensor:
    return ~(isinf(x) | isnan(x))


operator(*unary("isposinf"), pointwise=True)(partial(elementwise, "eq", math.inf))
operator(*unary("isneginf"), pointwise=True)(partial(elementwise, "eq", -math.inf))


@operator(
    "nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor",
    pointwise=True,
)
def nan_to_num(x: Tensor, nan: float | None, high: float | None, low: float | None) -> Tensor:
    if dtypes.is_integral(x.dtype):
        return x
    if dtypes.is_complex(x.dtype):
        return from_parts(*(nan_to_num(part(x), nan, high, low) for part in (real, imag)))
    greatest = float(np.nextafter(np.array(math.inf, x.dtype), np.array(0, x.dtype)))
    result = where(isnan(x), 0 if nan is None else nan, x)
    result = where(x == math.inf, greatest if high is None else high, result)
    return where(x == -math.inf, -greatest if low is None else low, result)


@operator(
    *(
        f"where(Tensor condition, {first} self, {second} other) -> Tensor"
        for first in ("Tensor", "Scalar")
        for second in ("Tensor", "Scalar")
    ),
    pointwise=True,
)
def choose(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    return where(condition != 0 if condition.dtype == dtypes.UINT8 else condition, chosen, other)


@operator(
    *schemas(
        "clamp clip",
        "Tensor self, Scalar? min=None, Scalar? max=None",
        "Tensor self, Tensor? min=None, Tensor? max=None",
    ),
    pointwise=True,
)
def clamp(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    bounds = [bound for bound in (low, high) if bound is not None]
    require(bounds, "clamp needs at least one of min and max")
    dtype = result_type(x, *bounds)
    if is_differentiating() and isinstance(low, Tensor) and high is not None and low.weak is None:
        low = where(low == high, constant(low), low)  # as in torch
    x = x if low is None else clamp_min(cast(x, dtype), cast(low, dtype))
    return x if high is None else clamp_max(cast(x, dtype), cast(high, dtype))


@operator(*binary("clamp_min", "min"), pointwise=True)
@derivative(lambda g, y, x, low: (where(x >= low, g, 0), where(x < low, g, 0)), broadcasts=True)
def clamp_min(x: Tensor, low: Operand) -> Tensor:
    return maximum(x, low)


@operator(*binary("clamp_max", "max"), pointwise=True)
@derivative(lambda g, y, x, high: (where(x <= high, g, 0), where(x > high, g, 0)), broadcasts=True)
def clamp_max(x: Tensor, high: Operand) -> Tensor:
    return minimum(x, high)


@operator("heaviside(Tensor self, Tensor values) -> Tensor", pointwise=True)
def heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    require_same_dtype("heaviside", x, at_zero)
    return where(x == 0, at_zero, cast(x > 0, x.dtype))


@operator(*schemas("isclose", _CLOSE), pointwise=True)
def isclose(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    require_same_dtype("isclose", a, b)
    require(rtol >= 0 and atol >= 0, "rtol and atol must not be negative")
    same = (a == b) | (isnan(a) & isnan(b)) if equal_nan else a == b
    a, b = to_floating(a), to_floating(b)
    error = magnitude(a - b)
    return same | (isfinite(error) & (error <= atol + magnitude(b * rtol)))


@operator(*schemas("allclose", _CLOSE, returns="bool"), native=False)
def allclose(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).reduce("min"))


@operator(f"equal({_PAIR}) -> bool", native=False)
def equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a == b).reduce("min"))
