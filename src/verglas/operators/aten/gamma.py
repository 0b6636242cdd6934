"""The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function.

Each is moved by its recurrence to where an asymptotic series holds, in double precision.
"""

from __future__ import annotations

import math
from functools import partial

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import (
    as_size,
    binary,
    in_double,
    log,
    maximum,
    polynomial,
    schemas,
    unary,
)
from verglas.operators.autograd import derivative
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, elementwise, floating, full, iota, repeat, where

_FAR = 10
"""From here on the series are exact to the last bits."""
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


def _off_whole(x: Tensor) -> Tensor:
    """The distance from the nearest integer, with its sign."""
    return x - elementwise("round", x)


def _of_log_gamma(g: Tensor, _: Tensor, x: Tensor) -> Tensor:
    return g * _digamma(x)


@derivative(_of_log_gamma)
def log_gamma(x: Tensor) -> Tensor:
    size = abs(x)
    far = where(size < _FAR, size + _FAR, size)
    series = polynomial(1 / (far * far), [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / far
    skipped = math.prod((size + step for step in range(1, _FAR)), start=size)
    value = (far - 0.5) * log(far) - far + math.log(2 * math.pi) / 2 + series
    value = where((size == 1) | (size == 2), 0, value - log(where(size < _FAR, skipped, 1)))
    wave = abs(floating("sin", _off_whole(x) * math.pi))
    reflected = math.log(math.pi) - log(size) - log(wave) - value
    return where(size == math.inf, math.inf, where(x < 0, reflected, value))


@derivative(lambda g, y, x: g * _trigamma(x))
def _digamma(x: Tensor) -> Tensor:
    positive = where(x < 0, 1 - x, x)
    far = positive + _FAR
    square = 1 / (far * far)
    series = polynomial(square, [b / n for n, b in _BERNOULLI.items()]) * square
    skipped = sum((1 / (positive + step) for step in range(1, _FAR)), start=1 / positive)
    value = log(far) - 0.5 / far - series - skipped
    reflected = value - math.pi / floating("tan", _off_whole(x) * math.pi)
    return where(x < 0, where(_off_whole(x) == 0, math.nan, reflected), value)


def _trigamma(x: Tensor) -> Tensor:
    """Without the loop of `_zeta`, as a rule cannot write in place."""
    positive = where(x < 0, 1 - x, x)
    inverse = 1 / (positive + _FAR)
    series = polynomial(inverse * inverse, [1, *_BERNOULLI.values()]) * inverse
    terms = (1 / ((positive + step) * (positive + step)) for step in range(_FAR))
    value = sum(terms, start=series + inverse * inverse / 2)
    wave = floating("sin", where(x < 0, _off_whole(x), 0.5) * math.pi)
    return where(x < 0, math.pi**2 / (wave * wave) - value, value)


def _zeta(power: Tensor, start: Tensor) -> Tensor:
    """The sum of `(start + k) ** -power`: the first terms, and the rest by Euler and Maclaurin."""
    is_pole = (start <= 0) & (elementwise("floor", start) == start)
    is_complex = (start <= 0) & (elementwise("floor", power) != power)
    behind = where((start < 0) & ~is_pole & ~is_complex, -start, 0)
    count = as_size(elementwise("ceil", maximum(behind.reduce("max"), 0)) + _FAR)
    total = full(behind.shape, 0, dtypes.FLOAT64).copy()
    repeat(count, lambda k: total.store(total + floating("pow", start + k, -power)))
    far = start + count
    first = floating("pow", far, -power)
    rest, derivative = first * far / (power - 1) + first / 2, first * power / far
    for n, bernoulli in _BERNOULLI.items():
        rest = rest + derivative * (bernoulli / math.factorial(n))
        derivative = derivative * ((power + (n - 1)) / far) * ((power + n) / far)
    value = where(is_complex, math.nan, total + where(power == math.inf, 0, rest))
    return where(power < 1, math.nan, where((power == 1) | is_pole, math.inf, value))


operator(*unary("lgamma special_gammaln"), pointwise=True)(partial(in_double, log_gamma))
operator(*unary("digamma special_digamma special_psi"), pointwise=True)(
    partial(in_double, _digamma)
)
operator(*binary("special_zeta", scalar_first=True), pointwise=True)(partial(in_double, _zeta))


@operator(*schemas("polygamma special_polygamma", "int n, Tensor self"), pointwise=True)
def polygamma(order: int, x: Tensor) -> Tensor:
    require(order >= 0, "polygamma does not support a negative order")
    if order == 0:
        return in_double(_digamma, x)
    scale = -math.prod(-float(k) for k in range(1, min(order, 200) + 1))  # infinite from 171 on
    return in_double(lambda x: _zeta(full((), order + 1, x.dtype), x) * scale, x)


@operator("polygamma_(Tensor(a!) self, int n) -> Tensor(a!)")
def polygamma_in_place(x: Tensor, order: int) -> Tensor:
    require(dtypes.is_floating(x.dtype), f"a float result can't be cast to {x.dtype}")
    return x.assign(polygamma(order, x))


@operator(*schemas("mvlgamma special_multigammaln", "Tensor self, int p"))
def mvlgamma(x: Tensor, dimension: int) -> Tensor:
    require(dimension >= 1, "mvlgamma needs p to be at least 1")

    def formula(x: Tensor) -> Tensor:
        terms = log_gamma(x.unsqueeze(-1) - iota(dimension) / 2)
        return terms.reduce("sum", [-1]) + dimension * (dimension - 1) * math.log(math.pi) / 4

    return in_double(formula, x)
