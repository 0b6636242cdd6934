"""Sums, products and comparisons of quantized tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from verglas.errors import require
from verglas.operators.aten.comparison import clamp, equal
from verglas.operators.aten.matmul import matmul
from verglas.operators.aten.numerics import same_shape
from verglas.operators.aten.quantized.grids import (
    centered,
    dequantize,
    double,
    fused_dequantize,
    limits,
    nearest,
    on_grid,
    per_tensor,
    pointwise_operator,
    quantize,
    requantize,
    rounded,
    single,
    sole_element,
    static_operator,
)
from verglas.operators.aten.quantized.movement import relu
from verglas.operators.aten.quantized.writes import out_rule, overwrite, resized
from verglas.operators.dtypes import BOOL, INT64
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.quantized import Quantized, rule
from verglas.operators.tensor import Operand, Tensor, cast, where

Function = Callable[..., Quantized]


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

    @pointwise_operator(
        f"{plain}(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor", quantized=(0, 1)
    )
    def tensors(*arguments: Any) -> Quantized:
        return of_two(*arguments, rectifies)

    @static_operator(
        *(f"{name}(Tensor qa, Tensor qb, {out}" for name in (plain, f"{plain}_out")),
        quantized=(0, 1, 2),
        reshapes=True,
        resizes=True,
    )
    def tensors_into(a: Quantized, b: Quantized, target: Quantized) -> Quantized:
        result = tensors(a, b, per_tensor(target).scale, target.zero)
        return overwrite(resized(target, result), result)

    @pointwise_operator(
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

    @static_operator(
        f"{plain}(Tensor qa, Scalar b, {out}",
        *(f"{scalar}_out(Tensor qa, {kind} b, {out}" for kind in ("Scalar", "Tensor")),
        quantized=(0, 2),
        operands=("b",),
        reshapes=True,
        resizes=True,
    )
    def number_into(x: Quantized, other: Operand, target: Quantized) -> Quantized:
        """Where the integers stay as they are, torch copies them, and so does not resize."""
        result = number(x, other, x.scale.shares_memory(target.scale))
        if name == "mul" and rectifies and double(sole_element(other)) > 0:
            return result  # torch's kernel gives a new tensor, and leaves `out` alone
        if not same_shape(x.values.shape, target.values.shape):
            keeps = result.scale == x.scale if name == "add" else double(sole_element(other)) > 0
            target = target if keeps else resized(target, result)
        return overwrite(target, result)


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


@out_rule("eq ne lt le gt ge")
def _compared_into(overload: Operator, *operands: Any) -> Any:
    out = operands[-1]
    require(isinstance(out, Tensor) and out.dtype == BOOL, "`out` must be a tensor of bools")
    return _compared(overload, *operands)


@rule("equal")
def _equal(_: Operator, a: Any, b: Any) -> Any:
    if not (isinstance(a, Quantized) and isinstance(b, Quantized)):
        return False
    if (a.axis, a.values.dtype) != (b.axis, b.values.dtype):
        return False
    return equal(a.scale, b.scale) & equal(a.zero, b.zero) & equal(a.values, b.values)
