"""Conjugate views, which torch marks with a bit that numpy does not have.

Here such a view is a second piece of memory, a mirror, that holds the conjugates of its source.
One whose imaginary part has been resized holds negated numbers, as torch's negated view reads them.
For as long as anything refers to the mirror, each write to either side is repeated on the other.
Only the interpreter does that, so a kernel must not write to memory that `is_linked`.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from verglas.operators import storage
from verglas.operators.dtypes import Array


class _Link(NamedTuple):
    source: Array
    memory: weakref.ref[Array]
    """The bytes of the mirror, which every view of it keeps alive."""
    flip: np.ufunc


LINKS: dict[int, _Link] = {}
"""Nearly always empty, which is all that most writes need to know."""


def _mirror_in(memory: Array, source: Array) -> Array:
    start = source.ctypes.data - byte_bounds(source)[0]
    return np.ndarray(source.shape, source.dtype, memory, start, source.strides)


def conjugate_view(source: Array, flip: np.ufunc = np.conjugate) -> Array:
    """A mirror, with the strides of its source."""
    if not source.size:
        return source.view()
    low, high = byte_bounds(source)
    memory = np.empty(high - low, np.uint8)
    mirror: Array = flip(source, out=_mirror_in(memory, source))
    mirror.flags.writeable = source.flags.writeable
    key = id(memory)
    LINKS[key] = _Link(source, weakref.ref(memory, lambda _: LINKS.pop(key)), flip)
    return mirror


def _pairs() -> Iterator[tuple[_Link, Array, Array]]:
    """Each link, with its source and its mirror."""
    for link in LINKS.copy().values():  # a collection may drop one meanwhile
        if (memory := link.memory()) is not None:
            yield link, link.source, _mirror_in(memory, link.source)


def _flip_of(part: Array, link: _Link, mirror: Array) -> np.ufunc | None:
    """What the source's numbers undergo in a part of its mirror."""
    if link.flip is not np.conjugate or np.iscomplexobj(part):
        return link.flip
    is_imaginary = (part.ctypes.data - mirror.ctypes.data) % mirror.itemsize
    return np.negative if is_imaginary else None


def _start_in_source(part: Array, link: _Link, mirror: Array) -> Array:
    return storage.empty_view(link.source, part.ctypes.data - mirror.ctypes.data, [0], part.dtype)


def stored(array: Array) -> Array:
    """An array that starts where this one does in torch, which has no mirrors."""
    while (link := LINKS.get(id(owner := storage.owner_of(array)))) is not None:
        array = _start_in_source(array, link, _mirror_in(owner, link.source))
    return array


def elements_from(array: Array, count: int) -> Array:
    """As `storage.elements_from`, on either side of a link. A mirror has no storage of its own."""
    owner = storage.owner_of(array)
    if (link := LINKS.get(id(owner))) is not None:
        mirror = _mirror_in(owner, link.source)
        start = _start_in_source(array, link, mirror)
        if (flip := _flip_of(array, link, mirror)) is None:
            return elements_from(start, count)
        # Without elements it would be no mirror, and could not grow as one.
        return conjugate_view(elements_from(start, max(count, 1)), flip)[:count]
    elements = storage.elements_from(array, count)
    if (grown := storage.owner_of(elements)) is not owner:
        address = storage.storage_of(array)[0].ctypes.data
        for key, link in LINKS.copy().items():
            if storage.owner_of(source := link.source) is owner:
                place = source.ctypes.data - address, source.strides
                moved = np.ndarray(source.shape, source.dtype, grown, *place)
                LINKS[key] = link._replace(source=moved)
    return elements


def is_linked(*arrays: Array) -> bool:
    sides = (side for _, *both in _pairs() for side in both)
    return any(np.may_share_memory(side, array) for side in sides for array in arrays)


def _across(start: Array, done: set[int]) -> Iterator[tuple[_Link, Array, Array]]:
    """Each link that a write to `start` crosses, in that order, with its near and its far side."""
    for link, source, mirror in _pairs():
        for near, far in ((mirror, source), (source, mirror)):
            if id(link) not in done and np.may_share_memory(near, start):
                done.add(id(link))
                yield link, near, far
                yield from _across(far, done)


def repeat_write(written: Array) -> None:
    for link, near, far in _across(written, set()):
        link.flip(near, out=far)


def linked_among(arrays: Sequence[Array]) -> list[Array]:
    """Those of the arrays on which a write to one of them would be repeated."""
    reached = [far for array in arrays for *_, far in _across(array, set())] if LINKS else []
    return [array for array in arrays if any(np.may_share_memory(array, far) for far in reached)]


def is_inverted(array: Array) -> bool:
    """Whether it is torch's conjugate view if it is complex, or else its negated view."""
    for link, source, mirror in _pairs():
        if np.may_share_memory(mirror, array):
            return _flip_of(array, link, mirror) is not None and not is_inverted(source)
    return False
