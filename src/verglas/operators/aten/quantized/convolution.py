"""Convolutions with int8 weights: plain and transposed, static and dynamic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from verglas.errors import require
from verglas.operators.aten.nn.convolution import conv, conv_transpose
from verglas.operators.aten.nn.spatial import per_axis, per_channel
from verglas.operators.aten.quantized import grids
from verglas.operators.aten.quantized.conversion import quantize_dynamic
from verglas.operators.aten.quantized.grids import OUTPUT, on_grid, single, static_operator
from verglas.operators.aten.quantized.linear import (
    PACKED,
    Packed,
    is_asymmetric,
    require_bytes,
    require_weight,
    rescaled,
    row_sums,
)
from verglas.operators.dtypes import INT8, INT32, UINT8
from verglas.operators.layout import Order, channels_last
from verglas.operators.primitives import Shape
from verglas.operators.primitives.base import non_negative
from verglas.operators.quantized import CODES, Quantized
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, full, pad

Ints = Sequence[int]

_MOST_ONEDNN_GROUPS = 100
_SETTINGS = {
    **dict.fromkeys(["stride", "padding", "output_padding", "dilation"], "int[]"),
    **dict.fromkeys(["groups", "transpose"], "int"),
}
"""Torch's names and types for what follows the weights in `Filters`."""


class Filters(NamedTuple):
    """A packed convolution. As in torch, one over a line is packed as one over a row."""

    packed: Packed
    stride: Shape
    padding: Shape
    output_padding: Shape
    dilation: Shape
    groups: int
    is_transposed: bool


def filters_type(rank: int) -> str:
    ints = f"({', '.join(['int'] * max(rank, 2))})"
    return f"({PACKED}, {ints}, {ints}, {ints}, {ints}, int, bool)"


def pack(
    rank: int,
    is_transposed: bool,
    weight: Quantized,
    bias: Tensor | None,
    *settings: Any,
) -> tuple[Any, ...]:
    *lists, groups = settings
    if not is_transposed:
        lists.insert(2, [0])
    values = weight.values
    if rank == 1:
        values = values.unsqueeze(2) if values.ndim == 3 else values
        lists = [(unit, given[-1]) for unit, given in zip((1, 0, 0, 1), lists, strict=True)]
        rank = 2
    require(values.ndim == rank + 2, f"expected a {rank + 2}-D weight, but got {values.ndim}-D")
    require(groups > 0 and values.shape[0] % groups == 0, "the groups do not divide the weight")
    outputs = values.shape[1] * groups if is_transposed else values.shape[0]
    require_weight(weight, bias, outputs, int(is_transposed))
    packed = weight.holding(values), row_sums(values), bias
    return packed, *(per_axis(given, rank) for given in lists), groups, is_transposed


def unpack(rank: int, filters: tuple[Any, ...]) -> tuple[Quantized, Tensor | None]:
    weight, _, bias = filters[0]
    return weight.holding(weight.values.select(2, 0)) if rank == 1 else weight, bias


def _of_rank(rank: int, given: tuple[Any, ...]) -> Filters:
    (weight, sums, bias), *lists, groups, is_transposed = given
    require(isinstance(weight, Quantized), "a quantized convolution needs a quantized weight")
    packed = unpack(rank, given)[0], sums, bias
    stride, padding, output_padding, dilation = (tuple(values[-rank:]) for values in lists)
    return Filters(packed, stride, padding, output_padding, dilation, groups, is_transposed)


def _per_output(parameter: Tensor, filters: Filters) -> Tensor:
    """Of the weight. The groups of a transposed convolution share its parameters."""
    if parameter.ndim and filters.is_transposed:
        parameter = parameter.expand((filters.groups, parameter.size))
    return per_channel(parameter, len(filters.stride)) if parameter.ndim else parameter


