"""A solver for sets that flow into each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import islice


class FlowSet:
    __slots__ = ("items", "watchers")

    def __init__(self) -> None:
        self.items: dict[Hashable, None] = {}
        self.watchers: dict[Watcher, int] = {}
        """How many of the items each has seen."""


Watcher = FlowSet | Callable[[Hashable], None]


class Flow:
    def __init__(self) -> None:
        self._grown: dict[FlowSet, None] = {}

    def add(self, target: FlowSet, item: Hashable) -> None:
        self._merge(target, {item: None})

    def watch(self, source: FlowSet, watcher: Watcher) -> None:
        """Every item that the source ever has goes into a set, or is given to a function."""
        source.watchers.setdefault(watcher, 0)
        self._update(source, watcher)

    def solve(self) -> None:
        """Oldest first, so that items gather and move on together."""
        while self._grown:
            for source in tuple(self._grown):
                del self._grown[source]
                for watcher in tuple(source.watchers):
                    self._update(source, watcher)

    def _update(self, source: FlowSet, watcher: Watcher) -> None:
        seen, source.watchers[watcher] = source.watchers[watcher], len(source.items)
        if seen == len(source.items):
            return
        if isinstance(watcher, FlowSet):
            self._merge(watcher, source.items)
        else:
            for item in tuple(islice(source.items, seen, None)):
                watcher(item)

    def _merge(self, target: FlowSet, items: dict[Hashable, None]) -> None:
        """A whole dict, since its hashes are reused, and xDSL computes them in Python."""
        count = len(target.items)
        target.items |= items
        if target.watchers and len(target.items) > count:
            self._grown[target] = None
