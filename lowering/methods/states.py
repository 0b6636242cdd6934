"""A module's state as code depends on it: its structure, and which sizes and numbers vary."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref, View, axis_order, from_memory, leaves, literal_key
from verglas.dialects.regions import ops_in
from verglas.lowering.boundary import Argument, Item, Named, Place, Slot, Spare
from verglas.lowering.history import Axis
from verglas.operators.dtypes import Array
from verglas.state.heap import GENERATOR_STATE, Heap
from verglas.state.objects import Instance
from verglas.state.snapshot import extents_of

_ITEMS_AT_EACH_END = 2


class Computed(NamedTuple):
    """A result of a lowered function, or one row of it."""

    position: int
    row: int | None = None


Source = Place | Computed | None
"""Where a call finds a leaf's value. None if that is the example itself."""


@dataclass(eq=False)
class Number:
    example: bool | int | float
    varies: bool = False
    is_signed: bool = False
    source: Source = None

    def widen(self, other: Number) -> bool:
        before = self.varies, self.is_signed
        self.varies |= other.varies or literal_key(self.example) != literal_key(other.example)
        self.is_signed |= other.is_signed
        return before != (self.varies, self.is_signed)


@dataclass(eq=False)
class Tensor:
    example: Array
    axes: frozenset[int] = frozenset()
    """Those whose size varies."""
    memory: frozenset[object] = field(default_factory=lambda: frozenset([object()]))
    """Two tensors may overlap if these have a token in common."""
    is_irregular: bool = False
    """Whether it may have gaps, or overlap other state."""
    strides_vary: bool = False
    source: Source = None

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(None if a in self.axes else n for a, n in enumerate(self.example.shape))

    def widen(self, other: Tensor) -> bool:
        before, ours, theirs = self._generality(), self.example, other.example
        pairs = enumerate(zip(ours.shape, theirs.shape, strict=True))
        self.axes |= other.axes | {axis for axis, (a, b) in pairs if a != b}
        self.is_irregular |= other.is_irregular
        self.strides_vary |= other.strides_vary or (
            has_gaps(ours) and ours.strides != theirs.strides
        )
        if self.axes != before[0] and theirs.size > ours.size:
            self.example = theirs
        return before != self._generality()

    def _generality(self) -> tuple[frozenset[int], bool, bool]:
        return self.axes, self.is_irregular, self.strides_vary


Leaf = Number | Tensor
Node = Any
"""A leaf, a list, tuple or dict of nodes, the `Ref` of an object, or a string or None."""
Root = Argument | Named | Slot | Spare


def mapped(node: Node, change: Callable[[Any], Any], done: dict[int, Node]) -> Node:
    """A copy with each item changed. What occurs twice in it still does."""
    if id(node) not in done:
        if isinstance(node, dict):
            done[id(node)] = {key: mapped(item, change, done) for key, item in node.items()}
        elif type(node) in (list, tuple):
            done[id(node)] = type(node)([mapped(item, change, done) for item in node])
        elif isinstance(node, int | float):  # Python shares equal numbers
            return change(node)
        else:
            done[id(node)] = change(node)
    return done[id(node)]


def within(place: Place, node: Node) -> Iterator[tuple[Place, Node]]:
    yield place, node
    if isinstance(node, list | tuple | dict):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from within(Item(place, key), item)


def leaf_of(value: Any) -> Node:
    if isinstance(value, np.ndarray):
        return Tensor(value, is_irregular=has_gaps(value))
    return Number(value, is_signed=value < 0) if isinstance(value, int | float) else value


def named_in(program: ModuleOp, heap: Heap) -> list[Named]:
    """The state that code reaches without a slot."""
    ops = ops_in(program)
    draws = any(isinstance(op, AtenOp) and op.may_draw for op in ops)
    constants = (op for op in ops if isinstance(op, script.ConstantOp))
    return [Named(GENERATOR_STATE)] * draws + [
        Named(name)
        for op in constants
        for name in leaves(op.value.data)
        if isinstance(name, Ref | View) and not isinstance(heap.value(name), Instance)
    ]


