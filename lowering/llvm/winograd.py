"""Winograd's F(m x m, 3 x 3): convolution by interpolation, with up to 4 times fewer products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from verglas.lowering.llvm import packing, winograd_repair
from verglas.lowering.llvm.dots import Dot
from verglas.lowering.llvm.fields import Access, Buffer, Field, Sizes, apply, dense_strides, product
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.products import add_contraction, ceiling, choose_tile, in_panels
from verglas.lowering.llvm.registers import CACHE_LINE
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, Array, DType
from verglas.operators.sizes import Size

_POINTS = {2: (1.0,), 4: (0.625, 1.5)}
"""By tile size. The interpolation points are 0, these with both signs, and infinity.

They round several times less than the usual 1 and 2, and their products are exact in float32.
"""
_BAND_ELEMENTS = 1 << 20
_MOST_BANDS = 16
CHANNELS_LAST = (0, 2, 3, 1)
Line = Sequence[Field]


def is_plain(op: p.Convolution, weight: Field) -> bool:
    return (op.stride, op.dilation, op.groups, weight.shape[2:]) == ((1, 1), (1, 1), 1, (3, 3))


def convolution(
    schedule: Schedule, op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> Field | None:
    """None where a direct convolution is needed, or is faster."""
    weights = weight.as_array()
    if not is_plain(op, weight) or weights is None or x.dtype != FLOAT32 or 0 in x.shape:
        return None
    (batch, _, *extents), (outputs, inputs) = shape, weights.shape[:2]
    size = min((1, *_POINTS), key=lambda size: _cycles(schedule, size, weights, shape))
    if size == 1 or not winograd_repair.suits(weights):
        return None
    span, counts = size + 2, [ceiling(n, size) for n in extents]
    high = [n * size + 2 - low - m for n, low, m in zip(counts, op.low, x.shape[2:], strict=True)]
    x = schedule.pad(x, (0, 0, *op.low), (0, 0, *high), Field.full((), 0, FLOAT32), CHANNELS_LAST)

    result = schedule.allocate(
        (batch, outputs, *(n * size for n in counts)), FLOAT32, CHANNELS_LAST
    )
    patches, places = tiled(x, counts, size, span), tiled(result, counts, size, size)
    # A band must also be worth another pass over the weights.
    most = max(_BAND_ELEMENTS // span**2, 2 * inputs * outputs) // (inputs + outputs)
    parts = list(bands(batch, counts[0], counts[1], most))
    tile = choose_tile(schedule, Dot(FLOAT32, FLOAT32), product(parts[0][1]), outputs)
    count, points = span * span, _POINTS[size]
    filters = packing.derive(_pack, weights, size, tile.panel)
    kernels, tile = in_panels(filters, (count + 1, 1, 1, 1, outputs, inputs), 1, tile)
    for first, tiles in parts:
        spectra, products = (planes(count + 1, (*tiles, n), FLOAT32) for n in (inputs, outputs))
        source = patches.slice((0, 0, *first, 0), (span, span, *tiles, inputs))
        target = places.slice((0, 0, *first, 0), (size, size, *tiles, outputs))
        remaining = tuple(n - start * size for n, start in zip(extents, first[1:], strict=True))
        schedule.add(
            "map",
            *transformed(source, square(spectra, span), partial(evaluate, points=points)),
            apply("store", _margins(spectra), winograd_repair.margin(source, remaining)),
        )
        add_contraction(schedule, products, spectra.insert(4, (outputs,)), kernels, tile)
        along = partial(combine, points=points)
        schedule.add("map", *transformed(square(products, span), target, along))
        winograd_repair.add_repair(schedule, _margins(products), source, weight, target)
    return result.slice((0,) * 4, shape)


def bands(images: Size, rows: Size, columns: Size, most: int) -> Iterator[tuple[Sizes, Sizes]]:
    """Starts and sizes of parts of about this many tiles, which stay in cache between the steps."""
    if not (isinstance(images, int) and isinstance(rows, int) and isinstance(columns, int)):
        yield (0, 0, 0), (images, rows, columns)
        return

    def parts(count: int, limit: int) -> list[tuple[int, int]]:
        length = -(-count // -(-count // max(limit, 1)))
        return [(start, min(length, count - start)) for start in range(0, count, length)]

    most = max(most, images * rows * columns // _MOST_BANDS)
    for image, batch in parts(images, most // (rows * columns)):
        for row, height in parts(rows, most // columns):
            yield (image, row, 0), (batch, height, columns)


def _cycles(schedule: Schedule, size: int, weights: Array, shape: Sizes) -> float:
    """A rough cost with tiles of this size, where 1 stands for a direct convolution."""
    outputs, inputs = weights.shape[:2]
    tiles = schedule.typical(shape[0] * ceiling(shape[2], size) * ceiling(shape[3], size))
    lanes, planes = schedule.lanes, (size + 2) ** 2
    if size > 1 and min(inputs, outputs) < lanes:
        return math.inf
    multiplying = planes * inputs * outputs * tiles / (2 * lanes)
    streaming = planes * inputs * outputs * 0.8
    transforming = 0 if size == 1 else planes * tiles * (inputs + outputs) * 6 / lanes
    return float(max(multiplying, streaming) + transforming)


def planes(count: int, shape: Sizes, dtype: DType) -> Field:
    """A buffer of `[count, *shape]`, whose planes do not compete for the same cache sets."""
    plane = product(shape) + CACHE_LINE // dtype.itemsize
    access = Access(Buffer(dtype, count * plane), 0, (plane, *dense_strides(shape)))
    return Field((count, *shape), access)


def square(planes: Field, span: int) -> Field:
    return planes.narrow(0, 0, span * span).split(0, (span, span))


def _margins(planes: Field) -> Field:
    """The last plane."""
    return planes.narrow(0, planes.shape[0] - 1, 1).permute(range(1, planes.rank))


def tiled(image: Field, counts: Sequence[Size], size: int, span: int) -> Field:
    """`[span, span, batch, *counts, channel]`."""
    for axis in (3, 2):
        image = image.split(axis, (counts[axis - 2], span), (size, 1))
    return image.permute([3, 5, 0, 2, 4, 1])


def transformed(source: Field, target: Field, along: Callable[[Line], Line]) -> list[Field]:
    """The stores that apply a linear map along both of the two leading axes."""
    rows = [along(list(row.positions([0]))) for row in source.positions([0])]
    columns = [along(column) for column in zip(*rows, strict=True)]
    values = [value for column in columns for value in column]
    places = target.permute([1, 0, *range(2, target.rank)]).positions([0, 1])
    return [apply("store", place, value) for place, value in zip(places, values, strict=True)]


def weighted(scales: Sequence[float], terms: Line) -> Field:
    total = None
    for scale, term in sorted(zip(scales, terms, strict=True), key=lambda pair: pair[0] != 1):
        factor = Field.full(term.shape, scale, term.dtype)
        if scale == 1:
            total = apply("add", total, term) if total else term
        elif scale:
            total = (
                apply("multiply_add", term, factor, total) if total else apply("mul", term, factor)
            )
    assert total
    return total


def _signed(points: Sequence[float]) -> list[float]:
    return [0.0, *(sign * point for point in points for sign in (1, -1))]


def _with_roots(roots: Sequence[float]) -> list[float]:
    """A polynomial's coefficients, from the constant one up."""
    return [float(x) for x in np.poly(roots)[::-1]]


