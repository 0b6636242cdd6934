"""Sizes that are known only at run time, as polynomials over numbered symbols.

The form is canonical, so `==` tells whether two sizes are equal for every value of the symbols.
Arithmetic gives a plain `int` whenever the symbols cancel.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Symbol:
    number: int

    def __str__(self) -> str:
        return f"n{self.number}"


@dataclass(frozen=True)
class Quotient:
    """Rounds down."""

    dividend: Size
    divisor: Size

    def __str__(self) -> str:
        return f"floordiv({self.dividend}, {self.divisor})"


Monomial = tuple[Symbol | Quotient, ...]
Terms = Iterable[tuple[Monomial, int]]


@dataclass(frozen=True, repr=False)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...]

    def __hash__(self) -> int:
        return hash(self._text)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Kept, since arithmetic sorts and hashes nested quotients over and over."""

        def product(factors: Monomial, scale: int) -> str:
            shown = factors if scale == 1 and factors else (scale, *factors)
            return " * ".join(map(str, shown))

        return " + ".join(product(*term) for term in self.terms).replace("+ -", "- ")

    def __add__(self, other: Size) -> Size:
        return _sum([*self.terms, *terms_of(other)])

    def __mul__(self, other: Size) -> Size:
        return _sum((a + b, m * n) for a, m in self.terms for b, n in terms_of(other))

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _divide(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _divide(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Polynomial


def symbol(number: int) -> Polynomial:
    return Polynomial((((Symbol(number),), 1),))


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Polynomial) else [((), size)]


def symbols_in(size: Size) -> Iterator[int]:
    for factors, _ in terms_of(size):
        for factor in factors:
            if isinstance(factor, Symbol):
                yield factor.number
            else:
                yield from symbols_in(factor.dividend)
                yield from symbols_in(factor.divisor)


def evaluate(size: Size, value_of: Callable[[int], Any]) -> Any:
    """The size with each symbol replaced by a value that has `+`, `*` and `//`."""

    def factor_value(factor: Symbol | Quotient) -> Any:
        if isinstance(factor, Symbol):
            return value_of(factor.number)
        return evaluate(factor.dividend, value_of) // evaluate(factor.divisor, value_of)

    return sum(math.prod(map(factor_value, factors), start=n) for factors, n in terms_of(size))


def substitute(value: Any, value_of: Callable[[int], Any]) -> Any:
    """`evaluate` every size in a value or in nested tuples."""
    if isinstance(value, tuple):
        return tuple([item if type(item) is int else substitute(item, value_of) for item in value])
    return evaluate(value, value_of) if isinstance(value, Polynomial) else value


def is_static(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, Polynomial)


def _sum(terms: Terms) -> Size:
    totals: Counter[Monomial] = Counter()
    for factors, scale in terms:
        totals[tuple(sorted(factors, key=str))] += scale
    kept = [term for term in totals.items() if term[1]]
    if not any(factors for factors, _ in kept):
        return totals[()]
    return Polynomial(tuple(sorted(kept, key=lambda t: (-len(t[0]), [*map(str, t[0])]))))


def _divide(dividend: Size, divisor: Size) -> Size:
    """Long division by the divisor's leading term. What does not divide stays a `Quotient`."""
    leading, leading_scale = next(iter(terms_of(divisor)))
    whole = _sum(
        (tuple((Counter(factors) - Counter(leading)).elements()), scale // leading_scale)
        for factors, scale in terms_of(dividend)
        if Counter(leading) <= Counter(factors) and scale % leading_scale == 0
    )
    rest = dividend - whole * divisor
    if isinstance(rest, int) and isinstance(divisor, int):
        return whole + rest // divisor
    if rest == 0:
        return whole
    return whole + Polynomial((((Quotient(rest, divisor),), 1),))