@dataclass(eq=False)
class State:
    roots: dict[Root, Node]

    @staticmethod
    def of(heap: Heap, named: Iterable[Named]) -> State:
        found: dict[Root, Any] = {
            Slot(Ref(symbol), name): value.get(name)
            for symbol, value in heap.symbols.items()
            if isinstance(value, Instance)
            for name in value.cls.fields
        }
        found |= {place: heap.value(place.name) for place in named}

        def node(value: Any) -> Node:
            if isinstance(value, Instance):  # no code takes one that was made at run time
                return Ref(heap.names[id(value)]) if id(value) in heap.names else value.cls
            return leaf_of(value)

        state = State(mapped(found, node, {}))
        tensors = {id(x.example): x for x in state.leaves().values() if isinstance(x, Tensor)}
        for extent in extents_of([x.example for x in tensors.values()]):
            for array in extent.arrays:
                tensors[id(array)].memory = frozenset([extent.start] if array.size else [])
        return state.with_overlaps_noted()

    def nodes(self) -> Iterator[tuple[Place, Node]]:
        for root, node in self.roots.items():
            yield from within(root, node)

    def leaves(self) -> dict[Place, Leaf]:
        """Each by the first place that holds it."""
        first: dict[Leaf, Place] = {}
        for place, node in self.nodes():
            if isinstance(node, Leaf):
                first.setdefault(node, place)
        return {place: leaf for leaf, place in first.items()}

    def copy(self) -> State:
        """In which each leaf has its place as its source."""
        places = {leaf: place for place, leaf in self.leaves().items()}

        def twin(node: Node) -> Node:
            return replace(node, source=places[node]) if isinstance(node, Leaf) else node

        return State(mapped(self.roots, twin, {}))

    def shorten(self, lists: Container[Place] | None = None) -> None:
        """Leaves the ends of some lists, or of all. They stand for all greater lengths."""
        for place, node in [*self.nodes()]:
            if isinstance(node, list) and (lists is None or place in lists):
                del node[_ITEMS_AT_EACH_END:-_ITEMS_AT_EACH_END]

    def updated(self, assigned: dict[Slot, Node], refilled: Iterable[tuple[Node, Node]]) -> State:
        """Without the arguments. Its containers are refilled in place."""
        for container, contents in refilled:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(contents)
        roots = (self.roots | assigned).items()
        return State({root: x for root, x in roots if not isinstance(root, Argument | Spare)})

    def overlapping(self) -> list[Tensor]:
        holders: dict[object, list[Tensor]] = {}
        for leaf in self.leaves().values():
            if isinstance(leaf, Tensor):
                for token in leaf.memory:
                    holders.setdefault(token, []).append(leaf)
        return [leaf for group in holders.values() if len(group) > 1 for leaf in group]

    def with_overlaps_noted(self) -> State:
        for leaf in self.overlapping():
            leaf.is_irregular = True
        return self

    def structure(self, with_layouts: bool) -> tuple[tuple[Place, Hashable], ...]:
        """All that one lowered function cannot leave open."""
        first: dict[int, Place] = {}
        shared = set(self.overlapping())
        overlapping = [
            (at, x) for at, x in self.leaves().items() if type(x) is Tensor and x in shared
        ]

        def form(place: Place, node: Node) -> Any:
            if isinstance(node, Leaf | list | dict) and first.setdefault(id(node), place) != place:
                return first[id(node)]
            if isinstance(node, Tensor):
                array = node.example
                if not with_layouts:
                    return array.dtype, axis_order(array)
                sharers = [at for at, other in overlapping if other.memory & node.memory]
                return array.dtype, axis_order(array), has_gaps(array), *sharers
            if isinstance(node, list | tuple | dict):
                return type(node), tuple(node) if isinstance(node, dict) else len(node)
            return (type(node.example),) if isinstance(node, Number) else literal_key(node)

        return tuple((place, form(place, node)) for place, node in self.nodes())

    def widen(self, other: State) -> bool:
        """Makes room for a state of the same structure. Gives whether there was none."""
        pairs = zip(self.leaves().values(), other.leaves().values(), strict=True)
        return any([ours.widen(theirs) for ours, theirs in pairs])  # type: ignore[arg-type]  # noqa: C419

    def heap_like(self, heap: Heap, with_layouts: bool) -> Heap:
        """Live state of this structure, whose elements mean nothing."""
        result = copy(heap)
        result.views = {}
        result.symbols = {
            name: Instance(x.cls) if isinstance(x, Instance) else x
            for name, x in heap.symbols.items()
        }

        def example(node: Node) -> Any:
            if isinstance(node, Tensor):
                array = node.example
                if with_layouts:
                    return zeros_with(array.shape, array.strides, array.dtype)
                return from_memory(
                    np.zeros(array.size, array.dtype), array.shape, axis_order(array)
                )
            if isinstance(
                node, Number
            ):  # lowering takes an int for a counter unless it is negative
                is_signed = node.varies and node.is_signed and type(node.example) is int
                return min(node.example, -1) if is_signed else node.example
            return result.symbols[node.symbol] if isinstance(node, Ref) else node

        for root, value in mapped(self.roots, example, {}).items():
            if isinstance(root, Slot):
                owner = result.symbols[root.owner.symbol]
                owner.slots[owner.cls.indices[root.name]] = value
            elif isinstance(root, Spare):
                continue
            elif isinstance(root.name, View):
                result.views[root.name] = value
            elif root.name is not GENERATOR_STATE:
                result.symbols[root.name.symbol] = value
        result.names = {id(value): name for name, value in result.symbols.items()}
        return result


def varying(nodes: Iterable[tuple[Place, Node]]) -> Iterator[tuple[Place, Axis]]:
    for place, node in nodes:
        if isinstance(node, Tensor):
            yield from ((place, axis) for axis in node.axes)
        elif isinstance(node, Number) and node.varies:
            yield place, None


def zeros_with(shape: Iterable[int], strides: Iterable[int], dtype: np.dtype[Any]) -> Array:
    """In memory of its own. The strides count bytes."""
    shape, strides = tuple(shape), tuple(map(abs, strides))
    span = sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
    return np.ndarray(shape, dtype, np.zeros(span + dtype.itemsize, np.uint8), 0, strides)


def has_gaps(array: Array) -> bool:
    return not array.transpose(axis_order(array)).flags.c_contiguous


def name_of(place: Place, root: str | None = None) -> str:
    """For people. `root` is the symbol of the outermost module."""
    match place:
        case Item(container, key):
            return f"{name_of(container, root)}.{key}"
        case Slot(owner, name):
            return name if owner.symbol == root else f"{owner.symbol}.{name}"
        case Spare(tensor):
            return f"{name_of(tensor, root)}.spare"
        case Named(name):
            return name.symbol
    assert isinstance(place, Argument)
    return str(place.index)
