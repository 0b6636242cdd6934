"""The loops of a matrix product that reads large weights where they lie, front to back.

A tile sums a short run of terms and adds them to the result, so that the weights can be taken in
the order of their addresses whichever way the matrix is turned.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from verglas.lowering.llvm import registers
from verglas.lowering.llvm.builder import Index, Value, least, vector_type
from verglas.lowering.llvm.elements import stored_type
from verglas.lowering.llvm.fields import Access
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.products import ceiling
from verglas.lowering.llvm.registers import CACHE_LINE
from verglas.lowering.llvm.schedule import Step

_BLOCK_TILES = 32
"""How many tiles of rows share one pass over the weights."""
_RUN = 32
"""How many rows of weights a tile reads side by side."""
_TURNED_BYTES = 32 << 10
_STREAMS = 4
"""How many long stretches of weights a few rows read side by side."""
_BYTES_AHEAD = 3072


class _Stream:
    """A step whose axes are `[row, column, term]`. Its result has room for a whole last tile."""

    def __init__(self, frame: Frame, step: Step) -> None:
        assert step.tile
        self.frame, self.code, self.tile = frame, frame.code, step.tile
        self.rows, columns, terms = step.body.shape
        result, (left, right) = step.effects[0].operands[0], step.total.operands
        assert isinstance(result, Access) and isinstance(left, Access) and isinstance(right, Access)
        assert isinstance(columns, int) and isinstance(terms, int)
        self.result, self.left, self.right = result, left, right
        self.panels, self.terms = columns // self.tile.columns, terms
        self.element, self.sums = stored_type(right.dtype), stored_type(result.dtype)
        self.width = self.tile.columns * right.dtype.itemsize
        self.block = _BLOCK_TILES * self.tile.rows

    def at(self, access: Access, row: Index, column: Index, term: Index) -> Value:
        return Point(self.frame, [row, column, term]).address(access)

    def by_terms(self) -> None:
        """For weights in which the columns of one term lie side by side."""
        span = -(-self.panels // self.frame.schedule.threads)
        counts = ceiling(self.rows, self.block), -(-self.panels // span)
        for block, stripe in self.frame.tasks(counts):
            ends = stripe * span, least(stripe * span + span, self.panels)
            first, last = (panel * self.tile.columns for panel in ends)
            for height in self._heights():
                if height:
                    self._scaled_rows(height, first, last)
                else:
                    self._in_runs(block, first, last)

    def by_columns(self) -> None:
        """For weights in which the terms of one column lie side by side."""
        for block, panel in self.frame.tasks((ceiling(self.rows, self.block), self.panels)):
            for height in self._heights():
                if height:
                    self._dots(height, panel * self.tile.columns)
                else:
                    self._turned(block, panel * self.tile.columns)

    def _heights(self) -> Iterator[int]:
        """A branch for each count of rows that is too low for tiles, and then 0 for the others."""
        few = min((self.frame.schedule.target.registers - 2) // _STREAMS - 1, self.tile.rows)
        rows = self.frame.size(self.rows)
        yield from registers.heights(self.code, rows, few)
        if isinstance(rows, Value):
            with self.code.when(rows > few):
                yield 0
        elif rows > few:
            yield 0

    def _scaled_rows(self, height: int, first: Index, last: Index) -> None:
        """Adds a few rows of weights at a time, each of which one load instruction walks along."""
        code, element, lanes = self.code, self.element, self.tile.lanes
        stride = self.frame.size(self.right.strides[2])
        gap = self.terms // _STREAMS
        for start, stop, count in (0, gap, _STREAMS), (gap * _STREAMS, self.terms, 1):
            for term in code.range(start, stop):
                factors = [
                    [left.at(n * gap, element).load(element).splat(lanes) for n in range(count)]
                    for left in self._lefts(0, height, term)
                ]
                for column in code.range(first, last, lanes):
                    corner = self.at(self.right, 0, column, term)
                    places = [corner.at(n * gap * stride, element) for n in range(count)]
                    weights = [place.load(element, lanes) for place in places]
                    self._fetch_ahead(places, height)
                    for row, scalars in enumerate(factors):
                        total = scalars[0] * weights[0]
                        for scalar, vector in zip(scalars[1:], weights[1:], strict=True):
                            total = scalar.multiply_add(vector, total)
                        self._add(self.at(self.result, row, column, 0), total, term)

    def _fetch_ahead(self, places: list[Value], height: int) -> None:
        """With one row, the loads themselves run far enough ahead."""
        for place in places if height > 1 else ():
            registers.prefetch(place.at(_BYTES_AHEAD, "i8"))

    def _in_runs(self, block: Index, first: Index, last: Index) -> None:
        """Copies each run of a panel, whose rows would compete for the same places in the cache."""
        code, tile, element = self.code, self.tile, self.element
        stride, run = self.frame.size(self.right.strides[2]), _RUN
        copied = code.stack(run * tile.vectors, vector_type(element, tile.lanes))
        for term in code.range(0, self.terms, run):
            for column in code.range(first, last, tile.columns):
                weights = self.at(self.right, 0, column, term)
                for number in code.range(0, least(self.terms - term, run)):
                    source = weights.at(number * stride, element)
                    target = copied.at(number * tile.columns, element)
                    for n in range(0, tile.columns, tile.lanes):
                        target.at(n, element).store(source.at(n, element).load(element, tile.lanes))
                fetch = partial(self._fetch_row, weights.at(run * stride, element), stride)
                self._add_run(block, column, term, run, copied, fetch)

    def _fetch_row(
        self, start: Value, stride: Index, number: Index, count: Index, term: Index
    ) -> None:
        for offset in range(0, self.width, CACHE_LINE):
            registers.prefetch(start.at(term * stride, self.element).at(offset, "i8"))

    def _turned(self, block: Index, column: Index) -> None:
        """Turns each run of a panel in a buffer that stays in the nearest cache."""
        code, tile, element = self.code, self.tile, self.element
        lanes = tile.lanes
        run = _TURNED_BYTES // self.width // lanes * lanes
        # The last square moves back to end with the terms, perhaps to before the run.
        room = code.stack((lanes + run) * tile.vectors, vector_type(element, lanes))
        turned = room.at(lanes * tile.columns, element)
        stride = self.frame.size(self.right.strides[1])
        for term in code.range(0, self.terms, run):
            count = least(self.terms - term, run)
            for first in code.range(0, tile.columns, lanes):
                for start in code.range(0, count, lanes):
                    start = least(start, count - lanes) if self.terms % lanes else start
                    source = self.at(self.right, 0, column + first, term + start)
                    square = [
                        source.at(n * stride, element).load(element, lanes) for n in range(lanes)
                    ]
                    target = turned.at(start * tile.columns + first, element)
                    for n, vector in enumerate(registers.transposed(square)):
                        target.at(n * tile.columns, element).store(vector)
            following = self.at(self.right, 0, column + tile.columns, term * tile.columns)
            fetch = partial(self._fetch_share, following, count)
            self._add_run(block, column, term, run, turned, fetch)

    def _fetch_share(
        self, start: Value, terms: Index, number: Index, count: Index, term: Index
    ) -> None:
        """Each tile fetches its share of a stretch of the next panel."""
        pace = self.code.binary("udiv", count + self.width - 1, count)
        lines = -(-self.width // CACHE_LINE // (count if isinstance(count, int) else 1))
        place = start.at(number * terms * pace, "i8").at(term * pace, "i8")
        for line in range(lines):
            registers.prefetch(place.at(line * CACHE_LINE, "i8"))

    def _add_run(
        self,
        block: Index,
        column: Index,
        start: Index,
        run: Index,
        weights: Value,
        fetch: Callable[[Index, Index, Index], None],
    ) -> None:
        code, tile, element = self.code, self.tile, self.element
        step, factor = tile.dot.terms, stored_type(self.left.dtype)
        rows = self.frame.size(self.rows)
        count = least(
            self.frame.size(ceiling(self.rows, tile.rows)) - block * _BLOCK_TILES, _BLOCK_TILES
        )
        for number in code.range(0, count):
            first = block * self.block + number * tile.rows
            remaining = least(rows - first, tile.rows)
            for height in registers.heights(code, remaining, tile.rows):
                lefts = self._lefts(first, height, start)
                sums = registers.zeros(code, self.sums, tile.lanes, height, tile.vectors)
                for term in code.range(0, least(self.terms - start, run)):
                    fetch(number, count, term)
                    line = weights.at(term * tile.columns, element)
                    columns = [line.at(n, element) for n in range(0, tile.columns, tile.lanes)]
                    places = [x.at(term * step, factor) for x in lefts]
                    registers.add_products(tile.dot, sums, places, columns)
                corner = self.at(self.result, first, column, 0)
                for row, variables in enumerate(sums):
                    place = corner.at(self.frame.size(row * self.result.strides[0]), self.sums)
                    for vector, variable in enumerate(variables):
                        self._add(place.at(vector * tile.lanes, self.sums), variable.get(), start)

    def _lefts(self, first: Index, height: int, term: Index) -> list[Value]:
        last = self.frame.size(self.rows - 1)
        return [self.at(self.left, least(first + n, last), 0, term) for n in range(height)]

    def _add(self, place: Value, sums: Value, first_term: Index) -> None:
        earlier = place.load(self.sums, sums.lanes)
        place.store(self.code.index(first_term).equals(0).select(0, earlier) + sums)

    def _dots(self, height: int, first: Index) -> None:
        """A few rows do not pay for turning the weights, so their vectors run along the terms."""
        code, element, lanes = self.code, self.element, self.tile.lanes
        group = min(_STREAMS, lanes)
        gap = self.tile.columns // group
        for column in code.range(first, first + gap):
            sums = registers.zeros(code, self.sums, lanes, height, group)
            for term, mask in self.frame.vectors(self.terms, lanes):
                corner = self.at(self.right, 0, column, term)
                self._fetch_ahead(
                    [corner.at(n * gap * self.terms, element) for n in range(group)], height
                )
                columns = [
                    self._load(self.right, 0, column, n * gap, term, mask) for n in range(group)
                ]
                for row, variables in enumerate(sums):
                    clamped = least(row, self.frame.size(self.rows - 1))
                    factor = self._load(self.left, clamped, 0, 0, term, mask)
                    for variable, other in zip(variables, columns, strict=True):
                        variable.set(self.tile.dot.add(variable.get(), factor, other))
            for row, variables in enumerate(sums):
                totals = registers.lane_sums([variable.get() for variable in variables])
                for n in range(group):
                    self.at(self.result, row, column, 0).at(n * gap, self.sums).store(
                        totals.lane(n)
                    )

    def _load(
        self, access: Access, row: Index, column: Index, shift: int, term: Index, mask: Value | None
    ) -> Value:
        point = Point(self.frame, [row, column, term], 2, self.tile.lanes, mask, [0, shift, 0])
        dot = self.tile.dot
        if not dot.is_narrow:
            return point.load(access)
        assert mask is None
        load = dot.load_left if access is self.left else dot.load_right
        return load(point.address(access), self.tile.lanes)


def emit_stream(frame: Frame, step: Step) -> None:
    stream = _Stream(frame, step)
    if stream.right.strides[1] == 1:
        stream.by_terms()
    else:
        stream.by_columns()
