"""Distinct values and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.creation import linspace
from verglas.operators.aten.indexing import true_positions
from verglas.operators.aten.numerics import (
    as_size,
    checked,
    isnan,
    maximum,
    minimum,
    require_inexact,
    schemas,
    widened,
)
from verglas.operators.aten.searching import searchsorted
from verglas.operators.aten.sorting import argsort, sort
from verglas.operators.dtypes import Array
from verglas.operators.layout import Order, Rule, outermost, row_major
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    apply,
    cast,
    full,
    iota,
    pad,
    repeat,
    result_type,
    take,
    tally,
    where,
)

Groups = tuple[Tensor, Tensor, Tensor]
"""The distinct values, the group of each element, and the size of each group."""

_counting = partial(operator, native=False)
_MOST_COMPARED = 32
"""Of the members that `isin` compares one by one, which is quicker than a search."""
_GROUPS = "(Tensor, Tensor, Tensor)"
_WANTED = "bool return_inverse=False, bool return_counts=False"
_WEIGHTED = "Tensor? weight=None, bool density=False"


def _runs(items: Tensor, order: Tensor | None) -> Groups:
    """Group the equal neighbours among `items[order]`. No NaN equals another."""
    ordered, count = items if order is None else take(items, 0, order), items.shape[0]
    earlier = take(ordered, 0, maximum(iota(count) - 1, 0))
    is_first = (ordered != earlier).reduce("max", range(1, items.ndim)) | (iota(count) == 0)
    starts = true_positions(is_first)
    groups = apply(p.Scan("sum", 0), cast(is_first, dtypes.INT64)) - 1
    if order is not None:
        groups = apply(p.Scatter("set"), groups, groups, order)
    ends = pad(starts, [0], [1], count).narrow(0, 1, starts.size)
    return take(ordered, 0, starts), groups, ends - starts


def _unique_elements(x: Tensor, sort: bool, inverse: bool, counts: bool) -> Groups:
    flat, nothing = x.reshape([x.size]), full([0], 0, dtypes.INT64)
    values, groups, sizes = _runs(flat, argsort(flat, 0) if sort else None)
    return values, groups.reshape(x.shape) if inverse else nothing, sizes if counts else nothing


def _lexical_order(items: Tensor) -> Tensor:
    count, width = items.shape[0], math.prod(items.shape[1:])
    keys, order = items.reshape((count, width)), iota(count).copy()

    def sort_by_column(turn: int) -> None:
        column = take(keys.select(1, width - 1 - turn), 0, order)
        order.store(take(order, 0, argsort(column, 0)))

    repeat(width, sort_by_column)
    return order


def _unique_slices(x: Tensor, sort: bool, dim: int) -> Groups:
    require(x.ndim, "a 0-d tensor has no slices")
    items = x.move_axis(x.axis(dim), 0)
    values, groups, sizes = _runs(items, _lexical_order(items) if sort else None)
    return values.move_axis(0, dim), groups, sizes


@operator(f"_unique2(Tensor self, bool sorted=True, {_WANTED}) -> {_GROUPS}")
def unique(x: Tensor, _: bool, inverse: bool, counts: bool) -> Groups:
    return _unique_elements(x, True, inverse, counts)


@operator("_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)")
def unique_without_counts(x: Tensor, _: bool, inverse: bool) -> tuple[Tensor, Tensor]:
    return _unique_elements(x, True, inverse, False)[:2]


def _slice_orders(dim_at: int) -> tuple[Rule, ...]:
    """Each distinct slice lies in one piece."""

    def order(values: Tensor, *arguments: Any) -> Order:
        dim = arguments[dim_at]
        return None if dim is None else outermost(values.axis(dim), values.ndim)

    return order, row_major, row_major


@operator(
    f"unique_dim(Tensor self, int dim, bool sorted=True, {_WANTED}) -> {_GROUPS}",
    order=_slice_orders(1),
)
def unique_dim(x: Tensor, dim: int, *_: bool) -> Groups:
    return _unique_slices(x, True, dim)


@operator(
    f"unique_dim_consecutive(Tensor self, int dim, {_WANTED}) -> {_GROUPS}", order=_slice_orders(1)
)
def unique_dim_consecutive(x: Tensor, dim: int, *_: bool) -> Groups:
    return _unique_slices(x, False, dim)


@operator(
    f"unique_consecutive(Tensor self, {_WANTED}, int? dim=None) -> {_GROUPS}",
    order=_slice_orders(3),
)
def unique_consecutive(x: Tensor, inverse: bool, counts: bool, dim: int | None) -> Groups:
    if dim is None or (dim == 0 and x.ndim == 1):
        return _unique_elements(x, False, inverse, counts)
    return _unique_slices(x, False, dim)


@operator("bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor")
def bincount(x: Tensor, weights: Tensor | None, length: int) -> Tensor:
    require(x.ndim == 1 and dtypes.category(x.dtype) == 1, "bincount needs a vector of integers")
    require(length >= 0, "minlength should be >= 0")
    x = cast(checked(x, x >= 0, "bincount only supports non-negative integers"), dtypes.INT64)
    length = as_size(maximum(x.reduce("max") + 1, length))
    if weights is None or x.size == 0:  # torch gives integers for no elements
        return tally(x, length)
    sums = tally(x, length, cast(weights, dtypes.FLOAT64))
    return cast(sums, dtypes.FLOAT32) if weights.dtype == dtypes.FLOAT32 else sums


def _span(values: Array, given: Sequence[float] | None) -> tuple[float, float]:
    """The outer edges of a histogram. A single point is widened by a half on each side."""
    low, high = map(float, given or ((values.min(), values.max()) if values.size else (0, 1)))
    require(math.isfinite(low) and math.isfinite(high), "the histogram's range is not finite")
    require(low <= high, "the histogram's max must not be below its min")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


@operator("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor")
def histc(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    require_inexact("histc", x)
    require(bins > 0, "histc needs at least one bin")
    require(low <= high, "the histogram's max must not be below its min")
    values, start, end = x.reshape([x.size]), cast(low, x.dtype), cast(high, x.dtype)
    if low == high:
        is_empty = cast(x.size == 0, dtypes.BOOL)
        start, end = where(is_empty, start, x.reduce("min")), where(is_empty, end, x.reduce("max"))
    margin = cast(start == end, x.dtype)
    is_finite = (abs(start) < math.inf) & (abs(end) < math.inf)
    start, end = (
        checked(start, is_finite, "the histogram's range is not finite") - margin,
        end + margin,
    )
    places = minimum(cast((values - start) * bins / (end - start), dtypes.INT64), bins - 1)
    # What lies outside goes to a spare bin at the end.
    places = where((values >= start) & (values <= end), maximum(places, 0), bins)
    return cast(tally(places, bins + 1).narrow(0, 0, bins), x.dtype)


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
        span = _span(x.numpy()[..., axis], limits and limits[2 * axis : 2 * axis + 2])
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


@operator(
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
    values, candidates = (widened(cast(each, dtype)) for each in (x, members))
    candidates = candidates.reshape([candidates.size])
    if known(candidates.size <= _MOST_COMPARED):
        found = (values == candidates.reshape((candidates.size, *[1] * values.ndim))).reduce(
            "max", [0]
        )
    else:
        # A search needs an order, so NaN becomes the greatest value, and comes after that.
        ordered = sort(candidates, 0)[0]
        keys = where(isnan(ordered), cast(dtypes.extremes(values.dtype)[1], values.dtype), ordered)
        places = searchsorted(keys, values, False, False)
        found = (take(pad(ordered, [0], [1]), 0, places) == values) & (places < ordered.size)
    return ~found if invert else found
