"""Batch, layer, group and instance norm of quantized tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten.nn.spatial import per_channel
from verglas.operators.aten.numerics import maximum, same_shape, sqrt
from verglas.operators.aten.quantized.grids import (
    OUTPUT,
    centered,
    fused,
    on_grid,
    per_tensor,
    requantize,
    rounded,
    single,
    static_operator,
)
from verglas.operators.dtypes import INT64
from verglas.operators.layout import Order, channels_last, in_format
from verglas.operators.quantized import Quantized
from verglas.operators.tensor import Operand, Tensor, cast

_AFFINE = "Tensor? weight, Tensor? bias"
_BATCH = f"{_AFFINE}, Tensor mean, Tensor var, float eps, {OUTPUT}) -> Tensor"


def _channels_last(result: Tensor, *_: object) -> Order:
    return channels_last(result.ndim) if result.ndim > 3 else None


def batch_norm(
    ranks: Sequence[int],
    relu: bool,
    x: Quantized,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    eps: float,
    scale: Operand,
    zero: int,
) -> Quantized:
    rank, dtype = per_tensor(x).values.ndim, x.values.dtype
    require(rank in ranks, f"this quantized batch norm cannot take a {rank}-D input")
    require(weight is not None and bias is not None, "a quantized batch norm needs weight and bias")
    assert weight is not None and bias is not None
    for vector in (weight, bias, mean, variance):
        require(vector.size == x.values.shape[1], "expected one parameter for each channel")
    spread = 1 / sqrt(variance + single(eps))
    slope = single(spread * weight * single(x.scale) / single(scale))
    offset = (bias - mean * spread * weight) / single(scale)
    steps = fused(centered(x), per_channel(slope, rank - 2), per_channel(offset, rank - 2))
    return on_grid(rounded(steps, zero, dtype, relu), scale, zero)


for _name, _ranks in {"": (2, 3, 4, 5), "1d": (2, 3), "2d": (4,), "3d": (5,)}.items():
    for _relu in (False, True):
        static_operator(
            f"quantized::batch_norm{_name}{'_relu' * _relu}(Tensor qx, {_BATCH}",
            order=_channels_last,
        )(partial(batch_norm, _ranks, _relu))
static_operator(f"quantized_batch_norm(Tensor input, {_BATCH}", order=_channels_last)(
    partial(batch_norm, (2, 3, 4, 5), False)
)


def _statistics(x: Quantized, axes: Sequence[int], eps: float) -> tuple[Tensor, Tensor]:
    """Each element's distance from the mean, in steps, and the factor that standardizes it."""
    integers, scale = cast(per_tensor(x).values, INT64), single(x.scale)
    count = single(math.prod(integers.shape[axis] for axis in axes))
    mean, square = (
        single(power.reduce("sum", axes, keep=True)) / count
        for power in (integers, integers * integers)
    )
    variance = maximum(fused(-mean, mean, square), 0)
    factor = scale / sqrt(fused(variance * scale, scale, single(eps)))
    return centered(x) - (mean - single(x.zero)), factor


@static_operator(
    f"quantized::layer_norm(Tensor input, int[] normalized_shape, {_AFFINE}, float eps, {OUTPUT})"
    " -> Tensor"
)
def layer_norm(
    x: Quantized, shape: list[int], weight: Any, bias: Any, eps: float, scale: Operand, zero: int
) -> Quantized:
    first = x.values.ndim - len(shape)
    fits = shape and first >= 0 and same_shape(x.values.shape[first:], shape)
    require(fits, "normalized_shape does not match the trailing axes of the input")
    for parameter in (weight, bias):
        fits = parameter is None or same_shape(parameter.shape, shape)
        require(fits, "the weight and the bias must have the normalized shape")
    distance, factor = _statistics(x, range(first, x.values.ndim), eps)
    real = fused(distance * factor, 1 if weight is None else weight, 0 if bias is None else bias)
    return requantize(real, scale, zero, x.values.dtype)


@static_operator(
    f"quantized::group_norm(Tensor input, int num_groups, {_AFFINE}, float eps, {OUTPUT})"
    " -> Tensor",
    order=in_format,
)
def group_norm(
    x: Quantized, groups: int, weight: Any, bias: Any, eps: float, scale: Operand, zero: int
) -> Quantized:
    shape = x.values.shape
    require(len(shape) > 1 and groups > 0, "group norm needs channels, and at least one group")
    require(shape[1] % groups == 0, "the number of channels must be divisible by that of groups")
    split = (groups, shape[1] // groups)

    def grouped(parameter: Tensor | None, default: int) -> Operand:
        if parameter is None:
            return default
        require(parameter.size == shape[1], "expected one parameter for each channel")
        return parameter.reshape((*split, *[1] * (len(shape) - 2)))

    values = x.values.reshape((shape[0], *split, *shape[2:]))
    distance, factor = _statistics(x.holding(values), range(2, values.ndim), eps)
    real = fused(distance, factor * grouped(weight, 1), grouped(bias, 0))
    return requantize(real.reshape(shape), scale, zero, values.dtype)


@static_operator(
    f"quantized::instance_norm(Tensor input, {_AFFINE}, float eps, {OUTPUT}) -> Tensor",
    order=in_format,
)
def instance_norm(x: Quantized, *arguments: Any) -> Quantized:
    require(x.values.ndim > 2, "instance norm expects an input of at least three axes")
    return group_norm(x, x.values.shape[1], *arguments)
