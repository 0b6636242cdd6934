"""Convolutions, plain and transposed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.nn.padding import constant_pad
from verglas.operators.aten.nn.spatial import (
    add_windows,
    interleave,
    per_axis,
    per_channel,
    require_signal,
    spatial_operator,
)
from verglas.operators.layout import Order, Strided, channels_last, format_rule
from verglas.operators.primitives import Shape
from verglas.operators.primitives.base import common_dtype, non_negative
from verglas.operators.primitives.contraction import product_dtype
from verglas.operators.symbolic import every, greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, concat, full, is_row_major, take

Ints = Sequence[int]

_GENERAL = (
    "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, "
    "bool transposed, int[] output_padding, int groups"
)
_BACKEND_HINTS = "bool benchmark, bool deterministic, bool cudnn_enabled"


def _batched(rank: int, x: Tensor, weight: Tensor) -> Tensor:
    require_signal(x, rank)
    require(weight.ndim == rank + 2, f"expected a {rank + 2}-D weight, but got {weight.ndim}-D")
    require(weight.shape[0] > 0, "expected a weight that is not empty along its first dimension")
    batch = x if x.ndim == weight.ndim else x.unsqueeze(0)
    images, channels, *sizes = batch.shape
    has_extent = (images == 0) | (channels == 0) | every(size > 0 for size in sizes)
    require(has_extent, "only the batch or the channels of a convolution's input can be empty")
    return batch


def _finish(result: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    """Add the bias, and drop the batch axis if the input `x` had none."""
    if bias is not None:
        require(bias.shape == result.shape[1:2], "expected one bias for each output channel")
        common_dtype(result, bias)
        result = result + per_channel(bias, result.ndim - 2)
    return result if x.ndim == result.ndim else result.reshape(result.shape[1:])


def _result_order(
    result: Tensor,
    x: Tensor,
    weight: Tensor,
    groups: int,
    stride: Ints = (1,),
    output_padding: Ints = (0,),
) -> Order:
    """Channels-last if the input or the weight is, and torch's kernel can keep that."""
    if is_row_major(x.layout) and is_row_major(weight.layout):
        return None
    rank, is_batched = weight.ndim - 2, x.ndim == weight.ndim
    operands = [Strided.of(weight), Strided.of(x) if is_batched else Strided.of(x).unsqueeze(0)]
    if rank == 1:  # as images of one row, after making the input contiguous
        operands = [operand.unsqueeze(2) for operand in operands[: 1 + x.is_contiguous]]
    if not any(map(_stays_channels_last, operands)):
        return None
    if rank == 3:
        extras = zip(per_axis(output_padding, rank), per_axis(stride, rank), strict=True)
        if any(extra >= step for extra, step in extras) or not _suits_onednn(x, weight, groups):
            return None
    return channels_last(result.ndim) if is_batched else (*range(1, result.ndim), 0)


def _stays_channels_last(x: Strided) -> bool:
    """Torch makes an operand dense in its format, and then reads the format again."""
    order = channels_last(len(x.shape))
    dense = x if x.is_dense_in(order) else Strided.dense(x.shape, order)
    return x.suggests_channels_last() and dense.suggests_channels_last()


def _suits_onednn(x: Tensor, weight: Tensor, groups: int) -> bool:
    """Whether torch hands a 3-D convolution to that library, as its own kernel is row-major."""
    if x.dtype != dtypes.FLOAT32:
        return dtypes.is_bfloat16(x.dtype)
    batch, *plane = x.shape[:4] if x.ndim == 5 else (1, *x.shape[:3])
    is_wide = weight.shape[-1] > 3 and weight.shape[-2] > 3
    return groups > 1 or is_wide or batch > 1 or math.prod(plane) > 20480


