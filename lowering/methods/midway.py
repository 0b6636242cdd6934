"""The states that a call leaves if it raises after it has begun to update them."""

from __future__ import annotations

import operator
from contextlib import suppress
from typing import Any

from xdsl.ir import Operation

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, External, Ref, View
from verglas.lowering.boundary import Argument, Place, root_of
from verglas.lowering.methods.endings import Nodes
from verglas.lowering.methods.states import Node, Number, State, Tensor, has_gaps, zeros_with
from verglas.lowering.tracing.containers import KINDS, Container, Extended
from verglas.lowering.tracing.inputs import Input, Inputs
from verglas.lowering.tracing.tensors import Cell, Traced
from verglas.operators import sizes

_HARMLESS = {f"aten::{name}" for name in ("slice", "detach", "clone", "contiguous")}


class Midway:
    """Watches a function being traced. `before` holds the arguments too."""

    def __init__(self, before: State) -> None:
        self.before, self.states, self.last = before, list[State](), list[Any]()

    def note(self, op: Operation, inputs: Inputs) -> None:
        """Before an op is traced."""
        if not _may_raise(op):
            return
        slots = inputs.slots.items()
        assigned = {at: box.value for at, box in slots if box.value is not inputs.found[at]}
        refilled = {
            box.place: box.value
            for box in inputs.containers
            if box.place and box.value is not box.initial
            if not isinstance(root_of(box.place), Argument)
        }
        values = [*assigned.values(), *refilled.values()]
        if not values or (
            len(values) == len(self.last) and all(map(operator.is_, values, self.last))
        ):
            return
        self.last, state = values, self.before.copy()
        reader = _Reader(Nodes(state.nodes()))
        with suppress(_Shapeless):
            fills = [(reader.found[at], reader.node(value)) for at, value in refilled.items()]
            after = state.updated({at: reader.node(x) for at, x in assigned.items()}, fills)
            self.states.append(after.with_overlaps_noted())


def _may_raise(op: Operation) -> bool:
    """Also for arguments unlike the examples, as that is what most calls raise for."""
    if not isinstance(op, AtenOp):
        return isinstance(op, script.RaiseOp)
    found = op.call.operator
    if found.reads_only_metadata or op.operator_name in _HARMLESS:
        return False
    if op.operator_name == "aten::__getitem__":
        return True
    return len(found.tensor_parameters) > found.pointwise


class _Shapeless(Exception):
    """Only the run time knows the structure of a value."""


class _Reader:
    def __init__(self, found: Nodes) -> None:
        self.found, self.made, self.memory = (
            found,
            dict[int, Node](),
            dict[Cell, frozenset[object]](),
        )

    def node(self, value: Any) -> Node:
        if isinstance(value, int | float):  # Python shares equal numbers
            return self.found.literal(value)
        if id(value) not in self.made:
            self.made[id(value)] = self._node(value)
        return self.made[id(value)]

    def at(self, place: Place) -> Node:
        if root_of(place) not in self.found:
            raise _Shapeless
        return self.found[place]

    def _node(self, value: Any) -> Node:
        match value:
            case Input(place) | Container(place=place) if place:
                return self.at(place)
            case Container():
                return self.node(value.value)
            case Extended(place, _, dropped, tail):
                return [*self.at(place)[dropped:], *map(self.node, tail)]
            case Ref() | View() | Dense() | External() | str() | complex() | None:
                return self.found.literal(value)
            case dict():
                return {key: self.node(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.node, value))
        if type(value) is Traced:
            return self.tensor(value)
        if type(value) in KINDS:
            return Number(KINDS[type(value)](1), varies=True)
        raise _Shapeless

    def tensor(self, x: Traced) -> Node:
        place = x.cell.place
        if place and not x.views:
            return self.at(place)
        example = zeros_with(x.layout.shape, x.layout.strides, x.dtype)
        axes = frozenset(axis for axis, size in enumerate(x.sizes) if not isinstance(size, int))
        own = self.at(place).memory if place else frozenset([object()])
        memory = self.memory.setdefault(x.cell, own)
        return Tensor(example, axes, memory, has_gaps(example), not sizes.is_static(x.steps))
