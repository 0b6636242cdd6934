"""Joining quantized tensors, which first brings them to one grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten.joining import cat, joined_order
from verglas.operators.aten.quantized.grids import (
    dequantize,
    fused_dequantize,
    on_grid,
    per_tensor,
    quantize_like,
    rounded,
    single,
    static_operator,
)
from verglas.operators.aten.quantized.movement import relu
from verglas.operators.aten.quantized.writes import out_rule, overwrite, resized
from verglas.operators.layout import is_channels_last
from verglas.operators.overload import Operator
from verglas.operators.quantized import Quantized, rule
from verglas.operators.tensor import Operand


def _regridded(tensors: Sequence[Any], scale: Operand | None, zero: Any) -> list[Quantized]:
    """On one grid, which is by default the first one's."""
    require(tensors, "expected a non-empty list of Tensors")
    is_quantized = all(isinstance(x, Quantized) for x in tensors)
    require(is_quantized, "quantized and ordinary tensors cannot be joined")
    first = per_tensor(tensors[0])
    dtype = first.values.dtype
    require(all(x.values.dtype == dtype for x in tensors), "All dtypes must be the same.")
    grid = on_grid(
        first.values, first.scale if scale is None else scale, first.zero if zero is None else zero
    )
    # Torch has a kernel of its own for channels-last images, which rounds ties in another way.
    are_channels_last = all(x.values.ndim == 4 and is_channels_last(x.values) for x in tensors)

    def regridded(x: Quantized) -> Quantized:
        if (per_tensor(x).scale == grid.scale) & (x.zero == grid.zero):
            return x
        if are_channels_last:
            return grid.holding(
                rounded(fused_dequantize(x) * single(1 / grid.scale), grid.zero, dtype)
            )
        return quantize_like(dequantize(x), grid)

    return [*map(regridded, tensors)]


@rule("cat concat concatenate stack hstack vstack")
def _joined(overload: Operator, tensors: list[Any], *arguments: Any) -> Quantized:
    parts = _regridded(tensors, None, None)
    return parts[0].holding(overload.function([x.values for x in parts], *arguments))


@out_rule("cat concat concatenate stack hstack vstack")
def _joined_into(overload: Operator, tensors: list[Any], *given: Any) -> Quantized:
    """On the grid of `out`. torch resizes that only for a `stack` before the last axis."""
    *arguments, out = given
    require(isinstance(out, Quantized), "a quantized tensor cannot be copied to an ordinary one")
    assert overload.functional
    parts = _regridded(tensors, per_tensor(out).scale, out.zero)
    result = _joined(overload.functional, parts, *arguments)
    require(out.values.dtype == result.values.dtype, "All dtypes must be the same.")
    if overload.schema.name == "aten::stack":
        out = resized(out, result) if result.values.axis(*arguments) < parts[0].values.ndim else out
    return overwrite(out, result)


_CAT = "(Tensor[] qx, int dim, float? scale, int? zero_point) -> Tensor"


@static_operator(f"quantized::cat{_CAT}", order=joined_order)
def concatenate(tensors: list[Quantized], dim: int, scale: Any, zero: int | None) -> Quantized:
    parts = _regridded(tensors, scale, zero)
    return parts[0].holding(cat([x.values for x in parts], dim))


@static_operator(f"quantized::cat_relu{_CAT}", order=joined_order)
def concatenate_relu(*arguments: Any) -> Quantized:
    return relu(concatenate(*arguments))


def _into(join: Callable[..., Quantized], tensors: Any, dim: int, target: Quantized) -> Quantized:
    return overwrite(target, join(tensors, dim, per_tensor(target).scale, target.zero))


for _name, _join in {"cat": concatenate, "cat_relu": concatenate_relu}.items():
    static_operator(
        f"quantized::{_name}_out(Tensor[] qx, int dim, Tensor(a!) out) -> Tensor(a!)",
        quantized=(0, 2),
    )(partial(_into, _join))
