"""Fills tensors with random numbers, using a generator's bits exactly as torch does on the CPU."""

from __future__ import annotations

import math

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.options import float_limits
from verglas.operators.dtypes import Array, DType
from verglas.operators.generators import Generator, box_muller
from verglas.operators.layout import preserved_order
from verglas.operators.tensor import Tensor, cast

_BLOCK = 16
"""A contiguous tensor of at least this size gets its normal numbers a block at a time."""


def _in_memory_order(x: Tensor, like: Tensor) -> Tensor:
    order = preserved_order(like)
    return x if order is None else x.permute(order)


def _fill(x: Tensor, values: Array) -> Tensor:
    ordered = _in_memory_order(x, x)
    ordered.assign(Tensor(values.reshape(ordered.shape)))
    return x


def _as_real(x: Tensor) -> Tensor:
    """A complex tensor as its pairs of parts."""
    array = x.numpy()
    return Tensor(array[..., None].view(array.real.dtype)) if dtypes.is_complex(x.dtype) else x


def _require_floating(dtype: DType) -> None:
    require(dtypes.is_floating(dtype), f"this distribution is not implemented for {dtype}")


def _working_dtype(dtype: DType) -> DType:
    _require_floating(dtype)
    return dtypes.FLOAT64 if dtype == dtypes.FLOAT64 else dtypes.FLOAT32


def _rounded(values: Array | float, dtype: DType) -> Array:
    return cast(Tensor(np.asarray(values)), dtype).numpy()


def uniform(x: Tensor, source: Generator, low: float = 0.0, high: float = 1.0) -> Tensor:
    real = _as_real(x)
    working, most = _working_dtype(real.dtype), float(float_limits(real.dtype).max)
    require(low <= high, "uniform_ expects to return a [from, to) range")
    require(max(-low, high, high - low) <= most, f"the range is out of bounds for {real.dtype}")
    start, stop = np.array([low, high], working)
    exact = source.uniform(real.size, working).astype(dtypes.FLOAT64) * (stop - start) + start
    values = _rounded(exact.astype(working), real.dtype)
    values[values == _rounded(high, real.dtype)] = _rounded(low, real.dtype)
    _fill(real, values)
    return x


def normal(x: Tensor, source: Generator, mean: float = 0.0, std: float = 1.0) -> Tensor:
    require(std >= 0, f"normal expects std >= 0.0, but found std {std}")
    real = _as_real(x)
    working = _working_dtype(real.dtype)
    is_blocked = real.size >= _BLOCK and real.is_contiguous
    values = _normal_blocks(source, real) if is_blocked else source.normal(real.size)
    values = values * (std if real is x else std / math.sqrt(2)) + mean
    _fill(real, values.astype(working))
    return x