def _for_each_output(x: Tensor, outputs: int) -> Tensor:
    """From a channel for each group to one for each output."""
    batch, groups, *sizes = x.shape
    wide = x.unsqueeze(2).expand((batch, groups, outputs // groups, *sizes))
    return wide.reshape((batch, outputs, *sizes))


def _convolved(x: Quantized, filters: Filters, taps: Tensor, sums: Tensor) -> Tensor:
    """Of the input less its zero point, which is what it is padded with."""
    _, stride, padding, _, dilation, groups, _ = filters
    require(non_negative(padding), "negative padding is not supported")
    rank, padded = len(stride), pad(x.values, padding, padding, x.zero)
    total = conv(rank, padded, taps, None, stride, [0], dilation, groups)
    return total - per_channel(cast(x.zero, INT32) * sums, rank)


def _spread(x: Quantized, filters: Filters, taps: Tensor) -> Tensor:
    """Transposed. Outputs differ in the taps that reach them, so the zero point is spread too."""
    _, stride, padding, extra, dilation, groups, _ = filters
    settings = None, stride, padding, extra, groups, dilation
    grouped = cast(taps, INT32).reshape((groups, taps.shape[0] // groups, *taps.shape[1:]))
    ones = full((1, groups, *x.values.shape[2:]), 1, INT32)
    share = conv_transpose(len(stride), ones, grouped.reduce("sum", [1]), *settings)
    return conv_transpose(len(stride), x.values, taps, *settings) - cast(x.zero, INT32) * share


def _accumulated(x: Quantized, filters: Filters) -> Tensor:
    """The exact convolution of the integers, each less its zero point."""
    weight, sums, _ = filters.packed
    (first, second, *kernel), rank = weight.values.shape, weight.values.ndim
    require_bytes(x)
    require(x.values.ndim == rank, f"expected a {rank}-D input, but got {x.values.ndim}-D")
    if filters.is_transposed:
        total = _spread(x, filters, weight.values)
    else:
        total = _convolved(x, filters, weight.values, sums)
    if not is_asymmetric(weight):
        return total
    if filters.is_transposed:
        inputs = _spread(x, filters, full((first, 1, *kernel), 1, INT8))
    else:
        ones = full((filters.groups, second, *kernel), 1, INT8)
        inputs = _convolved(x, filters, ones, row_sums(ones))
    zeros = _per_output(cast(weight.zero, INT32), filters)
    return total - _for_each_output(inputs, total.shape[1]) * zeros


def _goes_to_onednn(filters: Filters) -> bool:
    """The x86 engine's choice on a processor with VNNI. Otherwise it takes FBGEMM."""
    is_plain = filters.groups <= _MOST_ONEDNN_GROUPS and not any(filters.output_padding)
    return is_plain and not is_asymmetric(filters.packed[0])


def _sums_scales_and_bias(x: Quantized, filters: Filters) -> tuple[Tensor, Tensor, Tensor | None]:
    weight, _, bias = filters.packed
    bias = None if bias is None else per_channel(bias, len(filters.stride))
    return _accumulated(x, filters), _per_output(single(weight.scale), filters), bias


def _real(x: Quantized, filters: Filters) -> Tensor:
    total, scales, bias = _sums_scales_and_bias(x, filters)
    real = single(total) * (1 / (1 / single(x.scale))) * scales  # torch hands over the inverse
    return real if bias is None else real + bias


def _as_onednn(real: Tensor, scale: Operand, zero: Operand, relu: bool) -> Quantized:
    position = real * (1 / single(scale)) + single(zero)
    return on_grid(grids.closest(position, UINT8, zero if relu else None), scale, zero)


def static(
    rank: int, is_transposed: bool, relu: bool, x: Quantized, given: Any, *rest: Any
) -> Quantized:
    """Early archives repeat the settings before the output's grid."""
    filters, (scale, zero) = _of_rank(rank, given), rest[-2:]
    require(filters.is_transposed == is_transposed, "the weight is of another kind of convolution")
    if _goes_to_onednn(filters):
        return _as_onednn(_real(x, filters), scale, zero, relu)
    total, scales, bias = _sums_scales_and_bias(x, filters)
    steps = rescaled(total, single(x.scale) * scales, bias, scale)
    return on_grid(grids.rounded(steps, zero, UINT8, relu), scale, zero)


def dynamic(rank: int, is_transposed: bool, x: Tensor, given: Any, reduce_range: bool) -> Tensor:
    """Torch rounds the result to the input's grid."""
    rounded = quantize_dynamic(x, CODES[UINT8], reduce_range)
    assert isinstance(rounded, Quantized)
    grid = rounded.scale, rounded.zero
    return grids.dequantize(static(rank, is_transposed, False, rounded, given, *grid))


def accumulating(relu: bool, x: Quantized, other: Quantized, given: Any, *grid: Any) -> Quantized:
    real = _real(x, _of_rank(2, given)) + grids.dequantize(grids.per_tensor(other))
    return _as_onednn(real, grid[0], grid[1], relu)


def _setting(position: int, given: tuple[Any, ...]) -> list[int] | int:
    value = given[position]
    return list(value) if isinstance(value, tuple) else int(value)


def _channels_last(result: Tensor, *_: object) -> Order:
    return channels_last(result.ndim)


def _define(rank: int, is_transposed: bool) -> None:
    name, type_ = f"quantized::conv{'_transpose' * is_transposed}{rank}d", filters_type(rank)
    # These have no rank in early archives.
    names = [name, "quantized::conv"] if (rank, is_transposed) == (2, False) else [name]
    extra = "int[] output_padding, " * is_transposed
    settings = f"int[] stride, int[] padding, {extra}int[] dilation, int groups"
    operator(
        *(f"{x}_prepack(Tensor weight, Tensor? bias, {settings}) -> ({type_})" for x in names),
        quantized=(0,),
    )(partial(pack, rank, is_transposed))
    operator(
        *(f"{x}_unpack({type_} packed_weights) -> (Tensor, Tensor?)" for x in names), quantized=()
    )(partial(unpack, rank))
    operator(
        f"{name}_dynamic(Tensor qx, {type_} packed_weight, bool reduce_range=False) -> Tensor",
        order=_channels_last,
    )(partial(dynamic, rank, is_transposed))
    for position, setting in enumerate(_SETTINGS if rank > 1 else (), 1):
        operator(f"{name}_{setting}({type_} packed_weights) -> {_SETTINGS[setting]}")(
            partial(_setting, position)
        )
    forms = ["packed_weight", *[f"weight, {settings}"] * (rank > 1 and not is_transposed)]
    for relu in (False,) if is_transposed else (False, True):
        static_operator(
            *(f"{name}{'_relu' * relu}(Tensor qx, {type_} {x}, {OUTPUT}) -> Tensor" for x in forms),
            order=_channels_last,
        )(partial(static, rank, is_transposed, relu))


for _rank in (1, 2, 3):
    _define(_rank, False)
    _define(_rank, True)
for _relu in (False, True):
    static_operator(
        f"quantized::conv2d_add{'_relu' * _relu}(Tensor qx, Tensor qaccum, {filters_type(2)} "
        f"packed_weight, {OUTPUT}) -> Tensor",
        quantized=(0, 1),
        order=_channels_last,
    )(partial(accumulating, _relu))
