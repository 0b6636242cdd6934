"""Lowers each method for each structure of the state, until no call leads to a new one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from verglas.dialects import script
from verglas.dialects.literals import Ref, axis_order, from_memory
from verglas.lowering.boundary import (
    AnyList,
    Argument,
    Item,
    Lowered,
    Place,
    Slot,
    Spare,
    Stacked,
    root_of,
)
from verglas.lowering.history import Axis, History
from verglas.lowering.methods.endings import Ending, ending_of
from verglas.lowering.methods.midway import Midway
from verglas.lowering.methods.states import (
    Leaf,
    Number,
    State,
    Tensor,
    leaf_of,
    mapped,
    name_of,
    named_in,
    varying,
    within,
    zeros_with,
)
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.tracing import lower
from verglas.lowering.tracing.reshaping import NeedsSpare
from verglas.operators.storage import spare_of
from verglas.state.heap import Heap

MOST_STRUCTURES = 64


@dataclass(eq=False)
class Method:
    name: str
    function: func.FuncOp
    examples: Sequence[Any]
    dynamic: set[tuple[Place, Axis]]
    parameters: Sequence[str]
    """Their names."""


class MethodRefusal(Exception):
    def __init__(self, method: Method, refusal: Refusal) -> None:
        self.method, self.refusal = method, refusal


class _Grows(Exception):
    def __init__(self, places: set[Place]) -> None:
        self.places = places


@dataclass(eq=False)
class Case:
    """A method for one structure."""

    lowered: Lowered
    before: State
    """With the arguments."""
    endings: list[tuple[Ending, Structure]]
    """For each exit, with the structure that it leads to."""


@dataclass(eq=False)
class Structure:
    number: int
    state: State
    cases: dict[Method, Case | WouldRaise] = field(default_factory=dict)


def arguments_of(method: Method, with_layouts: bool) -> State:
    """No two share memory, and no dynamic size is one of the special values 0 and 1."""
    examples = enumerate(method.examples)
    state = State({Argument(i): mapped(x, leaf_of, _Forgetful()) for i, x in examples})
    leaves = state.leaves()
    for place, axis in method.dynamic:
        if isinstance(leaf := leaves[place], Number):
            leaf.varies, leaf.is_signed = True, type(leaf.example) is int
        elif axis is not None:
            leaf.axes |= {axis}
    tensors = [leaf for leaf in leaves.values() if isinstance(leaf, Tensor)]
    taken = {x.example.shape[axis] for x in tensors for axis in x.axes}
    spare = next(size for size in count(2) if size not in taken)
    for x in tensors:
        array, sizes = x.example, enumerate(x.example.shape)
        shape = tuple(spare if axis in x.axes and size < 2 else size for axis, size in sizes)
        order = axis_order(array) if with_layouts else tuple(range(array.ndim))
        if shape != array.shape or not with_layouts:
            x.example = from_memory(np.zeros(math.prod(shape), array.dtype), shape, order)
            x.is_irregular = False
        else:
            x.example = zeros_with(shape, array.strides, array.dtype)
        x.strides_vary = x.is_irregular
    return state


class _Forgetful(dict[int, Any]):
    """So that an array which is given twice makes two leaves."""

    def __contains__(self, key: object) -> bool:
        return False


class Explorer:
    """`with_layouts` tells structures apart by the gaps in their tensors, and by their overlaps."""

    def __init__(
        self,
        program: ModuleOp,
        heap: Heap,
        methods: Sequence[Method],
        by_value: bool,
        with_layouts: bool,
    ) -> None:
        self.heap, self.methods = heap, methods
        self.by_value, self.with_layouts = by_value, with_layouts
        self.root = root.symbol if (root := script.find_root(program)) else None
        self.arguments = {method: arguments_of(method, not by_value) for method in methods}
        self.initial = State.of(heap, named_in(program, heap))
        self.writers = _writers(program)
        self.growing: set[Place] = set()
        """The lists in the state that every method takes at any length."""
        self.structures: dict[Hashable, Structure] = {}
        self.pending: dict[tuple[Structure, Method], None] = {}
        self.settled: dict[Hashable, State] = {}
        """What earlier explorations have covered."""
        self.midway: list[tuple[int, State]] = []
        """What calls leave if they raise, each with how far the call has come. Not if by value."""
        self.reach(self.initial)

    def explore(self) -> list[Structure]:
        """The first is that of the state as it is. Raises `MethodRefusal`."""
        self.lower_pending()
        for method in self.methods:
            cases = [structure.cases[method] for structure in self.structures.values()]
            if isinstance(cases[0], WouldRaise) and not any(isinstance(x, Case) for x in cases):
                raise MethodRefusal(method, cases[0])
        return list(self.structures.values())

    def explore_from(self, state: State) -> list[Structure]:
        """They have cases only for what `settle` has not put aside. Raises `MethodRefusal`."""
        self.initial = state
        self.start_again()
        self.lower_pending()
        return list(self.structures.values())

    def earliest_midway(self) -> State:
        """Takes it out. A bad call seldom gets far."""
        self.midway.sort(key=itemgetter(0))
        return self.midway.pop(0)[1]

    def settle(self) -> None:
        """The structures that were last explored need not be lowered again."""
        self.settled = {key: structure.state for key, structure in self.structures.items()}
        self.structures = {}

    def lower_pending(self) -> None:
        while self.pending:
            structure, method = key = next(iter(self.pending))
            del self.pending[key]
            try:
                structure.cases[method] = self.case(structure, method)
            except WouldRaise as failure:
                structure.cases[method] = failure
            except _Grows as found:
                self.growing |= found.places
                self.start_again()
            except NeedsSpare as need:
                self.keep_spare(need.place, method)
            except Refusal as refusal:
                raise MethodRefusal(method, refusal) from None

    def keep_spare(self, place: Spare, method: Method) -> None:
        """Starts again, with the rest of a slot's storage as further state."""
        assert isinstance(place.container, Slot)
        held, node = self.initial.roots[place.container], None
        if isinstance(held, Tensor) and (spare := spare_of(held.example)).size:
            others = (x.example for x in self.initial.leaves().values() if isinstance(x, Tensor))
            if any(np.may_share_memory(spare, other) for other in others):
                name = name_of(place.container, self.root)
                problem = f"it resizes the state {name!r}, whose storage other state shares"
                raise MethodRefusal(method, Refusal(problem))
            node = Tensor(spare, frozenset([0]))
        self.initial.roots[place] = node
        self.start_again()

    def start_again(self) -> None:
        settled, self.pending = enumerate(self.settled.items()), {}
        self.structures = {key: Structure(number, state.copy()) for number, (key, state) in settled}
        self.reach(self.initial)

    def case(self, structure: Structure, method: Method) -> Case:
        arguments = self.arguments[method]
        before = State(arguments.roots | structure.state.roots).copy()
        history = History(set(varying(before.nodes())), spreads=False)
        history.minds_single_strides = self.by_value
        for place, node in before.nodes():
            if isinstance(node, Tensor) and node.strides_vary:
                history.count((place, "strides"), None)
            if isinstance(place, Spare):
                history.spares[place] = _example(node)
            if place in self.growing and isinstance(node, list):
                history.count((place, "keys"), None)
                history.declared.update(_varying_in_any_list(place, node))
        heap = structure.state.heap_like(self.heap, self.with_layouts)
        given = mapped([*arguments.roots.values()], _example, {})
        midway = Midway(before)
        try:
            watcher = None if self.by_value else midway.note
            lowered = lower(method.function, given, heap, history, self.by_value, watcher)
        finally:
            self.midway += enumerate(midway.states)
        lists = {at for at, form in lowered.boundary.expected.items() if isinstance(form, AnyList)}
        if lists - self.growing:
            raise _Grows(lists)
        for place, form in lowered.boundary.tensors.items():
            if isinstance(place, Spare) and not self.by_value:  # the host finds it by itself
                before.roots[place] = Tensor(np.zeros(2, form.dtype), frozenset([0]))
        endings = [ending_of(lowered, way_out, before) for way_out in lowered.boundary.exits]
        if any(ending.is_open for ending in endings):
            raise Refusal("it leaves a list in the state whose length only the run time knows")
        return Case(lowered, before, [(x, self.reach(x.state)) for x in endings])

    def reach(self, state: State) -> Structure:
        if self.growing:
            state.shorten(self.growing)
        key = state.structure(self.with_layouts)
        if key not in self.structures:
            if len(self.structures) >= MOST_STRUCTURES:
                place = self.restless()
                cause = f"the state {name_of(place, self.root)!r} takes ever new forms"
                writer = self.writers.get(root_of(place))
                raise Refusal(f"{cause}: {writer}" if writer else cause)
            self.structures[key] = Structure(len(self.structures), state.copy())
        elif not self.structures[key].state.widen(state):
            return self.structures[key]
        self.pending |= {(self.structures[key], method): None for method in self.methods}
        return self.structures[key]

    def restless(self) -> Place:
        """The one that has had the most forms."""
        forms: dict[Place, set[Hashable]] = {}
        for structure in self.structures.values():
            for place, form in structure.state.structure(self.with_layouts):
                forms.setdefault(place, set()).add(form)
        return max(forms, key=lambda place: len(forms[place]))


def _varying_in_any_list(place: Place, items: list[Any]) -> Iterator[tuple[Place, Axis]]:
    """Its items are also found from its end, and as one tensor."""
    for index, item in enumerate(items, -len(items)):
        yield from varying(within(Item(place, index), item))
        if isinstance(item, Tensor):
            yield from ((Stacked(place), axis + 1) for axis in item.axes)


def _writers(program: ModuleOp) -> dict[Place, str]:
    """By slot, the op and source line for which freezing kept it."""
    return {
        Slot(Ref(owner.symbol), slot.key): slot.reason.data
        for owner in program.ops
        if isinstance(owner, script.ObjectOp)
        for slot in owner.slots()
        if slot.reason
    }


def _example(node: Any) -> Any:
    if isinstance(node, Tensor):
        return node.example.view()
    return node.example if isinstance(node, Leaf) else node
