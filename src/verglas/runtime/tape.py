"""Autograd for the interpreter: a recorder that computes on numpy and keeps each result's history.

Tensors stay plain arrays between operators, and the tape finds their histories by identity.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from verglas.analysis.graphs import reachable
from verglas.analysis.sharing import Use, shared, way_back
from verglas.errors import UnsupportedError
from verglas.operators import dtypes, versions
from verglas.operators import primitives as p
from verglas.operators.autograd import (
    Autograd,
    Sharing,
    Unused,
    flat,
    has_flat_slope,
    has_tracked_slope,
    passes_history,
    skips_inputs,
)
from verglas.operators.dtypes import Array
from verglas.operators.gradients import Step, carriers, pull_back
from verglas.operators.gradients.base import zeros_like
from verglas.operators.gradients.libraries import with_history
from verglas.operators.gradients.pointwise import STEPS
from verglas.operators.layout import preserved_order
from verglas.operators.overload import Operator, map_tensors, tensors_in
from verglas.operators.primitives import Primitive
from verglas.operators.storage import owner_of
from verglas.operators.tensor import RECORDER, Recorder, Tensor, evaluate
from verglas.runtime.taped import CLOCK, Access, Memory, Node, Taped, node_of, taped_in


@contextmanager
def _recording(recorder: Recorder | None) -> Iterator[None]:
    token = RECORDER.set(recorder)
    try:
        yield
    finally:
        RECORDER.reset(token)


class _OwnCounter:
    """Of an alias such as `.data`. A write through it that changes nothing spoils nothing, as when
    a layer masks its weight each time that it runs."""


class Tape(Autograd):
    """Serves one module, and forgets everything when a call ends."""

    knows_elements = True

    def __init__(self, starts_enabled: bool) -> None:
        self.starts_enabled = self.is_enabled = starts_enabled
        self.is_open = self.has_peeked = self._has_graph_of_derivative = False
        self._tensors: dict[int, Taped] = {}
        self._memories = weakref.WeakValueDictionary[int, Memory]()
        self._keepers = weakref.WeakValueDictionary[int, Taped]()

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if self.is_open:
                return function(*arguments)
            try:
                self.is_open, self.is_enabled = True, self.starts_enabled
                self.has_made_open_choice = self._has_graph_of_derivative = False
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
            targets = taped_in([given[i] for i in written])
            earlier = [(x, x.layout.tobytes()) for x in targets if type(x.counter) is _OwnCounter]
            for x in targets:
                x.memory.prepare_write()
            sources = [*filter(None, map(node_of, tensors_in(given)))]  # before it writes
            self.has_peeked, start = False, next(CLOCK)
            with _recording(self):
                value = operator.apply(*given)
                self.finish(operator, given)
                if self.is_enabled and operator.gives_tensors and not operator.autograd:
                    value = self._connected(operator, given, value)
            if sources and self.is_enabled and (self.has_peeked or not operator.has_derivative):
                with _recording(self):
                    found = with_history(operator, given, value)
                name = operator.schema.name
                value = self._obstructed(name, sources, targets, value) if found is None else found
            if not operator.autograd:
                unchanged = [x for x, held in earlier if x.layout.tobytes() == held]
                self._note_versions(operator, given, value, start, unchanged)
                self._hand_on_flags(operator, taped_in(given), taped_in(value))
            return map_tensors(self.array_of, value)

        return run

    def _hand_on_flags(self, operator: Operator, inputs: list[Taped], results: list[Taped]) -> None:
        if not (tracked := [x for x in inputs if x.seems or (x.node and not self.is_enabled)]):
            return
        for y in results if passes_history(operator) else ():
            if self.is_enabled and not dtypes.is_integral(y.dtype):
                is_same = any(y is x for x in inputs) and operator.is_view
                y.seems = y.seems if is_same else "computed"
            elif y.node is None and any(y.counter is x.counter for x in tracked):
                y.seems = y.seems or "leaf"

    def _note_versions(
        self, operator: Operator, given: Any, value: Any, start: int, unchanged: list[Taped]
    ) -> None:
        end, results = next(CLOCK), taped_in(value)
        for x in taped_in(versions.overwritten(operator, given)):
            if operator.reshapes or not any(x is other for other in unchanged):
                x.note_write(None if versions.writes_uncounted(operator) else x.counter, end)
        for y in results if versions.gives_own_counter(operator) else ():
            y.counter = _OwnCounter()
        nodes = (y.root.node for y in results)
        if made := [node for node in nodes if node and node.time > start]:
            needs = [
                (x.access(end if is_result else start), [*map(node_of, by)])
                for x, by, is_result in versions.kept(operator, given, value)
                if isinstance(x, Taped)
            ]
            for node in made:
                node.needs = needs
                if has_flat_slope(operator, given):
                    node.slope = "flat"
                elif has_tracked_slope(operator):
                    node.slope = "tracked"

    def _connected(self, operator: Operator, given: Any, value: Any) -> Any:
        inputs, results = list(tensors_in(given)), list(tensors_in(value))
        if not (sources := [*filter(node_of, inputs)]):
            return value
        if not operator.native and not any(map(node_of, results)):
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
        sources = [node_of(x) if i in carrying else None for i, x in enumerate(operands)]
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
        return node_of(x) is not None

    may_require_grad = requires_grad

    def is_leaf(self, x: Tensor) -> bool:
        return (node := node_of(x)) is None or not node.sources

    def seems_tracked(self, x: Tensor) -> bool:
        return isinstance(x, Taped) and x.seems is not None

    def seems_computed(self, x: Tensor) -> bool:
        return isinstance(x, Taped) and x.seems == "computed"

    def watch(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        if x.node is None:
            x.leaf = x.leaf or Node()
            x.restart(x.leaf)
            self.retain(x)

    def leaf_like(self, x: Tensor) -> Tensor:
        return Taped(self, x.layout, Node())

    def forget(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        x.restart(None)
        x.seems = None

    def retain(self, x: Tensor) -> None:
        assert isinstance(x, Taped)
        self._keepers[id(x)] = x

    def keepers(self) -> list[Tensor]:
        return [x for x in self._keepers.values() if x.node]

    def grad_of(self, x: Tensor) -> Tensor | None:
        assert isinstance(x, Taped)
        return x.grad

    def set_grad(self, x: Tensor, grad: Tensor | None) -> None:
        assert isinstance(x, Taped)
        x.grad = grad

    def sharing(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], are_kept: bool
    ) -> Sharing:
        ends, starts = [*map(node_of, outputs)], [*map(node_of, inputs)]
        uses = (use for node in _between(starts, ends) for use in _uses_by(node))
        return shared(uses, ends, starts, are_kept)

    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor],
        inputs: Sequence[Tensor],
        create_graph: bool,
        unused: Unused,
    ) -> list[Tensor | None]:
        ends, starts = [*map(node_of, outputs)], [*map(node_of, inputs)]
        between = _between(starts, ends)
        gives_none = unused == Unused.NONE and not all(node in between for node in starts)
        is_checked = self._has_graph_of_derivative and unused != Unused.ZEROS
        self.has_made_open_choice |= gives_none or is_checked
        self._has_graph_of_derivative |= create_graph
        needs = (need for node in between for need in node.needs)
        needed = [access for access, by in needs if any(node in between for node in by)]
        if any(access.is_overwritten() for access in needed):
            raise UnsupportedError(versions.OVERWRITTEN)
        needed += [seed.access(next(CLOCK)) for seed in taped_in(seeds)]
        was_enabled, self.is_enabled = self.is_enabled, create_graph
        try:
            with _recording(self if create_graph else None):
                pairs = [*zip(ends, seeds, strict=True)]
                totals = self._sweep(between, pairs, starts)
                if create_graph and any(map(_is_step, between)):
                    # torch sends zeros on from there, and what they meet gives them a history.
                    for node, g in self._sweep(between, pairs, starts, sends_zeros=True).items():
                        totals[node] = flat(totals.get(node, zeros_like(g)), g)
            results = [
                self._result(x, totals.get(node), needed) if node in between else None
                for x, node in zip(inputs, starts, strict=True)
            ]
            if create_graph and any(node.slope for node in between):
                for x, start in zip(results, starts, strict=True):
                    if isinstance(x, Taped) and x.node is None:
                        later = (node for node in _between([start], ends) if node is not start)
                        x.seems = "computed" if any(node.slope for node in later) else None
            return results
        finally:
            self.is_enabled, self.has_peeked = was_enabled, False

    def _result(self, x: Tensor, total: Tensor | None, needed: list[Access]) -> Tensor:
        array = np.zeros(x.shape, x.dtype) if total is None else total.layout
        found = Taped(self, array, None if total is None else node_of(total))
        result = found.copy(preserved_order(x))
        if node := node_of(result):  # a second derivative needs again what the first did
            node.needs = [(access, node.sources) for access in needed]
        return result

    def _sweep(
        self,
        between: dict[Node, None],
        seeds: Iterable[tuple[Node | None, Tensor]],
        wanted: Sequence[Node | None],
        sends_zeros: bool = False,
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
            if node.slope == "flat" and self.is_enabled:
                gradient = flat(gradient, Taped(self, gradient.layout, node))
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
            if sends_zeros and _is_step(node):
                add(node.sources[0], zeros_like(operands[0]))
        return totals


def _is_step(node: Node) -> bool:
    return isinstance(node.primitive, p.Elementwise) and node.primitive.function in STEPS


def _uses_by(node: Node) -> Iterator[tuple[Node, Use]]:
    for at, source in enumerate(node.sources):
        if source and node.primitive:
            shapes = [node.arrays[i].shape if node.arrays else () for i in (at, -1)]
            yield source, Use(node, at, way_back(node.primitive, at, *shapes))


def _between(starts: Sequence[Node | None], ends: Sequence[Node | None]) -> dict[Node, None]:
    """The nodes on a way from a start to an end, oldest first."""
    earlier = reachable(filter(None, ends), lambda node: filter(None, node.sources))
    found: dict[Node, None] = {}
    wanted = set(starts)
    for node in sorted(earlier, key=lambda node: node.time):
        if node in wanted or any(source in found for source in node.sources):
            found[node] = None
    return found
