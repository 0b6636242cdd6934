"""A solver for sets that flow into each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable


class FlowSet:
    __slots__ = ("items", "watchers")

    def __init__(self) -> None:
        self.items: dict[Hashable, None] = {}
        self.watchers: list[FlowSet | Callable[[Hashable], None]] = []


class Flow:
    """Watchers may see an item twice, so what they do must be idempotent."""

    def __init__(self) -> None:
        self._pending: list[tuple[FlowSet, Hashable]] = []

    def add(self, target: FlowSet, item: Hashable) -> None:
        if item not in target.items:
            target.items[item] = None
            if target.watchers:
                self._pending.append((target, item))

    def watch(self, source: FlowSet, watcher: FlowSet | Callable[[Hashable], None]) -> None:
        """Every item that the source ever has goes into a set, or is given to a function."""
        source.watchers.append(watcher)
        for item in tuple(source.items):
            self._deliver(watcher, item)

    def solve(self) -> None:
        while self._pending:
            source, item = self._pending.pop()
            for watcher in tuple(source.watchers):
                self._deliver(watcher, item)

    def _deliver(self, watcher: FlowSet | Callable[[Hashable], None], item: Hashable) -> None:
        if isinstance(watcher, FlowSet):
            self.add(watcher, item)
        else:
            watcher(item)
