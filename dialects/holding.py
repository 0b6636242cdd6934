"""Holds constants so that their memory can be dropped while a rearranged copy has all of it.

Dropping only lets go of references. So memory stays for as long as anyone has an array in it, and
whoever asks after that gets new memory with the same bytes.
"""

from __future__ import annotations

import ctypes
import gc
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from typing import NamedTuple

import numpy as np

from verglas import forks
from verglas.operators.dtypes import Array, DType
from verglas.operators.storage import owner_of, pages, storage_of

_LEAST_DROPPED = _CHUNK = 64 << 10
_LEAST_COLLECTED = 4 << 20
"""Bytes that are worth a run of the garbage collector."""

_lock = forks.new_lock()
_numbers = count()
_allocations: weakref.WeakValueDictionary[int, Allocation] = weakref.WeakValueDictionary()
"""By the `id` of the array that owns the memory."""
_restored: ContextVar[list[Array] | None] = ContextVar("restored", default=None)
_unwanted: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
"""Memory that only garbage may still refer to."""


class Place(NamedTuple):
    """Of a tensor in an allocation, in bytes."""

    shape: tuple[int, ...]
    dtype: DType
    offset: int
    strides: tuple[int, ...]

    def within(self, memory: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)


Undo = Callable[[Array, Array], None]
"""Fills its first argument with what its second was made from."""


class _Copy(NamedTuple):
    place: Place
    made: Held
    undo: Undo


class Allocation:
    """The memory of one array and its views. It keeps its identity wherever that memory lies."""

    def __init__(self, owner: Array) -> None:
        self.number, self.size = next(_numbers), storage_of(owner)[0].size
        self.kept: Array | None = owner
        self.holders = weakref.WeakSet[Held]()
        self.origins: Sequence[tuple[Allocation, _Copy]] = ()
        """What parts of it were copied from, until `drop_originals` has looked at that."""
        self.copies: Sequence[_Copy] = ()
        """What it can be restored from, once it is dropped."""
        self.exact_in: DType | None = None
        """The shorter float that all its elements were widened from."""
        self._live_in(owner)

    @staticmethod
    def of(array: Array) -> Allocation:
        owner = owner_of(array)
        with _lock:
            found = _allocations.get(id(owner))
            # Ctrl-C can end the callback that forgets an owner, whose `id` is then used again.
            return found if found and found._owner() is owner else Allocation(owner)

    def _live_in(self, owner: Array) -> None:
        key, known = id(owner), _allocations
        self._owner = weakref.ref(owner, lambda _: known.pop(key, None))
        known[key] = self

    def memory(self, equal: Array | None = None) -> Array:
        """Its bytes. If they are gone, an array that owns equal ones spares restoring them."""
        with _lock:
            if (owner := self._owner()) is None:
                owner = _filled(pages(self.size), self.copies) if equal is None else equal
                self._live_in(owner)
                if (restored := _restored.get()) is not None:
                    restored.append(owner)
        return storage_of(owner)[0]

    def _drop_for(self, copies: Sequence[_Copy]) -> None:
        """Only if they are seen to give back every byte."""
        if self.kept is None or self.size < _LEAST_DROPPED:
            return
        if any(copy.made.allocation._needs(self) for copy in copies):
            return  # equal constants are shared, so each of two may be a copy of the other
        if sum(math.prod(x.place.shape) * x.place.dtype.itemsize for x in copies) < self.size:
            return
        if not _same_bytes(_filled(np.zeros(self.size, np.uint8), copies), self.memory()):
            return
        expect_to_go([self.kept])
        self.copies = copies
        self.kept = None
        for holder in self.holders:
            holder._array = None

    def _needs(self, other: Allocation) -> bool:
        return self is other or any(copy.made.allocation._needs(other) for copy in self.copies)


def _filled(memory: Array, copies: Sequence[_Copy]) -> Array:
    with np.errstate(all="ignore"):
        for place, made, undo in copies:
            undo(place.within(memory), made.array)
    return memory


def _same_bytes(first: Array, second: Array) -> bool:
    parts = (slice(start, start + _CHUNK) for start in range(0, first.size, _CHUNK))
    return all(first[part].tobytes() == second[part].tobytes() for part in parts)


class Held:
    """An array that does not keep its memory from being dropped."""

    _array: Array | None

    def __init__(self, array: Array) -> None:
        self.allocation = Allocation.of(array)
        self.place = Place(array.shape, array.dtype, storage_of(array)[1], array.strides)
        self._is_writable = array.flags.writeable
        with _lock:
            self._array = None if self.allocation.kept is None else array
            self.allocation.holders.add(self)

    @property
    def array(self) -> Array:
        if (array := self._array) is None:
            array = self.place.within(self.allocation.memory())
            array.flags.writeable &= self._is_writable
        return array

    @property
    def key(self) -> Hashable:
        """Equal for the same elements in the same memory. It keeps nothing alive."""
        return self.allocation.number, self.place

    def note_origins(self, origins: Iterable[tuple[Array, Undo]]) -> None:
        """Says that it has all elements of these arrays, and how to get them back."""
        sources = [(Held(array), undo) for array, undo in origins]
        self.allocation.origins = [
            (x.allocation, _Copy(x.place, self, undo)) for x, undo in sources
        ]


def drop_originals(arrays: Iterable[Array]) -> None:
    """Drops what these were copied from, and what that was, as the caller is going to keep them."""
    with _lock:
        pending = [*map(Allocation.of, arrays)]
        while pending:
            found: dict[Allocation, list[_Copy]] = {}
            for allocation in pending:
                origins, allocation.origins = allocation.origins, ()
                for source, copy in origins:
                    found.setdefault(source, []).append(copy)
            for source, copies in found.items():
                source._drop_for(copies)
            pending = [*found]


def expect_to_go(arrays: Iterable[Array]) -> None:
    """If much of their memory is still there at the next `collect`, that runs the collector."""
    with _lock:
        _unwanted.update((id(owner), owner) for owner in map(owner_of, arrays))


def collect() -> None:
    """IR is full of cycles, and compiled calls never start the collector.

    It can take 0.1 s, so it is only for calls that compile.
    """
    with _lock:
        if not gc.isenabled() or sum(x.nbytes for x in _unwanted.values()) < _LEAST_COLLECTED:
            return
        _unwanted.clear()
    gc.collect()
    _trim()


def _trim() -> None:
    with suppress(AttributeError, OSError, TypeError):  # only glibc has it, or needs it
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def restoring_once() -> Iterator[None]:
    """What is restored in here stays until the end of the outermost of these."""
    if _restored.get() is not None:
        yield
        return
    restored: list[Array] = []
    try:
        _restored.set(restored)
        yield
    finally:
        _restored.set(None)
        expect_to_go(restored)
        restored.clear()


@contextmanager
def compiling() -> Iterator[None]:
    """Restores only once. If it ends well, what was dropped goes back to the system."""
    with restoring_once():
        yield
    if _restored.get() is None:
        collect()
        _trim()
