"""Distinct values and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.creation import linspace
from verglas.operators.aten.numerics import require_inexact, schemas, widened
from verglas.operators.aten.sorting import argsort
from verglas.operators.dtypes import Array
from verglas.operators.layout import Order, Rule, outermost, row_major
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, result_type

Groups = tuple[Tensor, Tensor, Tensor]
"""The distinct values, the group of each element, and the size of each group."""

_counting = partial(operator, native=False)
_GROUPS = "(Tensor, Tensor, Tensor)"
_WANTED = "bool return_inverse=False, bool return_counts=False"
_WEIGHTED = "Tensor? weight=None, bool density=False"


def _runs(items: Array, order: Array) -> tuple[Array, Array, Array]:
    """Group the equal neighbours among `items[order]`. No NaN equals another."""
    ordered = items[order]
    starts = np.ones(len(items), bool)
    starts[1:] = (ordered[1:] != ordered[:-1]).any(axis=tuple(range(1, items.ndim)))
    groups = np.empty(len(items), np.int64)
    groups[order] = np.cumsum(starts) - 1
    return ordered[starts], groups, np.bincount(groups).astype(np.int64)


def _unique_elements(x: Tensor, sort: bool, inverse: bool, counts: bool) -> Groups:
    flat = x.reshape([x.size])
    order = argsort(flat, 0).numpy() if sort else np.arange(x.size)
    values, groups, sizes = _runs(flat.numpy(), order)
    groups = groups.reshape(x.shape) if inverse else groups[:0]
    return Tensor(values), Tensor(groups), Tensor(sizes if counts else sizes[:0])


def _unique_slices(x: Tensor, sort: bool, dim: int) -> Groups:
    require(x.ndim, "a 0-d tensor has no slices")
    items = x.move_axis(x.axis(dim), 0)
    keys = widened(items).numpy().reshape(items.shape[0], math.prod(items.shape[1:]))
    order = np.lexsort(keys.T[::-1]) if sort and x.size else np.arange(len(keys))
    values, groups, sizes = map(Tensor, _runs(items.numpy(), order))
    return values.move_axis(0, dim), groups, sizes


@_counting(f"_unique2(Tensor self, bool sorted=True, {_WANTED}) -> {_GROUPS}")
def unique(x: Tensor, _: bool, inverse: bool, counts: bool) -> Groups:
    return _unique_elements(x, True, inverse, counts)


@_counting("_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)")
def unique_without_counts(x: Tensor, _: bool, inverse: bool) -> tuple[Tensor, Tensor]:
    return _unique_elements(x, True, inverse, False)[:2]


def _slice_orders(dim_at: int) -> tuple[Rule, ...]:
    """Each distinct slice lies in one piece."""

    def order(values: Tensor, *arguments: Any) -> Order:
        dim = arguments[dim_at]
        return None if dim is None else outermost(values.axis(dim), values.ndim)

    return order, row_major, row_major


@_counting(
    f"unique_dim(Tensor self, int dim, bool sorted=True, {_WANTED}) -> {_GROUPS}",
    order=_slice_orders(1),
)
def unique_dim(x: Tensor, dim: int, *_: bool) -> Groups:
    return _unique_slices(x, True, dim)


@_counting(
    f"unique_dim_consecutive(Tensor self, int dim, {_WANTED}) -> {_GROUPS}", order=_slice_orders(1)
)
def unique_dim_consecutive(x: Tensor, dim: int, *_: bool) -> Groups:
    return _unique_slices(x, False, dim)


@_counting(
    f"unique_consecutive(Tensor self, {_WANTED}, int? dim=None) -> {_GROUPS}",
    order=_slice_orders(3),
)
def unique_consecutive(x: Tensor, inverse: bool, counts: bool, dim: int | None) -> Groups:
    if dim is None or (dim == 0 and x.ndim == 1):
        return _unique_elements(x, False, inverse, counts)
    return _unique_slices(x, False, dim)


@_counting("bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor")
def bincount(x: Tensor, weights: Tensor | None, length: int) -> Tensor:
    require(x.ndim == 1 and dtypes.category(x.dtype) == 1, "bincount needs a vector of integers")
    if weights is None or not x.size:
        return cast(Tensor(np.bincount(x.numpy(), minlength=length)), dtypes.INT64)
    sums = Tensor(np.bincount(x.numpy(), cast(weights, dtypes.FLOAT64).numpy(), length))
    return cast(sums, dtypes.FLOAT32) if weights.dtype == dtypes.FLOAT32 else sums


def _span(values: Array, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    """The outer edges of a histogram. A single point is widened by `margin` on each side."""
    low, high = map(float, given or ((values.min(), values.max()) if values.size else (0, 1)))
    require(math.isfinite(low) and math.isfinite(high), "the histogram's range is not finite")
    require(low <= high, "the histogram's max must not be below its min")
    return (low - margin, high + margin) if low == high else (low, high)


@_counting("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor")
def histc(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    require_inexact("histc", x)
    require(bins > 0, "histc needs at least one bin")
    values = x.numpy().ravel()
    given = None if low == high and x.size else (low, high)
    start, end = np.array(_span(values, given, 1), x.dtype)
    inside = values[(values >= start) & (values <= end)]
    places = ((inside - start) * x.dtype.type(bins) / (end - start)).astype(np.int64)
    return cast(Tensor(np.bincount(np.minimum(places, bins - 1), minlength=bins)), x.dtype)


def _histogram(
    x: Tensor, edges: Sequence[Tensor], weight: Tensor | None, density: bool
) -> tuple[Tensor, list[Tensor]]:
    require_inexact("histogram", x)
    if any(np.any(np.diff(edge.numpy()) < 0) for edge in edges):
        raise UnsupportedError("histogram bin edges that decrease are not supported")
    counts, _ = np.histogramdd(
        x.numpy().reshape(-1, len(edges)),
        [edge.numpy() for edge in edges],
        density=density,
        weights=None if weight is None else weight.numpy().ravel(),
    )
    return cast(Tensor(counts), x.dtype), list(edges)


_DD = "(Tensor hist, Tensor[] bin_edges)"


@_counting(
    *schemas(
        "histogramdd",
        *(
            f"Tensor self, {kind} bins, float[]? range=None, {_WEIGHTED}"
            for kind in ("int[]", "int", "Tensor[]")
        ),
        returns=_DD,
    )
)
def histogramdd(
    x: Tensor,
    bins: int | Sequence[int | Tensor],
    limits: list[float] | None,
    weight: Tensor | None,
    density: bool,
) -> tuple[Tensor, list[Tensor]]:
    require(x.ndim >= 2, "histogramdd needs at least two dimensions")
    bins = [bins] * x.shape[-1] if isinstance(bins, int) else bins
    require(len(bins) == x.shape[-1], "histogramdd needs bins for each coordinate")

    def edges(axis: int, count: int | Tensor) -> Tensor:
        if isinstance(count, Tensor):
            return count
        require(count > 0, "a histogram needs at least one bin")
        span = _span(x.numpy()[..., axis], limits and limits[2 * axis : 2 * axis + 2], 0.5)
        return linspace(*span, count + 1, dtypes.CODES[x.dtype])

    return _histogram(x, [edges(*each) for each in enumerate(bins)], weight, density)


@_counting(
    f"histogram(Tensor self, int bins=100, *, float[]? range=None, {_WEIGHTED})"
    " -> (Tensor hist, Tensor bin_edges)"
)
def histogram(
    x: Tensor, bins: int | Tensor, limits: list[float] | None, weight: Tensor | None, density: bool
) -> tuple[Tensor, Tensor]:
    counts, (edges,) = histogramdd(x.reshape([x.size, 1]), [bins], limits, weight, density)
    return counts, edges


_counting(
    f"histogram(Tensor self, Tensor bins, *, {_WEIGHTED}) -> (Tensor hist, Tensor bin_edges)"
)(lambda x, edges, weight, density: histogram(x, edges, None, weight, density))


@_counting(
    *schemas(
        "isin",
        *(
            f"{operands}, *, bool assume_unique=False, bool invert=False"
            for operands in (
                "Tensor elements, Tensor test_elements",
                "Tensor elements, Scalar test_element",
                "Scalar element, Tensor test_elements",
            )
        ),
    )
)
def isin(x: Operand, members: Operand, _: bool, invert: bool) -> Tensor:
    dtype = result_type(x, members)
    values, candidates = (widened(cast(each, dtype)).numpy() for each in (x, members))
    return Tensor(np.asarray(np.isin(values, candidates, invert=invert)))
