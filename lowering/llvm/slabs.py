"""Gathers small packed weights in huge pages.

A streaming model reads them all on each call, usually after other work has emptied the caches, and
then spends much of its time on finding small pages.
"""

from __future__ import annotations

import mmap
import threading
import weakref
from contextlib import suppress

import numpy as np

from verglas.operators.dtypes import Array

ALIGNMENT = 64
_HUGE_PAGE = 2 << 20
_SLAB = 4 * _HUGE_PAGE


class _Current(threading.local):
    """A slab lives for as long as an array in it does."""

    slab: weakref.ref[Array] | None = None
    used = 0


_current = _Current()


def gathered(array: Array) -> Array:
    """The array, or a copy of it beside those that came before."""
    if not (0 < array.nbytes <= _HUGE_PAGE and array.flags.c_contiguous):
        return array
    slab = None if _current.slab is None else _current.slab()
    if slab is None or _current.used + array.nbytes > slab.size:
        slab = _new_slab()
        _current.slab, _current.used = weakref.ref(slab), -slab.ctypes.data % _HUGE_PAGE
    # Through a memoryview, so that the copy counts as an allocation of its own.
    part = slab.data[_current.used : _current.used + array.nbytes]
    copy: Array = np.frombuffer(part, array.dtype).reshape(array.shape)
    _current.used += array.nbytes + -array.nbytes % ALIGNMENT
    copy[...] = array
    return copy


def _new_slab() -> Array:
    memory = mmap.mmap(-1, _SLAB + _HUGE_PAGE, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # not every system has them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)
