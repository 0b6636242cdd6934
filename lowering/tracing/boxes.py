"""Mutable things during tracing, and how doubt about their aliasing is settled.

Where ways through a program meet, one box stands for what may be any of several. That is harmless
until one of them is written and another is read. Only then is the trace made again, more exactly.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from xdsl.ir import Operation

from verglas.lowering.refusal import Refusal

BEFORE_THE_CALL = -1
WIDEST_REACH = 99
ROLLED, PEELED, UNROLLED = range(3)


@dataclass(frozen=True)
class Site:
    """Where tracing left aliasing open."""

    kind: Literal["branch", "loop", "layout", "strides", "variable"]
    op: Operation
    outer: Site | None = None
    """For a branch that is joined only with the region around it: that region's site."""


class Conflict(Exception):
    """What a site left open turns out to matter."""

    def __init__(self, site: Site) -> None:
        self.site = site


class Unjoinable(Refusal):
    """Two ways through a program differ in more than elements, numbers and sizes."""


@dataclass
class Plan:
    """How exact the trace has to be at each site. It only ever gets more so."""

    size: int
    """Of the function, in ops."""
    reach: Counter[Operation] = field(default_factory=Counter)
    """How many of the places where a branch could be joined are known not to work."""
    conflicts: set[Operation] = field(default_factory=set)
    """The branches that have been traced again because they were joined too soon."""
    loops: Counter[Operation] = field(default_factory=Counter)
    reasons: dict[Operation, str] = field(default_factory=dict)
    """Why a loop cannot stay one."""
    exact_layouts: set[Operation] = field(default_factory=set)
    is_strict: bool = False
    """Whether the program can tell strides that are in doubt from torch's."""
    ignores_doubt: bool = False
    """Whether a whole trace has shown that it cannot, and that no results may share memory."""
    set_apart: set[Operation] = field(default_factory=set)
    """The ops whose results the program differentiates by."""

    def sharpen(self, site: Site) -> None:
        op = site.op
        if site.kind == "layout" and op not in self.exact_layouts:
            self.exact_layouts.add(op)
        elif site.kind == "strides" and not self.is_strict:
            self.is_strict = True
        elif site.kind == "variable":
            if op in self.set_apart:
                raise Refusal("compiled code cannot differentiate by its result", op)
            self.set_apart.add(op)
        elif site.kind == "loop" and self.loops[op] < UNROLLED:
            self.loops[op] += 1
        elif site.kind == "branch" and op not in self.conflicts:
            # Not by its reach: an op asks several questions, and one may have widened that since.
            self.conflicts.add(op)
            self.reach[op] = WIDEST_REACH
        elif site.outer:
            self.sharpen(site.outer)
        else:
            raise Refusal("which values share memory after it is known only at run time", op)


class Box:
    """Holds the current value of a tensor's memory, a container or a slot."""

    def __init__(self, value: Any, born: int) -> None:
        self.value, self.born = value, born
        self.roots: frozenset[Box] = frozenset([self])
        """Two boxes may be one if they share a root."""
        self.sharers: list[Box] = [self]
        self.site: Site | None = None
        self.stale: Site | None = None
        """Set once a box that may be the same has been written."""

    def may_be(self, roots: Iterable[Box], site: Site) -> None:
        self.site, added = site, frozenset(roots) - self.roots
        self.roots |= added
        for root in added:
            root.sharers.append(self)

    def checked(self) -> Any:
        """The value, for an op that reads it."""
        if self.stale:
            raise Conflict(self.stale)
        return self.value

    def note_write(self) -> None:
        for root in self.roots:
            for other in root.sharers:
                if other is not self:
                    later = self if self.born > other.born else other
                    other.stale = other.stale or later.site or self.site or other.site
