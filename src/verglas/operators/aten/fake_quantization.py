"""Rounding to the values that a quantized tensor could hold, as in quantization-aware training."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import checked, maximum, minimum, widened
from verglas.operators.autograd import constant, derivative
from verglas.operators.layout import like_input
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, where

_RANGE = "int quant_min, int quant_max"
_NUMBERS = "Tensor self, float scale, int zero_point"
_TENSORS = "Tensor self, Tensor scale, Tensor zero_point"
_MASKED = "(Tensor output, Tensor mask)"
_FUSED = (
    "Tensor self, Tensor observer_on, Tensor fake_quant_on, Tensor(a!) running_min, "
    "Tensor(b!) running_max, Tensor(c!) scale, Tensor(d!) zero_point, float averaging_const, "
    f"{_RANGE}, int ch_axis, bool per_row_fake_quant=False, bool symmetric_quant=False"
)
_SMALLEST_SCALE = 6.1e-5

Masked = tuple[Tensor, Tensor]
"""The result, and where it was not clamped."""


def _rounded(x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int) -> Masked:
    require(dtypes.is_floating(x.dtype), f"fake quantization needs floats, but got {x.dtype}")
    require(low <= high, "`quant_min` should be less than or equal to `quant_max`")
    scale = cast(scale, dtypes.FLOAT32)
    steps = widened(x) * (1 / scale)
    if dtypes.is_floating(zero.dtype):
        level = elementwise("round", steps + cast(zero, steps.dtype))
    else:
        is_inside = (zero >= low) & (zero <= high)
        zero = checked(zero, is_inside, "`zero_point` must be between `quant_min` and `quant_max`")
        level = elementwise("round", steps) + zero
    clamped = minimum(where(level > low, level, low), high)
    result = (cast(clamped, dtypes.FLOAT32) - cast(zero, dtypes.FLOAT32)) * scale
    return _straight_through(cast(result, x.dtype), x, level == clamped), level == clamped


@derivative(lambda g, y, value, x, mask: (None, where(mask, g, 0)))
def _straight_through(value: Tensor, x: Tensor, mask: Tensor) -> Tensor:
    return value


@derivative(lambda g, *_: g)
def _learned_scale(value: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """Refuses a derivative by the scale or the zero point, for which torch has its own."""
    return value


def _only(x: Operand, dtype: dtypes.DType) -> Tensor:
    number = cast(x, dtype)
    require(number.size == 1, "expected a tensor of one element")
    return number.reshape(())


def _with_and_without_mask(
    name: str, parameters: str, **options: Any
) -> Callable[[Callable[..., Masked]], Callable[..., Masked]]:
    def register(function: Callable[..., Masked]) -> Callable[..., Masked]:
        schema = f"{name}({parameters}) -> Tensor"
        operator(schema, order=like_input, **options)(lambda *given: function(*given)[0])
        schema = f"{name}_cachemask({parameters}) -> {_MASKED}"
        return operator(schema, order=like_input, **options)(function)

    return register


@_with_and_without_mask(
    "fake_quantize_per_tensor_affine", f"{_NUMBERS}, {_RANGE}", operands=("scale", "zero_point")
)
def per_tensor(x: Tensor, scale: Operand, zero: Operand, low: int, high: int) -> Masked:
    return _rounded(x, _only(scale, dtypes.FLOAT32), _only(zero, dtypes.INT64), low, high)


@operator(f"fake_quantize_per_tensor_affine({_TENSORS}, {_RANGE}) -> Tensor", order=like_input)
def per_tensor_given_tensors(x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int) -> Tensor:
    return per_tensor(x, scale, zero, low, high)[0]


@operator(
    f"_fake_quantize_per_tensor_affine_cachemask_tensor_qparams({_TENSORS}, "
    f"Tensor fake_quant_enabled, {_RANGE}) -> {_MASKED}",
    order=like_input,
)
def per_tensor_if(x: Tensor, scale: Tensor, zero: Tensor, enabled: Tensor, *limits: int) -> Masked:
    return _if_enabled(enabled, x, *per_tensor(x, scale, zero, *limits))


def _if_enabled(enabled: Tensor, x: Tensor, result: Tensor, mask: Tensor) -> Masked:
    is_on = _only(enabled, dtypes.BOOL)
    return where(is_on, result, x), mask | ~is_on


@_with_and_without_mask("fake_quantize_per_channel_affine", f"{_TENSORS}, int axis, {_RANGE}")
def per_channel(x: Tensor, scale: Tensor, zero: Tensor, axis: int, low: int, high: int) -> Masked:
    require(0 <= axis < x.ndim, "`axis` must be between 0 and number of dimensions of input")
    require(scale.ndim == zero.ndim == 1, "the scale and the zero point should be 1-D tensors")
    fits = (scale.size == x.shape[axis]) & (zero.size == x.shape[axis])
    require(fits, "dimensions of scale and zero-point are not consistent with input tensor")
    shape = (x.shape[axis], *[1] * (x.ndim - 1 - axis))
    return _rounded(x, scale.reshape(shape), zero.reshape(shape), low, high)


def _nearest_level(zero: Tensor, low: int, high: int) -> Tensor:
    return cast(minimum(maximum(elementwise("round", zero), low), high), dtypes.INT32)


@operator(
    f"_fake_quantize_learnable_per_tensor_affine({_TENSORS}, {_RANGE}, float grad_factor=1.)"
    " -> Tensor",
    order=like_input,
)
def learned(x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int, _: float) -> Tensor:
    level = _nearest_level(cast(zero, dtypes.FLOAT32), low, high)
    return _learned_scale(per_tensor(x, scale, level, low, high)[0], scale, zero)


@operator(
    f"_fake_quantize_learnable_per_channel_affine({_TENSORS}, int axis, {_RANGE}, "
    "float grad_factor=1.) -> Tensor",
    order=like_input,
)
def learned_per_channel(
    x: Tensor, scale: Tensor, zero: Tensor, axis: int, low: int, high: int, _: float
) -> Tensor:
    level = _nearest_level(cast(zero, dtypes.FLOAT32), low, high)
    return _learned_scale(per_channel(x, scale, level, axis, low, high)[0], scale, zero)


def _chosen(least: Tensor, most: Tensor, low: int, high: int, symmetric: bool) -> Masked:
    """The scale and zero point for a range, rounded at each step as FBGEMM rounds them."""
    is_centred = (least < 0) & (most > 0) & symmetric
    below, above = -((high - low) // 2 + 1), (high - low) // 2
    step = maximum(least / below, most / above)
    least = minimum(where(is_centred, step * below, least), 0)
    most = maximum(where(is_centred, step * above, most), 0)
    scale = cast((cast(most, dtypes.FLOAT64) - least) / (high - low), dtypes.FLOAT32)
    scale = where(1 / scale == math.inf, 0.1, scale)
    gain, scale = maximum(_SMALLEST_SCALE / scale, 1), maximum(scale, _SMALLEST_SCALE)
    first, last = (cast(end * gain, dtypes.FLOAT64) / scale for end in (least, most))
    zero = where(abs(low) - first < abs(high) + last, low - first, high - last)
    return scale, _nearest_level(where(is_centred, (low + high) / 2, zero), low, high)


@operator(f"_fused_moving_avg_obs_fq_helper({_FUSED}) -> {_MASKED}", order=like_input)
def observed(
    x: Tensor,
    observes: Tensor,
    enabled: Tensor,
    least: Tensor,
    most: Tensor,
    scale: Tensor,
    zero: Tensor,
    rate: float,
    low: int,
    high: int,
    axis: int,
    by_channel: bool,
    symmetric: bool,
) -> Masked:
    """Both switches are data, so each write stores either the new value or the old one."""
    require(axis < x.ndim, "ch_axis must be less than the number of dimensions")
    channels = x.shape[axis] if by_channel else 1
    require(least.size == channels, "the observer must have run before the model was saved")
    others = [other for other in range(x.ndim) if not (by_channel and other == x.axis(axis))]
    for kind, running in (("min", least), ("max", most)):
        now = cast(constant(x).reduce(kind, others), running.dtype)
        moved = where(abs(running) == math.inf, now, running + rate * (now - running))
        running.assign(where(_only(observes, dtypes.BOOL), moved, running))
    chosen = _chosen(cast(least, dtypes.FLOAT32), cast(most, dtypes.FLOAT32), low, high, symmetric)
    for stored, new in zip((scale, zero), chosen, strict=True):
        stored.assign(where(_only(enabled, dtypes.BOOL), new, stored))
    if by_channel:
        return _if_enabled(enabled, x, *per_channel(x, scale, zero, x.axis(axis), low, high))
    return per_tensor_if(x, scale, zero, enabled, low, high)


operator(f"fused_moving_avg_obs_fake_quant({_FUSED}) -> Tensor", order=like_input)(
    lambda *given: observed(*given)[0]
)
