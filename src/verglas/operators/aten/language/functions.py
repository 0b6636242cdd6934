"""The functions of `math` and `cmath`. As in C, they give NaN or infinity instead of raising."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators.aten.language import numbers
from verglas.operators.aten.language.numbers import COMPLEXES, REALS, as_in_c, binary, unary
from verglas.operators.dtypes import wrap
from verglas.operators.table import operator

_ANALYTIC = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"


def _real(name: str) -> list[str]:
    return [*unary(name, "int", "float", result="float"), *unary(name, "Scalar")]


def _total(name: str) -> Callable[[Any], Any]:
    fast, careful = getattr(math, name), getattr(np, name)

    def function(a: Any) -> Any:
        try:
            return fast(a)
        except (ValueError, OverflowError, TypeError):  # the last for a complex number
            return as_in_c(careful, a)

    return function


for _name in _ANALYTIC.split():
    operator(*unary(_name, "complex"), *_real(_name))(_total(_name))
for _name in ("expm1", "log1p"):
    operator(*_real(_name))(_total(_name))
for _name in ("erf", "erfc", "fabs", "degrees", "radians"):
    operator(*_real(_name))(getattr(math, _name))
for _name in ("isnan", "isinf", "isfinite"):
    operator(*unary(_name, "float", "complex", result="bool"))(getattr(cmath, _name))
for _name in ("atan2", "copysign"):
    operator(*binary(_name, *REALS, result="float"))(getattr(math, _name))
operator("angle(complex a) -> float", *_real("angle"))(cmath.phase)
operator("modf(float a) -> (float, float)")(math.modf)
operator("frexp(float a) -> (float, int)")(math.frexp)
operator(*_real("round"))(partial(as_in_c, np.rint))
operator(*binary("gcd", "int int"))(math.gcd)

_log = _total("log")


@operator(*binary("log", *COMPLEXES))
def complex_log_base(a: complex, base: complex) -> Any:
    return numbers.complex_div(_log(a), _log(base))


@operator(*binary("log", *REALS, result="float"))
def log_base(a: float, base: float) -> Any:
    return numbers.div(_log(a), _log(base))


def _rounded(function: Callable[[float], int], a: Any) -> Any:
    if not isinstance(a, float):
        return a
    require(-(2.0**63) <= a < 2.0**63, f"Cannot convert float {a} to integer")
    return function(a)


for _name in ("floor", "ceil"):
    operator(*unary(_name, "int", "float", result="int"), *unary(_name, "Scalar"))(
        partial(_rounded, getattr(math, _name))
    )


@operator(*_real("gamma"))
def gamma(a: float) -> float:
    try:
        return math.gamma(a)
    except (ValueError, OverflowError):
        return math.nan if a <= -1 else math.copysign(math.inf, a)


@operator(*_real("lgamma"))
def lgamma(a: float) -> float:
    try:
        return math.lgamma(a)
    except (ValueError, OverflowError):
        return math.inf


@operator(*binary("mathremainder", *REALS, result="float"))
def nearest_remainder(a: float, b: float) -> float:
    return math.remainder(a, b) if b and math.isfinite(a) else math.nan


@operator("ldexp(float x, int i) -> float")
def ldexp(a: float, exponent: int) -> float:
    try:
        return math.ldexp(a, int(exponent))
    except OverflowError:
        return math.copysign(math.inf, a)


@operator("factorial(int a) -> int")
def factorial(n: int) -> Any:
    require(n >= 0, "factorial() not defined for negative values")
    return wrap(math.factorial(min(n, 66)))  # from 66 on, the low 64 bits are zero


@operator(*binary("polar", *REALS[:4], result="complex"), *binary("polar", "Scalar Scalar"))
def polar(length: float, angle: float) -> complex:
    return complex(length * _total("cos")(angle), length * _total("sin")(angle))
