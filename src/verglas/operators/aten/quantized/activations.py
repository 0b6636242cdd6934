"""Activations of quantized tensors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten import activations
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.numerics import exp, tanh
from verglas.operators.aten.quantized.grids import (
    OUTPUT,
    centered,
    dequantize,
    fused_dequantize,
    limits,
    on_grid,
    per_tensor,
    pointwise_operator,
    quantize,
    quantize_like,
    requantize,
    rounded,
    single,
    static_operator,
)
from verglas.operators.aten.quantized.movement import relu, uniform
from verglas.operators.aten.quantized.writes import out_rule, overwrite, resized
from verglas.operators.aten.softmax import softmax
from verglas.operators.dtypes import INT32
from verglas.operators.layout import in_format
from verglas.operators.overload import Operator
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Operand, Tensor, where

Function = Callable[..., Quantized]


def _meaning(names: str) -> Callable[[Function], Function]:
    """Of aten operators for a quantized tensor. An in-place form must keep the grid."""

    def register(function: Function) -> Function:
        @rule(names, order=in_format)
        def apply(overload: Operator, *arguments: Any) -> Quantized:
            x = uniform(overload, arguments)
            result = function(*arguments)
            if overload.schema.parameters[0].written:
                return x.holding(x.values.assign(result.values))
            return result

        return function

    return register


_meaning("relu relu_")(relu)


@pointwise_operator("quantized::clamp(Tensor qx, Scalar? min=None, Scalar? max=None) -> Tensor")
@_meaning("clamp clamp_ clip hardtanh hardtanh_")
def bounded(x: Quantized, low: Operand | None, high: Operand | None) -> Quantized:
    bounds = (None if end is None else quantize_like(end, x).values for end in (low, high))
    return x.holding(clamp(x.values, *bounds))


@_meaning("relu6 relu6_")
def relu6(x: Quantized) -> Quantized:
    return bounded(x, 0, 6)


@pointwise_operator(
    "quantized::relu6(Tensor(a!) qx, bool inplace=False) -> Tensor(a!)", effects_if="inplace"
)
def relu6_perhaps_in_place(x: Quantized, in_place: bool) -> Quantized:
    return overwrite(x, relu6(x)) if in_place else relu6(x)


@pointwise_operator("quantized::threshold(Tensor qx, Scalar threshold, Scalar value) -> Tensor")
@_meaning("threshold")
def threshold(x: Quantized, limit: Operand, value: Operand) -> Quantized:
    real = fused_dequantize(x)
    return x.holding(where(real > single(limit), x.values, quantize_like(value, x).values))


def _mapped(
    x: Quantized, function: Callable[[Tensor], Tensor], scale: Operand, zero: Operand
) -> Quantized:
    return requantize(function(fused_dequantize(x)), scale, zero, x.values.dtype)


def _spanning(function: Callable[[Tensor], Tensor], low: int, x: Quantized) -> Quantized:
    """On the fixed grid that torch gives a function with values from `low` to 1."""
    dtype = x.values.dtype
    least, most = limits(dtype)
    zero = 0 if dtype == INT32 else least - low * 128
    return _mapped(x, function, (1 - low) / (most - least + 1), zero)


_meaning("sigmoid")(partial(_spanning, activations.sigmoid, 0))
_meaning("hardsigmoid")(partial(_spanning, activations.hardsigmoid, 0))
_meaning("tanh")(partial(_spanning, tanh, -1))


@rule("hardsigmoid_")
def _hardsigmoid_in_place(_: Operator, x: Quantized) -> Quantized:
    return overwrite(x, _spanning(activations.hardsigmoid, 0, x))


@_meaning("gelu gelu_")
def gelu(x: Quantized, approximate: str) -> Quantized:
    return _mapped(x, partial(activations.gelu, approximate=approximate), single(x.scale), x.zero)


@_meaning("leaky_relu leaky_relu_")
def leaky_relu(x: Quantized, slope: Operand) -> Quantized:
    return leaky_relu_to(x, slope, False, x.scale, x.zero)


@out_rule("leaky_relu")
def _leaky_relu_into(overload: Operator, x: Any, slope: Operand, out: Any) -> Quantized:
    out = per_tensor(resized(out, uniform(overload, [x])))
    return overwrite(out, leaky_relu_to(x, slope, False, out.scale, out.zero))


@pointwise_operator(
    f"quantized::leaky_relu(Tensor qx, Scalar negative_slope, bool inplace, {OUTPUT}) -> Tensor"
)
def leaky_relu_to(x: Quantized, slope: Operand, _ignored: bool, *grid: Any) -> Quantized:
    return _mapped(x, partial(activations.leaky_relu, slope=single(slope)), *grid)


@pointwise_operator(
    f"quantized::prelu(Tensor qx, Tensor weight, {OUTPUT}) -> Tensor", quantized=(0, 1)
)
def prelu(x: Quantized, weight: Quantized, scale: Operand, zero: int) -> Quantized:
    """The slope of 1 is rounded to the weight's grid too, even if that does not reach it."""
    steps, one = centered(per_tensor(x)), centered(quantize_like(1, weight))
    sloped = where(steps > 0, steps * one, activations.prelu(steps, centered(weight)))
    factor = single(x.scale) * single(weight.scale) * (1 / single(scale))
    return on_grid(rounded(sloped * factor, zero, x.values.dtype), scale, zero)


@pointwise_operator(f"quantized::sigmoid(Tensor qx, {OUTPUT}) -> Tensor")
def sigmoid(x: Quantized, *grid: Any) -> Quantized:
    return _mapped(x, activations.sigmoid, *grid)


@pointwise_operator(f"quantized::hardswish(Tensor input, {OUTPUT}) -> Tensor")
def hardswish(x: Quantized, *grid: Any) -> Quantized:
    return _mapped(x, activations.hardswish, *grid)


@static_operator(
    f"quantized::elu(Tensor self, {OUTPUT}, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)"
    " -> Tensor"
)
def elu(
    x: Quantized, scale: Operand, zero: int, alpha: float, outer: float, inner: float
) -> Quantized:
    def function(real: Tensor) -> Tensor:
        return where(real > 0, real, (exp(real * inner) - 1) * alpha) * outer

    return _mapped(x, function, scale, zero)


@static_operator(f"quantized::celu(Tensor self, {OUTPUT}, Scalar alpha=1) -> Tensor")
def celu(x: Quantized, scale: Operand, zero: int, alpha: float) -> Quantized:
    require(alpha != 0, "ZeroDivisionError: alpha cannot be 0 for celu")
    return elu(x, scale, zero, alpha, 1, 1 / alpha)


@static_operator(
    f"quantized::dropout(Tensor(a) self, {OUTPUT}, Scalar p=0.5, bool training=False) -> Tensor(a)"
)
def dropout(x: Quantized, scale: Operand, zero: int, rate: float, training: bool) -> Quantized:
    if training and rate:
        raise refusal("dropout in training")
    return x


@static_operator(f"quantized::softmax(Tensor qx, int dim, {OUTPUT}) -> Tensor")
def normalized_exponential(x: Quantized, dim: int, scale: Operand, zero: int) -> Quantized:
    return quantize(softmax(dequantize(x), dim), scale, zero, x.values.dtype)
