"""Linear layers with int8 weights, static and dynamic, and what convolutions share with them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten import activations
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.numerics import maximum, minimum, tanh
from verglas.operators.aten.quantized import grids
from verglas.operators.aten.quantized.grids import fitting, on_grid, single, static_operator
from verglas.operators.dtypes import FLOAT16, FLOAT32, INT8, INT32, UINT8
from verglas.operators.quantized import Quantized
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, full

Packed = tuple[Any, Tensor, Tensor | None]
"""A quantized weight, the sum of each output's integers, and the bias. A weight of floats, as in
a float16 layer or an early save, comes with its scales in place of the sums."""
PACKED = "(Tensor, Tensor, Tensor?)"

_LARGEST_HALF = 65504
_LARGEST_REDUCED = 128
"""A reduced range ends at 127, and rounding its zero point may add a step."""


def require_weight(weight: Quantized, bias: Tensor | None, outputs: int, axis: int = 0) -> None:
    require(weight.values.dtype == INT8, "a quantized weight must be qint8")
    fits = fitting(weight).axis in (None, axis) and weight.zero.dtype != FLOAT32
    require(fits, "a weight must be quantized per tensor, or per output channel")
    fits = bias is None or (bias.dtype == FLOAT32 and bias.shape == (outputs,))
    require(fits, "expected a float32 bias with one element for each output channel")


def row_sums(values: Tensor) -> Tensor:
    return cast(values, INT32).reduce("sum", range(1, values.ndim))


@operator(f"quantized::linear_prepack(Tensor W, Tensor? B=None) -> ({PACKED})", quantized=(0,))
def pack(weight: Quantized, bias: Tensor | None) -> Packed:
    require(weight.values.ndim == 2, "the weight of a linear layer must be 2-D")
    require_weight(weight, bias, weight.values.shape[0])
    return weight, row_sums(weight.values), bias


@operator("_saturate_weight_to_fp16(Tensor weight) -> Tensor")
def within_halves(weight: Tensor) -> Tensor:
    return minimum(maximum(weight, -_LARGEST_HALF), _LARGEST_HALF)


@operator(f"quantized::linear_prepack_fp16(Tensor W, Tensor? B=None) -> ({PACKED})")
def pack_halves(weight: Tensor, bias: Tensor | None) -> Packed:
    require(weight.ndim == 2, "the weight of a linear layer must be 2-D")
    return single(cast(within_halves(weight), FLOAT16)), full([1], 1, FLOAT32), bias


@operator(
    *(
        f"quantized::linear_unpack{suffix}({PACKED} W_prepack) -> (Tensor, Tensor?)"
        for suffix in ("", "_fp16")
    ),
    quantized=(),
)
def unpack(packed: Packed) -> tuple[Any, Tensor | None]:
    return packed[0], packed[2]


def is_asymmetric(weight: Quantized) -> bool:
    """It is decided once, unless the weight can change."""
    return bool((weight.zero != 0).reduce("max"))


def _accumulated(values: Tensor, zero: Tensor, weight: Quantized, sums: Tensor) -> Tensor:
    """The exact product of the integers, each less its zero point."""
    require(values.ndim >= 2, "The dimension of input tensor should be larger than or equal to 2")
    *batch, depth = values.shape
    rows, zero = values.reshape((math.prod(batch), depth)), cast(zero, INT32)
    total = rows @ weight.values.transpose() - zero * sums
    if is_asymmetric(weight):
        inputs = cast(rows, INT32).reduce("sum", [1], keep=True) - zero * depth
        total = total - inputs * cast(weight.zero, INT32)
    return total.reshape((*batch, sums.shape[0]))


def require_bytes(x: Quantized) -> None:
    require(grids.per_tensor(x).values.dtype == UINT8, "a quantized layer takes quint8")


def rescaled(total: Tensor, step: Tensor, bias: Tensor | None, scale: Operand) -> Tensor:
    """FBGEMM's steps of the output's scale, given sums that count in `step`."""
    steps = single(total)
    if bias is not None:
        steps = steps + bias / step if step.ndim else grids.fused(bias, 1 / step, steps)
    return steps * (step / single(scale))


def _sums_and_step(x: Quantized, packed: Packed) -> tuple[Tensor, Tensor]:
    weight, sums, _ = packed
    require_bytes(x)
    require(isinstance(weight, Quantized), "a static layer needs a quantized weight")
    return _accumulated(x.values, x.zero, weight, sums), single(x.scale) * single(weight.scale)


def static(relu: bool, x: Quantized, packed: Packed, scale: Operand, zero: int) -> Quantized:
    steps = rescaled(*_sums_and_step(x, packed), packed[2], scale)
    return on_grid(grids.rounded(steps, zero, UINT8, relu), scale, zero)


def _activated(
    function: Callable[..., Tensor], x: Quantized, packed: Packed, scale: Any, zero: int, *more: Any
) -> Quantized:
    total, step = _sums_and_step(x, packed)
    real = single(total) * step
    real = real if packed[2] is None else real + packed[2]
    return grids.requantize(function(real, *more), scale, zero, UINT8)


_STATIC = f"Tensor X, {PACKED} W_prepack, float Y_scale_i, int Y_zero_point_i"
static_operator(f"quantized::linear({_STATIC}) -> Tensor")(partial(static, False))
static_operator(f"quantized::linear_relu({_STATIC}) -> Tensor")(partial(static, True))
static_operator(f"quantized::linear_tanh({_STATIC}) -> Tensor")(partial(_activated, tanh))
static_operator(f"quantized::linear_leaky_relu({_STATIC}, float negative_slope) -> Tensor")(
    partial(_activated, activations.leaky_relu)
)

_DYNAMIC = f"Tensor X, {PACKED} W_prepack"


def _require_rows(x: Tensor) -> None:
    require(x.ndim >= 2, "The dimension of input tensor should be larger than or equal to 2")
    require(x.dtype == FLOAT32, f"a dynamically quantized layer takes float32, not {x.dtype}")


def _is_halves(packed: Packed) -> bool:
    """Recurrent cells use one operator for both kinds of weights."""
    weight, scales, _ = packed
    return isinstance(weight, Tensor) and scales.size == 1 and bool((scales == 1).reduce("max"))


@operator(f"quantized::linear_dynamic({_DYNAMIC}, bool reduce_range=False) -> Tensor")
def dynamic(x: Tensor, packed: Packed, reduce_range: bool) -> Tensor:
    _require_rows(x)
    weight, sums, bias = packed
    if known(x.size == 0) or _is_halves(packed):
        return linear(x, single(weight.values) if isinstance(weight, Quantized) else weight, bias)
    scale, zero = map(single, grids.fitting_grid(x, UINT8, reduce_range))
    values = grids.quantize(x, scale, zero, UINT8).values
    if reduce_range:  # changes nothing, but lets machine code see that 16-bit sums are safe
        values = minimum(values, _LARGEST_REDUCED)
    if isinstance(weight, Quantized):
        total, scales = single(_accumulated(values, zero, weight, sums)), single(weight.scale)
    else:
        total, scales = linear(single(values) - zero, weight), sums
    return total * (scale * scales) if bias is None else grids.fused(total, scale * scales, bias)


@operator(f"quantized::linear_dynamic_fp16({_DYNAMIC}) -> Tensor")
def dynamic_halves(x: Tensor, packed: Packed) -> Tensor:
    _require_rows(x)
    require(isinstance(packed[0], Tensor), "a float16 layer needs a float16 weight")
    return linear(x, packed[0], packed[2])


@operator(f"quantized::linear_relu_dynamic({_DYNAMIC}, bool reduce_range=False) -> Tensor")
def dynamic_relu(x: Tensor, packed: Packed, reduce_range: bool) -> Tensor:
    return activations.relu(dynamic(x, packed, reduce_range))


@operator(f"quantized::linear_relu_dynamic_fp16({_DYNAMIC}) -> Tensor")
def dynamic_halves_relu(x: Tensor, packed: Packed) -> Tensor:
    return activations.relu(dynamic_halves(x, packed))
