"""Batch, instance, group, layer, RMS and weight normalization.

16-bit inputs are computed in float32 here rather than through `widen`, because their parameters
may be float32 already and running statistics are written in place.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from verglas.errors import ProgramError, require
from verglas.operators import dtypes
from verglas.operators.aten.nn.spatial import per_channel
from verglas.operators.aten.numerics import require_inexact, sqrt, widened
from verglas.operators.aten.options import has_format
from verglas.operators.autograd import constant
from verglas.operators.layout import Order, channels_last, format_rule, in_format
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, full, where

Triple = tuple[Tensor, Tensor, Tensor]

_AFFINE = "Tensor input, Tensor? weight, Tensor? bias"
_RUNNING = f"{_AFFINE}, Tensor(a!)? running_mean, Tensor(b!)? running_var"
_RATES = "float momentum, float eps"
_TRIPLE = "(Tensor, Tensor, Tensor)"


def _widened(x: Tensor) -> Tensor:
    require_inexact("normalization", x)
    return widened(x)


def _mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    return x.reduce("sum", axes, keep=True) / math.prod(x.shape[axis] for axis in axes)


def _inverse_root(variance: Tensor, eps: float) -> Tensor:
    return 1 / sqrt(variance + eps)


def _standardize(x: Tensor, axes: Sequence[int], eps: float) -> Triple:
    """`x` with mean 0 and variance 1 over `axes`, and the mean and variance that it had."""
    x = _widened(x)
    mean = _mean(x, axes)
    centered = x - mean
    variance = _mean(centered * centered, axes)
    return centered * _inverse_root(variance, eps), mean, variance


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _channelwise(x: Tensor, *vectors: Tensor | None) -> list[Tensor | None]:
    require(x.ndim >= 2, "expected an input with a batch and a channel dimension")
    for vector in vectors:
        if vector is not None and vector.size != x.shape[1]:
            raise ProgramError(f"expected {x.shape[1]} values per channel, not {vector.size}")
    return [None if v is None else per_channel(_widened(v), x.ndim - 2) for v in vectors]


def _saved(x: Tensor, parameters: Sequence[Tensor | None], *statistics: Tensor) -> list[Tensor]:
    """Statistics in the dtype that torch reports them in: that of the parameters."""
    dtype = next((given.dtype for given in parameters if given is not None), x.dtype)
    return [cast(statistic, dtype) for statistic in statistics]


def _track(running: Tensor | None, observed: Tensor, momentum: float) -> None:
    if running is not None:
        latest = constant(observed).reshape(running.shape)
        running.assign(latest * momentum + running * (1 - momentum))


def _normalize_channels(
    x: Tensor,
    axes: Sequence[int],
    affine: Sequence[Tensor | None],
    running: Sequence[Tensor | None],
    momentum: float,
    eps: float,
) -> Triple:
    """Normalize with the input's own statistics, and move the running ones towards them."""
    result, mean, variance = _standardize(x, axes, eps)
    result = cast(_affine(result, *_channelwise(x, *affine)), x.dtype)
    count = math.prod(x.shape[axis] for axis in axes)
    if any(statistic is not None for statistic in running) and x.size > 0:
        _track(running[0], _mean(mean, [0]), momentum)
        _track(running[1], _mean(variance, [0]) * count / (count - 1), momentum)
    return result, mean, variance


@format_rule
def _batch_order(result: Tensor, x: Tensor, *_: object) -> Order:
    """Unlike others, batch norm asks first whether the input is contiguous in either format."""
    if result.ndim not in (4, 5) or x.is_contiguous:
        return None
    return channels_last(x.ndim) if has_format(x, x.ndim - 2) else in_format(result, x)


@operator(
    f"native_batch_norm({_RUNNING}, bool training, {_RATES}) -> {_TRIPLE}",
    f"_native_batch_norm_legit({_RUNNING}, bool training, {_RATES}) -> {_TRIPLE}",
    effects_if="training",
    order=_batch_order,
)
def native_batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Triple:
    parameters = (weight, bias, running_mean, running_var)
    if training:
        axes = [0, *range(2, x.ndim)]
        result, *moments = _normalize_channels(
            x, axes, parameters[:2], parameters[2:], momentum, eps
        )
        center, spread = (moment.reshape(x.shape[1:2]) for moment in moments)
        center, spread = _saved(x, parameters, center, _inverse_root(spread, eps))
        return result, constant(center), constant(spread)
    weight, bias, mean, variance = _channelwise(x, *parameters)
    if mean is None or variance is None:
        raise ProgramError("running_mean and running_var must be defined in evaluation mode")
    scale = _affine(_inverse_root(variance, eps), weight, None)
    result = _widened(x) * scale + _affine(-mean, scale, bias)
    (nothing,) = _saved(x, parameters, full([0], 0, x.dtype))
    return cast(result, x.dtype), nothing, nothing


@operator(
    f"batch_norm({_RUNNING}, bool training, {_RATES}, bool cudnn_enabled) -> Tensor",
    effects_if="training",
    order=_batch_order,
)
def batch_norm(x: Tensor, *arguments: Any) -> Tensor:
    return x if known(x.size == 0) else native_batch_norm(x, *arguments[:-1])[0]


