"""What lowered functions call on numpy to write in place, and to take that back."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from verglas.operators.dtypes import Array
from verglas.operators.primitives import Gather

Undo = list[tuple[Array, Any, Array]]
"""Each entry is an array, an index, and the elements that were there."""


def scattered(array: Array, *indices: Array) -> tuple[Array, Any, Array]:
    """The entry that undoes a scatter."""
    old = Gather().evaluator()(array, *indices)
    return array, np.broadcast_arrays(*map(np.array, indices)), old


def restore(undo: Undo) -> None:
    for array, index, old in reversed(undo):
        array[index] = old


def apart_from_others(value: Array, target: Array) -> Array:
    """For overwriting the target: a copy, unless the value was computed in that very place."""
    if value.__array_interface__ == target.__array_interface__:
        return target
    return value.copy()


class _Room(np.ndarray[Any, Any]):
    """Memory for a list to grow in. `filled` is the view of it that the last append gave."""

    filled: weakref.ref[Array]
    axis: int


def append(axis: int, first: Array, *others: Array) -> Array:
    """`np.concatenate` in amortized time. The result may share the memory of the first."""
    room, parts = first.base, [x.swapaxes(0, axis) for x in (first, *others)]
    length, start = sum(map(len, parts)), 0
    if (
        isinstance(room, _Room)
        and room.filled() is first
        and room.axis == axis
        and length <= len(room)
    ):
        start = len(parts.pop(0))
    else:
        room = _Room((2 * length, *parts[0].shape[1:]), first.dtype)
    for part in parts:
        room[start : start + len(part)] = part
        start += len(part)
    view = room[:length].swapaxes(0, axis)
    result: Array = np.ndarray(view.shape, view.dtype, room, 0, view.strides)
    room.filled, room.axis = weakref.ref(result), axis
    return result
