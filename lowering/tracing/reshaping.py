"""Tensors that change their shape or storage in place.

Such a tensor has a box that holds its successor, and so branches and loops join it as they do a
slot. A storage that grows is a new cell, to which all views of the old one move when next used.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from xdsl.dialects import func

from verglas.analysis.reshaping import hashes_tensors, is_whole_method
from verglas.dialects.literals import Lacking, Ref
from verglas.lowering.boundary import Argument, Place, Slot, Spare, root_of
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import Conflict
from verglas.lowering.tracing.containers import Container, Extended
from verglas.lowering.tracing.inputs import Input, Inputs, SameTensor
from verglas.lowering.tracing.tensors import CONJUGATE, Cell, Traced
from verglas.operators import storage, types
from verglas.operators.symbolic import greatest, known, least
from verglas.operators.tensor import Tensor, concat, full
from verglas.state.objects import Instance


class NeedsSpare(Exception):
    """A host without aliasing has to keep the rest of a slot's storage as state of its own."""

    def __init__(self, place: Spare) -> None:
        self.place = place


class Reshaper:
    def __init__(self, inputs: Inputs, function: func.FuncOp) -> None:
        self.inputs, self.function = inputs, function
        self.recorder, self.graph = inputs.recorder, inputs.graph
        self.recorder.become, self.recorder.storage = self.become, self.storage

    @cached_property
    def is_whole_method(self) -> bool:
        return is_whole_method(self.function)

    def become(self, x: Traced, other: Tensor) -> Tensor:
        new, cell = self.recorder.lift(other), x.cell
        if self._is_same_view(x, new):
            return x
        if x.remade_at:
            raise Conflict(x.remade_at)
        if cell.constant is not None and not x.views:
            raise Refusal(storage.refusal(storage.CONSTANT))
        if cell.place and not x.views:
            self._take_over(cell, cell.place)
        return self._move(x, new.permute(range(new.ndim)))

    def _is_same_view(self, x: Traced, other: Traced) -> bool:
        def form(y: Traced) -> Any:
            offset, steps = self.graph.facts.simplified((y.offset, y.steps))
            moving = [step for n, step in zip(y.sizes, steps, strict=True) if n != 1]
            return y.cell, y.dtype, y.sizes, offset, moving, _is_conjugate(y)

        return bool(form(x) == form(other))

    def _move(self, x: Traced, successor: Tensor) -> Tensor:
        x.cell.note_write()  # so that whatever may be this tensor is not trusted any more
        self.recorder.has_moves = True
        self.graph.set(x.successor, successor)
        return successor

    def _take_over(self, cell: Cell, place: Place) -> None:
        """For changing a tensor from outside: finds all else that refers to it."""
        inputs = self.inputs
        example = inputs.found[place].example
        if not self.is_whole_method:
            raise Refusal("it changes the shape of a tensor that interpreted code may refer to")
        if hashes_tensors(self.function):
            raise Refusal("it changes the shape of a tensor whose hash the model may take")
        for found in inputs.found.values():
            root = root_of(found.place)
            if found.example is example and not isinstance(root, Slot):
                what = storage.ARGUMENT if isinstance(root, Argument) else storage.CONSTANT
                raise Refusal(storage.refusal(what))
        if not inputs.merges_tensors:
            raise SameTensor
        for symbol, owner in inputs.heap.symbols.items():
            for field, value in owner.items() if isinstance(owner, Instance) else ():
                is_named = isinstance(value, Instance) and id(value) in inputs.heap.names
                if types.may_hold_tensors(field.type) and not (is_named or type(value) is Lacking):
                    inputs.slot(Ref(symbol), field.key)
                    self._open_all(inputs.found[Slot(Ref(symbol), field.key)])
        inputs.reshaped.add(cell)

    def _open_all(self, found: Input) -> None:
        self.inputs.open(found)
        if isinstance(box := found.opened, Container) and isinstance(box.initial, Extended):
            raise Refusal("it changes the shape of a tensor that a list of any length may hold")
        for item in _items(box.initial if isinstance(box, Container) else box):
            if isinstance(item, Input):
                self._open_all(item)

    def has_moved(self, value: Any) -> bool:
        """Whether a value from outside is a tensor that has moved, or a tuple that holds one."""
        if not self.recorder.has_moves:
            return False
        value = value.opened if isinstance(value, Input) else value
        if isinstance(value, Traced):
            return self.recorder.latest(value) is not value
        return isinstance(value, tuple) and any(map(self.has_moved, value))

    def holds_moved(self, box: Container) -> bool:
        return self.recorder.has_moves and any(map(self.has_moved, _items(box.value)))

    def storage(self, x: Traced, count: Any) -> Tensor:
        cell = x.cell
        if x.dtype != cell.spec.dtype or _is_conjugate(x):
            raise Refusal("it resizes a conjugate view, or one of another dtype")
        x.require_true_order()
        if known(count <= x.size) and self._is_dense(x):
            return x.reshape([x.size]).narrow(0, 0, count)
        if cell.site:
            raise Conflict(cell.site)
        elements, start = self._elements(cell), self.graph.size(x.offset)
        fits = start + count <= elements.size
        is_ours = cell.constant is None and (not cell.place or type(root_of(cell.place)) is Slot)
        # To move memory that would have done is not seen, and saves a branch.
        if not (known(fits) if is_ours else fits):
            elements = self._grown(cell, elements, start + count)
        return elements.narrow(0, start, count)

    def _is_dense(self, x: Tensor) -> bool:
        same = self.recorder.same
        was_exact, same.exact = same.exact, True
        try:
            return x.is_contiguous
        finally:
            same.exact = was_exact

    def _elements(self, cell: Cell) -> Tensor:
        """In the order of memory."""
        whole = Traced(self.recorder, cell).permute(cell.order)
        if not self._is_dense(whole):
            raise Refusal("it resizes a tensor whose storage has gaps")
        return whole.reshape([whole.size])

    def _grown(self, cell: Cell, elements: Tensor, count: Any) -> Tensor:
        parts = [elements]
        if cell.constant is not None:
            raise Refusal(storage.refusal(storage.CONSTANT))
        if cell.place:
            self._take_over(cell, cell.place)
            parts += self._spare(cell.place)
            for part in parts:  # as written memory, it is checked to be no part of other state
                assert isinstance(part, Traced)
                part.cell.writer = self.graph.op
        parts = [part for part in parts if not known(part.size == 0)]
        missing = greatest(count - sum(part.size for part in parts), 0)
        grown = concat([*parts, full([missing], 0, elements.dtype)], 0).owned()
        memory = cell.memory = Traced(self.recorder, cell) if cell.memory is None else cell.memory
        same = grown.narrow(0, 0, elements.size).unflattened(memory.shape, cell.order)
        self._move(memory, same)
        return grown

    def _spare(self, place: Place) -> list[Tensor]:
        inputs, spare, spares = self.inputs, Spare(place), self.graph.history.spares
        if not inputs.by_value:
            example: Any = storage.spare_of(inputs.found[place].example)
        elif not isinstance(place, Slot):
            raise Refusal("it resizes a tensor that a container of the state holds")
        elif spare not in spares:
            raise NeedsSpare(spare)
        elif (example := spares[spare]) is None:
            return []
        self.graph.history.declared.add((spare, 0))
        return [inputs.open(inputs.at(spare, example))]

    def spare_after(self, x: Any) -> Tensor | None:
        """What follows a value in its storage, for a host that keeps that apart."""
        if type(x) is not Traced or x.cell.constant is not None:
            return None
        cell = x.cell
        if cell.site:
            if cell.is_partial or any(getattr(root, "place", None) for root in cell.roots):
                raise Conflict(cell.site)
            return None
        if x.dtype != cell.spec.dtype or (cell.place and type(root_of(cell.place)) is Argument):
            return None
        elements, end = self._elements(cell), self.graph.size(x.offset) + x.size
        end = least(end, elements.size)
        parts = [elements.narrow(0, end, elements.size - end)]
        parts += self._spare(cell.place) if cell.place else []
        parts = [part for part in parts if not known(part.size == 0)]
        return concat(parts, 0).owned() if parts else None


def _is_conjugate(x: Traced) -> bool:
    return sum(view == CONJUGATE for view, _ in x.views) % 2 == 1


def _items(held: Any) -> Iterator[Any]:
    if isinstance(held, list | tuple | dict):
        yield from held.values() if isinstance(held, dict) else held
