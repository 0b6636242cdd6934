"""The products of a Winograd convolution, which transform the filters as they read them.

Kept, that transform would be four times the size of the filters, and could not give them back.
So a run of input channels of one panel is transformed at a time, and used while it is in cache.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from verglas.lowering.llvm import registers
from verglas.lowering.llvm.builder import Index, Value, least, unravel
from verglas.lowering.llvm.dots import Dot
from verglas.lowering.llvm.elements import stored_type
from verglas.lowering.llvm.fields import Access, Field, apply, product
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.products import ceiling
from verglas.lowering.llvm.registers import CACHE_LINE
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.lowering.llvm.tiles import Vector, packed_vectors
from verglas.operators.dtypes import FLOAT32
from verglas.operators.sizes import Size

POINTS = (0.625, 1.5)
"""The interpolation points are 0, these with both signs, and infinity.

They round several times less than the usual 1 and 2, and their products are exact in float32.
"""
DOT = Dot(FLOAT32, FLOAT32)
_TAPS = 9
_RUNS = (8, 4), (32, 64)
"""Up to so many rows, so many channels make a run: for the nearest cache, and for the next."""
_LONGEST_RUN = 128
_BLOCK_ROWS = 256
"""How many rows share one transform."""
_GAP = 9 * CACHE_LINE // FLOAT32.itemsize
"""Between the planes of a transform, so that they do not compete for the same cache sets."""
_STRIPES_PER_THREAD = 2


def add_products(
    schedule: Schedule, products: Field, spectra: Field, filters: Field, tile: Tile
) -> None:
    """A step of `[plane, row, output, input]`, from filters `[output, 3, 3, input]` in panels."""
    (planes, *tiles, outputs), inputs = products.shape, spectra.shape[-1]
    rows = product(tiles)
    result, left = (x.reshape((planes, rows, x.shape[-1])) for x in (products, spectra))
    assert result and left and isinstance(inputs, int)
    left = left.insert(2, (outputs,))
    room = _stripes(schedule) * planes * _spacing(rows, inputs, tile)
    operands = filters.permute([0, 3]), schedule.allocate((room,), FLOAT32).permute([])
    total = apply("total", left, *(x.broadcast(left.shape) for x in operands))
    schedule.add("winograd", apply("store", result.insert(3, (inputs,)), total), depth=1, tile=tile)


def _stripes(schedule: Schedule) -> int:
    """How many tasks share the work. Each has room for a transform."""
    return 1 if schedule.threads == 1 else _STRIPES_PER_THREAD * schedule.threads


def _run_length(rows: Index, inputs: int) -> Index:
    """It is even, unless it takes all the inputs."""

    def balanced(most: int) -> int:
        length = -(-inputs // -(-inputs // most))
        return min(length + length % 2, inputs)

    length: Index = balanced(_LONGEST_RUN)
    for limit, most in reversed(_RUNS):
        if isinstance(rows, Value):
            length = (rows <= limit).select(balanced(most), length)
        elif rows <= limit:
            length = balanced(most)
    return length


def _spacing(rows: Size, inputs: int, tile: Tile) -> int:
    """Of the planes of a transform."""
    longest = _run_length(rows, inputs) if isinstance(rows, int) else min(inputs, _LONGEST_RUN)
    assert isinstance(longest, int)
    return longest * tile.columns + _GAP


def _spread(first: Value, middle: Value, last: Value) -> list[Value]:
    """The polynomial with these coefficients, at each point."""
    values = [first]
    for point in POINTS:
        even = last.multiply_add(point * point, first)
        values += [middle.multiply_add(sign * point, even) for sign in (1, -1)]
    return [*values, last]


class _Run(NamedTuple):
    """Some input channels of a panel of filters, and where their transform lies."""

    room: Value
    panel: Index
    start: Index
    terms: Index


class _Products:
    def __init__(self, frame: Frame, step: Step) -> None:
        assert step.tile
        self.frame, self.code, self.tile = frame, frame.code, step.tile
        planes, rows, outputs, inputs = step.body.shape
        result, (left, filters, scratch) = step.effects[0].operands[0], step.total.operands
        assert isinstance(result, Access) and isinstance(left, Access)
        assert isinstance(filters, Access) and isinstance(scratch, Access)
        assert isinstance(planes, int) and isinstance(outputs, int) and isinstance(inputs, int)
        self.planes, self.outputs, self.inputs = planes, outputs, inputs
        self.rows = frame.size(rows)
        self.result, self.left, self.word = result, left, stored_type(filters.dtype)
        self.filters, self.scratch = (Point(frame, [0] * 4).address(x) for x in (filters, scratch))
        self.line = self.tile.columns * filters.dtype.itemsize
        """The bytes of one tap of one input in a panel."""
        self.run, self.spacing = _run_length(self.rows, inputs), _spacing(rows, inputs, self.tile)
        self.panels = -(-outputs // self.tile.columns)
        tiles, most = ceiling(rows, self.tile.rows), _BLOCK_ROWS // self.tile.rows
        tiles = -(-tiles // -(-tiles // most)) if isinstance(tiles, int) else most
        self.block = tiles * self.tile.rows
        self.blocks = frame.size(ceiling(rows, self.block))

    def emit(self) -> None:
        code, stripes = self.code, _stripes(self.frame.schedule)
        items = self.blocks * self.panels
        is_whole = isinstance(self.run, int) and self.inputs % self.run == 0
        for (stripe,) in self.frame.tasks((stripes,)):
            room = self.scratch.at(stripe * self.planes * self.spacing, "float")
            for item in code.range(items * stripe // stripes, items * (stripe + 1) // stripes):
                block, panel = unravel(item, (self.blocks, self.panels))
                for start in code.range(0, self.inputs, self.run):
                    terms = self.run if is_whole else least(self.inputs - start, self.run)
                    self._transform(run := _Run(room, panel, start, terms))
                    self._multiply(run, block * self.block)

    def _taps(self, panel: Index, term: Index) -> Value:
        return self.filters.at((panel * _TAPS * self.inputs + term) * self.line, "i8")

    def _transform(self, run: _Run) -> None:
        """The last plane has the filters' magnitudes, which weigh the margins."""
        tile, source = self.tile, self._taps(run.panel, run.start)
        for offset in self.code.range(0, run.terms * tile.columns, tile.lanes):
            corner, target = source.at(offset, self.word), run.room.at(offset, "float")
            places = (corner.at(n * self.inputs * self.line, "i8") for n in range(_TAPS))
            taps = [tile.dot.load_right(place, tile.lanes) for place in places]
            magnitude = reduce(add, (tap.intrinsic("fabs") for tap in taps))
            target.at((self.planes - 1) * self.spacing, "float").store(magnitude)
            rows = [_spread(*taps[n : n + 3]) for n in (0, 3, 6)]
            for j, column in enumerate(zip(*rows, strict=True)):
                for i, value in enumerate(values := _spread(*column)):
                    target.at((i * len(values) + j) * self.spacing, "float").store(value)

    def _multiply(self, run: _Run, first: Index) -> None:
        """Each tile also fetches its share of one tap of the next run."""
        code, height, rows = self.code, self.tile.rows, least(self.rows - first, self.block)
        whole, tiles, parts = rows // height, (rows + height - 1) // height, self.planes // _TAPS
        following = self._following(run)
        share = ((self.run * self.line - 1) // (CACHE_LINE * parts * tiles) + 1) * CACHE_LINE
        for plane in code.range(0, self.planes):
            tap, part = unravel(least(plane, parts * _TAPS - 1), (_TAPS, parts))
            ahead = following.at(tap * self.inputs * self.line + part * tiles * share, "i8")
            for number, offsets in self._tiles(whole, rows - whole * height):
                for shift in code.range(0, share, CACHE_LINE):
                    registers.prefetch(ahead.at(number * share + shift, "i8"))
                self._add_tile(run, plane, first + number * height, offsets)

    def _tiles(self, whole: Index, rest: Index) -> Iterator[tuple[Index, Sequence[Index]]]:
        """Tiles add to the result, so the last cannot move back. It may repeat a row of its own."""
        for number in self.code.range(0, whole):
            yield number, range(self.tile.rows)
        if isinstance(self.rows, Value):
            for height in registers.heights(self.code, rest, self.tile.rows):
                yield whole, [*range(height - 1), rest - 1]
        elif height := self.rows % self.tile.rows:
            with self.code.when(self.code.index(rest) > 0):
                yield whole, range(height)

    def _following(self, run: _Run) -> Value:
        is_last = self.code.index(run.start + self.run) >= self.inputs
        panel = run.panel + is_last.convert("zext", "i64")
        panel = panel.equals(self.panels).select(0, panel)
        return self._taps(panel, is_last.select(0, run.start + self.run))

    def _vectors(self, panel: Index) -> Iterator[Vector]:
        """One that packing moved back stores only its new lanes."""
        for start, shift, moved in packed_vectors(self.tile, panel, self.outputs):
            mask = None if moved is None else self.frame.mask(moved, self.tile.lanes) ^ 1
            yield start, shift, mask

    def _point(
        self, plane: Index, first: Index, row: Index, start: Index, shift: int, mask: Value | None
    ) -> Point:
        first, row = (first, row) if isinstance(row, int) else (first + row, 0)
        position, shifts = [plane, first, start, 0], [0, row, shift, 0]
        return Point(self.frame, position, 2, self.tile.lanes, mask, shifts)

    def _add_tile(self, run: _Run, plane: Index, first: Index, rows: Sequence[Index]) -> None:
        frame, code, tile = self.frame, self.code, self.tile
        sums = registers.zeros(code, "float", tile.lanes, len(rows), tile.vectors)
        places = [
            (total, self._point(plane, first, row, *vector))
            for row, totals in zip(rows, sums, strict=True)
            for vector, total in zip(self._vectors(run.panel), totals, strict=True)
        ]
        corner = Point(frame, [plane, first, 0, run.start]).address(self.left)
        lefts = [corner.at(row * self.inputs, "float") for row in rows]
        weights, unroll = run.room.at(plane * self.spacing, "float"), 2 - self.inputs % 2
        for term in code.range(0, run.terms, unroll):
            line = weights.at(term * tile.columns, "float")
            for i in range(unroll):
                shifts = range(i * tile.columns, (i + 1) * tile.columns, tile.lanes)
                factors = [x.at(term, "float").at(i, "float") for x in lefts]
                registers.add_products(DOT, sums, factors, [line.at(n, "float") for n in shifts])
        if isinstance(run.start, Value):  # added last, which rounds less than one long sum
            with code.when(run.start > 0):
                for total, point in places:
                    total.set(total.get() + point.address(self.result).load("float", tile.lanes))
        for total, point in places:
            point.store(self.result, total.get())


def emit_products(frame: Frame, step: Step) -> None:
    _Products(frame, step).emit()
