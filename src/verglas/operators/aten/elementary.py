"""Elementary functions of each element: roots, logarithms, trigonometry, signs and rounding."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.comparison import isinf
from verglas.operators.aten.complex_numbers import magnitude
from verglas.operators.aten.numerics import (
    double_type,
    exp,
    log,
    log1p,
    maximum,
    minimum,
    schemas,
    sqrt,
    to_floating,
    unary,
)
from verglas.operators.autograd import flat
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Tensor,
    cast,
    elementwise,
    floating,
    result_type,
    where,
)

_PAIR = "Tensor self, Tensor other"
_rounded_once = partial(operator, pointwise=True, widen=True)

for _names in [
    *("exp", "log", "sqrt", "expm1 special_expm1", "log1p special_log1p"),
    *(name + end for name in ("sin", "cos", "tan") for end in ("", "h")),
    *(f"a{name}{end} arc{name}{end}" for name in ("sin", "cos", "tan") for end in ("", "h")),
]:
    _rounded_once(*unary(_names))(partial(floating, _names.split()[0]))

_rounded_once(*schemas("atan2 arctan2", _PAIR))(partial(floating, "atan2"))
_rounded_once(*unary("exp2 special_exp2"))(partial(floating, "pow", 2))
_rounded_once(*unary("deg2rad"))(partial(floating, "mul", math.pi / 180))
_rounded_once(*unary("rad2deg"))(partial(floating, "mul", 180 / math.pi))


@_rounded_once(*unary("rsqrt"))
def rsqrt(x: Tensor) -> Tensor:
    return 1 / sqrt(x)


def logarithm(base: int, x: Tensor) -> Tensor:
    """Models round these, so a power of the base must give a whole number: use spare precision."""
    x = to_floating(x)
    estimate = log(cast(x, double_type(x.dtype))) * (1 / math.log(base))
    if x.dtype != dtypes.FLOAT64:
        return cast(estimate, x.dtype)
    # There is none to spare, so take out the nearest power that a float can hold.
    lowest, highest = (-1074, 1023) if base == 2 else (-307, 308)
    whole = minimum(maximum(elementwise("round", estimate), lowest), highest)
    return whole + log(x / floating("pow", base, whole)) / math.log(base)


_rounded_once(*unary("log2"))(partial(logarithm, 2))
_rounded_once(*unary("log10"))(partial(logarithm, 10))


def _log_of_sum(log_base: float, a: Tensor, b: Tensor) -> Tensor:
    if dtypes.is_complex(result_type(a, b)):
        ordered = cast(a, dtypes.FLOAT64) < cast(b, dtypes.FLOAT64)
        high, low = where(ordered, b, a), where(ordered, a, b)
        return high + log1p(exp(low - high))
    total = maximum(a, b) + log1p(exp(abs(a - b) * -log_base)) / log_base
    return where(isinf(a) & (a == b), cast(a, total.dtype), total)


_rounded_once(*schemas("logaddexp", _PAIR))(partial(_log_of_sum, 1.0))
_rounded_once(*schemas("logaddexp2", _PAIR))(partial(_log_of_sum, math.log(2)))


@_rounded_once(*unary("sinc special_sinc"))
def sinc(x: Tensor) -> Tensor:
    turned = x * math.pi
    return where(x == 0, 1, floating("sin", turned) / where(x == 0, 1, turned))


def _whole(function: str, x: Tensor) -> Tensor:
    return x if dtypes.category(x.dtype) == 1 else elementwise(function, x)


for _names in ("floor", "ceil", "round", "trunc fix"):
    _rounded_once(*unary(_names))(partial(_whole, _names.split()[0]))


@_rounded_once(
    "round(Tensor self, *, int decimals) -> Tensor",
    "special_round(Tensor self, *, int decimals=0) -> Tensor",
)
def round_to(x: Tensor, decimals: int) -> Tensor:
    if decimals == 0:
        return _whole("round", x)
    require(dtypes.is_floating(x.dtype), f"cannot round {x.dtype} to decimals")
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return elementwise("round", x / scale) * scale
    return elementwise("round", x * scale) / scale


@_rounded_once(*unary("frac"))
def frac(x: Tensor) -> Tensor:
    return x - elementwise("trunc", x)


@operator(*unary("sign"), pointwise=True)
def sign(x: Tensor) -> Tensor:
    return x if x.dtype == dtypes.BOOL else flat(cast(x > 0, x.dtype) - cast(x < 0, x.dtype), x)


@operator(*unary("sgn"), pointwise=True)
def sgn(x: Tensor) -> Tensor:
    return where(x == 0, 0, x / magnitude(x)) if dtypes.is_complex(x.dtype) else sign(x)


@operator(*unary("signbit"), pointwise=True)
def signbit(x: Tensor) -> Tensor:
    return floating("copysign", 1, x) < 0


@_rounded_once("frexp(Tensor self) -> (Tensor mantissa, Tensor exponent)", native=False)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    require(dtypes.is_floating(x.dtype), f"frexp is not defined for {x.dtype}")
    mantissa, exponent = np.frexp(x.numpy())
    return Tensor(np.asarray(mantissa)), Tensor(np.asarray(exponent, np.int32))
