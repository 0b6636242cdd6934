"""Sets Python up for the compiler's work, and back again afterwards."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# xDSL's parser and printer take about ten frames for each level of nested branches.
_FRAMES = 10_000

_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def headroom() -> Iterator[None]:
    """A deeper stack, and no cycle collection: IR is many small objects that all survive."""
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _restore.callback(gc.enable if gc.isenabled() else gc.disable)
            _restore.callback(sys.setrecursionlimit, sys.getrecursionlimit())
            gc.disable()
            sys.setrecursionlimit(max(_FRAMES, sys.getrecursionlimit()))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _restore.close()