@spatial_operator(
    *(
        "conv{n}d(Tensor input, Tensor weight, Tensor? bias=None, int[{n}] stride=1, "
        + padding
        + ", int[{n}] dilation=1, int groups=1) -> Tensor"
        for padding in ("int[{n}] padding=0", 'str padding="valid"')
    ),
    widen=True,
    order=format_rule(
        lambda _, result, x, weight, *rest: _result_order(result, x, weight, rest[4])
    ),
)
def conv(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
) -> Tensor:
    batch = _batched(rank, x, weight)
    stride, dilation = per_axis(stride, rank), per_axis(dilation, rank)
    if not isinstance(padding, str):
        low = high = per_axis(padding, rank)
    elif padding == "same":
        require(stride == (1,) * rank, "padding='same' is not supported for strided convolutions")
        totals = [(taps - 1) * gap for taps, gap in zip(weight.shape[2:], dilation, strict=True)]
        low, high = tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)
    else:
        require(padding == "valid", f"Invalid padding string: '{padding}'")
        low = high = (0,) * rank
    result = apply(p.Convolution(stride, dilation, low, high, groups), batch, weight)
    result = _finish(result, x, bias)
    if known(weight.shape[1] > 0):
        return result
    # Without input channels, torch gives no output channels.
    return result.narrow(result.ndim - rank - 1, 0, weight.shape[0] * least(weight.shape[1], 1))


class _Phases(NamedTuple):
    """Neighbouring output positions, modulo the stride, that read the same input positions."""

    lags: list[int]
    """How far behind the output each tap reads, furthest first."""
    taps: list[list[int]]
    """For each phase, the kernel position of each tap."""


