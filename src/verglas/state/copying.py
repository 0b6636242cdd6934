"""Copies live state with all of its sharing, for another stream of the same code."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np

from verglas.operators.dtypes import Array
from verglas.operators.generators import ModuleGenerator
from verglas.state.heap import Heap
from verglas.state.objects import Instance
from verglas.state.snapshot import extents_of, memory_of


def copied(heap: Heap) -> Heap:
    """A tensor that is read-only is a constant, and stays shared."""
    mutable: dict[int, Any] = {}
    pending = [*heap.symbols.values(), *heap.views.values()]
    while pending:
        value = pending.pop()
        if isinstance(value, tuple):
            pending += value
        elif isinstance(value, Instance | list | dict | np.ndarray) and id(value) not in mutable:
            mutable[id(value)] = value
            pending += _inside(value)
    arrays = [x for x in mutable.values() if isinstance(x, np.ndarray)]
    twins = _copied_arrays(arrays, heap.resizes)
    others = {key: value for key, value in mutable.items() if not isinstance(value, np.ndarray)}
    twins |= {
        key: Instance(x.cls) if isinstance(x, Instance) else type(x)() for key, x in others.items()
    }

    def twin(value: Any) -> Any:
        return tuple(map(twin, value)) if isinstance(value, tuple) else twins.get(id(value), value)

    for key, value in others.items():
        items = map(twin, _inside(value))
        if isinstance(value, dict):
            twins[key].update(zip(value, items, strict=True))
        else:
            (twins[key].slots if isinstance(value, Instance) else twins[key])[:] = items
    result = copy(heap)
    result.symbols = {name: twin(value) for name, value in heap.symbols.items()}
    result.views = {view: twin(array) for view, array in heap.views.items()}
    result.names = {id(value): name for name, value in result.symbols.items()}
    result.generator = ModuleGenerator(heap.generator.saved)
    return result


def _inside(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return []
    return (
        value.slots
        if isinstance(value, Instance)
        else [*(value.values() if isinstance(value, dict) else value)]
    )


def _copied_arrays(arrays: list[Array], whole_storages: bool) -> dict[int, Any]:
    twins = {}
    for extent in extents_of(arrays, whole_storages):
        first, *others = extent.arrays
        if not any(array.flags.writeable or array.base is None for array in extent.arrays):
            continue
        is_all = not others and first.nbytes == extent.end - extent.start
        if is_all and (not first.size or (first.flags.c_contiguous and first.ndim < 4)):
            twins[id(first)] = first.copy()
            continue
        memory = memory_of(extent).view(np.uint8).copy()
        for array in extent.arrays:
            start = array.ctypes.data - extent.start
            twins[id(array)] = np.ndarray(array.shape, array.dtype, memory, start, array.strides)
    return twins
