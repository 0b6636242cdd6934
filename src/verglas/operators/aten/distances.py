"""Norms of vectors, and distances between them."""

from __future__ import annotations

import math

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.arithmetic import power
from verglas.operators.aten.complex_numbers import magnitude, squared_magnitude
from verglas.operators.aten.extrema import extreme
from verglas.operators.aten.numerics import (
    converted,
    maximum,
    require_inexact,
    schemas,
    widened,
)
from verglas.operators.aten.reductions import Dims, reduced_axes, root, total
from verglas.operators.aten.views import broadcast_tensors
from verglas.operators.autograd import derivative, flat, is_differentiating, scaling_gradient
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, result_type, take, where

NORM_OPTIONS = "int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None"


@operator(
    f"linalg_vector_norm(Tensor self, Scalar ord=2, {NORM_OPTIONS}) -> Tensor",
    *schemas(
        "norm",
        "Tensor self, Scalar p=2",
        "Tensor self, Scalar? p, int[1] dim, bool keepdim=False",
        "Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype",
    ),
)
def vector_norm(
    x: Tensor, order: float | None, dims: Dims = None, keep: bool = False, dtype: int | None = None
) -> Tensor:
    x = converted(x, dtype)
    require_inexact("a norm", x)
    result = _norm(widened(x), 2 if order is None else order, reduced_axes(x, dims), keep)
    return cast(result, dtypes.real_type(x.dtype))


def _norm(x: Tensor, order: float, axes: list[int], keep: bool) -> Tensor:
    if order == 2:
        return root(squared_magnitude(x).reduce("sum", axes, keep))
    if order == 0:
        return flat(cast(total(x != 0, axes, keep), dtypes.real_type(x.dtype)), x)
    if order in (math.inf, -math.inf):
        return extreme("max" if order > 0 else "min", magnitude(x), axes, keep)
    if order == 1:
        return magnitude(x).reduce("sum", axes, keep)
    return _raised(_raised(magnitude(x), order).reduce("sum", axes, keep), 1 / order)


def _raised(x: Tensor, exponent: float) -> Tensor:
    """A power through which no derivative passes where `x` is zero."""
    return power(_unless_zero(x), exponent)


@derivative(lambda g, y, x: where(x == 0, 0, g))
def _unless_zero(x: Tensor) -> Tensor:
    return x


operator("norm(Tensor self, Scalar? p, *, ScalarType dtype) -> Tensor")(
    lambda x, order, dtype: vector_norm(x, order, dtype=dtype)
)


@operator(*schemas("frobenius_norm", "Tensor self", "Tensor self, int[1] dim, bool keepdim=False"))
def frobenius_norm(x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
    return vector_norm(x, 2, dims, keep)


@operator("renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor", widen=True)
def renorm(x: Tensor, order: float, dim: int, limit: float) -> Tensor:
    require(x.ndim > 1, "renorm needs at least two dimensions")
    require(order > 0 and limit >= 0, "renorm needs a positive p and a maxnorm of at least 0")
    norms = vector_norm(x, order, [axis for axis in range(x.ndim) if axis != x.axis(dim)], True)
    return x * where(norms > limit, limit / (norms + 1e-7), 1)


@operator("dist(Tensor self, Tensor other, Scalar p=2) -> Tensor", widen=True)
def dist(a: Tensor, b: Tensor, order: float) -> Tensor:
    return vector_norm(a - b, order)


@operator(
    "pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False)"
    " -> Tensor"
)
def pairwise_distance(a: Tensor, b: Tensor, order: float, eps: float, keep: bool) -> Tensor:
    return vector_norm(a - b + eps, order, -1, keep)


@operator(
    "cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor", widen=True
)
def cosine_similarity(a: Tensor, b: Tensor, dim: int, eps: float) -> Tensor:
    dtype = result_type(a, b)
    a, b = (
        x / maximum(vector_norm(x, 2, dim, True), eps)
        for x in broadcast_tensors([cast(a, dtype), cast(b, dtype)])
    )
    return total(a * b, dim)


@operator(
    "cdist(Tensor x1, Tensor x2, float p=2, int? compute_mode=None) -> Tensor",
    "_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor",
    widen=True,
)
def cdist(a: Tensor, b: Tensor, order: float, compute_mode: int | None) -> Tensor:
    fits = a.ndim >= 2 and b.ndim >= 2 and a.shape[-1] == b.shape[-1]
    require(fits, "cdist needs matrices with the same number of columns")
    require(order >= 0 and dtypes.is_floating(a.dtype), "cdist needs floats and a p of at least 0")
    # torch's rule for when to give up accuracy at short distances for a matrix product.
    many = compute_mode in (None, 0) and (a.shape[-2] > 25) | (b.shape[-2] > 25)
    if order == 2 and (many or compute_mode == 1):
        across, down = (total(x * x, -1, keep=True) for x in (a, b))
        return root(maximum(across + down.transpose() - 2 * (a @ b.transpose()), 0))
    differences = a.unsqueeze(-2) - b.unsqueeze(-3)
    return _lengths(differences, 1 if order == math.inf and not a.shape[-1] else order)


def _lengths(differences: Tensor, order: float) -> Tensor:
    found = vector_norm(differences, order, -1)
    if order == math.inf and is_differentiating():  # each of equal maxima gets the whole gradient
        return scaling_gradient(found, total(abs(differences) == found.unsqueeze(-1), -1))
    return found


@operator(*(f"{name}(Tensor self, float p=2) -> Tensor" for name in ("pdist", "_pdist_forward")))
def pdist(x: Tensor, order: float) -> Tensor:
    require(x.ndim == 2 and order >= 0, "pdist needs a matrix and a p of at least 0")
    first, second = (take(x, 0, Tensor(rows)) for rows in np.triu_indices(int(x.shape[0]), 1))
    return _lengths(first - second, order if x.shape[1] else 1)
