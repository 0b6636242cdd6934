"""Autograd for the interpreter: a recorder that computes on numpy and keeps each result's history.

Tensors stay plain arrays between operators, and the tape finds their histories by identity.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from verglas.analysis.graphs import reachable
from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes, versions
from verglas.operators import primitives as p
from verglas.operators.autograd import WRITE_TO_LEAF, Autograd, flat, skips_inputs
from verglas.operators.dtypes import Array
from verglas.operators.gradients import Step, carriers, pull_back
from verglas.operators.layout import preserved_order
from verglas.operators.overload import Operator, map_tensors, tensors_in
from verglas.operators.primitives import Primitive, Shape
from verglas.operators.storage import MOVES, is_same_view, owner_of
from verglas.operators.tensor import RECORDER, Recorder, Tensor, evaluate

_CONJUGATE = p.Elementwise("conj")
_INVERSES: dict[Primitive, Primitive] = {
    _CONJUGATE: _CONJUGATE,
    p.ToParts(): p.FromParts(),
    p.FromParts(): p.ToParts(),
}
_CLOCK = count()


class Node:
    """How a value came about. A leaf has no primitive, and nor has an obstacle to derivatives."""

    __slots__ = ("__weakref__", "arrays", "needs", "obstacle", "primitive", "sources", "time")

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
        self.time = next(_CLOCK)
        self.needs: Sequence[tuple[Access, Sequence[Node | None]]] = ()
        """What torch keeps for the operator that ends here, and for the derivatives of which."""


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
        *("leaf", "memory", "origin", "parent", "seen", "tape", "view"),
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
        node, root = _node_of(value), self.root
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


def _node_of(x: Tensor) -> Node | None:
    return x.node if isinstance(x, Taped) else None


def _taped(value: Any) -> list[Taped]:
    return [x for x in tensors_in(value) if isinstance(x, Taped)]


@contextmanager
def _recording(recorder: Recorder | None) -> Iterator[None]:
    token = RECORDER.set(recorder)
    try:
        yield
    finally:
        RECORDER.reset(token)


class Tape(Autograd):
    """Serves one module, and forgets everything when a call ends."""

    knows_elements = True

    def __init__(self, starts_enabled: bool) -> None:
        self.starts_enabled = self.is_enabled = starts_enabled
        self.is_open = self.has_peeked = False
        self._tensors: dict[int, Taped] = {}
        self._memories = weakref.WeakValueDictionary[int, Memory]()
        self._keepers = weakref.WeakValueDictionary[int, Taped]()

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if self.is_open:
                return function(*arguments)
            try:
                self.is_open, self.is_enabled = True, self.starts_enabled
                self.has_met_ties = False
                return function(*arguments)
            finally:
                self.is_open = False
                self._tensors.clear()
                self._keepers.clear()

        return call

    # Between the interpreter's arrays and the operators' tensors.

    def runner(self, operator: Operator) -> Callable[..., Any]:
        """In the place of `operator.run`."""
        parameters, positions = operator.schema.parameters, operator.tensor_parameters
        written = [i for i in positions if parameters[i].written and not operator.autograd]
        if not (positions or operator.gives_tensors or operator.autograd):
            return operator.run

        def run(*arguments: Any) -> Any:
            given = list(arguments)
            for i in positions:
                given[i] = map_tensors(self._tensor, given[i], np.ndarray)
            self.admit(operator, given)
            if not (operator.gives_tensors or operator.autograd or written):
                return operator.run(*arguments)
            targets = _taped([given[i] for i in written])
            for x in targets:
                x.memory.prepare_write()
            sources = [*filter(None, map(_node_of, tensors_in(given)))]  # before it writes
            self.has_peeked, start = False, next(_CLOCK)
            with _recording(self):
                value = operator.apply(*given)
                self.finish(operator, given)
                if self.is_enabled and operator.gives_tensors and not operator.autograd:
                    value = self._connected(operator, given, value)
            if sources and self.is_enabled and (self.has_peeked or not operator.has_derivative):
                value = self._obstructed(operator.schema.name, sources, targets, value)
            if not operator.autograd:
                self._note_versions(operator, given, value, start)
            return map_tensors(self.array_of, value)

        return run

    def _note_versions(self, operator: Operator, given: Any, value: Any, start: int) -> None:
        end, results = next(_CLOCK), _taped(value)
        for x in _taped(versions.overwritten(operator, given)):
            x.note_write(None if versions.writes_uncounted(operator) else x.counter, end)
        for y in results if versions.gives_own_counter(operator) else ():
            y.counter = object()
        nodes = (y.root.node for y in results)
        if made := [node for node in nodes if node and node.time > start]:
            needs = [
                (x.access(end if is_result else start), [*map(_node_of, by)])
                for x, by, is_result in versions.kept(operator, given, value)
                if isinstance(x, Taped)
            ]
            for node in made:
                node.needs = needs

    def _connected(self, operator: Operator, given: Any, value: Any) -> Any:
        inputs, results = list(tensors_in(given)), list(tensors_in(value))
        if not (sources := [*filter(_node_of, inputs)]):
            return value
        if not operator.native and not any(map(_node_of, results)):
            self.has_peeked = True  # in whatever way it got at the elements
        if skips_inputs(operator, [*inputs, *results]):
            return map_tensors(lambda x: flat(x, *sources), value)
        return value

    def _obstructed(self, name: str, sources: list[Node], targets: list[Taped], value: Any) -> Any:
        """An operator that went by the elements has results that no derivative may pass."""
        for x in (x for x in targets if not dtypes.is_integral(x.dtype)):
            x.rewrite(Node(None, sources, obstacle=name))

        def obstructed(x: Tensor) -> Tensor:
            if dtypes.is_integral(x.dtype) or any(x is target for target in targets):
                return x
            return Taped(self, x.layout, Node(None, sources, obstacle=name))

        return map_tensors(obstructed, value)

    def _tensor(self, array: Array) -> Taped:
        if (found := self._tensors.get(id(array))) is None:
            found = Taped(self, array.view())
            found.is_stranger = True
            self._register(found, array)
        return found

    def array_of(self, x: Tensor) -> Array:
        x = x if isinstance(x, Taped) else Taped(self, x.layout)
        if (array := x.handle() if x.handle else None) is None:
            # An array of its own, which no history keeps alive.
            self._register(x, array := x.layout.view())
        return array

    def _register(self, x: Taped, array: Array) -> None:
        key, tensors = id(array), self._tensors
        x.handle, tensors[key] = weakref.ref(array, lambda _: tensors.pop(key, None)), x

    def memory_of(self, array: Array) -> Memory:
        owner = owner_of(array)
        if (memory := self._memories.get(id(owner))) is None:
            memory = self._memories[id(owner)] = Memory(owner)
        return memory

    # The recorder.

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        array = evaluate(primitive, operands).layout
        if primitive.is_view and isinstance(source := operands[0], Taped):
            if owner_of(array) is source.memory.owner:
                return source.viewed(primitive, array)
        result = Taped(self, array)
        if isinstance(primitive, p.Detach) and isinstance(source := operands[0], Taped):
            result.origin, result.counter = source.origin, source.counter
        if self.is_enabled:
            result.restart(self.node(primitive, operands, result))
        return result

    def repeat(self, count: int, turn: Callable[[int], None]) -> None:
        for index in range(count):
            turn(index)

    def node(self, primitive: Primitive, operands: Sequence[Tensor], result: Taped) -> Node | None:
        carrying = carriers(primitive, len(operands), result.dtype)
        sources = [_node_of(x) if i in carrying else None for i, x in enumerate(operands)]
        if not any(sources):
            return None
        tensors = (*operands, result)
        node = Node(primitive, sources, [x.layout for x in tensors])
        if not primitive.is_view:  # whose rules need only shapes
            for i, x in enumerate(tensors):
                if isinstance(x, Taped):
                    x.memory.readers.append(weakref.ref(node))
                else:
                    node.arrays[i] = x.layout.copy()
        return node

    # Autograd.

    def requires_grad(self, x: Tensor) -> bool:
        return _node_of(x) is not None

    may_require_grad = requires_grad

    def is_leaf(self, x: Tensor) -> bool:
        return (node := _node_of(x)) is None or not node.sources

    def watch(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        if x.node is None:
            x.leaf = x.leaf or Node()
            x.restart(x.leaf)
            self.retain(x)

    def forget(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        x.restart(None)

    def retain(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        self._keepers[id(x)] = x

    def keepers(self) -> list[Tensor]:
        return [x for x in self._keepers.values() if x.node]

    def grad_of(self, x: Tensor) -> Tensor | None:
        assert isinstance(x, Taped)
        return x.grad

    def set_grad(self, x: Tensor, grad: Tensor) -> None:
        assert isinstance(x, Taped)
        x.grad = grad

    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor],
        inputs: Sequence[Tensor],
        create_graph: bool,
        shows_unused: bool,
    ) -> list[Tensor | None]:
        ends, starts = [*map(_node_of, outputs)], [*map(_node_of, inputs)]
        between = _between(starts, ends)
        needs = (need for node in between for need in node.needs)
        needed = [access for access, by in needs if any(node in between for node in by)]
        if any(access.is_overwritten() for access in needed):
            raise UnsupportedError(versions.OVERWRITTEN)
        needed += [seed.access(next(_CLOCK)) for seed in _taped(seeds)]
        was_enabled, self.is_enabled = self.is_enabled, create_graph
        try:
            with _recording(self if create_graph else None):
                pairs = zip(ends, seeds, strict=True)
                totals = self._sweep(between, pairs, starts)
            return [
                self._result(x, totals.get(node), needed) if node in between else None
                for x, node in zip(inputs, starts, strict=True)
            ]
        finally:
            self.is_enabled, self.has_peeked = was_enabled, False

    def _result(self, x: Tensor, total: Tensor | None, needed: list[Access]) -> Tensor:
        array = np.zeros(x.shape, x.dtype) if total is None else total.layout
        found = Taped(self, array, None if total is None else _node_of(total))
        result = found.copy(preserved_order(x))
        if node := _node_of(result):  # a second derivative needs again what the first did
            node.needs = [(access, node.sources) for access in needed]
        return result

    def _sweep(
        self,
        between: dict[Node, None],
        seeds: Iterable[tuple[Node | None, Tensor]],
        wanted: Sequence[Node | None],
    ) -> dict[Node, Tensor]:
        totals: dict[Node, Tensor] = {}
        kept = set(wanted)

        def add(node: Node | None, gradient: Tensor) -> None:
            if node in between:
                totals[node] = totals[node] + gradient if node in totals else gradient

        for end, seed in seeds:
            add(end, seed)
        for node in reversed(between):
            positions = [i for i, source in enumerate(node.sources) if source in between]
            if node not in totals or not positions:
                continue
            gradient = totals[node] if node in kept else totals.pop(node)
            if node.primitive is None:
                raise UnsupportedError(f"the derivative of {node.obstacle} is not supported")
            if isinstance(node.primitive, p.Watch):
                add(node.sources[0], gradient)
                continue
            pairs = zip(node.arrays, (*node.sources, node), strict=True)
            *operands, result = (
                Taped(self, array, source) if self.is_enabled else Tensor(array)
                for array, source in pairs
            )
            step = Step(node.primitive, operands, result, gradient)
            for position, found in pull_back(step, positions):
                add(node.sources[position], found)
        return totals


def _between(starts: Sequence[Node | None], ends: Sequence[Node | None]) -> dict[Node, None]:
    """The nodes on a way from a start to an end, oldest first."""
    earlier = reachable(filter(None, ends), lambda node: filter(None, node.sources))
    found: dict[Node, None] = {}
    wanted = set(starts)
    for node in sorted(earlier, key=lambda node: node.time):
        if node in wanted or any(source in found for source in node.sources):
            found[node] = None
    return found
