"""What the hosts of lowered functions share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from verglas.lowering.boundary import Named, Slot
from verglas.state.heap import Heap

MISS: Any = type("Miss", (), {})()
"""What a version gives if it has changed nothing: the call does not fit it, or would raise."""

Shortcut = Callable[..., Callable[..., Any]]
"""Makes a method quicker to call. The native engine has one."""


class Workspace:
    """What one stream's calls work in, and why the last of them missed."""

    def __init__(self) -> None:
        self.native: Any = None
        """The native engine's arena, which all versions use in turn."""
        self.has_raised = False
        """Whether a version took the call, and found that the model itself raises."""
        self.has_failed = False
        """Whether the last call that was left to the interpreter raised."""

    def recover(self) -> bool:
        """After every version has missed: whether they are worth trying again."""
        return bool(self.native and self.native.recover(self))


class Version(ABC):
    """A lowered function and its boundary, ready to run. Streams share it."""

    @abstractmethod
    def bind(self, heap: Heap, workspace: Workspace) -> Callable[..., Any]:
        """A function of the original's arguments, which gives its results or `MISS`."""


def holder_of(place: Named | Slot, heap: Heap) -> tuple[Any, int | None]:
    """The value that the code names, or else the list of slots and a position in it."""
    if isinstance(place, Named):
        return heap.value(place.name), None
    owner = heap.value(place.owner)
    return owner.slots, owner.cls.indices[place.name]
