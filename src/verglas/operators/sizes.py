"""Sizes that are known only at run time, as polynomials over numbered symbols.

The form is canonical, so `==` tells whether two sizes are equal for every value of the symbols.
Arithmetic gives a plain `int` whenever the symbols cancel.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Final, NamedTuple


class Symbol(NamedTuple):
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


Atom = Symbol | Quotient
Monomial = tuple[Atom, ...]
Terms = Iterable[tuple[Monomial, int]]


class Polynomial:
    __match_args__ = ("terms",)

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms: Final = terms
        self._hash = hash(terms)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Polynomial) and self.terms == other.terms)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Kept, since arithmetic sorts nested quotients over and over."""

        def product(factors: Monomial, scale: int) -> str:
            shown = factors if scale == 1 and factors else (scale, *factors)
            return " * ".join(map(str, shown))

        return " + ".join(product(*term) for term in self.terms).replace("+ -", "- ")

    @cached_property
    def symbols(self) -> frozenset[int]:
        atoms = {atom for factors, _ in self.terms for atom in factors}
        return frozenset().union(*map(symbols_of_atom, atoms))

    def __add__(self, other: Size) -> Size:
        return self if type(other) is int and not other else _added(self, other)

    def __mul__(self, other: Size) -> Size:
        return self if type(other) is int and other == 1 else _multiplied(self, other)

    def __neg__(self) -> Size:
        return _multiplied(self, -1)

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


@lru_cache(maxsize=4096)
def symbol(number: int) -> Polynomial:
    return of_atom(Symbol(number))


def of_atom(atom: Atom) -> Polynomial:
    return _interned((((atom,), 1),))


def as_symbol(size: Size | None) -> int | None:
    """Its number, if the size is nothing but a symbol."""
    match size:
        case Polynomial(terms=[([Symbol(number)], 1)]):
            return number
    return None


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Polynomial) else [((), size)]


def constant_term(size: Size) -> int:
    *_, (factors, scale) = terms_of(size)
    return 0 if factors else scale


def symbols_of_atom(atom: Atom) -> frozenset[int]:
    if isinstance(atom, Symbol):
        return frozenset([atom.number])
    return symbols_in((atom.dividend, atom.divisor))


def symbols_in(value: object) -> frozenset[int]:
    """Of a size, or of all the sizes in nested tuples."""
    if isinstance(value, tuple):
        return frozenset().union(*[symbols_in(item) for item in value if type(item) is not int])
    return value.symbols if isinstance(value, Polynomial) else frozenset()


def evaluate(size: Size, value_of: Callable[[int], Any]) -> Any:
    """The size with each symbol replaced by a value that has `+`, `*` and `//`."""

    def factor_value(factor: Atom) -> Any:
        if isinstance(factor, Symbol):
            return value_of(factor.number)
        return evaluate(factor.dividend, value_of) // evaluate(factor.divisor, value_of)

    return from_atoms(size, factor_value)


def from_atoms(size: Size, value_of: Callable[[Atom], Any]) -> Any:
    """The size with each atom replaced by a value that has `+` and `*`."""
    return sum(math.prod(map(value_of, factors), start=n) for factors, n in terms_of(size))


def substitute(value: Any, value_of: Callable[[int], Any]) -> Any:
    """`evaluate` every size in a value or in nested tuples."""
    if isinstance(value, tuple):
        return tuple([item if type(item) is int else substitute(item, value_of) for item in value])
    return evaluate(value, value_of) if isinstance(value, Polynomial) else value


def is_static(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, Polynomial)


def total(terms: Terms) -> Size:
    totals: dict[Monomial, int] = {}
    for factors, scale in terms:
        factors = tuple(sorted(factors, key=str)) if len(factors) > 1 else factors
        totals[factors] = totals.get(factors, 0) + int(scale)
    kept = [term for term in totals.items() if term[1]]
    if not any(factors for factors, _ in kept):
        return totals.get((), 0)
    return _interned(tuple(sorted(kept, key=lambda term: _rank(term[0]))))


_remembered = lru_cache(maxsize=1 << 14)
_interned = _remembered(Polynomial)
"""Equal sizes are then mostly one object, which is quick to look up."""


@_remembered
def _rank(factors: Monomial) -> tuple[int, list[str]]:
    return -len(factors), [*map(str, factors)]


@_remembered
def _added(left: Polynomial, right: Size) -> Size:
    return total([*left.terms, *terms_of(right)])


@_remembered
def _multiplied(left: Polynomial, right: Size) -> Size:
    return total((a + b, m * n) for a, m in left.terms for b, n in terms_of(right))


@_remembered
def _divide(dividend: Size, divisor: Size) -> Size:
    """Long division by the divisor's leading term. What does not divide stays a `Quotient`."""
    if isinstance(divisor, int) and divisor > 0:
        return _divide_by_constant(dividend, divisor)
    leading, leading_scale = next(iter(terms_of(divisor)))
    whole = total(
        (tuple((Counter(factors) - Counter(leading)).elements()), scale // leading_scale)
        for factors, scale in terms_of(dividend)
        if Counter(leading) <= Counter(factors) and scale % leading_scale == 0
    )
    rest = dividend - whole * divisor
    return whole if rest == 0 else whole + of_atom(Quotient(rest, divisor))


def _divide_by_constant(dividend: Size, divisor: int) -> Size:
    """Every scale that stays in the quotient lies below the divisor, so equal sizes look equal."""
    whole = total((factors, scale // divisor) for factors, scale in terms_of(dividend))
    rest = dividend - whole * divisor
    if isinstance(rest, int):
        return whole
    common = math.gcd(divisor, *(scale for factors, scale in rest.terms if factors))
    if common > 1:
        reduced = total((factors, scale // common) for factors, scale in rest.terms)
        return whole + reduced // (divisor // common)
    match rest.terms:
        case [([Quotient(inner, int(by))], 1)] | [([Quotient(inner, int(by))], 1), ((), _)]:
            if by > 0:
                return whole + (inner + constant_term(rest) * by) // (by * divisor)
    return whole + of_atom(Quotient(rest, divisor))