def evaluate(line: Line, points: Sequence[float]) -> Line:
    """The input transform. The row for a point is the polynomial whose roots are all the others."""
    roots = _signed(points)
    results = [weighted([*_with_roots(roots[1:]), 0], line)]
    for point in points:
        shared = _with_roots([root for root in roots if abs(root) != point])
        even, odd = weighted([0, *shared, 0], line), weighted([*shared, 0, 0], line)
        results += [weighted([1, sign * point], [even, odd]) for sign in (1, -1)]
    return [*results, weighted(_with_roots(roots), line)]


def combine(line: Line, points: Sequence[float]) -> Line:
    """The output transform: result i weighs each point by its i-th power."""
    first, *middle, last = line
    pairs = list(zip(middle[::2], middle[1::2], strict=True))
    halves = [[apply(function, *pair) for pair in pairs] for function in ("add", "sub")]
    size = len(line) - 2
    return [
        weighted([i == 0, i == size - 1, *(x**i for x in points)], [first, last, *halves[i % 2]])
        for i in range(size)
    ]


def _pack(weights: Array, size: int, tile: Tile) -> Array:
    roots = _signed(_POINTS[size])
    rows = [
        np.array([1, x, x * x]) / math.prod(x - other for other in roots if other != x)
        for x in roots
    ]
    matrix = np.array([*rows, [0, 0, 1]])
    taps = packing.pack(weights.transpose(2, 3, 0, 1), 1, tile).reshape(9, -1)
    result = packing.aligned_empty((len(matrix) ** 2 + 1) * taps.shape[1], FLOAT32)
    planes = result.reshape(-1, taps.shape[1])
    np.matmul(np.kron(matrix, matrix).astype(FLOAT32), taps, out=planes[:-1])
    np.abs(taps, out=taps).sum(0, out=planes[-1])
    return result
