"""Medians, quantiles, modes and covariance."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten import ties
from verglas.operators.aten.arithmetic import lerp
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.complex_numbers import conj, from_parts, imag, real
from verglas.operators.aten.extrema import index_of_extreme, of_whole
from verglas.operators.aten.numerics import (
    checked,
    isnan,
    maximum,
    require_same_dtype,
    schemas,
    sqrt,
    to_floating,
    widened,
)
from verglas.operators.aten.reductions import total
from verglas.operators.aten.scans import scan
from verglas.operators.aten.sorting import WITH_INDICES, argsort, pick
from verglas.operators.aten.views import diagonal
from verglas.operators.autograd import constant
from verglas.operators.layout import Order
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, elementwise, full, iota, pad, where

_ALONG = "int dim=-1, bool keepdim=False"


class _Lines:
    """A tensor sorted along one dimension, which is moved to the end.

    The sort is stable and native, unless `arrange` gives the order of each line's positions.
    """

    def __init__(
        self,
        x: Tensor,
        dim: int,
        keep: bool,
        arrange: Callable[[ties.Keys], list[int]] | None = None,
    ) -> None:
        axis = x.axis(dim)
        lines = x.move_axis(axis, -1) if x.ndim else x.reshape([1])
        self.length = lines.shape[-1]
        require(self.length > 0, "expected the reduced dimension to have a non-zero size")
        self.indices = argsort(lines, -1)
        if arrange and lines.size and not isnan(constant(lines)).reduce("max"):
            self.indices = ties.along(arrange, widened(constant(lines)), -1)
        self.values = pick(lines, -1, self.indices)
        self.shape = [1 if at == axis else n for at, n in enumerate(x.shape) if keep or at != axis]

    def numbers(self) -> Tensor:
        """How many elements of each line are not NaN. They come first."""
        return total(~isnan(self.values), -1, keep=True)

    def at(self, ranks: Tensor) -> tuple[Tensor, Tensor]:
        ranks = ranks.expand((*self.values.shape[:-1], 1))
        values, indices = (pick(x, -1, ranks) for x in (self.values, self.indices))
        return values.reshape(self.shape), indices.reshape(self.shape)


@operator(f"kthvalue(Tensor self, SymInt k, {_ALONG}) -> {WITH_INDICES}")
def kthvalue(x: Tensor, k: int, dim: int, keep: bool) -> tuple[Tensor, Tensor]:
    require(1 <= k <= (x.shape[x.axis(dim)] if x.ndim else 1), "kthvalue: k is out of range")
    rank = cast(k - 1, dtypes.INT64)
    if dtypes.is_integral(x.dtype):
        return _Lines(x, dim, keep, partial(ties.kth, rank=int(k) - 1)).at(rank)
    lines = _Lines(x, dim, keep)
    values, indices = lines.at(rank)
    if not ties.matter(x):
        return values, indices
    keys = constant(lines.values)
    tied = total(keys == keys.narrow(-1, k - 1, 1), -1, keep=True) > 1
    if ties.are_settled(keys, tied):
        return _Lines(x, dim, keep, partial(ties.kth, rank=k - 1)).at(rank)
    return ties.guarded(values.reshape(tied.shape), tied, -1).reshape(values.shape), indices


@operator(f"mode(Tensor self, {_ALONG}) -> {WITH_INDICES}", native=False)
def mode(x: Tensor, dim: int, keep: bool) -> tuple[Tensor, Tensor]:
    """The least of the commonest values, and a place that has it."""
    lines = _Lines(x, dim, keep, lambda keys: ties.quicksorted(keys, list(range(len(keys)))))
    later, earlier = (lines.values.narrow(-1, start, lines.length - 1) for start in (1, 0))
    ranks = iota(lines.length)
    run_starts = scan("max", where(pad(later != earlier, [1], [0]), ranks, 0), -1)
    return lines.at(index_of_extreme("max", ranks - run_starts, -1, True))


def median_along(skip_nan: bool, x: Tensor, dim: int, keep: bool) -> tuple[Tensor, Tensor]:
    lines = _Lines(x, dim, keep)
    numbers, middle = lines.numbers(), (lines.length - 1) // 2
    if skip_nan:
        return lines.at(where(numbers > 0, elementwise("shr", numbers - 1, 1), middle))
    return lines.at(where(numbers < lines.length, numbers, middle))


def median(skip_nan: bool, x: Tensor) -> Tensor:
    if not x.size:
        return full((), math.nan, x.dtype)
    return of_whole(median_along(skip_nan, x.reshape([x.size]), 0, False)[0], x)


def quantile(
    skip_nan: bool, x: Tensor, q: Tensor | float, dim: int | None, keep: bool, interpolation: str
) -> Tensor:
    require(x.dtype in (dtypes.FLOAT32, dtypes.FLOAT64), "quantile needs float32 or float64")
    q = q if isinstance(q, Tensor) else cast(q, x.dtype)
    require_same_dtype("quantile", x, q)
    require(q.ndim <= 1, "quantile needs q to be a scalar or a 1-D tensor")
    q = checked(q, (q >= 0) & (q <= 1), "quantile needs q in the range [0, 1]")
    lines = _Lines(x.reshape([x.size]), 0, False) if dim is None else _Lines(x, dim, keep)
    numbers, last = lines.numbers(), lines.length - 1
    if skip_nan:
        ranks = maximum(q * (numbers - 1), 0)
    else:
        ranks = where(numbers < lines.length, last, q * last)

    def rounded(function: str) -> Tensor:
        return pick(lines.values, -1, elementwise(function, ranks))

    roundings = {"lower": "floor", "higher": "ceil", "nearest": "round"}
    if interpolation in roundings:
        result = rounded(roundings[interpolation])
    else:
        require(interpolation in ("linear", "midpoint"), f"unknown interpolation {interpolation!r}")
        weight = 0.5 if interpolation == "midpoint" else ranks - elementwise("floor", ranks)
        result = lerp(rounded("floor"), rounded("ceil"), weight)
    shape = [1] * x.ndim if dim is None and keep else lines.shape
    return result.move_axis(-1, 0).reshape([*q.shape, *shape])


def _quantiles_order(result: Tensor, _: Tensor, q: Tensor | float, *_options: object) -> Order:
    """The quantiles of one line lie together."""
    return (*range(1, result.ndim), 0) if isinstance(q, Tensor) and q.ndim else None


for _prefix in ("", "nan"):
    operator(f"{_prefix}median(Tensor self) -> Tensor")(partial(median, bool(_prefix)))
    operator(f"{_prefix}median(Tensor self, int dim, bool keepdim=False) -> {WITH_INDICES}")(
        partial(median_along, bool(_prefix))
    )
    _rest = 'int? dim=None, bool keepdim=False, *, str interpolation="linear"'
    operator(
        *schemas(
            f"{_prefix}quantile",
            f"Tensor self, Tensor q, {_rest}",
            f"Tensor self, float q, {_rest}",
        ),
        order=_quantiles_order,
    )(partial(quantile, bool(_prefix)))


@operator(
    "cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor",
    widen=True,
)
def cov(x: Tensor, correction: int, counts: Tensor | None, trust: Tensor | None) -> Tensor:
    require(x.ndim <= 2 and x.dtype != dtypes.BOOL, "cov needs numbers in at most two dimensions")
    x = to_floating(x if x.ndim == 2 else x.reshape([1, x.size]))
    weights = full([x.shape[1]], 1, real(x).dtype)
    for factor in (counts, trust):
        if factor is not None:
            require(factor.size == x.shape[1], "cov needs one weight for each observation")
            weights = weights * checked(factor, factor >= 0, "cov weights cannot be negative")
    mass = total(weights)
    freedom = mass - correction * (1 if trust is None else total(weights * trust) / mass)
    centred = x - total(x * weights, 1, keep=True) / mass
    result = centred @ conj(centred * weights).transpose() / maximum(freedom, 0)
    return result.reshape(()) if x.shape[0] == 1 else result


@operator("corrcoef(Tensor self) -> Tensor", widen=True)
def corrcoef(x: Tensor) -> Tensor:
    covariance = cov(x, 1, None, None)
    if not covariance.ndim:
        return covariance / covariance
    spread = sqrt(real(diagonal(covariance, 0, 0, 1)))
    ratio = covariance / spread.unsqueeze(1) / spread
    if dtypes.is_complex(ratio.dtype):
        return from_parts(clamp(real(ratio), -1, 1), clamp(imag(ratio), -1, 1))
    return clamp(ratio, -1, 1)
