"""Searches in sorted tensors."""

from __future__ import annotations

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.indexing import gather
from verglas.operators.aten.numerics import bit_length
from verglas.operators.aten.views import flatten
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    cast,
    elementwise,
    full,
    repeat,
    result_type,
    where,
)

_FLAGS = "*, bool out_int32=False, bool right=False"


@operator(
    *(
        f"searchsorted(Tensor sorted_sequence, {kind} self, {_FLAGS}, str? side=None, "
        "Tensor? sorter=None) -> Tensor"
        for kind in ("Tensor", "Scalar")
    )
)
def searchsorted(
    sequence: Tensor,
    wanted: Operand,
    narrow: bool,
    right: bool,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    require(side in (None, "right") or (side == "left" and not right), "invalid side")
    require(sequence.shape, "boundaries tensor should have positive dimension")
    dtype = result_type(sequence, wanted)
    sequence, values = cast(sequence, dtype), cast(wanted, dtype)
    batched = values.ndim == sequence.ndim and values.shape[:-1] == sequence.shape[:-1]
    require(sequence.ndim == 1 or batched, "the leading dimensions of the tensors must match")
    if sorter is not None:
        sequence = gather(sequence, -1, sorter)
    rows = values if batched else flatten(values)
    found = _bisect(sequence, rows, right or side == "right").reshape(values.shape)
    return cast(found, dtypes.INT32 if narrow else dtypes.INT64)


def _bisect(sequence: Tensor, values: Tensor, right: bool) -> Tensor:
    """Probes where torch does, so that unsorted sequences and NaN give its answers too."""
    size = sequence.shape[-1]
    low, high = (full(values.shape, bound, dtypes.INT64).copy() for bound in (0, size))

    def halve(_: int) -> None:
        middle = elementwise("shr", low + high, 1)
        probe = gather(sequence, -1, elementwise("min", middle, size - 1))
        before = (probe > values if right else probe >= values) | (low == high)
        low.store(where(before, low, middle + 1))
        high.store(where(before, middle, high))

    repeat(bit_length(size), halve)
    return low


@operator(
    f"bucketize(Tensor self, Tensor boundaries, {_FLAGS}) -> Tensor",
    f"bucketize(Scalar self, Tensor boundaries, {_FLAGS}) -> Tensor",
)
def bucketize(values: Operand, boundaries: Tensor, narrow: bool, right: bool) -> Tensor:
    require(boundaries.ndim == 1, "boundaries tensor must be 1 dimension")
    return searchsorted(boundaries, values, narrow, right)
