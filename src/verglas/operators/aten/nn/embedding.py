"""Table look-ups, alone and summed in bags."""

from __future__ import annotations

from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.distances import vector_norm
from verglas.operators.aten.indexing import true_positions
from verglas.operators.aten.numerics import checked, maximum, minimum
from verglas.operators.autograd import following, is_differentiating, scaling_gradient
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Tensor,
    apply,
    cast,
    full,
    iota,
    repeat,
    take,
    tally,
    where,
)

_SUM, _MEAN, _MAX = range(3)
_BAGS = (
    "Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, "
    "bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False"
)
_BAG_RESULTS = "(Tensor, Tensor, Tensor, Tensor)"


@operator(
    "embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, "
    "bool sparse=False) -> Tensor"
)
def embedding(
    weight: Tensor, indices: Tensor, padding: int = -1, by_frequency: bool = False, _: bool = False
) -> Tensor:
    require(weight.ndim == 2, "'weight' must be 2-D")
    require(indices.dtype in (dtypes.INT32, dtypes.INT64), "indices must be int32 or int64")
    rows = take(weight, 0, indices)
    if is_differentiating() and (padding >= 0 or by_frequency):
        share = cast(indices != padding, weight.dtype)
        if by_frequency:
            share = share / take(tally(cast(indices, dtypes.INT64), weight.shape[0]), 0, indices)
        return scaling_gradient(rows, share.unsqueeze(-1))
    return rows


@operator(
    "embedding_renorm_(Tensor(a!) self, Tensor indices, float max_norm, float norm_type)"
    " -> Tensor(a!)",
    "_no_grad_embedding_renorm_(Tensor(a!) weight, Tensor input, float max_norm, float norm_type)"
    " -> Tensor(a!)",
)
def embedding_renorm(weight: Tensor, indices: Tensor, limit: float, order: float) -> Tensor:
    used = indices.reshape([indices.size])
    rows = cast(embedding(weight, used), dtypes.FLOAT64)
    norms = vector_norm(rows, order, [1], True)
    scaled, too_long = rows * (limit / (norms + 1e-7)), true_positions(norms > limit)

    def shorten(turn: int) -> None:  # row by row, as a scatter would copy the whole table
        at = too_long.select(0, turn).item()
        weight.select(0, used.select(0, at).item()).assign(scaled.select(0, at))

    repeat(too_long.size, shorten)
    return weight


@operator(
    f"embedding_bag({_BAGS}) -> {_BAG_RESULTS}",
    "embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, "
    "bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, "
    f"bool include_last_offset, int? padding_idx) -> {_BAG_RESULTS}",
    widen=True,
)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: int,
    _sparse: bool,
    sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_index: int | None = None,
) -> tuple[Tensor, ...]:
    """The bags, each index's bag, each bag's size, and in max mode the index of each maximum."""
    require(offsets.ndim == 1, "offsets has to be a 1D Tensor")
    require(mode == _SUM or sample_weights is None, "per_sample_weights needs mode='sum'")
    indices = indices.reshape([indices.size])
    rows = embedding(weight, indices, -1, by_frequency and mode != _MAX)
    bags = offsets.size - include_last_offset
    if sample_weights is not None:
        rows = rows * sample_weights.reshape((indices.size, 1))
    owners = bag_of_each(offsets, indices.size)
    # What belongs to no bag goes to a spare one at the end.
    targets = minimum(owners, bags)
    if padding_index is not None:
        targets = where(indices == padding_index % weight.shape[0], bags, targets)

    def collect(kind: str, values: Tensor, start: float) -> Tensor:
        initial = full((bags + 1, *values.shape[1:]), start, values.dtype)
        return apply(p.Scatter(kind), initial, values, targets)

    sizes = collect("sum", full(indices.shape, 1, dtypes.INT64), 0)
    divisors, winners = sizes.unsqueeze(1), sizes
    if mode == _MAX:
        result = where(divisors > 0, collect("max", rows, -np.inf), 0)
        places = where(rows == take(result, 0, targets), iota(indices.size, 0, 2), indices.size)
        listed = apply(p.Concat(0), indices, full([1], 0, indices.dtype))
        first = collect("min", places, indices.size)
        winners = take(listed, 0, first)
        if is_differentiating():  # the first of equal rows gets it all
            chosen = where(iota(indices.size, 0, 2) == take(first, 0, targets), rows, 0)
            result = following(result, collect("sum", chosen, 0))
    else:
        result = collect("sum", rows, 0)
        result = result / maximum(divisors, 1) if mode == _MEAN else result
    result, sizes, winners = (part.narrow(0, 0, bags) for part in (result, sizes, winners))
    return result, *(cast(part, indices.dtype) for part in (owners, sizes, winners))


@operator(
    *(
        f"_embedding_bag{end}({_BAGS}, int padding_idx=-1) -> {_BAG_RESULTS}"
        for end in ("", "_forward_only")
    ),
    widen=True,
)
def embedding_bag_kernel(*arguments: Any) -> tuple[Tensor, ...]:
    """Here a negative padding index means none."""
    *others, padding_index = arguments
    return embedding_bag(*others, padding_index=padding_index if padding_index >= 0 else None)  # type: ignore[misc]


def bag_of_each(offsets: Tensor, count: int) -> Tensor:
    """For each of `count` positions, the number of the last offset at or before it."""
    offsets = cast(offsets, dtypes.INT64)
    offsets = checked(offsets, (offsets == 0) | (iota(offsets.size) > 0), "offsets[0] has to be 0")
    starts = tally(offsets, count + 1)
    return maximum(apply(p.Scan("sum", 0), starts).narrow(0, 0, count) - 1, 0)
