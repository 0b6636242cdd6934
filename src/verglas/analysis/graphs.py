"""Graph algorithms that do not recurse, as models can be thousands of calls or blocks deep."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

N = TypeVar("N", bound=Hashable)
Successors = Callable[[N], Iterable[N]]


def reachable(starts: Iterable[N], successors: Successors[N]) -> dict[N, None]:
    """The starts and all that they lead to, as an ordered set."""
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for node in successors(pending.pop()):
            if node not in found:
                found[node] = None
                pending.append(node)
    return found


def components(starts: Iterable[N], successors: Successors[N]) -> Iterator[list[N]]:
    """Strongly connected components, each after those it leads to (the path-based algorithm)."""
    position: dict[N, int | None] = {}
    path: list[N] = []
    boundaries: list[int] = []
    frames: list[tuple[int, Iterator[N]]] = [(-1, iter(starts))]
    while frames:
        at, remaining = frames[-1]
        for node in remaining:
            if node not in position:
                position[node] = len(path)
                boundaries.append(len(path))
                frames.append((len(path), iter(successors(node))))
                path.append(node)
                break
            if (earlier := position[node]) is not None:
                while boundaries[-1] > earlier:
                    boundaries.pop()
        else:
            frames.pop()
            if boundaries and boundaries[-1] == at:
                component, path[at:] = path[boundaries.pop() :], []
                position.update(dict.fromkeys(component))
                yield component


def on_cycles(starts: Iterable[N], successors: Successors[N]) -> set[N]:
    return {
        node
        for component in components(starts, successors)
        if len(component) > 1 or component[0] in successors(component[0])
        for node in component
    }
