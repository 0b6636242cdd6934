"""Derivatives of the operators that call LAPACK or scipy, which only the tape meets.

Each has a model: from its results and its arguments, the same results again with a history.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.gamma import log_gamma
from verglas.operators.aten.linalg import matrices, spectral, systems
from verglas.operators.aten.linalg.arrays import by_arrays
from verglas.operators.aten.linalg.systems import transposed
from verglas.operators.aten.numerics import exp, in_double, log
from verglas.operators.aten.special import by_scipy
from verglas.operators.autograd import constant, derivative, following
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.tensor import Tensor, cast, concat, iota, pad, where

Model = Callable[..., Any]
_MODELS: dict[str, Model] = {}


def with_history(operator: Operator, arguments: list[Any], value: Any) -> Any | None:
    """The results of a call, or None if they have no derivative."""
    model = _MODELS.get(operator.schema.name.removeprefix("aten::"))
    if model is None or operator.functional:
        return None
    try:
        found = model(map_tensors(constant, value), *arguments)
    except np.linalg.LinAlgError:  # the operator itself may only have reported it
        return None
    if found is None or isinstance(value, Tensor):
        return None if found is None else following(value, found)
    return tuple(x if y is None else following(x, y) for x, y in zip(value, found, strict=True))


def _model(names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        _MODELS.update(dict.fromkeys(names.split(), model))
        return model

    return register


# Triangular factors and systems.


def _below(a: Tensor) -> Tensor:
    """How far each element of a matrix is below the diagonal."""
    return iota(a.shape[-2], 0, 2) - iota(a.shape[-1], 1, 2)


def _triangle(a: Tensor, upper: bool, unit: bool = False) -> Tensor:
    kept = where(_below(a) <= 0 if upper else _below(a) >= 0, a, 0)
    return where(_below(a) == 0, 1, kept) if unit else kept


def _of_substitution(upper: bool, g: Tensor, x: Tensor, a: Tensor, _: Tensor) -> tuple[Tensor, ...]:
    pulled = (_forwards if upper else _backwards)(transposed(a), g)
    return _triangle(-pulled @ transposed(x), upper), pulled


@derivative(partial(_of_substitution, False))
def _forwards(a: Tensor, b: Tensor) -> Tensor:
    return by_arrays(systems.substitute, a, b, False)  # type: ignore[no-any-return]


@derivative(partial(_of_substitution, True))
def _backwards(a: Tensor, b: Tensor) -> Tensor:
    return by_arrays(systems.substitute, a, b, True)  # type: ignore[no-any-return]


@_model("linalg_solve_triangular")
def _triangular(_: Any, a: Tensor, b: Tensor, upper: bool, left: bool, unit: bool) -> Tensor:
    if not left:
        return _triangular(_, a.transpose(), b.transpose(), not upper, True, unit).transpose()  # type: ignore[no-any-return]
    return (_backwards if upper else _forwards)(_triangle(a, upper, unit), b)


@_model("triangular_solve")
def _triangular_and_copy(
    results: Any, b: Tensor, a: Tensor, upper: bool, transpose: bool, unit: bool
) -> tuple[Tensor, Tensor]:
    x = _triangular(None, a.transpose() if transpose else a, b, upper != transpose, True, unit)
    return x, a.expand(results[1].shape)


def _of_cholesky(g: Tensor, lower: Tensor, *_: Tensor) -> tuple[None, Tensor]:
    inner = _triangle(transposed(lower) @ g, False)
    inner = (inner + transposed(where(_below(inner) > 0, inner, 0))) * 0.5
    half = _backwards(transposed(lower), inner)
    return None, transposed(_backwards(transposed(lower), transposed(half)))


@derivative(_of_cholesky)
def _lower_factor(lower: Tensor, a: Tensor) -> Tensor:
    return lower


@_model("linalg_cholesky cholesky")
def _cholesky(factor: Tensor, a: Tensor, upper: bool) -> Tensor:
    return transposed(_lower_factor(transposed(factor), a)) if upper else _lower_factor(factor, a)


_model("linalg_cholesky_ex")(lambda ys, a, upper, _: (_cholesky(ys[0], a, upper), None))


@_model("cholesky_solve")
def _by_factor(_: Any, b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    """As in torch, the other triangle counts as a part of the factor."""
    lower = transposed(factor) if upper else factor
    return systems.solution(lower @ transposed(lower), b)


@_model("cholesky_inverse")
def _inverse_by_factor(_: Any, factor: Tensor, upper: bool) -> Tensor:
    lower = transposed(factor) if upper else factor
    return systems.inverse(lower @ transposed(lower))


_model("linalg_inv_ex")(lambda _, a, _check: (systems.inverse(a), None))
_model("linalg_solve_ex")(lambda _, a, b, left, _check: (systems.solve(a, b, left), None))


@_model("linalg_qr qr")
def _qr(results: tuple[Tensor, Tensor], a: Tensor, _: object) -> tuple[Tensor, Tensor] | None:
    q, r = results
    rank = min(a.shape[-2:])
    if q.ndim < 2 or q.shape[-1] != rank:
        return None
    # The factor of the Gram matrix is R up to signs. It squares the condition, hence the doubles.
    wide = dtypes.promote_types(a.dtype, dtypes.FLOAT64)
    whole, square = cast(a, wide), cast(r.narrow(-1, 0, rank), wide)
    first = whole.narrow(-1, 0, rank)
    lower = _lower_factor(transposed(square), transposed(first) @ first)
    turned = _forwards(lower, transposed(first))
    return cast(transposed(turned), a.dtype), cast(_triangle(turned @ whole, True), a.dtype)


# Spectra. Each rule gets the other factors as constants, and gives them their histories anew.


def _row(values: Tensor) -> Tensor:
    return values.unsqueeze(-2)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    gaps = _row(values) - values.unsqueeze(-1)
    return where(_below(x) == 0, 0, x / where(_below(x) == 0, 1, gaps))


def _skew(x: Tensor) -> Tensor:
    return x - transposed(x)


def _of_eigenvalues(g: Tensor, _: Tensor, w: Tensor, v: Tensor, a: Tensor) -> Any:
    vectors = _eigenvectors(w, v, a)
    return None, None, (vectors * _row(g)) @ transposed(vectors)


def _of_eigenvectors(g: Tensor, y: Tensor, w: Tensor, v: Tensor, a: Tensor) -> Any:
    inner = _over_gaps(_skew(transposed(y) @ g) * 0.5, _eigenvalues(w, v, a))
    return None, None, y @ inner @ transposed(y)


@derivative(_of_eigenvalues)
def _eigenvalues(w: Tensor, v: Tensor, a: Tensor) -> Tensor:
    return w


@derivative(_of_eigenvectors)
def _eigenvectors(w: Tensor, v: Tensor, a: Tensor) -> Tensor:
    return v


@_model("linalg_eigh")
def _eigh(results: tuple[Tensor, Tensor], a: Tensor, _: str) -> tuple[Tensor, Tensor]:
    return _eigenvalues(*results, a), _eigenvectors(*results, a)


@_model("linalg_eigvalsh")
def _eigvalsh(_: Tensor, a: Tensor, triangle: str) -> Tensor:
    w, v = by_arrays(np.linalg.eigh, constant(a), triangle)
    return _eigenvalues(w, v, a)


def _of_singular_values(g: Tensor, _: Tensor, u: Tensor, s: Tensor, v: Tensor, a: Tensor) -> Any:
    return None, None, None, (_left(u, s, v, a) * _row(g)) @ transposed(_right(u, s, v, a))


def _of_side(g: Tensor, own: Tensor, s: Tensor, other: Tensor, has_phase: bool) -> Tensor:
    """Of the matrix `own @ diag(s) @ other^H`. One side accounts for the phase that both share."""
    along = transposed(own) @ g
    inner = _over_gaps(_skew(along) * _row(s), s * s)
    if has_phase and dtypes.is_complex(g.dtype):
        inner = inner + where(_below(inner) == 0, _skew(along) / (_row(s) * 2), 0)
    found = own @ inner
    if own.shape[-2] > own.shape[-1]:
        found = found + (g - own @ along) / _row(s)
    return found @ transposed(other)


def _of_left(g: Tensor, y: Tensor, *factors: Tensor) -> Any:
    return None, None, None, _of_side(g, y, _singular(*factors), _right(*factors), True)


def _of_right(g: Tensor, y: Tensor, *factors: Tensor) -> Any:
    return None, None, None, transposed(_of_side(g, y, _singular(*factors), _left(*factors), False))


@derivative(_of_singular_values)
def _singular(u: Tensor, s: Tensor, v: Tensor, a: Tensor) -> Tensor:
    return s


@derivative(_of_left)
def _left(u: Tensor, s: Tensor, v: Tensor, a: Tensor) -> Tensor:
    return u


@derivative(_of_right)
def _right(u: Tensor, s: Tensor, v: Tensor, a: Tensor) -> Tensor:
    return v


@_model("linalg_svdvals")
def _svdvals(_: Any, a: Tensor, *_driver: object) -> Tensor:
    u, s, vh = by_arrays(np.linalg.svd, constant(a), False)
    return _singular(u, s, transposed(vh), a)


def _factored(u: Tensor, s: Tensor, v: Tensor, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As in torch, the further columns of a full factor have no derivative."""
    rank = s.shape[-1]
    factors = u.narrow(-1, 0, rank), s, v.narrow(-1, 0, rank), a
    left = pad(_left(*factors), [0], [u.shape[-1] - rank])
    return left, _singular(*factors), pad(_right(*factors), [0], [v.shape[-1] - rank])


