"""Embedding tables of 8, 4 or 2 bits, in which an element is `integer * scale + offset`.

A table is either packed, as a tuple, or one tensor of bytes with each row's scale and offset at
the row's end: two float32 numbers for 8 bits, and else two float16.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import primitives as p
from verglas.operators.aten.joining import stack
from verglas.operators.aten.nn.embedding import bag_of_each, embedding
from verglas.operators.aten.numerics import maximum, minimum
from verglas.operators.aten.quantized.grids import (
    double,
    fitting,
    fused,
    nearest,
    saturated,
    single,
)
from verglas.operators.dtypes import FLOAT16, FLOAT32, INT32, INT64, UINT8, DType
from verglas.operators.quantized import Quantized
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, elementwise, full, take, where

Table = tuple[Tensor, Tensor, int]
"""Rows of bytes, each one's scale and offset side by side, and the bits of an element."""
TABLE = "(Tensor, Tensor, int)"

_NAMES = {8: "byte", 4: "4bit", 2: "2bit"}
_BAGS = (
    "Tensor indices, Tensor? offsets=None, bool scale_grad_by_freq=False, int mode=0, "
    "bool pruned_weights=False, Tensor? per_sample_weights=None, "
    "Tensor? compressed_indices_mapping=None, bool include_last_offset=False"
)


def packed_table(data: Tensor, scales: Tensor, zeros: Tensor, bits: int) -> Table:
    scales, dtype = single(scales), _parameter_type(bits)
    offsets = -(single(zeros) * scales)
    return data, single(cast(stack([scales, offsets], 1), dtype)), bits


@operator(f"quantized::embedding_bag_prepack(Tensor weight) -> ({TABLE})", quantized=(0,))
def pack(weight: Quantized) -> Table:
    fits = weight.values.ndim == 2 and weight.values.dtype == UINT8 and fitting(weight).axis == 0
    require(fits and weight.zero.dtype == FLOAT32, "a table needs a float zero point for each row")
    return packed_table(weight.values, weight.scale, weight.zero, 8)


@operator(f"quantized::embedding_bag_unpack({TABLE} W_prepack) -> Tensor", quantized=())
def unpack(table: Table) -> Quantized:
    data, pairs, bits = table
    scales, offsets = pairs.select(1, 0), pairs.select(1, 1)
    if bits != 8:
        raise UnsupportedError("tensors of 4 bits are supported only as packed embeddings")
    return Quantized(data, scales, -offsets / scales, 0)


def _parameter_type(bits: int) -> DType:
    return FLOAT32 if bits == 8 else FLOAT16


def _real(data: Tensor, scales: Tensor, offsets: Tensor, bits: int) -> Tensor:
    if bits < 8:
        shifts = Tensor(np.arange(0, 8, bits, dtype=UINT8))
        fields = elementwise("shr", data.unsqueeze(-1), shifts) & (2**bits - 1)
        data = fields.reshape((*data.shape[:-1], data.shape[-1] * shifts.size))
    return fused(data, scales.unsqueeze(-1), offsets.unsqueeze(-1))


def _packed_rows(table: Table, indices: Tensor) -> Tensor:
    data, pairs, bits = table
    rows, pairs = embedding(data, indices), take(pairs, 0, indices)
    return _real(rows, pairs.select(indices.ndim, 0), pairs.select(indices.ndim, 1), bits)


def _float_in(data: Tensor, dtype: DType) -> Tensor:
    """The finite number that the bytes along the last axis spell, the lowest first."""
    info = np.finfo(dtype)
    bits = sum(cast(data.select(-1, at), INT64) * 256**at for at in range(dtype.itemsize))
    exponent = elementwise("shr", bits, info.nmant) & (2**info.nexp - 1)
    digits = (bits & (2**info.nmant - 1)) + where(exponent > 0, 2**info.nmant, 0)
    powers = np.ldexp(1.0, np.arange(2**info.nexp).clip(1) + info.minexp - 1 - info.nmant)
    magnitude = single(double(digits) * take(Tensor(powers), 0, exponent))
    return where(bits < 2 ** (info.bits - 1), magnitude, -magnitude)


