"""Activation functions."""

from __future__ import annotations

import math
from functools import partial

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.arithmetic import scaled
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.error_function import normal_cdf
from verglas.operators.aten.numerics import (
    exp,
    expm1,
    log1p,
    maximum,
    minimum,
    require_inexact,
    require_same_dtype,
    schemas,
    tanh,
    to_floating,
    unary,
)
from verglas.operators.autograd import derivative
from verglas.operators.layout import like_input
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, where

_activation = partial(operator, pointwise=True, widen=True)


@operator(*unary("relu"), pointwise=True)
@derivative(lambda g, y, x: where(y <= 0, 0, g))
def relu(x: Tensor) -> Tensor:
    require(x.dtype != dtypes.BOOL, "relu is not defined for bool")
    return maximum(x, 0)


@operator(
    "hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor",
    pointwise=True,
    operands=("min_val", "max_val"),
)
@derivative(lambda g, y, x, low, high: where((x <= low) | (x >= high), 0, g))
def hardtanh(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return clamp(x, cast(low, x.dtype), cast(high, x.dtype))


@operator(*unary("relu6"), pointwise=True)
def relu6(x: Tensor) -> Tensor:
    return hardtanh(x, 0, 6)


@_activation(
    "threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor",
    operands=("threshold", "value"),
)
def threshold(x: Tensor, limit: Operand, value: Operand) -> Tensor:
    return where(x <= cast(limit, x.dtype), cast(value, x.dtype), x)


@_activation(
    "leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor", operands=("negative_slope",)
)
def leaky_relu(x: Tensor, slope: Operand) -> Tensor:
    require_inexact("leaky_relu", x)
    return where(x > 0, x, x * slope)


@_activation("prelu(Tensor self, Tensor weight) -> Tensor")
def prelu(x: Tensor, weight: Tensor) -> Tensor:
    require_same_dtype("prelu", x, weight)
    channels = x.shape[1] if x.ndim > 1 else 1
    fits = weight.ndim <= 1 and weight.size in (1, channels)
    require(fits, f"prelu needs 1 or {channels} weights, but got shape {list(weight.shape)}")
    return leaky_relu(x, weight.reshape([weight.size, *[1] * (x.ndim - 2)] if x.ndim > 1 else []))


@_activation(
    "rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False,"
    " Generator? generator=None) -> Tensor"
)
def rrelu(x: Tensor, lower: float, upper: float, training: bool, generator: object) -> Tensor:
    if training:
        raise UnsupportedError("rrelu in training mode is not supported")
    return leaky_relu(x, (lower + upper) / 2)


@_activation("elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor")
def elu(x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    require_inexact("elu", x)
    return where(x > 0, scaled(x, scale), scaled(_knee(scaled(x, input_scale), x), alpha * scale))


@derivative(lambda g, y, steep, x: (where(x > 0, 0, g * exp(where(x > 0, 0, steep))), None))
def _knee(steep: Tensor, x: Tensor) -> Tensor:
    """Where `x` is positive it is not used, and may overflow."""
    return expm1(steep)


@_activation("celu(Tensor self, Scalar alpha=1.0) -> Tensor")
def celu(x: Tensor, alpha: float) -> Tensor:
    require(alpha != 0, "ZeroDivisionError: alpha cannot be 0 for celu")
    return elu(x, alpha, 1, 1 / alpha)


@_activation(*unary("selu"))
def selu(x: Tensor) -> Tensor:
    return elu(x, 1.6732632423543772, 1.0507009873554805, 1)


@_activation(*unary("sigmoid special_expit"))
@derivative(lambda g, y, x: g * conj((1 - y) * y))
def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + exp(-to_floating(x)))


@operator(*unary("log_sigmoid"), widen=True)
@derivative(lambda g, y, x: g * sigmoid(-x))
def log_sigmoid(x: Tensor) -> Tensor:
    return minimum(x, 0) - log1p(exp(-abs(x)))


@_activation(*unary("silu"))
@derivative(lambda g, y, x: g * conj((share := sigmoid(x)) * (1 + x * (1 - share))))
def silu(x: Tensor) -> Tensor:
    require_inexact("silu", x)
    return x / (1 + exp(-x))


@_activation('gelu(Tensor self, *, str approximate="none") -> Tensor')
def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    require_inexact("gelu", x)
    require(approximate in ("none", "tanh"), f"unknown gelu approximation {approximate!r}")
    if approximate == "none":
        return x * normal_cdf(x)
    # (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
    slope = -2 * math.sqrt(2 / math.pi)
    return _gated(x, x * (x * x * (0.044715 * slope) + slope))


@derivative(lambda g, y, x, bar: (g * sigmoid(-bar), -g * y * sigmoid(bar)))
def _gated(x: Tensor, bar: Tensor) -> Tensor:
    return x / (1 + exp(bar))


@derivative(lambda g, y, x: g * sigmoid(x))
def _soft_ramp(x: Tensor) -> Tensor:
    return log1p(exp(x))


@_activation("softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor")
def softplus(x: Tensor, beta: float, limit: float) -> Tensor:
    require_inexact("softplus", x)
    steep = scaled(x, beta)
    smooth = _soft_ramp(steep)
    return where(steep > limit, x, smooth if beta == 1 else smooth / beta)


@_activation(*unary("mish"))
def mish(x: Tensor) -> Tensor:
    return x * tanh(_soft_ramp(x))


@_activation(*unary("hardsigmoid"))
def hardsigmoid(x: Tensor) -> Tensor:
    return relu6(x + 3) / 6


@_activation(*unary("hardswish"))
def hardswish(x: Tensor) -> Tensor:
    return x * relu6(x + 3) / 6


@operator(*schemas("hardshrink", "Tensor self, Scalar lambd=0.5"), pointwise=True)
def hardshrink(x: Tensor, width: float) -> Tensor:
    return where(abs(x) <= width, 0, x)


@_activation(*schemas("softshrink", "Tensor self, Scalar lambd=0.5"))
def softshrink(x: Tensor, width: float) -> Tensor:
    require(width >= 0, "softshrink's lambda must not be negative")
    return x - clamp(x, -width, width)


@operator("glu(Tensor self, int dim=-1) -> Tensor", widen=True, order=like_input)
def glu(x: Tensor, dim: int) -> Tensor:
    axis = x.axis(dim)
    require(x.ndim and x.shape[axis] % 2 == 0, "glu needs a dimension of even size")
    half = x.shape[axis] // 2
    return x.narrow(axis, 0, half) * sigmoid(x.narrow(axis, half, half))
