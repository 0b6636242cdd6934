"""Operators that join, repeat and reorder tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.indexing import nonzero
from verglas.operators.aten.numerics import as_size, checked, widened
from verglas.operators.aten.views import at_least, distinct_axes, flatten, meshgrid
from verglas.operators.layout import (
    Order,
    channels_last,
    format_rule,
    in_format,
    is_channels_last,
    preserved_order,
)
from verglas.operators.symbolic import Symbolic, choose, greatest, known
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Tensor,
    apply,
    cast,
    concat,
    iota,
    pad,
    take,
    tally,
    wrap_axis,
)


def _promoted(tensors: Sequence[Tensor]) -> list[Tensor]:
    require(tensors, "expected a non-empty list of Tensors")
    dtype = reduce(dtypes.promote_types, (x.dtype for x in tensors))
    return [cast(x, dtype) for x in tensors]


@format_rule
def joined_order(result: Tensor, tensors: Sequence[Tensor], *_: object) -> Order:
    return channels_last(result.ndim) if all(map(is_channels_last, tensors)) else None


@operator(
    *(
        f"{name}(Tensor[] tensors, int dim=0) -> Tensor"
        for name in ("cat", "concat", "concatenate")
    ),
    order=joined_order,
)
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    tensors = _promoted(tensors)
    require(all(x.shape for x in tensors), "zero-dimensional tensor cannot be concatenated")
    if any(x.ndim > 1 for x in tensors):
        tensors = [x for x in tensors if x.ndim > 1 or x.shape != (0,)]  # `[]` joins any shape
    elif all(known(x.size == 0) for x in tensors):  # along any dimension
        return tensors[0]
    return concat(tensors, dim)


def _stacked_order(result: Tensor, tensors: Sequence[Tensor], dim: int) -> Order:
    """Torch joins along the axis that is there, if one is, and then splits it in two."""
    new, order = wrap_axis(dim, result.ndim), joined_order(tensors[0], tensors)
    if order is None or new == len(order):
        return None
    parts = ([new, new + 1] if axis == new else [axis + (axis > new)] for axis in order)
    return tuple(itertools.chain(*parts))


@operator(
    *(f"{x}stack(Tensor[] tensors, int dim=0) -> Tensor" for x in ("", "_")), order=_stacked_order
)
def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return concat([x.unsqueeze(dim) for x in _promoted(tensors)], dim)


@operator("hstack(Tensor[] tensors) -> Tensor", order=joined_order)
def hstack(tensors: list[Tensor]) -> Tensor:
    return cat([at_least(1, x) for x in tensors], int(bool(tensors) and tensors[0].ndim > 1))


@operator(
    "vstack(Tensor[] tensors) -> Tensor",
    "row_stack(Tensor[] tensors) -> Tensor",
    order=joined_order,
)
def vstack(tensors: list[Tensor]) -> Tensor:
    return cat([at_least(2, x) for x in tensors], 0)


@operator("dstack(Tensor[] tensors) -> Tensor", order=joined_order)
def dstack(tensors: list[Tensor]) -> Tensor:
    return cat([at_least(3, x) for x in tensors], 2)


@operator("column_stack(Tensor[] tensors) -> Tensor", order=joined_order)
def column_stack(tensors: list[Tensor]) -> Tensor:
    return cat([x if x.ndim > 1 else x.reshape((x.size, 1)) for x in tensors], 1)


def _lengthened(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    rest = [0] * (x.ndim - axis - 1)
    return pad(x, [before, *rest], [after, *rest])


@operator("_chunk_cat(Tensor[] tensors, int dim, int num_chunks) -> Tensor")
def chunk_cat(tensors: list[Tensor], dim: int, chunks: int) -> Tensor:
    require(tensors and chunks > 0, "_chunk_cat expects tensors and a positive number of chunks")
    axis = tensors[0].axis(dim)
    padded = [_lengthened(x, axis, 0, -x.shape[axis] % chunks) for x in tensors]
    rows = [flatten(x, axis) for x in padded]
    return cat([x.reshape((*x.shape[:axis], chunks, x.shape[-1] // chunks)) for x in rows], -1)


@operator("block_diag(Tensor[] tensors) -> Tensor")
def block_diag(tensors: list[Tensor]) -> Tensor:
    require(all(x.ndim <= 2 for x in tensors), "block_diag expects at most 2 dimensions")
    blocks = [at_least(2, x) for x in tensors]
    edges = list(itertools.accumulate((x.shape[1] for x in blocks), initial=0))
    rows = [_lengthened(x, 1, edges[i], edges[-1] - edges[i + 1]) for i, x in enumerate(blocks)]
    return cat(rows, 0) if rows else Tensor(np.zeros((1, 0), dtypes.FLOAT32))


@operator("cartesian_prod(Tensor(a)[] tensors) -> Tensor(a)")
def cartesian_prod(tensors: list[Tensor]) -> Tensor:
    require(all(x.ndim == 1 for x in tensors), "cartesian_prod expects 1-D tensors")
    return tensors[0] if len(tensors) == 1 else stack([*map(flatten, meshgrid(tensors))], 1)


@operator("combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor")
def combinations(x: Tensor, count: int, with_replacement: bool) -> Tensor:
    require(x.ndim == 1 and count >= 0, "combinations expects a 1-D tensor and r >= 0")
    if count == 0:
        return x.narrow(0, 0, 0)
    if isinstance(x.size, Symbolic):  # as for the pairs of any number of atoms
        places = [iota(x.size, axis, count) for axis in range(count)]
        steps = (a <= b if with_replacement else a < b for a, b in itertools.pairwise(places))
        return take(x, 0, nonzero(math.prod(steps, start=places[0] >= 0)))
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = np.array(list(choose(range(x.size), count)), dtypes.INT64)
    return take(x, 0, Tensor(chosen.reshape(-1, count)))


@operator("repeat(Tensor self, int[] repeats) -> Tensor")
def repeat(x: Tensor, repeats: list[int]) -> Tensor:
    require(len(repeats) >= x.ndim, "repeat: fewer repeats than the tensor has dimensions")
    pairs = list(zip(repeats, (1,) * (len(repeats) - x.ndim) + x.shape, strict=True))
    spread = x.reshape([n for _, size in pairs for n in (1, size)])
    return spread.expand([n for pair in pairs for n in pair]).reshape([a * b for a, b in pairs])


@operator("tile(Tensor self, int[] dims) -> Tensor")
def tile(x: Tensor, repeats: list[int]) -> Tensor:
    return repeat(x, [1] * (x.ndim - len(repeats)) + repeats)


@operator("sum_to_size(Tensor(a) self, int[] size) -> Tensor(a)")
def sum_to_size(x: Tensor, shape: list[int]) -> Tensor:
    """The inverse of broadcasting."""
    require(p.broadcast_shapes(x.shape, tuple(shape)) == x.shape, "the size is not expandable")
    new = x.ndim - len(shape)
    axes = [i for i, n in enumerate(x.shape) if i < new or shape[i - new] != n]
    if not axes and shape:
        return x
    wide = dtypes.INT64 if dtypes.is_integral(x.dtype) else x.dtype
    return cast(widened(cast(x, wide)).reduce("sum", axes), wide).reshape(shape)


_OUTPUT_SIZE = "*, int? output_size=None) -> Tensor"


def _repeated_axis(x: Tensor, dim: int | None) -> tuple[Tensor, int]:
    return (flatten(x), 0) if dim is None else (x, x.axis(dim))


@operator(f"repeat_interleave(Tensor self, int repeats, int? dim=None, {_OUTPUT_SIZE}")
def repeat_each(x: Tensor, repeats: int, dim: int | None, size: int | None = None) -> Tensor:
    x, axis = _repeated_axis(x, dim)
    require(size is None or size == repeats * x.shape[axis], "output_size is not the right size")
    shape = (*x.shape[: axis + 1], repeats, *x.shape[axis + 1 :])
    return flatten(x.unsqueeze(axis + 1).expand(shape), axis, axis + 1)


@operator(f"repeat_interleave(Tensor repeats, {_OUTPUT_SIZE}")
def repeated_positions(repeats: Tensor, size: int | None) -> Tensor:
    valid = repeats.ndim == 1 and repeats.dtype in (dtypes.INT32, dtypes.INT64)
    require(valid, "repeats must be a 1-D tensor of int32 or int64")
    counts = cast(checked(repeats, repeats >= 0, "repeats can not be negative"), dtypes.INT64)
    total = counts.reduce("sum")
    # Without any repeats, torch does not look at the size that it is given.
    size = as_size(total) if size is None else choose(counts.size == 0, 0, size)
    ends = apply(p.Scan("sum", 0), counts)
    ends = checked(ends, total == size, "output_size is not the sum of the repeats")
    steps = tally(ends, size + 1)
    return cast(apply(p.Scan("sum", 0), steps.narrow(0, 0, size)), repeats.dtype)


@operator(f"repeat_interleave(Tensor self, Tensor repeats, int? dim=None, {_OUTPUT_SIZE}")
def repeat_interleave(x: Tensor, repeats: Tensor, dim: int | None, size: int | None) -> Tensor:
    x, axis = _repeated_axis(x, dim)
    return take(x, axis, repeated_positions(repeats.expand([x.shape[axis]]), size))


@operator(
    "roll(Tensor self, int[1] shifts, int[1] dims=[]) -> Tensor",
    order=lambda result, x, _, dims: in_format(result, x) if dims else None,
)
def roll(x: Tensor, shifts: list[int], dims: list[int]) -> Tensor:
    if not dims:
        return roll(flatten(x), shifts, [0]).reshape(x.shape)
    require(len(shifts) == len(dims), "shifts and dimensions must align")
    if known(x.size == 0):
        return x
    for shift, axis in zip(shifts, map(x.axis, dims), strict=True):
        moved = shift % greatest(x.shape[axis], 1)
        kept = x.shape[axis] - moved
        x = concat([x.narrow(axis, kept, moved), x.narrow(axis, 0, kept)], axis)
    return x


@operator("flip(Tensor self, int[] dims) -> Tensor", pointwise=True)
def flip(x: Tensor, dims: list[int]) -> Tensor:
    axes = distinct_axes(x, dims)
    return reduce(Tensor.flip, axes, x) if x.shape else x


@operator("fliplr(Tensor self) -> Tensor", pointwise=True)
def fliplr(x: Tensor) -> Tensor:
    return x.flip(x.axis(1))


@operator("flipud(Tensor self) -> Tensor", pointwise=True)
def flipud(x: Tensor) -> Tensor:
    require(x.shape, "Input must be >= 1-d")
    return x.flip(0)


def _rotated_order(_: Tensor, x: Tensor, turns: int, dims: list[int]) -> Order:
    if turns % 4 == 0:
        return None
    return preserved_order(x.transpose(*dims) if turns % 2 else x)


@operator("rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", order=_rotated_order)
def rot90(x: Tensor, turns: int, dims: list[int]) -> Tensor:
    require(len(dims) == 2, "expected total rotation dims == 2")
    first, second = distinct_axes(x, dims)
    for _ in range(turns % 4):
        x = x.flip(second).transpose(first, second)
    return x
