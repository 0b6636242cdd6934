"""Activations, arithmetic and comparisons of quantized tensors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten import activations
from verglas.operators.aten.comparison import clamp, equal
from verglas.operators.aten.matmul import matmul
from verglas.operators.aten.numerics import exp, tanh
from verglas.operators.aten.quantized.grids import (
    OUTPUT,
    centered,
    dequantize,
    double,
    fused_dequantize,
    limits,
    nearest,
    on_grid,
    per_tensor,
    quantize,
    quantize_like,
    requantize,
    rounded,
    single,
    sole_element,
    static_operator,
)
from verglas.operators.aten.quantized.movement import overwrite, relu, uniform
from verglas.operators.aten.softmax import softmax
from verglas.operators.dtypes import INT32, INT64
from verglas.operators.layout import in_format
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Operand, Tensor, cast, where

Function = Callable[..., Quantized]
_pointwise = partial(static_operator, order=in_format)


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


@_pointwise("quantized::clamp(Tensor qx, Scalar? min=None, Scalar? max=None) -> Tensor")
@_meaning("clamp clamp_ clip hardtanh hardtanh_")
def bounded(x: Quantized, low: Operand | None, high: Operand | None) -> Quantized:
    bounds = (None if end is None else quantize_like(end, x).values for end in (low, high))
    return x.holding(clamp(x.values, *bounds))


@_meaning("relu6 relu6_")
def relu6(x: Quantized) -> Quantized:
    return bounded(x, 0, 6)


@_pointwise(
    "quantized::relu6(Tensor(a!) qx, bool inplace=False) -> Tensor(a!)", effects_if="inplace"
)
def relu6_perhaps_in_place(x: Quantized, in_place: bool) -> Quantized:
    return overwrite(x, relu6(x)) if in_place else relu6(x)


@_pointwise("quantized::threshold(Tensor qx, Scalar threshold, Scalar value) -> Tensor")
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


@_pointwise(
    f"quantized::leaky_relu(Tensor qx, Scalar negative_slope, bool inplace, {OUTPUT}) -> Tensor"
)
def leaky_relu_to(x: Quantized, slope: Operand, _ignored: bool, *grid: Any) -> Quantized:
    return _mapped(x, partial(activations.leaky_relu, slope=single(slope)), *grid)


@_pointwise(f"quantized::prelu(Tensor qx, Tensor weight, {OUTPUT}) -> Tensor", quantized=(0, 1))
def prelu(x: Quantized, weight: Quantized, scale: Operand, zero: int) -> Quantized:
    """The slope of 1 is rounded to the weight's grid too, even if that does not reach it."""
    steps, one = centered(per_tensor(x)), centered(quantize_like(1, weight))
    sloped = where(steps > 0, steps * one, activations.prelu(steps, centered(weight)))
    factor = single(x.scale) * single(weight.scale) * (1 / single(scale))
    return on_grid(rounded(sloped * factor, zero, x.values.dtype), scale, zero)


@_pointwise(f"quantized::sigmoid(Tensor qx, {OUTPUT}) -> Tensor")
def sigmoid(x: Quantized, *grid: Any) -> Quantized:
    return _mapped(x, activations.sigmoid, *grid)


@_pointwise(f"quantized::hardswish(Tensor input, {OUTPUT}) -> Tensor")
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


def _alike(a: Quantized, b: Quantized) -> None:
    same = per_tensor(a).values.dtype == per_tensor(b).values.dtype
    require(same, "quantized operands must have the same dtype")


def add(a: Quantized, b: Quantized, scale: Operand, zero: Operand, relu: bool) -> Quantized:
    _alike(a, b)
    return requantize(fused_dequantize(a) + fused_dequantize(b), scale, zero, a.values.dtype, relu)


def multiply(a: Quantized, b: Quantized, scale: Operand, zero: Operand, relu: bool) -> Quantized:
    _alike(a, b)
    factor = single(a.scale) * single(b.scale) * (1 / single(scale))
    values = rounded(centered(a) * centered(b) * factor, zero, a.values.dtype, relu)
    return on_grid(values, scale, zero)