@operator(
    f"_native_batch_norm_legit.no_stats({_AFFINE}, bool training, {_RATES}) -> {_TRIPLE}",
    order=_batch_order,
)
def untracked_batch_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any
) -> Triple:
    return native_batch_norm(x, weight, bias, None, None, *options)


@operator(
    f"_native_batch_norm_legit_no_training({_AFFINE}, Tensor running_mean, Tensor running_var, "
    f"{_RATES}) -> {_TRIPLE}",
    order=_batch_order,
)
def evaluated_batch_norm(*arguments: Any) -> Triple:
    x, weight, bias, mean, variance, momentum, eps = arguments
    return native_batch_norm(x, weight, bias, mean, variance, False, momentum, eps)


@operator(
    f"_batch_norm_no_update({_AFFINE}, Tensor? running_mean, Tensor? running_var, {_RATES})"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    order=_batch_order,
)
def still_batch_norm(*arguments: Any) -> tuple[Tensor, ...]:
    return *evaluated_batch_norm(*arguments), full([0], 0, dtypes.UINT8)


@operator(
    f"_batch_norm_with_update({_RUNNING}, {_RATES}) -> (Tensor, Tensor, Tensor, Tensor)",
    order=_batch_order,
)
def updating_batch_norm(*arguments: Any) -> tuple[Tensor, ...]:
    x, weight, bias, mean, variance, momentum, eps = arguments
    results = native_batch_norm(x, weight, bias, mean, variance, True, momentum, eps)
    return *results, full([0], 0, dtypes.UINT8)


@operator(
    f"instance_norm({_RUNNING}, bool use_input_stats, {_RATES}, bool cudnn_enabled) -> Tensor",
    effects_if="use_input_stats",
)
def instance_norm(x: Tensor, *arguments: Any) -> Tensor:
    *parameters, use_input_stats, momentum, eps, _ = arguments
    if not use_input_stats:
        return batch_norm(x, *arguments)
    axes = range(2, x.ndim)
    return _normalize_channels(x, axes, parameters[:2], parameters[2:], momentum, eps)[0]


def _normalize_groups(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Triple:
    affine = _channelwise(x, weight, bias)
    require(groups > 0 and x.shape[1] % groups == 0, "channels must be divisible by num_groups")
    grouped = x.reshape((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    result, mean, variance = _standardize(grouped, range(2, grouped.ndim), eps)
    return cast(_affine(result.reshape(x.shape), *affine), x.dtype), mean, variance


@operator(
    "group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
    "float eps=1e-05, bool cudnn_enabled=True) -> Tensor",
    order=in_format,
)
def group_norm(*arguments: Any) -> Tensor:
    return _normalize_groups(*arguments[:-1])[0]


@operator(
    f"native_group_norm({_AFFINE}, int N, int C, int HxW, int group, float eps) -> {_TRIPLE}",
    order=in_format,
)
def native_group_norm(x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    weight, bias, *shape, groups, eps = arguments
    result, mean, variance = _normalize_groups(x.reshape(shape), groups, weight, bias, eps)
    statistics = _saved(x, (weight, bias), mean, _inverse_root(variance, eps))
    return result.reshape(x.shape), *(
        statistic.reshape((shape[0], groups)) for statistic in statistics
    )


def _trailing_axes(x: Tensor, shape: Sequence[int], *parameters: Tensor | None) -> range:
    given = [x.shape[-len(shape) :], *(each.shape for each in parameters if each is not None)]
    for found in given:
        if not shape or found != tuple(shape):
            raise ProgramError(f"normalized_shape is {list(shape)}, but got shape {list(found)}")
    return range(-len(shape), 0)


@operator(
    "layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
    "float eps=1e-05, bool cudnn_enable=True) -> Tensor"
)
def layer_norm(
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    *_: bool,
) -> Tensor:
    result, _mean, _variance = _standardize(x, _trailing_axes(x, shape, weight, bias), eps)
    return cast(_affine(result, weight, bias), x.dtype)


@operator(
    "native_layer_norm(Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, "
    f"float eps) -> {_TRIPLE}"
)
def native_layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    result, mean, variance = _standardize(x, _trailing_axes(x, shape, weight, bias), eps)
    mean = where(cast(math.prod(shape) == 0, dtypes.BOOL), 0, mean)
    statistics = _saved(x, (weight, bias), mean, _inverse_root(variance, eps))
    return cast(_affine(result, weight, bias), x.dtype), *map(constant, statistics)


@operator(
    "rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None)"
    " -> Tensor",
    order=in_format,
)
def rms_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None) -> Tensor:
    wide = _widened(x)
    eps = float(np.finfo(wide.dtype).eps) if eps is None else eps
    scale = _inverse_root(_mean(wide * wide, _trailing_axes(x, shape, weight)), eps)
    return cast(_affine(wide * scale, weight, None), x.dtype)


@operator("_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor", widen=True)
def weight_norm(direction: Tensor, length: Tensor, dim: int) -> Tensor:
    # Here -1 is not the last axis: it asks for one norm over the whole tensor.
    axes = [axis for axis in range(direction.ndim) if dim == -1 or axis != direction.axis(dim)]
    norm = sqrt((direction * direction).reduce("sum", axes, keep=True))
    return direction * (length / norm)
