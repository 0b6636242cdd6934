"""The tensors of the interpreter's tape, and the history that they refer to."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from verglas.errors import require
from verglas.operators import primitives as p
from verglas.operators.autograd import (
    WRITE_TO_LEAF,
    flat,
)
from verglas.operators.dtypes import Array
from verglas.operators.overload import tensors_in
from verglas.operators.primitives import Primitive, Shape
from verglas.operators.storage import MOVES, is_same_view, owner_of
from verglas.operators.tensor import Tensor

if TYPE_CHECKING:
    from verglas.runtime.tape import Tape

_CONJUGATE = p.Elementwise("conj")
_INVERSES: dict[Primitive, Primitive] = {
    _CONJUGATE: _CONJUGATE,
    p.ToParts(): p.FromParts(),
    p.FromParts(): p.ToParts(),
}
CLOCK = count()


class Node:
    """How a value came about. A leaf has no primitive, and nor has an obstacle to derivatives."""

    __slots__ = (
        "__weakref__",
        "arrays",
        "needs",
        "obstacle",
        "primitive",
        "slope",
        "sources",
        "time",
    )

    def __init__(
        self,
        primitive: Primitive | None = None,
        sources: Sequence[Node | None] = (),
        arrays: Sequence[Array] = (),
        obstacle: str = "",
    ) -> None:
        self.primitive, self.sources, self.obstacle = primitive, sources, obstacle
        self.arrays = list(arrays)
        """The operands, and then the result."""
        self.time = next(CLOCK)
        self.needs: Sequence[tuple[Access, Sequence[Node | None]]] = ()
        """What torch keeps for the operator that ends here, and for the derivatives of which."""
        self.slope: Literal["flat", "tracked"] | None = None
        """How that operator's derivative has a history in torch, where its rule gives it none."""


class Access(NamedTuple):
    origin: Memory
    counter: object
    layout: Array
    time: int

    def is_overwritten(self) -> bool:
        """Whether a later write has gone to another of torch's version counters."""
        return any(
            time > self.time and _may_overlap(layout, self.layout)
            for counter, writes in self.origin.writes.items()
            if counter is not self.counter
            for layout, time in writes.values()
        )


def _may_overlap(first: Array, second: Array) -> bool:
    """Of two arrays of one origin. A conjugate view has other memory."""
    return owner_of(first) is not owner_of(second) or np.may_share_memory(first, second)


class Memory:
    """One allocation, with the nodes that must get their own copies before it is written."""

    __slots__ = ("__weakref__", "owner", "readers", "stranger", "writes")

    def __init__(self, owner: Array) -> None:
        self.owner, self.readers = owner, list[weakref.ref[Node]]()
        self.stranger: tuple[Array, Node] | None = None
        """An array of unknown origin within it that has been given a history, and that history."""
        self.writes: dict[object, dict[object, tuple[Array, int]]] = {}
        """By version counter, each part that has been written, and when that last was."""

    def prepare_write(self) -> None:
        for node in filter(None, (reader() for reader in self.readers)):
            node.arrays = [x.copy("K") if owner_of(x) is self.owner else x for x in node.arrays]
        self.readers.clear()


