"""Softmax and the logarithms of sums of exponentials."""

from __future__ import annotations

import math

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.comparison import isinf
from verglas.operators.aten.complex_numbers import real
from verglas.operators.aten.numerics import (
    converted,
    exp,
    log,
    schemas,
    to_floating,
    widened,
)
from verglas.operators.aten.reductions import reduced_axes
from verglas.operators.autograd import constant, derivative
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, where

_ALONG = "Tensor self, int dim, ScalarType? dtype=None"


def _below_peak(x: Tensor, dim: int) -> Tensor:
    require(dtypes.is_floating(x.dtype), f"softmax is not defined for {x.dtype}")
    return x - x.reduce("max", [dim], keep=True)


def _of_shares(g: Tensor, y: Tensor, x: Tensor, axes: tuple[int]) -> Tensor:
    return y * (g - (g * y).reduce("sum", axes, keep=True))


@derivative(_of_shares)
def _shares(x: Tensor, axes: tuple[int]) -> Tensor:
    weights = exp(_below_peak(x, *axes))
    return weights * (1 / weights.reduce("sum", axes, keep=True))


@derivative(_of_shares)
def _safe_shares(x: Tensor, axes: tuple[int]) -> Tensor:
    masked_out = (x == -math.inf).reduce("min", axes, keep=True)
    return where(masked_out, 0, _shares(x, axes=axes))


@derivative(lambda g, y, x, axes: g - exp(y) * g.reduce("sum", axes, keep=True))
def _log_shares(x: Tensor, axes: tuple[int]) -> Tensor:
    shifted = _below_peak(x, *axes)
    return shifted - log(exp(shifted).reduce("sum", axes, keep=True))


@operator(*schemas("softmax special_softmax", _ALONG))
def softmax(x: Tensor, dim: int, dtype: int | None = None) -> Tensor:
    x = converted(x, dtype)
    return cast(_shares(widened(x), axes=(x.axis(dim),)), x.dtype)


@operator(
    *schemas("log_softmax", _ALONG),
    "special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
)
def log_softmax(x: Tensor, dim: int, dtype: int | None = None) -> Tensor:
    x = converted(x, dtype)
    return cast(_log_shares(widened(x), axes=(x.axis(dim),)), x.dtype)


@operator("_softmax(Tensor self, int dim, bool half_to_float) -> Tensor")
def softmax_kernel(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return softmax(widened(x) if half_to_float else x, dim)


@operator("_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor")
def log_softmax_kernel(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return log_softmax(widened(x) if half_to_float else x, dim)


@operator(*schemas("_safe_softmax", _ALONG))
def safe_softmax(x: Tensor, dim: int, dtype: int | None = None) -> Tensor:
    """Gives zeros, not NaN, for a row that is masked out entirely."""
    x = converted(x, dtype)
    return cast(_safe_shares(widened(x), axes=(x.axis(dim),)), x.dtype)


@operator(
    *schemas("logsumexp special_logsumexp", "Tensor self, int[1] dim, bool keepdim=False"),
    widen=True,
)
def logsumexp(x: Tensor, dims: list[int], keep: bool) -> Tensor:
    x, axes = to_floating(x), reduced_axes(x, dims)
    peak = real(constant(x)).reduce("max", axes, keep=True)
    peak = where(isinf(peak), 0, peak)
    total = exp(x - peak).reduce("sum", axes, keep)
    return log(total) + peak.reshape(total.shape)
