"""Schedules sums of products: chooses the register tile and lays out the operands for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from verglas.lowering.llvm import packing
from verglas.lowering.llvm.fields import (
    Access,
    Buffer,
    Field,
    Sizes,
    apply,
    dense_strides,
    product,
    put,
)
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType
from verglas.operators.sizes import Size

_SPARSE_TERMS = range(32, 8193)


def is_few(size: Size) -> bool:
    """Whether a tile with this many rows or columns would be mostly idle."""
    return isinstance(size, int) and size < 4


def ceiling(size: Size, divisor: int) -> Size:
    return (size + divisor - 1) // divisor


def power_of_two(limit: int) -> int:
    """The largest that is within the limit."""
    return 1 << max(limit, 1).bit_length() - 1


def matmul(schedule: Schedule, a: Field, b: Field, shape: Sizes) -> Field:
    *batch, rows, columns = shape
    a, b, terms = schedule.in_memory(a), schedule.in_memory(b), a.shape[-1]
    left = a.broadcast((*batch, rows, terms)).insert(len(shape) - 1, (columns,))
    right = b.broadcast((*batch, terms, columns)).insert(len(batch), (rows,))
    right = right.permute([*range(len(batch) + 1), len(shape), len(shape) - 1])
    if a.as_array() is not None and b.as_array() is None and not is_few(rows):
        swap = [*range(len(batch)), len(batch) + 1, len(batch)]
        swapped = (x.permute([*swap, len(shape)]) for x in (right, left))
        return contract(schedule, *swapped, depth=1).permute(swap)
    return contract(schedule, left, right, depth=1)


def contract(schedule: Schedule, *operands: Field, depth: int) -> Field:
    """The sum over the last `depth` axes of the product of two views `[..., column, *terms]`.

    The left one is the same for every column.
    """
    left, right = operands
    axis = left.rank - depth - 1
    leading = list(zip(right.shape[:axis], right.access.strides, strict=False))
    rows, columns = product([n for n, step in leading if step == 0]), right.shape[axis]
    right = Field(
        (*(1 if step == 0 else n for n, step in leading), *right.shape[axis:]), right.expr
    )
    weights = right.as_array()
    if not dtypes.is_floating(left.dtype) or is_few(columns) or (weights is None and is_few(rows)):
        if weights is not None:
            right = schedule.arranged(right, range(right.rank))
        terms = apply("mul", left, right.broadcast(left.shape))
        return schedule.reduce("sum", terms, range(axis + 1, left.rank))
    tile = choose_tile(schedule, left.dtype, rows, columns)
    if weights is None:
        right, tile = _pack_at_run_time(schedule, right, axis, tile)
    else:
        right, tile = packed(right.shape, depth, tile, packing.pack, weights, depth)
        tile = tile._replace(skips_zeros=_can_skip_zeros(left, weights, axis))
    result = schedule.allocate(left.shape[: axis + 1], left.dtype)
    add_contraction(schedule, result, left, right, tile)
    return result


def _can_skip_zeros(left: Field, weights: Array, axis: int) -> bool:
    """One row is as slow as its weights are to read, and a ReLU before it spares many of them."""
    runs = left.runs(range(axis + 1, left.rank))
    return bool(
        left.buffer
        and left.buffer.rectified
        and product(left.shape[:axis]) == 1
        and weights.shape[axis] >= 64
        and len(runs) == 1
        and runs[0][0] in _SPARSE_TERMS
        and np.isfinite(weights).all()
    )


def add_contraction(
    schedule: Schedule, result: Field, left: Field, right: Field, tile: Tile
) -> None:
    place = result.insert(result.rank, left.shape[result.rank :])
    effect = apply("store", place, apply("total", left, right.broadcast(left.shape)))
    schedule.add("contract", effect, depth=left.rank - result.rank, tile=tile)


def choose_tile(schedule: Schedule, dtype: DType, rows: Size, columns: Size) -> Tile:
    lanes = schedule.target.vector_bytes // dtype.itemsize
    if isinstance(columns, int):
        lanes = min(lanes, power_of_two(columns))
    if not isinstance(rows, int):
        rows = 4 if schedule.typical(rows) <= 8 else 24
    vectors = -(-columns // lanes) if isinstance(columns, int) else 2
    return Tile(*_best_tile(rows, vectors, schedule.target.registers), lanes)


@cache
def _best_tile(rows: int, vectors: int, registers: int) -> tuple[int, int]:
    def cycles(tile: tuple[int, int]) -> float:
        # Two multiplications or two loads a cycle. A sum waits four cycles for its last term,
        # and a tile that is only just large enough to hide that falls a little short.
        height, width = tile
        per_term = max(height * width / 2, height / 2 + width, 4.2) + width / 50 + height / 200
        return -(-rows // height) * -(-vectors // width) * per_term

    tiles = [
        (height, width)
        for height in range(1, min(rows, 8) + 1)
        for width in range(1, min(vectors, 12) + 1)
        if height * width + min(height, width) + 1 <= registers
    ]
    return min(tiles, key=cycles)


def packed(
    shape: Sizes, depth: int, tile: Tile, pack: Callable[..., Array], source: Array, option: int
) -> tuple[Field, Tile]:
    """The right operand of this shape, from `pack(source, option, tile)`."""
    array = packing.derive(pack, source, option, tile._replace(rows=0))
    return _panels(Buffer(array.dtype, array.size, "constant", array), shape, depth, tile)


def _panels(buffer: Buffer, shape: Sizes, depth: int, tile: Tile) -> tuple[Field, Tile]:
    axis = len(shape) - depth - 1
    panels = ceiling(shape[axis], tile.columns)
    *strides, _ = dense_strides((*put(shape, axis, panels), tile.columns))
    access = Access(buffer, 0, put(tuple(strides), axis, 1))
    return Field(shape, access), tile._replace(panel_stride=strides[axis])


def _pack_at_run_time(
    schedule: Schedule, right: Field, axis: int, tile: Tile
) -> tuple[Field, Tile]:
    """Copy the operand into the layout that `packing.pack` gives."""
    columns, width, lanes = right.shape[axis], tile.columns, tile.lanes
    order = [*range(axis + 1), *range(axis + 2, right.rank + 1), axis + 1]
    shape = put(right.shape, axis, ceiling(columns, width), width)
    panels, whole = schedule.allocate(shape, right.dtype, order), columns // width
    schedule.store(panels.narrow(axis, 0, whole), right.split(axis, (whole, width)))
    last, rest = panels.narrow(axis, whole, 1), columns - whole * width
    if isinstance(rest, int) and isinstance(columns, int) and rest:
        rest -= rest % lanes
        moved = ((width - rest) // lanes, lanes)
        schedule.store(
            last.narrow(axis + 1, rest, width - rest).split(axis + 1, moved),
            right.narrow(axis, columns - lanes, lanes).split(axis, (1, *moved), (0, 0, 1)),
        )
    remaining = right.narrow(axis, whole * width, rest).insert(axis, (1,))
    schedule.store(last.narrow(axis + 1, 0, rest), remaining)
    assert panels.buffer
    return _panels(panels.buffer, right.shape, right.rank - axis - 1, tile)
