"""What is known about the ints that an exported function has only at run time.

Every answer here is proved, by bounds or by trying all values. None is taken from an example.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from verglas.lowering.refusal import Refusal
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.sizes import Size

MOST_LISTED = 1 << 16
_MOST_TRIED = 1 << 20


@dataclass(frozen=True, eq=False)
class Domain:
    """The values that an int may have: all within the bounds, or those listed."""

    low: int
    high: int
    listed: Array | None = None

    @staticmethod
    def of(values: Any) -> Domain:
        listed = np.unique(values)
        return Domain(int(listed[0]), int(listed[-1]), listed)

    @staticmethod
    def between(low: int, high: int) -> Domain:
        is_few = high - low < MOST_LISTED
        return Domain(low, high, low + np.arange(high - low + 1) if is_few else None)

    def __or__(self, other: Domain) -> Domain:
        if other is self:
            return self
        if self.listed is None or other.listed is None:
            return Domain(min(self.low, other.low), max(self.high, other.high))
        return Domain.of(np.concatenate([self.listed, other.listed]))

    def __le__(self, other: Domain) -> bool:
        if other.listed is None:
            return other.low <= self.low and self.high <= other.high
        return self.listed is not None and bool(np.isin(self.listed, other.listed).all())


ANY_INT = Domain(-(2**63), 2**63 - 1)


@dataclass
class _Linear:
    """A sum of multiples of symbols, give or take. It knows that `n - n // 2` is not negative."""

    scales: dict[int, Fraction]
    low: Fraction
    high: Fraction
    domains: Mapping[int, Domain]

    def bounds(self) -> tuple[int, int]:
        low, high = self.low, self.high
        for number, scale in self.scales.items():
            ends = scale * self.domains[number].low, scale * self.domains[number].high
            low, high = low + min(ends), high + max(ends)
        return math.ceil(low), math.floor(high)

    def among(self, *ends: Any) -> _Linear:
        return _Linear({}, Fraction(min(ends)), Fraction(max(ends)), self.domains)

    def __add__(self, other: _Linear | int) -> _Linear:
        other = self.among(other) if isinstance(other, int) else other
        both = self.scales | other.scales
        scales = {n: Fraction(self.scales.get(n, 0) + other.scales.get(n, 0)) for n in both}
        return _Linear(scales, self.low + other.low, self.high + other.high, self.domains)

    def __mul__(self, other: _Linear | Fraction | int) -> _Linear:
        if isinstance(other, _Linear):
            return self.among(*(a * b for a in self.bounds() for b in other.bounds()))
        scales = {number: scale * other for number, scale in self.scales.items()}
        return replace(self.among(self.low * other, self.high * other), scales=scales)

    def __floordiv__(self, other: _Linear | int) -> _Linear:
        if isinstance(other, int):
            return (self + self.among(1 - other, 0)) * Fraction(1, other)
        # Lowering divides only by what it knows to be positive.
        return self.among(*(a // max(b, 1) for a in self.bounds() for b in other.bounds()))

    def __rfloordiv__(self, other: int) -> _Linear:
        return self.among(other) // self

    __radd__ = __add__
    __rmul__ = __mul__


def bounds(size: Size, domains: Mapping[int, Domain]) -> tuple[int, int]:
    def symbol(number: int) -> _Linear:
        return _Linear({number: Fraction(1)}, Fraction(0), Fraction(0), domains)

    def by_factors() -> tuple[int, int]:
        """Loses how the terms are related, but keeps each quotient whole."""
        total = _Linear({}, Fraction(0), Fraction(0), domains)
        for factors, scale in sizes.terms_of(size):
            term = total.among(scale)
            for factor in factors:
                whole: _Linear = sizes.evaluate(sizes.Polynomial((((factor,), 1),)), symbol)
                term *= whole
            total += term
        return total.bounds()

    if isinstance(size, int):
        return size, size
    lows, highs = zip(sizes.evaluate(size, symbol).bounds(), by_factors(), strict=True)
    return max(lows), min(highs)


@dataclass(frozen=True)
class Facts:
    domains: dict[int, Domain] = field(default_factory=dict)
    examples: dict[int, int] = field(default_factory=dict)
    """Values that agree with all the facts."""
    non_negative: tuple[Size, ...] = ()
    definitions: dict[int, Size] = field(default_factory=dict)
    """The symbols that equal an expression of others."""
    _images: dict[Size, Domain] = field(default_factory=dict, init=False)

    def with_symbol(self, number: int, domain: Domain, example: int) -> Facts:
        domains, examples = self.domains | {number: domain}, self.examples | {number: example}
        return replace(self, domains=domains, examples=examples)

    def simplified(self, size: Size) -> Size:
        def value_of(number: int) -> Size:
            if number in self.definitions:
                return self.simplified(self.definitions[number])
            domain = self.domains[number]
            return domain.low if domain.low == domain.high else sizes.symbol(number)

        image = self.image(size := sizes.evaluate(size, value_of))
        return image.low if image.low == image.high else size

    def image(self, size: Size) -> Domain:
        """At least the values that a size can have."""
        if isinstance(size, int):
            return Domain(size, size, np.array([size]))
        if size not in self._images:
            self._images[size] = self._image(size)
        return self._images[size]

    def _image(self, size: Size) -> Domain:
        low, high = bounds(size, self.domains)
        listed = {n: self.domains[n].listed for n in sizes.symbols_in(size)}
        count = math.prod(math.inf if values is None else len(values) for values in listed.values())
        if count <= _MOST_TRIED and Domain(low, high) <= ANY_INT:
            grid = self._grid(listed, lambda fact: set(sizes.symbols_in(fact)) <= listed.keys())
            return Domain.of(sizes.evaluate(size, grid.__getitem__))
        for fact in self.non_negative:
            low = max(low, bounds(size - fact, self.domains)[0])
            high = min(high, bounds(size + fact, self.domains)[1])
        return Domain.between(low, high) if Domain(low, high) <= ANY_INT else Domain(low, high)

    def _grid(self, axes: Mapping[int, Any], applies: Callable[[Size], bool]) -> dict[int, Array]:
        """The combinations of values that satisfy the facts which apply."""
        spread = np.meshgrid(*axes.values(), indexing="ij")
        grid = {number: values.ravel() for number, values in zip(axes, spread, strict=True)}
        for fact in filter(applies, self.non_negative):
            if Domain(*bounds(fact, self.domains)) <= ANY_INT:
                holds = sizes.evaluate(fact, grid.__getitem__) >= 0
                grid = {number: values[holds] for number, values in grid.items()}
        return grid

    def assuming(self, size: Size) -> Facts:
        """That a size is not negative, which must be possible."""
        numbers = list(dict.fromkeys(sizes.symbols_in(size)))
        domains = self.domains | {n: self._narrowed(n, size) for n in numbers}
        facts = replace(self, domains=domains, non_negative=(*self.non_negative, size))
        facts = replace(facts, examples=facts._witness(numbers))
        last = sizes.symbol(max(numbers))
        for rest in (last - size, last + size):
            if self.image(size).high == 0 and max(numbers) not in sizes.symbols_in(rest):
                return facts._defining(max(numbers), rest)
        return facts

    def _narrowed(self, number: int, size: Size) -> Domain:
        domain = self.domains[number]

        def may_hold(low: int, high: int) -> bool:
            return bounds(size, self.domains | {number: Domain(low, high)})[1] >= 0

        low = _first(domain.low, domain.high, lambda n: may_hold(domain.low, n))
        high = -_first(-domain.high, -low, lambda n: may_hold(-n, domain.high))
        listed = Domain.between(low, high).listed if domain.listed is None else domain.listed
        if listed is None:
            return Domain(low, high)
        listed = listed[(low <= listed) & (listed <= high)]
        is_alone = set(sizes.symbols_in(size)) == {number}
        if is_alone and Domain(*bounds(size, {number: Domain(low, high)})) <= ANY_INT:
            listed = listed[sizes.evaluate(size, {number: listed}.__getitem__) >= 0]
        if not listed.size:
            raise Refusal(_UNDECIDED)
        return Domain.of(listed)

    def _witness(self, numbers: list[int]) -> dict[int, int]:
        """Examples for these facts. They move little, and avoid 0 and 1, which are special."""
        changing = {n for fact in self.non_negative for n in sizes.symbols_in(fact)}
        axes: dict[int, Any] = {n: np.array([self.examples[n]]) for n in changing}
        most = int(_MOST_TRIED ** (1 / len(numbers)))
        for number in numbers:
            domain, example = self.domains[number], self.examples[number]
            near = domain.listed
            if near is None:
                centres = np.clip([*self.examples.values()], domain.low, domain.high)
                near = np.unique(centres[:, None] + np.arange(-256, 257))
                near = near[(domain.low <= near) & (near <= domain.high)]
            axes[number] = near[np.lexsort([abs(near - example), near < 2])][:most]
        grid = self._grid(axes, lambda _: True)
        if not grid[numbers[0]].size:
            raise Refusal(_UNDECIDED)
        examples = self.examples | {number: int(values[0]) for number, values in grid.items()}
        for number, definition in reversed(self.definitions.items()):
            examples[number] = sizes.evaluate(definition, examples.__getitem__)
        return examples

    def _defining(self, number: int, definition: Size) -> Facts:
        def value_of(other: int) -> Size:
            return definition if other == number else sizes.symbol(other)

        known = sizes.substitute(self.non_negative, value_of)
        return replace(
            self,
            non_negative=tuple(fact for fact in known if not isinstance(fact, int)),
            definitions=self.definitions | {number: definition},
        )

    def __or__(self, other: Facts) -> Facts:
        """What holds on both paths."""
        shared = [number for number in self.domains if number in other.domains]
        return Facts(
            {number: self.domains[number] | other.domains[number] for number in shared},
            {number: self.examples[number] for number in shared},
            tuple(fact for fact in self.non_negative if fact in other.non_negative),
            {n: size for n, size in self.definitions.items() if other.definitions.get(n) == size},
        )


_UNDECIDED = "it depends on a relation between run-time ints that export cannot decide"


def _first(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """The least number for which a condition holds that also holds for all greater ones."""
    while low < high:  # `bisect` stops at 63 bits
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return low