def add_number(x: Quantized, number: Operand, in_place: bool) -> Quantized:
    """The zero point moves. If that takes it out of range, the grid widens to reach it."""
    low, high = limits(x.values.dtype)
    shift = nearest(double(number) / per_tensor(x).scale)
    moved = double(x.zero) - shift
    zero = clamp(moved, low, high)
    scale = (high - low + abs(moved - zero)) / (high - low) * x.scale
    if in_place:  # torch changes the grid first, and so reads the integers on the new one
        x = on_grid(x.values, scale, zero)
    factor = single(x.scale) * (1 / single(scale))
    widened = rounded((centered(x) + single(shift)) * factor, zero, x.values.dtype)
    return on_grid(where(moved == zero, x.values, widened), scale, zero)


def multiply_number(x: Quantized, number: Operand, _in_place: bool) -> Quantized:
    """The scale changes, and a negative number mirrors the integers."""
    factor, ends = double(number), sum(limits(x.values.dtype))

    def signed(integers: Tensor) -> Tensor:
        mirrored = cast(ends - cast(integers, INT64), integers.dtype)
        return where(factor > 0, integers, where(factor < 0, mirrored, 0))

    scale = where(factor == 0, 1.0, abs(factor) * per_tensor(x).scale)
    return Quantized(signed(x.values), scale, signed(x.zero))


def _define(name: str, of_two: Function, with_number: Function, rectifies: bool) -> None:
    suffix = "_relu" * rectifies
    plain, scalar = f"quantized::{name}{suffix}", f"quantized::{name}_scalar{suffix}"
    out = "Tensor(a!) out) -> Tensor(a!)"

    @_pointwise(
        f"{plain}(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor", quantized=(0, 1)
    )
    def tensors(*arguments: Any) -> Quantized:
        return of_two(*arguments, rectifies)

    @static_operator(
        *(f"{name}(Tensor qa, Tensor qb, {out}" for name in (plain, f"{plain}_out")),
        quantized=(0, 1, 2),
    )
    def tensors_into(a: Quantized, b: Quantized, target: Quantized) -> Quantized:
        return overwrite(target, tensors(a, b, target.scale, target.zero))

    @_pointwise(
        f"{plain}(Tensor qa, Scalar b) -> Tensor",
        *(f"{scalar}(Tensor qa, {kind} b) -> Tensor" for kind in ("Scalar", "Tensor")),
        operands=("b",),
    )
    def number(x: Quantized, other: Operand, in_place: bool = False) -> Quantized:
        result = with_number(x, sole_element(other), in_place)
        return relu(result) if rectifies else result

    static_operator(f"{plain}(Scalar b, Tensor qa) -> Tensor", quantized=(1,), operands=("b",))(
        lambda other, x: number(x, other)
    )
    static_operator(
        f"{plain}(Tensor qa, Scalar b, {out}",
        *(f"{scalar}_out(Tensor qa, {kind} b, {out}" for kind in ("Scalar", "Tensor")),
        quantized=(0, 2),
        operands=("b",),
    )(
        lambda x, other, target: overwrite(
            target, number(x, other, x.scale.shares_memory(target.scale))
        )
    )


for _rectifies in (False, True):
    _define("add", add, add_number, _rectifies)
    _define("mul", multiply, multiply_number, _rectifies)


@static_operator(
    "quantized::matmul(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor",
    quantized=(0, 1),
)
def product(a: Quantized, b: Quantized, scale: Operand, zero: int) -> Quantized:
    _alike(a, b)
    return quantize(matmul(dequantize(a), dequantize(b)), scale, zero, a.values.dtype)


@rule("eq ne lt le gt ge")
def _compared(overload: Operator, *operands: Any) -> Any:
    return overload.function(*map_tensors(dequantize, operands, Quantized))


@rule("equal")
def _equal(_: Operator, a: Any, b: Any) -> Any:
    if not (isinstance(a, Quantized) and isinstance(b, Quantized)):
        return False
    if (a.axis, a.values.dtype) != (b.axis, b.values.dtype):
        return False
    return equal(a.scale, b.scale) & equal(a.zero, b.zero) & equal(a.values, b.values)
