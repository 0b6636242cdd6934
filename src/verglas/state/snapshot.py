"""Turns live state back into IR, with all of its sharing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from verglas.analysis.conjugate_state import require_unwritten
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, Ref, View, is_plain, is_table
from verglas.dialects.regions import copy_op
from verglas.errors import UnsupportedError
from verglas.headroom import headroom
from verglas.operators import conjugates, types
from verglas.operators.dtypes import Array
from verglas.operators.storage import bytes_from, owner_of
from verglas.operators.types import Type
from verglas.state.heap import Heap
from verglas.state.objects import Instance, narrowed

STATE_OPS = (script.ObjectOp, script.ContainerOp, script.StorageOp)


@headroom()
def snapshot(program: ModuleOp, heap: Heap, root: Instance | None, copy: bool) -> ModuleOp:
    """The program with its current state. Without `copy`, its storages are the live memory."""
    code = [copy_op(op, {}) for op in program.ops if not isinstance(op, STATE_OPS)]
    walker = _Walker(program, heap)
    if root is not None:
        walker.visit(root, root.cls.type, "self")
    for name in dict.fromkeys(name for op in code for name in script.symbols_used(op)):
        declared = script.find_symbol(program, name)
        type_ = declared.type if isinstance(declared, script.ContainerOp) else types.ANY
        walker.visit(heap.symbols[name], type_, name)
        walker.pinned.add(name)
    declarations = [op for op in code if isinstance(op, script.ClassOp | script.InterfaceOp)]
    rest = [op for op in code if not isinstance(op, script.ClassOp | script.InterfaceOp)]
    attributes = dict(program.attributes)
    if (generator := heap.generator.saved) is not None:
        attributes[script.GENERATOR] = LiteralAttr(Dense(generator))
    result = ModuleOp([*declarations, *walker.ops(root, copy), *rest], attributes)
    linked = conjugates.linked_among(walker.arrays())
    require_unwritten(result, [walker.literals[id(array)].symbol for array in linked])
    return result


@dataclass
class Extent:
    """A run of memory that overlapping tensors cover."""

    start: int
    end: int
    lowest: Array
    """An array whose memory starts there."""
    arrays: list[Array] = field(default_factory=list)


class _Walker:
    def __init__(self, program: ModuleOp, heap: Heap) -> None:
        self.program = program
        self.known, self.keeps_storages = heap.names, heap.resizes
        self.fresh = script.SymbolNames(program)
        self.pinned: set[str] = set()
        self.found: dict[int, tuple[Any, Type, str]] = {}
        self.literals: dict[int, Ref | View] = {}

    def visit(self, value: Any, type_: Type, path: str) -> None:
        pending = [(value, type_, path)]
        while pending:
            value, type_, path = pending.pop()
            if not isinstance(value, Instance | list | dict | tuple | np.ndarray):
                continue
            if not isinstance(value, tuple):
                if id(value) in self.found:
                    continue
                self.found[id(value)] = value, narrowed(type_, value), path
            if isinstance(value, Instance):
                prefix = "" if path == "self" else f"{path}."
                inside = [(item, f.type, prefix + f.key) for f, item in value.items()]
            elif isinstance(value, np.ndarray) or is_table(value):
                inside = []
            else:
                items = enumerate(script.items_with_types(value, narrowed(type_, value)))
                inside = [(item, item_type, f"{path}.{i}") for i, (item, item_type) in items]
            pending += reversed(inside)

    def name(self, value: Any) -> str:
        return self.known.get(id(value)) or self.fresh.fresh(self.found[id(value)][2])

    def literal(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.literal, value))
        return self.literals.get(id(value), value)

    def arrays(self) -> list[Array]:
        return [value for value, *_ in self.found.values() if isinstance(value, np.ndarray)]

    def ops(self, root: Instance | None, copy: bool) -> Iterator[Operation]:
        extents = extents_of(self.arrays(), self.keeps_storages)
        yield from [self.storage(extent, copy) for extent in extents]
        others = [entry for entry in self.found.values() if not isinstance(entry[0], np.ndarray)]
        self.literals.update({id(value): Ref(self.name(value)) for value, *_ in others})
        for value, type_, _ in others:
            name = self.literals[id(value)].symbol
            if isinstance(value, Instance):
                slots = list(self.slots(value))
                yield script.ObjectOp.of(name, value.cls.op.symbol, slots, value is root)
            elif isinstance(value, list):
                yield script.ContainerOp.of(name, [self.literal(item) for item in value], type_)
            else:
                yield script.ContainerOp.of(name, dict(map(self.literal, value.items())), type_)

    def slots(self, instance: Instance) -> Iterator[Operation]:
        name = self.known.get(id(instance))
        before = script.symbol(self.program, name, script.ObjectOp).slots() if name else ()
        notes = {slot.key: (slot.mark, slot.reason and slot.reason.data) for slot in before}
        for declared, value in instance.items():
            yield script.SlotOp.of(declared.key, self.literal(value), *notes.get(declared.key, ()))

    def storage(self, extent: Extent, copy: bool) -> Operation:
        size = extent.end - extent.start
        whole = [a for a in extent.arrays if a.nbytes == size and is_plain(a)]
        # Code names its constants, so such a storage keeps its name and shape.
        whole.sort(key=lambda array: self.known.get(id(array)) not in self.pinned)
        first = (whole or extent.arrays)[0]
        base, name = first if whole else memory_of(extent), self.name(first)
        views: Counter[View] = Counter()
        for array in extent.arrays:
            view = None if array is base else _view(name, array, extent.start).distinct(views)
            self.literals[id(array)] = view or Ref(name)
        return script.StorageOp.of(name, Dense(base.copy() if copy else base))


def extents_of(arrays: list[Array], whole_storages: bool = False) -> list[Extent]:
    """In the order of the arrays given, so that text does not depend on addresses."""
    order = {id(array): i for i, array in enumerate(arrays)}
    covering = [*map(owner_of, arrays)] if whole_storages else arrays
    pairs = zip(covering, arrays, strict=True)
    extents = [Extent(0, 0, array, [array]) for cover, array in pairs if not cover.size]
    bounded = [(*byte_bounds(cover), i) for i, cover in enumerate(covering) if cover.size]
    for start, end, i in sorted(bounded):
        if not extents or start >= extents[-1].end:
            extents.append(Extent(start, end, covering[i]))
        extents[-1].end = max(extents[-1].end, end)
        extents[-1].arrays.append(arrays[i])
    for extent in extents:
        extent.arrays.sort(key=lambda array: order[id(array)])
    return sorted(extents, key=lambda extent: order[id(extent.arrays[0])])


def memory_of(extent: Extent) -> Array:
    memory, like = bytes_from(extent.lowest, extent.end - extent.start), extent.arrays[0]
    return memory if memory.size % like.itemsize else memory.view(like.dtype)


def _view(storage: str, array: Array, start: int) -> View:
    steps = (array.ctypes.data - start, *array.strides)
    if any(step % array.itemsize for step in steps):
        raise UnsupportedError("the module holds a tensor whose strides are not whole elements")
    offset, *strides = (step // array.itemsize for step in steps)
    return View(storage, array.dtype, offset, array.shape, tuple(strides))
