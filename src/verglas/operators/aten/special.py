"""Special functions. All but the simplest come from scipy."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.numerics import (
    binary,
    by_numpy,
    isnan,
    log,
    log1p,
    schemas,
    scipy_module,
    to_floating,
    unary,
)
from verglas.operators.dtypes import Array
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, floating_type, where

_PAIR = "Tensor self, Tensor other"
_DEGREE = ("Tensor x, Tensor n", "Scalar x, Tensor n", "Tensor x, Scalar n")


@operator(
    *schemas("logit special_logit", "Tensor self, float? eps=None"), pointwise=True, widen=True
)
def logit(x: Tensor, eps: float | None) -> Tensor:
    x = to_floating(x)
    if eps is not None and eps >= 0:
        x = where(x < eps, eps, clamp(x, None, 1 - cast(eps, x.dtype)))
    return log(x / (1 - x))


def _times_log(logarithm: Callable[[Tensor], Tensor], x: Operand, y: Operand) -> Tensor:
    dtype = floating_type(x, y)
    x, y = cast(x, dtype), cast(y, dtype)
    return where((x == 0) & ~isnan(y), 0, x * logarithm(y))


for _names, _logarithm in {"xlogy special_xlogy": log, "special_xlog1py": log1p}.items():
    operator(*binary(_names, scalar_first=True), pointwise=True, widen=True)(
        partial(_times_log, _logarithm)
    )


@operator(*unary("special_entr"), pointwise=True, widen=True)
def entr(x: Tensor) -> Tensor:
    x = to_floating(x)
    return where(x < 0, -math.inf, where(x == 0, 0, -x * log(x)))


def _by_scipy(formula: str | Callable[..., Any], *operands: Operand) -> Tensor:
    """A function that `scipy.special` has by name, or a formula that is given that module first."""
    special = scipy_module("special")
    require(not dtypes.is_complex(floating_type(*operands)), "expected real numbers")
    function = getattr(special, formula) if isinstance(formula, str) else partial(formula, special)
    return by_numpy(function, *operands)


def _log_gamma(special: Any, x: Array) -> Any:
    return np.where(np.isinf(x), np.inf, special.gammaln(x))


_UNARY: dict[str, str | Callable[..., Any]] = {
    "lgamma special_gammaln": _log_gamma,
    "digamma special_digamma special_psi": "psi",
    "erfinv special_erfinv": "erfinv",
    "i0 special_i0 special_modified_bessel_i0": "i0",
    "special_i1 special_modified_bessel_i1": "i1",
    **{f"special_{name}": name for name in ("erfcx", "ndtri", "log_ndtr", "i0e", "i1e")},
    **{f"special_modified_bessel_{name}": name for name in ("k0", "k1")},
}
_OF_X: dict[str, str | Callable[..., Any]] = {
    "special_scaled_modified_bessel_k0": "k0e",
    "special_scaled_modified_bessel_k1": "k1e",
    "special_spherical_bessel_j0": lambda special, x: special.spherical_jn(0, abs(x)),
}
for _schemas, _formula in [
    *((unary(names), formula) for names, formula in _UNARY.items()),
    *((schemas(names, "Tensor x"), formula) for names, formula in _OF_X.items()),
    (schemas("igamma special_gammainc", _PAIR), "gammainc"),
    (schemas("igammac special_gammaincc", _PAIR), "gammaincc"),
    (binary("special_zeta", scalar_first=True), "zeta"),
]:
    operator(*_schemas, pointwise=True, native=False)(partial(_by_scipy, _formula))


def _single_only(formula: str | Callable[..., Any], x: Tensor) -> Tensor:
    if x.dtype == dtypes.FLOAT64:
        raise UnsupportedError(
            "Bessel J, Bessel Y and Airy functions of float64 are not supported: torch's own values"
            " are off by up to 3e-6, so accurate ones would not match them"
        )
    return _by_scipy(formula, x)


for _schemas, _formula in [
    *((unary(f"special_bessel_{name}"), name) for name in ("j0", "j1", "y0", "y1")),
    (schemas("special_airy_ai", "Tensor x"), lambda special, x: special.airy(x)[0]),
]:
    operator(*_schemas, pointwise=True, native=False)(partial(_single_only, _formula))


@operator(
    *schemas("polygamma special_polygamma", "int n, Tensor self"), pointwise=True, native=False
)
def polygamma(order: int, x: Tensor) -> Tensor:
    require(order >= 0, "polygamma does not support a negative order")
    return _by_scipy(lambda special, values: special.polygamma(order, values), x)


@operator("polygamma_(Tensor(a!) self, int n) -> Tensor(a!)", native=False)
def polygamma_in_place(x: Tensor, order: int) -> Tensor:
    require(dtypes.is_floating(x.dtype), f"a float result can't be cast to {x.dtype}")
    return x.assign(polygamma(order, x))


@operator(*schemas("mvlgamma special_multigammaln", "Tensor self, int p"), native=False)
def mvlgamma(x: Tensor, dimension: int) -> Tensor:
    require(dimension >= 1, "mvlgamma needs p to be at least 1")

    def formula(special: Any, values: Array) -> Any:
        terms = _log_gamma(special, values[..., None] - np.arange(dimension) / 2)
        return terms.sum(-1) + dimension * (dimension - 1) * math.log(math.pi) / 4

    return _by_scipy(formula, x)


def _orthogonal(evaluate: Callable[..., Any], shifted: bool, x: Operand, degree: Operand) -> Tensor:
    def formula(special: Any, values: Array, degrees: Array) -> Any:
        n = degrees.astype(np.int64)
        result = evaluate(special, np.maximum(n, 0), 2 * values - 1 if shifted else values)
        return np.where(n < 0, 0, np.where(n == 0, 1, result))

    return _by_scipy(formula, x, degree)


_POLYNOMIALS: dict[str, Callable[..., Any]] = {
    "chebyshev_polynomial_t": lambda s, n, x: s.eval_chebyt(n, x),
    "chebyshev_polynomial_u": lambda s, n, x: s.eval_chebyu(n, x),
    "chebyshev_polynomial_v": lambda s, n, x: s.eval_chebyu(n, x) - s.eval_chebyu(n - 1, x),
    "chebyshev_polynomial_w": lambda s, n, x: s.eval_chebyu(n, x) + s.eval_chebyu(n - 1, x),
    "hermite_polynomial_h": lambda s, n, x: s.eval_hermite(n, x),
    "hermite_polynomial_he": lambda s, n, x: s.eval_hermitenorm(n, x),
    "laguerre_polynomial_l": lambda s, n, x: s.eval_laguerre(n, x),
    "legendre_polynomial_p": lambda s, n, x: s.eval_legendre(n, x),
}
for _name, _evaluate in _POLYNOMIALS.items():
    for _prefix in ("", "shifted_") if "chebyshev" in _name else ("",):
        operator(*schemas(f"special_{_prefix}{_name}", *_DEGREE), pointwise=True, native=False)(
            partial(_orthogonal, _evaluate, bool(_prefix))
        )
