"""`hash` and `id`, with the numbers that torch gives on Linux, where it is built with libstdc++."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from verglas.errors import ProgramError
from verglas.operators import storage
from verglas.operators.aten.language.encoding import encoded
from verglas.operators.dtypes import wrap
from verglas.operators.table import operator

_WORD = 2**64
_SEED, _FACTOR, _GOLDEN_RATIO = 0xC70F6907, 0xC6A4A7935BD1E995, 0x9E3779B9


def _mixed(word: int) -> int:
    word = word * _FACTOR % _WORD
    return word ^ word >> 47


def _murmur(data: bytes) -> int:
    """MurmurHash64A."""
    state, whole = _SEED ^ len(data) * _FACTOR % _WORD, len(data) // 8 * 8
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        state = (state ^ _mixed(word) * _FACTOR) * _FACTOR % _WORD
    if rest := data[whole:]:
        state = (state ^ int.from_bytes(rest, "little")) * _FACTOR % _WORD
    return _mixed(state ^ state >> 47)


def _unsigned(value: Any) -> int:
    match value:
        case None:
            return 0
        case int():
            return value % _WORD
        case float():
            return _murmur(struct.pack("<d", value)) if value else 0
        case str():
            return _murmur(encoded(value))
        case np.ndarray():
            return storage.identity_of(value)
        case tuple():
            state = 0
            for item in value:
                state ^= (_unsigned(item) + _GOLDEN_RATIO + (state << 6) + (state >> 2)) % _WORD
            return state
    raise ProgramError(f"unhashable type: {type(value).__name__!r}")


@operator("hash(t value) -> int", native=False)
def hash_of(value: Any) -> Any:
    return wrap(_unsigned(value))


@operator("prim::id(t x) -> int", native=False)
def identity_of(value: object) -> int:
    return 0 if value is None else id(value)
