"""Statements about sizes, whose truth may be known only at run time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from verglas.operators import sizes
from verglas.operators.sizes import Size

Relation = Literal["le", "lt", "eq", "ne"]


@dataclass(frozen=True)
class Comparison:
    """Its sides stay apart, since their difference may not fit 64 bits."""

    relation: Relation
    left: Size
    right: Size

    @property
    def excess(self) -> Size:
        """What is zero for `eq`, not zero for `ne`, and otherwise not negative."""
        return self.right - self.left - int(self.relation == "lt")


@dataclass(frozen=True)
class Junction:
    """Holds if all parts do, or if any does."""

    needs_all: bool
    parts: tuple[Comparison | Junction, ...]


Condition = bool | Comparison | Junction


def negation(condition: Condition) -> Condition:
    match condition:
        case Comparison("eq" | "ne" as relation, left, right):
            return Comparison("ne" if relation == "eq" else "eq", left, right)
        case Comparison(relation, left, right):
            return Comparison("lt" if relation == "le" else "le", right, left)
        case Junction(needs_all, parts):
            return junction(not needs_all, *map(negation, parts))
    return not condition


def junction(needs_all: bool, *conditions: Condition) -> Condition:
    parts: dict[Comparison | Junction, None] = {}
    for condition in conditions:
        if isinstance(condition, bool):
            if condition != needs_all:
                return condition
        elif isinstance(condition, Junction) and condition.needs_all == needs_all:
            parts |= dict.fromkeys(condition.parts)
        else:
            parts[condition] = None
    return Junction(needs_all, tuple(parts)) if len(parts) > 1 else next(iter(parts), needs_all)


def all_of(*conditions: Condition) -> Condition:
    return junction(True, *conditions)


def any_of(*conditions: Condition) -> Condition:
    return junction(False, *conditions)


def symbols_in(condition: Condition) -> frozenset[int]:
    if isinstance(condition, Junction):
        return frozenset().union(*map(symbols_in, condition.parts))
    if isinstance(condition, Comparison):
        return sizes.symbols_in((condition.left, condition.right))
    return frozenset()
