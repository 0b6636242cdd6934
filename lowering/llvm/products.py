"""Schedules sums of products: chooses the register tile and lays out the operands for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from verglas.lowering.llvm import packing
from verglas.lowering.llvm.fields import Access, Buffer, Field, Sizes, apply, dense_strides, put
from verglas.lowering.llvm.schedule import Schedule, Tile
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType
from verglas.operators.sizes import Size

FEW = 4
"""With fewer columns than this, or rows if packing is not free, a tile would be mostly idle."""


def ceiling(size: Size, divisor: int) -> Size:
    return (size + divisor - 1) // divisor


def matmul(schedule: Schedule, a: Field, b: Field, shape: Sizes) -> Field:
    *batch, rows, columns = shape
    a, b, terms = schedule.in_memory(a), schedule.in_memory(b), a.shape[-1]
    left = a.broadcast((*batch, rows, terms)).insert(len(shape) - 1, (columns,))
    right = b.broadcast((*batch, terms, columns)).insert(len(batch), (rows,))
    right = right.permute([*range(len(batch) + 1), len(shape), len(shape) - 1])
    if a.as_array() is not None and b.as_array() is None and schedule.typical(rows) >= FEW:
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
    rows = row_count(schedule, right, axis)
    distinct = _distinct(right, axis)
    weights = distinct.as_array()
    columns = schedule.typical(left.shape[axis])
    if not dtypes.is_floating(left.dtype) or columns < FEW or (weights is None and rows < FEW):
        return schedule.reduce("sum", apply("mul", left, right), range(axis + 1, left.rank))
    tile = choose_tile(schedule, left.dtype, rows, left.shape[axis])
    if weights is not None:
        distinct, tile = packed(distinct.shape, depth, tile, packing.pack, weights, depth)
    else:
        distinct, tile = _pack_at_run_time(schedule, distinct, axis, tile)
    result = schedule.allocate(left.shape[: axis + 1], left.dtype)
    add_contraction(schedule, result, left, distinct, tile)
    return result


def add_contraction(
    schedule: Schedule, result: Field, left: Field, right: Field, tile: Tile
) -> None:
    place = result.insert(result.rank, left.shape[result.rank :])
    effect = apply("store", place, apply("total", left, right.broadcast(left.shape)))
    schedule.add("contract", effect, depth=left.rank - result.rank, tile=tile)


def row_count(schedule: Schedule, right: Field, axis: int) -> int:
    """How many rows share each column of the right operand."""
    count: Size = 1
    for size, stride in zip(right.shape[:axis], right.access.strides, strict=False):
        count *= size if stride == 0 else 1
    return schedule.typical(count)


def _distinct(right: Field, axis: int) -> Field:
    leading = zip(right.shape[:axis], right.access.strides, strict=False)
    return Field((*(1 if step == 0 else n for n, step in leading), *right.shape[axis:]), right.expr)


def choose_tile(schedule: Schedule, dtype: DType, rows: int, columns: Size) -> Tile:
    lanes = schedule.target.vector_bytes // dtype.itemsize
    vectors = schedule.typical(ceiling(columns, lanes))
    return Tile(*_best_tile(rows, vectors, schedule.target.registers), lanes)


@cache
def _best_tile(rows: int, vectors: int, registers: int) -> tuple[int, int]:
    def cycles(tile: tuple[int, int]) -> float:
        # Two multiplications or two loads a cycle. A sum waits four cycles for its last term.
        height, width = tile
        per_term = max(height * width / 2, height / 2 + width, 4) + width / 50 + height / 200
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
    columns, depth = right.shape[axis], right.rank - axis - 1
    order = [*range(axis), *range(axis + 1, right.rank), axis]
    if isinstance(columns, int) and columns % tile.columns == 0:
        panels = right.split(axis, (columns // tile.columns, tile.columns))
        copied = schedule.copy(panels, [*range(axis + 1), *range(axis + 2, panels.rank), axis + 1])
        assert copied.buffer
        return _panels(copied.buffer, right.shape, depth, tile)
    if right.access.strides[axis] != 1 or not right.buffer or right.buffer.role != "temporary":
        right = schedule.copy(right, order)
    assert right.buffer
    right.buffer.overread = True
    return right, tile
