"""Norms, condition numbers and powers of matrices."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import magnitude
from verglas.operators.aten.distances import NORM_OPTIONS, vector_norm
from verglas.operators.aten.extrema import extreme
from verglas.operators.aten.linalg.arrays import on_arrays, square_size
from verglas.operators.aten.linalg.systems import inverse
from verglas.operators.aten.numerics import (
    by_numpy,
    converted,
    require_inexact,
    schemas,
    scipy_module,
    unary,
)
from verglas.operators.aten.reductions import total
from verglas.operators.aten.scans import accumulate
from verglas.operators.aten.views import distinct_axes
from verglas.operators.autograd import flat
from verglas.operators.dtypes import Array
from verglas.operators.layout import column_major
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, iota, pad

_OF_MATRICES = "int[] dim=[-2, -1], bool keepdim=False, *, ScalarType? dtype=None"


@operator(
    f"linalg_matrix_norm(Tensor self, Scalar ord, {_OF_MATRICES}) -> Tensor",
    f'linalg_matrix_norm(Tensor self, str ord="fro", {_OF_MATRICES}) -> Tensor',
)
def matrix_norm(
    x: Tensor, order: float | str, dims: list[int], keep: bool, dtype: int | None = None
) -> Tensor:
    x = converted(x, dtype)
    require_inexact("a norm", x)
    require(x.ndim >= 2 and len(dims) == 2, "a matrix norm needs two dimensions")
    axes = distinct_axes(x, dims)
    others = [axis for axis in range(x.ndim) if axis not in axes]
    matrices = x.permute(others + axes)
    if order == "fro":
        result = vector_norm(matrices, 2, [-2, -1])
    elif order in ("nuc", 2, -2):
        require(x.dtype not in dtypes.HALVES, f"this norm is not defined for {x.dtype}")
        result = _combine(order, Tensor(np.linalg.svdvals(matrices.numpy())))
    else:
        require(order in (1, -1, math.inf, -math.inf), f"unknown matrix norm {order!r}")
        result = _combine(order, total(magnitude(matrices), -2 if order in (1, -1) else -1))
    if keep:
        return result.reshape([1 if axis in axes else n for axis, n in enumerate(x.shape)])
    return result


def _combine(order: float | str, values: Tensor) -> Tensor:
    if isinstance(order, str) or (order > 0 and not values.shape[-1]):
        return total(values, -1)
    return extreme("max" if order > 0 else "min", values, -1)


@operator(
    f"linalg_norm(Tensor self, Scalar? ord=None, {NORM_OPTIONS}) -> Tensor",
    f"linalg_norm(Tensor self, str ord, {NORM_OPTIONS}) -> Tensor",
)
def norm(
    x: Tensor, order: float | str | None, dims: list[int] | None, keep: bool, dtype: int | None
) -> Tensor:
    named = list(range(x.ndim)) if dims is None else dims
    if isinstance(order, str) or (order is not None and len(named) != 1):
        return matrix_norm(x, order, named, keep, dtype)
    return vector_norm(x, order, dims, keep, dtype)


operator("nuclear_norm(Tensor self, bool keepdim=False) -> Tensor", native=False)(
    lambda x, keep: norm(x, "nuc", None, keep, None)
)
operator("nuclear_norm(Tensor self, int[2] dim, bool keepdim=False) -> Tensor", native=False)(
    lambda x, dims, keep: matrix_norm(x, "nuc", dims, keep)
)


@on_arrays(*schemas("linalg_cond", "Tensor self, Scalar? p=None", "Tensor self, str p"))
def cond(a: Array, order: Literal["fro", "nuc"] | float | None) -> Array:
    real = np.finfo(a.dtype).dtype
    if not a.size:
        return np.zeros(a.shape[:-2], real)
    return np.asarray(np.linalg.cond(a, order), real)


@operator(
    *schemas("linalg_matrix_power matrix_power", "Tensor self, int n"),
    order=lambda result, _, count: column_major(result) if count == -1 else None,
)
def matrix_power(x: Tensor, count: int) -> Tensor:
    require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "expected a batch of square matrices")
    if count < 0:
        require_inexact("an inverse", x)
        return matrix_power(inverse(x), -count)
    if count == 0:
        unit = cast(iota(x.shape[-1], 0, 2) == iota(x.shape[-1]), x.dtype)
        return flat(unit.expand(x.shape), x)
    if count == 1:
        return x
    root = matrix_power(x, count // 2)
    return root @ root @ x if count % 2 else root @ root


@operator(*unary("linalg_matrix_exp matrix_exp"), native=False)
def matrix_exp(x: Tensor) -> Tensor:
    require_inexact("matrix_exp", x)
    square_size(x.numpy())
    if x.dtype in dtypes.HALVES:
        raise UnsupportedError("matrix_exp of 16-bit floats is not supported")
    return by_numpy(scipy_module("linalg").expm, x) if x.size else x


@operator("linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor")
def powers(x: Tensor, count: int | None) -> Tensor:
    x = x if x.ndim else x.reshape([1])
    count = x.shape[-1] if count is None else count
    require(count >= 0, "a Vandermonde matrix cannot have a negative number of columns")
    raised = accumulate("prod", x.unsqueeze(-1).expand((*x.shape, count)), -1)
    return pad(raised, [1], [0], 1).narrow(-1, 0, count)


@operator("vander(Tensor x, int? N=None, bool increasing=False) -> Tensor")
def vander(x: Tensor, count: int | None, increasing: bool) -> Tensor:
    require(x.ndim == 1, "vander needs a vector")
    return powers(x, count) if increasing else powers(x, count).flip(1)
