"""Computes attention a block of queries at a time, so that the scores never exist all at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from verglas.operators.primitives import Shape
from verglas.operators.symbolic import greatest, known, least
from verglas.operators.tensor import Tensor, full, repeat

_UNTILED_SCORES = 1 << 21
_TILE_SCORES = 1 << 18
"""So many stay in a core's cache, with their exponentials."""
_LEAST_QUERIES = 64
"""With fewer, a product spends its time on reading the keys."""


class Tile:
    """A box within the scores, which are `[..., queries, keys]`. It has all the keys."""

    def __init__(self, whole: Shape, ranges: dict[int, tuple[int, int]]) -> None:
        self.whole, self.ranges = whole, ranges
        """The start and the size along each axis that is cut, counted from the last."""

    @property
    def first_query(self) -> int:
        return self.ranges.get(-2, (0, 0))[0]

    def of(self, x: Tensor, has_queries: bool = True) -> Tensor:
        """The part of a tensor whose leading axes broadcast to those of the scores."""
        for axis, (start, size) in self.ranges.items():
            if -axis <= x.ndim and (has_queries or axis < -2) and not known(x.shape[axis] == 1):
                shape = list(x.shape)
                shape[axis] = self.whole[axis]
                x = x.expand(shape).narrow(axis, start, size)
        return x


def _tile_sizes(scores: Shape) -> dict[int, int]:
    """Along the axes that are cut. Long sequences go head by head, and short ones by batch."""
    if not all(isinstance(size, int) for size in scores):  # one cut is much quicker to lower
        return {
            -2: greatest(
                _TILE_SCORES // greatest(math.prod(scores[:-2]) * scores[-1], 1), _LEAST_QUERIES
            )
        }
    sizes, room = {}, _TILE_SCORES // scores[-1]
    for axis in range(-2, -len(scores) - 1, -1):
        size = max(room, _LEAST_QUERIES if axis == -2 else 1)
        if size < scores[axis]:
            sizes[axis] = size
        room //= scores[axis]
    return sizes


def in_tiles(scores: Sequence[int], value: Tensor, attend: Callable[[Tile], Tensor]) -> Tensor:
    """What `attend` would give for one tile that holds all the scores."""
    whole = tuple(scores)
    if known(math.prod(whole) <= _UNTILED_SCORES) or known(whole[-2] <= _LEAST_QUERIES):
        return attend(Tile(whole, {}))
    sizes = _tile_sizes(whole)
    counts = {axis: (whole[axis] + size - 1) // size for axis, size in sizes.items()}
    result = full((*whole[:-1], value.shape[-1]), 0, value.dtype).copy()

    def fill(number: int) -> None:
        ranges = {}
        for axis, size in sizes.items():
            position = number
            if len(sizes) > 1:
                number, position = number // counts[axis], number % counts[axis]
            ranges[axis] = position * size, least(size, whole[axis] - position * size)
        tile = Tile(whole, ranges)
        tile.of(result).store(attend(tile))

    repeat(math.prod(counts.values()), fill)
    return result