def _split_into_phases(size: int, stride: int, dilation: int) -> list[_Phases]:
    taps: list[list[int]] = [[] for _ in range(stride)]
    for tap in reversed(range(size)):
        taps[tap * dilation % stride].append(tap)
    runs = groupby(taps, lambda phase: [tap * dilation // stride for tap in phase])
    return [_Phases(lags, list(run)) for lags, run in runs]


def _spread_by_phases(
    x: Tensor, weight: Tensor, stride: Shape, dilation: Shape, groups: int
) -> Tensor:
    """A transposed convolution without padding, rounded up to a multiple of the stride.

    Each phase of the output is a plain convolution with some of the taps, so that nothing is
    multiplied by inserted zeros.
    """
    rank, (inputs, outputs, *kernel) = len(stride), weight.shape
    weight = weight.reshape((groups, inputs // groups, outputs, *kernel)).transpose(1, 2)
    weight = weight.reshape((groups * outputs, inputs // groups, *kernel))
    axes = list(zip(kernel, stride, dilation, strict=True))
    reach = [(size - 1) * gap // step for size, step, gap in axes]
    positions = [n + extra for n, extra in zip(x.shape[2:], reach, strict=True)]
    gaps = tuple(gap // math.gcd(step, gap) for _, step, gap in axes)

    def compute(*chosen: _Phases) -> Tensor:
        if len(chosen) < rank:
            parts = [compute(*chosen, run) for run in _split_into_phases(*axes[len(chosen)])]
            return concat(parts, 2 + len(chosen)) if len(parts) > 1 else parts[0]
        counts = [len(run.taps) for run in chosen]
        shape = (x.shape[0], weight.shape[0], *counts, *positions)
        if not all(run.lags for run in chosen):
            return full(shape, 0, product_dtype(x, weight))
        taps = weight
        for axis, run in enumerate(chosen):
            taps = take(taps, 2 + 2 * axis, Tensor(np.array(run.taps)))
            taps = taps.move_axis(2 + 2 * axis, 1 + axis)
        taps = taps.reshape((weight.shape[0] * math.prod(counts), *taps.shape[1 + rank :]))
        low = tuple(run.lags[0] for run in chosen)
        high = tuple(extra - run.lags[-1] for extra, run in zip(reach, chosen, strict=True))
        return apply(p.Convolution((1,) * rank, gaps, low, high, groups), x, taps).reshape(shape)

    return interleave(compute(), rank)


def _spread_by_taps(
    x: Tensor, weight: Tensor, stride: Shape, dilation: Shape, groups: int
) -> Tensor:
    """The same, rounding after each tap as torch does, which shows in 16-bit floats."""
    (batch, channels, *positions), (inputs, outputs, *kernel) = x.shape, weight.shape
    taps = weight.reshape((groups, inputs // groups, outputs * math.prod(kernel))).transpose()
    products = taps @ x.reshape((batch, groups, channels // groups, math.prod(positions)))
    axes = zip(positions, kernel, stride, dilation, strict=True)
    sizes = tuple((n - 1) * step + (size - 1) * gap + 1 for n, size, step, gap in axes)
    none = (0,) * len(kernel)
    sliding = p.WindowReduce(stride, dilation, none, none, "sum", tuple(kernel))
    return add_windows(
        products.reshape((batch, groups * outputs, *kernel, *positions)), sliding, sizes
    )


@spatial_operator(
    "conv_transpose{n}d(Tensor input, Tensor weight, Tensor? bias=None, int[{n}] stride=1, "
    "int[{n}] padding=0, int[{n}] output_padding=0, int groups=1, int[{n}] dilation=1) -> Tensor",
    order=format_rule(
        lambda _, result, x, weight, *rest: _result_order(
            result, x, weight, rest[4], rest[1], rest[3]
        )
    ),
)
def conv_transpose(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    groups: int,
    dilation: Ints,
) -> Tensor:
    batch = _batched(rank, x, weight)
    stride, dilation = per_axis(stride, rank), per_axis(dilation, rank)
    padding, output_padding = per_axis(padding, rank), per_axis(output_padding, rank)
    require(
        all(n > 0 for n in (groups, *stride, *dilation)), "expected positive strides and groups"
    )
    require(non_negative(padding + output_padding), "negative padding is not supported")
    spread = _spread_by_taps if x.dtype in dtypes.HALVES else _spread_by_phases
    result = spread(batch, weight, stride, dilation, groups)
    amounts = []
    for axis in range(-1, -rank - 1, -1):
        extra, trim = output_padding[axis], padding[axis]
        fits = extra < stride[axis] or extra < dilation[axis]
        require(fits, "output padding must be smaller than either stride or dilation")
        size = (x.shape[axis] - 1) * stride[axis] + (weight.shape[axis] - 1) * dilation[axis] + 1
        require(size + extra > 2 * trim, "the output size is too small")
        amounts += [-trim, size + extra - trim - result.shape[axis]]
    # Grow before cropping, as the left crop may reach into the output padding.
    result = constant_pad(result, [greatest(amount, 0) for amount in amounts])
    return _finish(constant_pad(result, [least(amount, 0) for amount in amounts]), x, bias)


@operator(
    f"convolution({_GENERAL}) -> Tensor",
    f"_convolution({_GENERAL}, {_BACKEND_HINTS}, bool allow_tf32) -> Tensor",
    f"_convolution.deprecated({_GENERAL}, {_BACKEND_HINTS}) -> Tensor",
    order=format_rule(
        lambda result, x, weight, *rest: _result_order(result, x, weight, rest[6], rest[1], rest[5])
    ),
)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    *_backend_hints: bool,
) -> Tensor:
    rank = weight.ndim - 2
    if transposed:
        return conv_transpose(
            rank, x, weight, bias, stride, padding, output_padding, groups, dilation
        )
    return conv(rank, x, weight, bias, stride, padding, dilation, groups)


@operator(
    "_convolution_mode(Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, "
    "int[] dilation, int groups) -> Tensor",
    widen=True,
    order=format_rule(lambda result, x, weight, *rest: _result_order(result, x, weight, rest[4])),
)
def convolution_mode(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: str,
    dilation: Ints,
    groups: int,
) -> Tensor:
    return conv(weight.ndim - 2, x, weight, bias, stride, padding, dilation, groups)


@operator("conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor", widen=True)
def conv_time_first(x: Tensor, weight: Tensor, bias: Tensor, padding: int) -> Tensor:
    """Unlike the others, it takes any axis empty."""
    x, weight = x.permute((1, 2, 0)), weight.permute((2, 1, 0))
    result = apply(p.Convolution((1,), (1,), (padding,), (padding,), 1), x, weight)
    return _finish(result, x, bias).permute((2, 0, 1))
