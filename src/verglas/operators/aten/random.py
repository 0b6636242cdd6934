"""Random operators. They follow torch's distributions, but not its sequence of numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.options import (
    FORMAT,
    LONG_OPTIONS,
    OPTIONS,
    axis_order,
    chosen_dtype,
    float_limits,
)
from verglas.operators.dtypes import Array, DType
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast

_GENERATOR = np.random.default_rng()
_SOURCE = "Generator? generator=None"
_random = partial(operator, native=False, effect=True)


def generator() -> np.random.Generator:
    """The source of every random number in the process."""
    return _GENERATOR


@_random("manual_seed(int seed) -> ()")
def manual_seed(seed: int) -> None:
    _GENERATOR.bit_generator.state = np.random.PCG64(seed % 2**64).state


def _tensor(values: Any, dtype: DType) -> Tensor:
    return cast(Tensor(np.asarray(values)), dtype)


def _doubles(x: Operand) -> Array:
    return cast(x, dtypes.FLOAT64).numpy()


def _require_inexact(dtype: DType) -> None:
    require(not dtypes.is_integral(dtype), f"this distribution is not implemented for {dtype}")


def _uniform(shape: Sequence[int], dtype: DType, low: float = 0, high: float = 1) -> Tensor:
    _require_inexact(dtype)
    require(low <= high, "uniform_ expects to return a [from, to) range")
    # Draws have no more bits than the dtype, so that rounding never gives 1.
    levels = _greatest_exact(dtype)

    def draw() -> Any:
        return low + (high - low) * (_GENERATOR.integers(levels, size=shape) / levels)

    return _tensor(draw() + 1j * draw() if dtypes.is_complex(dtype) else draw(), dtype)


def _normal(shape: Sequence[int], dtype: DType, mean: Operand = 0, std: Operand = 1) -> Tensor:
    _require_inexact(dtype)
    require((_doubles(std) >= 0).all(), "normal expects std >= 0.0")
    draw: Any = _GENERATOR.standard_normal(shape)
    if dtypes.is_complex(dtype):
        draw = (draw + 1j * _GENERATOR.standard_normal(shape)) / np.sqrt(2)
    return _tensor(_doubles(mean) + _doubles(std) * draw, dtype)


def _greatest_exact(dtype: DType) -> int:
    """The int up to which the dtype holds every one."""
    if dtypes.is_integral(dtype):
        return int(dtypes.extremes(dtype)[1].real)
    return 1 << float_limits(dtype).nmant + 1


def _integers(shape: Sequence[int], dtype: DType, *bounds: Any) -> Tensor:
    low, high = (0, 0, *bounds)[-2:]
    if not bounds or high is None:
        high = 1 + _greatest_exact(dtype)
    require(low < high, f"expected 'from' to be less than 'to', but got {low} and {high}")
    return _tensor(_GENERATOR.integers(low, high, shape), dtype)


def _with_generator(name: str, parameters: str, options: str) -> list[str]:
    sources = ("", "Generator? generator, ")
    return [f"{name}({parameters}, *, {source}{options}) -> Tensor" for source in sources]


def _register_factory(name: str, draw: Callable[..., Tensor], *bounds: str) -> None:
    """Register `name` and `name_like`, which take these int parameters besides the size."""
    count = len(bounds)
    default, options = (dtypes.INT64, LONG_OPTIONS) if bounds else (dtypes.FLOAT32, OPTIONS)

    @_random(*_with_generator(name, ", ".join([*bounds, "int[] size"]), options))
    def sized(*given: Any) -> Tensor:
        return draw(given[count], chosen_dtype(default, *given[-4:]), *given[:count])

    parameters = ", ".join(["Tensor self", *bounds])

    @_random(*_with_generator(f"{name}_like", parameters, f"{OPTIONS}, {FORMAT}"), lays_out=True)
    def like(x: Tensor, *given: Any) -> Tensor:
        drawn = draw(x.shape, chosen_dtype(x.dtype, *given[-5:]), *given[:count])
        return drawn.owned(axis_order(x, given[-1]))


_register_factory("rand", _uniform)
_register_factory("randn", _normal)
_register_factory("randint", _integers, "int high")
_register_factory("randint", _integers, "int low", "int high")


@_random(*_with_generator("randperm", "int n", LONG_OPTIONS))
def randperm(n: int, *options: Any) -> Tensor:
    require(n >= 0, f"n must be non-negative, got {n}")
    return _tensor(_GENERATOR.permutation(n), chosen_dtype(dtypes.INT64, *options[-4:]))


def _bernoulli(shape: Sequence[int], dtype: DType, probability: Operand) -> Tensor:
    chance = np.broadcast_to(_doubles(probability), shape)
    require(((chance >= 0) & (chance <= 1)).all(), "bernoulli expects p to be in [0, 1]")
    return _tensor(_GENERATOR.random(shape) < chance, dtype)


def _exponential(shape: Sequence[int], dtype: DType, rate: float) -> Tensor:
    _require_inexact(dtype)
    require(rate > 0, "exponential_ expects lambda > 0.0")
    return _tensor(_GENERATOR.exponential(1 / rate, shape), dtype)


def _geometric(shape: Sequence[int], dtype: DType, chance: float) -> Tensor:
    require(0 < chance < 1, "geometric_ expects p to be in (0, 1)")
    return _tensor(_GENERATOR.geometric(chance, shape), dtype)


def _cauchy(shape: Sequence[int], dtype: DType, median: float, sigma: float) -> Tensor:
    _require_inexact(dtype)
    require(sigma > 0, "cauchy_ expects sigma > 0.0")
    return _tensor(median + sigma * _GENERATOR.standard_cauchy(shape), dtype)


def _log_normal(shape: Sequence[int], dtype: DType, mean: float, std: float) -> Tensor:
    _require_inexact(dtype)
    require(std > 0, "log_normal_ expects std > 0.0")
    return _tensor(_GENERATOR.lognormal(mean, std, shape), dtype)


def _register_filling(name: str, draw: Callable[..., Tensor], *signatures: str) -> None:
    @_random(*(f"{name}(Tensor(a!) self, {s}*, {_SOURCE}) -> Tensor(a!)" for s in signatures))
    def fill(x: Tensor, *arguments: Any) -> Tensor:
        return x.assign(draw(x.shape, x.dtype, *arguments[:-1]))


_register_filling("uniform_", _uniform, "float from=0., float to=1., ")
_register_filling("normal_", _normal, "float mean=0., float std=1., ")
_register_filling("random_", _integers, "int from, int? to, ", "int to, ", "")
_register_filling("bernoulli_", _bernoulli, "Tensor p, ", "float p=0.5, ")
_register_filling("exponential_", _exponential, "float lambd=1., ")
_register_filling("geometric_", _geometric, "float p, ")
_register_filling("cauchy_", _cauchy, "float median=0., float sigma=1., ")
_register_filling("log_normal_", _log_normal, "float mean=1., float std=2., ")


@_random(
    *(f"bernoulli(Tensor self, {s}*, {_SOURCE}) -> Tensor" for s in ("", "float p, ", "Tensor p, "))
)
def bernoulli(x: Tensor, chance: Operand | None, _: None = None) -> Tensor:
    return _bernoulli(x.shape, x.dtype, x if chance is None else chance)


@_random(
    f"normal(Tensor mean, float std=1., *, {_SOURCE}) -> Tensor",
    f"normal(float mean, Tensor std, *, {_SOURCE}) -> Tensor",
    f"normal(Tensor mean, Tensor std, *, {_SOURCE}) -> Tensor",
)
def normal(mean: Operand, std: Operand, _: None) -> Tensor:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    return _normal(p.broadcast_shapes(*(x.shape for x in tensors)), tensors[0].dtype, mean, std)


@_random(f"normal(float mean, float std, int[] size, *, {_SOURCE}, {OPTIONS}) -> Tensor")
def sized_normal(mean: float, std: float, shape: list[int], _: None, *options: Any) -> Tensor:
    return _normal(shape, chosen_dtype(dtypes.FLOAT32, *options), mean, std)


@_random(
    f"multinomial(Tensor self, int num_samples, bool replacement=False, *, {_SOURCE}) -> Tensor"
)
def multinomial(x: Tensor, count: int, replacement: bool, _: None) -> Tensor:
    require(x.ndim in (1, 2) and count > 0, "expected 1 or 2 dimensions and at least one sample")
    weights = np.atleast_2d(_doubles(x))
    valid = np.isfinite(weights).all() and (weights >= 0).all() and weights.any(-1).all()
    require(valid, "invalid multinomial distribution")
    if replacement:
        chosen = np.array([_GENERATOR.choice(len(w), count, p=w / w.sum()) for w in weights])
    else:
        require(count <= x.shape[-1], "cannot sample more than there are without replacement")
        chosen = np.argsort(_GENERATOR.exponential(size=weights.shape) / weights)[:, :count]
    return _tensor(chosen, dtypes.INT64).reshape((*x.shape[:-1], count))


@_random(f"poisson(Tensor self, {_SOURCE}) -> Tensor")
def poisson(rate: Tensor, _: None) -> Tensor:
    return _tensor(_GENERATOR.poisson(_doubles(rate)), rate.dtype)


@_random(f"binomial(Tensor count, Tensor prob, {_SOURCE}) -> Tensor")
def binomial(count: Tensor, chance: Tensor, _: None) -> Tensor:
    trials = cast(count, dtypes.INT64).numpy()
    return _tensor(_GENERATOR.binomial(trials, _doubles(chance)), count.dtype)


@_random(f"_standard_gamma(Tensor self, {_SOURCE}) -> Tensor")
def standard_gamma(shape: Tensor, _: None) -> Tensor:
    least = float(float_limits(shape.dtype).tiny)
    return _tensor(np.maximum(_GENERATOR.standard_gamma(_doubles(shape)), least), shape.dtype)


@_random(f"_sample_dirichlet(Tensor self, {_SOURCE}) -> Tensor")
def dirichlet(concentration: Tensor, _: None) -> Tensor:
    draws = standard_gamma(cast(concentration, dtypes.FLOAT64), None)
    return cast(draws / draws.reduce("sum", [-1], keep=True), concentration.dtype)
