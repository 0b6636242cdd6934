"""Keeps one copy of each large constant that lowering computes, however many versions do."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Sequence
from functools import partial
from weakref import WeakValueDictionary

import numpy as np

from verglas.dialects.holding import Allocation, Held, Place, Undo
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, HALVES, Array
from verglas.operators.storage import owner_of, storage_of

_LEAST_BYTES = 1 << 14
_ALLOCATIONS: WeakValueDictionary[Hashable, Allocation] = WeakValueDictionary()


def interned(array: Array) -> Held:
    """An equal array that is held already, if there is one. Nothing may write to either."""
    owner = owner_of(array)
    if owner.nbytes < _LEAST_BYTES or not owner.flags.owndata:
        return Held(array)
    memory, offset = storage_of(array)
    key = owner.dtype, owner.shape, owner.strides, hashlib.sha256(memory.data).digest()
    if (earlier := _ALLOCATIONS.get(key)) is None:
        earlier = _ALLOCATIONS[key] = Allocation.of(owner)
    place = Place(array.shape, array.dtype, offset, array.strides)
    return Held(place.within(earlier.memory(equal=owner)))


def folded(primitive: p.Primitive, operands: Sequence[Array], result: Array) -> Held:
    """The interned result of an op, which can stand in for the operands that it has all of."""
    held = interned(result)
    if origins := _origins(primitive, operands, result):
        held.note_origins(origins)
        shortest = {x.dtype if x.dtype in HALVES else Allocation.of(x).exact_in for x, _ in origins}
        if result.dtype == FLOAT32 and len(shortest) == 1 and None not in shortest:
            held.allocation.exact_in = shortest.pop()
    return held


def _origins(
    primitive: p.Primitive, operands: Sequence[Array], result: Array
) -> list[tuple[Array, Undo]]:
    if not operands:
        return []
    first, *indices = operands
    match primitive:
        case p.Reshape():
            return [(first, _unreshape)]
        case p.Cast() if first.dtype in HALVES and result.dtype == FLOAT32:
            return [(first, _unreshape)]
        case p.Gather() if result.size >= first.size:
            return [(first, partial(_ungather, indices))]
        case p.Concat(axis):
            stops = np.cumsum([x.shape[axis] for x in operands])
            return [(x, partial(_unjoin, axis, n)) for x, n in zip(operands, stops, strict=True)]
    return []


def _unreshape(original: Array, result: Array) -> None:
    original[...] = result.reshape(original.shape)


def _ungather(indices: Sequence[Array], original: Array, result: Array) -> None:
    original[tuple(indices)] = result


def _unjoin(axis: int, stop: int, original: Array, result: Array) -> None:
    original[...] = result[(*[slice(None)] * axis, slice(stop - original.shape[axis], stop))]
