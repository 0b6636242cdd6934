"""Converting sequences of different lengths between a list, a padded batch and packed rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verglas.errors import require
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import outermost, row_major
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, concat, pad


@operator(
    "_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, Tensor)",
    native=False,
)
def pack(x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    require(x.ndim >= 2 and x.size > 0, "Cannot pack empty tensors.")
    steps, sizes = (x.transpose(0, 1) if batch_first else x).numpy(), lengths.numpy()
    require(sizes.shape == steps.shape[1:2], "Expected `len(lengths)` to be equal to batch_size")
    require(sizes.min() > 0, "Length of all samples has to be greater than 0")
    require((np.diff(sizes) <= 0).all(), "`lengths` array must be sorted in decreasing order")
    present = np.arange(sizes[0])[:, None] < sizes
    return Tensor(steps[: sizes[0]][present]), Tensor(present.sum(1))


@operator(
    "_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, "
    "int total_length) -> (Tensor, Tensor)",
    order=(lambda result, *arguments: outermost(int(arguments[2]), result.ndim), row_major),
    native=False,
)
def unpack(
    rows: Tensor, batch_sizes: Tensor, batch_first: bool, fill: Scalar, total_length: int
) -> tuple[Tensor, Tensor]:
    batches = batch_sizes.numpy()
    require(total_length <= 0 or total_length >= len(batches), "total_length is too short")
    present = np.arange(batches[0]) < batches[:, None]
    shape = (max(total_length, len(batches)), batches[0], *rows.shape[1:])
    steps = np.full(shape, fill, rows.dtype)
    steps[: len(batches)][present] = rows.numpy()
    return Tensor(steps.swapaxes(0, 1) if batch_first else steps), Tensor(present.sum(0))


@operator(
    "pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., "
    'str padding_side="right") -> Tensor'
)
def pad_sequence(sequences: Sequence[Tensor], batch_first: bool, fill: float, side: str) -> Tensor:
    require(sequences, "received an empty list of sequences")
    require(side in ("left", "right"), f"Expected padding_side to be left or right, not {side}")
    longest, axis = max(x.shape[0] for x in sequences), 0 if batch_first else 1

    def padded(x: Tensor) -> Tensor:
        missing, none = [longest - x.shape[0], *[0] * (x.ndim - 1)], [0] * x.ndim
        low, high = (missing, none) if side == "left" else (none, missing)
        return pad(cast(x, sequences[0].dtype), low, high, fill).unsqueeze(axis)

    return concat([padded(x) for x in sequences], axis)
