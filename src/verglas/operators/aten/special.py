"""Special functions that are one formula, and those that come from scipy."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.comparison import clamp, isinf
from verglas.operators.aten.numerics import (
    binary,
    by_numpy,
    in_double,
    isnan,
    log,
    log1p,
    schemas,
    scipy_module,
    to_floating,
    unary,
)
from verglas.operators.autograd import derivative
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, floating, floating_type, where

_PAIR = "Tensor self, Tensor other"


@operator(
    *schemas("logit special_logit", "Tensor self, float? eps=None"), pointwise=True, widen=True
)
def logit(x: Tensor, eps: float | None) -> Tensor:
    x = to_floating(x)
    if eps is not None and eps >= 0:
        x = where(x < eps, eps, clamp(x, None, 1 - cast(eps, x.dtype)))
    return log(x / (1 - x))


@derivative(
    lambda g, _, x, logs, y: (where((x == 0) & ~(logs > -math.inf), 0, g * logs), g * x, None),
    broadcasts=True,
)
def _times_or_zero(x: Tensor, logs: Tensor, y: Tensor) -> Tensor:
    return where((x == 0) & ~isnan(y), 0, x * logs)


def _times_log(logarithm: Callable[[Tensor], Tensor], x: Operand, y: Operand) -> Tensor:
    dtype = floating_type(x, y)
    x, y = cast(x, dtype), cast(y, dtype)
    return _times_or_zero(x, logarithm(y), y)


for _names, _logarithm in {"xlogy special_xlogy": log, "special_xlog1py": log1p}.items():
    operator(*binary(_names, scalar_first=True), pointwise=True, widen=True)(
        partial(_times_log, _logarithm)
    )


@operator(*unary("special_entr"), pointwise=True, widen=True)
def entr(x: Tensor) -> Tensor:
    x = to_floating(x)
    return where(x < 0, -math.inf, where(x == 0, 0, -x * log(x)))


def by_scipy(formula: str | Callable[..., Any], *operands: Operand) -> Tensor:
    """A function that `scipy.special` has by name, or a formula that is given that module first."""
    special = scipy_module("special")
    require(not dtypes.is_complex(floating_type(*operands)), "expected real numbers")
    function = getattr(special, formula) if isinstance(formula, str) else partial(formula, special)
    return by_numpy(function, *operands)


_UNARY: dict[str, str | Callable[..., Any]] = {
    "erfinv special_erfinv": "erfinv",
    "i0 special_i0 special_modified_bessel_i0": "i0",
    "special_i1 special_modified_bessel_i1": "i1",
    **{f"special_{name}": name for name in ("erfcx", "ndtri", "log_ndtr", "i0e", "i1e")},
    **{f"special_modified_bessel_{name}": name for name in ("k0", "k1")},
}
_OF_X: dict[str, str | Callable[..., Any]] = {
    "special_scaled_modified_bessel_k0": "k0e",
    "special_scaled_modified_bessel_k1": "k1e",
}
for _schemas, _formula in [
    *((unary(names), formula) for names, formula in _UNARY.items()),
    *((schemas(names, "Tensor x"), formula) for names, formula in _OF_X.items()),
    (schemas("igamma special_gammainc", _PAIR), "gammainc"),
    (schemas("igammac special_gammaincc", _PAIR), "gammaincc"),
]:
    operator(*_schemas, pointwise=True, native=False)(partial(by_scipy, _formula))


def _single_only(formula: str | Callable[..., Any], x: Tensor) -> Tensor:
    if x.dtype == dtypes.FLOAT64:
        raise UnsupportedError(
            "Bessel J, Bessel Y and Airy functions of float64 are not supported: torch's own values"
            " are off by up to 3e-6, so accurate ones would not match them"
        )
    return by_scipy(formula, x)


for _schemas, _formula in [
    *((unary(f"special_bessel_{name}"), name) for name in ("j0", "j1", "y0", "y1")),
    (schemas("special_airy_ai", "Tensor x"), lambda special, x: special.airy(x)[0]),
]:
    operator(*_schemas, pointwise=True, native=False)(partial(_single_only, _formula))


@operator("special_spherical_bessel_j0(Tensor x) -> Tensor", pointwise=True)
def spherical_bessel_j0(x: Tensor) -> Tensor:
    return in_double(lambda x: where(x == 0, 1, where(isinf(x), 0, floating("sin", x) / x)), x)
