"""Converting sequences of different lengths between a list, a padded batch and packed rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from verglas.errors import require
from verglas.operators import primitives as p
from verglas.operators.aten.indexing import nonzero_axes
from verglas.operators.aten.numerics import as_size, checked, same_shape
from verglas.operators.aten.reductions import total
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import outermost, row_major
from verglas.operators.symbolic import greatest
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Tensor,
    apply,
    cast,
    concat,
    iota,
    pad,
    take,
    where,
)


@operator(
    "_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, Tensor)",
)
def pack(x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    require(x.ndim >= 2 and x.size > 0, "Cannot pack empty tensors.")
    steps = x.transpose(0, 1) if batch_first else x
    fits = same_shape(lengths.shape, steps.shape[1:2])
    require(fits, "Expected `len(lengths)` to be equal to batch_size")
    lengths = checked(lengths, lengths > 0, "Length of all samples has to be greater than 0")
    is_sorted = apply(p.Scan("min", 0), lengths) == lengths
    lengths = checked(lengths, is_sorted, "`lengths` array must be sorted in decreasing order")
    longest = as_size(lengths.select(0, 0))
    present = iota(longest, 0, 2) < lengths
    rows = apply(p.Gather(), steps.narrow(0, 0, longest), *nonzero_axes(present))
    return rows, total(present, 1)


@operator(
    "_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, "
    "int total_length) -> (Tensor, Tensor)",
    order=(lambda result, *arguments: outermost(int(arguments[2]), result.ndim), row_major),
)
def unpack(
    rows: Tensor, batch_sizes: Tensor, batch_first: bool, fill: Scalar, total_length: int
) -> tuple[Tensor, Tensor]:
    length = batch_sizes.size
    require((total_length <= 0) | (total_length >= length), "total_length is too short")
    missing = greatest(total_length - length, 0)
    batches = pad(batch_sizes, [0], [missing]).unsqueeze(1)
    members = iota(as_size(batch_sizes.select(0, 0)))
    present = members < batches
    sources = where(present, apply(p.Scan("sum", 0), batches) - batches + members, 0)
    is_row = present.reshape(present.shape + (1,) * (rows.ndim - 1))
    steps = where(is_row, take(rows, 0, sources), cast(fill, rows.dtype))
    return steps.transpose(0, 1) if batch_first else steps, total(present, 0)


@operator(
    "pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., "
    'str padding_side="right") -> Tensor'
)
def pad_sequence(sequences: Sequence[Tensor], batch_first: bool, fill: float, side: str) -> Tensor:
    require(sequences, "received an empty list of sequences")
    require(side in ("left", "right"), f"Expected padding_side to be left or right, not {side}")
    longest, axis = reduce(greatest, (x.shape[0] for x in sequences)), 0 if batch_first else 1

    def padded(x: Tensor) -> Tensor:
        missing, none = [longest - x.shape[0], *[0] * (x.ndim - 1)], [0] * x.ndim
        low, high = (missing, none) if side == "left" else (none, missing)
        return pad(cast(x, sequences[0].dtype), low, high, fill).unsqueeze(axis)

    return concat([padded(x) for x in sequences], axis)
