"""Rounding to a grid of scale and zero point, and back."""

from __future__ import annotations

from functools import partial

import numpy as np

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import quantized
from verglas.operators.aten.numerics import maximum, minimum
from verglas.operators.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType, extremes
from verglas.operators.layout import in_format
from verglas.operators.quantized import Quantized
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, where

OUTPUT = "float output_scale, int output_zero_point"
_SMALLEST_SCALE = float(np.float32(6.1e-5))

static_operator = partial(operator, quantized=(0,), operands=("scale", "output_scale", "Y_scale_i"))
pointwise_operator = partial(static_operator, order=in_format)
nearest = partial(elementwise, "round")


def single(x: Operand) -> Tensor:
    return cast(x, FLOAT32)


def double(x: Operand) -> Tensor:
    return cast(x, FLOAT64)


def fused(a: Operand, b: Operand, c: Operand) -> Tensor:
    """`a * b + c` of float32 numbers, rounded once, as torch's vector code has it."""
    return elementwise("fma", a, b, c, dtype=FLOAT32)


def sole_element(x: Operand) -> Operand:
    """Of a tensor that stands for a number."""
    if not isinstance(x, Tensor) or not x.ndim:
        return x
    require(x.size == 1, f"a Tensor with {x.size} elements cannot be converted to Scalar")
    return x.reshape(())


def limits(dtype: DType) -> tuple[int, int]:
    low, high = extremes(dtype)
    return int(low.real), int(high.real)


def storage_of(code: int) -> DType:
    if code in (16, 17):
        raise UnsupportedError("tensors of 4 or 2 bits are supported only as packed embeddings")
    if code not in quantized.STORAGE:
        raise ProgramError(f"expected a quantized dtype, but got torch's dtype number {code}")
    return quantized.STORAGE[code]


def on_grid(values: Tensor, scale: Operand, zero: Operand) -> Quantized:
    return Quantized(values, double(scale), cast(zero, INT64))


def per_tensor(x: Quantized) -> Quantized:
    require(x.axis is None, "expected a tensor that is quantized per tensor, not per channel")
    return x


def fitting(x: Quantized) -> Quantized:
    """As in torch, a change of shape leaves the grid on the number of its axis, fit or not."""
    if x.axis is not None:
        require(0 <= x.axis < x.values.ndim, f"the channel axis {x.axis} is out of range")
        require(x.scale.size == x.values.shape[x.axis], "length of scales must equal to channel")
    return x


def along(parameter: Tensor, axis: int | None, rank: int) -> Tensor:
    """A scale or zero point, shaped to broadcast along an axis."""
    return (
        parameter if axis is None else parameter.reshape((parameter.size, *[1] * (rank - axis - 1)))
    )


def saturated(x: Tensor, dtype: DType, floor: Operand | None = None) -> Tensor:
    """Whole floats as the nearest integers of a dtype that are not below `floor`. NaN is least."""
    low, high = limits(dtype)
    floor = cast(low if floor is None else floor, x.dtype)
    return cast(minimum(where(x > floor, x, floor), high), dtype)


def rounded(steps: Tensor, zero: Operand, dtype: DType, relu: bool = False) -> Tensor:
    """The integers that lie so many steps from the zero point."""
    whole = _whole(steps, dtype)
    return saturated(whole + cast(zero, whole.dtype), dtype, zero if relu else None)


def closest(position: Tensor, dtype: DType, floor: Operand | None = None) -> Tensor:
    """For a position on the grid that already includes the zero point."""
    return saturated(_whole(position, dtype), dtype, floor)


def _whole(x: Tensor, dtype: DType) -> Tensor:
    return cast(nearest(x), FLOAT64 if dtype == INT32 else FLOAT32)


def quantize(x: Operand, scale: Operand, zero: Operand, dtype: DType) -> Quantized:
    """As `quantize_per_tensor`, which adds the zero point before it rounds."""
    position, (low, high) = fused(x, 1 / single(scale), zero), limits(dtype)
    if dtype == INT32:
        return on_grid(closest(position, dtype), scale, zero)
    capped = where(position < high, position, high)  # here torch makes NaN the greatest
    return on_grid(cast(nearest(where(capped > low, capped, low)), dtype), scale, zero)


def requantize(
    x: Operand, scale: Operand, zero: Operand, dtype: DType, relu: bool = False
) -> Quantized:
    """As torch's elementwise kernels write their results. A tie may go the other way."""
    return on_grid(rounded(single(x) * (1 / single(scale)), zero, dtype, relu), scale, zero)


def quantize_like(x: Operand, like: Quantized) -> Quantized:
    return quantize(x, per_tensor(like).scale, like.zero, like.values.dtype)


def centered(x: Quantized) -> Tensor:
    """How many steps each element is from the zero point, in float32."""
    zero = along(fitting(x).zero, x.axis, x.values.ndim)
    if x.values.dtype == INT32 and x.axis is None:
        return single(cast(x.values, INT64) - zero)
    return single(x.values) - single(zero)


def dequantize(x: Quantized) -> Tensor:
    if x.axis is None:
        return centered(x) * single(x.scale)
    return single(cast(centered(x), x.scale.dtype) * along(x.scale, x.axis, x.values.ndim))


def fused_dequantize(x: Quantized) -> Tensor:
    """As torch's elementwise kernels read their operands. The last bit may differ."""
    scale = single(per_tensor(x).scale)
    return fused(x.values, scale, -(single(x.zero) * scale))


def fitting_grid(x: Tensor, dtype: DType, reduce_range: bool) -> tuple[Tensor, Tensor]:
    """The scale and zero point, in float64, that spread `x` and zero over the integers."""
    least, most = (int(end / 2) if reduce_range else end for end in limits(dtype))
    low, high = (double(elementwise(end, x.reduce(end), 0)) for end in ("min", "max"))
    scale = (high - low) / (most - least)
    is_flat = scale < 2.0**-128
    scale = where(is_flat, 0.1, scale)
    zero = minimum(maximum(nearest(least - low / scale), least), most)
    return maximum(scale, _SMALLEST_SCALE), where(is_flat, most, zero) if least else zero
