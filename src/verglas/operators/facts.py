"""What is known about sizes at one point of a program, and what follows from it.

Every proof is sound and none is complete: what stays open is asked at run time.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

from verglas.operators import conditions, sizes
from verglas.operators.conditions import Comparison, Condition, Junction, junction, negation
from verglas.operators.sizes import Atom, Monomial, Polynomial, Quotient, Size, Symbol

_PROOF_DEPTH = 3
_FACTS_PER_TERM = 6
_NEGLIGIBLE = 2**24
"""A term that can be further below zero than this has to be cancelled in any proof."""
_VAST = 2**400
"""Products stop here, as they meet infinities and so must convert to floats."""


class Range(NamedTuple):
    """Both ends are included. They are ints, or infinite."""

    low: float = -math.inf
    high: float = math.inf

    def within(self, other: Range) -> bool:
        return other.low <= self.low and self.high <= other.high

    def meet(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))

    def join(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))

    def times(self, other: Range) -> Range:
        corners = [a * b if a and b else 0 for a in self for b in other]
        low, high = min(corners), max(corners)
        return Range(
            min(low, _VAST) if low >= -_VAST else -math.inf,
            max(high, -_VAST) if high <= _VAST else math.inf,
        )


_ONE = Range(1, 1)
ANY_INT = Range(-(2**63), 2**63 - 1)
ANY_EXTENT = Range(0, 2**31 - 1)
"""The sizes that an axis can have in compiled code."""


class Contradiction(Exception):
    """An assumption cannot hold, so the code behind it never runs."""


@dataclass(frozen=True, eq=False)
class Facts:
    """Immutable: assuming something gives new facts."""

    declared: Mapping[int, Range]
    """The range that each symbol has by definition. Symbols are only ever added."""
    bounds: Mapping[Polynomial, Range] = field(default_factory=dict)
    """By polynomials in the form that `_normal` gives."""
    definitions: Mapping[Atom, Size] = field(default_factory=dict)
    """What equalities have eliminated."""
    equations: tuple[Polynomial, ...] = ()
    """Zeros that give no atom in terms of others. Each eliminates its leading term."""
    assumed: frozenset[Comparison | Junction] = frozenset()
    """What is no bound: inequalities, and alternatives."""
    choices: Mapping[Polynomial, tuple[Size, Size, int]] = field(default_factory=dict)
    """Symbols that are the least of two sizes, with a 1, or the greatest, with a -1."""
    _known: dict[Polynomial, Size] = field(default_factory=dict)
    _ranges: dict[Monomial, Range] = field(default_factory=dict)
    _proved: dict[tuple[Polynomial, int], bool] = field(default_factory=dict)
    _decided: dict[tuple[str, Size, Size], Condition] = field(default_factory=dict)

    def simplified(self, value: Any) -> Any:
        """A size, or nested tuples of them, without the symbols that equalities eliminated."""
        if not (self.definitions or self.equations):
            return value
        if isinstance(value, tuple):
            return tuple([x if type(x) is int else self.simplified(x) for x in value])
        if type(value) is not Polynomial:
            return value
        size = self._known.get(value) or self._substituted(value)
        for zero in self.equations:
            leading, weight = zero.terms[0]
            scale = dict(sizes.terms_of(size)).get(leading, 0)
            size -= zero * (0 if scale % weight else scale // weight)
        return size

    def _substituted(self, size: Size) -> Size:
        if isinstance(size, int):
            return size
        if size not in self._known:
            self._known[size] = sizes.from_atoms(size, self._atom)
        return self._known[size]

    def _atom(self, atom: Atom) -> Any:
        if atom in self.definitions:
            return self._substituted(self.definitions[atom])
        if isinstance(atom, Quotient):
            dividend, divisor = map(self._substituted, (atom.dividend, atom.divisor))
            if (dividend, divisor) != (atom.dividend, atom.divisor):
                return self._substituted(dividend // divisor) if divisor != 0 else 0
        return sizes.of_atom(atom)

    def range(self, size: Size) -> Range:
        return self._range(self.simplified(size))

    def _range(self, size: Size) -> Range:
        if isinstance(size, int):
            return Range(size, size)
        low: float = 0
        high: float = 0
        for atoms, scale in size.terms:
            term = self._term_range(atoms, scale)
            low, high = low + term.low, high + term.high
        core, scale, shift = _normal(size)
        if (bound := self.bounds.get(core)) is None:
            return Range(low, high)
        bound = bound.times(Range(scale, scale))
        return Range(max(low, bound.low + shift), min(high, bound.high + shift))

    def _term_range(self, atoms: Monomial, scale: int) -> Range:
        if (found := self._ranges.get(atoms)) is None:
            found = self._ranges[atoms] = reduce(Range.times, map(self._atom_range, atoms), _ONE)
        low, high = found.low * scale, found.high * scale
        return Range(low, high) if scale > 0 else Range(high, low)

    def _atom_range(self, atom: Atom) -> Range:
        if isinstance(atom, Symbol):
            found = self.declared.get(atom.number, ANY_INT)
        else:
            dividend, divisor = self._range(atom.dividend), self._range(atom.divisor)
            found = Range()
            if divisor.low > 0 and math.isfinite(sum(dividend) + divisor.high):
                corners = [a // b for a in dividend for b in divisor]
                found = Range(min(corners), max(corners))
        return found.meet(self.bounds.get(sizes.of_atom(atom), found))

    def is_non_negative(self, size: Size, depth: int = _PROOF_DEPTH) -> bool:
        """Whether that is proved. The size is simplified already."""
        if isinstance(size, int):
            return size >= 0
        if (size, depth) not in self._proved:
            self._proved[size, depth] = self._prove(size, depth)
        return self._proved[size, depth]

    def _prove(self, size: Polynomial, depth: int) -> bool:
        low, high = self._range(size)
        if low >= 0 or high < 0 or not depth:
            return low >= 0
        if any(self.is_non_negative(rest, depth - 1) for rest in self._cofactors(size)):
            return True
        # Cancel a term against a known inequality. Ints round in our favour.
        unbounded = [term for term in size.terms if self._term_range(*term).low < -_NEGLIGIBLE]
        for atoms, scale in unbounded[:1] or size.terms:
            for fact, weight in self._inequalities_with(atoms):
                if weight * scale > 0:
                    rest = size * abs(weight) - fact * abs(scale) + (abs(weight) - 1)
                    if self.is_non_negative(rest, depth - 1):
                        return True
        return False

    def _cofactors(self, size: Polynomial) -> Iterator[Size]:
        """For `a * r + c` with `a` not negative: a size that proves it, if it is not negative."""
        constant = sizes.constant_term(size)
        monomials = [atoms for atoms, _ in size.terms if atoms]
        for atom in monomials[0] if len(monomials[0]) > 1 else ():
            low = self._atom_range(atom).low
            if low >= (constant < 0) and all(atom in atoms for atoms in monomials):
                rest = (size - constant) // sizes.of_atom(atom)
                yield rest + (constant // int(low) if constant < 0 else 0)

    def _inequalities_with(self, atoms: Monomial) -> Iterator[tuple[Size, int]]:
        """Sizes that are not negative and have this term, each with its scale there."""
        yield from self._index.get(atoms, [])[-_FACTS_PER_TERM:]
        for atom in atoms:
            if isinstance(atom, Quotient) and self._range(atom.divisor).low > 0:
                remainder = atom.dividend - sizes.of_atom(atom) * atom.divisor
                for fact in (remainder, atom.divisor - 1 - remainder):
                    yield fact, dict(sizes.terms_of(fact)).get(atoms, 0)

    @cached_property
    def _index(self) -> dict[Monomial, list[tuple[Size, int]]]:
        index = defaultdict(list)
        for core, bound in self.bounds.items():
            for atoms, entry in _inequalities(core, bound) if len(core.terms) > 1 else ():
                index[atoms].append(entry)
        return index

    def decided(self, condition: Condition) -> Condition:
        """A bool if the facts settle it, and else what remains to be asked."""
        if isinstance(condition, bool):
            return condition
        if isinstance(condition, Junction):
            rest = junction(condition.needs_all, *map(self.decided, condition.parts))
            for form in (condition, rest):
                if form in self.assumed or negation(form) in self.assumed:
                    return form in self.assumed
            return rest
        key = condition.relation, condition.left, condition.right
        if (found := self._decided.get(key)) is None:
            simple = Comparison(condition.relation, *self.simplified(key[1:]))
            found = self._decided[key] = self._compared(simple)
        return found

    def _compared(self, condition: Comparison) -> Condition:
        # An equation may show only in the difference, as in `n // 2 == n - n // 2`.
        excess = self.simplified(condition.excess) if self.equations else condition.excess
        is_equality = condition.relation == "eq"
        if condition.relation in ("le", "lt"):
            if self.is_non_negative(excess):
                return True
            return False if self.is_non_negative(-excess - 1) else condition
        if isinstance(excess, int):
            return (excess == 0) == is_equality
        core, scale, shift = _normal(excess)
        if shift % scale or Comparison("ne", core, -shift // scale) in self.assumed:
            return not is_equality
        if self.is_non_negative(excess - 1) or self.is_non_negative(-excess - 1):
            return not is_equality
        return is_equality if self._is_zero(excess) else condition

    def _is_zero(self, size: Size) -> bool:
        return self.is_non_negative(size) and self.is_non_negative(-size)

    def are_equal(self, left: Size, right: Size) -> bool:
        left, right = self.simplified((left, right))
        return left == right or self._is_zero(left - right)

    def assuming(self, condition: Condition) -> Facts:
        """Raises `Contradiction` if the condition is known to be false."""
        return self._assuming(condition)._with_choices_made(conditions.symbols_in(condition))

    def range_if(self, condition: Condition, size: Size) -> Range:
        try:
            facts = self._assuming(condition)
        except Contradiction:
            return self.range(size)
        if isinstance(size, int) or size not in self.choices:
            return facts.range(size)
        first, second, sign = self.choices[size]
        ends = map(min if sign > 0 else max, facts.range(first), facts.range(second))
        return facts.range(size).meet(Range(*ends))

    def _assuming(self, condition: Condition) -> Facts:
        match rest := self.decided(condition):
            case False:
                raise Contradiction
            case Junction(True, parts):
                facts = self
                for part in parts:
                    facts = facts._assuming(part)
                return facts
            case Junction(False, parts):
                facts = self._changed(assumed=self.assumed | {rest})
                if len(numbers := conditions.symbols_in(rest)) != 1:
                    return facts
                symbol = sizes.symbol(*numbers)
                lows, highs = zip(*(self.range_if(part, symbol) for part in parts), strict=True)
                return facts._bounded(symbol, Range(min(lows), max(highs)))
            case Comparison("ne", excess=Polynomial() as excess):
                for sign in (1, -1):
                    if self.is_non_negative(excess * sign):
                        return self._bounded(excess * sign, Range(1))
                core, scale, shift = _normal(excess)
                different = Comparison("ne", core, -shift // scale)
                return self._changed(assumed=self.assumed | {different})
            case Comparison(relation):
                return self._bounded(rest.excess, Range(0, 0 if relation == "eq" else math.inf))
        return self

    def choosing(self, symbol: Polynomial, first: Size, second: Size, is_least: bool) -> Facts:
        """With a new symbol that is the least or the greatest of two sizes."""
        facts = self._changed(
            choices={**self.choices, symbol: (first, second, 1 if is_least else -1)}
        )
        for size in (first, second):
            if not isinstance(size, int):
                facts = facts._bounded(size - symbol, Range(0) if is_least else Range(high=0))
        return facts

    def _with_choices_made(self, news: frozenset[int]) -> Facts:
        """A minimum that is below one size is the other. `news` are the symbols just learnt of."""
        for symbol, (*pair, sign) in reversed([*self.choices.items()]):
            involved = sizes.symbols_in((symbol, *pair))
            for wrong, right in (pair, pair[::-1]) if involved & news else ():
                if self.is_non_negative(self.simplified((wrong - symbol) * sign - 1)):
                    others = {key: x for key, x in self.choices.items() if key != symbol}
                    facts = self._changed(choices=others)._bounded(symbol - right, Range(0, 0))
                    return facts._with_choices_made(news | involved)
        return self

    def _changed(self, **changes: Any) -> Facts:
        same = {} if "definitions" in changes else self._known
        return replace(self, **changes, _known=same, _ranges={}, _proved={}, _decided={})

    def _bounded(self, size: Size, allowed: Range) -> Facts:
        size = self.simplified(size)
        if isinstance(size, int):
            if not allowed.low <= size <= allowed.high:
                raise Contradiction
            return self
        core, scale, shift = _normal(size)
        low, high = (allowed.low - shift, allowed.high - shift)[:: 1 if scale > 0 else -1]
        bound = Range(
            -(-low // scale) if math.isfinite(low) else -math.inf,
            high // scale if math.isfinite(high) else math.inf,
        ).meet(self.bounds.get(core, Range()))
        low, high = bound.meet(self._range(core))
        if low > high:
            raise Contradiction
        if low < high:
            return self._changed(bounds={**self.bounds, core: bound})
        if solution := _solved(zero := core - int(low)):
            return self._defining(*solution)
        return self._changed(equations=(*self.equations, zero))

    def _defining(self, atom: Atom, definition: Size) -> Facts:
        """What was known in terms of the atom is restated without it."""
        involved = sizes.symbols_of_atom(atom)
        stale = {core: bound for core, bound in self.bounds.items() if core.symbols & involved}
        stale[sizes.of_atom(atom)] = self._atom_range(atom)
        stale |= {zero: Range(0, 0) for zero in self.equations if zero.symbols & involved}
        definitions = {atom: definition}
        for other, size in self.definitions.items():
            if _mentions(sizes.of_atom(other), atom):
                stale[sizes.of_atom(other) - size] = Range(0, 0)  # type: ignore[index]
            else:
                definitions[other] = size
        restated = {x for x in self.assumed if isinstance(x, Comparison)}
        facts = self._changed(
            definitions=definitions,
            bounds={core: bound for core, bound in self.bounds.items() if core not in stale},
            equations=tuple(zero for zero in self.equations if zero not in stale),
            assumed=self.assumed - restated,
        )
        for core, bound in stale.items():
            facts = facts._bounded(core, bound)
        if isinstance(atom, Quotient) and isinstance(atom.divisor, int) and atom.divisor > 0:
            remainder = atom.dividend - definition * atom.divisor
            facts = facts._bounded(remainder, Range(0, atom.divisor - 1))
        for condition in sorted(restated, key=str):
            facts = facts._assuming(condition)
        return facts


@lru_cache(maxsize=1 << 14)
def _normal(size: Polynomial) -> tuple[Polynomial, int, int]:
    """`core`, `scale` and `shift`, such that the size is `core * scale + shift`."""
    terms = [term for term in size.terms if term[0]]
    scale = math.gcd(*(n for _, n in terms)) * (1 if terms[0][1] > 0 else -1)
    core = sizes.total((atoms, n // scale) for atoms, n in terms)
    assert isinstance(core, Polynomial)
    return core, scale, sizes.constant_term(size)


@lru_cache(maxsize=1 << 12)
def _inequalities(core: Polynomial, bound: Range) -> list[tuple[Monomial, tuple[Size, int]]]:
    """For each term: the sizes that a bound makes not negative, with the term's scale in them."""
    return [
        (atoms, ((core - int(end)) * sign, scale * sign))
        for sign, end in ((1, bound.low), (-1, bound.high))
        if math.isfinite(end)
        for atoms, scale in core.terms
    ]


def _solved(zero: Size) -> tuple[Atom, Size] | None:
    """An atom that the equation gives in terms of others: the latest symbol, or else a quotient."""
    found: list[tuple[bool, int, int, Atom, Size]] = []
    for atoms, scale in sizes.terms_of(zero):
        if len(atoms) == 1 and abs(scale) == 1:
            (atom,) = atoms
            definition = sizes.of_atom(atom) - zero * scale
            if not _mentions(definition, atom):
                latest = max(sizes.symbols_of_atom(atom))
                found.append((isinstance(atom, Symbol), latest, len(found), atom, definition))
    return max(found)[3:] if found else None


def _mentions(size: Size, wanted: Atom) -> bool:
    return any(
        atom == wanted
        or (
            isinstance(atom, Quotient)
            and (_mentions(atom.dividend, wanted) or _mentions(atom.divisor, wanted))
        )
        for atoms, _ in sizes.terms_of(size)
        for atom in atoms
    )
