"""Winograd's F(4x4, 3x3): convolution by interpolation, with up to 4 times fewer products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from verglas.lowering.llvm import winograd_repair
from verglas.lowering.llvm.fields import Access, Buffer, Field, Sizes, apply, dense_strides, product
from verglas.lowering.llvm.products import ceiling, choose_tile, packed
from verglas.lowering.llvm.registers import CACHE_LINE
from verglas.lowering.llvm.schedule import Schedule
from verglas.lowering.llvm.winograd_products import DOT, POINTS, add_products
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, Array, DType
from verglas.operators.sizes import Size

SIZE, SPAN = 4, 6
PLANES = SPAN * SPAN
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
    if not (_pays(schedule, weights, shape) and winograd_repair.suits(weights)):
        return None
    counts = [ceiling(n, SIZE) for n in extents]
    high = [n * SIZE + 2 - low - m for n, low, m in zip(counts, op.low, x.shape[2:], strict=True)]
    x = schedule.pad(x, (0, 0, *op.low), (0, 0, *high), Field.full((), 0, FLOAT32), CHANNELS_LAST)

    result = schedule.allocate(
        (batch, outputs, *(n * SIZE for n in counts)), FLOAT32, CHANNELS_LAST
    )
    patches, places = tiled(x, counts, SPAN), tiled(result, counts, SIZE)
    # A band must also be worth another pass over the weights.
    most = max(_BAND_ELEMENTS // PLANES, 2 * inputs * outputs) // (inputs + outputs)
    parts = list(bands(batch, counts[0], counts[1], most))
    tile = choose_tile(schedule, DOT, product(parts[0][1]), outputs, panels=1)
    # With the axes of a direct convolution, so that other versions share the packed copy.
    filters, tile = packed(schedule, weight.permute(CHANNELS_LAST).insert(0, (1,) * 4), 3, tile)
    filters = filters.permute(range(4, 8))
    for first, tiles in parts:
        spectra, products = (planes(PLANES + 1, (*tiles, n), FLOAT32) for n in (inputs, outputs))
        source = patches.slice((0, 0, *first, 0), (SPAN, SPAN, *tiles, inputs))
        target = places.slice((0, 0, *first, 0), (SIZE, SIZE, *tiles, outputs))
        remaining = tuple(n - start * SIZE for n, start in zip(extents, first[1:], strict=True))
        schedule.add(
            "map",
            *transformed(source, square(spectra), partial(evaluate, points=POINTS)),
            apply("store", _margins(spectra), winograd_repair.margin(source, remaining)),
        )
        add_products(schedule, products, spectra, filters, tile)
        along = partial(combine, points=POINTS, scales=_scales(POINTS))
        schedule.add("map", *transformed(square(products), target, along))
        winograd_repair.add_repair(schedule, _margins(products), source, filters, target, tile)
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


def _pays(schedule: Schedule, weights: Array, shape: Sizes) -> bool:
    """By a rough count of cycles."""
    outputs, inputs = weights.shape[:2]
    if min(inputs, outputs) < schedule.lanes:
        return False
    pixels = schedule.typical(shape[0] * shape[2] * shape[3])
    tiles = schedule.typical(shape[0] * ceiling(shape[2], SIZE) * ceiling(shape[3], SIZE))
    multiplying = inputs * outputs * tiles / 2
    transforming = 6 * tiles * (inputs + outputs) + 2 * inputs * outputs
    return bool(PLANES * (multiplying + transforming) < weights.size * pixels / 2)


def planes(count: int, shape: Sizes, dtype: DType) -> Field:
    """A buffer of `[count, *shape]`, whose planes do not compete for the same cache sets."""
    plane = product(shape) + CACHE_LINE // dtype.itemsize
    access = Access(Buffer(dtype, count * plane), 0, (plane, *dense_strides(shape)))
    return Field((count, *shape), access)


def square(planes: Field) -> Field:
    return planes.narrow(0, 0, PLANES).split(0, (SPAN, SPAN))


def _margins(planes: Field) -> Field:
    """The last plane."""
    return planes.narrow(0, planes.shape[0] - 1, 1).permute(range(1, planes.rank))


def tiled(image: Field, counts: Sequence[Size], span: int) -> Field:
    """`[span, span, batch, *counts, channel]`."""
    for axis in (3, 2):
        image = image.split(axis, (counts[axis - 2], span), (SIZE, 1))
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


def _scales(points: Sequence[float]) -> list[float]:
    """What interpolation weighs 0 and each point by. The filters' transform leaves that out."""
    roots = _signed(points)
    return [1 / math.prod(x - other for other in roots if other != x) for x in (0, *points)]


def combine(line: Line, points: Sequence[float], scales: Sequence[float] = (1, 1, 1)) -> Line:
    """The output transform: result i weighs each point by its i-th power."""
    first, *middle, last = line
    pairs = list(zip(middle[::2], middle[1::2], strict=True))
    halves = [[apply(function, *pair) for pair in pairs] for function in ("add", "sub")]
    results = []
    for i in range(SIZE):
        factors = [scale * x**i for scale, x in zip(scales, (0, *points), strict=True)]
        results.append(weighted([*factors, i == SIZE - 1], [first, *halves[i % 2], last]))
    return results
