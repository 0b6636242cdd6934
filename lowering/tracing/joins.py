"""Joins the values from two ways through a program: the arms of a branch, or a loop's way in and
its way round. What differs between them becomes a hole, which a region's result or argument fills.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from xdsl.ir import SSAValue

from verglas.dialects.lin import spec_of
from verglas.dialects.literals import literal_key
from verglas.lowering.tracing.boxes import Box, Site, Unjoinable
from verglas.lowering.tracing.containers import (
    Computed,
    Container,
    Extended,
    Stack,
    Stacks,
    kind_of,
    merged_order,
)
from verglas.lowering.tracing.doubts import doubt_once_merged, has_stray_strides, order_with_hints
from verglas.lowering.tracing.graph import Scope
from verglas.lowering.tracing.inputs import Input
from verglas.lowering.tracing.strides import order_of
from verglas.lowering.tracing.tensors import Cell, Real, TensorRecorder, Traced, has_gaps
from verglas.operators.conditions import Comparison, Condition, all_of, any_of, negation
from verglas.operators.dtypes import FLOAT64
from verglas.operators.facts import ANY_INT, Range
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import Symbolic, condition_of
from verglas.operators.tensor import Tensor, cast

UNDEFINED: Any = type("Undefined", (), {})()
"""What TorchScript has in a variable that nothing will read."""
_EXTENT = Range(0, 2**47)
_LARGEST_COPIED_CONSTANT = 4096

Pair = Sequence[Any]


@dataclass(eq=False)
class Hole:
    given: list[SSAValue]
    """By each way."""
    sizes: Pair = ()
    limits: Range = ANY_INT
    typical: int = 0
    example: int | None = None
    may_wrap: bool = False


@dataclass
class Filling:
    """Values for the holes, and what has been made of them."""

    values: dict[Hole, SSAValue]
    made: dict[Any, Any] = field(default_factory=dict)


Make = Callable[[Filling], Any]


class SelfJoining(ABC):
    @abstractmethod
    def joined(self, other: Any, join: Join) -> Make: ...


def _once(make: Make) -> Make:
    def once(filling: Filling) -> Any:
        if once not in filling.made:
            filling.made[once] = make(filling)
        return filling.made[once]

    return once


@dataclass(eq=False)
class Join:
    recorder: TensorRecorder
    open: Callable[[Any], Any]
    ways: Sequence[Scope]
    start: int
    """The time at which the ways parted."""
    site: Site
    condition: Condition | None
    """What sends a branch the first way. A loop has none."""
    stacks_lists: bool
    holes: list[Hole] = field(default_factory=list)
    signature: list[Hashable] = field(default_factory=list)
    """Equal for joins that generalize alike, which is when a loop has settled."""

    def __post_init__(self) -> None:
        self.graph, self.stacks = self.recorder.graph, Stacks(self.recorder)
        self._known: dict[Hashable, Any] = {}
        self._shared: list[frozenset[Box]] = []
        self._values = [*map(self.value, zip(*(way.values for way in self.ways), strict=True))]
        is_final = any(isinstance(value, SelfJoining) for value in self.ways[0].values)
        changed = dict.fromkeys(box for way in self.ways for box in way.changes)
        self._boxes = {
            box: self._held(box)
            for box in changed
            if box.born <= self.start and (not is_final or (isinstance(box, Cell) and box.place))
        }
        self.signature.append(frozenset(self._boxes))
        self.signature += [
            bool(a & b) for i, a in enumerate(self._shared) for b in self._shared[:i]
        ]

    def fill(self, values: Sequence[SSAValue]) -> tuple[list[Any], Filling]:
        """The joined values. Every box that either way changed gets its joined value too."""
        filling = Filling(dict(zip(self.holes, values, strict=True)))
        for box, make in self._boxes.items():
            self.graph.set(box, make(filling))
        return [make(filling) for make in self._values], filling

    def each(self, function: Callable[[Any], Any], pair: Pair) -> list[Any]:
        """A function of one value from each way, computed on that way."""
        results = []
        for way, value in zip(self.ways, pair, strict=True):
            with self.graph.inside(way):
                results.append(value if value is UNDEFINED else function(value))
        return results

    def _hole(self, hole: Hole, *notes: Hashable) -> Hole:
        self.holes.append(hole)
        self.signature.append((hole.given[0].type, *notes))
        return hole

    def _is_outer(self, value: Any) -> bool:
        """Whether a value means the same outside the ways."""
        match value:
            case Traced():
                fields = tuple((*vars(view).values(), spec.shape) for view, spec in value.views)
                return value.cell.born <= self.start and self.graph.predates(fields, self.start)
            case Box():
                return value.born <= self.start
        return kind_of(value) not in (bool, int, tuple)

    def _latest(self, value: Any) -> Any:
        found = value.opened if isinstance(value, Input) else value
        latest = self.recorder.latest(found) if type(found) is Traced else found
        return value if latest is found else latest

    def value(self, pair: Pair) -> Make:
        if self.recorder.has_moves:
            pair = self.each(self._latest, pair)
        first, *others = given = [x for x in pair if x is not UNDEFINED] or [UNDEFINED]
        if isinstance(first, SelfJoining):
            return first.joined(pair[1], self)
        if all(x is first for x in others) and self._is_outer(first):
            self.signature.append(None)
            return lambda _: first
        pair = [*map(self.open, pair)]
        first, *others = given = [x for x in pair if x is not UNDEFINED]
        kind = kind_of(first)
        if any(kind_of(x) is not kind for x in others):
            raise Unjoinable("the type of a value depends on the way that the call takes")
        self.signature.append(kind)
        if kind is int:
            make = self.number([x.size if isinstance(x, Symbolic) else x for x in pair])
            return lambda filling: self.graph.size(make(filling))
        if kind is bool:
            return self._bool(pair)
        if kind is tuple and all(len(x) == len(first) for x in others):
            items = [self.value(_items(pair, index)) for index in range(len(first))]
            return lambda filling: tuple(make(filling) for make in items)
        if kind in (Tensor, Container) or isinstance(first, Real) or Real in map(type, others):
            if all(x is first for x in others) and self._is_outer(first):
                return lambda _: first
            key = tuple(map(id, pair))
            self.signature.append(list(self._known).index(key) if key in self._known else None)
            if key not in self._known:
                join = {Tensor: self._tensor, Container: self._container, float: self._real}[kind]
                self._known[key] = _once(join(pair)), pair
            return self._known[key][0]  # type: ignore[no-any-return]
        if len(set(map(literal_key, given))) == 1:
            return lambda _: first
        if kind is float:
            return self._real(pair)
        raise Unjoinable(
            "a string, an object or a tuple's length depends on the way that the call takes"
        )

    def number(self, pair: Pair, limits: Range = ANY_INT) -> Make:
        return partial(self.filled_size, self.size(pair, limits))

    def size(self, pair: Pair, limits: Range = ANY_INT) -> Size | Hole:
        """A size that serves both ways: where `n` is 1, a size of 1 is also `n`."""
        graph = self.graph
        given = [
            (way.facts, x) for way, x in zip(self.ways, pair, strict=True) if x is not UNDEFINED
        ]
        simple = [facts.simplified(size) for facts, size in given]
        for candidate in (*simple, *(size for _, size in given)):
            if graph.predates(candidate, self.start):
                if all(facts.are_equal(candidate, size) for facts, size in given):
                    self.signature.append(candidate)
                    return candidate  # type: ignore[no-any-return]
        key = (
            int,
            *(
                x if x is UNDEFINED else w.facts.simplified(x)
                for w, x in zip(self.ways, pair, strict=True)
            ),
        )
        if key not in self._known:
            ranges = [facts.range(size).meet(limits) for facts, size in given]
            reached = ranges[0].join(ranges[-1])
            if len(given) < len(pair):
                reached = reached.join(Range(0, 0))
            if self.condition is None:  # a loop goes on from there
                reached = Range(0 if reached.low >= 0 else -math.inf).meet(limits)
            truth = None if self.condition is None else graph.example_truth(self.condition)
            taken = UNDEFINED if truth is None else pair[not truth]
            hole = Hole(
                self.each(graph.number, [0 if x is UNDEFINED else x for x in pair]),
                key[1:],
                reached,
                max(map(graph.typical, simple)),
                None if taken is UNDEFINED else graph.example(taken),
                any(map(graph.may_wrap, simple)),
            )
            self._known[key] = self._hole(hole, reached, hole.may_wrap)
        self.signature.append((Hole, self.holes.index(self._known[key])))
        return self._known[key]  # type: ignore[no-any-return]

    def _extent(self, pair: Pair) -> Size | Hole:
        """A way that lacks the tensor still gives one, so the size must not be negative there."""
        size = self.size(pair, _EXTENT)
        lacking = (way for way, x in zip(self.ways, pair, strict=True) if x is UNDEFINED)
        if isinstance(size, Hole) or all(
            way.facts.decided(Comparison("le", 0, size)) is True for way in lacking
        ):
            return size
        return self.size([0 if x is UNDEFINED else x for x in pair], _EXTENT)

    def filled_size(self, size: Size | Hole, filling: Filling) -> Any:
        if not isinstance(size, Hole):
            return size
        typical = size.typical if self.condition is not None else max(size.typical, 16)
        if size not in filling.made:
            value = filling.values[size]
            filling.made[size] = self.graph.symbol(
                value, size.limits, typical, size.example, size.may_wrap
            )
        return filling.made[size]

    def _bool(self, pair: Pair) -> Make:
        graph, condition = self.graph, self.condition
        truths = [
            x if x is UNDEFINED else way.facts.decided(condition_of(x))
            for way, x in zip(self.ways, pair, strict=True)
        ]
        first, *others = given = [truth for truth in truths if truth is not UNDEFINED]
        if all(graph.predates(truth, self.start) for truth in given):
            if all(truth == first for truth in others):
                self.signature.append(first)
                return lambda _: graph.truth(first)
            if condition is not None:
                joined = _either(condition, *given)
                return lambda _: graph.truth(joined)
        make = self.number(self.each(lambda truth: graph.choose(truth, 1, 0), truths), Range(0, 1))
        return lambda filling: graph.size(make(filling)) > 0

    def _real(self, pair: Pair) -> Make:
        make = self.tensor_value(self.each(lambda x: self.recorder.read(cast(x, FLOAT64)), pair))
        return lambda filling: Real(self.recorder, make(filling), None)

    def tensor_value(self, pair: Pair, shape: Sequence[Size | Hole] | None = None) -> Make:
        """Of lin values that have one dtype and rank."""
        graph = self.graph
        specs = [x if x is UNDEFINED else spec_of(x) for x in pair]
        first = next(spec for spec in specs if spec is not UNDEFINED)
        if shape is None:
            shapes = [spec if spec is UNDEFINED else spec.shape for spec in specs]
            shape = [self._extent(_items(shapes, axis)) for axis in range(len(first.shape))]
        spec = Spec(tuple(None if isinstance(size, Hole) else size for size in shape), first.dtype)  # type: ignore[misc]

        def given(value: SSAValue | None) -> SSAValue:
            return graph.undefined(spec) if value is None else graph.match(value, spec.shape)

        hole = self._hole(Hole(self.each(given, [None if x is UNDEFINED else x for x in pair])))
        return lambda filling: graph.match(
            filling.values[hole], tuple(self.filled_size(size, filling) for size in shape)
        )

    def _tensor(self, pair: Pair) -> Make:
        first, *others = given = [x for x in pair if x is not UNDEFINED]
        if any((x.dtype, x.ndim) != (first.dtype, first.ndim) for x in others):
            raise Unjoinable("a tensor's rank or dtype depends on the way that the call takes")
        if self.condition is not None and any(_is_large_constant(x.cell) for x in given):
            raise Unjoinable("which weights are used depends on the way that the call takes")
        if any(map(has_gaps, given)) and (views := self._common_views(pair)):
            return self._same_view(pair, views)
        order, doubt = merged_order([order_of(x.layout) for x in given]), doubt_once_merged(given)
        if self.recorder.same.is_strict:
            order = order_with_hints(given, True in self.each(has_stray_strides, pair))
        make = self.tensor_value(self.each(Traced.read, pair))
        options: dict[int, Traced] = {}
        vague: set[Box] = set()
        selector = self.size([self._selector(x, options, vague) for x in pair])
        roots, gaps = self._roots([x.cell for x in given]), any(map(has_gaps, given))
        outer_vague = frozenset(root for root in vague if root.born <= self.start)
        is_partial = True in self.each(lambda x: x.is_partial, pair)
        self.signature.append((order, doubt, gaps, frozenset(options), outer_vague))

        def tensor(filling: Filling) -> Traced:
            joined = self.recorder.fresh(make(filling), order)
            cell = joined.cell
            cell.may_be(roots, self.site)
            cell.selector, cell.options = self.filled_size(selector, filling), options
            cell.vague, cell.may_have_gaps = frozenset(vague), self.site if gaps else None
            cell.is_partial, cell.doubt = is_partial, doubt
            return joined

        return tensor

    def _common_views(self, pair: Pair) -> Any:
        """The views that both tensors are, of new memory that is alike, if there are such."""
        found = set()
        for way, x in zip(self.ways, pair, strict=True):
            if x is UNDEFINED:
                continue
            if x.cell.place or x.cell.constant is not None or x.cell.may_have_gaps or x.is_detached:
                return None
            simplified = way.facts.simplified
            views = tuple(
                (view.map_fields(simplified), simplified(spec.shape)) for view, spec in x.views
            )
            found.add((views, simplified(x.cell.spec.shape), x.cell.spec.dtype, x.cell.order))
        views, shape, *_ = found.pop()
        used = shape, *((*vars(view).values(), sizes) for view, sizes in views)
        return views if not found and self.graph.predates(used, self.start) else None

    def _same_view(self, pair: Pair, views: Any) -> Make:
        """Joins the memory instead, which keeps the gaps as they are."""
        whole = self.value([x if x is UNDEFINED else self.recorder.whole(x.cell) for x in pair])
        self.signature.append(views)

        def tensor(filling: Filling) -> Traced:
            viewed = whole(filling)
            for view, shape in views:
                viewed = viewed.viewed(view, shape)
                if viewed is None:
                    raise Unjoinable("whether a tensor is a view depends on the way taken")
            return viewed  # type: ignore[no-any-return]

        return tensor

    def _selector(self, x: Any, options: dict[int, Traced], vague: set[Box]) -> Size:
        """Notes what one way's tensor may be, and gives the number that says which it is."""
        if x is UNDEFINED:
            return 0
        cell = x.cell
        if cell.options and not x.views:
            for number, option in cell.options.items():
                if self._is_outer(option):
                    options[number] = option
                else:
                    vague |= option.cell.roots
            vague |= cell.vague | {cell}
            return cell.selector  # type: ignore[no-any-return]
        if cell.roots == {cell} and self._is_outer(x):
            number = self.recorder.option_number(x)
            options[number] = x
            return number
        vague |= cell.roots
        return 0

    def _roots(self, boxes: Sequence[Box]) -> frozenset[Box]:
        roots = frozenset().union(*(box.roots for box in boxes))
        self._shared.append(roots)
        self.signature.append(frozenset(root for root in roots if root.born <= self.start))
        return roots

    def _container(self, pair: Pair) -> Make:
        make = self._contents(self.each(Box.checked, pair))
        roots = self._roots([x for x in pair if x is not UNDEFINED and not x.is_literal])

        def container(filling: Filling) -> Container:
            joined = Container(make(filling), self.graph.tick())
            joined.may_be(roots, self.site)
            return joined

        return container

    def _held(self, box: Box) -> Make:
        pair = [way.held_by(box) for way in self.ways]
        self.signature.append(bool(box.stale))
        if isinstance(box, Cell):
            return self.tensor_value(pair, self.graph.facts.simplified(box.spec.shape))
        return self._contents(pair) if isinstance(box, Container) else self.value(pair)

    def _contents(self, pair: Pair) -> Make:
        first, *others = given = [x for x in pair if x is not UNDEFINED]
        if any(isinstance(x, Computed | Extended) for x in given):
            raise Unjoinable("what a list holds depends on the way that the call takes")
        if isinstance(first, dict):
            if any(list(x) != list(first) for x in others):
                raise Unjoinable("the keys of a dict depend on the way that the call takes")
            entries = {key: self.value(_items(pair, key)) for key in first}
            return lambda filling: {key: make(filling) for key, make in entries.items()}
        if all(isinstance(x, list) for x in given):
            if all(len(x) == len(first) for x in others):
                items = [self.value(_items(pair, index)) for index in range(len(first))]
                return lambda filling: [make(filling) for make in items]
            if not self.stacks_lists:
                raise Unjoinable("the length of a list depends on the way that the call takes")
        return self._stack(self.each(self._as_stack, pair))

    def _as_stack(self, items: Any) -> Any:
        if isinstance(items, Stack):
            return items
        return self.stacks.of([*map(self.open, items)], self.site) if items else UNDEFINED

    def _stack(self, pair: Pair) -> Make:
        """An empty list is undefined here, and so gives tensors with no rows."""
        given = [x for x in pair if x is not UNDEFINED]
        first = given[0]
        if len({(x.kind, x.grid, spec_of(x.data).dtype, len(x.order[0])) for x in given}) > 1:
            raise Unjoinable("a list whose length depends on data holds items of several types")
        ragged = {x.ragged for x in given} - {None}
        for axis in range(len(first.order[0])):
            if axis not in ragged and not self._is_even(pair, axis):
                ragged.add(axis)
        for axis in ragged:
            pair = self.each(lambda x: self.stacks.made_ragged(x, axis), pair)  # noqa: B023
        along = next(iter(ragged), None)
        data = self._rows([x if x is UNDEFINED else x.data for x in pair], along or 0)
        ends = self._rows([x if x is UNDEFINED else x.ends for x in pair], 0) if ragged else None
        order = merged_order([x.order for x in given]), max((x.order[1] for x in given), key=len)
        roots, gaps = self._roots([x.memory for x in given]), any(x.has_gaps for x in given)
        distinct = all(x.are_distinct for x in given)
        stale = next(filter(None, (x.memory.stale for x in given)), None)
        doubt = max(x.doubt for x in given)
        self.signature.append((first.kind, along, order, doubt, gaps, distinct, bool(stale)))
        last = self._last_item(pair)

        def stack(filling: Filling) -> Stack:
            memory = Box(None, self.graph.tick())
            memory.may_be(roots, self.site)
            memory.stale = stale
            joined = Stack(
                first.kind, data(filling), memory, order, gaps, distinct, along, grid=first.grid
            )
            return replace(
                joined, ends=ends(filling) if ends else None, last=last(filling), doubt=doubt
            )

        return stack

    def _last_item(self, pair: Pair) -> Make:
        """It stays known if a variable holds it on both ways, as one holds an RNN's state."""
        items = [None if x is UNDEFINED else x.last for x in pair]
        is_held = tuple(map(id, items)) in self._known
        self.signature.append(is_held)
        return self.value(items) if is_held else lambda _: None

    def _is_even(self, pair: Pair, axis: int) -> bool:
        """Whether all items have one size along an axis, which is known outside the ways."""
        sizes = [
            way.facts.simplified(spec_of(x.data).shape[axis + (x.ragged is None)])
            for way, x in zip(self.ways, pair, strict=True)
            if x is not UNDEFINED
        ]
        return len(set(sizes)) == 1 and self.graph.predates(sizes[0], self.start)

    def _rows(self, pair: Pair, axis: int) -> Make:
        shapes = [x if x is UNDEFINED else spec_of(x).shape for x in pair]
        rank = next(len(shape) for shape in shapes if shape is not UNDEFINED)
        sizes = [_items(shapes, position) for position in range(rank)]
        sizes[axis] = [0 if size is UNDEFINED else size for size in sizes[axis]]
        return self.tensor_value(pair, [self.size(pair, _EXTENT) for pair in sizes])


def _items(pair: Pair, key: Any) -> list[Any]:
    return [x if x is UNDEFINED else x[key] for x in pair]


def _either(condition: Condition, chosen: Condition, other: Condition) -> Condition:
    """In the form that `and` and `or` have, where it is one of them, so that facts follow."""
    if chosen is True or other is True:
        return any_of(condition, other) if chosen is True else any_of(negation(condition), chosen)
    return any_of(all_of(condition, chosen), all_of(negation(condition), other))


def _is_large_constant(cell: Cell) -> bool:
    return cell.constant is not None and cell.constant.size > _LARGEST_COPIED_CONSTANT
