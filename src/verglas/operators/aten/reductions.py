"""Sums, products, means, variances and truth over dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import squared_magnitude
from verglas.operators.aten.numerics import (
    converted,
    isnan,
    maximum,
    require_inexact,
    schemas,
    sqrt,
    widened,
)
from verglas.operators.autograd import constant, derivative, is_differentiating, sloped
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, where

Dims = Sequence[int] | int | None

_TYPED = "*, ScalarType? dtype=None"


def reduced_axes(x: Tensor, dims: Dims) -> list[int]:
    """The axes that a `dim` argument names. None and the empty list name all of them."""
    if dims is not None and not isinstance(dims, Sequence):
        dims = [dims]
    axes = [x.axis(dim) for dim in dims or range(x.ndim)]
    require(len(set(axes)) == len(axes), "a dimension appears more than once in the list of dims")
    return axes if x.ndim else []


def count_along(x: Tensor, axes: Sequence[int]) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def summand(x: Tensor, dtype: int | None) -> Tensor:
    """`x` in the dtype of its sums and products, which is int64 for integers by default."""
    if dtype is None and dtypes.is_integral(x.dtype):
        return cast(x, dtypes.INT64)
    return converted(x, dtype)


def _accumulate(kind: str, x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    x = summand(x, dtype)
    return cast(widened(x).reduce(kind, reduced_axes(x, dims), keep), x.dtype)


@operator(f"sum(Tensor self, int[1]? dim, bool keepdim=False, {_TYPED}) -> Tensor")
def total(x: Tensor, dims: Dims = None, keep: bool = False, dtype: int | None = None) -> Tensor:
    return _accumulate("sum", x, dims, keep, dtype)


@operator(f"prod(Tensor self, int dim, bool keepdim=False, {_TYPED}) -> Tensor")
def product(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    return _accumulate("prod", x, dims, keep, dtype)


@operator(f"mean(Tensor self, int[1]? dim, bool keepdim=False, {_TYPED}) -> Tensor")
def mean(x: Tensor, dims: Dims = None, keep: bool = False, dtype: int | None = None) -> Tensor:
    x, axes = converted(x, dtype), reduced_axes(x, dims)
    require_inexact("mean", x)
    return cast(widened(x).reduce("sum", axes, keep) / count_along(x, axes), x.dtype)


def _over_all(function: Callable[..., Tensor], x: Tensor, dtype: int | None) -> Tensor:
    return function(x, None, False, dtype)


for _name, _function in {"sum": total, "prod": product, "mean": mean}.items():
    operator(f"{_name}(Tensor self, {_TYPED}) -> Tensor")(partial(_over_all, _function))


@operator(f"nansum(Tensor self, int[1]? dim=None, bool keepdim=False, {_TYPED}) -> Tensor")
def nansum(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    return total(sloped(where(isnan(x), False, x), x, ~isnan(x)), dims, keep, dtype)


@operator(f"nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, {_TYPED}) -> Tensor")
def nanmean(x: Tensor, dims: Dims, keep: bool, dtype: int | None) -> Tensor:
    require_inexact("nanmean", x)
    return nansum(x, dims, keep, dtype) / total(~isnan(x), dims, keep)


@operator(*schemas("count_nonzero", "Tensor self, int? dim=None", "Tensor self, int[] dim"))
def count_nonzero(x: Tensor, dims: Dims) -> Tensor:
    return total(x != 0, dims)


def _truth(kind: str, x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
    axes = [] if dims == [] else reduced_axes(x, dims)  # here the empty list names no dimension
    result = cast(x, dtypes.BOOL).reduce(kind, axes, keep)
    return cast(result, x.dtype) if x.dtype == dtypes.UINT8 else result


for _name, _kind in {"any": "max", "all": "min"}.items():
    operator(
        f"{_name}(Tensor self) -> Tensor",
        f"{_name}(Tensor self, int dim, bool keepdim=False) -> Tensor",
        f"{_name}(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor",
    )(partial(_truth, _kind))


def var_mean(x: Tensor, dims: Dims, correction: float | None, keep: bool) -> tuple[Tensor, Tensor]:
    require_inexact("var", x)
    axes = reduced_axes(x, dims)
    centre = mean(x, axes, keep=True)
    centred, count = x - centre, cast(count_along(x, axes), dtypes.real_type(x.dtype))
    freedom = count - (1 if correction is None else correction)
    variance = squared_magnitude(centred).reduce("sum", axes, keep) / maximum(freedom, 0)
    if is_differentiating():
        slope = centred * (2 / freedom)
        if dims is None:  # torch's formula for the whole differs where no freedom is left
            slope = where(freedom > 0, slope, abs(constant(centred)) * math.inf)
        variance = sloped(variance.reshape(centre.shape), x, slope).reshape(variance.shape)
    return variance, centre.reshape(variance.shape)


@derivative(lambda g, y, x: where(y == 0, 0, g / (where(y == 0, 1, y) * 2)))
def root(x: Tensor) -> Tensor:
    """Of a sum of squares. As in torch, a length of zero has a derivative of zero."""
    return sqrt(x)


def _register_spread(name: str, finish: Callable[[Tensor, Tensor], Any]) -> None:
    def along(x: Tensor, dims: Dims, correction: float | None, keep: bool) -> Any:
        return finish(*var_mean(x, dims, correction, keep))

    forms = partial(schemas, name, returns="(Tensor, Tensor)" if "mean" in name else "Tensor")
    operator(*forms("Tensor self, bool unbiased=True"), widen=True)(
        lambda x, unbiased: along(x, None, unbiased, False)
    )
    operator(
        *forms("Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False"),
        *forms("Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False"),
        widen=True,
    )(along)


_register_spread("var", lambda variance, _: variance)
_register_spread("std", lambda variance, _: root(variance))
_register_spread("var_mean", lambda variance, centre: (variance, centre))
_register_spread("std_mean", lambda variance, centre: (root(variance), centre))
