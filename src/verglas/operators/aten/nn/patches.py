"""Moving elements between the spatial axes and the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from verglas.errors import require
from verglas.operators import primitives as p
from verglas.operators.aten.nn.spatial import (
    add_windows,
    interleave,
    per_axis,
    require_filled_signal,
    windows,
)
from verglas.operators.layout import in_format
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

_WINDOW = "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride"


def _sliding(*window: Sequence[int]) -> p.WindowReduce:
    kernel, dilation, padding, stride = (per_axis(values, 2) for values in window)
    return p.WindowReduce(stride, dilation, padding, padding, "sum", kernel)


@operator(f"im2col(Tensor self, {_WINDOW}) -> Tensor")
def unfold_patches(x: Tensor, *window: Sequence[int]) -> Tensor:
    require_filled_signal(x, 2)
    patches = windows(x, _sliding(*window), 0)
    shape = patches.shape
    return patches.reshape((*shape[:-5], math.prod(shape[-5:-2]), math.prod(shape[-2:])))


@operator(f"col2im(Tensor self, int[2] output_size, {_WINDOW}) -> Tensor")
def fold_patches(x: Tensor, output_size: Sequence[int], *window: Sequence[int]) -> Tensor:
    require_filled_signal(x, 1)
    sizes, sliding = per_axis(output_size, 2), _sliding(*window)
    taps, positions = (
        math.prod(sliding.window),
        sliding.positions(p.Spec(sizes, x.dtype), sliding.window),
    )
    fits = x.shape[-2] % taps == 0 and x.shape[-1] == math.prod(positions)
    require(fits, "the input's shape does not match the kernel size and the number of blocks")
    patches = x.reshape((*x.shape[:-2], x.shape[-2] // taps, *sliding.window, *positions))
    return add_windows(patches, sliding, sizes)


@operator("pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", order=in_format)
def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    require(x.ndim >= 3 and factor > 0, "expected at least 3 dimensions and a positive factor")
    *batch, channels, height, width = x.shape
    split = (*batch, channels // (factor * factor), factor, factor, height, width)
    return interleave(x.reshape(split), 2)


@operator("pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", order=in_format)
def pixel_unshuffle(x: Tensor, factor: int) -> Tensor:
    require(x.ndim >= 3 and factor > 0, "expected at least 3 dimensions and a positive factor")
    *batch, channels, height, width = x.shape
    height, width = height // factor, width // factor
    blocks = x.reshape((math.prod(batch) * channels, height, factor, width, factor))
    shape = (*batch, channels * factor * factor, height, width)
    return blocks.permute((0, 2, 4, 1, 3)).reshape(shape)


@operator(
    "channel_shuffle(Tensor self, int groups) -> Tensor",
    "native_channel_shuffle(Tensor self, int groups) -> Tensor",
    order=in_format,
)
def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    require(x.ndim > 2 and groups > 0, "expected more than 2 dimensions and positive groups")
    batch, channels, *rest = x.shape
    return x.reshape((batch, groups, channels // groups, *rest)).transpose(1, 2).reshape(x.shape)
