"""What tracing knows on one path through a function, and how paths part and meet again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from verglas.dialects.literals import Ref, axis_order, leaves, literal_key
from verglas.lowering.kernel import Node
from verglas.lowering.linalg.facts import Facts
from verglas.lowering.linalg.graph import BranchingRecorder, Scope
from verglas.lowering.linalg.numbers import Flag, is_real, node_of, real
from verglas.lowering.symbolic import Symbolic, unwrap
from verglas.lowering.traced import Cell, Traced
from verglas.operators import sizes
from verglas.operators.primitives import Primitive, Spec


@dataclass(eq=False)
class Held(Cell):
    """Memory that may be that of arguments or of state: its origins."""

    origins: frozenset[Any] = frozenset()


def origins_of(cell: Cell) -> frozenset[Any]:
    return cell.origins if isinstance(cell, Held) else frozenset()


@dataclass(eq=False)
class World:
    values: dict[Hashable, Any]
    """Only those that something still uses."""
    state: dict[Hashable, Any]
    facts: Facts
    scope: Scope


def enter(recorder: BranchingRecorder, world: World) -> None:
    recorder.symbols.enter(world.facts)
    recorder.kernel.scope = world.scope


def _simplified(facts: Facts, value: Any) -> Any:
    """Every size in a spec, a primitive or nested tuples."""
    match value:
        case Spec(shape, dtype):
            return Spec(_simplified(facts, shape), dtype)
        case Primitive():
            return value.map_fields(lambda field: _simplified(facts, field))
        case tuple():
            return tuple(_simplified(facts, item) for item in value)
    return facts.simplified(value) if isinstance(value, sizes.Polynomial) else value


def _viewing(recorder: BranchingRecorder, cell: Cell, views: Any) -> Traced:
    layout = cell.layout
    for view, _ in views:
        layout = view.map_fields(recorder.at_example).evaluator()(layout)
    tensor = Traced(recorder, cell, views, layout)
    recorder.symbols.axes.update(filter(recorder.symbols.is_of_dimensions, unwrap(tensor.shape)))
    return tensor


def _holding(recorder: BranchingRecorder, node: Node, like: Cell, origins: Any) -> Held:
    layout = like.layout
    if layout.shape != recorder.at_example(node.spec.shape) or like.is_constant:
        layout = recorder.fresh(node, axis_order(layout)).layout
    return Held(node, layout, origins=origins)


def copied(recorder: BranchingRecorder, world: World, facts: Facts, scope: Scope) -> World:
    """A world that shares nothing mutable, in which sizes are as simple as the facts allow."""
    enter(recorder, copy := World({}, {}, facts, scope))
    made: dict[int, Any] = {}

    def build(value: Any) -> Any:
        match value:
            case Held(is_constant=False) | Cell(is_constant=False):
                node = recorder.kernel.reshaped(
                    value.value, _simplified(facts, value.value.spec)[0]
                )
                return _holding(recorder, node, value, origins_of(value))
            case Traced(weak=None):
                return _viewing(recorder, visit(value.cell), _simplified(facts, value.views))
            case Symbolic():
                return recorder.symbols.wrap(value.size)
            case dict():
                return {key: visit(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(visit, value))
        return value

    def visit(value: Any) -> Any:
        if id(value) not in made:
            made[id(value)] = build(value)
        return made[id(value)]

    return replace(copy, values=visit(world.values), state=visit(world.state))


class _Apart(Exception):
    """Two worlds differ in more than the elements of tensors and the numbers in their state."""


class Meeting:
    """Joins the worlds on the two sides of a branch."""

    def __init__(self, recorder: BranchingRecorder, first: World, second: World) -> None:
        assert first.scope.branch
        self.recorder, self.branch, self.sides = recorder, first.scope.branch, (first, second)
        self.joined = World({}, {}, first.facts | second.facts, self.branch.parent)
        self.partners: dict[int, tuple[Any, Any]] = {}

    def world(self) -> World | None:
        first, second = self.sides
        if first.values.keys() != second.values.keys():
            return None
        for key, value in first.values.items():  # the usual reason, and the quickest to see
            if isinstance(value, bool | Ref) and value != second.values[key]:
                return None
        self.references = Counter(
            leaf.cell
            for side in self.sides
            for leaf in leaves([side.values, side.state])
            if isinstance(leaf, Traced)
        )
        try:
            values = self.join(first.values, second.values, in_state=False)
            state = self.join(first.state, second.state, in_state=True)
        except _Apart:
            self.branch.choices.clear()
            return None
        self.branch.close(first.facts, second.facts)
        return replace(self.joined, values=values, state=state)

    def each(self, function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
        """A function of one value from each side, computed on that side."""
        results = []
        for side, value in zip(self.sides, values, strict=True):
            enter(self.recorder, side)
            results.append(function(value))
        enter(self.recorder, self.joined)
        return results

    def common(self, first: Any, second: Any) -> Any:
        """Sizes that serve both sides: where `n` is 1, a size of 1 is also `n`."""
        if first == second:
            return first
        for candidate in (first, second):
            pairs = zip(self.sides, (first, second), strict=True)
            try:
                _simplified(self.joined.facts, candidate)
            except KeyError:  # a symbol of one side
                continue
            if all(_simplified(w.facts, candidate) == _simplified(w.facts, x) for w, x in pairs):
                return candidate
        raise _Apart

    def paired(self, first: Any, second: Any, make: Callable[[], Any]) -> Any:
        """Mutable things must be shared in the same way on both sides."""
        if id(first) not in self.partners and id(second) not in self.partners:
            made = make()
            self.partners.update({id(first): (second, made), id(second): (first, made)})
        partner, made = self.partners.get(id(first), (None, None))
        if partner is not second:
            raise _Apart
        return made

    def join(self, a: Any, b: Any, in_state: bool) -> Any:
        """Ints and bools are joined only in the state: elsewhere they are about to be used."""
        match a, b:
            case dict(), dict() if in_state and list(a) != list(b):
                raise _Apart
            case dict(), dict() if a.keys() == b.keys():
                return self.paired(a, b, lambda: {k: self.join(a[k], b[k], in_state) for k in a})
            case (list(), list()) | (tuple(), tuple()) if len(a) == len(b):
                items = (self.join(*pair, in_state) for pair in zip(a, b, strict=True))
                return tuple(items) if isinstance(a, tuple) else self.paired(a, b, lambda: [*items])
            case Traced(weak=None), Traced(weak=None):
                return self.tensor(a, b)
        if is_real(a) and is_real(b):
            same = isinstance(a, float) and literal_key(a) == literal_key(b)
            return a if same else real(self.recorder, self.number(a, b))
        if {type(a), type(b)} <= {bool, Flag} and in_state:
            first, second = (x.value if isinstance(x, Flag) else int(x) for x in (a, b))
            joined = self.integer(first, second, may_differ=True)
            return Flag(joined) if isinstance(joined, Symbolic) else bool(joined)
        if {type(a), type(b)} <= {int, Symbolic}:
            return self.integer(a, b, may_differ=in_state)
        if a is b or (type(a) is type(b) and not isinstance(a, Traced | list | dict | tuple)):
            if a == b:
                return a
        raise _Apart

    def number(self, a: Any, b: Any) -> Node:
        first, second = self.each(lambda number: node_of(self.recorder, number), (a, b))
        return self.branch.choose(first, second, first.spec, is_number=True)

    def integer(self, a: Any, b: Any, may_differ: bool) -> Any:
        oracle = self.recorder.symbols
        try:
            size = self.common(unwrap(a), unwrap(b))
        except _Apart:
            if not may_differ:
                raise
            first, second = self.each(lambda x: oracle.facts.image(unwrap(x)), (a, b))
            symbol = oracle.symbol(self.number(a, b), first | second)
            self.joined.facts = oracle.facts
            return symbol
        enter(self.recorder, self.joined)
        return oracle.wrap(size)

    def tensor(self, a: Traced, b: Traced) -> Traced:
        if a.cell is b.cell and a.views == b.views and a.cell.is_constant:
            return a
        try:
            views, spec = self.common((a.views, a.cell.value.spec), (b.views, b.cell.value.spec))
        except _Apart:
            if not all(self.is_alone(x) and x.is_contiguous for x in (a, b)):
                raise
            views, spec = (), self.common(*(Spec(unwrap(x.shape), x.dtype) for x in (a, b)))
            cells = self.each(
                lambda x: Held(x.stages()[-1], x.layout, origins=origins_of(x.cell)), (a, b)
            )
            return _viewing(self.recorder, self.cell(cells[0], cells[1], spec), views)
        if a.cell.is_constant or b.cell.is_constant:  # nothing writes what may be a constant
            cell = self.cell(a.cell, b.cell, spec)
        else:
            cell = self.paired(a.cell, b.cell, lambda: self.cell(a.cell, b.cell, spec))
        enter(self.recorder, self.joined)
        return _viewing(self.recorder, cell, views)

    def is_alone(self, x: Traced) -> bool:
        return x.cell.is_constant or self.references[x.cell] == 1

    def cell(self, a: Cell, b: Cell, spec: Spec) -> Cell:
        if axis_order(a.layout) != axis_order(b.layout):
            raise _Apart
        origins = origins_of(a) | origins_of(b)
        return _holding(self.recorder, self.node(a.value, b.value, spec), a, origins)

    def node(self, a: Node, b: Node, spec: Spec) -> Node:
        first, second = self.each(lambda x: self.recorder.kernel.reshaped(x, spec.shape), (a, b))
        return self.branch.choose(first, second, spec)

    def result(self, a: Node, b: Node, is_number: bool) -> Node:
        """Of the function, where a size that differs is just left dynamic."""
        if len(a.spec.shape) != len(b.spec.shape) or a.spec.dtype != b.spec.dtype:
            raise _Apart
        pairs = zip(a.spec.shape, b.spec.shape, strict=True)
        shape = tuple(n if n == m and isinstance(n, int) else UNBOUND for n, m in pairs)
        return self.branch.choose(a, b, Spec(shape, a.spec.dtype), is_number)


UNBOUND: Any = sizes.symbol(0)
"""A dynamic size that nothing computes with."""


def settled(
    recorder: BranchingRecorder, worlds: list[World], meet: Any = Meeting.world
) -> list[World]:
    """The worlds, with all those joined that can be."""
    waiting: dict[Scope | None, World] = {}
    for world in worlds:
        while branch := world.scope.branch:
            sibling = world.scope.sibling
            if sibling and sibling.raises:  # so the condition is taken for granted
                for member in world.scope.members:
                    branch.parent.add(member)
                world.scope = branch.parent
            elif other := waiting.get(sibling):
                pair = (world, other) if world.scope is branch.sides[0] else (other, world)
                if (joined := meet(Meeting(recorder, *pair))) is None:
                    break
                world = joined
                del waiting[sibling]
            else:
                break
        waiting[world.scope] = world
    return list(waiting.values())


def abandon(scope: Scope) -> None:
    """Notes that a path raises."""
    scope.raises = True
    if (branch := scope.branch) and all(side.raises for side in branch.sides):
        abandon(branch.parent)
