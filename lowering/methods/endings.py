"""What each exit of a lowered function returns, and the state that it leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import SSAValue

from verglas.dialects import lin
from verglas.dialects.literals import Dense, External, Ref, View
from verglas.dialects.regions import terminator
from verglas.lowering import boundary as b
from verglas.lowering.boundary import Exit, Lowered, Output, Place
from verglas.lowering.methods.examples import Example
from verglas.lowering.methods.states import (
    Computed,
    Node,
    Number,
    State,
    Tensor,
    has_gaps,
    leaf_of,
    mapped,
    zeros_with,
)
from verglas.operators.sizes import Size
from verglas.state.heap import elements


@dataclass(eq=False)
class Ending:
    returned: list[Node]
    state: State
    is_open: bool
    """Whether the state has got a list whose length only the run time knows."""


def ending_of(lowered: Lowered, way_out: Exit, before: State) -> Ending:
    """`before` holds the arguments too."""
    return _Reader(lowered, way_out, before.copy()).ending()


class Nodes(dict[Place, Node]):
    """Also by the places that only a list of any length has."""

    def __missing__(self, place: Place) -> Node:
        assert isinstance(place, b.Item | b.Stacked)
        items = self[place.container]
        if isinstance(place, b.Item):
            return items[place.key]
        return Tensor(np.array([item.example for item in items]))

    def literal(self, value: Any) -> Node:
        if isinstance(value, Ref | View):
            return self.get(b.Named(value), value)
        return leaf_of(elements(value) if isinstance(value, Dense | External) else value)


class _Reader:
    def __init__(self, lowered: Lowered, way_out: Exit, state: State) -> None:
        self.boundary, self.way_out, self.state = lowered.boundary, way_out, state
        self.results = terminator(lowered.function.body.block).operands
        self.found = Nodes(state.nodes())
        self.example = Example(lowered, self.found, with_state=True)
        self.made: dict[Output, Node] = {}
        self.stacks: list[Node] = []

    def ending(self) -> Ending:
        way_out, written = self.way_out, self.boundary.written
        for position, place in enumerate(written, len(self.results) - len(written)):
            self.found[place].source = Computed(position)
        returned = [*map(self.node, way_out.returned)]
        assigned = {slot: self.node(output) for slot, output in way_out.assigned.items()}
        refilled = {place: self.node(output) for place, output in way_out.refilled.items()}
        for place, (dropped, appended) in way_out.edited.items():
            refilled[place] = self.found[place][dropped:] + self.node(appended)
        fills = [(self.found[at], [x] if x in self.stacks else x) for at, x in refilled.items()]
        after = self.state.updated(assigned, fills)
        after.roots |= {place: self.node(output) for place, output in way_out.spares.items()}
        is_open = any(leaf in self.stacks for leaf in after.leaves().values())
        return Ending(returned, after.with_overlaps_noted(), is_open)

    def value(self, result: b.Result) -> SSAValue:
        return self.results[self.boundary.results[result]]

    def node(self, output: Output) -> Node:
        if output not in self.made:
            self.made[output] = self._node(output)
        return self.made[output]

    def _node(self, output: Output) -> Node:
        match output:
            case b.Given(place):
                node = self.found[place]
                return replace(node) if isinstance(node, Number) else node
            case b.Fixed(literal):
                return mapped(literal, self.found.literal, {})
            case b.NewNumber(kind, result):
                example = self.example.likely(self.value(result)) if kind is int else 1
                position = Computed(self.boundary.results[result])
                return Number(kind(example), True, output.limits.low < 0, position)
            case b.NewContainer(kind, keys, items):
                nodes = [*map(self.node, items)]
                return dict(zip(keys, nodes, strict=True)) if kind is dict else kind(nodes)
            case b.Unstacked(stack, holds_numbers):
                return self.rows(self.node(stack), holds_numbers)
            case b.Spliced(base, part, tail):
                items = self.node(base)
                return items[part] + self.node(tail) if isinstance(items, list) else items
            case b.NewTensor(result):
                return self.tensor(result)
        held = self.way_out.values.get(output)
        source = None if held is None else Computed(self.boundary.results[held])
        if isinstance(output, b.NewView):
            return self.view(output, source)
        assert isinstance(output, b.OneOf)
        options = [self.node(x) for x in (output.otherwise, *output.options.values())]
        joined: Tensor = replace(options[0], source=source)
        for option in options[1:]:
            joined.widen(option)
            joined.memory |= option.memory
        return joined

    def tensor(self, result: b.Result) -> Tensor:
        shape, dtype = lin.spec_of(self.value(result))
        axes = frozenset(axis for axis, size in enumerate(shape) if not isinstance(size, int))
        example = np.zeros([self.extent(size) for size in shape], dtype)
        return Tensor(example, axes, source=Computed(self.boundary.results[result]))

    def extent(self, size: Any) -> int:
        """One that varies is at least 2, as a smaller one would hide the layout."""
        return size if isinstance(size, int) else max(self.example.likely(size), 2)

    def count(self, count: b.Count) -> int | SSAValue:
        if isinstance(count, int):
            return count
        value = self.value(count)
        return self.example.number(value) if isinstance(value.owner, arith.ConstantOp) else value

    def view(self, output: b.NewView, source: Computed | None) -> Tensor:
        shape, steps = [*map(self.count, output.shape)], [*map(self.count, output.strides)]
        strides = [stride * output.dtype.itemsize for stride in self.strides(shape, steps)]
        example = zeros_with(map(self.extent, shape), strides, output.dtype)
        axes = frozenset(axis for axis, size in enumerate(shape) if not isinstance(size, int))
        base = self.node(output.base)
        memory, is_irregular = base.memory, base.is_irregular or has_gaps(example)
        strides_vary = not all(isinstance(step, int) for step in steps)
        return Tensor(example, axes, memory, is_irregular, strides_vary, source)

    def strides(self, shape: list[int | SSAValue], steps: list[int | SSAValue]) -> list[int]:
        """With a gap wherever one can be. The example's sizes may close it, or, if they would
        not take this exit, even make the elements overlap."""
        likely = [*map(self.example.likely, steps)]
        if 0 in shape or min(likely, default=0) <= 0:
            return likely
        strides, span = [*likely], 1
        dense_step: Size = 1
        for axis in sorted(range(len(shape)), key=lambda axis: (likely[axis], -axis)):
            size, step = self.example.size(shape[axis]), self.example.size(steps[axis])
            if size == 1:
                continue
            if isinstance(step, int) and isinstance(dense_step, int) and step < dense_step:
                return likely
            strides[axis] = span if step == dense_step else max(likely[axis], span + 1)
            span, dense_step = strides[axis] * self.extent(shape[axis]), step * size
        return strides

    def rows(self, stack: Tensor, holds_numbers: bool) -> Node:
        """A list of fixed length is taken apart. Any other stays one tensor."""
        if 0 in stack.axes:
            self.stacks.append(stack)
            return stack
        axes, rows = frozenset(axis - 1 for axis in stack.axes), list[Node]()
        for row in range(len(stack.example)):
            source = (
                Computed(stack.source.position, row) if type(stack.source) is Computed else None
            )
            example = stack.example[row, ...]
            rows.append(
                Number(example.item(), True, True, source)
                if holds_numbers
                else Tensor(example, axes, is_irregular=stack.is_irregular, source=source)
            )
        return rows
