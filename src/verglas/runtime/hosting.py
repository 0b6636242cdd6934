"""What the hosts of lowered functions share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from verglas.lowering.boundary import Named, Slot
from verglas.state.heap import Heap


class Miss(Enum):
    """What a version gives if it has changed nothing."""

    UNFIT = auto()
    """The call is not one for this version. Another may take it."""
    RAISES = auto()
    """The version took the call, and found that the model itself raises."""
    CRAMPED = auto()
    """The version took the call, and needs a larger workspace for it."""


UNFIT, RAISES, CRAMPED = Miss


class Shortcut(NamedTuple):
    """Makes a method that is one segment quicker to call. The native engine has one."""

    around: Callable[..., Callable[..., Any]]
    resume: Callable[..., Any]
    """Finishes a call from its `Miss` and its arguments."""


class Workspace:
    """What one stream's calls work in."""

    def __init__(self) -> None:
        self.native: Any = None
        """The native engine's arena, which all versions use in turn."""
        self.call_fits: Callable[[], bool] | None = None
        """Tells whether the current call is like one that the module was compiled for at once."""
        self.compiled_for: dict[Any, tuple[Sequence[Any], Heap]] | None = None
        """In a rehearsal, it gets the last call that each segment made a version for."""

    def first_result(self, versions: Sequence[Callable[..., Any]], arguments: Sequence[Any]) -> Any:
        """Of the first version that takes a call, with all the room that it needs."""
        for version in versions:
            while (result := version(*arguments)) is CRAMPED:
                if not self.native.grow():
                    return RAISES  # the interpreter may need less, or else says so
            if result is not UNFIT:
                return result
        return UNFIT


class Version(ABC):
    """A lowered function and its boundary, ready to run. Streams share it."""

    @abstractmethod
    def bind(self, heap: Heap, workspace: Workspace) -> Callable[..., Any]:
        """A function of the original's arguments, which gives its results or a `Miss`."""


def holder_of(place: Named | Slot, heap: Heap) -> tuple[Any, int | None]:
    """The value that the code names, or else the list of slots and a position in it."""
    if isinstance(place, Named):
        return heap.value(place.name), None
    owner = heap.value(place.owner)
    return owner.slots, owner.cls.indices[place.name]
