"""Rearranges weights once, into the order in which a tile reads them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from verglas.dialects.holding import Held
from verglas.lowering.llvm.dots import Dot
from verglas.lowering.llvm.slabs import ALIGNMENT, gathered
from verglas.operators.dtypes import Array, DType
from verglas.operators.sizes import Size


class Tile(NamedTuple):
    """The block of a matrix product that is summed in registers."""

    rows: int
    vectors: int
    lanes: int
    dot: Dot
    panels: int = 1
    """How many panels of a packed right operand it spans."""
    panel_stride: Size = 0
    skips_zeros: bool = False
    """Whether only the terms with a left factor other than zero are read."""

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    @property
    def panel(self) -> Tile:
        """All that the packed layout depends on."""
        return Tile(0, self.vectors // self.panels, self.lanes, self.dot)


class _Derived(np.ndarray[Any, Any]):
    holds: tuple[Held, Held]
    """Itself and its source, which keeps its entry in the cache."""


_DERIVED: WeakValueDictionary[Hashable, Held] = WeakValueDictionary()


def aligned_empty(count: int, dtype: DType) -> Array:
    memory = np.empty(count * dtype.itemsize + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + count * dtype.itemsize].view(dtype)


def derive(
    function: Callable[..., Array],
    source: Array,
    *options: Hashable,
    undo: Callable[..., None] | None = None,
) -> Array:
    """`function(source, *options)`, shared among the kernels that are alive.

    `undo(source, result, *options)` fills in the source again, which then need not be kept.
    """
    origin = Held(source)
    key = function, origin.key, options
    if (held := _DERIVED.get(key)) is None:
        held = _DERIVED[key] = Held(gathered(function(source, *options)))
    if undo:
        held.note_origins([(source, lambda source, result: undo(source, result, *options))])
    result = held.array.view(_Derived)
    result.holds = held, origin
    return result


@np.errstate(invalid="ignore")  # for a NaN that is made shorter
def pack(weights: Array, depth: int, tile: Tile) -> Array:
    """`[*batch, column, *terms]` as `[*batch, panel, *terms, column of the panel]`.

    A vector that would pass the last column is moved back to end there.
    """
    axis, halved = weights.ndim - depth - 1, tile.dot.halved
    dtype = weights.dtype if halved is None else halved
    batch, width, terms = weights.shape[:axis], weights.shape[axis], weights.shape[axis + 1 :]
    shape = (*batch, -(-width // tile.columns), *terms, tile.columns)
    packed = aligned_empty(int(np.prod(shape)), dtype).reshape(shape)
    source = np.moveaxis(weights, axis, -1)
    for panel, columns in zip(np.moveaxis(packed, axis, 0), _columns(width, tile), strict=True):
        panel[...] = source[..., columns]
    return packed


def unpack(weights: Array, packed: Array, depth: int, tile: Tile) -> None:
    axis = weights.ndim - depth - 1
    target, width = np.moveaxis(weights, axis, -1), weights.shape[axis]
    for panel, columns in zip(np.moveaxis(packed, axis, 0), _columns(width, tile), strict=True):
        target[..., columns] = panel


def _columns(width: int, tile: Tile) -> Iterator[slice | Array]:
    """Of each panel."""
    for first in range(0, width, tile.columns):
        if first + tile.columns <= width:
            yield slice(first, first + tile.columns)
        else:
            starts = np.minimum(first + np.arange(tile.vectors) * tile.lanes, width - tile.lanes)
            yield (starts[:, None] + np.arange(tile.lanes)).ravel()
