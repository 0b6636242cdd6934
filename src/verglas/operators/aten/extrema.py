"""The greatest and least elements along dimensions, and where they are."""

from __future__ import annotations

from functools import partial

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import isnan
from verglas.operators.aten.reductions import Dims, reduced_axes
from verglas.operators.autograd import derivative
from verglas.operators.symbolic import every, known
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, iota, where


def extreme(kind: str, x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
    axes = reduced_axes(x, dims)
    require(not dtypes.is_complex(x.dtype), f"{kind} is not defined for complex numbers")
    require(every(x.shape[axis] > 0 for axis in axes), f"cannot take the {kind} of no elements")
    return x.reduce(kind, axes, keep)


def extreme_with_index(kind: str, x: Tensor, dim: int, keep: bool) -> tuple[Tensor, Tensor]:
    """NaN counts as the extreme, and the first of equal elements wins."""
    axis = x.axis(dim)
    if not x.ndim:
        return x, iota(1).reshape(())
    values, size = extreme(kind, x, axis, keep=True), x.shape[axis]
    found = (x == values) | isnan(x) if dtypes.is_floating(x.dtype) else x == values
    narrow = dtypes.INT32 if known(size < 2**31) else dtypes.INT64  # twice the lanes
    positions = where(found, cast(iota(size, axis, x.ndim), narrow), size)
    indices = cast(positions.reduce("min", [axis], keep), dtypes.INT64)
    return _chosen(values, x, indices, axes=(axis,)).reshape(indices.shape), indices


def _to_chosen(
    g: Tensor, y: Tensor, values: Tensor, x: Tensor, indices: Tensor, axes: tuple[int]
) -> tuple[None, Tensor]:
    return None, where(iota(x.shape[axes[0]], axes[0], x.ndim) == indices.reshape(y.shape), g, 0)


@derivative(_to_chosen)
def _chosen(values: Tensor, x: Tensor, indices: Tensor, axes: tuple[int]) -> Tensor:
    """Of equal extremes, only the one that the index names has a derivative."""
    return values


def index_of_extreme(kind: str, x: Tensor, dim: int | None, keep: bool) -> Tensor:
    require(x.dtype != dtypes.BOOL, f"arg{kind} is not defined for bool")
    if dim is not None:
        return extreme_with_index(kind, x, dim, keep)[1]
    index = extreme_with_index(kind, x.reshape([x.size]), 0, False)[1]
    return index.reshape([1] * x.ndim) if keep else index


def _to_all_equal(g: Tensor, y: Tensor, _: Tensor, x: Tensor) -> tuple[None, Tensor]:
    wins = where(isnan(y), isnan(x), x == y)
    return None, where(wins, g / cast(wins, g.dtype).reduce("sum"), 0)


@derivative(_to_all_equal)
def of_whole(value: Tensor, x: Tensor) -> Tensor:
    """A value picked from all of `x`. Its derivative is shared by the elements that equal it."""
    return value


for _kind in ("max", "min"):
    operator(f"{_kind}(Tensor self) -> Tensor")(lambda x, kind=_kind: of_whole(extreme(kind, x), x))
    operator(f"a{_kind}(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor")(
        partial(extreme, _kind)
    )
    operator(
        f"{_kind}(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)"
    )(partial(extreme_with_index, _kind))
    operator(f"arg{_kind}(Tensor self, int? dim=None, bool keepdim=False) -> Tensor")(
        partial(index_of_extreme, _kind)
    )


@operator(
    "aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
    "_aminmax(Tensor self) -> (Tensor, Tensor)",
    "_aminmax(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)",
)
def aminmax(x: Tensor, dim: int | None = None, keep: bool = False) -> tuple[Tensor, Tensor]:
    return extreme("min", x, dim, keep), extreme("max", x, dim, keep)