def unpack_fused(bits: int, rows: Tensor) -> Tensor:
    dtype = _parameter_type(bits)
    require(rows.dtype == UINT8 and rows.ndim > 1, "expected rows of bytes")
    width, last = rows.shape[-1] - 2 * dtype.itemsize, rows.ndim - 1
    require(width >= 0, "the rows are too short to hold a scale and an offset")
    scales, offsets = (
        _float_in(rows.narrow(last, width + at, dtype.itemsize), dtype)
        for at in (0, dtype.itemsize)
    )
    return _real(rows.narrow(last, 0, width), scales, offsets, bits)


def pack_fused(bits: int, weight: Tensor, searches: bool = False, *_: object) -> Tensor:
    if searches:
        raise UnsupportedError("searching for the best range of each row is not supported")
    per_byte, most, dtype = 8 // bits, 2**bits - 1, _parameter_type(bits)
    require(weight.ndim > 1 and weight.shape[-1] % per_byte == 0, "rows must fill whole bytes")
    weight = single(weight)
    low = single(cast(weight.reduce("min", [-1], keep=True), dtype))
    span = weight.reduce("max", [-1], keep=True) - low
    scale = single(cast(span / most, dtype))
    if bits == 8:
        inverse = most / (span + 1e-8)
    else:
        scale = where(scale == 0, 1, scale)
        inverse = 1 / scale
    fields = minimum(saturated(nearest((weight - low) * inverse), UINT8), most).numpy()
    data = sum(fields[..., at::per_byte] << (bits * at) for at in range(per_byte))
    ends = (np.ascontiguousarray(x.numpy(), dtype).view(UINT8) for x in (scale, low))
    return Tensor(np.concatenate([data, *ends], -1))


def _fused_rows(bits: int, table: Tensor, indices: Tensor) -> Tensor:
    return unpack_fused(bits, embedding(table, indices))


def look_up(table: Table, indices: Tensor, _pruned: bool) -> Tensor:
    require(indices.ndim > 0, "the indices must have at least one axis")
    return _packed_rows(table, indices)


def sum_bags(
    rows_of: Callable[[Any, Tensor], Tensor],
    table: Any,
    indices: Tensor,
    offsets: Tensor | None,
    _scale_gradient: bool,
    _mode: int,  # torch always sums
    is_pruned: bool,
    weights: Tensor | None,
    mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    require(indices.dtype in (INT32, INT64), "indices must be int32 or int64")
    is_ragged = indices.ndim == 1
    require(is_ragged or indices.ndim == 2, "the indices must be 1-D or 2-D")
    require((offsets is not None) == is_ragged, "1-D indices need offsets, and 2-D ones take none")
    weights = None if weights is None else weights.reshape(indices.shape)
    if is_pruned and mapping is not None and mapping.size != 1:
        places = take(mapping, 0, indices)
        indices, kept = maximum(places, 0), single(places != -1)
        weights = kept if weights is None else weights * kept
    rows = rows_of(table, indices)
    rows = rows if weights is None else rows * weights.unsqueeze(-1)
    if offsets is None:
        return rows.narrow(0, 0, rows.shape[0] - include_last_offset).reduce("sum", [1])
    require(offsets.ndim == 1, "offsets has to be a 1D Tensor")
    bags = offsets.size - include_last_offset
    # What belongs to no bag goes to a spare one at the end.
    targets = minimum(bag_of_each(offsets, indices.size), bags)
    empty = full((bags + 1, rows.shape[1]), 0, FLOAT32)
    return apply(p.Scatter("sum"), empty, rows, targets).narrow(0, 0, bags)


for _bits, _name in _NAMES.items():
    _bag = f"quantized::embedding_bag_{_name}"
    _search = ", bool optimized_qparams=False, int nbins=200, float ratio=0.16" * (_bits < 8)
    operator(f"{_bag}_prepack(Tensor weight{_search}) -> Tensor", native=False)(
        partial(pack_fused, _bits)
    )
    operator(f"{_bag}_unpack(Tensor weight) -> Tensor")(partial(unpack_fused, _bits))
    operator(f"{_bag}_rowwise_offsets(Tensor weight, {_BAGS}) -> Tensor")(
        partial(sum_bags, partial(_fused_rows, _bits))
    )
    if _bits > 2:
        operator(f"{_bag}({TABLE} weight, {_BAGS}) -> Tensor")(partial(sum_bags, _packed_rows))
        operator(
            f"quantized::embedding_{_name}({TABLE} weight, Tensor indices, "
            "bool pruned_weights=False) -> Tensor"
        )(look_up)
