"""Reductions over runs of given lengths."""

from __future__ import annotations

import math

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import checked, maximum, minimum, same_shape
from verglas.operators.aten.options import element
from verglas.operators.primitives.reduction import identity
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    along_axis,
    apply,
    cast,
    full,
    pad,
    where,
)

_KINDS = {
    **{kind: kind for kind in ("sum", "prod", "max", "min")},
    **{"mean": "sum", "amax": "max", "amin": "min"},
}


@operator(
    "segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, "
    "Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
    widen=True,
    operands=("initial",),
)
def segment_reduce(
    x: Tensor,
    how: str,
    lengths: Tensor | None,
    indices: Tensor | None,
    offsets: Tensor | None,
    dim: int,
    unsafe: bool,
    initial: Operand | None,
) -> Tensor:
    require(how in _KINDS, f"unknown reduce argument {how!r}")
    require(indices is None, "segment_reduce(): indices based reduction is not supported yet")
    require(dtypes.is_floating(x.dtype), f"segment_reduce needs floats, but got {x.dtype}")
    axis, kind = x.axis(dim), _KINDS[how]
    bounds = _bounds(x, axis, lengths, offsets, unsafe)
    count = bounds.shape[axis] - 1
    # Rows before the first bound and after the last go to spare segments.
    marks = full((*x.shape[:axis], x.shape[axis] + 1), 0, dtypes.INT64)
    ones = full(bounds.shape, 1, dtypes.INT64)
    marks = apply(p.Scatter("sum"), marks, ones, *along_axis(bounds, axis))
    owners = apply(p.Scan("sum", axis), marks).narrow(axis, 0, x.shape[axis])
    start = identity(kind, x.dtype) if initial is None else element(initial, x.dtype)
    result = full((*x.shape[:axis], count + 2, *x.shape[axis + 1 :]), start, x.dtype)
    result = apply(p.Scatter(kind), result, x, *along_axis(owners, axis)).narrow(axis, 1, count)
    if how != "mean":
        return result
    sizes = bounds.narrow(axis, 1, count) - bounds.narrow(axis, 0, count)
    sizes = sizes.reshape(sizes.shape + (1,) * (x.ndim - 1 - axis))
    return where(sizes > 0, result / maximum(sizes, 1), math.nan if initial is None else result)


def _bounds(
    x: Tensor, axis: int, lengths: Tensor | None, offsets: Tensor | None, unsafe: bool
) -> Tensor:
    """Where each segment starts, and where the last ends."""
    given = lengths if offsets is None else offsets
    require(given is not None, "segment_reduce(): Either lengths or offsets must be defined")
    assert given is not None
    require(given.dtype in (dtypes.INT32, dtypes.INT64), "lengths or offsets must be integers")
    is_last = given.ndim == axis + 1 <= x.ndim
    require(is_last, "the axis must be the last dimension of the lengths or offsets")
    require(same_shape(given.shape[:axis], x.shape[:axis]), "the leading sizes must match")
    bounds = cast(given, dtypes.INT64)
    if offsets is None:
        bounds = pad(apply(p.Scan("sum", axis), bounds), [1], [0])
    count, size = bounds.shape[axis] - 1, x.shape[axis]
    require(count >= 0, "offsets must not be empty")
    is_rising = bounds.narrow(axis, 1, count) >= bounds.narrow(axis, 0, count)
    bounds = checked(bounds, is_rising, "lengths contains negative value!")
    if offsets is None and not unsafe:
        is_whole = bounds.narrow(axis, count, 1) == size
        bounds = checked(bounds, is_whole, "the lengths must sum to the size of the axis")
    inside = minimum(maximum(bounds, 0), size)
    return checked(inside, inside == bounds, "a segment reaches outside the data")
