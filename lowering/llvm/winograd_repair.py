"""Keeps the error of each of Winograd's outputs within what its own window accounts for.

Every input of a tile leaks rounding errors into every output. So each channel of a tile gets a
margin: the magnitude of its faintest window, less a small share of the whole tile's. One more
plane of the product weighs these by the filters' magnitudes. Where the sum is negative or NaN, the
tile is computed again directly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from verglas.lowering.llvm import loops
from verglas.lowering.llvm.builder import Index
from verglas.lowering.llvm.fields import Access, Field, Sizes, apply, put, size_field
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators.dtypes import FLOAT32, Array

_CONTRAST = 64
"""How many times a tile may outweigh its faintest window. In an even image, it does four times."""
_LARGEST_TILE = 2.0**80
_LARGEST_FILTER = 2.0**32
"""Below both of these, no transform overflows."""
_FAINTEST_TAP = 1 / 64
_MOST_ZEROS = 1 / 16

_add = partial(apply, "add")


def suits(weights: Array) -> bool:
    """Whether every part of a window counts, as margins assume, and sums are inexact anyway.

    Masked, pruned and shifting filters fail the former, and those of whole numbers the latter.
    """
    magnitudes = np.abs(weights).reshape(*weights.shape[:2], 9)
    with np.errstate(all="ignore"):
        taps = np.ones(weights.shape[1], FLOAT32) @ magnitudes
        if not taps.max() < _LARGEST_FILTER or (taps == np.rint(taps)).all():
            return False
    if (taps.min(1) < taps.max(1) * _FAINTEST_TAP).any():
        return False
    zeros = np.count_nonzero(magnitudes == 0)
    idle = 9 * np.count_nonzero(magnitudes @ np.ones(9, FLOAT32) == 0) if zeros else 0
    return bool(zeros - idle <= (weights.size - idle) * _MOST_ZEROS)


def margin(patches: Field, remaining: Sizes) -> Field:
    """Of each `[batch, row, column, channel]` of `[span, span, ...]` patches.

    `remaining` counts the rows and columns of outputs that are wanted, from the first tile on.
    """
    rows = [[apply("abs", x) for x in row.positions([0])] for row in patches.positions([0])]
    windows = [_triples(column) for column in zip(*map(_triples, rows), strict=True)]
    whole = reduce(_add, (windows[i][j] for i in (0, -1) for j in (0, -1)))
    faintest = _least([_least(column, 1, remaining) for column in windows], 2, remaining)
    constant = partial(Field.full, whole.shape, dtype=FLOAT32)
    spare = apply("multiply_add", whole, constant(-1 / _CONTRAST), faintest)
    return apply("select", apply("lt", whole, constant(_LARGEST_TILE)), spare, constant(-math.inf))


def _triples(line: Sequence[Field]) -> list[Field]:
    """The sum of each three neighbours."""
    pairs = {i: _add(line[i + 1], line[i + 2]) for i in range(0, len(line) - 2, 2)}
    return [_add(pair, line[j]) for i, pair in pairs.items() for j in (i, i + 3)]


def _least(windows: Sequence[Field], axis: int, remaining: Sizes) -> Field:
    """Of a tile's windows along an axis, leaving out those past the end of the image."""
    least, size, count = windows[0], len(windows), remaining[axis - 1]
    shape = least.shape
    steps = put((0,) * len(shape), axis, 0 if shape[axis] == 1 else size)
    for i, window in enumerate(windows[1:], 1):
        spare = count - (shape[axis] - 1) * size - i
        if not (isinstance(spare, int) and spare > 0):
            is_wanted = apply("lt", Field(shape, Access(None, i, steps)), size_field(shape, count))
            penalties = (Field.full(shape, x, FLOAT32) for x in (0, math.inf))
            window = _add(window, apply("select", is_wanted, *penalties))
        least = apply("select", apply("lt", window, least), window, least)
    return least


def add_repair(
    schedule: Schedule, margins: Field, patches: Field, weight: Field, places: Field, tile: Tile
) -> None:
    """A step of `[batch, row, column, output, size, size, 3, 3, input]`, with packed filters."""
    size, (outputs, *terms) = places.shape[0], weight.shape
    windows = patches.split(1, (size, 3), (1, 1)).split(0, (size, 3), (1, 1))
    left = windows.permute([4, 5, 6, 0, 2, 1, 3, 7]).insert(3, (outputs,))
    right = weight.insert(1, (size, size)).broadcast(left.shape)
    place = places.permute([2, 3, 4, 5, 0, 1]).insert(6, tuple(terms))
    margins = margins.insert(4, left.shape[4:])
    is_safe = apply("le", Field.full(left.shape, 0, FLOAT32), margins)
    value = apply("select", is_safe, place, apply("total", left, right, dtype=FLOAT32))
    schedule.add("repair", apply("store", place, value), depth=3, tile=tile)


def emit_repair(frame: Frame, step: Step) -> None:
    """A tile is summed again for a whole vector of outputs, if any of them is unsafe."""
    code, shape, lanes = frame.code, step.body.shape, frame.schedule.lanes
    place, value = step.effects[0].operands
    is_safe, (left, right), size = value.operands[0], step.total.operands, shape[4]
    assert isinstance(place, Access) and isinstance(right, Access)
    assert isinstance(size, int) and step.tile
    dot, width = step.tile.dot, step.tile.columns
    height = min(size, max(frame.schedule.target.registers // 2, 8) // size)
    shifts = [(0, 0, 0, 0, i, j, 0, 0, 0) for i in range(height) for j in range(size)]

    def points(tile: Point, row: Index, term: Sequence[Index] = (0, 0, 0)) -> list[Point]:
        position = [*tile.position, row, 0, *term]
        return [replace(tile, position=position, shift=shift, values={}) for shift in shifts]

    for (tile,) in loops.blocks(frame, shape[:4], lanes):
        with code.when((points(tile, 0)[0].value(is_safe) ^ 1).any()):
            packed = (tile.position[3] + lanes - 1) // lanes * lanes  # where it was moved back from
            panel = packed // width
            column = packed + panel * (frame.size(step.tile.panel_stride) - width)
            for row in code.range(0, size, height):
                sums = [code.variable(code.constant("float", 0).splat(lanes)) for _ in shifts]
                for term in code.nest(frame.sizes(shape[6:])):
                    terms = points(tile, row, term)
                    place_of_weights = Point(frame, [0, 0, 0, column, 0, 0, *term]).address(right)
                    weights = dot.load_right(place_of_weights, lanes)
                    for total, point in zip(sums, terms, strict=True):
                        total.set(point.value(left).multiply_add(weights, total.get()))
                for total, point in zip(sums, points(tile, row), strict=True):
                    point.store(place, total.get())
