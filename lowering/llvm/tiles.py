"""The loops of a matrix product, which sums one tile of the result at a time in registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from verglas.lowering.llvm import registers
from verglas.lowering.llvm.builder import Index, Value, least, unravel, vector_type
from verglas.lowering.llvm.elements import stored_type
from verglas.lowering.llvm.fields import Access, dense_strides, dot, product
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.fusion import is_short
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.products import ceiling
from verglas.lowering.llvm.registers import CACHE_LINE, Sums
from verglas.lowering.llvm.schedule import Step
from verglas.operators.sizes import Size

_CACHED_BYTES = 192 << 10
"""How much of one operand can stay in the second-level cache while the other streams past."""
_LONGEST_SUM = 8192
_PARTIAL_SUM = 512
"""Longer sums than the former are made of partial sums of this many terms, to stay accurate."""

Place = tuple[list[Index], list[int]]
"""Coordinates along some axes, as a part that neighbours share and a constant shift."""
Vector = tuple[Index, int, Value | None]
"""Its first column, as a start and a shift, and its mask."""
Turn = tuple[Index, Index]
"""The number of a tile among those that meet a panel in a row, and their count."""


class Prefetch(NamedTuple):
    start: Value
    pace: Index
    """Bytes per term."""
    typical_pace: int


def packed_vectors(
    tile: Tile, panel: Index, columns: int
) -> Iterator[tuple[Index, int, Index | None]]:
    """The start and shift of each, and how far `packing.pack` moved it back, if it may have."""
    start, last = panel * tile.columns, (columns - 1) // tile.columns * tile.columns
    for shift in range(0, tile.columns, tile.lanes):
        if last + shift + tile.lanes <= columns:
            yield start, shift, None
        else:
            first = least(start + shift, columns - tile.lanes)
            yield first, 0, start + shift - first


class _Product:
    """A step whose axes are `[*batch, *rows, column, *terms]`."""

    def __init__(self, frame: Frame, step: Step) -> None:
        assert step.tile
        self.frame, self.code, self.tile = frame, frame.code, step.tile
        body, axis = step.body, step.body.rank - step.depth - 1
        right = step.total.operands[1]
        assert isinstance(right, Access)
        batch = [a for a in range(axis) if right.strides[a] != 0]
        rows = [a for a in range(axis) if a not in batch]
        body, counts = body.collapse(batch, rows, [axis], range(axis + 1, body.rank))
        if not counts[3]:
            body = body.insert(body.rank, (1,))
        self.step = replace(step, body=body)
        self.axis = counts[0] + counts[1]
        self.batch, self.rows = body.shape[: counts[0]], body.shape[counts[0] : self.axis]
        self.columns, self.terms = body.shape[self.axis], body.shape[self.axis + 1 :]
        left, right = self.step.total.operands
        assert isinstance(left, Access) and isinstance(right, Access)
        self.left, self.right = left, right
        self.element, self.word = stored_type(self.tile.dot.sums), stored_type(right.dtype)
        self.row_count: Size = product(self.rows)
        self.row_tiles = ceiling(self.row_count, self.tile.rows)
        self.panels = ceiling(self.columns, self.tile.columns)
        typical = frame.schedule.typical
        words = typical(product(self.terms))
        self.row_bytes = words * left.dtype.itemsize * self.tile.dot.terms
        self.pitch = typical(right.strides[self.axis])
        """How many elements of the right operand make a word."""
        self.right_bytes = words * self.pitch * right.dtype.itemsize * typical(self.columns)
        self.all_right_bytes = self.right_bytes * typical(product(self.batch))
        self.block = self._block_tiles()
        self.nonzero = self._list_nonzero() if self.tile.skips_zeros else None

    def _list_nonzero(self) -> tuple[Value, Value]:
        """The positions of the one row's elements that are not zero, and their number."""
        (count,) = self.terms
        positions, found = (
            self.code.stack(self.frame.schedule.typical(count), "i32"),
            self.code.variable(0),
        )
        for term in self.code.range(0, self.frame.size(count)):
            positions.at(found.get(), "i32").store(term.convert("trunc", "i32"))
            is_nonzero = Point(self.frame, [0, term]).load(self.left).differs(0)
            found.set(found.get() + is_nonzero.convert("zext", "i64"))
        return positions, found.get()

    def emit(self) -> None:
        frame, block = self.frame, self.block
        counts = [*self.batch, ceiling(self.row_tiles, block), self.panels]
        # Small groups that lie side by side in each row are best taken while it is in cache.
        spacing = [abs(frame.schedule.typical(n)) for n in self.left.strides[: self.axis]]
        interleaved = spacing and self.all_right_bytes <= _CACHED_BYTES and spacing[0] < spacing[-1]
        where = 0 if interleaved else len(self.batch)
        counts.insert(where, counts.pop(-2))
        for *batch, panel in frame.tasks(tuple(counts)):
            number = batch.pop(where)
            first, tiles = number * block, frame.size(self.row_tiles)
            count = block if self.row_tiles % block == 0 else least(tiles - first, block)
            for tile in self.code.range(0, count):
                self._emit_tile(batch, (first + tile) * self.tile.rows, panel, (tile, count))

    def _block_tiles(self) -> int:
        """How many tiles of rows meet a panel of columns before the next panel is taken."""
        schedule = self.frame.schedule
        tiles = schedule.typical(self.row_tiles)
        if self.right_bytes <= _CACHED_BYTES // 2:
            most = max((8 << 10) // (self.row_bytes * self.tile.rows), 1)
        else:
            # Rows of a convolution overlap, and then take less room than they seem to.
            steps = [abs(schedule.typical(n)) for n in self.left.strides[: self.axis]]
            spacing = min(steps[-1] * self.left.dtype.itemsize * 2, self.row_bytes) if steps else 1
            most = max(_CACHED_BYTES // (max(spacing, 1) * self.tile.rows), 8)
        return -(-tiles // -(-tiles // most)) if isinstance(self.row_tiles, int) else most

    def _rows(self, first: Index) -> list[Place]:
        """A tile that would pass the last row moves back, or else repeats that row."""
        frame, height, count = self.frame, self.tile.rows, self.row_count
        extents = frame.sizes(self.rows)
        if not extents:
            return [([], [])]
        fits = isinstance(count, int) and count >= height
        if fits and count % height:
            first = least(first, frame.size(count - height))
        if fits and (len(extents) == 1 or self.rows[-1] % height == 0):
            shared = unravel(first, extents)
            return [(shared, [*[0] * (len(extents) - 1), row]) for row in range(height)]
        numbers = [first + row for row in range(height)]
        if not fits:
            numbers = [least(number, frame.size(count - 1)) for number in numbers]
        return [(unravel(number, extents), [0] * len(extents)) for number in numbers]

    def _vectors(self, panel: Index) -> list[Vector]:
        tile, columns = self.tile, self.columns
        if not isinstance(columns, int):
            start, shifts = panel * tile.columns, range(0, tile.columns, tile.lanes)
            remaining = self.frame.size(columns) - start
            return [(start, n, self.frame.mask(remaining - n, tile.lanes)) for n in shifts]
        return [(first, shift, None) for first, shift, _ in packed_vectors(tile, panel, columns)]

    def _point(self, batch: list[Index], row: Place, column: Index, shift: int) -> Point:
        zeros = [0] * len(self.terms)
        position = [*batch, *row[0], column, *zeros]
        shifts = [*[0] * len(batch), *row[1], shift, *zeros]
        return Point(self.frame, position, self.axis, self.tile.lanes, shift=shifts)

    def _emit_tile(self, batch: list[Index], first: Index, panel: Index, turn: Turn) -> None:
        """Where the size of the tile is only known at run time, its sums pass through the stack.

        Then only the loop over the terms is written for each height, and the epilogue once. A long
        epilogue takes the same way.
        """
        frame, code, tile = self.frame, self.code, self.tile
        rows, vectors = self._rows(first), self._vectors(panel)
        if isinstance(self.row_count * self.columns, int) and is_short(self.step):
            for row, sums in zip(rows, self._sums(batch, rows, panel, turn), strict=True):
                self._finish(batch, row, vectors, [total.get() for total in sums])
            return
        spilled = code.stack(tile.rows * tile.vectors, vector_type(self.element, tile.lanes))
        remaining: Index = tile.rows
        if isinstance(self.row_count, int):
            first = least(first, self.row_count - tile.rows)
        else:
            remaining = least(frame.size(self.row_count) - first, tile.rows)
        for height in registers.heights(code, remaining, tile.rows):
            for number, total in enumerate(chain(*self._sums(batch, rows[:height], panel, turn))):
                spilled.at(number * tile.lanes, self.element).store(total.get())
        extents = frame.sizes(self.rows)
        for number in code.range(0, remaining):
            start = spilled.at(number * tile.columns, self.element)
            places = (start.at(n, self.element) for n in range(0, tile.columns, tile.lanes))
            totals = [place.load(self.element, tile.lanes) for place in places]
            row = unravel(first + number, extents), [0] * len(extents)
            self._finish(batch, row, vectors, totals)

    def _finish(
        self, batch: list[Index], row: Place, vectors: list[Vector], totals: list[Value]
    ) -> None:
        for (start, shift, mask), total in zip(vectors, totals, strict=True):
            point = self._point(batch, row, start, shift)
            point.mask, point.values[self.step.total] = mask, total
            point.perform(self.step.effects)

    def _sums(self, batch: list[Index], rows: list[Place], panel: Index, turn: Turn) -> Sums:
        tile = self.tile
        lefts = [self._point(batch, row, 0, 0).address(self.left) for row in rows]
        stride, width = self.frame.size(tile.panel_stride), tile.panel.columns
        right = self._point(batch, rows[0], 0, 0).address(self.right)
        right = right.at(panel * tile.panels * stride, self.word)
        shifts = (divmod(n, width) for n in range(0, tile.columns, tile.lanes))
        rights = [(right.at(n * stride, self.word), shift * self.pitch) for n, shift in shifts]
        sums, ahead = self._zeros(len(rows)), self._next_panel(right, turn)
        for partial, start, stop in self._partial_sums(sums):
            self._accumulate(partial, lefts, rights, start, stop, ahead)
        return sums

    def _next_panel(self, panel: Value, turn: Turn) -> Prefetch | None:
        """While some tiles reuse a panel, each fetches its share of the next."""
        if self.block == 1 or self.all_right_bytes <= _CACHED_BYTES:
            return None
        number, count = turn
        width = self.tile.columns * self.pitch * self.right.dtype.itemsize
        terms = product(self.terms)
        pace = (count + width - 1) // count
        start = panel.at((number * pace + width) * self.frame.size(terms), "i8")
        tiles = min(self.block, self.frame.schedule.typical(self.row_tiles))
        return Prefetch(start, pace, -(-width // tiles))

    def _zeros(self, rows: int) -> Sums:
        return registers.zeros(self.code, self.element, self.tile.lanes, rows, self.tile.vectors)

    def _partial_sums(self, sums: Sums) -> Iterator[tuple[Sums, Index, Index]]:
        """Variables to sum into, with their range of the outermost axis of terms."""
        count, extent = product(self.terms), self.frame.size(self.terms[0])
        if self.tile.dot.is_narrow or (isinstance(count, int) and count <= _LONGEST_SUM):
            yield sums, 0, extent
            return
        stride = max(_PARTIAL_SUM // self.frame.schedule.typical(product(self.terms[1:])), 1)
        for start in self.code.range(0, extent, stride):
            partial = self._zeros(len(sums))
            yield partial, start, least(start + stride, extent)
            for totals, parts in zip(sums, partial, strict=True):
                for total, part in zip(totals, parts, strict=True):
                    total.set(total.get() + part.get())

    def _term_loops(
        self, start: Index, stop: Index, unrolls: bool
    ) -> Iterator[tuple[list[Index], int]]:
        """Positions among the terms, with how many consecutive ones to take from there."""
        if self.nonzero:
            positions, count = self.nonzero
            listed = (positions.at(i, "i32").load("i32") for i in self.code.range(0, count))
            return (([term.convert("zext", "i64")], 1) for term in listed)
        bounds = [(start, stop), *((0, n) for n in self.frame.sizes(self.terms[1:]))]
        first, last = bounds[-1]
        unroll = 1
        if isinstance(first, int) and isinstance(last, int) and unrolls:
            unroll = next(n for n in (2, 3, 1) if (last - first) % n == 0)

        def nest(position: list[Index]) -> Iterator[tuple[list[Index], int]]:
            if len(position) == len(bounds):
                yield position, unroll
                return
            step = unroll if len(position) == len(bounds) - 1 else 1
            for index in self.code.range(*bounds[len(position)], step):
                yield from nest([*position, index])

        return nest([])

    def _accumulate(
        self,
        sums: Sums,
        lefts: Sequence[Value],
        rights: Sequence[tuple[Value, int]],
        start: Index,
        stop: Index,
        ahead: Prefetch | None,
    ) -> None:
        frame, element, word = self.frame, stored_type(self.left.dtype), self.word
        left_steps = frame.sizes(self.left.strides[self.axis + 1 :])
        right_steps = frame.sizes(self.right.strides[self.axis + 1 :])
        unrolls = len(sums) == self.tile.rows > 1
        for position, count in self._term_loops(start, stop, unrolls):
            if ahead:
                self._prefetch(position, count, ahead)
            left_at, right_at = dot(position, left_steps), dot(position, right_steps)
            for i in range(count):
                places = [x.at(left_at, element).at(left_steps[-1] * i, element) for x in lefts]
                columns = [
                    right.at(right_at, word).at(right_steps[-1] * i + shift, word)
                    for right, shift in rights
                ]
                registers.add_products(self.tile.dot, sums, places, columns)

    def _prefetch(self, position: list[Index], count: int, ahead: Prefetch) -> None:
        steps = [ahead.pace * n for n in self.frame.sizes(dense_strides(self.terms))]
        place = ahead.start.at(dot(position, steps), "i8")
        for offset in range(0, ahead.typical_pace * count, CACHE_LINE):
            registers.prefetch(place.at(offset, "i8"))


def emit_contraction(frame: Frame, step: Step) -> None:
    _Product(frame, step).emit()
