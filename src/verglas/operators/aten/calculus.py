"""Differences, derivatives and integrals of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.joining import cat, joined_order
from verglas.operators.aten.numerics import schemas, to_floating
from verglas.operators.aten.reductions import total
from verglas.operators.aten.scans import accumulate
from verglas.operators.aten.views import distinct_axes, listed, ranked_axis, sliced
from verglas.operators.layout import Order, in_format, like_input
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, full

_SAMPLED = ("Tensor y, Tensor x, *, int dim=-1", "Tensor y, *, Scalar dx=1, int dim=-1")


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    return sliced(x, axis, None, -1), sliced(x, axis, 1, None)


def _steps(x: Tensor, axis: int) -> Tensor:
    before, after = _neighbours(x, axis)
    return after ^ before if x.dtype == dtypes.BOOL else after - before


def _along(x: Tensor, axis: int, rank: int) -> Tensor:
    return x.reshape([x.size if at == axis else 1 for at in range(rank)])


def _difference_order(result: Tensor, x: Tensor, order: int, _: int, *ends: Tensor | None) -> Order:
    given = [end for end in ends if end is not None]
    return joined_order(result, [x, *given]) if given and order else like_input(result, x)


@operator(
    "diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor",
    order=_difference_order,
)
def diff(x: Tensor, order: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    axis = ranked_axis(x, dim)
    require(order >= 0, "diff needs an order of at least 0")
    if order:
        x = cat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(order):
        if known(x.shape[axis] == 0):
            break
        x = _steps(x, axis)
    return x


def _areas(y: Tensor, spacing: Operand, axis: int) -> Tensor:
    if isinstance(spacing, Tensor):
        if spacing.ndim == 1:
            require(spacing.size == y.shape[axis], "there must be one x value for each sample")
            spacing = _along(spacing, axis, y.ndim)
        spacing = _steps(spacing.reshape((1,) * (y.ndim - spacing.ndim) + spacing.shape), axis)
    left, right = _neighbours(y, axis)
    return (left + right) * spacing / 2


@operator(
    *schemas("trapezoid", *_SAMPLED),
    *schemas("trapz", *(text.replace("Scalar", "float") for text in _SAMPLED)),
    widen=True,
)
def trapezoid(y: Tensor, spacing: Operand, dim: int) -> Tensor:
    axis = ranked_axis(y, dim)
    result = total(_areas(y, spacing, axis), axis)
    return result if y.shape[axis] else cast(result, y.dtype)


@operator(*schemas("cumulative_trapezoid", *_SAMPLED), widen=True)
def cumulative_trapezoid(y: Tensor, spacing: Operand, dim: int) -> Tensor:
    axis = ranked_axis(y, dim)
    return accumulate("sum", _areas(y, spacing, axis), axis)


def _derivative(y: Tensor, spacing: Operand, axis: int, edge_order: int) -> Tensor:
    """The slope of the parabola through each point and its neighbours."""
    size = y.shape[axis]
    require(edge_order in (1, 2), "gradient needs an edge_order of 1 or 2")
    require(size > edge_order, "gradient needs more than edge_order samples in each dimension")
    if isinstance(spacing, Tensor):
        require(spacing.shape == (size,), "gradient needs one coordinate for each sample")
        widths = _steps(spacing, 0)
    else:
        widths = full([size - 1], spacing, to_floating(y * spacing).dtype)
    widths = _along(widths, axis, y.ndim)
    slopes = _steps(y, axis) / widths
    left, right = _neighbours(widths, axis)
    bends = _steps(slopes, axis) / (left + right)
    early, late = _neighbours(slopes, axis)
    first, last = sliced(slopes, axis, 0, 1), sliced(slopes, axis, -1, None)
    if edge_order == 2:
        first = first - sliced(bends * left, axis, 0, 1)
        last = last + sliced(bends * right, axis, -1, None)
    return cat([first, (early * right + late * left) / (left + right), last], axis)


@operator(
    *schemas(
        "gradient",
        "Tensor self, *, Scalar? spacing=None, int? dim=None, int edge_order=1",
        "Tensor self, *, Scalar spacing, int[] dim, int edge_order=1",
        *(
            f"Tensor self, *, {kind}[] spacing, {dim}, int edge_order=1"
            for kind in ("Scalar", "Tensor")
            for dim in ("int? dim=None", "int[] dim")
        ),
        returns="Tensor[]",
    ),
    widen=True,
    order=in_format,
)
def gradient(
    y: Tensor, spacing: Any, dims: int | list[int] | None, edge_order: int
) -> list[Tensor]:
    axes = distinct_axes(y, range(y.ndim) if dims is None else listed(dims))
    if not isinstance(spacing, Sequence):
        spacing = [1 if spacing is None else spacing] * len(axes)
    require(len(spacing) == len(axes), "gradient needs one spacing for each dimension")
    return [_derivative(y, h, axis, edge_order) for h, axis in zip(spacing, axes, strict=True)]


operator(
    "gradient(Tensor self, *, int[] dim, int edge_order=1) -> Tensor[]", widen=True, order=in_format
)(lambda y, dims, edge_order: gradient(y, None, dims, edge_order))
