"""Elementwise sums, products, quotients and powers."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.complex_numbers import magnitude
from verglas.operators.aten.numerics import (
    binary,
    bit_length,
    checked,
    double_type,
    maximum,
    neutral_zero,
    schemas,
    sqrt,
    unary,
    widened,
)
from verglas.operators.autograd import flat
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import like_input
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    cast,
    elementwise,
    floating,
    floating_type,
    full,
    repeat,
    result_type,
    where,
)

_SCALED = (
    "Tensor self, Tensor other, *, Scalar alpha=1",
    "Tensor self, Scalar other, Scalar alpha=1",
)
_ROUNDED = [f"Tensor self, {kind} other, *, str? rounding_mode" for kind in ("Tensor", "Scalar")]
_TERNARY = "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1"


def scaled(x: Tensor, factor: Operand) -> Tensor:
    """`x` times a number converted to its dtype. A factor of 1 costs nothing."""
    return x if not isinstance(factor, Tensor) and factor == 1 else x * cast(factor, x.dtype)


def _combine(function: str, a: Operand, b: Operand, alpha: Operand) -> Tensor:
    dtype = result_type(a, b)
    fits = dtypes.category(result_type(alpha)) <= max(dtypes.category(dtype), 1)
    require(fits, f"alpha cannot be a {type(alpha).__name__} for tensors of {dtype}")
    return elementwise(function, a, scaled(cast(b, dtype), alpha), dtype=dtype)


@operator(*schemas("add", *_SCALED), pointwise=True, widen=True, operands=("alpha",))
def add(a: Tensor, b: Operand, alpha: Operand) -> Tensor:
    return _combine("add", a, b, alpha)


@operator(*schemas("_add_relu", *_SCALED), pointwise=True, widen=True)
def add_relu(a: Tensor, b: Operand, alpha: Scalar) -> Tensor:
    return maximum(add(a, b, alpha), 0)


@operator(*schemas("sub subtract", *_SCALED), pointwise=True, widen=True, operands=("alpha",))
def sub(a: Operand, b: Operand, alpha: Operand) -> Tensor:
    require(dtypes.BOOL not in (result_type(a), result_type(b)), "bools cannot be subtracted")
    return _combine("sub", a, b, alpha)


@operator(*schemas("rsub", *_SCALED), pointwise=True, widen=True)
def rsub(a: Tensor, b: Operand, alpha: Scalar) -> Tensor:
    return sub(b, a, alpha)


operator(*binary("mul multiply"), pointwise=True, widen=True)(partial(elementwise, "mul"))
operator(*unary("neg negative"), pointwise=True)(partial(elementwise, "neg"))
operator(*unary("reciprocal"), pointwise=True)(partial(floating, "div", 1))
operator(*binary("copysign"), pointwise=True)(partial(floating, "copysign"))


@operator(*binary("div divide true_divide"), pointwise=True, widen=True)
def true_divide(a: Tensor, b: Operand) -> Tensor:
    return a / b


@operator(*schemas("div divide", *_ROUNDED), pointwise=True)
def div(a: Tensor, b: Operand, rounding_mode: str | None) -> Tensor:
    require(rounding_mode in (None, "trunc", "floor"), f"unknown rounding mode {rounding_mode!r}")
    dtype = result_type(a, b) if rounding_mode else floating_type(a, b)
    a = cast(a, dtype)
    if not isinstance(b, Tensor) or not b.shape:
        a = widened(a)  # torch keeps a lone divisor of 16-bit floats in float32
    b = cast(b, a.dtype)
    if rounding_mode is None:
        return cast(a / b, dtype)
    if rounding_mode == "floor":
        return cast(_floor_quotient(a, b), dtype)
    if dtypes.is_integral(dtype):
        return elementwise("quot", a, b)
    return cast(elementwise("trunc", a / b), dtype)


def _has_wrong_sign(rest: Tensor, divisor: Tensor) -> Tensor:
    """Where truncating and flooring division differ."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    rest = fmod(a, b)
    borrow = cast(_has_wrong_sign(rest, b), a.dtype)
    if dtypes.is_integral(a.dtype):
        return elementwise("quot", a, b) - borrow
    # Not floor(a / b): that quotient can round up to a whole number, as 1 / 0.1 does.
    near = (a - rest) / b - borrow
    whole = elementwise("floor", near)
    whole = where(near - whole > 0.5, whole + 1, whole)
    return where(b == 0, a / b, elementwise("copysign", whole, a / b))


@operator(*binary("floor_divide"), pointwise=True)
def floor_divide(a: Tensor, b: Operand) -> Tensor:
    return div(a, b, "floor")


@operator(*binary("fmod"), pointwise=True)
def fmod(a: Operand, b: Operand) -> Tensor:
    return elementwise("rem" if dtypes.is_integral(result_type(a, b)) else "fmod", a, b)


@operator(*binary("remainder", scalar_first=True), pointwise=True)
def remainder(a: Operand, b: Operand) -> Tensor:
    rest = fmod(a, b)
    b = cast(b, rest.dtype)
    return rest + where(_has_wrong_sign(rest, b), b, neutral_zero(rest.dtype))


@operator(*binary("pow", "exponent", scalar_first=True), pointwise=True, widen=True)
def power(base: Operand, exponent: Operand) -> Tensor:
    dtype = result_type(base, exponent)
    base = cast(base, dtype)
    if isinstance(exponent, Scalar) and (cheap := _constant_power(base, exponent)) is not None:
        return cheap
    if dtypes.is_integral(dtype):
        return _integer_power(base, exponent)
    return elementwise("pow", base, exponent, dtype=dtype)


