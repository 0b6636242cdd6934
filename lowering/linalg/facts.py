"""What is known about the ints that an exported function has only at run time.

Every answer here is proved, by bounds or by trying all values. None is taken from an example.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from verglas.lowering.refusal import Refusal
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.sizes import Size

MOST_LISTED = 1 << 14
_MOST_TRIED = 1 << 18


@dataclass(frozen=True, eq=False)
class Domain:
    """The values that an int may have: all within the bounds, or those listed."""

    low: int
    high: int
    listed: Array | None = None

    @staticmethod
    def of(values: Any) -> Domain:
        ordered = np.sort(values, axis=None, kind="stable")  # quick on what is nearly in order
        listed = ordered[np.append(True, ordered[1:] != ordered[:-1])]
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


Range = tuple[int, int]


def bounds(size: Size, domains: Mapping[int, Domain]) -> Range:
    ranges = {n: (domains[n].low, domains[n].high) for n in sizes.symbols_in(size)}
    return _bounds(size, tuple(ranges.items()))


@lru_cache(maxsize=4096)
def _bounds(size: Size, symbols: tuple[tuple[int, Range], ...]) -> Range:
    ranges = dict(symbols)
    low, high = _by_terms(size, ranges)
    # A quotient is also an exact one less a remainder, which shows that `n - n // 2` is positive.
    scales: dict[int, Any] = defaultdict(int)
    ends = _relaxed(size, Fraction(1), ranges, scales)
    for number, scale in scales.items():
        ends = _plus(ends, _times(ranges[number], (scale, scale)))
    return max(low, math.ceil(ends[0])), min(high, math.floor(ends[1]))


def _plus(a: Range, b: Range) -> Range:
    return a[0] + b[0], a[1] + b[1]


def _times(a: Range, b: Range) -> Range:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _by_terms(size: Size, ranges: Mapping[int, Range]) -> Range:
    def of_factor(factor: sizes.Symbol | sizes.Quotient) -> Range:
        if isinstance(factor, sizes.Symbol):
            return ranges[factor.number]
        dividends, divisors = _by_terms(factor.dividend, ranges), _by_terms(factor.divisor, ranges)
        # Lowering divides only by what it knows to be positive.
        corners = [a // max(b, 1) for a in dividends for b in divisors]
        return min(corners), max(corners)

    terms = (reduce(_times, map(of_factor, parts), (n, n)) for parts, n in sizes.terms_of(size))
    return reduce(_plus, terms)


def _relaxed(size: Size, weight: Any, ranges: Mapping[int, Range], scales: dict[int, Any]) -> Range:
    """Adds the linear part of `weight * size` to `scales`, and bounds the rest."""
    rest = (0, 0)
    for factors, n in sizes.terms_of(size):
        match factors:
            case [sizes.Symbol(number)]:
                scales[number] += weight * n
            case [sizes.Quotient(dividend, int(divisor))]:
                share = weight * n / divisor
                rest = _plus(rest, _relaxed(dividend, share, ranges, scales))
                rest = _plus(rest, _times((1 - divisor, 0), (share, share)))
            case _:
                term = _by_terms(sizes.Polynomial(((factors, n),)), ranges)
                rest = _plus(rest, _times(term, (weight, weight)))
    return rest


@lru_cache(maxsize=256)
def _tried(size: Size, domains: tuple[tuple[int, Domain], ...], facts: tuple[Size, ...]) -> Domain:
    grid = _grid({number: domain.listed for number, domain in domains}, facts)
    return Domain.of(sizes.evaluate(size, grid.__getitem__))


def _grid(axes: Mapping[int, Any], facts: Iterable[Size]) -> dict[int, Array]:
    """The combinations of values for which no fact is negative."""
    spread = np.meshgrid(*axes.values(), indexing="ij", copy=False)
    grid = {number: values.ravel() for number, values in zip(axes, spread, strict=True)}
    ranges = {n: Domain(int(values.min()), int(values.max())) for n, values in axes.items()}
    for fact in facts:
        exact = np.int64 if Domain(*bounds(fact, ranges)) <= ANY_INT else object
        holds = sizes.evaluate(fact, lambda n: grid[n].astype(exact, copy=False)) >= 0  # noqa: B023
        grid = {number: values[holds] for number, values in grid.items()}
    return grid


@dataclass(frozen=True)
class Facts:
    domains: dict[int, Domain] = field(default_factory=dict)
    examples: dict[int, int] = field(default_factory=dict)
    """Values that agree with all the facts."""
    non_negative: tuple[Size, ...] = ()
    definitions: dict[int, Size] = field(default_factory=dict)
    """The symbols that equal an expression of others."""
    _images: dict[Size, Domain] = field(default_factory=dict, init=False)
    _simplest: dict[Size, Size] = field(default_factory=dict, init=False)

    def with_symbol(self, number: int, domain: Domain, example: int) -> Facts:
        domains, examples = self.domains | {number: domain}, self.examples | {number: example}
        return replace(self, domains=domains, examples=examples)

    def simplified(self, size: Size) -> Size:
        def value_of(number: int) -> Size:
            if number in self.definitions:
                return self.simplified(self.definitions[number])
            domain = self.domains[number]
            return domain.low if domain.low == domain.high else sizes.symbol(number)

        if size not in self._simplest:
            image = self.image(simpler := sizes.evaluate(size, value_of))
            self._simplest[size] = image.low if image.low == image.high else simpler
        return self._simplest[size]

    def with_its_sign(self, size: Size) -> Size:
        """A simpler size, without positive factors: `m - 2` for `4 * n * m - 8 * n`."""
        if isinstance(size := self.simplified(size), int):
            return size
        size //= math.gcd(*(scale for _, scale in size.terms))
        for number in set(sizes.symbols_in(size)):
            if self.domains[number].low > 0 and size % sizes.symbol(number) == 0:
                size //= sizes.symbol(number)
        return size

    def image(self, size: Size) -> Domain:
        """At least the values that a size can have."""
        if isinstance(size, int):
            return Domain(size, size, np.array([size]))
        if size not in self._images:
            self._images[size] = self._image(size)
        return self._images[size]

    def _image(self, size: Size) -> Domain:
        low, high = bounds(size, self.domains)
        used = {n: self.domains[n] for n in sizes.symbols_in(size)}
        count = math.prod(math.inf if d.listed is None else len(d.listed) for d in used.values())
        related = [fact for fact in self.non_negative if used.keys() & set(sizes.symbols_in(fact))]
        if count <= _MOST_TRIED and Domain(low, high) <= ANY_INT:
            within = (fact for fact in related if set(sizes.symbols_in(fact)) <= used.keys())
            return _tried(size, tuple(used.items()), tuple(within))
        for fact in related:
            low = max(low, bounds(size - fact, self.domains)[0])
            high = min(high, bounds(size + fact, self.domains)[1])
        return Domain.between(low, high) if Domain(low, high) <= ANY_INT else Domain(low, high)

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
        grid = _grid(axes, self.non_negative)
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
    if holds(low):
        return low
    while low < high:  # `bisect` stops at 63 bits
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return low
