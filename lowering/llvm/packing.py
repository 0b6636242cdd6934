"""Rearranges weights once, into the order in which a tile reads them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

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
    source: Array
    """Kept alive, so that its address names the same elements for as long as this is cached."""


_DERIVED: WeakValueDictionary[Hashable, _Derived] = WeakValueDictionary()


def aligned_empty(count: int, dtype: DType) -> Array:
    memory = np.empty(count * dtype.itemsize + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + count * dtype.itemsize].view(dtype)


def derive(function: Callable[..., Array], source: Array, *options: Hashable) -> Array:
    """`function(source, *options)`, shared among the kernels that are alive."""
    key = function, source.ctypes.data, source.shape, source.strides, source.dtype, options
    if (result := _DERIVED.get(key)) is None:
        result = _DERIVED[key] = gathered(function(source, *options)).view(_Derived)
        result.source = source
    return result


def pack(weights: Array, depth: int, tile: Tile) -> Array:
    """`[*batch, column, *terms]` as `[*batch, panel, *terms, column of the panel]`.

    A vector that would pass the last column is moved back to end there.
    """
    axis = weights.ndim - depth - 1
    batch, width, terms = weights.shape[:axis], weights.shape[axis], weights.shape[axis + 1 :]
    shape = (*batch, -(-width // tile.columns), *terms, tile.columns)
    packed = aligned_empty(int(np.prod(shape)), weights.dtype).reshape(shape)
    source, panels = np.moveaxis(weights, axis, -1), np.moveaxis(packed, axis, 0)
    for panel, first in zip(panels, range(0, width, tile.columns), strict=True):
        if first + tile.columns <= width:
            panel[...] = source[..., first : first + tile.columns]
            continue
        starts = np.minimum(first + np.arange(tile.vectors) * tile.lanes, width - tile.lanes)
        panel[...] = source[..., (starts[:, None] + np.arange(tile.lanes)).ravel()]
    return packed
