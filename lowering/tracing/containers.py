"""Lists and dicts during tracing, and lists whose length is known only at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from verglas.dialects.lin import spec_of
from verglas.errors import require
from verglas.lowering.boundary import Place
from verglas.lowering.tracing.boxes import Box, Site, Unjoinable
from verglas.lowering.tracing.doubts import doubt_once_merged
from verglas.lowering.tracing.strides import Doubt, order_of
from verglas.lowering.tracing.tensors import Real, TensorRecorder, Traced, has_gaps
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import INT64
from verglas.operators.primitives import Shape
from verglas.operators.quantized import Quantized, is_quantized
from verglas.operators.sizes import Size
from verglas.operators.symbolic import Flag, Symbolic, choose, known
from verglas.operators.tensor import Tensor, apply, cast, concat, iota, is_row_major
from verglas.transforms.lin_canonicalize import constant_of

KINDS = {Flag: bool, Symbolic: int, Real: float, Traced: Tensor}
"""What each stand-in stands for."""
_DTYPES = {bool: dtypes.BOOL, int: INT64, float: dtypes.FLOAT64}

_MANY_GRIDS = "a list whose length depends on data holds quantized tensors whose scales vary"

Grid = tuple[float, int]
"""A scale and a zero point."""


def kind_of(value: Any) -> type:
    return KINDS.get(type(value), type(value))


class Container(Box):
    """Holds a list, a dict, a `Computed`, an `Extended` or a `Stack`. A write replaces it."""

    def __init__(self, value: Any, born: int, place: Place | None = None) -> None:
        super().__init__(value, born)
        self.initial, self.place, self.is_literal = value, place, False


@dataclass(frozen=True, eq=False)
class Computed:
    """A list whose items are made when they are asked for, as those of `unbind` are."""

    length: Any
    item: Callable[[Any], Any]
    rows: Callable[[], Tensor] | None = None
    """Gives all items along the first axis of one tensor, if they have one shape."""
    pieces: Callable[[], Stack] | None = None
    """Gives all items for joining them, if they are the successive pieces of one tensor."""


@dataclass(frozen=True)
class Extended:
    """A list from outside, of any length, less some items at its front and with more at its end."""

    place: Place
    length: Size
    dropped: int = 0
    tail: tuple[Any, ...] = ()

    @property
    def remaining(self) -> Size:
        """Of the items that the call found."""
        return self.length - self.dropped


def position(index: Any, length: Any) -> Any:
    require((index >= -length) & (index < length), "list index out of range")
    return choose(index < 0, index + length, index)


def merged_order(tensors: Sequence[tuple[Shape, Shape]]) -> Shape:
    """One order of axes for tensors that each give an order and the axes that count in it."""
    order, _ = max(tensors, key=lambda pair: len(pair[1]))
    if any(tuple(axis for axis in order if axis in long) != long for _, long in tensors):
        raise Unjoinable("a tensor's order in memory depends on the way that the call takes")
    return order


@dataclass(frozen=True, eq=False)
class Stack:
    """A list of numbers, or of tensors of one rank and dtype, as one tensor.

    Items of one shape lie along a new first axis. Items that differ along the axis `ragged` are
    concatenated along it, and `ends` says where each ends.
    """

    kind: type
    data: SSAValue
    memory: Box
    """Stands for the memory of the items, which the program can still reach and write."""
    order: tuple[Shape, Shape] = ((), ())
    has_gaps: bool = False
    are_distinct: bool = True
    ragged: int | None = None
    ends: SSAValue | None = None
    last: Traced | None = None
    """The very tensor that is its last item, if that is known."""
    grid: Grid | None = None
    """If the items are quantized, it holds their integers, and this is common to them."""
    doubt: Doubt = Doubt.NONE


def _integers_and_grid(item: Any) -> tuple[Any, Grid | None]:
    if not is_quantized(item):
        return item, None
    _, values, *parameters, axis = item
    is_traced = axis is None and all(isinstance(x, Traced) for x in (values, *parameters))
    scale, zero = (constant_of(x.read()) if is_traced else None for x in parameters)
    if scale is None or zero is None:
        raise Unjoinable(_MANY_GRIDS)
    return values, (scale.item(), zero.item())


def joins_plainly(order: Shape, is_new_axis: bool) -> bool:
    """Whether tensors with that order of axes are sure to give a row-major one."""
    return list(order) == sorted(order) or len(order) + is_new_axis < 4


def _merged(rows: Tensor, axis: int) -> Tensor:
    """The rows, one after another along an axis of theirs."""
    data = rows.move_axis(0, axis)
    before, (count, size, *after) = data.shape[:axis], data.shape[axis:]
    return data.reshape((*before, count * size, *after))


class Stacks:
    """What a program can do with a `Stack`."""

    def __init__(self, recorder: TensorRecorder) -> None:
        self.recorder, self.graph = recorder, recorder.graph

    def tensor(self, value: SSAValue | None) -> Traced:
        assert value is not None
        return self.recorder.fresh(self.graph.current(value))

    def length(self, stack: Stack) -> Any:
        return self.graph.size(spec_of(stack.ends or stack.data).shape[0])

    def of_numbers(self, numbers: Tensor) -> Stack:
        kind = (bool, int, float)[dtypes.category(numbers.dtype)]
        data = self.recorder.read(cast(numbers, _DTYPES[kind]))
        return Stack(kind, data, Box(None, self.graph.tick()))

    def of_rows(self, kind: type, rows: Tensor, site: Site) -> Stack:
        """From a copy of a list's items, which therefore must not be written or given back."""
        if kind is not Tensor:
            return self.of_numbers(rows)
        assert isinstance(rows, Traced)
        memory = Box(None, self.graph.tick())
        memory.may_be(rows.cell.roots, site)
        axes = tuple(range(rows.ndim - 1))
        long = tuple(axis for axis in axes if rows.layout.shape[axis + 1] > 1)
        doubt = Doubt.ORDER if self._doubt_about(rows) else Doubt.NONE
        return Stack(kind, rows.read(), memory, (axes, long), are_distinct=False, doubt=doubt)

    def of_pieces(self, whole: Traced, axis: int, count: Any, size: Any) -> Stack:
        """All but the last have that size. It serves only to join them."""
        ends = apply(p.Elementwise("min"), (iota(count) + 1) * size, cast(whole.shape[axis], INT64))
        data, memory = self.recorder.read(whole), Box(None, self.graph.tick())
        stack = Stack(
            Tensor, data, memory, order_of(whole.layout), doubt=doubt_once_merged([whole])
        )
        return replace(stack, ragged=axis, ends=self.recorder.read(ends))

    def _doubt_about(self, item: Traced) -> Doubt:
        if not self.recorder.same.is_strict:
            return doubt_once_merged([item])
        if not is_row_major(item.layout):
            raise Unjoinable("the strides of the items matter, in a list whose length varies")
        return Doubt.NONE

    def of(self, items: Sequence[Any], site: Site) -> Stack:
        """From one item or more."""
        first, grid = _integers_and_grid(items[0])
        if (kind := kind_of(first)) not in (Tensor, *_DTYPES):
            raise Unjoinable("the length of a list of containers or strings depends on data")
        row = first.unsqueeze(0) if kind is Tensor else cast(first, _DTYPES[kind]).reshape((1,))
        stack = Stack(kind, self.recorder.read(row), Box(None, self.graph.tick()), grid=grid)
        if kind is Tensor:
            stack = self._holding(replace(stack, order=order_of(first.layout)), first, site, 0)
        for item in items[1:]:
            stack = self.appended(stack, item, site, 0)
        return stack

    def _holding(self, stack: Stack, item: Traced, site: Site, since: int) -> Stack:
        """An item is new for sure only if it was made since the loop's turn began."""
        cell, memory = item.cell, Box(None, self.graph.tick())
        memory.may_be(stack.memory.roots | cell.roots, site)
        memory.stale = stack.memory.stale
        is_new = cell.born > since and cell.roots == {cell} and cell not in stack.memory.roots
        orders = [stack.order, order_of(item.layout)]
        return replace(
            stack,
            memory=memory,
            order=(merged_order(orders), max((long for _, long in orders), key=len)),
            has_gaps=stack.has_gaps or has_gaps(item),
            are_distinct=stack.are_distinct and is_new,
            last=item,
            doubt=max(stack.doubt, self._doubt_about(item)),
        )

    def copied(self, stack: Stack) -> Stack:
        """For another list of the same items."""
        memory = Box(None, self.graph.tick())
        if stack.memory.site:
            memory.may_be(stack.memory.roots, stack.memory.site)
        memory.stale = stack.memory.stale
        return replace(stack, memory=memory)

    def reversed(self, stack: Stack) -> Stack:
        return replace(stack, data=self.recorder.read(self.tensor(stack.data).flip(0)), last=None)

    def _as_item(self, stack: Stack, x: Tensor) -> Any:
        if stack.grid is None:
            return x
        scale, zero = (self.recorder.lift(Tensor(np.array(number))) for number in stack.grid)
        return Quantized(x, scale, zero).stored()

    def _checked(self, stack: Stack, given: Any) -> Any:
        """The item as the stack holds it."""
        item, grid = _integers_and_grid(given)
        if grid != stack.grid:
            raise Unjoinable(_MANY_GRIDS)
        rank = len(spec_of(stack.data).shape) - (stack.ragged is None)
        if kind_of(item) is not stack.kind or (
            stack.kind is Tensor and (item.ndim, item.dtype) != (rank, spec_of(stack.data).dtype)
        ):
            raise Unjoinable("a list whose length depends on data holds items of several types")
        return item

    def appended(self, stack: Stack, item: Any, site: Site, since: int) -> Stack:
        item = self._checked(stack, item)
        read = self.recorder.read
        if stack.kind is not Tensor:
            row = cast(item, _DTYPES[stack.kind]).reshape((1,))
            return replace(stack, data=read(concat([self.tensor(stack.data), row], 0)))
        stack = self._holding(stack, item, site, since)
        shape = self.tensor(stack.data).shape[stack.ragged is None :]
        for axis, (old, new) in enumerate(zip(shape, item.shape, strict=True)):
            if not known(old == new):
                stack = self.made_ragged(stack, axis)
        if stack.ragged is None:
            return replace(
                stack, data=read(concat([self.tensor(stack.data), item.unsqueeze(0)], 0))
            )
        data = concat([self.tensor(stack.data), item], stack.ragged)
        end = cast(data.shape[stack.ragged], INT64).reshape((1,))
        return replace(stack, data=read(data), ends=read(concat([self.tensor(stack.ends), end], 0)))

    def made_ragged(self, stack: Stack, axis: int) -> Stack:
        if stack.ragged == axis:
            return stack
        if stack.ragged is not None:
            raise Unjoinable("a list whose length depends on data holds tensors of many shapes")
        count, rows = self.length(stack), self.tensor(stack.data)
        size = rows.shape[axis + 1]
        data, ends = map(self.recorder.read, (_merged(rows, axis), (iota(count) + 1) * size))
        return replace(stack, data=data, ragged=axis, ends=ends)

    def item(self, stack: Stack, index: Any) -> Any:
        index, data = position(index, self.length(stack)), self.tensor(stack.data)
        if stack.kind is not Tensor:
            return data.select(0, index).item()
        stack.memory.checked()
        if stack.ragged is None:
            part = data.select(0, index)
        else:
            bounds = concat([iota(1), self.tensor(stack.ends)], 0)
            start, end = (bounds.select(0, index + offset).item() for offset in (0, 1))
            part = data.narrow(stack.ragged, start, end - start)
        item = self.recorder.fresh(self.recorder.read(part), stack.order[0])
        assert stack.memory.site
        item.cell.may_be(stack.memory.roots, stack.memory.site)
        item.cell.vague, item.cell.doubt = stack.memory.roots, stack.doubt
        item.cell.may_have_gaps = stack.memory.site if stack.has_gaps else None
        return self._as_item(stack, item)

    def replaced(self, stack: Stack, index: Any, item: Any, site: Site) -> Stack:
        item = self._checked(stack, item)
        index, data = position(index, self.length(stack)), self.tensor(stack.data)
        if stack.kind is not Tensor:
            item = cast(item, _DTYPES[stack.kind])
        elif stack.ragged is None and all(map(known, map(operator.eq, item.shape, data.shape[1:]))):
            stack = replace(self._holding(stack, item, site, 0), are_distinct=False, last=None)
        else:
            raise Unjoinable("a list whose length depends on data holds tensors of many shapes")
        write = p.UpdateSlice((index, *[0] * item.ndim), (1,) * data.ndim)
        return replace(stack, data=self.recorder.read(apply(write, data, item.unsqueeze(0))))

    def joined(self, stack: Stack, dim: int, is_new_axis: bool) -> Any:
        """`torch.stack` or `torch.cat`, or None if the items do not allow it here."""
        whole = self._whole(stack, dim, is_new_axis)
        if whole is None:
            return None
        assert isinstance(whole, Traced)
        whole.cell.doubt = Doubt.ORDER if stack.doubt and whole.ndim > 3 else Doubt.NONE
        return self._as_item(stack, whole)

    def _whole(self, stack: Stack, dim: int, is_new_axis: bool) -> Tensor | None:
        stack.memory.checked()
        rank, data = len(stack.order[0]), self.tensor(stack.data)
        is_plain = joins_plainly(stack.order[0], is_new_axis)
        if not is_plain or not -rank - is_new_axis <= dim < rank + is_new_axis:
            return None
        require(self.length(stack) > 0, "expected a non-empty list of Tensors")
        axis = dim % (rank + is_new_axis)
        if not is_new_axis and axis == stack.ragged:
            return data.owned()
        name = "stack" if is_new_axis else "cat"
        rows = data if stack.ragged is None else self._evened(stack, stack.ragged, name)
        return (rows.move_axis(0, axis) if is_new_axis else _merged(rows, axis)).owned()

    def _evened(self, stack: Stack, ragged: int, name: str) -> Tensor:
        """The items along a new first axis, once they are found to have one size."""
        count, data = self.length(stack), self.tensor(stack.data)
        size = data.shape[ragged] // count
        even = self.tensor(stack.ends) == (iota(count) + 1) * size
        checked = apply(p.Check(f"{name} expects each tensor to be equal size"), data, even)
        rows = checked.reshape((*data.shape[:ragged], count, size, *data.shape[ragged + 1 :]))
        return rows.move_axis(ragged, 0)
