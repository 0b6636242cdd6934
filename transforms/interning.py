"""Keeps one copy of each large constant that lowering computes, however many versions do."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from weakref import WeakValueDictionary

import numpy as np

from verglas.operators.dtypes import Array

_LEAST_BYTES = 1 << 14
_OWNERS: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()


def interned(array: Array) -> Array:
    """An equal array that is alive already, if there is one. Nothing may write to either."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    if owner.nbytes < _LEAST_BYTES or not owner.flags.owndata:
        return array
    memory = owner.ravel("K").view(np.uint8)
    key = owner.dtype, owner.shape, owner.strides, hashlib.sha256(memory.data).digest()
    earlier = _OWNERS.setdefault(key, owner)
    offset = array.ctypes.data - owner.ctypes.data
    shared = earlier.ravel("K").view(np.uint8)
    return np.ndarray(array.shape, array.dtype, shared, offset, array.strides)
