"""Fills tensors with random numbers, using a generator's bits exactly as torch does on the CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.complex_numbers import view_as_real
from verglas.operators.aten.numerics import checked, exp, log, log1p
from verglas.operators.aten.options import float_limits
from verglas.operators.dtypes import FLOAT64, INT64, DType, wrap
from verglas.operators.generators import Generator, box_muller
from verglas.operators.layout import preserved_order
from verglas.operators.symbolic import choose, known
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, floating, full, where

_BLOCK = 16
"""A contiguous tensor of at least this size gets its normal numbers a block at a time."""


def _in_memory_order(x: Tensor, like: Tensor) -> Tensor:
    order = preserved_order(like)
    return x if order is None else x.permute(order)


def empty(shape: Sequence[int], dtype: DType, order: p.Shape | None = None) -> Tensor:
    return full(shape, 0, dtype).copy(order)


def _fill(x: Tensor, values: Tensor) -> Tensor:
    ordered = _in_memory_order(x, x)
    ordered.assign(values.reshape(ordered.shape))
    return x


def _as_real(x: Tensor) -> Tensor:
    return view_as_real(x) if dtypes.is_complex(x.dtype) else x


def _require_floating(dtype: DType) -> None:
    require(dtypes.is_floating(dtype), f"this distribution is not implemented for {dtype}")


def _working_dtype(dtype: DType) -> DType:
    _require_floating(dtype)
    return dtypes.FLOAT64 if dtype == dtypes.FLOAT64 else dtypes.FLOAT32


def uniform(x: Tensor, source: Generator, low: float = 0.0, high: float = 1.0) -> Tensor:
    real = _as_real(x)
    working, most = _working_dtype(real.dtype), float(float_limits(real.dtype).max)
    require(low <= high, "uniform_ expects to return a [from, to) range")
    require(max(-low, high, high - low) <= most, f"the range is out of bounds for {real.dtype}")
    start, stop = np.array([low, high], working)
    values = source.uniform(real.size, working)
    if (low, high) != (0, 1):
        values = cast(cast(values, FLOAT64) * float(stop - start) + float(start), working)
    values = cast(values, real.dtype)
    values = where(values == cast(high, real.dtype), cast(low, real.dtype), values)
    _fill(real, values)
    return x


def normal(x: Tensor, source: Generator, mean: float = 0.0, std: float = 1.0) -> Tensor:
    require(std >= 0, f"normal expects std >= 0.0, but found std {std}")
    real = _as_real(x)
    working = _working_dtype(real.dtype)
    is_blocked = real.is_contiguous and real.size >= _BLOCK
    values = _normal_blocks(source, real) if is_blocked else source.normal(real.size)
    values = values * (std if real is x else std / math.sqrt(2)) + mean
    _fill(real, cast(values, working))
    return x


def _normal_blocks(source: Generator, x: Tensor) -> Tensor:
    working, count = _working_dtype(x.dtype), x.size // _BLOCK

    def blocks(start: int, count: int) -> Tensor:
        halves = drawn.narrow(0, start, count * _BLOCK).reshape((count, 2, _BLOCK // 2))
        return box_muller(halves.select(1, 0), halves.select(1, 1)).reshape((count * _BLOCK,))

    # Where the blocks do not come out even, torch draws the last one anew.
    again = (x.size if x.dtype == working else count * _BLOCK) + _BLOCK
    is_even = x.size == count * _BLOCK
    drawn = source.uniform(total := choose(is_even, x.size, again), working)
    if known(is_even):
        return blocks(0, count)
    return concat([blocks(0, count).narrow(0, 0, x.size - _BLOCK), blocks(total - _BLOCK, 1)], 0)


def _modulo(words: Tensor, divisor: int, wide: bool) -> Tensor:
    """With both taken as unsigned."""
    if not wide:
        return elementwise("rem", words, divisor)
    if not known(divisor >= 2**63):
        halved = elementwise("shr", words, 1) & (2**63 - 1)
        words = elementwise("rem", halved, divisor) * 2 + (words & 1)
    is_below = (words ^ -(2**63)) < (cast(wrap(divisor), INT64) ^ -(2**63))
    return where(is_below, words, words - wrap(divisor))


def _greatest_exact(dtype: DType) -> int:
    """The int up to which the dtype holds every one."""
    if dtypes.is_integral(dtype):
        return int(dtypes.extremes(dtype)[1].real)
    return 1 << float_limits(dtype).nmant + 1


def _inwards(bound: int, step: int, dtype: DType) -> int:
    """A bound of a range, moved if the int next to it would round to a float beyond it."""
    rounded = int(cast(bound + step, dtype).item())
    if (rounded - bound) * step > 0 or (rounded == bound and step > 0):
        return bound
    spacing = 1 << abs(bound + step).bit_length() - 1 - float_limits(dtype).nmant
    return rounded + step * spacing


def any_integers(x: Tensor, source: Generator) -> Tensor:
    """From 0 up to what the dtype holds exactly."""
    require(not dtypes.is_complex(x.dtype), f"random_ is not implemented for {x.dtype}")
    wide = x.dtype.itemsize == 8
    return _fill(x, _modulo(source.words(x.size, wide), _greatest_exact(x.dtype) + 1, wide))


def integers(x: Tensor, source: Generator, low: int, high: int | None) -> Tensor:
    require(not dtypes.is_complex(x.dtype), f"random_ is not implemented for {x.dtype}")
    if high is None and low == -(2**63):
        holds_them = x.dtype == dtypes.INT64 or (x.dtype.kind in "fV" and x.dtype != dtypes.FLOAT16)
        require(holds_them, f"the range is out of bounds for {x.dtype}")
        return _fill(x, source.words(x.size, wide=True))
    stop = _greatest_exact(x.dtype) + 1 if high is None else high
    if dtypes.is_floating(x.dtype):
        low, stop, most = int(low), int(stop), float(float_limits(x.dtype).max)
        require(max(-low, stop - 1) <= most, f"the range is out of bounds for {x.dtype}")
        low, stop = _inwards(low, 1, x.dtype), stop if high is None else _inwards(stop, -1, x.dtype)
    else:
        least, most = (int(end.real) for end in dtypes.extremes(x.dtype))
        require(least <= low and stop - 1 <= most, f"the range is out of bounds for {x.dtype}")
    require(low < stop, f"expected 'from' to be less than 'to', but got {low} and {stop}")
    wide = bool(stop - low >= 2**28)
    return _fill(x, _modulo(source.words(x.size, wide), stop - low, wide) + low)


def permutation(x: Tensor, source: Generator) -> Tensor:
    count = x.size
    is_exact = dtypes.is_integral(x.dtype) or count - 1 <= _greatest_exact(x.dtype)
    require(is_exact, f"n is too large for a permutation in {x.dtype}")
    # From here on torch shuffles in another way.
    if not source.is_seeded or count >= (2**32 - 1) // 20:
        return _fill(x, Tensor(source.unseeded(f"randperm({count})").permutation(count)))
    left = np.arange(count, 1, -1)
    order = list(range(count))
    for i, ahead in enumerate((source.words(len(left)).numpy() % left).tolist()):
        order[i], order[i + ahead] = order[i + ahead], order[i]
    return _fill(x, Tensor(np.array(order, INT64)))


def bernoulli(x: Tensor, source: Generator, chance: Tensor | float) -> Tensor:
    message = "bernoulli expects p to be in [0, 1]"
    if not isinstance(chance, Tensor):
        require(0 <= chance <= 1, message)
        return _fill(x, source.uniform(x.size) < chance)
    working = _working_dtype(chance.dtype)
    chances = _in_memory_order(cast(chance, working).expand(x.shape), x)
    chances = checked(chances, (chances >= 0) & (chances <= 1), message)
    return _fill(x, source.uniform(x.size, working).reshape(chances.shape) < chances)


def exponential(x: Tensor, source: Generator, rate: float = 1.0) -> Tensor:
    _require_floating(x.dtype)
    require(rate > 0, "exponential_ expects lambda > 0.0")
    return _fill(x, log1p(-source.uniform(x.size)) * (-1 / rate))


def geometric(x: Tensor, source: Generator, chance: float) -> Tensor:
    require(0 < chance < 1, "geometric_ expects p to be in (0, 1)")
    return _fill(x, floating("ceil", log(source.uniform(x.size)) / math.log1p(-chance)))


def cauchy(x: Tensor, source: Generator, median: float, sigma: float) -> Tensor:
    _require_floating(x.dtype)
    require(sigma > 0, "cauchy_ expects sigma > 0.0")
    return _fill(x, median + sigma * floating("tan", math.pi * (source.uniform(x.size) - 0.5)))


def log_normal(x: Tensor, source: Generator, mean: float, std: float) -> Tensor:
    _require_floating(x.dtype)
    require(std > 0, "log_normal_ expects std > 0.0")
    return _fill(x, exp(source.normal(x.size) * std + mean))


def categories(weights: Tensor, source: Generator, count: int, replacement: bool) -> Tensor:
    """For each row of weights, `count` indices."""
    _require_floating(weights.dtype)
    are_weights = ((weights >= 0) & (weights < math.inf)).reduce("min", [1])
    is_valid = are_weights & (weights > 0).reduce("max", [1])
    order = preserved_order(weights)
    weights = checked(weights, is_valid, "invalid multinomial distribution")
    if not replacement or count == 1:
        require(count <= weights.shape[1], "cannot sample more than there are without replacement")
        times = exponential(empty(weights.shape, weights.dtype, order), source)
        race = cast(weights / times, _working_dtype(weights.dtype))
        return apply(p.Argsort(1), -race).narrow(1, 0, count)
    sums = np.cumsum(cast(weights, _working_dtype(weights.dtype)).numpy(), -1)
    if weights.dtype in dtypes.HALVES:
        source.unseeded(f"multinomial of {weights.dtype} with replacement")
    draws = source.uniform(len(sums) * count).numpy().reshape(-1, count)
    found = [np.searchsorted(row / row[-1], at) for row, at in zip(sums, draws, strict=True)]
    return Tensor(np.array(found, INT64))
