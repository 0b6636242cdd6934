"""Triangles and diagonals of matrices, and the inverses of views: `*_scatter`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten import views
from verglas.operators.aten.indexing import nonzero
from verglas.operators.aten.options import LONG_OPTIONS, chosen_dtype, element
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import preserved_order
from verglas.operators.symbolic import Symbolic, every, greatest, known
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, full, iota, where

Scatter = Callable[..., Tensor]


def _offsets(x: Tensor) -> Tensor:
    """How far above the main diagonal each element of a matrix is."""
    require(x.ndim >= 2, "the input must have at least 2 dimensions")
    return iota(x.shape[-1], 1, 2) - iota(x.shape[-2], 0, 2)


@operator("tril(Tensor self, int diagonal=0) -> Tensor")
def tril(x: Tensor, offset: int = 0) -> Tensor:
    return where(_offsets(x) <= offset, x, False)


@operator("triu(Tensor self, int diagonal=0) -> Tensor")
def triu(x: Tensor, offset: int = 0) -> Tensor:
    return where(_offsets(x) >= offset, x, False)


def _triangle_indices(
    triangle: Callable[[Tensor, int], Tensor], rows: int, columns: int, offset: int, *options: Any
) -> Tensor:
    require((rows >= 0) & (columns >= 0), "row and col must be non-negative")
    if any(isinstance(n, Symbolic) for n in (rows, columns, offset)):
        indices = nonzero(triangle(full((rows, columns), True, dtypes.BOOL), offset)).transpose()
    else:  # a constant of any size
        listed = np.tril_indices if triangle is tril else np.triu_indices
        indices = Tensor(np.array(listed(rows, offset, columns)))
    return cast(indices, chosen_dtype(dtypes.INT64, *options))


for _triangle in (tril, triu):
    operator(
        f"{_triangle.__name__}_indices(int row, int col, int offset=0, *, {LONG_OPTIONS}) -> Tensor"
    )(partial(_triangle_indices, _triangle))


@operator("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor")
def diag_embed(x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    side = x.shape[views.ranked_axis(x, -1)] + max(offset, -offset)
    zeros = views.movedim(full((*x.shape[:-1], side, side), 0, x.dtype), [-2, -1], [dim1, dim2])
    return diagonal_scatter(zeros, x, offset, dim1, dim2)


@operator("diag(Tensor self, int diagonal=0) -> Tensor")
def diag(x: Tensor, offset: int) -> Tensor:
    require(x.ndim in (1, 2), f"diag(): Supports 1D or 2D tensors. Got {x.ndim}D")
    return diag_embed(x, offset) if x.ndim == 1 else views.diagonal(x, offset, 0, 1)


@operator("diagflat(Tensor self, int offset=0) -> Tensor")
def diagflat(x: Tensor, offset: int) -> Tensor:
    return diag_embed(views.flatten(x), offset)


@operator("fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)")
def fill_diagonal_(x: Tensor, value: Scalar, wrap: bool) -> Tensor:
    require(x.ndim >= 2, "dimensions must larger than 1")
    require(x.ndim == 2 or all(n == x.shape[0] for n in x.shape), "dimensions must be equal")
    first, *others = (iota(size, axis, x.ndim) for axis, size in enumerate(x.shape))
    if wrap:  # a tall matrix starts again after one empty row
        first = apply(p.Elementwise("rem"), first, cast(x.shape[1] + 1, dtypes.INT64))
    on_diagonal = cast(True, dtypes.BOOL)
    for other in others:
        on_diagonal &= first == other
    return x.assign(where(on_diagonal, element(value, x.dtype), x))


def _replacement(view: Tensor, source: Tensor) -> Tensor:
    if source.shape != view.shape:
        raise ProgramError(f"expected src of size {list(view.shape)}, not {list(source.shape)}")
    return cast(source, view.dtype)


def _laid_out_as(x: Tensor, value: Tensor) -> Tensor:
    """torch copies the whole storage of `x`, so its offset and the gaps in it stay."""
    order, layout = preserved_order(x), x.layout
    advances = all(n == 1 or step > 0 for n, step in zip(layout.shape, x.strides, strict=True))
    is_whole = x.permute(order or range(x.ndim)).is_contiguous and not x.may_start_inside
    if not advances or is_whole:
        return value.owned(order, [x])
    # It starts inside its memory, so that `storage_offset` refuses instead of saying 0.
    axes = [(x.shape[axis], x.exact_strides[axis]) for axis in order or range(x.ndim)]
    span = greatest(1 + sum((size - 1) * step for size, step in axes), 0)
    memory = full((1 + span,), 0, x.dtype).copy().narrow(0, 1, span)
    result = apply(p.Reindex(x.shape, tuple((step,) for step in x.exact_strides)), memory)
    result.store(value)
    long = [axis for axis in axes if not known(axis[0] == 1)]
    if not known(every(outer >= size * step for (_, outer), (size, step) in pairwise(long))):
        if result.numpy().tobytes() != value.numpy().tobytes():
            raise UnsupportedError("scattering into a tensor that overlaps itself is not supported")
    return result


def _inverse_of_view(schema: str) -> Callable[[Scatter], Scatter]:
    def register(scatter: Scatter) -> Scatter:
        operator(schema, lays_out=True)(lambda x, *rest: _laid_out_as(x, scatter(x, *rest)))
        return scatter

    return register


@_inverse_of_view(
    "diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor"
)
def diagonal_scatter(x: Tensor, source: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    updates = _replacement(views.diagonal(x, offset, dim1, dim2), source).move_axis(-1, 0)
    along = iota(updates.shape[0])
    indices = along + max(-offset, 0), along + max(offset, 0)
    written = apply(p.Scatter("set"), views.movedim(x, [dim1, dim2], [0, 1]), updates, *indices)
    return views.movedim(written, [0, 1], [dim1, dim2])


@_inverse_of_view(
    "slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, "
    "int step=1) -> Tensor"
)
def slice_scatter(
    x: Tensor, source: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    update = _replacement(views.sliced(x, dim, start, end, step), source)
    starts, steps = [0] * x.ndim, [1] * x.ndim
    starts[dim], steps[dim] = views.slice_range(x.shape[dim], start, end, step)[0], step
    return apply(p.UpdateSlice(tuple(starts), tuple(steps)), x, update)


@_inverse_of_view("select_scatter(Tensor self, Tensor src, int dim, int index) -> Tensor")
def select_scatter(x: Tensor, source: Tensor, dim: int, index: int) -> Tensor:
    start = views.position(index, x.shape[views.ranked_axis(x, dim)])
    return slice_scatter(x, source.unsqueeze(dim), dim, start, start + 1, 1)


@operator(
    "as_strided_scatter(Tensor self, Tensor src, int[] size, int[] stride, "
    "int? storage_offset=None) -> Tensor",
    native=False,
    lays_out=True,
)
def as_strided_scatter(x: Tensor, source: Tensor, *view: Any) -> Tensor:
    views.as_strided(x, *view)  # refuses a view that depends on more than the elements of `x`
    result = Tensor(x.numpy().copy("K"))
    target = views.as_strided(result, *view)
    target.store(_replacement(target, source))
    return _laid_out_as(x, result)
