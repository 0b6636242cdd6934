"""Operators that write or combine values into a copy of a tensor, along one axis."""

from __future__ import annotations

from collections.abc import Sequence

from verglas.errors import ProgramError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.indexing import element_indices, from_front, index_vector
from verglas.operators.aten.options import element
from verglas.operators.aten.views import at_least
from verglas.operators.autograd import flat, is_differentiating, scaling_gradient
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import like_input
from verglas.operators.primitives.reduction import identity
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, apply, cast, elementwise, full, where

_COMBINERS = {
    **dict.fromkeys(["sum", "add", "mean"], "sum"),
    **dict.fromkeys(["prod", "multiply"], "prod"),
    **{"amax": "max", "amin": "min", "set": "set"},
}
_SELF = "Tensor self, int dim, Tensor index"
_REDUCE = "str reduce, *, bool include_self=True) -> Tensor"


def _combine(
    x: Tensor, updates: Tensor, indices: Sequence[Tensor], how: str, include_self: bool
) -> Tensor:
    if how not in _COMBINERS:
        raise ProgramError(f"unknown reduce argument {how!r}")
    kind = _COMBINERS[how]

    def scatter(kind: str, target: Tensor, value: Operand) -> Tensor:
        return apply(p.Scatter(kind), target, full(updates.shape, value, target.dtype), *indices)

    start = x if include_self else scatter("set", x, identity(kind, x.dtype))
    result = scatter(kind, start, updates)
    if kind in ("max", "min") and not include_self and is_differentiating():
        # torch sets a share aside for an old element that equals the result, though it is left out.
        wins = updates == apply(p.Gather(), result, *indices)
        count = scatter("sum", full(x.shape, 0, x.dtype), cast(wins, x.dtype))
        return scaling_gradient(result, where((count > 0) & (x == result), count / (count + 1), 1))
    if how != "mean":
        return result
    counts = scatter("sum", full(x.shape, include_self, dtypes.INT64), 1)
    counts = cast(elementwise("max", counts, 1), x.dtype)
    if not dtypes.is_integral(x.dtype):
        return result / counts
    return elementwise("quot", result, counts) - where(
        elementwise("rem", result, counts) < 0, cast(1, x.dtype), 0
    )


def _require_same_dtype(x: Tensor, source: Tensor) -> None:
    if source.dtype != x.dtype:
        raise ProgramError(f"cannot scatter {source.dtype} values into a {x.dtype} tensor")


@operator(f"scatter_reduce({_SELF}, Tensor src, {_REDUCE}", widen=True)
@operator(
    f"scatter({_SELF}, Tensor src) -> Tensor",
    f"scatter({_SELF}, Tensor src, *, str reduce) -> Tensor",
)
def scatter(
    x: Tensor, dim: int, index: Tensor, source: Tensor, how: str = "set", include_self: bool = True
) -> Tensor:
    _require_same_dtype(x, source)
    dim = x.axis(dim)
    if known(index.size == 0):
        return flat(x, source)
    target, index, source = (at_least(1, tensor) for tensor in (x, index, source))
    origin, steps = (0,) * index.ndim, (1,) * index.ndim
    updates = apply(p.Slice(origin, index.shape, steps), source)
    indices = element_indices(target, dim, index)
    return _combine(target, updates, indices, how, include_self).reshape(x.shape)


@operator(
    f"scatter({_SELF}, Scalar value) -> Tensor",
    f"scatter({_SELF}, Scalar value, *, str reduce) -> Tensor",
)
def scatter_value(x: Tensor, dim: int, index: Tensor, value: Scalar, how: str = "set") -> Tensor:
    return scatter(x, dim, index, element(value, x.dtype).expand(index.shape), how)


@operator(f"scatter_add({_SELF}, Tensor src) -> Tensor", widen=True)
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return scatter(x, dim, index, source, "sum")


@operator(f"index_reduce({_SELF}, Tensor source, {_REDUCE}")
@operator(f"index_copy({_SELF}, Tensor source) -> Tensor")
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, how: str = "set", include_self: bool = True
) -> Tensor:
    _require_same_dtype(x, source)
    target, updates = (at_least(1, tensor).move_axis(x.axis(dim), 0) for tensor in (x, source))
    index = index_vector(index)
    fits = updates.shape == (index.size, *target.shape[1:])
    require(fits, "the source must have the tensor's shape, with a slice for each index")
    result = _combine(target, updates, [index], how, include_self)
    return result.move_axis(0, dim).reshape(x.shape)


@operator(f"index_add({_SELF}, Tensor source, *, Scalar alpha=1) -> Tensor")
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Scalar) -> Tensor:
    scaled = source if alpha == 1 else source * element(alpha, source.dtype)
    return index_reduce(x, dim, index, scaled, "sum")


@operator(
    f"index_fill({_SELF}, Tensor value) -> Tensor",
    f"index_fill({_SELF}, Scalar value) -> Tensor",
    order=like_input,
)
def index_fill(x: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    shape, axis = list(at_least(1, x).shape), x.axis(dim)
    index = from_front(index, shape[axis])
    shape[axis] = index.size
    filler = element(value, x.dtype)
    if is_differentiating():  # a place that is named twice counts once
        is_named = full(x.shape, False, dtypes.BOOL)
        return where(index_reduce(is_named, dim, index, full(shape, True, dtypes.BOOL)), filler, x)
    return index_reduce(x, dim, index, filler.expand(shape))
