"""Schedules sums of products: chooses the register tile and lays out the operands for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import func

from verglas.dialects import lin
from verglas.dialects.holding import Allocation
from verglas.lowering.llvm import narrow, packing
from verglas.lowering.llvm.dots import Dot, narrow_dot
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
from verglas.operators.primitives import Convolution, Matmul, Primitive
from verglas.operators.primitives.contraction import is_narrow
from verglas.operators.sizes import Size

_SPARSE_TERMS = range(32, 8193)
_MANY_ROWS = 840
"""Tiles of every height divide it."""
_WIDEST = 12
_MOST_PACKED_BYTES = 48 << 20
"""Packed weights are faster, but they are a second copy. Larger models do without."""
_LEAST_STREAMED = 128
"""Terms and columns."""


def is_few(size: Size) -> bool:
    """Whether a tile with this many rows or columns would be mostly idle."""
    return isinstance(size, int) and size < 4


def ceiling(size: Size, divisor: int) -> Size:
    return (size + divisor - 1) // divisor


def power_of_two(limit: int) -> int:
    """The largest that is within the limit."""
    return 1 << max(limit, 1).bit_length() - 1


def dot_for(schedule: Schedule, left: Field, right: Field) -> Dot:
    factors: Any = left, right
    if not is_narrow(*factors):
        return Dot(left.dtype, left.dtype)
    return narrow_dot(schedule.target, left.expr in schedule.small)


def matmul(schedule: Schedule, a: Field, b: Field, shape: Sizes) -> Field:
    dot, terms = dot_for(schedule, a, b), a.shape[-1]
    if dot.is_narrow:
        a = narrow.staged(schedule, a, range(a.rank), terms, dot)
    a, b = schedule.in_memory(a), schedule.in_memory(b)
    sums = _streamed(schedule, a, b, shape, dot) or _tiled(schedule, a, b, shape, dot)
    by_column = b.permute([*range(b.rank - 2), b.rank - 1, b.rank - 2]).insert(b.rank - 2, (1,))
    return narrow.corrected(schedule, sums, by_column, 1, dot)


def _tiled(schedule: Schedule, a: Field, b: Field, shape: Sizes, dot: Dot) -> Field:
    (*batch, rows, columns), terms = shape, a.shape[-1]
    left = a.broadcast((*batch, rows, terms)).insert(len(shape) - 1, (columns,))
    right = b.broadcast((*batch, terms, columns)).insert(len(batch), (rows,))
    right = right.permute([*range(len(batch) + 1), len(shape), len(shape) - 1])
    if a.as_array() is not None and b.as_array() is None and not (is_few(rows) or dot.is_narrow):
        swap = [*range(len(batch)), len(batch) + 1, len(batch)]
        swapped = (x.permute([*swap, len(shape)]) for x in (right, left))
        return contract(schedule, *swapped, depth=1, dot=dot).permute(swap)
    return contract(schedule, left, right, depth=1, dot=dot)


def weight_bytes(function: func.FuncOp, kind: type[Primitive]) -> int:
    primitives = (op for op in function.walk() if isinstance(op, lin.PrimitiveOp))
    factors = {x.owner for op in primitives if isinstance(op.primitive, kind) for x in op.operands}
    return sum(op.array.nbytes for op in factors if isinstance(op, lin.ConstantOp))


def has_large_filters(schedule: Schedule) -> bool:
    """Convolutions lose more by doing without a packed copy, so their limit is higher."""
    return schedule.filter_bytes > 2 * _MOST_PACKED_BYTES


def multiplies_bytes(function: func.FuncOp) -> bool:
    products = (op for op in function.walk() if isinstance(op, lin.PrimitiveOp))
    return any(
        op.PRIMITIVE in (Matmul, Convolution) and is_narrow(*map(lin.spec_of, op.operands))
        for op in products
    )


def _streamed(schedule: Schedule, a: Field, b: Field, shape: Sizes, dot: Dot) -> Field | None:
    """The product with a matrix of a large model, which is read where it lies."""
    is_large = schedule.matrix_bytes > _MOST_PACKED_BYTES or has_large_filters(schedule)
    if not is_large or product(b.shape[:-2]) != 1:
        return None
    b = b.permute([b.rank - 1, b.rank - 2])
    weights = b.as_array()
    if weights is None or not _has_tiles(dot) or min(weights.shape) < _LEAST_STREAMED:
        return None
    if _halved(schedule, weights) is not None:  # half as much to read, once it is packed
        return None
    (columns, terms), rows = weights.shape, product(shape[:-1])
    if b.access.strides[0] != 1 and b.access.strides != (terms, 1):
        return None
    lanes, registers = _room(schedule, dot)
    if not (words := narrow.words_in_place(weights, lanes, dot) if dot.is_narrow else b):
        return None
    tile = Tile(*_best_tile(_MANY_ROWS, _MANY_ROWS, registers, (1, 2, 4)), lanes, dot)
    a = schedule.arranged(schedule.reshape(a, (rows, terms)), (0, 1))
    result = schedule.allocate((rows + tile.rows, columns), dot.sums).narrow(0, 0, rows)
    whole = columns - columns % tile.columns
    left = a.narrow(1, 0, terms // dot.terms, dot.terms).insert(1, (whole,))
    right = words.narrow(0, 0, whole)
    add_contraction(schedule, result.narrow(1, 0, whole), left, right, tile, "stream")
    if whole < columns:
        last = columns - tile.columns, tile.columns
        rest = _tiled(schedule, a, b.narrow(0, *last).permute([1, 0]), (rows, tile.columns), dot)
        schedule.store(result.narrow(1, *last), rest)
    return schedule.reshape(result, shape)


def _has_tiles(dot: Dot) -> bool:
    return dot.is_narrow or dtypes.is_floating(dot.sums)


def _room(schedule: Schedule, dot: Dot) -> tuple[int, int]:
    """The lanes of a vector of sums, and the registers that a tile can keep."""
    target = schedule.target
    spare = not dot.accumulates and target.has("fma")  # without FMA, the target has set one aside
    return target.vector_bytes // dot.sums.itemsize, target.registers - spare - dot.stops_halfway


def without_repeats(right: Field, axis: int) -> Field:
    """With size 1 along those axes before this one along which it does not change."""
    leading = zip(right.shape[:axis], right.access.strides, strict=False)
    return Field((*(1 if step == 0 else n for n, step in leading), *right.shape[axis:]), right.expr)


def summed(schedule: Schedule, left: Field, right: Field, depth: int, dot: Dot) -> Field:
    """A sum of products as a plain reduction."""
    terms = apply("mul", left.cast(dot.sums), right.broadcast(left.shape).cast(dot.sums))
    return schedule.reduce("sum", terms, range(left.rank - depth, left.rank))


def contract(schedule: Schedule, *operands: Field, depth: int, dot: Dot) -> Field:
    """The sum over the last `depth` axes of the product of two views `[..., column, *terms]`.

    The left one is the same for every column.
    """
    left, right = operands
    axis = left.rank - depth - 1
    leading = list(zip(right.shape[:axis], right.access.strides, strict=False))
    rows, columns = product([n for n, step in leading if step == 0]), right.shape[axis]
    right = without_repeats(right, axis)
    weights = right.as_array()
    if not _has_tiles(dot) or is_few(columns) or (weights is None and is_few(rows)):
        if weights is not None:
            right = schedule.arranged(right, range(right.rank))
        return summed(schedule, left, right, depth, dot)
    tile = choose_tile(schedule, dot, rows, columns)
    if dot.is_narrow:
        left, terms = narrow.by_words(left, depth, dot)
        if weights is None:
            right = narrow.words(schedule, right, axis, terms, dot)
            right, tile = _pack_at_run_time(schedule, right, axis, tile)
        else:
            shape = right.shape[: axis + 1] + left.shape[axis + 1 :]
            words = packing.derive(
                narrow.pack, weights, (axis, terms), tile.panel, undo=narrow.unpack
            )
            right, tile = in_panels(words, shape, len(terms), tile)
    elif weights is None:
        right, tile = _pack_at_run_time(schedule, right, axis, tile)
    else:
        right, tile = packed(schedule, right, depth, tile)
        tile = tile._replace(skips_zeros=_can_skip_zeros(left, weights, axis))
    result = schedule.allocate(left.shape[: axis + 1], dot.sums)
    add_contraction(schedule, result, left, right, tile)
    return result


def packed(schedule: Schedule, right: Field, depth: int, tile: Tile) -> tuple[Field, Tile]:
    """Constant float weights `[..., column, *terms]` in panels, which are shared."""
    weights = right.as_array()
    assert weights is not None
    tile = tile._replace(dot=tile.dot._replace(halved=_halved(schedule, weights)))
    array = packing.derive(packing.pack, weights, depth, tile.panel, undo=packing.unpack)
    return in_panels(array, right.shape, depth, tile)


def _halved(schedule: Schedule, weights: Array) -> DType | None:
    """The 16-bit float that the weights came from, if the processor widens it as it loads."""
    dtype, target = Allocation.of(weights).exact_in, schedule.target
    if dtype is None or weights.dtype != dtypes.FLOAT32:
        return None
    return dtype if dtypes.is_bfloat16(dtype) or target.is_arm or target.has("f16c") else None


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
    schedule: Schedule, result: Field, left: Field, right: Field, tile: Tile, kind: str = "contract"
) -> None:
    place = result.insert(result.rank, left.shape[result.rank :])
    total = apply("total", left, right.broadcast(left.shape), dtype=result.dtype)
    effect = apply("store", place, total)
    schedule.add(kind, effect, depth=left.rank - result.rank, tile=tile)


def choose_tile(
    schedule: Schedule, dot: Dot, rows: Size, columns: Size, panels: int = _WIDEST
) -> Tile:
    """The width of its panels does not depend on the rows, so all versions share their weights."""
    lanes, registers = _room(schedule, dot)
    if isinstance(columns, int):
        lanes = min(lanes, power_of_two(columns))
    vectors = -(-columns // lanes) if isinstance(columns, int) else 2
    _, width = _best_tile(_MANY_ROWS, vectors, registers, range(1, _WIDEST + 1))
    if width % 4 == 0:  # half panels also suit the taller tiles of some static counts of rows
        width //= 2
    rows = rows if isinstance(rows, int) else _MANY_ROWS
    count = -(-vectors // width)
    widths = tuple(width * n for n in range(1, min(_WIDEST // width, panels) + 1) if count % n == 0)
    height, spanned = _best_tile(rows, vectors, registers, widths)
    return Tile(height, spanned, lanes, dot, spanned // width)


@cache
def _best_tile(rows: int, vectors: int, registers: int, widths: Sequence[int]) -> tuple[int, int]:
    def cycles(tile: tuple[int, int]) -> float:
        # Two multiplications or two loads a cycle. A sum waits four cycles for its last term,
        # and a tile that is only just large enough to hide that falls a little short.
        height, width = tile
        per_term = max(height * width / 2, height / 2 + width, 4.2) + width / 50 + height / 200
        return -(-rows // height) * -(-vectors // width) * per_term

    tiles = [
        (height, width)
        for height in range(1, min(rows, 8) + 1)
        for width in widths
        if height * width + min(height, width) + 1 <= registers
    ]
    return min(tiles, key=cycles)


def in_panels(array: Array, shape: Sizes, depth: int, tile: Tile) -> tuple[Field, Tile]:
    """The right operand of this shape, from packed weights."""
    return _panels(Buffer(array.dtype, array.size, "constant", array), shape, depth, tile)


def _panels(buffer: Buffer, shape: Sizes, depth: int, tile: Tile) -> tuple[Field, Tile]:
    axis = len(shape) - depth - 1
    width = tile.panel.columns
    *strides, _ = dense_strides((*put(shape, axis, ceiling(shape[axis], width)), width))
    access = Access(buffer, 0, put(tuple(strides), axis, 1))
    return Field(shape, access), tile._replace(panel_stride=strides[axis])


def _pack_at_run_time(
    schedule: Schedule, right: Field, axis: int, tile: Tile
) -> tuple[Field, Tile]:
    """Copy the operand into the layout that `packing.pack` gives."""
    columns, width, lanes = right.shape[axis], tile.panel.columns, tile.lanes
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