class Taped(Tensor):
    """A view takes its history from its parent's, again after each write to their family."""

    __slots__ = (
        *("__weakref__", "_node", "counter", "grad", "handle", "is_stranger"),
        *("leaf", "memory", "origin", "parent", "seems", "seen", "tape", "view"),
    )

    def __init__(self, tape: Tape, layout: Array, node: Node | None = None) -> None:
        super().__init__(layout)
        self.tape, self._node, self.memory = tape, node, tape.memory_of(layout)
        self.origin, self.counter = self.memory, object()
        """The memory that it is a view of, and what stands for its version counter in torch."""
        self.parent: Taped | None = None
        self.view: Primitive = _CONJUGATE
        self.seen = 0
        """The number of writes to its family that its node accounts for."""
        self.seems: Literal["leaf", "computed"] | None = None
        """What its flags say in torch, if it comes from a view made without grad mode."""
        self.grad: Tensor | None = None
        self.leaf: Node | None = None
        """It is the same leaf whenever it requires grad again."""
        self.handle: weakref.ref[Array] | None = None
        """The array that the program knows it as."""
        self.is_stranger = False
        """Whether it came from outside the tape, which then does not know its views."""

    @property
    def root(self) -> Taped:
        found = self
        while found.parent is not None:
            found = found.parent
        return found

    @property
    def node(self) -> Node | None:
        if self.parent is not None and self.seen != (writes := self.root.seen):
            self._node, self.seen = self.tape.node(self.view, [self.parent], self), writes
        elif self.is_stranger and (other := self.memory.stranger) and other[0] is not self.layout:
            if self._node is None and np.may_share_memory(other[0], self.layout):
                return Node(None, [other[1]], obstacle="a write to an alias of an input")
        return self._node

    def restart(self, node: Node | None) -> None:
        self._node, self.parent = node, None

    def access(self, time: int) -> Access:
        return Access(self.origin, self.counter, self.layout, time)

    def note_write(self, counter: object, time: int) -> None:
        part = self.layout.ctypes.data, self.shape, self.layout.strides
        self.origin.writes.setdefault(counter, {})[part] = self.layout, time

    def _peek(self) -> None:
        if self.node is not None:
            self.tape.has_peeked = True

    def numpy(self) -> Array:
        self._peek()
        return self.layout

    def item(self) -> Any:
        self._peek()
        return self.layout.item()

    def tolist(self) -> Any:
        self._peek()
        return self.layout.tolist()

    def viewed(self, view: Primitive, layout: Array) -> Taped:
        result = Taped(self.tape, layout)
        result.origin, result.counter = self.origin, self.counter
        if self.tape.is_enabled:
            result.parent, result.view, result.seen = self, view, self.root.seen
            result._node = self.tape.node(view, [self], result)
        return result

    def conjugated(self) -> Tensor:
        return self.viewed(_CONJUGATE, super().conjugated().layout)

    def owned(self, order: Shape | None = None, others: Sequence[Tensor] = ()) -> Tensor:
        result = Taped(self.tape, super().owned(order, others).layout)
        if self.tape.is_enabled and (node := self.node) is not None:
            result._node = Node(p.Watch(0), [node])
        return result

    def become(self, other: Tensor) -> Tensor:
        if is_same_view(self.layout, other.layout):
            return self
        source = other if isinstance(other, Taped) else Taped(self.tape, other.layout)
        moved = source.viewed(p.Reshape(source.shape), source.layout)
        moved.counter = self.counter
        if moves := MOVES.get():
            moves.move(self.tape.array_of(self), self.tape.array_of(moved))
        return moved

    def store(self, value: Tensor) -> None:
        node, root = node_of(value), self.root
        if self.tape.is_enabled and (node or root.node):
            require(not root.node or root.node.sources, WRITE_TO_LEAF)
            # As in torch, it goes on depending on what it held.
            sources = [None, node, self.node]
            self.rewrite(Node(p.Derived(flat.__name__, ()), sources, [self.layout] * 4))
        self.memory.prepare_write()
        super().store(Tensor(value.layout))

    def rewrite(self, node: Node) -> None:
        """Gives its elements a new history, and so the rest of its family too."""
        parent, view = self.parent, self.view
        if parent is None:
            self._node, self.seen = node, self.seen + 1
            if self.is_stranger:
                self.memory.stranger = self.layout, node
            return
        # These rules need only the shapes of the arrays.
        whole, part = parent.layout, self.layout
        if isinstance(view, p.Slice):
            write = p.UpdateSlice(view.starts, view.steps)
            node = Node(write, [parent.node, node], [whole, part, whole])
        elif isinstance(view, p.Broadcast | p.Reindex):
            indices = [view.evaluator()(np.asarray(x)) for x in np.indices(whole.shape)]
            if indices:
                sources = [parent.node, node, *[None] * len(indices)]
                node = Node(p.Scatter("set"), sources, [whole, part, *indices, whole])
            else:
                node = Node(p.Reshape(()), [node], [part, whole])
        else:
            back = view.inverse() if isinstance(view, p.Permute) else p.Reshape(parent.shape)
            node = Node(_INVERSES.get(view, back), [node], [part, whole])
        parent.rewrite(node)


def node_of(x: Tensor) -> Node | None:
    return x.node if isinstance(x, Taped) else None


def taped_in(value: Any) -> list[Taped]:
    return [x for x in tensors_in(value) if isinstance(x, Taped)]
