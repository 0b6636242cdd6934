"""Locks that a fork waits for.

A child has only the thread that forked. Work that another thread had begun would stay half done in
it, and its lock would be held for ever.
"""

from __future__ import annotations

import os
import threading
import weakref
from _thread import RLock

_locks: weakref.WeakSet[RLock] = weakref.WeakSet()
_registering = RLock()


class _Held(threading.local):
    def __init__(self) -> None:
        self.locks: list[RLock] = []


_held = _Held()


def new_lock() -> RLock:
    lock = RLock()
    with _registering:
        _locks.add(lock)
    return lock


def _acquire_all() -> None:
    # A call can nest in another, so no order is safe. Giving way lets the outer one end.
    patience = 0.05
    while not _try_all(patience):
        _release_all()
        patience *= 2


def _try_all(patience: float) -> bool:
    def take(lock: RLock) -> bool:
        if is_taken := lock.acquire(timeout=patience):
            _held.locks.append(lock)
        return is_taken

    while take(_registering):
        if not (missing := set(_locks).difference(_held.locks)):
            return True
        _held.locks.pop().release()  # the calls that are awaited may make locks
        if not all(map(take, missing)):
            break
    return False


def _release_all() -> None:
    while _held.locks:
        _held.locks.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
