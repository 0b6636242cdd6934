"""Computes a condition that depends on data, for the call at hand."""

from __future__ import annotations

from typing import Any

import numpy as np
from xdsl.ir import BlockArgument, SSAValue

from verglas.dialects import lin
from verglas.errors import ProgramError
from verglas.lowering.boundary import AnyTensor
from verglas.lowering.tracing.inputs import Inputs
from verglas.operators import conditions, sizes
from verglas.operators.conditions import Condition

_MOST_OPS = 100


class _Unknown(Exception):
    """It lies behind a branch or a loop, or is too much work."""


class Rehearsal:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.graph = inputs, inputs.graph
        self.values: dict[SSAValue, Any] = {}
        self.visits = 0

    def truth(self, condition: Condition) -> bool | None:
        try:
            numbers = {n: self._symbol(n) for n in conditions.symbols_in(condition)}
        except (_Unknown, ProgramError, ZeroDivisionError):
            return None
        return self.graph.example_truth(condition, numbers)

    def _symbol(self, number: int) -> int:
        if (example := self.graph.origins[number].example) is not None:
            return example
        if (value := self.graph.recall(sizes.symbol(number))) is None:
            raise _Unknown
        return int(self._value(value))

    def _value(self, value: SSAValue) -> Any:
        if value not in self.values:
            self.visits += 1
            if self.visits > _MOST_OPS:
                raise _Unknown
            self.values[value] = self._computed(value)
        return self.values[value]

    def _computed(self, value: SSAValue) -> Any:
        if isinstance(value, BlockArgument) and value.block is self.graph.scopes[0].block:
            place = self.inputs.parameters[value.index].place
            form, example = self.inputs.expected[place], self.inputs.found[place].example
            return (
                example.transpose(form.order) if isinstance(form, AnyTensor) else np.array(example)
            )
        match op := value.owner:
            case lin.ConstantOp():
                return op.array
            case lin.MatchOp() | lin.ItemOp():
                return self._value(op.input)
            case lin.PrimitiveOp():
                operands = [*map(self._value, op.operands)]
                primitive = op.primitive.map_fields(lambda x: sizes.substitute(x, self._symbol))
                primitive.infer(*operands)  # on a way that the call does not take, they may not fit
                return np.asarray(primitive.evaluator(*operands)(*operands))
        raise _Unknown
