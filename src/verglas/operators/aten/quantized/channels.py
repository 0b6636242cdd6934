"""Views that a tensor with a scale for each channel has too. Its grid follows the channels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten.quantized.movement import moved, sole
from verglas.operators.dtypes import INT64
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Tensor, cast, iota, take, wrap_axis


def _view(names: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets only tensors that have an axis."""

    def register(by_channel: Callable[..., Any]) -> None:
        @rule(names)
        def apply(overload: Operator, *arguments: Any) -> Any:
            is_uniform = sole(overload, arguments).axis is None
            return (moved if is_uniform else by_channel)(overload, *arguments)

    return register


@_view(
    "view _unsafe_view reshape flatten unflatten ravel "
    "squeeze_ unsqueeze_ transpose_ swapaxes_ swapdims_ t_ as_strided_"
)
def _reshaped(overload: Operator, x: Quantized, *arguments: Any) -> Quantized:
    """Torch keeps the number of the axis, even if it then means something else."""
    if (values := overload.function(x.values, *arguments)).dtype != x.values.dtype:
        raise refusal("changing the dtype")
    return x.holding(values)


@rule("view_as reshape_as expand_as")
def _shaped_as(overload: Operator, x: Quantized | Tensor, other: Quantized | Tensor) -> Any:
    like = other.values if isinstance(other, Quantized) else other
    return overload.function(x, like) if isinstance(x, Tensor) else moved(overload, x, like)


def _of_channels(values: Tensor, scale: Tensor, zero: Tensor, axis: int | None) -> Quantized:
    """As in torch, a part with one channel is quantized per tensor."""
    if zero.dtype == INT64 and scale.size == 1:
        return Quantized(values, scale.reshape(()), zero.reshape(()))
    return Quantized(values, scale, zero, axis)


def _cut_grid(x: Any, cut: Callable[[Tensor], Any]) -> list[Any]:
    """The scales and the zero points of what `cut` takes from a vector of the channels."""
    if x.scale.size == (count := x.values.shape[x.axis]):
        return [cut(x.scale), cut(x.zero)]

    def available(y: Tensor, at: Tensor) -> Tensor:  # after a change of shape
        number = cast(at < y.size, INT64).reduce("sum").item()
        require(at.ndim or number > 0, "the channel has no scale")
        return take(y, 0, at.narrow(0, 0, number) if at.ndim else at)

    return [map_tensors(partial(available, y), cut(iota(count))) for y in (x.scale, x.zero)]


@_view("slice narrow")
def _part(overload: Operator, x: Quantized, dim: int, *bounds: Any) -> Quantized:
    values = overload.function(x.values, dim, *bounds)
    if x.axis != x.values.axis(dim):
        return x.holding(values)
    scale, zero = _cut_grid(x, lambda y: overload.function(y, 0, *bounds))
    return _of_channels(values, scale, zero, x.axis)


@_view("split split_with_sizes unsafe_split chunk unsafe_chunk tensor_split")
def _parts(overload: Operator, x: Quantized, cuts: Any, dim: int) -> list[Quantized]:
    parts = overload.function(x.values, cuts, dim)
    if x.axis != x.values.axis(dim):
        return [*map(x.holding, parts)]
    scales, zeros = _cut_grid(x, lambda y: overload.function(y, cuts, 0))
    return [_of_channels(*part, x.axis) for part in zip(parts, scales, zeros, strict=True)]


def _selected(x: Any, values: Tensor, axis: int, of_grid: Callable[..., Tensor]) -> Quantized:
    if x.axis != axis:  # torch counts one axis less before the channels, whichever it drops
        return Quantized(values, x.scale, x.zero, x.axis - 1)
    if x.zero.dtype != INT64:
        raise refusal("selecting a channel", "a tensor whose zero points are floats")
    return Quantized(values, *_cut_grid(x, of_grid))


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
