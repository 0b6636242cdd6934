"""What a call leaves behind: its results, and what it has changed in the state and arguments."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from verglas.analysis.memory_order import Telling
from verglas.analysis.reshaping import tells_views_apart
from verglas.dialects.lin import spec_of
from verglas.dialects.literals import Dense, Ref, View
from verglas.lowering import boundary as b
from verglas.lowering.boundary import Exit, Output, Result
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import Box, Conflict, Site, Unjoinable
from verglas.lowering.tracing.calls import Calls, Message
from verglas.lowering.tracing.containers import Container, Extended, Stack
from verglas.lowering.tracing.doubts import may_mislead
from verglas.lowering.tracing.inputs import Input
from verglas.lowering.tracing.joins import UNDEFINED, Join, Make, SelfJoining
from verglas.lowering.tracing.strides import Doubt, is_contiguous
from verglas.lowering.tracing.tensors import CONJUGATE, Cell, Real, Traced
from verglas.operators import primitives as p
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import Flag, Symbolic, greatest, known, unwrap
from verglas.operators.tensor import Tensor

MOST_EXITS = 16


@dataclass
class Exits(SelfJoining):
    exits: list[Exit]
    taken: Size
    """The position of the one that the call takes."""
    results: dict[Result, SSAValue | Size]

    def joined(self, other: Exits, join: Join) -> Make:
        if len(self.exits) + len(other.exits) > MOST_EXITS:
            raise Unjoinable("it can end in too many ways that differ in more than sizes")
        taken, makers = join.number([self.taken, other.taken + len(self.exits)]), {}
        for result in {**self.results, **other.results}:
            pair = [exits.results.get(result, UNDEFINED) for exits in (self, other)]
            makers[result] = join.number(pair) if result.dtype is None else join.tensor_value(pair)

        return lambda filling: Exits(
            self.exits + other.exits,
            taken(filling),
            {result: make(filling) for result, make in makers.items()},
        )


class Outputs:
    """Describes one exit. With `by_value`, every tensor's elements are a result as well."""

    def __init__(self, calls: Calls) -> None:
        self.calls, self.inputs, self.graph = calls, calls.inputs, calls.graph
        self.by_value, self.reshaper = calls.inputs.by_value, calls.reshaper
        self.results: dict[Result, SSAValue | Size] = {}
        self.values: dict[Output, Result] = {}
        self._counts: Counter[Any] = Counter()
        self._made: dict[int, tuple[Output, Any]] = {}
        self._visible: dict[Box, None] = {}
        self._alone: set[Box] = set()
        """The memory of which only one result for the caller outlives the call."""
        self._kept: set[Box] = set()
        """What the state and the arguments hold after the call."""
        self._last_items: dict[Box, Box] = {}
        """For the memory of a stack, that of its last item."""

    def assigned(self) -> dict[b.Slot, Any]:
        slots = self.inputs.slots.items()
        return {place: box.value for place, box in slots if not self._is_given(box.value, place)}

    def _is_given(self, value: Any, place: b.Place) -> bool:
        found = self.inputs.found[place]
        is_it = value is found or (value is found.opened and isinstance(value, Tensor | Container))
        return is_it and not self.reshaper.has_moved(value)

    def refilled(self) -> list[Container]:
        boxes, holds_moved = self.inputs.containers, self.reshaper.holds_moved
        return [box for box in boxes if box.value is not box.initial or holds_moved(box)]

    def exits(self, returned: Sequence[Any]) -> Exits:
        assigned, refilled = self.assigned(), self.refilled()
        for box in (*self.inputs.cells, *self.inputs.containers):
            box.checked()
            self._visible[box] = None
        held = [box.value for box in refilled]
        self._visible |= dict.fromkeys(
            self._boxes_in([*returned, *assigned.values(), *held], set())
        )
        if self.inputs.heap.resizes and not self.by_value:
            given_to_model = () if self.reshaper.is_whole_method else returned
            self._require_true_storages([*given_to_model, *assigned.values(), *held])
        self._require_true_identities(returned, [*assigned.values(), *held])
        kept = set(self._boxes_in([*assigned.values(), *held], set()))
        self._kept = kept | {*self.inputs.cells}
        if self.by_value:
            self._require_apart([*assigned.values(), *held])
        elif self.reshaper.is_whole_method:
            everything = self._boxes_in([*returned, *assigned.values(), *held], set())
            self._alone = {box for box, n in Counter(everything).items() if n == 1} - kept
        way_out = Exit(
            [*map(self.output, returned)],
            {place: self.output(value) for place, value in assigned.items()},
            {
                x.place: self._contents(x)
                for x in refilled
                if x.place and not isinstance(x.value, Extended)
            },
            {x.place: self._edit(x) for x in held if isinstance(x, Extended)},
            self.values,
            {x: self._spare(x, assigned) for x in self.graph.history.spares},
        )
        return Exits([way_out], 0, self.results)

    def _require_true_storages(self, kept: Sequence[Any]) -> None:
        """Other code may resize these. It must find no less in a storage than torch, nor more."""
        for box in self._boxes_in(kept, set()):
            is_true = not box.is_partial if isinstance(box, Cell) else isinstance(box, Container)
            if box.site and not is_true:
                raise Conflict(box.site)

    def _require_true_identities(self, returned: Sequence[Any], kept: Sequence[Any]) -> None:
        """Two items that a list made anew may be one tensor, and other code may be able to tell."""

        def remade_twice(values: Sequence[Any]) -> list[Site]:
            tensors = {id(x): x for x in self._mutables_in(values, set()) if isinstance(x, Traced)}
            counts = Counter(x.remade_at for x in tensors.values())
            return [site for site, count in counts.items() if site and count > 1]

        sites = remade_twice([*returned, *kept])
        if sites and tells_views_apart(self.reshaper.function):
            for site in remade_twice(kept) if self.reshaper.is_whole_method else sites:
                raise Conflict(site)

    def _require_apart(self, kept: Sequence[Any]) -> None:
        """A host without aliasing cannot write to buffers that may be one, as they seem to be
        after a branch that swaps them."""
        taken: set[Box] = set()
        for box in dict.fromkeys(self._boxes_in(kept, set())):
            if isinstance(box, Cell) and box.site:
                written = {x for x in box.roots if isinstance(x, Cell) and x.place and x.writer}
                if written & taken:
                    raise Conflict(box.site)
                taken |= written

    def _spare(self, place: b.Spare, assigned: dict[b.Slot, Any]) -> Output:
        if not isinstance(place.container, b.Slot) or place.container not in assigned:
            return b.Given(place)
        return self.output(self.reshaper.spare_after(self.calls.open(assigned[place.container])))

    def _edit(self, items: Extended) -> b.Edit:
        return b.Edit(items.dropped, self._list(items.tail))

    def _list(self, items: Sequence[Any]) -> b.NewContainer:
        return b.NewContainer(list, tuple(range(len(items))), tuple(map(self.output, items)))

    def _boxes_in(self, value: Any, seen: set[Box]) -> Iterator[Box]:
        return (x.cell if isinstance(x, Traced) else x for x in self._mutables_in(value, seen))

    def _mutables_in(self, value: Any, seen: set[Box]) -> Iterator[Traced | Box]:
        if isinstance(value, Input) and self.reshaper.has_moved(value):
            yield from self._mutables_in(value.opened, seen)
        elif isinstance(value, Traced) and not isinstance(value, Real):
            yield self.calls.open(value)
        elif isinstance(value, Stack):
            if value.last is not None and value.are_distinct and not self.by_value:
                self._last_items[value.memory] = value.last.cell
            yield value.memory
        elif isinstance(value, Extended):
            yield from self._mutables_in(value.tail, seen)
        elif isinstance(value, Container) and value not in seen and not value.is_literal:
            seen.add(value)
            yield value
            held = value.checked()
            yield from self._mutables_in(
                held if isinstance(held, Stack | Extended) else self.calls.lists.contents(value),
                seen,
            )
        elif isinstance(value, list | tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self._mutables_in(item, seen)

    def _shared_roots(self, box: Box) -> set[Box]:
        """Those of its roots that something else which outlives the call has too.

        A stack and its last item do not count for each other, as the list is given that very item.
        """
        last = self._last_items
        return {
            root
            for root in box.roots
            for other in root.sharers
            if other is not box and other in self._visible
            if last.get(box) is not other and last.get(other) is not box
        }

    def _result(self, value: SSAValue | Size) -> Result:
        spec = spec_of(value) if isinstance(value, SSAValue) else None
        dtype, rank = (None, 0) if spec is None else (spec.dtype, len(spec.shape))
        result = Result(dtype, rank, self._counts[dtype, rank])
        self._counts[dtype, rank] += 1
        self.results[result] = value
        return result

    def _count(self, size: Size) -> b.Count:
        size = self.graph.facts.simplified(size)
        if isinstance(size, int):
            return size
        known = (r for r, x in self.results.items() if r.dtype is None and x == size)
        return next(known, None) or self._result(size)

    def output(self, value: Any) -> Output:
        if isinstance(value, Input) and not (self.by_value or self.reshaper.has_moved(value)):
            return b.Given(value.place)
        if isinstance(value, Ref | View) and not self.by_value:
            return b.Fixed(value)
        return self._output(self.calls.open(value))

    def _output(self, value: Any) -> Output:
        """Takes a tensor as it is given, whatever it has become since."""
        if isinstance(value, Traced | Container) and not isinstance(value, Real):
            if id(value) not in self._made:
                describe = self._tensor if isinstance(value, Traced) else self._container
                self._made[id(value)] = describe(value), value  # type: ignore[arg-type]
                if self.by_value and isinstance(value, Traced):
                    self.values[self._made[id(value)][0]] = self._result(value.read())
            return self._made[id(value)][0]
        match value:
            case Real():
                return b.NewNumber(float, self._result(value.read()))
            case Flag():
                return b.NewNumber(bool, self._result(unwrap(value.as_number())))
            case Symbolic():
                limits = self.graph.facts.range(unwrap(value))
                return b.NewNumber(int, self._result(unwrap(value)), limits)
            case tuple():
                return b.NewContainer(tuple, (*range(len(value)),), (*map(self.output, value),))
            case Message():
                raise Refusal("it gives a string that is made at run time", value.op)
        return b.Fixed(None if value is UNDEFINED else value)

    def _container(self, box: Container) -> Output:
        if box.place:
            return b.Given(box.place)
        if box.is_literal and not self.by_value:
            return b.Fixed(box.value)
        if box.site and self._shared_roots(box):
            raise Conflict(box.site)
        return self._contents(box)

    def _contents(self, box: Container) -> b.NewContainer | b.Unstacked | b.Spliced:
        match items := box.checked():
            case Stack():
                return self._unstacked(items)
            case Extended(place, _, dropped, tail):
                return b.Spliced(b.Given(place), slice(dropped, None), self._list(tail))
        held = self.calls.lists.contents(box)
        keys = tuple(held) if isinstance(held, dict) else tuple(range(len(held)))
        return b.NewContainer(type(held), keys, tuple(self.output(held[key]) for key in keys))

    def _unstacked(self, stack: Stack) -> b.Unstacked | b.Spliced:
        data, memory = self.calls.lists.stacks.tensor(stack.data), stack.memory
        if stack.grid:
            raise Refusal("a list of quantized tensors, whose length varies, outlasts the call")
        if stack.kind is not Tensor:
            return b.Unstacked(b.NewTensor(self._result(data.read())), holds_numbers=True)
        memory.checked()
        if stack.doubt is Doubt.ORDER or (stack.doubt and len(stack.order[0]) > 3):
            self._require_true_order(memory)
        is_plain = stack.are_distinct and stack.ragged is None and not stack.has_gaps
        if not is_plain or not stack.order[0] or self._shared_roots(memory):
            assert memory.site
            raise Conflict(memory.site)
        whole: Tensor = data
        for axis, size in enumerate(data.shape):
            if not known(size >= 0):  # as it need not be if there are no items
                whole = whole.narrow(axis, 0, greatest(size, 0))
        rows = whole.owned((0, *(axis + 1 for axis in stack.order[0])))
        items = b.Unstacked(self.output(rows), holds_numbers=False)
        if self._last_items.get(memory) in self._visible:
            return b.Spliced(items, slice(-1), self._list([stack.last]))
        return items

    def _tensor(self, x: Traced) -> Output:
        cell = x.cell
        if may_mislead(x):
            self._require_true_order(cell)
        if self._is_as_good_as_a_copy(cell):
            self.calls.layouts.shows_outside = True
            return self._in_own_memory(x)  # the trace is made again, with the view as it usually is
        if cell.may_have_gaps:
            raise Conflict(cell.may_have_gaps)
        if cell.site and (shared := self._shared_roots(cell) - {cell}):
            explained = {option.cell for option in cell.options.values()} - cell.vague
            if x.views or not shared <= explained:
                raise Conflict(cell.site)
            options = {n: self._output(x) for n, x in cell.options.items() if x.cell in shared}
            return b.OneOf(self._result(cell.selector), options, self._in_own_memory(x))
        return self._in_own_memory(x)

    def _require_true_order(self, box: Box) -> None:
        """Where later code can tell it: another segment, or a call that finds or is passed it."""
        if self.by_value:
            least = Telling.VALUES if box in self._kept else None
        elif not self.graph.history.minds_single_strides:  # no call gets a further version
            least = Telling.VALUES
        else:
            is_inside = box in self._kept or not self.reshaper.is_whole_method
            least = Telling.ERRORS if is_inside else Telling.SHARING
        if least and self.calls.layouts.later_code_tells >= least:
            self.calls.recorder.require_true_strides()

    def _is_as_good_as_a_copy(self, cell: Cell) -> bool:
        """Whether it is a view in doubt, and that is no reason to trace strictly."""
        if not cell.site or cell.site.kind != "strides" or cell in self._kept:
            return False
        if shared := self._shared_roots(cell):
            is_kept = any(other in self._kept for root in shared for other in root.sharers)
            is_for_caller = self.reshaper.is_whole_method and not is_kept
            return self.by_value or (is_for_caller and not self.graph.history.minds_single_strides)
        return bool(cell.may_have_gaps) and (self.by_value or self.reshaper.is_whole_method)

    def _in_own_memory(self, x: Traced) -> Output:
        cell = x.cell
        if any(view == CONJUGATE for view, _ in x.views):
            raise Refusal("its conjugate view outlasts the compiled code", cell.conjugator)
        if self._is_lone_end(x):
            counts = [tuple(map(self._count, values)) for values in (x.sizes, x.placement.strides)]
            return b.NewView(b.NewTensor(self._result(x.read())), x.dtype, 0, *counts)
        if id(cell) not in self._made:
            self._made[id(cell)] = self._memory(cell), cell
        base = self._made[id(cell)][0]
        is_whole = isinstance(base, b.Given | b.Fixed) or list(cell.order) == sorted(cell.order)
        if is_whole and not x.views:
            return base
        offset, steps, _ = x.placement
        counts = [tuple(map(self._count, values)) for values in (x.sizes, steps)]
        return b.NewView(base, x.dtype, self._count(offset), *counts)

    def _is_lone_end(self, x: Traced) -> bool:
        """Whether it is the dense end of a new tensor, whose start nothing can reach any more."""
        cell, same = x.cell, self.graph.facts.are_equal
        if cell not in self._alone or cell.place or cell.constant is not None:
            return False
        if cell.site or cell.sharers != [cell] or x.dtype != cell.spec.dtype or x.offset == 0:
            return False
        end = x.offset + math.prod(x.sizes)
        return is_contiguous(x.sizes, x.steps, same) and same(end, math.prod(cell.spec.shape))

    def _memory(self, cell: Cell) -> Output:
        if cell.place:
            return b.Given(cell.place)
        if cell.constant is not None:
            return b.Fixed(Dense(cell.constant))
        return b.NewTensor(self._result(in_memory_order(self.calls, cell)))


def in_memory_order(calls: Calls, cell: Cell) -> SSAValue:
    value = calls.graph.current(cell.checked())
    shape, dtype = spec_of(value)
    turned = Spec(tuple(shape[axis] for axis in cell.order), dtype)
    return calls.graph.apply(p.Permute(cell.order), [value], turned)
