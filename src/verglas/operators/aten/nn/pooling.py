"""Max and average pooling: with a fixed window, adaptive and fractional. Unpooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.nn.spatial import (
    image_order,
    per_axis,
    require_filled,
    require_filled_signal,
    require_signal,
    spatial_operator,
    windows,
)
from verglas.operators.aten.numerics import minimum, require_inexact
from verglas.operators.autograd import following, is_differentiating
from verglas.operators.layout import Order, in_format
from verglas.operators.symbolic import greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    along_axis,
    apply,
    cast,
    elementwise,
    full,
    iota,
    take,
    where,
)

Ints = Sequence[int]

_WINDOW = "Tensor self, int[{n}] kernel_size, int[{n}] stride=[], int[{n}] padding=0"
_MAX = _WINDOW + ", int[{n}] dilation=1, bool ceil_mode=False"
_AVERAGE = _WINDOW + ", bool ceil_mode=False, bool count_include_pad=True"
_EMPTY = "adaptive pooling needs an input with non-empty spatial dimensions"
_NOWHERE = 2**62
"""The index of padding, which loses every tie."""


def _sliding(
    kind: str, rank: int, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> p.WindowReduce:
    kernel, stride = per_axis(kernel, rank), per_axis(stride or kernel, rank)
    padding, dilation = per_axis(padding, rank), per_axis(dilation, rank)
    high = []
    for taps, step, low, gap in zip(kernel, stride, padding, dilation, strict=True):
        require(low <= taps // 2, "pad should be at most half of the kernel size")
        # Rounding up adds a partial window, unless that one would start in the padding.
        high.append(least(low + step - 1, (taps - 1) * gap) if ceil_mode else low)
    return p.WindowReduce(stride, dilation, padding, tuple(high), kind, kernel)


def _flat_indices(shape: Ints) -> Tensor:
    return iota(math.prod(shape)).reshape(shape)


def _flatten_signal(x: Tensor, rank: int) -> Tensor:
    return x.reshape((*x.shape[:-rank], math.prod(x.shape[-rank:])))


def _greatest(values: Tensor, indices: Tensor, axes: Ints) -> tuple[Tensor, Tensor]:
    """The maximum and its index. Of equal numbers the first wins, and of NaNs the last."""
    best = values.reduce("max", axes, keep=True)
    first = where(values == best, indices, _NOWHERE).reduce("min", axes)
    last_nan = where(values != values, indices, -1).reduce("max", axes)
    chosen = where(last_nan >= 0, last_nan, first)
    if is_differentiating() and dtypes.is_floating(
        values.dtype
    ):  # only that element has a derivative, though a window may repeat it
        share = cast(indices == chosen.reshape(best.shape), values.dtype)
        weighted = values * share / share.reduce("sum", axes, keep=True)
        best = following(best, weighted.reduce("sum", axes, keep=True))
    return best.reshape(first.shape), chosen


def _greatest_order(rank: int, result: Tensor, x: Tensor, *_: object) -> Order:
    return in_format(result, x) if rank == 3 and x.ndim == 5 else image_order(rank, result, x)


@spatial_operator("max_pool1d(" + _MAX + ") -> Tensor", ranks=[1])
@spatial_operator("max_pool{n}d(" + _MAX + ") -> Tensor", ranks=[2, 3], order=_greatest_order)
def max_pool(
    rank: int, x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Tensor:
    require_filled_signal(x, rank)
    return apply(_sliding("max", rank, kernel, stride, padding, dilation, ceil_mode), x)


@spatial_operator(
    "max_pool{n}d_with_indices(" + _MAX + ") -> (Tensor, Tensor)", order=_greatest_order
)
def max_pool_with_indices(
    rank: int, x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Tensor, Tensor]:
    require_filled_signal(x, rank)
    sliding = _sliding("max", rank, kernel, stride, padding, dilation, ceil_mode)
    values = windows(x, sliding, dtypes.extremes(x.dtype)[0])
    indices = windows(_flat_indices(x.shape[-rank:]), sliding, _NOWHERE)
    return _greatest(values, indices, range(-2 * rank, -rank))


@spatial_operator(
    "avg_pool1d(" + _AVERAGE + ") -> Tensor", ranks=[1], widen=True, order=image_order
)
@spatial_operator(
    "avg_pool{n}d(" + _AVERAGE + ", int? divisor_override=None) -> Tensor",
    ranks=[2, 3],
    widen=True,
    order=image_order,
)
def avg_pool(rank: int, x: Tensor, *window: Any) -> Tensor:
    require_filled_signal(x, rank)
    function = "quot" if dtypes.is_integral(x.dtype) else "div"
    return elementwise(function, *window_sums(rank, x, *window))


def window_sums(
    rank: int,
    x: Tensor,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_padding: bool,
    divisor: int | None = None,
) -> tuple[Tensor, Operand]:
    """The sum of each window, and what an average divides it by."""
    require_signal(x, rank)
    require(divisor != 0, "divisor must be not zero")
    sliding = _sliding("sum", rank, kernel, stride, padding, [1], ceil_mode)
    return apply(sliding, x), divisor or _window_sizes(x, sliding, count_padding)


def _window_sizes(x: Tensor, sliding: p.WindowReduce, count_padding: bool) -> Operand:
    shape = x.shape[-len(sliding.window) :]
    if count_padding:
        shape = tuple(n + 2 * low for n, low in zip(shape, sliding.low, strict=True))
        overhang = tuple(high - low for low, high in zip(sliding.low, sliding.high, strict=True))
        sliding = replace(sliding, low=(0,) * len(shape), high=overhang)
    if not any(sliding.low + sliding.high):
        return math.prod(sliding.window)
    return apply(sliding, full(shape, 1, x.dtype))


def _adaptive_windows(size: int, count: int) -> tuple[Tensor, Tensor]:
    """Positions as `[count, taps]`, and which are distinct: a short window repeats its last."""
    require(size > 0, _EMPTY)
    window, parts = iota(count, 0, 2), greatest(count, 1)
    start = elementwise("quot", window * size, parts)
    last = elementwise("quot", (window + 1) * size - 1, parts)
    positions = start + iota((size + 2 * parts - 2) // parts, 1, 2)
    return minimum(positions, last), positions <= last


def output_axes(rank: int, x: Tensor, output_size: Ints) -> list[tuple[int, int]]:
    require(len(output_size) == rank <= x.ndim, f"expected an output size for {rank} input axes")
    return list(enumerate(output_size, x.ndim - rank))


@spatial_operator(
    "adaptive_avg_pool{n}d(Tensor self, int[{n}] output_size) -> Tensor",
    widen=True,
    order=image_order,
)
@spatial_operator(
    "_adaptive_avg_pool{n}d(Tensor self, int[{n}] output_size) -> Tensor",
    ranks=[2, 3],
    widen=True,
    order=image_order,
)
def adaptive_avg_pool(rank: int, x: Tensor, output_size: Ints) -> Tensor:
    require_inexact("adaptive pooling", x)
    axes = output_axes(rank, x, output_size)
    if all(known(count == 1) for count in output_size):
        return x.reduce("sum", range(-rank, 0), keep=True) / math.prod(x.shape[-rank:])
    if rank == 3:
        require_filled(x.shape[1:])
    for axis, count in axes:
        total, terms = adaptive_sums(x, axis, count)
        x = total / terms
    return x


def adaptive_sums(x: Tensor, axis: int, count: int) -> tuple[Tensor, Operand]:
    """The sums of so many windows along an axis, and the number of terms in each."""
    size = x.shape[axis]
    if known(count == 1):
        require(size > 0, _EMPTY)
        return x.reduce("sum", [axis], keep=True), size
    if known(count > 0) and known((size >= count) & (size % count == 0)):
        split = x.reshape((*x.shape[:axis], count, size // count, *x.shape[axis + 1 :]))
        return split.reduce("sum", [axis + 1]), size // count
    positions, distinct = _adaptive_windows(size, count)
    distinct = distinct.reshape(distinct.shape + (1,) * (x.ndim - axis - 1))
    total = where(distinct, take(x, axis, positions), 0).reduce("sum", [axis + 1])
    return total, cast(distinct, x.dtype).reduce("sum", [1])


@spatial_operator(
    "adaptive_max_pool{n}d(Tensor self, int[{n}] output_size) -> (Tensor, Tensor)",
    order=image_order,
)
def adaptive_max_pool(rank: int, x: Tensor, output_size: Ints) -> tuple[Tensor, Tensor]:
    require_signal(x, rank)
    require_filled(x.shape[1:])
    indices = _flat_indices(x.shape[-rank:])
    for axis, count in output_axes(rank, x, output_size):
        positions, _ = _adaptive_windows(x.shape[axis], count)
        back = axis - x.ndim
        x, indices = _greatest(take(x, back, positions), take(indices, back, positions), [back])
    return x, indices


@spatial_operator(
    "fractional_max_pool{n}d(Tensor self, int[{n}] kernel_size, int[{n}] output_size, "
    "Tensor random_samples) -> (Tensor, Tensor)",
    ranks=[2, 3],
)
def fractional_max_pool(
    rank: int, x: Tensor, kernel: Ints, output_size: Ints, samples: Tensor
) -> tuple[Tensor, Tensor]:
    require_signal(x, rank)
    require_filled(x.shape[1:])
    planes = x.shape[:-rank]
    samples = samples.narrow(0, 0, planes[0] if len(planes) == 2 else 1)
    samples = samples.reshape((*planes, *[1] * (2 * rank), rank))
    indices = cast(0, dtypes.INT64)
    for axis, (taps, count) in enumerate(zip(per_axis(kernel, rank), output_size, strict=True)):
        size = x.shape[axis - rank]
        require(count + taps - 1 <= size, "the pool size is too large relative to the input")
        # In two dimensions, the first sample is for the width.
        sample = samples.select(-1, 1 - axis if rank == 2 else axis)
        spacing = cast(size - taps, x.dtype) / greatest(count - 1, 1)
        window = iota(count, axis, 2 * rank)
        start = cast((window + sample) * spacing, dtypes.INT64)
        start = start - cast(sample * spacing, dtypes.INT64)
        start = where(window == count - 1, size - taps, start)
        indices = indices * size + start + iota(taps, rank + axis, 2 * rank)
    plane_indices = along_axis(indices, -1)[: len(planes)]
    values = apply(p.Gather(), _flatten_signal(x, rank), *plane_indices, indices)
    return _greatest(values, indices, range(-rank, 0))


@operator(
    "max_unpool2d(Tensor self, Tensor indices, int[2] output_size) -> Tensor",
    "max_unpool3d(Tensor self, Tensor indices, int[3] output_size, int[3] stride, int[3] padding)"
    " -> Tensor",
    order=lambda result, x, _, size, *_window: image_order(len(size), result, x),
)
def max_unpool(x: Tensor, indices: Tensor, output_size: Ints, *_window: Ints) -> Tensor:
    rank = len(output_size)
    require_signal(x, rank)
    require_filled(x.shape[1:])
    require(x.shape == indices.shape, "the input and the indices must have the same shape")
    zeros = full((*x.shape[:-rank], math.prod(output_size)), 0, x.dtype)
    targets = along_axis(_flatten_signal(indices, rank), -1)
    filled = apply(p.Scatter("set"), zeros, _flatten_signal(x, rank), *targets)
    return filled.reshape((*x.shape[:-rank], *output_size))
