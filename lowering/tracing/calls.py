"""Calls operators on stand-ins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import func

from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, Ref, View, leaves, map_leaves
from verglas.dialects.types import type_of
from verglas.errors import ProgramError, UnsupportedError, require
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.tracing.boxes import BEFORE_THE_CALL, Plan
from verglas.lowering.tracing.containers import Container
from verglas.lowering.tracing.control import Control
from verglas.lowering.tracing.inputs import Inputs
from verglas.lowering.tracing.joins import UNDEFINED
from verglas.lowering.tracing.layouts import Layouts
from verglas.lowering.tracing.lists import Lists
from verglas.lowering.tracing.numbers import FOLDS, Numbers, StandIn
from verglas.lowering.tracing.reshaping import Reshaper
from verglas.lowering.tracing.tensors import Real, Traced
from verglas.operators import types
from verglas.operators.generators import Generator
from verglas.operators.overload import FAILURES
from verglas.operators.quantized import integers_of
from verglas.operators.symbolic import Flag, Symbolic
from verglas.operators.tensor import Tensor
from verglas.state.heap import GENERATOR_STATE

_MOST_NUMBERS = 64
"""In a list that becomes a tensor."""
_COMPARING = {
    f"aten::{name}" for name in ("eq", "ne", "count", "index", "remove", "sort", "sorted")
} | {"aten::__contains__"}
_TENSORS = types.list_of(types.TENSOR)
_MAKING_TEXT = ("aten::format", "aten::str", "aten::add", "aten::join", "aten::percentFormat")


@dataclass(frozen=True, eq=False)
class Message:
    """A string made from run-time values, which can serve only to raise."""

    text: str
    op: AtenOp


class Calls:
    def __init__(self, inputs: Inputs, plan: Plan, function: func.FuncOp) -> None:
        self.inputs, self.plan, self.recorder = inputs, plan, inputs.recorder
        self.graph, self.control = inputs.graph, Control(self.recorder, self.open)
        self.numbers, self.lists = Numbers(self.recorder), Lists(inputs, self.control, plan)
        self.reshaper = Reshaper(inputs, function)
        self.layouts = Layouts(inputs, plan, function)
        self._lifted: dict[int, tuple[Any, Any]] = {}

    def open(self, value: Any) -> Any:
        """A value as operators take it. Literals and inputs are left alone until then."""
        if isinstance(value, Dense | list | dict):
            if id(value) not in self._lifted:
                self._lifted[id(value)] = self._literal(value), value
            return self._lifted[id(value)][0]
        if isinstance(value, Ref | View):
            value = self.inputs.named(value)
        elif isinstance(value, Symbolic):
            return self.graph.size(value.size)
        elif isinstance(value, Flag):
            return self.graph.truth(value.condition)
        return self.inputs.open(value)

    def identity(self, value: Any) -> Any:
        """What `is` compares."""
        value = self.open(value)
        return integers_of(self.deep(value)) if isinstance(value, tuple) else value

    def _literal(self, value: Any) -> Any:
        if isinstance(value, Dense):
            return self.recorder.constant(value.array)
        container = Container(value, BEFORE_THE_CALL)
        container.is_literal = True
        return container

    def unpacked(self, value: Any, count: int) -> Sequence[Any]:
        if isinstance(value, Container):
            require(self.lists.length(value) == count, f"expected {count} values to unpack")
            return self.lists.contents(value)  # type: ignore[no-any-return]
        return [UNDEFINED] * count if value is UNDEFINED else value

    def deep(self, value: Any, leaf: Callable[[Any], Any] = lambda x: x) -> Any:
        """With Python containers all the way down."""
        value = self.open(value)
        held = self.lists.contents(value) if isinstance(value, Container) else value
        if isinstance(held, dict):
            return {key: self.deep(item, leaf) for key, item in held.items()}
        if isinstance(held, list | tuple):
            return type(held)(self.deep(item, leaf) for item in held)
        return leaf(value)

    def exact(self, value: Any) -> Any:
        if isinstance(value, Message):
            raise Refusal("it takes a string that is made at run time")
        return self.numbers.exact(value)

    def call(self, op: AtenOp, operands: Sequence[Any]) -> Sequence[Any]:
        try:
            return self._call(op, operands)
        except (ProgramError, *FAILURES) as error:
            is_ours = isinstance(error, ProgramError)
            raise WouldRaise(
                str(error) if is_ours else f"{type(error).__name__}: {error}", op
            ) from None
        except Refusal:
            raise
        except UnsupportedError as error:
            raise Refusal(str(error), op) from None

    def _call(self, op: AtenOp, operands: Sequence[Any]) -> Sequence[Any]:
        name, call = op.operator_name, op.call
        parameters = call.operator.schema.parameters
        arguments = call.arguments(operands)
        for index, value in enumerate(arguments):
            is_moved = index < len(parameters) and parameters[index].type.kind == "variable"
            if not is_moved or name in _COMPARING or name.startswith("aten::__is"):
                arguments[index] = self.open(value)
        if call.operator.is_view and parameters[0].type == _TENSORS:
            arguments[0] = self.deep(arguments[0])  # for autograd, since a result may be an item
        tensors = [x for x, p in zip(arguments, parameters, strict=False) if p.type == types.TENSOR]
        if any(value is UNDEFINED for value in (*arguments[:1], *tensors)):
            raise ProgramError("a value is used before it is set")
        if parameters and parameters[0].type.kind == "list" and parameters[0].written:
            # After a cast on a way that no call takes, but that the facts could not rule out.
            require(not isinstance(arguments[0], StandIn | Traced), "a value is not a list")
        if call.operator.gives_tensors and any(value is None for value in tensors):
            raise ProgramError("expected a tensor, and got None")
        return self.recorder.call(op, partial(self._computed, op), arguments)  # type: ignore[no-any-return]

    def _computed(self, op: AtenOp, arguments: Sequence[Any]) -> Sequence[Any]:
        name, call = op.operator_name, op.call
        parameters = call.operator.schema.parameters
        special = (
            self.lists.taking
            if isinstance(next(iter(arguments), None), Container)
            else self.lists.making
        )
        if name in special and parameters[-1].name != "out":
            if (result := special[name](*arguments)) is not NotImplemented:
                return [result][: len(op.results)]
        if name in FOLDS and len(arguments) == 1 and call.result_types == (types.FLOAT,):
            items = self.deep(arguments[0])
            if len(items) <= _MOST_NUMBERS and any(isinstance(x, Real) for x in items):
                return [self.numbers.folded(op, items)]
        if name in _MAKING_TEXT and call.result_types == (types.STR,):
            return [self._text(op, arguments)]
        if not call.operator.gives_tensors and any(isinstance(x, StandIn) for x in arguments):
            if (result := self.numbers.compute(op, arguments)) is not None:
                return call.results(result)
        given = [self._argument(op, index, value) for index, value in enumerate(arguments)]
        apply = partial(self._apply, op, arguments, given)
        return [*map(self._result, self.layouts.call(op, given, apply))]

    def _text(self, op: AtenOp, arguments: Sequence[Any]) -> Any:
        def shown(leaf: Any) -> Any:
            if isinstance(leaf, StandIn | Traced | Message):
                vague.append(leaf)
                return leaf.text if isinstance(leaf, Message) else "?"
            return leaf

        vague: list[Any] = []
        plain = [self.deep(value, shown) for value in arguments]
        if op.operator_name == "aten::percentFormat" and vague:
            return Message(plain[0], op)
        text = op.call.operator.run(*plain)
        return Message(text, op) if vague else text

    def _apply(self, op: AtenOp, arguments: Sequence[Any], given: Sequence[Any]) -> list[Any]:
        call = op.call
        parameters = call.operator.schema.parameters
        apply = self.recorder.applier(call.operator)
        if op.may_draw:
            apply = Generator(self.open(GENERATOR_STATE)).as_default(apply)
        results = list(call.results(apply(*given)))
        for parameter, box, held in zip(parameters, arguments, given, strict=False):
            if (
                isinstance(box, Container)
                and parameter.written
                and not types.holds_tensors(parameter.type)
            ):
                self.lists.write(box, held)
            if isinstance(box, Container) and parameter.aliases:
                results = [box if result is held else result for result in results]
        return results

    def _argument(self, op: AtenOp, index: int, value: Any) -> Any:
        overload = op.call.operator
        parameters = overload.schema.parameters
        if index >= len(parameters):
            return self.deep(value, self.exact)
        parameter, first = parameters[index], parameters[0].type
        wanted = types.without_none(parameter.type)
        kinds = {part.kind for part in wanted.parts()}
        if op.operator_name in _COMPARING and "variable" in kinds and first.kind == "list":
            return self._compared(op, index, value)
        if wanted.kind == "variable":
            return value
        if isinstance(value, Container) and ("variable" in kinds or parameter.written):
            if not types.holds_tensors(wanted) and index not in overload.takes_tensors_for:
                held = self.lists.contents(value)
                held = (
                    self.deep(value)
                    if "tuple" in kinds and op.operator_name == "aten::dict"
                    else held
                )
                return held.copy() if parameter.written else held
        if not isinstance(value, StandIn | Container | Message | tuple):
            return value
        if index in overload.takes_tensors_for:
            numbers = self.deep(value)
            if len([*leaves(numbers)]) <= _MOST_NUMBERS:
                return map_leaves(self.numbers.as_operand, numbers)
        takes_sizes = overload.tensor_parameters or overload.gives_tensors or "list" in kinds
        if (
            takes_sizes
            and kinds & {"int", "number"}
            and "str" not in {r.type.kind for r in overload.schema.results}
        ):
            return self.deep(value, self._size_or_exact)
        return self.deep(value, self.exact)

    def _compared(self, op: AtenOp, index: int, value: Any) -> Any:
        source = op.call.sources[index]
        is_plain = source is not None and not types.holds_tensors(type_of(op.operands[source]))
        if isinstance(value, Container) and value.is_literal and is_plain:
            return value.value
        held = self.deep(value, lambda x: self.exact(x) if isinstance(x, Real | Message) else x)
        if op.written and index == 0 and any(isinstance(item, list | dict) for item in held):
            raise Refusal("it reorders a list of containers")
        return held

    def _size_or_exact(self, value: Any) -> Any:
        return self.numbers.as_size(value) if isinstance(value, Symbolic) else self.exact(value)

    def _result(self, value: Any) -> Any:
        """A list or dict that an operator made is the program's to write."""
        if isinstance(value, Tensor):
            return self.recorder.lift(value)
        if isinstance(value, list | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            made = {key: self._result(item) for key, item in items}
            return Container(
                made if isinstance(value, dict) else [*made.values()], self.graph.tick()
            )
        if isinstance(value, tuple):
            return tuple(map(self._result, value))
        return value.item() if isinstance(value, np.generic) else value
