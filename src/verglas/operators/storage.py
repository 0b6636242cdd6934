"""Tensors that change their shape or storage in place, which a numpy array cannot do.

Such a tensor moves to a new array, and `Moves` leads from each of its earlier arrays to the latest.
A storage is the memory of the array that owns it. When it grows, all of its views move too.
"""

from __future__ import annotations

import mmap
import secrets
import weakref
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from verglas.errors import UnsupportedError
from verglas.operators.dtypes import Array, DType


def owner_of(array: Array) -> Array:
    owner = array
    base: Any = array.base
    while base is not None:
        owner = base if isinstance(base, np.ndarray) else owner
        base = getattr(base, "base", None)  # `as_strided` puts another object in between
    return owner


class _Pages(mmap.mmap):
    pass


def pages(count: int) -> Array:
    """Zero bytes that go back to the system as soon as they are freed, unlike those of `malloc`."""
    return np.ndarray(count, np.uint8, _Pages(-1, count, access=mmap.ACCESS_COPY))


def is_allocated_here(owner: Array) -> bool:
    """Whether its storage is known to start where it does."""
    return owner.flags.owndata or isinstance(owner.base, _Pages)


def fills_storage(array: Array) -> bool:
    return array.base is None or owner_of(array).nbytes == array.nbytes


def bytes_from(array: Array, count: int) -> Array:
    """The memory that starts at the element with the lowest address."""
    if not count:
        return np.empty(0, np.uint8)
    corner = tuple(slice(-1, None) if step < 0 else slice(1) for step in array.strides)
    return as_strided(array[(*corner, ...)].reshape(1).view(np.uint8), (count,), (1,))


def _span(array: Array) -> int:
    reaches = ((n - 1) * abs(step) for n, step in zip(array.shape, array.strides, strict=True))
    return sum(reaches) + array.itemsize if array.size else 0


def storage_of(array: Array) -> tuple[Array, int]:
    """The bytes of its storage, and where in them it starts."""
    owner = owner_of(array)
    storage = bytes_from(owner, _span(owner))
    return storage, array.ctypes.data - storage.ctypes.data if storage.size else 0


def empty_view(array: Array, offset: int, shape: Sequence[int], dtype: DType) -> Array:
    """Without elements, but so many bytes further on in the storage, where `resize_` finds it."""
    storage, start = storage_of(array)
    return np.ndarray(shape, dtype, storage, max(min(start + offset, len(storage)), 0))


def spare_of(array: Array) -> Array:
    """The elements of its storage that follow a dense array, and that resizing would uncover."""
    storage, start = storage_of(array)
    start = min(start + array.nbytes, len(storage))
    return np.ndarray((len(storage) - start) // array.itemsize, array.dtype, storage, start)


def elements_from(array: Array, count: int) -> Array:
    """So many elements of its storage, from its own first on. The storage grows if it must."""
    storage, start = storage_of(array)
    if count and (needed := start + count * array.itemsize) > len(storage):
        grown = np.zeros(needed, np.uint8)
        grown[: len(storage)] = storage
        if moves := MOVES.get():
            moves.move_storage(owner_of(array), storage.ctypes.data, grown)
        storage = grown
    return np.ndarray(count, array.dtype, storage, min(start, len(storage)))


def is_same_view(first: Array, second: Array) -> bool:
    def form(x: Array) -> object:
        steps = [step for n, step in zip(x.shape, x.strides, strict=True) if n > 1]
        return x.ctypes.data, x.dtype, x.shape, steps

    return form(first) == form(second)


class _Move(NamedTuple):
    watch: weakref.ref[Array]
    """Forgets the move once nothing can ask about the old array."""
    new: Array
    address: int
    """Of a storage that has moved."""


class Moves:
    """Those of one call. Arrays are keyed by identity."""

    def __init__(self) -> None:
        self.tensors: dict[int, _Move] = {}
        self.storages: dict[int, _Move] = {}
        self.fixed: dict[int, tuple[Array, str]] = {}
        """The arrays that are held where no move can reach them, each with what it is."""
        self.axes: dict[int, tuple[Array, int | None]] = {}
        """By the storage of its scales, the axis that a quantized tensor has been given."""

    def note_axis(self, scales: Array, axis: int | None) -> None:
        self.axes[id(owner_of(scales))] = owner_of(scales), axis

    def fix(self, arrays: Iterable[Array], what: str) -> None:
        self.fixed |= {id(array): (array, what) for array in arrays}

    def move(self, old: Array, new: Array) -> None:
        if id(old) in self.fixed:
            raise UnsupportedError(refusal(self.fixed[id(old)][1]))
        self._succeed(old, new)

    def _succeed(self, old: Array, new: Array) -> None:
        _note(self.tensors, old, new)
        if id(old) in _IDENTITIES:
            _identify(new, _IDENTITIES[id(old)])

    def move_storage(self, owner: Array, address: int, grown: Array) -> None:
        for array, what in self.fixed.values():
            if owner_of(array) is owner:
                raise UnsupportedError(refusal(what))
        for key, earlier in self.storages.copy().items():
            if earlier.new is owner:  # so that the storages in between are freed
                self.storages[key] = earlier._replace(new=grown)
        _note(self.storages, owner, grown, address)

    def latest(self, array: Array) -> Array:
        first = array
        while True:
            if move := self.tensors.get(id(array)):
                array = move.new
            elif self.storages and (move := self.storages.get(id(owner_of(array)))):
                start = array.ctypes.data - move.address if owner_of(array).size else 0
                view: Array = np.ndarray(array.shape, array.dtype, move.new, start, array.strides)
                self._succeed(array, view)
            else:
                break
        if array is not first:
            _note(self.tensors, first, array)
        return array


def _note(moves: dict[int, _Move], old: Array, new: Array, address: int = 0) -> None:
    key = id(old)
    moves[key] = _Move(weakref.ref(old, lambda _: moves.pop(key, None)), new, address)


_IDENTITIES: dict[int, int] = {}


def identity_of(array: Array) -> int:
    """A number that stays with a tensor when it moves, as the address of an array would not."""
    if id(array) not in _IDENTITIES:
        _identify(array, secrets.randbits(63))
    return _IDENTITIES[id(array)]


def _identify(array: Array, number: int) -> None:
    _IDENTITIES[id(array)] = number
    weakref.finalize(array, _IDENTITIES.pop, id(array), None)


ARGUMENT = "an array that the caller passed"
CONSTANT = "a constant of the model's code"


def refusal(what: str) -> str:
    return f"changing the shape or the storage of {what} is not supported"


MOVES: ContextVar[Moves | None] = ContextVar("moves", default=None)
