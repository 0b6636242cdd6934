"""Means, average pooling and interpolation of quantized tensors, which keep their grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verglas.operators.aten.nn import pooling
from verglas.operators.aten.nn.spatial import image_order
from verglas.operators.aten.quantized.grids import (
    centered,
    closest,
    dequantize,
    fused,
    quantize_like,
    rounded,
    single,
)
from verglas.operators.aten.quantized.movement import moved, uniform
from verglas.operators.aten.reductions import reduced_axes
from verglas.operators.layout import channels_last, is_channels_last
from verglas.operators.overload import Operator
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Tensor, iota, where

_LANES = 16
"""Of torch's vector code, which rounds ties in another way than its code for the rest."""


def _has_channels_last(x: Tensor, rank: int) -> bool:
    """Whether torch takes its kernel for channels-last input, in which a line is a row."""
    return (
        image_order(1, x, x) is not None
        if rank == 1
        else x.ndim == rank + 2 and is_channels_last(x)
    )


def _pool(rank: int, has_channels_last: bool, x: Quantized, *window: Any) -> Quantized:
    total, count = pooling.window_sums(rank, centered(x), *window)
    share, zero, dtype = 1 / single(count), single(x.zero), x.values.dtype
    if not has_channels_last:
        return x.holding(closest(total * share + zero, dtype))
    channels = total.shape[-rank - 1]
    in_vectors = iota(channels, 0, rank + 1) < channels // _LANES * _LANES
    late = where(in_vectors, zero, 0)
    return x.holding(rounded(fused(total, share, zero - late), late, dtype))


@rule("avg_pool1d avg_pool2d")
def _average_pool(overload: Operator, x: Quantized, *window: Any) -> Quantized:
    rank = int(overload.schema.name[-2])
    return _pool(rank, _has_channels_last(uniform(overload, [x]).values, rank), x, *window)


@rule("avg_pool3d", order=lambda result, *_: channels_last(5) if result.ndim == 5 else None)
def _volume_pool(overload: Operator, x: Quantized, *window: Any) -> Quantized:
    return _pool(3, True, uniform(overload, [x]), *window)


@rule(
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
    "_adaptive_avg_pool3d"
)
def _adaptive_pool(overload: Operator, x: Quantized, sizes: Sequence[int]) -> Quantized:
    rank, values = int(overload.schema.name[-2]), uniform(overload, [x]).values
    has_channels_last = _has_channels_last(values, rank)
    total, count, share = centered(x) if has_channels_last else single(values), single(1), single(1)
    for axis, size in pooling.output_axes(rank, total, sizes):
        total, terms = pooling.adaptive_sums(total, axis, size)
        count, share = count * terms, share / terms
    position = fused(total, 1 / count, single(x.zero)) if has_channels_last else total * share
    return x.holding(closest(position, values.dtype))


@rule("mean")
def _mean(overload: Operator, x: Quantized, *arguments: Any) -> Quantized:
    values = uniform(overload, [x]).values
    if arguments[-1] is not None:
        raise refusal("a mean in another dtype")
    if len(arguments) > 1 and arguments[0]:
        axes = sorted(reduced_axes(values, arguments[0]))
        if axes == [*range(values.ndim - len(axes), values.ndim)] and values.is_contiguous:
            return x.holding(closest(overload.function(single(values), *arguments), values.dtype))
    return quantize_like(overload.function(dequantize(x), *arguments), x)


@rule("std")
def _deviation(overload: Operator, x: Quantized, *arguments: Any) -> Quantized:
    return quantize_like(overload.function(dequantize(uniform(overload, [x])), *arguments), x)


@rule("upsample_bilinear2d")
def _blended(overload: Operator, x: Quantized, *arguments: Any) -> Quantized:
    blend = overload.function(single(uniform(overload, [x]).values), *arguments)
    return x.holding(closest(blend, x.values.dtype))


@rule("__interpolate")
def _interpolated(overload: Operator, x: Quantized, *arguments: Any) -> Any:
    mode = arguments[2]
    if mode not in ("nearest", "bilinear"):
        raise refusal(f"interpolation in the mode {mode!r}")
    return (moved if mode == "nearest" else _blended)(overload, x, *arguments)
