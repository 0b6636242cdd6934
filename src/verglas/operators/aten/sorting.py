"""Sorting, and finding places in what is sorted."""

from __future__ import annotations

import math
from functools import partial

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten import ties
from verglas.operators.aten.numerics import widened
from verglas.operators.autograd import constant
from verglas.operators.layout import like_input
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, along_axis, apply, iota, pad

WITH_INDICES = "(Tensor values, Tensor indices)"
_ORDER = "int dim=-1, bool descending=False"


def pick(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    """The elements that `indices`, of the same rank, name along one axis."""
    return apply(p.Gather(), x, *along_axis(indices, axis)) if x.ndim else x


@operator(f"argsort(Tensor self, {_ORDER}) -> Tensor", order=like_input)
def argsort(x: Tensor, dim: int, descending: bool = False) -> Tensor:
    """Stable in both directions. NaN is the greatest value."""
    require(not dtypes.is_complex(x.dtype), "complex numbers cannot be sorted")
    axis, x = x.axis(dim), widened(x)
    if not x.ndim:
        return iota(1).reshape(())
    if not descending:
        return apply(p.Argsort(axis), x)
    return (x.shape[axis] - 1) - apply(p.Argsort(axis), x.flip(axis)).flip(axis)


@operator(f"sort(Tensor self, {_ORDER}) -> {WITH_INDICES}", order=like_input)
def sort(x: Tensor, dim: int, descending: bool = False) -> tuple[Tensor, Tensor]:
    indices = argsort(x, dim, descending)
    return pick(x, x.axis(dim), indices), indices


operator(f"argsort(Tensor self, *, bool stable, {_ORDER}) -> Tensor", order=like_input)(
    lambda x, _, dim, descending: argsort(x, dim, descending)
)
operator(f"sort(Tensor self, *, bool? stable, {_ORDER}) -> {WITH_INDICES}", order=like_input)(
    lambda x, _, dim, descending: sort(x, dim, descending)
)


@operator("msort(Tensor self) -> Tensor", order=like_input)
def msort(x: Tensor) -> Tensor:
    return sort(x, 0)[0]


@operator(
    "topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True)"
    f" -> {WITH_INDICES}"
)
def topk(x: Tensor, k: int, dim: int, largest: bool, ordered: bool) -> tuple[Tensor, Tensor]:
    """Equal integers come in torch's order. Of equal floats the first wins, which is native."""
    axis = x.axis(dim)
    require(0 <= k <= (x.shape[axis] if x.ndim else 1), "selected index k out of range")
    if not x.ndim:
        return sort(x, axis)
    choose = partial(ties.least, count=k, ordered=ordered)
    if dtypes.is_integral(x.dtype) and x.size and k:
        indices = ties.along(partial(choose, count=int(k)), ~x if largest else x, axis)
        return pick(x, axis, indices), indices
    order = argsort(x, axis, largest)
    indices = order.narrow(axis, 0, k)
    if not ties.matter(x):
        return pick(x, axis, indices), indices
    keys = widened(constant(x))
    ranked = pick(keys, axis, order).move_axis(axis, -1)
    following = pad(ranked, [0], [1], math.nan).narrow(-1, 1, k)
    tied = (ranked.narrow(-1, 0, k) == following).move_axis(-1, axis)
    if ties.are_settled(keys, tied):
        indices = ties.along(choose, -keys if largest else keys, axis)
    return ties.guarded(pick(x, axis, indices), tied, axis), indices