def _normal_blocks(source: Generator, x: Tensor) -> Array:
    working = _working_dtype(x.dtype)

    def blocks(count: int) -> Array:
        halves = source.uniform(count, working).reshape(-1, 2, _BLOCK // 2)
        return np.stack(box_muller(halves[:, 0], halves[:, 1]), 1).reshape(-1)

    rest = x.size % _BLOCK
    values = blocks(x.size - rest)
    if not rest:
        return values
    if x.dtype == working:
        source.uniform(rest, working)  # torch draws these, and then redoes its last block
    return np.concatenate([values[: x.size - _BLOCK], blocks(_BLOCK)])


def _greatest_exact(dtype: DType) -> int:
    """The int up to which the dtype holds every one."""
    if dtypes.is_integral(dtype):
        return int(dtypes.extremes(dtype)[1].real)
    return 1 << float_limits(dtype).nmant + 1


def _inwards(bound: int, step: int, dtype: DType) -> int:
    """A bound of a range, moved if the int next to it would round to a float beyond it."""
    rounded = int(_rounded(np.array(bound + step), dtype))
    if (rounded - bound) * step > 0 or (rounded == bound and step > 0):
        return bound
    spacing = 1 << abs(bound + step).bit_length() - 1 - float_limits(dtype).nmant
    return rounded + step * spacing


def any_integers(x: Tensor, source: Generator) -> Tensor:
    """From 0 up to what the dtype holds exactly."""
    require(not dtypes.is_complex(x.dtype), f"random_ is not implemented for {x.dtype}")
    words = source.words(x.size, wide=x.dtype.itemsize == 8)
    return _fill(x, (words % (_greatest_exact(x.dtype) + 1)).view(dtypes.INT64))


def integers(x: Tensor, source: Generator, low: int, high: int | None) -> Tensor:
    require(not dtypes.is_complex(x.dtype), f"random_ is not implemented for {x.dtype}")
    if (low, high) == (-(2**63), None):
        holds_them = x.dtype == dtypes.INT64 or (x.dtype.kind in "fV" and x.dtype != dtypes.FLOAT16)
        require(holds_them, f"the range is out of bounds for {x.dtype}")
        return _fill(x, source.words(x.size, wide=True).view(dtypes.INT64))
    stop = _greatest_exact(x.dtype) + 1 if high is None else high
    if dtypes.is_floating(x.dtype):
        most = float(float_limits(x.dtype).max)
        require(max(-low, stop - 1) <= most, f"the range is out of bounds for {x.dtype}")
        low, stop = _inwards(low, 1, x.dtype), stop if high is None else _inwards(high, -1, x.dtype)
    else:
        least, most = (int(end.real) for end in dtypes.extremes(x.dtype))
        require(least <= low and stop - 1 <= most, f"the range is out of bounds for {x.dtype}")
    require(low < stop, f"expected 'from' to be less than 'to', but got {low} and {stop}")
    words = source.words(x.size, wide=stop - low >= 2**28)
    return _fill(x, (words % (stop - low)).view(dtypes.INT64) + low)


def permutation(x: Tensor, source: Generator) -> Tensor:
    count = x.size
    is_exact = dtypes.is_integral(x.dtype) or count - 1 <= _greatest_exact(x.dtype)
    require(is_exact, f"n is too large for a permutation in {x.dtype}")
    # From here on torch shuffles in another way.
    if source.state is None or count >= (2**32 - 1) // 20:
        return _fill(x, source.unseeded(f"randperm({count})").permutation(count))
    left = np.arange(count, 1, -1, dtype=np.uint64)
    order = list(range(count))
    for i, ahead in enumerate((source.words(len(left)) % left).tolist()):
        order[i], order[i + ahead] = order[i + ahead], order[i]
    return _fill(x, np.array(order, dtypes.INT64))


def bernoulli(x: Tensor, source: Generator, chance: Tensor | float) -> Tensor:
    if isinstance(chance, Tensor):
        working = _working_dtype(chance.dtype)
        chances = _in_memory_order(cast(chance, working).expand(x.shape), x).numpy().reshape(-1)
    else:
        working, chances = dtypes.FLOAT64, np.array(chance)
    require(((chances >= 0) & (chances <= 1)).all(), "bernoulli expects p to be in [0, 1]")
    return _fill(x, source.uniform(x.size, working) < chances)


def exponential(x: Tensor, source: Generator, rate: float = 1.0) -> Tensor:
    _require_floating(x.dtype)
    require(rate > 0, "exponential_ expects lambda > 0.0")
    return _fill(x, -1 / rate * np.log1p(-source.uniform(x.size)))


def geometric(x: Tensor, source: Generator, chance: float) -> Tensor:
    require(0 < chance < 1, "geometric_ expects p to be in (0, 1)")
    return _fill(x, np.ceil(np.log(source.uniform(x.size)) / math.log1p(-chance)))


def cauchy(x: Tensor, source: Generator, median: float, sigma: float) -> Tensor:
    _require_floating(x.dtype)
    require(sigma > 0, "cauchy_ expects sigma > 0.0")
    return _fill(x, median + sigma * np.tan(np.pi * (source.uniform(x.size) - 0.5)))


def log_normal(x: Tensor, source: Generator, mean: float, std: float) -> Tensor:
    _require_floating(x.dtype)
    require(std > 0, "log_normal_ expects std > 0.0")
    return _fill(x, np.exp(source.normal(x.size) * std + mean))


def categories(weights: Tensor, source: Generator, count: int, replacement: bool) -> Array:
    """For each row of weights, `count` indices."""
    _require_floating(weights.dtype)
    given = cast(weights, dtypes.FLOAT64).numpy()
    valid = np.isfinite(given).all() and (given >= 0).all() and given.any(-1).all()
    require(valid, "invalid multinomial distribution")
    if count == 1 or not replacement:
        require(count <= given.shape[-1], "cannot sample more than there are without replacement")
        race = weights / exponential(weights.copy(preserved_order(weights)), source)
        order = np.argsort(-cast(race, dtypes.FLOAT64).numpy(), kind="stable")
        return order[:, :count]
    if weights.dtype in dtypes.HALVES:
        source.unseeded(f"multinomial of {weights.dtype} with replacement")
    sums = np.cumsum(given.astype(_working_dtype(weights.dtype)), -1)
    draws = source.uniform(len(sums) * count).reshape(-1, count)
    found = [np.searchsorted(row / row[-1], at) for row, at in zip(sums, draws, strict=True)]
    return np.array(found, dtypes.INT64)