@_model("linalg_svd")
def _svd(results: tuple[Tensor, ...], a: Tensor, *_: object) -> tuple[Tensor, ...]:
    u, s, v = _factored(results[0], results[1], transposed(results[2]), a)
    return u, s, transposed(v)


@_model("svd")
def _older_svd(results: Any, a: Tensor, _: bool, with_vectors: bool) -> tuple[Tensor | None, ...]:
    u, s, v = results
    return _factored(u, s, v, a) if with_vectors else (None, _svdvals(s, a), None)


def _of_pseudoinverse(g: Tensor, y: Tensor, _: Tensor, a: Tensor) -> tuple[None, Tensor]:
    turned, back = transposed(y), transposed(g)
    beside_range, beside_rows = back @ y @ turned, turned @ y @ back
    found = beside_range - a @ (y @ beside_range) + beside_rows - (beside_rows @ y) @ a
    return None, found - turned @ g @ turned


@derivative(_of_pseudoinverse)
def _pseudoinverse(value: Tensor, a: Tensor) -> Tensor:
    return value


_model("linalg_pinv pinverse")(lambda y, a, *_: _pseudoinverse(y, a))


@_model("linalg_lstsq")
def _lstsq(results: tuple[Tensor, ...], a: Tensor, b: Tensor, *_: object) -> Any:
    are_vectors = systems.holds_vectors(a, b)
    b = b.unsqueeze(-1) if are_vectors else b
    x = _pseudoinverse(by_arrays(spectral.pinv, constant(a), None, None, False), a) @ b
    missed = a @ x - b
    squares = cast(missed * conj(missed), results[1].dtype).reduce("sum", [-2])
    residuals = squares.reshape(results[1].shape) if results[1].size else None
    return x.select(-1, 0) if are_vectors else x, residuals, None, None


