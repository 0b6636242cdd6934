"""Conjugate views, which torch marks with a bit that numpy does not have.

Here such a view is a second piece of memory, a mirror, that holds the conjugates of its source.
For as long as anything refers to the mirror, each write to either side is repeated on the other.
Only the interpreter does that, so a kernel must not write to memory that `is_linked`.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from verglas.errors import UnsupportedError
from verglas.operators import storage
from verglas.operators.dtypes import Array


class _Link(NamedTuple):
    source: Array
    memory: weakref.ref[Array]
    """The bytes of the mirror, which every view of it keeps alive."""


LINKS: dict[int, _Link] = {}
"""Nearly always empty, which is all that most writes need to know."""


def _mirror_in(memory: Array, source: Array) -> Array:
    start = source.ctypes.data - byte_bounds(source)[0]
    return np.ndarray(source.shape, source.dtype, memory, start, source.strides)


def conjugate_view(source: Array) -> Array:
    """A mirror of complex numbers, with their strides."""
    if not source.size:
        return source.view()
    low, high = byte_bounds(source)
    memory = np.empty(high - low, np.uint8)
    mirror = np.conjugate(source, out=_mirror_in(memory, source))
    mirror.flags.writeable = source.flags.writeable
    key = id(memory)
    LINKS[key] = _Link(source, weakref.ref(memory, lambda _: LINKS.pop(key)))
    return mirror


def _pairs() -> Iterator[tuple[int, Array, Array]]:
    """The key, the source and the mirror of each link."""
    for key, (source, reference) in LINKS.copy().items():  # a collection may drop one meanwhile
        if (memory := reference()) is not None:
            yield key, source, _mirror_in(memory, source)


def elements_from(array: Array, count: int) -> Array:
    """As `storage.elements_from`, on either side of a link. A mirror has no storage of its own."""
    owner = storage.owner_of(array)
    if (link := LINKS.get(id(owner))) is not None:
        source = link.source
        offset = array.ctypes.data - _mirror_in(owner, source).ctypes.data
        if array.dtype != source.dtype:
            raise UnsupportedError("resizing the parts of a conjugate view is not supported")
        start = storage.empty_view(source, offset, [0], source.dtype)
        # Without elements it would be no mirror, and could not grow as one.
        return conjugate_view(elements_from(start, max(count, 1)))[:count]
    elements = storage.elements_from(array, count)
    if (grown := storage.owner_of(elements)) is not owner:
        address = storage.storage_of(array)[0].ctypes.data
        for key, (source, memory) in LINKS.copy().items():
            if storage.owner_of(source) is owner:
                place = source.ctypes.data - address, source.strides
                LINKS[key] = _Link(np.ndarray(source.shape, source.dtype, grown, *place), memory)
    return elements


def is_linked(*arrays: Array) -> bool:
    sides = (side for _, *both in _pairs() for side in both)
    return any(np.may_share_memory(side, array) for side in sides for array in arrays)


def _across(start: Array, done: set[int]) -> Iterator[tuple[Array, Array]]:
    """The near and the far side of each link that a write to `start` crosses, in that order."""
    for key, source, mirror in _pairs():
        for near, far in ((mirror, source), (source, mirror)):
            if key not in done and np.may_share_memory(near, start):
                done.add(key)
                yield near, far
                yield from _across(far, done)


def repeat_write(written: Array) -> None:
    for near, far in _across(written, set()):
        np.conjugate(near, out=far)


def linked_among(arrays: Sequence[Array]) -> list[Array]:
    """Those of the arrays on which a write to one of them would be repeated."""
    reached = [far for array in arrays for _, far in _across(array, set())] if LINKS else []
    return [array for array in arrays if any(np.may_share_memory(array, far) for far in reached)]


def is_inverted(array: Array) -> bool:
    """Whether it is torch's conjugate view if it is complex, or else its negated view."""
    for _, source, mirror in _pairs():
        if np.may_share_memory(mirror, array):
            is_real_part = (array.ctypes.data - mirror.ctypes.data) % mirror.itemsize == 0
            return not is_inverted(source) and (np.iscomplexobj(array) or not is_real_part)
    return False