def _constant_power(x: Tensor, exponent: Scalar) -> Tensor | None:
    """The power as products, a square root or a reciprocal, if it can be written so."""
    if isinstance(exponent, complex):
        return None
    if exponent == 0:
        return flat(full(x.shape, 1, x.dtype), x)
    if exponent == 1:
        return x
    if exponent == 0.5:
        return sqrt(x)
    if exponent in (2, 3, 4) or (dtypes.is_integral(x.dtype) and exponent > 0):
        root = power(x, int(exponent) // 2)
        return root * root * x if exponent % 2 else root * root
    if exponent in (-0.5, -1, -2) and not dtypes.is_integral(x.dtype):
        return 1 / power(x, -exponent)
    return None


def _integer_power(base: Tensor, exponent: Operand) -> Tensor:
    count = cast(exponent, base.dtype)
    if not isinstance(exponent, Tensor) or exponent.weak is not None:
        allowed = cast(exponent, dtypes.INT64) >= 0
        count = checked(count, allowed, "integers to negative integer powers are not allowed")
    # Under a negative exponent only 1 and -1 leave anything, and only its parity counts.
    negative = count < 0
    count = where(negative, count & 1, count)
    raised = full(p.broadcast_shapes(base.shape, count.shape), 1, base.dtype).unsqueeze(0).copy()
    width = bit_length(count.reduce("max"))

    def square(turn: int) -> None:
        is_set = (elementwise("shr", count, width - 1 - turn) & 1) != 0
        raised.store(raised * raised * where(is_set, base, 1))

    repeat(width, square)
    return where(negative & (base != 1) & (base != -1), False, raised.select(0, 0))


@operator(*binary("float_power", "exponent", scalar_first=True), pointwise=True)
def float_power(base: Operand, exponent: Operand) -> Tensor:
    dtype = double_type(result_type(base, exponent))
    return power(cast(base, dtype), cast(exponent, dtype))


@operator(*unary("square"), pointwise=True)
def square(x: Tensor) -> Tensor:
    return power(x, 2)


@operator(
    "ldexp(Tensor self, Tensor other) -> Tensor",
    order=lambda result, x, _: (
        like_input(result, x) if result.layout.shape == x.layout.shape else None
    ),
)
def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    dtype = floating_type(x, exponent)
    wide = double_type(dtype)
    return cast(cast(x, wide) * elementwise("pow", 2, exponent, dtype=wide), dtype)


@operator(*schemas("addcmul", _TERNARY), pointwise=True, widen=True, operands=("value",))
def addcmul(x: Tensor, a: Tensor, b: Tensor, value: Operand) -> Tensor:
    dtype = result_type(x, a, b)
    return cast(x, dtype) + scaled(cast(a, dtype), value) * cast(b, dtype)


@operator(*schemas("addcdiv", _TERNARY), pointwise=True, widen=True, operands=("value",))
def addcdiv(x: Tensor, a: Tensor, b: Tensor, value: Operand) -> Tensor:
    require(not dtypes.is_integral(result_type(a, b)), "addcdiv does not divide integers")
    dtype = result_type(x, a, b)
    return cast(x, dtype) + scaled(cast(a, dtype), value) / cast(b, dtype)


@operator(
    "lerp(Tensor self, Tensor end, Tensor weight) -> Tensor",
    "lerp(Tensor self, Tensor end, Scalar weight) -> Tensor",
    pointwise=True,
    widen=True,
)
def lerp(start: Tensor, end: Tensor, weight: Operand) -> Tensor:
    weight, span = cast(weight, start.dtype), end - start
    # Measured from the nearer end, so that weights of 0 and 1 are exact.
    return where(magnitude(weight) < 0.5, start + weight * span, end - span * (1 - weight))


@operator("hypot(Tensor self, Tensor other) -> Tensor", pointwise=True)
def hypot(a: Tensor, b: Tensor) -> Tensor:
    dtype = floating_type(a, b)
    a, b = cast(a, dtypes.FLOAT64), cast(b, dtypes.FLOAT64)
    infinite = (abs(a) == math.inf) | (abs(b) == math.inf)
    if dtype != dtypes.FLOAT64:
        return cast(where(infinite, math.inf, sqrt(a * a + b * b)), dtype)
    # No wider type holds the squares. Scaling by a power of two rounds nothing.
    longer = maximum(abs(a), abs(b))
    unit = where(
        longer > 2.0**400,
        cast(2.0**600, dtype),
        where(longer < 2.0**-400, cast(2.0**-600, dtype), 1),
    )
    a, b = a / unit, b / unit
    return where(infinite, math.inf, sqrt(a * a + b * b) * unit)


def _exactly(function: np.ufunc, category: int, a: Tensor, b: Tensor) -> Tensor:
    dtype = result_type(a, b)
    require(dtypes.category(dtype) == category, f"{function.__name__} is not defined for {dtype}")
    return Tensor(np.asarray(function(cast(a, dtype).numpy(), cast(b, dtype).numpy())))


_by_numpy = partial(operator, pointwise=True, native=False)
_by_numpy("gcd(Tensor self, Tensor other) -> Tensor")(partial(_exactly, np.gcd, 1))
_by_numpy("nextafter(Tensor self, Tensor other) -> Tensor")(partial(_exactly, np.nextafter, 2))


@_by_numpy("lcm(Tensor self, Tensor other) -> Tensor")
def lcm(a: Tensor, b: Tensor) -> Tensor:
    return abs(_exactly(np.lcm, 1, a, b))  # torch takes the magnitude after any overflow
