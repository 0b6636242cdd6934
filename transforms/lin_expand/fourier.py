"""Fourier transforms as matrix products.

A length with small factors takes one product for each (Cooley-Tukey). Any other, and one that
varies, becomes a convolution of a length that has them (Bluestein).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from verglas.dialects import lin
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT64, INT64, DType
from verglas.operators.tensor import (
    Operand,
    Tensor,
    apply,
    cast,
    concat,
    elementwise,
    iota,
    pad,
    where,
)
from verglas.transforms.lin_expand.building import Builder, Expansion, merged
from verglas.transforms.lin_expand.complex_numbers import Pair

_LARGEST_FACTOR = 128
_LONGEST_SHORT = 1024
"""Up to this length, the second of two products has a matrix for each result of the first."""


class Wanted(NamedTuple):
    sign: int
    """Of the exponent."""
    scale: Operand
    bins: Any
    """How many of the first results."""
    parts: int
    """1 for only the real part, or 2."""


def _roots(turns: Tensor, length: Any, sign: int, dtype: DType, scale: Operand = 1) -> Pair:
    """`scale * exp(sign 2 pi i turns / length)`, which is exact at each quarter of the circle."""
    whole = cast(length, FLOAT64)
    quarters = cast(turns, FLOAT64) * 4
    nearest = elementwise("round", quarters / whole)
    angle = (quarters - nearest * whole) * (math.pi / 2 / whole)
    quadrant, cos, sin = cast(nearest, INT64), elementwise("cos", angle), elementwise("sin", angle)
    is_odd = (quadrant & 1) != 0
    real = where(is_odd, -sin, cos) * scale
    imag = where(is_odd, cos, sin) * scale * sign
    return Pair(real, imag).each(lambda x: cast(where((quadrant & 2) != 0, -x, x), dtype))


def _matrix(roots: Pair, taken: int, given: int) -> Tensor:
    """Roots `[..., j, k]` as real factors `[..., part of the input, j, part of the result, k]`."""
    rows = [roots, Pair(-roots.imag, roots.real)][:taken]
    return concat([row.stacked(-2).narrow(-2, 0, given).unsqueeze(-4) for row in rows], -4)


def _flat(matrix: Tensor) -> Tensor:
    rank = matrix.ndim
    return merged(merged(matrix, rank - 2, rank), rank - 4, rank - 2)


def _split(x: Tensor, axis: int) -> Pair:
    return Pair(x.select(axis, 0), x.select(axis, 1))


def _padded(x: Tensor, length: Any) -> Tensor:
    return pad(x, [0], [length - x.shape[-1]])


def _pass(x: Tensor, factor: Any, rest: Any, wanted: Wanted) -> Tensor:
    """`[row, part, j * rest]` to `[row, rest, part, k]`, by a transform of `j` alone."""
    rows, parts, size = x.shape
    taken = -(-size // rest) if isinstance(size, int) and isinstance(rest, int) else factor
    turns = iota(taken, 0, 2) * iota(wanted.bins, 1, 2)
    roots = _roots(turns, factor, wanted.sign, x.dtype, wanted.scale)
    terms = _padded(x, taken * rest).reshape((rows, parts * taken, rest)).transpose()
    sums = terms @ _flat(_matrix(roots, parts, wanted.parts))
    return sums.reshape((rows, rest, wanted.parts, wanted.bins))


def _second_pass(halfway: Tensor, bins: Tensor, length: int, wanted: Wanted) -> Tensor:
    """`[row, j, part, k]` to `[k, row, part, i]`, which is the bin `bins[k, i]`. A negative number
    stands for the conjugate of that bin."""
    (rows, second, _, first), count = halfway.shape, bins.shape[1]
    turns = iota(second, 1, 3) * bins.unsqueeze(1)
    roots = _roots(turns, length, wanted.sign, halfway.dtype, wanted.scale)
    is_negated = (iota(wanted.parts, 0, 2) == 1) & (bins < 0).reshape((first, 1, 1, 1, count))
    matrices = _matrix(roots, 2, wanted.parts).transpose(1, 2)
    sums = merged(halfway, 1, 3).permute((2, 0, 1)) @ _flat(where(is_negated, -matrices, matrices))
    return sums.reshape((first, rows, wanted.parts, count))


def _short(x: Tensor, first: int, second: int, wanted: Wanted) -> Tensor:
    halfway = _pass(x, first, second, Wanted(wanted.sign, 1, first, 2))
    bins = iota(first, 0, 2) + iota(-(-wanted.bins // first), 1, 2) * first
    sums = _second_pass(halfway, bins, first * second, wanted)
    return merged(sums.permute((1, 2, 3, 0)), 2, 4).narrow(2, 0, wanted.bins)


def _short_of_reals(x: Tensor, first: int, second: int, wanted: Wanted) -> Tensor:
    """Bin `-k` is the conjugate of bin `k`, so half of the first pass gives all of them."""
    half = first // 2 + 1
    halfway = _pass(x, first, second, Wanted(wanted.sign, 1, half, 2))
    bins = iota(half, 0, 2) + (iota(second, 1, 2) - second // 2) * first
    sums = _second_pass(halfway, bins, first * second, wanted)
    places = np.unique(abs(bins.numpy()), return_index=True)[1]
    indices = [Tensor(index) for index in np.divmod(places, second)]
    return apply(p.Gather(), sums.permute((0, 3, 1, 2)), *indices).permute((1, 2, 0))


def _short_factors(length: int, taken: int, wanted: Wanted) -> tuple[int, int] | None:
    """The two that take the fewest products of vectors, if that is fewer than one pass takes."""

    def vectors(columns: int) -> int:
        return -(-columns // 16)

    def cost(pair: tuple[int, int]) -> float:
        first, second = pair
        kept = first // 2 + 1 if taken == 1 else first
        columns = wanted.parts * (second if taken == 1 else -(-wanted.bins // first))
        return taken * length * vectors(2 * kept) + kept * 2 * second * vectors(columns) + length

    pairs = [(n, length // n) for n in range(2, _LARGEST_FACTOR + 1) if not length % n]
    best = min((x for x in pairs if 1 < x[1] <= _LARGEST_FACTOR), key=cost, default=None)
    direct = taken * length * vectors(wanted.parts * wanted.bins)
    return best if best and cost(best) < direct else None


def _cooley_tukey(x: Tensor, factors: Sequence[Any], wanted: Wanted) -> Tensor:
    """Of `[row, part, element]`. Elements that are missing at the end are zero."""
    rows, length, done = x.shape[0], math.prod(factors), 1
    if isinstance(length, int) and length <= _LONGEST_SHORT:
        if pair := _short_factors(length, x.shape[1], wanted):
            return (_short_of_reals if x.shape[1] == 1 else _short)(x, *pair, wanted)
        factors = [length] if length <= _LARGEST_FACTOR else factors
    if len(factors) == 1:
        return _pass(x, length, 1, wanted).select(1, 0)
    for position, factor in enumerate(factors[:-1], 1):
        left = math.prod(factors[position:])
        sums = _pass(x, factor, left * done, Wanted(wanted.sign, 1, factor, 2))
        turns = iota(left, 0, 3) * iota(factor, 2, 3)
        twiddles = _roots(turns, left * factor, wanted.sign, x.dtype)
        turned = _split(sums.reshape((rows, left, done, 2, factor)), 3).times(twiddles)
        x, done = merged(turned.stacked(1), 2, 5), done * factor
    sums = _pass(x, factors[-1], done, wanted._replace(bins=factors[-1]))
    digits = sums.reshape((rows, *factors[:-1], wanted.parts, factors[-1]))
    last = len(factors)
    ordered = digits.permute((0, last, last + 1, *range(last - 1, 0, -1)))
    return merged(ordered, 2, ordered.ndim).narrow(2, 0, wanted.bins)


def _cost(factors: Sequence[int]) -> float:
    """Per element, in products of a vector of 16 lanes. A pass goes through memory too."""
    return sum(-(-factor // 8) * 8 + 12 for factor in factors) + max(factors) / 1000


def _factors(length: int) -> list[int] | None:
    """The cheapest way to cut a length into small factors, if it has one."""
    best: dict[int, list[int]] = {1: []}
    small = [n for n in range(2, _LARGEST_FACTOR + 1) if not length % n]
    lower = [n for n in range(1, math.isqrt(length) + 1) if not length % n]
    for divisor in sorted({*lower, *(length // n for n in lower)}):
        ways = [[*best[divisor // n], n] for n in small if not divisor % n and divisor // n in best]
        if ways:
            best[divisor] = min(ways, key=_cost)
    return (sorted(best[length]) or [1]) if length in best else None


def _factors_beyond(builder: Builder, least: Any) -> Sequence[Any]:
    """Of some length that is no smaller."""
    if isinstance(least, int):
        return next(filter(None, map(_factors, count(-(-least // 256) * 256, 256))))
    root = elementwise("pow", cast(least, FLOAT64) / 16, 1 / 3)
    side = builder.size(cast(root * (1 + 1e-12), INT64) + 1)
    return 16, side, side, side


def _bluestein(builder: Builder, x: Tensor, length: Any, wanted: Wanted) -> Tensor:
    """With `jk = (j^2 + k^2 - (k - j)^2) / 2`, the transform is a convolution with a chirp."""
    (_, parts, size), dtype = x.shape, x.dtype
    factors = _factors_beyond(builder, size + wanted.bins - 1)
    total = math.prod(factors)

    def chirp(positions: Tensor, sign: int, dtype: DType, scale: Operand = 1) -> Pair:
        turns = elementwise("rem", positions * positions, 2 * length)
        return _roots(turns, 2 * length, sign, dtype, scale)

    def transformed(z: Pair, sign: int, bins: Any) -> Pair:
        return _split(_cooley_tukey(z.stacked(1), factors, Wanted(sign, 1, bins, 2)), 1)

    places = iota(total, 1, 2)
    lags = where(places < wanted.bins, places, total - places)
    exact = FLOAT64 if isinstance(total, int) else dtype
    response = transformed(chirp(lags, -wanted.sign, exact), -1, total)
    weights = chirp(iota(size), wanted.sign, dtype)
    signal = _split(x, 1).times(weights) if parts == 2 else weights.each(x.select(1, 0).__mul__)
    product = transformed(signal, -1, total).times(response.each(lambda part: cast(part, dtype)))
    last = chirp(iota(wanted.bins), wanted.sign, dtype, wanted.scale / cast(total, FLOAT64))
    return transformed(product, 1, wanted.bins).times(last).stacked(1).narrow(1, 0, wanted.parts)


def _terms(x: Tensor, kind: str, length: Any) -> Tensor:
    """As `[row, part, element]`."""
    if kind == "rfft":
        return merged(x, 0, x.ndim - 1).unsqueeze(1)
    z = Pair.of(x).each(lambda part: merged(part, 0, x.ndim - 1))
    if kind == "irfft":  # a bin stands for its mirror image too, unless it is that itself
        doubled = iota(x.shape[-1]) * 2
        is_own_image = (doubled == 0) | (doubled == length)
        z = Pair(where(is_own_image, z.real, z.real * 2), where(is_own_image, 0, z.imag * 2))
    return z.stacked(1)


class ExpandFourier(Expansion):
    def applies(self, op: lin.PrimitiveOp) -> bool:
        return op.PRIMITIVE is p.Fourier

    def expand(self, builder: Builder, primitive: p.Fourier, *operands: Tensor) -> Tensor:
        kind, length, shape = primitive.kind, primitive.length, primitive.infer(*operands).shape
        is_inverse, whole = kind.startswith("i"), cast(length, FLOAT64)
        scale: Operand = 1 / whole if (primitive.norm == "backward") == is_inverse else 1
        if primitive.norm == "ortho":
            scale = 1 / elementwise("sqrt", whole)
        wanted = Wanted(1 if is_inverse else -1, scale, shape[-1], 1 if kind == "irfft" else 2)
        x = _terms(operands[0], kind, length)
        if isinstance(length, int) and (factors := _factors(length)):
            result = _cooley_tukey(x, factors, wanted)
        else:
            result = _bluestein(builder, x, length, wanted)
        if kind == "irfft":
            return result.reshape(shape)
        return apply(p.FromParts(), result.transpose().reshape((*shape, 2)))
