"""Winograd's F(4x4, 3x3) for int8, in exact integers.

The transformed factors fit in 16 bits. The weights are transformed in each call, so that they stay
bytes. Sums may wrap around, as only the result has to fit.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from verglas.lowering.llvm import narrow, packing, winograd
from verglas.lowering.llvm.dots import narrow_dot, wide_dot
from verglas.lowering.llvm.fields import Field, Sizes, apply, product
from verglas.lowering.llvm.packing import Tile
from verglas.lowering.llvm.products import add_contraction, ceiling, choose_tile
from verglas.lowering.llvm.schedule import Schedule
from verglas.lowering.llvm.winograd import CHANNELS_LAST, PLANES, SIZE, SPAN, Line, weighted
from verglas.operators import primitives as p
from verglas.operators.dtypes import INT8, INT16, INT32, UINT8, Array

_POINTS = 1, 2
_SHIFT, _ODD_FACTOR = 6, 9
"""Without fractions, a result comes out 24 * 24 times too large: these powers of 2 and 3."""
_BAND_BYTES = 768 << 10


def convolution(
    schedule: Schedule, op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> Field | None:
    """None where a direct convolution is needed, or is faster."""
    weights = weight.as_array()
    if weights is None or (x.dtype, weight.dtype) != (UINT8, INT8) or 0 in x.shape:
        return None
    if not (winograd.is_plain(op, weight) and _pays(schedule, weights, shape) and _fits(weights)):
        return None
    (batch, _, *extents), (outputs, inputs) = shape, weights.shape[:2]
    counts = [ceiling(n, SIZE) for n in extents]
    high = [n * SIZE + 2 - low - m for n, low, m in zip(counts, op.low, x.shape[2:], strict=True)]
    if any(n != 0 for n in (*op.low, *high)):
        x = schedule.pad(x, (0, 0, *op.low), (0, 0, *high), Field.full((), 0, UINT8), CHANNELS_LAST)
    elif x.expr not in schedule.staged:
        x = schedule.arranged(x, CHANNELS_LAST)
    result = schedule.allocate((batch, outputs, *(n * SIZE for n in counts)), INT32, CHANNELS_LAST)
    patches = winograd.tiled(x.cast(INT16), counts, SPAN)
    places = winograd.tiled(result, counts, SIZE)
    most = max(_BAND_BYTES // PLANES, 2 * inputs * outputs) // (2 * inputs + 4 * outputs)
    bands = list(winograd.bands(batch, counts[0], counts[1], most))
    dot = wide_dot(schedule.target)
    kernels, tile = _kernels(
        schedule, weights, choose_tile(schedule, dot, product(bands[0][1]), outputs)
    )
    for first, tiles in bands:
        spectra = winograd.planes(PLANES, (*tiles, inputs), INT16)
        products = winograd.planes(PLANES, (*tiles, outputs), INT32)
        source = patches.slice((0, 0, *first, 0), (SPAN, SPAN, *tiles, inputs))
        target = places.slice((0, 0, *first, 0), (SIZE, SIZE, *tiles, outputs))
        evaluate = partial(winograd.evaluate, points=_POINTS)
        schedule.add("map", *winograd.transformed(source, winograd.square(spectra), evaluate))
        left = spectra.narrow(4, 0, inputs // dot.terms, dot.terms).insert(4, (outputs,))
        add_contraction(schedule, products, left, kernels, tile)
        schedule.add("map", *winograd.transformed(winograd.square(products), target, _combine))
    return _unscaled(result.slice((0,) * 4, shape))


def _pays(schedule: Schedule, weights: Array, shape: Sizes) -> bool:
    """By a rough count of cycles. An instruction may take twice as many bytes as 16-bit terms."""
    (outputs, inputs), lanes = weights.shape[:2], schedule.lanes
    if min(inputs, outputs) < 2 * lanes or inputs % 2:
        return False
    pixels = schedule.typical(shape[0] * shape[2] * shape[3])
    tiles = schedule.typical(shape[0] * ceiling(shape[2], SIZE) * ceiling(shape[3], SIZE))
    direct = weights.size * pixels / (2 * narrow_dot(schedule.target).terms)
    multiplying = inputs * outputs * tiles / (2 * wide_dot(schedule.target).terms)
    transforming = tiles * (1.5 * inputs + 3.5 * outputs) + 2.5 * inputs * outputs
    return bool(PLANES * (multiplying + transforming) < 0.9 * direct)


def _fits(weights: Array) -> bool:
    """Whether every result leaves room for the bits that it is shifted by."""
    extremes = (bound(weights, 0).sum((1, 2, 3)) for bound in (np.maximum, np.minimum))
    return all(255 * abs(sums).max() < 1 << 31 - _SHIFT for sums in extremes)


def _kernels(schedule: Schedule, weights: Array, tile: Tile) -> tuple[Field, Tile]:
    """The transformed weights as `[plane, 1, 1, 1, output, word]`, in panels."""
    (outputs, inputs), terms = weights.shape[:2], tile.dot.terms
    by_tap = weights.transpose(2, 3, 0, 1)
    taps = packing.derive(narrow.pack, by_tap, (2, (inputs,)), tile.panel, undo=narrow.unpack)
    source = Field.constant(taps.reshape(3, 3, -1).view(INT8)).cast(INT16)
    kernels = winograd.planes(PLANES, source.shape[2:], INT16)
    schedule.add("map", *winograd.transformed(source, winograd.square(kernels), _spread))
    width = tile.panel.columns
    words = kernels.split(1, (1, 1, 1, outputs, inputs // terms), (0, 0, 0, terms, width * terms))
    return words, tile._replace(panel_stride=width * inputs)


def _spread(taps: Line) -> Line:
    """The weights' transform times 24, but for the last point, which would overflow, times 12."""
    first, middle, last = taps
    results = [weighted([6], [first])]
    for point, scale in zip(_POINTS, (-4, 1), strict=True):
        even = weighted([scale, scale * point**2], [first, last])
        odd = weighted([scale * point], [middle])
        results += [apply(function, even, odd) for function in ("add", "sub")]
    return [*results, weighted([12], [last])]


def _combine(line: Line) -> Line:
    return winograd.combine([*line[:-1], weighted([2], line[-1:])], _POINTS)


def _unscaled(x: Field) -> Field:
    """Modulo a power of 2, dividing by an odd number is multiplying by its inverse."""
    inverse = np.uint32(pow(_ODD_FACTOR, -1, 1 << 32)).view(INT32)
    whole = apply("mul", x, Field.full(x.shape, inverse, INT32))
    return apply("shr", whole, Field.full(x.shape, _SHIFT, INT32))