def _of_exponential(g: Tensor, _: Tensor, a: Tensor) -> Tensor:
    size, turned = a.shape[-1], transposed(a)
    blocks = concat([concat([turned, g], -1), pad(turned, [size], [0])], -2)
    return _exponential(blocks).narrow(-2, 0, size).narrow(-1, size, size)


@derivative(_of_exponential)
def _exponential(a: Tensor) -> Tensor:
    return matrices.matrix_exp(a)


_model("linalg_matrix_exp matrix_exp")(lambda _, a: _exponential(a))


# Special functions.

_ROOT_OF_PI, _ROOT_OF_TAU = math.sqrt(math.pi), math.sqrt(math.tau)
_SPECIAL: dict[str, Callable[[Tensor], Tensor]] = {}


def _sign(x: Tensor) -> Tensor:
    return cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


def _beside_zero(x: Tensor, slope: Callable[[Tensor], Tensor]) -> Tensor:
    """The slope of a Bessel function of order 1, whose formula divides by `x`."""
    is_tiny = abs(x) <= float(np.finfo(x.dtype).eps)
    return where(is_tiny, 0.5, slope(where(is_tiny, 1, x)))


def _special(name: str, slope: Callable[[Tensor, Tensor], Tensor]) -> None:
    def function(x: Tensor) -> Tensor:
        return by_scipy(name, x)

    function.__name__ = name
    _SPECIAL[name] = derivative(lambda g, y, x: g * slope(y, x))(function)
    _model(f"{name} special_{name}")(lambda _, x: in_double(_SPECIAL[name], x))


_special("erfinv", lambda y, x: exp(y * y) * (_ROOT_OF_PI / 2))
_special("erfcx", lambda y, x: x * y * 2 - 2 / _ROOT_OF_PI)
_special("ndtri", lambda y, x: exp(y * y / 2) * _ROOT_OF_TAU)
_special("log_ndtr", lambda y, x: exp(-(y + x * x / 2)) / _ROOT_OF_TAU)
_special("i0", lambda y, x: _SPECIAL["i1"](x))
_special("i0e", lambda y, x: _SPECIAL["i1e"](x) - _sign(x) * y)
_special("i1", lambda y, x: _beside_zero(x, lambda x: _SPECIAL["i0"](x) - y / x))
_special("i1e", lambda y, x: _beside_zero(x, lambda x: _SPECIAL["i0e"](x) - y * (_sign(x) + 1 / x)))


@derivative(lambda g, y, value, x, a: (None, g * _gamma_density(a, x)), broadcasts=True)
def _incomplete_gamma(value: Tensor, x: Tensor, a: Tensor) -> Tensor:
    """As in torch, it has no derivative by `a`."""
    return value


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return in_double(lambda a, x: exp((a - 1) * log(x) - x - log_gamma(a)), a, x)


_model("igamma special_gammainc")(lambda y, a, x: _incomplete_gamma(y, x, a))
_model("igammac special_gammaincc")(lambda y, a, x: -_incomplete_gamma(y, x, a))
