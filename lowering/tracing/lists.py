"""Operators on lists whose length, or an index into which, is known only at run time.

Each gives `NotImplemented` where the ordinary operator will do, if need be at a pinned length.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from verglas.dialects.aten import AtenOp
from verglas.errors import require
from verglas.lowering.tracing.boxes import Box, Plan, Site, Unjoinable
from verglas.lowering.tracing.containers import (
    Computed,
    Container,
    Extended,
    Stack,
    Stacks,
    joins_plainly,
    position,
)
from verglas.lowering.tracing.control import Control
from verglas.lowering.tracing.inputs import Inputs
from verglas.lowering.tracing.strides import order_of
from verglas.lowering.tracing.tensors import Traced
from verglas.operators import dtypes
from verglas.operators.aten.language.lists import slice_bound
from verglas.operators.symbolic import Symbolic, greatest, known, least
from verglas.operators.tensor import Tensor, cast

_MOST_LISTED = 16
"""Of the items that `unbind`, `split` and `tolist` make at once."""
_MOST_CASES = 64
"""Of the items of a list that a run-time index chooses from."""
_JOINING = {"aten::cat", "aten::stack"}
_FARTHEST = 2**47


def _bound(index: int, length: Any) -> Any:
    """Of a slice. No list is so long that clamping a far index changes it."""
    index = max(min(index, _FARTHEST), -_FARTHEST)
    return greatest(length + index, 0) if index < 0 else least(index, length)


class Lists:
    def __init__(self, inputs: Inputs, control: Control, plan: Plan) -> None:
        self.inputs, self.control, self.graph, self.plan = inputs, control, inputs.graph, plan
        self.open, self.stacks = control.open, Stacks(inputs.recorder)
        self.taking: dict[str, Callable[..., Any]] = {
            "aten::len": self.length,
            "aten::__getitem__": self._item,
            "aten::append": self._append,
            "aten::extend": self._extend,
            "aten::add_": self._extend,
            "aten::add": self._add,
            "aten::slice": self._slice,
            "aten::reverse": self._reverse,
            "aten::pop": self._pop,
            "aten::clear": self._clear,
            "aten::_set_item": self._set_item,
            "aten::stack": lambda box, dim=0: self._joined(box, dim, is_new_axis=True),
            "aten::cat": lambda box, dim=0: self._joined(box, dim, is_new_axis=False),
            "aten::tensor": self._as_tensor,
            "aten::as_tensor": self._as_tensor,
        }
        self.making: dict[str, Callable[..., Any]] = {
            "aten::unbind": self._unbind,
            "aten::split": self._split,
            "aten::chunk": self._chunk,
            "prim::tolist": self._to_list,
        }

    def contents(self, box: Container) -> Any:
        """As a Python list or dict."""
        match held := box.checked():
            case Stack():
                return [self.stacks.item(held, index) for index in range(self.length(box))]
            case Computed():
                self.graph.set(box, [held.item(index) for index in range(held.length)])
            case Extended(place, length, dropped, tail):
                found = range(dropped, self.graph.pin(length))
                self.graph.set(box, [*(self.inputs.list_item(place, i) for i in found), *tail])
        return box.value

    def write(self, box: Container, contents: Any) -> Container:
        require(not box.is_literal, "the container is a constant")
        box.note_write()
        self.graph.set(box, contents)
        return box

    def length(self, box: Container) -> Any:
        match held := box.checked():
            case Stack():
                return self.stacks.length(held)
            case Extended():
                return self.graph.size(held.remaining + len(held.tail))
        return held.length if isinstance(held, Computed) else len(held)

    def _site(self, box: Container) -> tuple[Site, int]:
        """Of the loop that a list is stacked for, and when its turn began."""
        if self.control.turns:
            return self.control.turns[-1].site, self.control.turns[-1].start
        assert self.graph.op
        site = box.value.memory.site if isinstance(box.value, Stack) else None
        return site or Site("layout", self.graph.op), 0

    def _stack(self, box: Container) -> Stack | None:
        """For reading all of a list at once."""
        if not isinstance(held := box.checked(), Extended):
            return held if isinstance(held, Stack) else None
        if (found := self.inputs.stacked_list(held.place)) is None:
            return None
        (kind, rows), (site, _) = found, self._site(box)
        require(rows.shape[0] == self.graph.size(held.length), "the list has changed")
        stack = self.stacks.of_rows(
            kind, rows.narrow(0, held.dropped, self.graph.size(held.remaining)), site
        )
        for item in held.tail:
            stack = self.stacks.appended(stack, self.open(item), site, 0)
        return stack

    def _item(self, box: Container, index: Any) -> Any:
        if isinstance(held := box.checked(), dict):
            return held[index] if isinstance(index, int | float | str) else NotImplemented
        if isinstance(held, Extended) and isinstance(index, int):
            return self._end_item(held, index)
        if stack := self._stack(box):
            return self.stacks.item(stack, index)
        index = position(index, self.length(box))
        if isinstance(held, Computed):
            return held.item(index)
        held = self.contents(box)
        if not isinstance(index, Symbolic):
            return held[index]
        kinds = set(map(type, held))
        if len(kinds) == 1 and kinds <= {bool, int, float}:
            return self.stacks.item(self.stacks.of_numbers(Tensor(np.array(held))), index)
        turns = self.control.turns
        if len(held) > _MOST_CASES or (turns and isinstance(turns[-1].count, int)):
            raise Unjoinable("it takes an item of a list by an index that varies")
        return next((item for i, item in enumerate(held[:-1]) if index == i), held[-1])

    def _end_item(self, items: Extended, index: int) -> Any:
        """One that is counted from either end, and so is found without reading the others."""
        remaining, tail = self.graph.size(items.remaining), items.tail
        if index < 0 and -index <= len(tail):
            return tail[index]
        if index < 0:
            require(remaining >= -index - len(tail), "list index out of range")
            return self.inputs.list_item(items.place, index + len(tail))
        if remaining > index:
            return self.inputs.list_item(items.place, items.dropped + index)
        return tail[index - remaining]

    def _append(self, box: Container, item: Any) -> Any:
        match held := box.checked():
            case Stack():
                return self.write(
                    box, self.stacks.appended(held, self.open(item), *self._site(box))
                )
            case Extended():
                return self.write(box, replace(held, tail=(*held.tail, item)))
        return NotImplemented

    def _extend(self, box: Container, other: Container) -> Any:
        items = other.checked()
        if not isinstance(box.checked(), Stack | Extended) or not isinstance(items, list):
            return NotImplemented
        for item in items:
            self._append(box, item)
        return box

    def _add(self, box: Container, other: Container) -> Any:
        if not isinstance(held := box.checked(), Stack | Extended):
            return NotImplemented
        copy = self.stacks.copied(held) if isinstance(held, Stack) else held
        return self._extend(self._new(copy), other)

    def _slice(self, box: Container, start: Any, end: Any, step: Any) -> Any:
        held = box.checked()
        is_even = isinstance(held, Computed) or (isinstance(held, Stack) and held.ragged is None)
        if not is_even or not all(isinstance(x, int | None) for x in (start, end, step)):
            return NotImplemented
        length, start, end = self.length(box), slice_bound(start), slice_bound(end)
        if (start, end, step) == (None, None, -1):
            if isinstance(held, Computed):
                return self._part(held, length, lambda i: length - 1 - i, lambda x: x.flip(0))
            return self._new(self.stacks.reversed(self.stacks.copied(held)))
        if step != 1:
            return NotImplemented
        first = _bound(start or 0, length)
        count = greatest((length if end is None else _bound(end, length)) - first, 0)
        if isinstance(held, Computed):
            return self._part(held, count, lambda i: first + i, lambda x: x.narrow(0, first, count))
        rows = self.stacks.tensor(held.data).narrow(0, first, count)
        data = self.inputs.recorder.read(rows)
        return self._new(replace(self.stacks.copied(held), data=data, last=None))

    def _part(
        self, whole: Computed, count: Any, at: Callable[[Any], Any], of: Callable[[Tensor], Tensor]
    ) -> Container:
        rows = whole.rows
        return self._new(
            Computed(count, lambda i: whole.item(at(i)), (lambda: of(rows())) if rows else None)
        )

    def _reverse(self, box: Container) -> Any:
        if not isinstance(held := box.checked(), Stack) or held.ragged is not None:
            return NotImplemented
        return self.write(box, self.stacks.reversed(held))

    def _new(self, contents: Stack | Computed | Extended) -> Container:
        return Container(contents, self.graph.tick())

    def _pop(self, box: Container, index: Any, *_: Any) -> Any:
        held = box.checked()
        if not isinstance(held, Extended) or not isinstance(index, int):
            return NotImplemented
        if index == -1 and held.tail:
            self.write(box, replace(held, tail=held.tail[:-1]))
        elif index == 0 and self.graph.size(held.remaining) > 0:
            self.write(box, replace(held, dropped=held.dropped + 1))
        else:
            return NotImplemented
        return self._end_item(held, index)

    def _clear(self, box: Container) -> Any:
        return NotImplemented if isinstance(box.value, dict) else self.write(box, [])

    def _set_item(self, box: Container, index: Any, item: Any) -> Any:
        held = box.checked()
        if isinstance(held, Stack):
            return self.write(
                box, self.stacks.replaced(held, index, self.open(item), self._site(box)[0])
            )
        if not (isinstance(held, list) and isinstance(index, Symbolic)) or len(held) > _MOST_CASES:
            return NotImplemented
        index = position(index, len(held))
        at = next((i for i in range(len(held) - 1) if index == i), len(held) - 1)
        return self.write(box, [*held[:at], item, *held[at + 1 :]])

    def _joined(self, box: Container, dim: Any, is_new_axis: bool) -> Any:
        stack = self._stack(box)
        if isinstance(held := box.value, Computed) and held.rows:
            require(held.length > 0, "expected a non-empty list of Tensors")
            data = self.inputs.recorder.read(self.open(held.rows()))
            order = order_of(held.item(0).layout)
            stack = Stack(Tensor, data, Box(None, self.graph.tick()), order)
        elif isinstance(held, Computed) and held.pieces:
            stack = held.pieces()
        joined = self.stacks.joined(stack, int(dim), is_new_axis) if stack else None
        return NotImplemented if joined is None else joined

    def _as_tensor(self, box: Container, code: Any = None, *_: Any) -> Any:
        if (stack := self._stack(box)) is None:
            return NotImplemented
        dtype = dtypes.OF_SCALAR[stack.kind] if code is None else dtypes.from_code(int(code))
        return cast(self.stacks.tensor(stack.data), dtype).owned()

    def _computed(self, items: Computed) -> Any:
        op, count = self.graph.op, items.length
        if (isinstance(count, int) and count <= _MOST_LISTED) or op in self.plan.exact_layouts:
            return NotImplemented
        assert op

        def remade(index: Any) -> Traced:
            made: Traced = items.item(index)
            made.remade_at = Site("layout", op)
            return made

        return self._new(replace(items, item=remade))

    def _unbind(self, x: Any, dim: Any) -> Any:
        if not isinstance(x, Traced) or not x.ndim:
            return NotImplemented
        axis = x.axis(int(dim))
        rows = partial(x.move_axis, axis, 0)
        return self._computed(Computed(x.shape[axis], partial(x.select, axis), rows))

    def _split(self, x: Any, size: Any, dim: Any) -> Any:
        if not isinstance(x, Traced) or not x.ndim:
            return NotImplemented
        is_open = type(size) is Symbolic and self._is_only_joined(x)
        if not (is_open or (type(size) is int and size > 0)):
            return NotImplemented
        axis = x.axis(int(dim))
        total = x.shape[axis]
        require((size > 0) | ((size == 0) & (total == 0)), "split_size must be positive")
        return self._pieces(x, axis, size, count_if_empty=1)

    def _chunk(self, x: Any, chunks: Any, dim: Any) -> Any:
        """The ordinary operator branches on their number, which suits a list that is unpacked."""
        if not isinstance(x, Traced) or not x.ndim or type(chunks) is not int or chunks < 1:
            return NotImplemented
        axis = x.axis(int(dim))
        if known(x.shape[axis] % chunks == 0) or not self._is_only_joined(x):
            return NotImplemented
        return self._pieces(x, axis, (x.shape[axis] + chunks - 1) // chunks, chunks)

    def _is_only_joined(self, x: Traced) -> bool:
        assert self.graph.op
        users = (use.operation for use in self.graph.op.results[0].uses)
        names = {isinstance(op, AtenOp) and op.operator_name for op in users}
        return names <= _JOINING and joins_plainly(order_of(x.layout)[0], "aten::stack" in names)

    def _pieces(self, x: Traced, axis: int, size: Any, count_if_empty: int) -> Any:
        total = x.shape[axis]
        count = (total - 1) // greatest(size, 1) + 1 + count_if_empty * (total == 0)

        def piece(index: Any) -> Tensor:
            return x.narrow(axis, index * size, least(size, total - index * size))

        pieces = partial(self.stacks.of_pieces, x, axis, count, size)
        return self._computed(Computed(count, piece, pieces=pieces))

    def _to_list(self, x: Any, depth: int, element: int) -> Any:
        if not isinstance(x, Traced):
            return NotImplemented
        wanted = {0: [dtypes.INT64], 1: [dtypes.FLOAT32, dtypes.FLOAT64], 2: [dtypes.BOOL]}
        if (x.ndim, depth) != (1, 1) or x.dtype not in wanted.get(element, ()):
            return NotImplemented
        if isinstance(count := x.shape[0], int) and count <= _MOST_LISTED:
            return NotImplemented
        return self._new(self.stacks.of_numbers(x))
