"""Sets Python up for the compiler's work, and back again afterwards."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# xDSL's parser and printer take about ten frames for each level of nested branches.
_FRAMES = 10_000

_lock = threading.RLock()
_threads: set[int] = set()
_before: list[tuple[bool, int]] = []
"""Whether the collector was on, and the recursion limit, while any thread is at work."""


@contextmanager
def headroom() -> Iterator[None]:
    """A deeper stack, and no cycle collection: IR is many small objects that all survive.

    Only a thread's outermost counts, so Ctrl-C may cut an inner one short anywhere.
    """
    if (thread := threading.get_ident()) in _threads:
        yield
        return
    try:
        _enter(thread)
        yield
    finally:
        try:
            _leave(thread)
        finally:
            _leave(thread)  # in case Ctrl-C ended the first


def _enter(thread: int) -> None:
    with _lock:
        _threads.add(thread)
        if not _before:
            _before.append((gc.isenabled(), sys.getrecursionlimit()))
        gc.disable()
        sys.setrecursionlimit(max(_FRAMES, sys.getrecursionlimit()))


def _leave(thread: int) -> None:
    with _lock:
        _threads.discard(thread)
        if _before and not _threads:
            collects, limit = _before[0]
            (gc.enable if collects else gc.disable)()
            sys.setrecursionlimit(limit)
            _before.clear()
