"""What products and transposes do with a block of vectors in registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from verglas.lowering.llvm.builder import Builder, Index, Value, Variable
from verglas.lowering.llvm.dots import Dot

CACHE_LINE = 64

Sums = list[list[Variable]]
"""The vectors of each row of a tile."""


def zeros(code: Builder, element: str, lanes: int, rows: int, vectors: int) -> Sums:
    zero = code.constant(element, 0).splat(lanes)
    return [[code.variable(zero) for _ in range(vectors)] for _ in range(rows)]


def heights(code: Builder, rows: Index, most: int) -> Iterator[int]:
    """A branch for each of a few heights, of which the least that holds the rows runs, if any."""
    if isinstance(rows, int):
        yield from [rows] * (rows <= most)
        return
    for lower, height in pairwise(sorted({0, 1, *range(2, most, 2), most})):
        with code.when((rows > lower) & (rows <= height)):
            yield height


def add_products(dot: Dot, sums: Sums, lefts: Sequence[Value], rights: Sequence[Value]) -> None:
    """Adds one word of terms, from the address of each row's and of each vector of columns."""
    lanes = sums[0][0].lanes
    # The shorter side of the tile stays in registers while the other streams past.
    if len(lefts) < len(rights):
        scalars = [dot.load_left(place).splat(lanes) for place in lefts]
        for column, place in enumerate(rights):
            vector = dot.load_right(place, lanes)
            for row, scalar in zip(sums, scalars, strict=True):
                row[column].set(dot.add(row[column].get(), scalar, vector))
        return
    vectors = [dot.load_right(place, lanes) for place in rights]
    for row, place in zip(sums, lefts, strict=True):
        scalar = dot.load_left(place).splat(lanes)
        for total, vector in zip(row, vectors, strict=True):
            total.set(dot.add(total.get(), scalar, vector))


def prefetch(place: Value) -> None:
    read, second_level, data = (place.code.constant("i32", n) for n in (0, 2, 1))
    place.code.call("llvm.prefetch.p0", "void", [place, read, second_level, data])


def transposed(vectors: list[Value]) -> list[Value]:
    """Swap the off-diagonal quarters of ever larger squares."""
    side = len(vectors)
    for bit in (1 << shift for shift in range(side.bit_length() - 1)):
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        high = [side + lane if lane & bit else lane + bit for lane in range(side)]
        vectors = [
            vectors[i & ~bit].shuffle(high if i & bit else low, vectors[i | bit])
            for i in range(side)
        ]
    return vectors


def interleaved(vectors: list[Value]) -> Value:
    """The first lane of each of two to four vectors, then the second of each, and so on."""
    count, lanes = len(vectors), vectors[0].lanes
    low, high = (a.shuffle(range(2 * lanes), b) for a, b in (vectors[:2], (vectors * 2)[2:4]))
    return low.shuffle([n * lanes + lane for lane in range(lanes) for n in range(count)], high)


def lane_sums(vectors: list[Value]) -> Value:
    """The sum of each vector's lanes. Each round halves what is left of every vector."""
    count = len(vectors)
    while len(vectors) > 1 or vectors[0].lanes > count:
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        lanes = range(vectors[0].lanes * min(len(vectors), 2))
        vectors = [a.shuffle(lanes[::2], b) + a.shuffle(lanes[1::2], b) for a, b in pairs]
    return vectors[0]
