"""What the interpreter does for a program that changes shapes in place.

Its variables may hold earlier arrays of a tensor, so each op asks for the latest. Before compiled
code or the caller sees any value, that and the whole state are brought up to date.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.literals import is_table, leaves, symbols_in
from verglas.dialects.regions import ops_in
from verglas.operators.dtypes import Array
from verglas.operators.quantized import is_quantized
from verglas.operators.storage import ARGUMENT, CONSTANT, MOVES, Moves, owner_of
from verglas.operators.types import may_hold_tensors
from verglas.state.heap import Heap
from verglas.state.objects import Instance


class Reshaping(Moves):
    def __init__(self, program: ModuleOp, heap: Heap) -> None:
        super().__init__()
        self.holders = [
            heap.symbols[op.symbol]
            for op in program.ops
            if isinstance(op, script.ObjectOp | script.ContainerOp) and may_hold_tensors(op.type)
        ]
        self.slots = {
            cls: [cls.indices[key] for key, x in cls.fields.items() if may_hold_tensors(x.type)]
            for cls in heap.classes.values()
        }
        """By class, those that may hold tensors."""
        self.names = heap.names
        # Those of compiled code count too, as it can hand them to the interpreter.
        literals = [op.value.data for op in ops_in(program) if isinstance(op, script.ConstantOp)]
        named = [x for x in literals if any(symbols_in(x))]
        self.constants = self._arrays_in([*map(heap.value, named)])
        self.fix(self.constants, CONSTANT)
        self.has_caller = True

    def own_arguments(self, lists: list[list[Any]]) -> None:
        """For loading: all calls take their arguments from these lists, which are no caller's."""
        self.holders.append(lists)
        self.has_caller = False

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            if MOVES.get() is self:
                return function(*arguments)
            self.fix(self._arrays_in(arguments) if self.has_caller else (), ARGUMENT)
            token, result = MOVES.set(self), None
            try:
                result = function(*arguments)
            finally:
                MOVES.reset(token)
                (result,) = self.settled(result)
                for table in (self.tensors, self.storages, self.fixed, self.axes):
                    table.clear()
                self.fix(self.constants, CONSTANT)
            return result

        return run

    def settled(self, *values: Any) -> tuple[Any, ...]:
        """Up to date, as is the state afterwards."""
        return self.updated((values, self.holders))[0]  # type: ignore[no-any-return]

    def updated(self, value: Any) -> Any:
        """Objects, lists and dicts are changed in place."""
        if not (self.tensors or self.storages):
            return value
        if type(value) is np.ndarray:
            return self.latest(value)
        pending: list[Any] = []
        seen: set[int] = set()

        def visit(item: Any) -> Any:
            if type(item) is np.ndarray:
                return self.latest(item)
            if type(item) is tuple:
                return self._on_latest_axis(tuple(map(visit, item)))
            if isinstance(item, Instance | list | dict) and id(item) not in seen:
                seen.add(id(item))
                pending.append(item)
            return item

        value = visit(value)
        while pending:
            if is_table(holder := pending.pop()):
                continue
            if isinstance(holder, Instance):
                for at in self.slots[holder.cls]:
                    holder.slots[at] = visit(holder.slots[at])
            elif isinstance(holder, dict):
                holder.update({key: visit(item) for key, item in holder.items()})
            else:
                holder[:] = [*map(visit, holder)]
        return value

    def _on_latest_axis(self, value: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.axes and is_quantized(value) and (noted := self.axes.get(id(owner_of(value[2])))):
            return *value[:-1], noted[1]
        return value

    def _arrays_in(self, value: Any) -> list[Array]:
        """Leaves out those of the program's own objects."""

        def inside(x: Any) -> list[Any]:
            is_foreign = isinstance(x, Instance) and id(x) not in self.names
            return [*leaves(x.slots)] if is_foreign else []

        found = [] if is_table(value) else [*leaves(value)]
        objects = reachable(
            [x for x in found if isinstance(x, Instance)],
            lambda x: [item for item in inside(x) if isinstance(item, Instance)],
        )
        found += [item for x in objects for item in inside(x)]
        return [x for x in found if isinstance(x, np.ndarray)]
