"""Which derivatives torch may give in one piece of memory.

Where a formula passes a gradient on unchanged, as that of `x + 1` does, torch makes no copy. Ours
always are copies, so a program that could tell is refused. This errs towards finding such memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

from verglas.analysis.graphs import reachable
from verglas.operators import primitives as p
from verglas.operators.autograd import Sharing
from verglas.operators.gradients.pointwise import STEPS
from verglas.operators.primitives import Primitive, Shape


class Way(Enum):
    """What an operand gets of the result's gradient."""

    NOTHING = auto()
    NEW = auto()
    SAME = auto()
    VIEW = auto()
    PIECE = auto()
    """A view that the other operands' do not overlap."""
    REPEATED = auto()


class Use(NamedTuple):
    user: Hashable
    position: Hashable
    way: Way
    is_certain: bool = True
    """Whether it adds to the gradient on every way through branches and loops."""


class _Seed(NamedTuple):
    number: int


_PASSING = {("add", 0), ("add", 1), ("sub", 0), ("fma", 2), ("fmod", 0), ("conj", 0)}
_PASSING_RULES = {("flat", 1), ("flat_slope", 1), ("following", 2)}


def way_back(primitive: Primitive, position: int, operand: Shape, result: Shape) -> Way:
    is_whole = len(operand) == len(result) and not any(
        type(m) is type(n) is int and m != n for m, n in zip(operand, result, strict=True)
    )
    match primitive:
        case p.Elementwise(function) if function in STEPS:
            return Way.NOTHING
        case p.Derived(rule) if (rule, position) in _PASSING_RULES:
            return Way.SAME
        case p.Derived("flat" | "following"):
            return Way.NOTHING
        case p.Elementwise(function) if is_whole and (function, position) in _PASSING:
            return Way.SAME
        case p.Watch() | p.Check() | p.Cast() | p.Scatter("sum") if position == 0:
            return Way.SAME
        case p.Slice(steps=steps) if -1 in steps:
            return Way.NEW
        case p.Broadcast() | p.Slice() | p.Reindex() if is_whole:
            return Way.SAME
        case p.Scan(_, axis) if operand[axis] == 1:
            return Way.SAME
        case p.Derived("determinant") if operand[-1] == 1:
            return Way.VIEW
        case p.Reshape() | p.Permute() | p.ToParts() | p.FromParts():
            return Way.VIEW
        case p.UpdateSlice() | p.Scatter("set") if position == 1:
            return Way.VIEW
        case p.Pad() if position == 0:
            return Way.VIEW
        case p.Concat():
            return Way.PIECE
        case p.Reduce("sum", axes):
            return Way.VIEW if all(operand[axis] == 1 for axis in axes) else Way.REPEATED
    return Way.NEW


def shared(
    uses: Iterable[tuple[Hashable, Use]],
    ends: Sequence[Hashable],
    starts: Sequence[Hashable],
    are_kept: bool,
    knows_views: bool = True,
) -> Sharing:
    """`uses` are those of each value on the way to an end. With `are_kept` it is for `.grad`s,
    which are copies unless they are dense views, since nothing else holds those."""
    ending = (Way.NEW, Way.REPEATED) if are_kept else (Way.NEW,)
    seeded = ((end, Use(_Seed(n), 0, Way.SAME)) for n, end in enumerate(ends))
    by_value = defaultdict[Hashable, list[Use]](list)
    for value, use in (*uses, *seeded):
        if use.way is not Way.NOTHING:
            by_value[value].append(use)
    meeting = defaultdict[Hashable, list[tuple[int, Use]]](list)
    for n, start in enumerate(starts):
        first = Use(start, _Seed(n), Way.SAME), not (are_kept and knows_views)
        for use in _passed_through(first, by_value, ending):
            meeting[use.user].append((n, use))
    # Those that come to a value by one use have met before it.
    overlap = any(
        m != n and a != b and not (a.way is b.way is Way.PIECE)
        for arrivals in meeting.values()
        for (m, a), (n, b) in combinations(arrivals, 2)
    )
    return Sharing({x.number for x in meeting if type(x) is _Seed}, overlap)


def _passed_through(
    first: tuple[Use, bool], uses: Mapping[Hashable, list[Use]], ending: Sequence[Way]
) -> set[Use]:
    """The uses whose gradients may be the memory of the first's. If that does not count, then none
    does before the first view."""

    def onward(step: tuple[Use, bool]) -> list[tuple[Use, bool]]:
        last, counts = step
        following = uses.get(last.user, [])
        certain = [use for use in following if use.is_certain]
        following = [] if len(certain) > 1 else certain or following  # a sum is new
        return [(x, counts or x.way is not Way.SAME) for x in following if x.way not in ending]

    return {use for use, counts in reachable([first], onward) if counts}
