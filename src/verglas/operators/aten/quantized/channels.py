"""Views that a tensor with a scale for each channel has too. Its grid follows the channels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from verglas.errors import require
from verglas.operators.aten.quantized.movement import moved, sole
from verglas.operators.dtypes import INT64
from verglas.operators.overload import Operator
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Tensor, wrap_axis


def _view(names: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets only tensors that have an axis."""

    def register(by_channel: Callable[..., Any]) -> None:
        @rule(names)
        def apply(overload: Operator, *arguments: Any) -> Any:
            is_uniform = sole(overload, arguments).axis is None
            return (moved if is_uniform else by_channel)(overload, *arguments)

    return register


@_view("view _unsafe_view reshape flatten unflatten ravel")
def _reshaped(overload: Operator, x: Any, *arguments: Any) -> Quantized:
    """Torch keeps the number of the axis, even if it then means something else."""
    values, kept = overload.function(x.values, *arguments), slice(x.axis + 1)
    if values.shape[kept] != x.values.shape[kept] or values.dtype != x.values.dtype:
        raise refusal(f"{overload.schema.name} across the channels")
    return Quantized(values, x.scale, x.zero, x.axis)


@rule("view_as reshape_as expand_as")
def _shaped_as(overload: Operator, x: Quantized | Tensor, other: Quantized | Tensor) -> Any:
    like = other.values if isinstance(other, Quantized) else other
    return overload.function(x, like) if isinstance(x, Tensor) else moved(overload, x, like)


def _of_channels(values: Tensor, scale: Tensor, zero: Tensor, axis: int | None) -> Quantized:
    """As in torch, a part with one channel is quantized per tensor."""
    if zero.dtype == INT64 and scale.size == 1:
        return Quantized(values, scale.reshape(()), zero.reshape(()))
    return Quantized(values, scale, zero, axis)


@_view("slice narrow")
def _part(overload: Operator, x: Quantized, dim: int, *bounds: Any) -> Quantized:
    values = overload.function(x.values, dim, *bounds)
    if x.axis != x.values.axis(dim):
        return x.holding(values)
    scale, zero = (overload.function(y, 0, *bounds) for y in (x.scale, x.zero))
    return _of_channels(values, scale, zero, x.axis)


@_view("split split_with_sizes unsafe_split chunk unsafe_chunk tensor_split")
def _parts(overload: Operator, x: Quantized, cuts: Any, dim: int) -> list[Quantized]:
    parts = overload.function(x.values, cuts, dim)
    if x.axis != x.values.axis(dim):
        return [*map(x.holding, parts)]
    scales, zeros = (overload.function(y, cuts, 0) for y in (x.scale, x.zero))
    return [_of_channels(*part, x.axis) for part in zip(parts, scales, zeros, strict=True)]


def _selected(x: Quantized, values: Tensor, axis: int, of_grid: Callable[..., Tensor]) -> Quantized:
    if x.axis != axis:
        return Quantized(values, x.scale, x.zero, x.axis and x.axis - (axis < x.axis))
    if x.zero.dtype != INT64:
        raise refusal("selecting a channel", "a tensor whose zero points are floats")
    return Quantized(values, of_grid(x.scale), of_grid(x.zero))


@_view("select")
def _select(overload: Operator, x: Quantized, dim: int, index: int) -> Quantized:
    values = overload.function(x.values, dim, index)
    return _selected(x, values, x.values.axis(dim), lambda y: overload.function(y, 0, index))


@_view("unbind")
def _unbind(overload: Operator, x: Quantized, dim: int) -> list[Quantized]:
    return [
        _selected(x, part, x.values.axis(dim), lambda y, index=index: y.select(0, index))
        for index, part in enumerate(overload.function(x.values, dim))
    ]


@_view("squeeze")
def _squeeze(overload: Operator, x: Any, dims: int | list[int] | None = None) -> Quantized:
    values, shape = overload.function(x.values, dims), x.values.shape
    named = range(len(shape)) if dims is None else dims if isinstance(dims, list) else [dims]
    dropped = [axis for axis in map(x.values.axis, named) if shape[axis] == 1]
    require(x.axis not in dropped, "the axis of a tensor's channels cannot be squeezed")
    return Quantized(values, x.scale, x.zero, x.axis - sum(axis < x.axis for axis in dropped))


@_view("unsqueeze")
def _unsqueeze(overload: Operator, x: Any, dim: int) -> Quantized:
    axis = x.axis + (wrap_axis(dim, x.values.ndim + 1) <= x.axis)
    return Quantized(overload.function(x.values, dim), x.scale, x.zero, axis)
