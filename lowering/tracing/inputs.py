"""What a function finds when it is called. An input is checked only once something looks at it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, SSAValue

from verglas.dialects import lin
from verglas.dialects.literals import Lacking, Ref, View, literal_key
from verglas.lowering.boundary import (
    AnyContainer,
    AnyList,
    AnyNumber,
    AnyTensor,
    Argument,
    Exactly,
    Expectation,
    Item,
    Named,
    Parameter,
    Place,
    Slot,
    Stacked,
    root_of,
    stacked,
)
from verglas.lowering.refusal import Overlap, Refusal
from verglas.lowering.tracing import strides
from verglas.lowering.tracing.boxes import BEFORE_THE_CALL, Box, Conflict
from verglas.lowering.tracing.containers import Container, Extended
from verglas.lowering.tracing.graph import Origin
from verglas.lowering.tracing.tensors import Cell, Real, TensorRecorder, Traced
from verglas.operators import conjugates, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT64, Array
from verglas.operators.facts import ANY_EXTENT, ANY_INT, Range
from verglas.operators.layout import Strided, channels_last
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size
from verglas.operators.tensor import Tensor
from verglas.state.heap import Heap
from verglas.state.objects import MISSING, Instance

_LONGEST_CONTAINER = 1024
"""Checking the keys of a larger one would take longer than the interpreter takes to use it."""
COUNTER = Range(0, 2**62 - 1)
"""What an int in the state is taken to stay within, until it is seen not to."""
_MOST_LENGTHS = 2
"""Of a list, that get versions of their own."""
UNOPENED: Any = object()


@dataclass(eq=False)
class Input:
    place: Place
    example: Any
    opened: Any = UNOPENED


class SameTensor(Exception):
    """Two places hold one tensor, which is written. Tracing starts again and treats them as one."""


def structure_of(value: Any, depth: int = 4) -> Hashable:
    """All about a value that no symbol can stand for, and whether a tensor is empty."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, not value.size
    if isinstance(value, list | tuple | dict) and depth and len(value) <= _LONGEST_CONTAINER:
        items = value.values() if isinstance(value, dict) else value
        return tuple(structure_of(item, depth - 1) for item in items)
    return type(value).__name__


def _outline(value: Any) -> Hashable:
    """Its structure, but for the lengths of lists that are not empty."""
    if isinstance(value, list):
        return structure_of(value[:1])
    return tuple(map(_outline, value)) if isinstance(value, tuple) else structure_of(value)


