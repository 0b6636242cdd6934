"""Lays out the factors of an int8 product as the target's dot instruction takes them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.ir import SSAValue

from verglas.dialects.lin import spec_of
from verglas.lowering.llvm import packing
from verglas.lowering.llvm.dots import SMALL_BYTE, Dot
from verglas.lowering.llvm.fields import Field, Sizes, apply
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import primitives as p
from verglas.operators.dtypes import INT8, INT32, UINT8, Array, DType
from verglas.operators.sizes import Size
from verglas.transforms.lin_canonicalize import constant_of, primitive_of

_SHIFT = 128
"""What uint8 loses to become int8."""


def is_small(value: SSAValue) -> bool:
    """Whether these are bytes that have been capped at `SMALL_BYTE` or less."""
    if spec_of(value).dtype != UINT8:
        return False
    if (array := constant_of(value)) is not None:
        return bool((array <= SMALL_BYTE).all())
    primitive, operands = primitive_of(value)
    keeps_bound = primitive == p.Elementwise("min") or isinstance(primitive, p.Reshape | p.Permute)
    return keeps_bound and any(map(is_small, operands))


def word_dtype(dot: Dot) -> DType:
    return np.dtype(f"i{dot.terms}")


def _converted(x: Field, dtype: DType) -> Field:
    """From uint8 to the dtype of a dot's left factors, or back."""
    if {x.dtype, dtype} != {UINT8, INT8}:
        return x.cast(dtype)
    return apply("xor", x.cast(UINT8), Field.full(x.shape, _SHIFT, UINT8)).cast(dtype)


def staged(schedule: Schedule, x: Field, order: Sequence[int], run: Size, dot: Dot) -> Field:
    """The left factors in memory, where `run` terms lie side by side along the last of `order`."""
    if x.expr in schedule.staged:
        return schedule.staged[x.expr]
    if x.dtype == dot.left and run % dot.terms == 0 and x.buffer:
        if x.access.strides[order[-1]] == 1:
            return x
    return _with_slack(schedule.copy(_converted(x, dot.left), order), dot)


def padded(
    schedule: Schedule, x: Field, low: Sizes, high: Sizes, fill: Field, order: list[int], dot: Dot
) -> Field:
    """A padded input, which is written only once: in the form that `staged` then gives."""
    x, fill = (_converted(value, dot.left) for value in (x, fill))
    stage = _with_slack(schedule.pad(x, low, high, fill, order), dot)
    result = _converted(stage, UINT8)
    schedule.staged[result.expr] = stage
    return result


def _with_slack(x: Field, dot: Dot) -> Field:
    """The last word of a run may reach beyond it, where its weights are zero."""
    assert x.buffer
    x.buffer.size += dot.terms - 1
    return x


def corrected(schedule: Schedule, sums: Field, right: Field, depth: int, dot: Dot) -> Field:
    """Adds what shifting the left factors has taken from the sums."""
    if not dot.is_narrow or dot.left != INT8:
        return sums
    axes = tuple(range(right.rank - depth, right.rank))
    if (weights := right.as_array()) is not None:
        lost = Field.constant(packing.derive(_shifted_sums, weights, axes))
    else:
        totals = schedule.reduce("sum", right.cast(INT32), axes)
        lost = apply("mul", totals, Field.full(totals.shape, _SHIFT, INT32))
    return apply("add", sums, lost.broadcast(sums.shape))


def _shifted_sums(weights: Array, axes: tuple[int, ...]) -> Array:
    sums: Array = weights.sum(axes, INT32) * np.int32(_SHIFT)
    return sums


def by_words(left: Field, depth: int, dot: Dot) -> tuple[Field, Sizes]:
    """With one last axis of words in the place of the run of terms that lie side by side.

    Also gives the shape of the terms with that run as one axis, which may be a mere 1.
    """
    kept = left.rank - depth
    runs = left.runs(range(kept, left.rank))
    if not runs or left.access.strides[runs[-1][1]] != 1:
        runs.append((1, -1))
    terms = tuple(size for size, _ in runs)
    shape = (*left.shape[:kept], *terms[:-1], (terms[-1] + dot.terms - 1) // dot.terms)
    strides = [*range(kept), *(axis for _, axis in runs[:-1])]
    return left.restride(shape, lambda old: [*(old[a] for a in strides), dot.terms]), terms


def pack(weights: Array, option: tuple[int, tuple[int, ...]], tile: Tile) -> Array:
    """As `packing.pack`, for words. The option is the columns' axis and the terms' shape."""
    (axis, terms), word = option, word_dtype(tile.dot)
    merged = weights.reshape(weights.shape[: axis + 1] + terms)
    if rest := -terms[-1] % word.itemsize:
        merged = np.pad(merged, [*[(0, 0)] * (merged.ndim - 1), (0, rest)])
    return packing.pack(np.ascontiguousarray(merged).view(word), len(terms), tile)


def unpack(weights: Array, packed: Array, option: tuple[int, tuple[int, ...]], tile: Tile) -> None:
    axis, terms = option
    words = np.empty((*weights.shape[: axis + 1], *terms[:-1], packed.shape[-2]), packed.dtype)
    packing.unpack(words, packed, len(terms), tile)
    weights[...] = words.view(weights.dtype)[..., : terms[-1]].reshape(weights.shape)


def words(schedule: Schedule, right: Field, axis: int, terms: Sizes, dot: Dot) -> Field:
    """The words of right factors that are only known at run time."""
    right = schedule.reshape(right, right.shape[: axis + 1] + terms)
    count, zeros = (terms[-1] + dot.terms - 1) // dot.terms, (0,) * right.rank
    if (rest := count * dot.terms - terms[-1]) != 0:
        right = schedule.pad(right, zeros, (*zeros[1:], rest), Field.full((), 0, INT8))

    def part(n: int) -> Field:
        byte = right.narrow(right.rank - 1, n, count, dot.terms).cast(UINT8).cast(word_dtype(dot))
        return apply("shl", byte, Field.full(byte.shape, 8 * n, byte.dtype))

    return reduce(lambda a, b: apply("or", a, b), map(part, range(dot.terms)))


def words_in_place(weights: Array, lanes: int, dot: Dot) -> Field | None:
    """The words of a matrix `[column, term]`, if it has whole vectors of them in each column."""
    if weights.flags.c_contiguous and weights.shape[1] % (lanes * dot.terms) == 0:
        if (view := weights.view(word_dtype(dot))).flags.aligned:
            return Field.constant(view)
    return None
