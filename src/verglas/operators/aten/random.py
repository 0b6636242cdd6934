"""Random operators. With a seeded generator they give torch's numbers, or refuse."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators import distributions, dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.conversion import clone
from verglas.operators.aten.numerics import checked
from verglas.operators.aten.options import (
    FORMAT,
    LONG_OPTIONS,
    OPTIONS,
    axis_order,
    chosen_dtype,
    float_limits,
)
from verglas.operators.autograd import constant, flat
from verglas.operators.distributions import empty
from verglas.operators.dtypes import Array, DType
from verglas.operators.generators import DEFAULT_SEED, Generator, default_generator, seeded_state
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast

Fill = Callable[..., Tensor]

_SOURCE = "Generator? generator=None"
_OUT = "Tensor(a!) out) -> Tensor(a!)"
_random = partial(operator, effect=True)
_interpreted = partial(_random, native=False)


def _source(given: Tensor | None) -> Generator:
    return default_generator() if given is None else Generator(given)


@_interpreted("manual_seed(int seed) -> ()")
def manual_seed(seed: int) -> None:
    default_generator().reseed(seed)


@operator("Generator(*, Device? device=None, int? seed=None) -> Tensor", native=False)
def new_generator(device: str | None, seed: int | None) -> Tensor:
    return Tensor(seeded_state(DEFAULT_SEED if seed is None else seed))


@_interpreted("manual_seed(Tensor(a!) self, int seed) -> Tensor(a!)")
def reseed(generator: Tensor, seed: int) -> Tensor:
    return generator.assign(Tensor(seeded_state(seed)))


@_interpreted("seed(Tensor(a!) self) -> int")
def seed_at_random(generator: Tensor) -> int:
    return initial_seed(reseed(generator, secrets.randbits(63)))


@operator("initial_seed(Generator self) -> int", native=False)
def initial_seed(generator: Tensor) -> int:
    return _source(generator).seed


def _doubles(x: Operand) -> Array:
    return cast(x, dtypes.FLOAT64).numpy()


def _factory(head: str, tail: str, **options: Any) -> Callable[[Fill], Fill]:
    """Registers overloads with and without a generator, which comes between `head` and `tail`."""
    at = head.count(",") + 1

    def register(function: Fill) -> Fill:
        _random(f"{head}, *, {tail}", **options)(lambda *xs: function(*xs[:at], None, *xs[at:]))
        return _random(f"{head}, *, Generator? generator, {tail}", **options)(function)

    return register


def _register_factory(name: str, fill: Fill, *bounds: str) -> None:
    """Register `name` and `name_like`, which take these int parameters besides the size."""
    count = len(bounds)
    default, options = (dtypes.INT64, LONG_OPTIONS) if bounds else (dtypes.FLOAT32, OPTIONS)
    head = f"{name}({', '.join([*bounds, 'int[] size'])}"

    @_factory(head, f"{options}) -> Tensor")
    def sized(*given: Any) -> Tensor:
        shape, generator, *chosen = given[count:]
        x = empty(shape, chosen_dtype(default, *chosen))
        return fill(x, _source(generator), *given[:count])

    @_factory(head, _OUT)
    def into(*given: Any) -> Tensor:
        shape, generator, out = given[count:]
        return fill(out.resized(shape), _source(generator), *given[:count])

    parameters = ", ".join(["Tensor self", *bounds])

    @_factory(f"{name}_like({parameters}", f"{OPTIONS}, {FORMAT}) -> Tensor", lays_out=True)
    def like(x: Tensor, *given: Any) -> Tensor:
        generator, *chosen, memory_format = given[count:]
        made = empty(x.shape, chosen_dtype(x.dtype, *chosen), axis_order(x, memory_format))
        return fill(made, _source(generator), *given[:count])


def _below(x: Tensor, source: Generator, high: int) -> Tensor:
    return distributions.integers(x, source, 0, high)


_register_factory("rand", distributions.uniform)
_register_factory("randn", distributions.normal)
_register_factory("randint", _below, "int high")
_register_factory("randint", distributions.integers, "int low", "int high")


@_factory("randint_like(Tensor self, Tensor high", f"{OPTIONS}, {FORMAT}) -> Tensor", lays_out=True)
def below_tensor(x: Tensor, high: Tensor, generator: Tensor | None, *options: Any) -> Tensor:
    require(not high.shape, "high must be a scalar tensor and on CPU")
    made = empty(x.shape, chosen_dtype(x.dtype, *options[:-1]), axis_order(x, options[-1]))
    return _below(made, _source(generator), cast(high, dtypes.INT64).item())


@_factory("randperm(int n", f"{LONG_OPTIONS}) -> Tensor", native=False)
def randperm(n: int, generator: Tensor | None, *options: Any) -> Tensor:
    require(n >= 0, f"n must be non-negative, got {n}")
    made = empty([n], chosen_dtype(dtypes.INT64, *options))
    return distributions.permutation(made, _source(generator))


def _register_filling(name: str, fill: Fill, *signatures: str) -> None:
    @_random(*(f"{name}(Tensor(a!) self, {s}*, {_SOURCE}) -> Tensor(a!)" for s in signatures))
    def run(x: Tensor, *arguments: Any) -> Tensor:
        return fill(x, _source(arguments[-1]), *arguments[:-1])

    if pure := {"bernoulli_": None, "normal_": "normal_functional"}.get(name, name[:-1]):
        schemas = (f"{pure}(Tensor self, {s}*, {_SOURCE}) -> Tensor" for s in signatures)
        _random(*schemas, lays_out=True)(lambda x, *arguments: run(clone(x, None), *arguments))


_register_filling("uniform_", distributions.uniform, "float from=0., float to=1., ")
_register_filling("normal_", distributions.normal, "float mean=0., float std=1., ")
_register_filling("random_", distributions.integers, "int from, int? to, ")
_register_filling("random_", _below, "int to, ")
_register_filling("random_", distributions.any_integers, "")
_register_filling("bernoulli_", distributions.bernoulli, "Tensor p, ", "float p=0.5, ")
_register_filling("exponential_", distributions.exponential, "float lambd=1., ")
_register_filling("geometric_", distributions.geometric, "float p, ")
_register_filling("cauchy_", distributions.cauchy, "float median=0., float sigma=1., ")
_register_filling("log_normal_", distributions.log_normal, "float mean=1., float std=2., ")


@_random(f"_no_grad_uniform_(Tensor(a!) tensor, float a, float b, {_SOURCE}) -> Tensor(a!)")
def initialize_uniform(x: Tensor, low: float, high: float, generator: Tensor | None) -> Tensor:
    return distributions.uniform(x, _source(generator), low, high)


@_random(f"_no_grad_normal_(Tensor(a!) tensor, float mean, float std, {_SOURCE}) -> Tensor(a!)")
def initialize_normal(x: Tensor, mean: float, std: float, generator: Tensor | None) -> Tensor:
    return distributions.normal(x, _source(generator), mean, std)


@_random(*(f"bernoulli(Tensor self, {s} p, *, {_SOURCE}) -> Tensor" for s in ("float", "Tensor")))
def bernoulli_like(x: Tensor, chance: Tensor | float, generator: Tensor | None) -> Tensor:
    return distributions.bernoulli(empty(x.shape, x.dtype), _source(generator), chance)


@_random(
    f"bernoulli(Tensor self, *, {_SOURCE}) -> Tensor",
    f"bernoulli(Tensor self, *, {_SOURCE}, {_OUT}",
)
def bernoulli(chance: Tensor, generator: Tensor | None, out: Tensor | None = None) -> Tensor:
    out = empty(chance.shape, chance.dtype) if out is None else out.resized(chance.shape)
    return distributions.bernoulli(out, _source(generator), chance)


@_random(
    *(
        f"normal({parameters}, *, {_SOURCE}{ending}"
        for parameters in (
            "Tensor mean, float std=1.",
            "float mean, Tensor std",
            "Tensor mean, Tensor std",
        )
        for ending in (") -> Tensor", f", {_OUT}")
    )
)
def normal(
    mean: Operand, std: Tensor | float, generator: Tensor | None, out: Tensor | None = None
) -> Tensor:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    shape = p.broadcast_shapes(*(x.shape for x in tensors))
    out = empty(shape, tensors[0].dtype) if out is None else out.resized(shape)
    if isinstance(std, Tensor):
        std = checked(std, std >= 0, "normal expects all elements of std >= 0.0")
        out.assign(distributions.normal(out, _source(generator)) * std)
    else:
        distributions.normal(out, _source(generator), 0.0, std)
    return out.assign(flat(constant(out + mean), *tensors))  # torch has no slope for a draw


@_random(f"normal(float mean, float std, int[] size, *, {_SOURCE}, {OPTIONS}) -> Tensor")
def sized_normal(
    mean: float, std: float, shape: list[int], generator: Tensor | None, *options: Any
) -> Tensor:
    made = empty(shape, chosen_dtype(dtypes.FLOAT32, *options))
    return normal_into(mean, std, shape, generator, made)


@_random(f"normal(float mean, float std, int[] size, *, {_SOURCE}, {_OUT}")
def normal_into(
    mean: float, std: float, shape: list[int], generator: Tensor | None, out: Tensor
) -> Tensor:
    return distributions.normal(out.resized(shape), _source(generator), mean, std)


@_random(
    f"multinomial(Tensor self, int num_samples, bool replacement=False, *, {_SOURCE}) -> Tensor"
)
def multinomial(x: Tensor, count: int, replacement: bool, generator: Tensor | None) -> Tensor:
    require(x.ndim in (1, 2) and count > 0, "expected 1 or 2 dimensions and at least one sample")
    rows = x if x.ndim == 2 else x.unsqueeze(0)
    chosen = distributions.categories(rows, _source(generator), count, replacement)
    return chosen.reshape((*x.shape[:-1], count))


def _tensor(values: Any, dtype: DType) -> Tensor:
    return cast(Tensor(np.asarray(values)), dtype)


@_interpreted(f"poisson(Tensor self, {_SOURCE}) -> Tensor")
def poisson(rate: Tensor, generator: Tensor | None) -> Tensor:
    return _tensor(_source(generator).unseeded("poisson").poisson(_doubles(rate)), rate.dtype)


@_interpreted(f"binomial(Tensor count, Tensor prob, {_SOURCE}) -> Tensor")
def binomial(count: Tensor, chance: Tensor, generator: Tensor | None) -> Tensor:
    trials, source = cast(count, dtypes.INT64).numpy(), _source(generator).unseeded("binomial")
    return _tensor(source.binomial(trials, _doubles(chance)), count.dtype)


@_interpreted(f"_standard_gamma(Tensor self, {_SOURCE}) -> Tensor")
def standard_gamma(shape: Tensor, generator: Tensor | None) -> Tensor:
    source = _source(generator).unseeded("a gamma or Dirichlet draw")
    least = float(float_limits(shape.dtype).tiny)
    return _tensor(np.maximum(source.standard_gamma(_doubles(shape)), least), shape.dtype)


@_interpreted(f"_sample_dirichlet(Tensor self, {_SOURCE}) -> Tensor")
def dirichlet(concentration: Tensor, generator: Tensor | None) -> Tensor:
    draws = standard_gamma(cast(concentration, dtypes.FLOAT64), generator)
    return cast(draws / draws.reduce("sum", [-1], keep=True), concentration.dtype)