class Inputs:
    def __init__(
        self, recorder: TensorRecorder, heap: Heap, by_value: bool, merges_tensors: bool
    ) -> None:
        self.recorder, self.graph, self.history = recorder, recorder.graph, recorder.graph.history
        self.heap, self.by_value, self.merges_tensors = heap, by_value, merges_tensors
        self.expected: dict[Place, Expectation] = {}
        self.identities: dict[tuple[Place, Place], bool] = {}
        self.parameters: list[Parameter] = []
        self.found: dict[Place, Input] = {}
        self.slots: dict[Slot, Box] = {}
        self.cells: list[Cell] = []
        self.containers: list[Container] = []
        self.reshaped: set[Cell] = set()
        """The cells whose tensor changes its shape or storage."""
        self._by_identity: dict[int, Input] = {}
        self._varying_sizes: set[int] = set()
        objects = (value for value in heap.symbols.values() if isinstance(value, Instance))
        self._structure = hash(tuple(_outline(tuple(value.slots)) for value in objects))

    def at(self, place: Place, example: Any) -> Input:
        return self.found.setdefault(place, Input(place, example))

    def named(self, name: Ref | View) -> Any:
        value = self.heap.value(name)
        return name if isinstance(value, Instance) else self.at(Named(name), value)

    def slot(self, owner: Ref, name: str) -> Box:
        if (place := Slot(owner, name)) not in self.slots:
            found = self.at(place, self.heap.value(owner).get(name))
            self.slots[place] = Box(found, BEFORE_THE_CALL)
        return self.slots[place]

    def key(self, place: Place) -> Hashable:
        """State has a history for each structure that it takes, such as its first and its usual."""
        return place if isinstance(root_of(place), Argument) else (place, self._structure)

    def open(self, value: Any) -> Any:
        """An input as a tensor, number, container or object that tracing can work with."""
        if isinstance(value, Input):
            value = self._opened(value)
        return self.recorder.latest(value) if type(value) is Traced else value

    def _opened(self, value: Input) -> Any:
        if value.opened is UNOPENED:
            is_merged = isinstance(value.example, list | dict) or (
                self.merges_tensors and isinstance(value.example, np.ndarray)
            )
            first = self._by_identity.setdefault(id(value.example), value) if is_merged else value
            if first is value:
                value.opened = self._open(value.place, value.example)
            else:
                self.identities[first.place, value.place] = True
                value.opened = self._opened(first)
        return value.opened

    def _open(self, place: Place, example: Any) -> Any:
        if isinstance(example, np.ndarray):
            return self._tensor(place, example)
        if isinstance(example, list | tuple | dict):
            return self._container(place, example)
        if example is MISSING:
            raise Refusal("it reads an attribute that was never set")
        if isinstance(example, Lacking):
            raise Refusal(f"it reads {example.what}")
        if isinstance(example, Instance):
            if (symbol := self.heap.names.get(id(example))) is None:
                raise Refusal("it takes an object that was made at run time")
            example = Ref(symbol)
        elif not isinstance(example, int | float | complex | str | None):
            raise Refusal(f"it takes a {type(example).__name__}")
        count = self.history.count(self.number_key(place, example), literal_key(example))
        if isinstance(example, int | float) and self._varies(place, count):
            return self._number(place, example)
        self._limit_versions(count)
        self.expected[place] = Exactly(example)
        return example

    def _varies(self, place: Place, count: int) -> bool:
        """An argument with two values, such as a sample rate, is better off with two versions."""
        is_patient = isinstance(root_of(place), Argument) and self.history.versions < 2
        return (place, None) in self.history.declared or (count > 1 and not is_patient)

    def _limit_versions(self, count: int) -> None:
        if count > self.history.patience:
            raise Refusal("it needs the exact value of something that keeps changing")

    def _parameter(self, type_: Attribute, parameter: Parameter) -> SSAValue:
        self.parameters.append(parameter)
        return self.graph.scopes[0].block.insert_arg(type_, len(self.parameters) - 1)

    def _symbol(self, limits: Range, example: int, typical: int, may_wrap: bool = False) -> Any:
        return self.graph.declare(limits, Origin(BEFORE_THE_CALL, typical, example, may_wrap))

    def _number(self, place: Place, example: Any) -> Any:
        if isinstance(example, float):
            self.expected[place] = AnyNumber(float)
            value = self._parameter(lin.tensor_type(Spec((), FLOAT64)), Parameter(place))
            real = Real(self.recorder, value, example)
            real.cell.born = BEFORE_THE_CALL
            return real
        limits = Range(0, 1) if isinstance(example, bool) else ANY_INT
        if limits == ANY_INT and not isinstance(root_of(place), Argument):
            self.history.count((self.key(place), COUNTER), COUNTER.low <= example <= COUNTER.high)
            limits = COUNTER if self.history.seen[self.key(place), COUNTER] == {True} else limits
        self.expected[place] = AnyNumber(type(example), limits)
        symbol = self._symbol(limits, int(example), int(example), abs(example) > 2**53)
        self.graph.bind_argument(self._parameter(i64, Parameter(place)), symbol)
        number = self.graph.size(symbol)
        return number > 0 if isinstance(example, bool) else number

    def _container(self, place: Place, example: Any) -> Any:
        keys = tuple(example) if isinstance(example, dict) else range(len(example))
        count = self.history.count((place, "keys"), keys)
        is_long = len(example) > _LONGEST_CONTAINER
        grows = count > _MOST_LENGTHS or None in self.history.seen[place, "keys"]
        if isinstance(example, list) and example and (grows or is_long) and not self.by_value:
            return self._list_of_any_length(place, len(example))
        if is_long:
            raise Refusal("it takes a container of very many items")
        self._limit_versions(count if example else 0)
        keys = tuple(keys)
        self.expected[place] = AnyContainer(type(example), keys)
        items = [self.at(Item(place, key), example[key]) for key in keys]
        if isinstance(example, tuple):
            return tuple(items)
        contents = dict(zip(keys, items, strict=True)) if isinstance(example, dict) else items
        self.containers.append(Container(contents, BEFORE_THE_CALL, place))
        return self.containers[-1]

    def _list_of_any_length(self, place: Place, example: int) -> Container:
        self.expected[place], length = AnyList(), self._symbol(ANY_EXTENT, example, example)
        self.graph.bind_argument(self._parameter(i64, Parameter(place)), length)
        self.containers.append(Container(Extended(place, length), BEFORE_THE_CALL, place))
        return self.containers[-1]

    def list_item(self, place: Place, index: int) -> Input:
        """Of a list of any length, which from now on has to be long enough."""
        items, form = self.found[place].example, self.expected[place]
        if not -len(items) <= index < len(items):
            raise Refusal("it takes an item that the list at hand does not have")
        assert isinstance(form, AnyList)
        self.expected[place] = AnyList(max(form.shortest, index + 1, -index))
        return self.at(Item(place, index), items[index])

    def stacked_list(self, place: Place) -> tuple[type, Traced] | None:
        """The kind of a list's items, and all of them as one tensor, if they are alike."""
        items = self.found[place].example
        if Stacked(place) not in self.found:
            self.at(Stacked(place), stacked(items))
            self.history.declared.add((Stacked(place), 0))
        if (found := self.found[Stacked(place)]).example is None:
            return None
        return Tensor if isinstance(items[0], np.ndarray) else type(items[0]), self.open(found)

    def number_key(self, place: Place, example: Any) -> Hashable:
        return self.key(place), type(example).__name__

    def size_key(self, place: Place, rank: int, axis: int) -> Hashable:
        return self.key(place), rank, axis

    def _size(self, place: Place, example: Array, axis: int) -> Size:
        size, key = int(example.shape[axis]), self.size_key(place, example.ndim, axis)
        if size == 1 and not example.strides[axis]:
            if _is_turned_image(example) or self._minds_every_stride(example):
                return size  # as after numpy's `[None]`: a longer axis would lie elsewhere
        # A size that is new, and equals one that varies, probably goes with it.
        if self.history.spreads and not self.history.seen[key] and size in self._varying_sizes:
            self.history.count(key, None)
        if self.history.count(key, size) < 2 and (place, axis) not in self.history.declared:
            return size
        if size > ANY_EXTENT.high:
            raise Refusal("it takes a tensor with a very long axis")
        self._varying_sizes.add(size)
        typical = max(size, 2, *(n for n in self.history.seen[key] if isinstance(n, int)))
        return self._symbol(ANY_EXTENT, size, typical)  # type: ignore[no-any-return]

    def _tensor(self, place: Place, example: Array) -> Traced:
        if not example.flags.aligned or any(step % example.itemsize for step in example.strides):
            raise Refusal("it takes a tensor whose elements are not aligned")
        graph = self.graph
        shape: Any = tuple(self._size(place, example, axis) for axis in range(example.ndim))
        form = self._form(place, example, shape)
        if not form.checks_every_stride and self._minds_every_stride(example):
            form = self._with_every_stride(form, example)
        self.expected[place], shape = form, form.shape
        stored = Spec(tuple(shape[axis] for axis in form.order), example.dtype)
        value = self._parameter(lin.tensor_type(stored), Parameter(place))
        for axis, _ in form.gaps:
            graph.bind_argument(self._parameter(i64, Parameter(place, axis)), form.strides[axis])
        if list(form.order) != sorted(form.order):
            turn = lin.applying(
                p.Permute(form.order).inverse(), [value], Spec(shape, example.dtype)
            )
            graph.prologue.append(turn)
            value = turn.result
        depths = [-form.order.index(axis) for axis in range(example.ndim)]
        layout = strides.strided(graph, 0, shape, form.strides, example.dtype, depths)
        cell = Cell(value, BEFORE_THE_CALL, layout, form.order)
        cell.place, cell.unwritable = place, _why_unwritable(example, form)
        if example.ndim > 3 and not (form.checks_every_stride or form.excluded or self.by_value):
            cell.doubt = strides.Doubt.HINTS
        self.cells.append(cell)
        return Traced(self.recorder, cell)

    def _form(self, place: Place, example: Array, shape: tuple[Size, ...]) -> AnyTensor:
        given = tuple(step // example.itemsize for step in example.strides)
        order, is_static = strides.order_of(example)[0], sizes.is_static(shape)
        is_dense = example.transpose(order).flags.c_contiguous
        is_exact = is_static and (self.history.minds_single_strides or _is_turned_image(example))
        if is_dense and not is_exact:
            if _is_turned_image(example):
                order = Strided(example.shape, given).by_stride()
                usual = zip(given, strides.dense_strides(example.shape, order), strict=True)
                hints = all(step in (0, wanted) for step, wanted in usual)
                pairs = zip(given, strides.dense_strides(shape, order), strict=True)
                exact = tuple(step and symbolic for step, symbolic in pairs)
                return AnyTensor(example.dtype, shape, order, exact, (), True, hints)
            dense = strides.dense_strides(shape, order)
            return AnyTensor(example.dtype, shape, order, dense, (), True, False, _as_image(shape))
        counted = tuple(step for step, size in zip(given, example.shape, strict=True) if size > 1)
        is_steady = is_dense or self.history.count((place, "strides"), counted) < 2
        if (is_static and is_steady) or _may_overlap(example) or min(counted, default=0) < 0:
            hints = is_static and example.ndim > 3 and example.size > 0
            return AnyTensor(example.dtype, shape, order, given, (), is_dense, hints)
        steps, gaps, span, actual = list[Size](given), [], 1, 1
        for axis in reversed(order):
            steps[axis] = span
            if shape[axis] != 1 and (given[axis] != actual or example.shape[axis] < 2):
                steps[axis] = self._symbol(Range(0, 2**47), given[axis], given[axis])
                gaps.append((axis, span))
            span = steps[axis] * shape[axis]  # type: ignore[assignment]
            actual = given[axis] * example.shape[axis] if example.shape[axis] > 1 else actual
        return AnyTensor(example.dtype, shape, order, tuple(steps), tuple(gaps), False, False)

    def _with_every_stride(self, form: AnyTensor, example: Array) -> AnyTensor:
        """If no size gives that of an axis of size 1, it is a form for this shape only."""
        given, least = tuple(step // example.itemsize for step in example.strides), dict(form.gaps)
        steps, evaluated = list(form.strides), self.graph.example
        exact = replace(form, checks_every_stride=True, excluded=())
        others = {evaluated(step): step for step in (0, *(() if least else steps))}
        for axis, size in enumerate(example.shape):
            if size == 1 and given[axis] != evaluated(least.get(axis, steps[axis])):
                if form.shape[axis] != 1 or given[axis] not in others:
                    return replace(exact, shape=example.shape, strides=given, gaps=())
                steps[axis] = others[given[axis]]
        return replace(exact, strides=tuple(steps))

    def _minds_every_stride(self, example: Array) -> bool:
        minds = self.recorder.same.is_strict and self.history.minds_single_strides
        return minds and example.ndim > 3 and example.size > 0 and not self.by_value

    def same(self, left: Any, right: Any) -> bool:
        """`left is right`, checked on each call if both come from outside."""
        if left is right or isinstance(left, Ref) or isinstance(right, Ref):
            return left is right or (type(left) is type(right) and left == right)
        boxes = [x.cell if isinstance(x, Traced) else x for x in (left, right)]
        if not all(isinstance(box, Cell | Container) for box in boxes):
            return False
        if boxes[0] is not boxes[1] and (site := boxes[0].site or boxes[1].site):
            raise Conflict(site)
        made_at, other_made_at = (getattr(x, "remade_at", None) for x in (left, right))
        if made_at and made_at == other_made_at:
            raise Conflict(made_at)
        if any(box.place is None for box in boxes) or any(
            getattr(x, "views", ()) for x in (left, right)
        ):
            return False
        first, second = (self.found[box.place] for box in boxes if box.place)
        is_same = self.identities[first.place, second.place] = first.example is second.example
        return is_same

    def watches_a_twin(self) -> bool:
        """Whether a tensor whose flags change was also opened, as another, at a second place."""
        examples = {cell: self.found[cell.place].example for cell in self.cells if cell.place}
        pairs = product(examples.keys() & self.recorder.watched, examples)
        return any(cell is not other and examples[cell] is examples[other] for cell, other in pairs)

    def close(self, refilled: set[Place]) -> list[Cell]:
        """The cells that are written. Adds the checks that only the whole function decides."""
        for first, second in combinations(self.containers, 2):
            if {first.place, second.place} & refilled:
                assert first.place and second.place
                self.identities[first.place, second.place] = False
        for cell, other in product(self.cells, self.cells) if self.reshaped else ():
            if cell in self.reshaped and other is not cell:
                assert cell.place and other.place
                self.identities[cell.place, other.place] = False
        if self.watches_a_twin():
            raise SameTensor
        for cell, other in product(self.recorder.watched, self.cells):
            is_alike = (cell.spec.dtype, len(cell.order)) == (other.spec.dtype, len(other.order))
            if cell.place and other.place and other is not cell and is_alike:
                self.identities[cell.place, other.place] = False
        written = [cell for cell in self.cells if cell.writer]
        for cell in written:
            if any(isinstance(other.place, Stacked) for other in self.cells):
                raise Refusal("it writes to a tensor that a list may hold", cell.writer)
            for other in self.cells:
                assert cell.place and other.place
                ours, theirs = self.found[cell.place].example, self.found[other.place].example
                if other is not cell and ours is theirs:
                    raise SameTensor
                if other is not cell and np.may_share_memory(ours, theirs):
                    raise Overlap("it writes to a tensor that has an alias in use", cell.writer)
        return written


def _is_turned_image(array: Array) -> bool:
    """From rank 4 on, torch reads a memory format even from the strides of axes of size 1."""
    steps = tuple(step // array.itemsize for step in array.strides[1:])
    usual = strides.dense_strides(array.shape, None)[1:]
    return array.ndim > 3 and (
        not array.flags.c_contiguous
        or _as_image(array.shape) == steps != usual
        or 0 < steps[0] < steps[-1]
    )


def _as_image(shape: tuple[Size, ...]) -> tuple[Size, ...]:
    """The strides of a channels-last tensor, from the second on."""
    return strides.dense_strides(shape, channels_last(len(shape)))[1:] if len(shape) > 3 else ()


def _may_overlap(array: Array) -> bool:
    """Whether two positions may be one element, as after `expand` or `unfold`."""
    span = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < span:
            return array.size > 0
        span += stride * (size - 1)
    return False


def _why_unwritable(array: Array, form: AnyTensor) -> str | None:
    is_irregular = not (form.is_dense or form.gaps or sizes.is_static(form.shape))
    if not array.flags.writeable:
        return "it writes to a tensor that is read-only"
    if _may_overlap(array) or is_irregular:
        return "it writes to a tensor whose elements may overlap"
    if conjugates.is_linked(array):
        return "it writes to a tensor that has, or is, a conjugate view"
    return None
