"""What the sizes and numbers of a lowered function come to for its example."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import BlockArgument, OpResult, SSAValue

from verglas.dialects import lin
from verglas.dialects.regions import ops_in, terminator
from verglas.lowering.boundary import Argument, Lowered, Place, root_of
from verglas.lowering.methods.states import Node
from verglas.operators import sizes

_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_ON_NUMBERS: dict[str, Callable[..., int]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.select": lambda condition, chosen, other: chosen if condition else other,
}


class Unknown(Exception):
    """The value depends on more than sizes and numbers that are given."""


class Example:
    def __init__(self, lowered: Lowered, nodes: Mapping[Place, Node], with_state: bool) -> None:
        function = lowered.function
        self.typical, self.arguments = lin.typical_sizes(function), lin.argument_symbols(function)
        self.bound = {op.number: op.input for op in ops_in(function) if type(op) is lin.BindSizeOp}
        self.numbers = {value: number for number, value in self.bound.items()}
        pairs = zip(function.args, lowered.boundary.parameters, strict=True)
        self.given: dict[SSAValue, Any] = {}
        tensors = lowered.boundary.tensors
        for value, (place, stride) in pairs:
            if with_state or isinstance(root_of(place), Argument):
                node, form = nodes[place], tensors.get(place)
                if form is None:
                    self.given[value] = len(node) if isinstance(node, list) else node.example
                elif stride is None:
                    self.given[value] = [node.example.shape[axis] for axis in form.order]

    def symbol(self, number: int) -> int:
        value, axis = self.arguments.get(number) or (self.bound[number], None)
        if axis is None:
            return self.number(value)
        if value not in self.given:
            raise Unknown
        return int(self.given[value][axis])

    def number(self, value: SSAValue) -> int:
        if value not in self.given:
            self.given[value] = self._computed(value)
        return int(self.given[value])

    def _computed(self, value: SSAValue) -> int:
        match op := value.owner:
            case arith.ConstantOp(value=IntegerAttr() as constant):
                return int(constant.value.data)
            case lin.SizeOp():
                return int(sizes.evaluate(op.value.data, self.symbol))
            case arith.CmpiOp():
                return int(_COMPARISONS[op.predicate.value.data](*map(self.number, op.operands)))
            case scf.IfOp() if isinstance(value, OpResult):
                arm = op.regions[not self.number(op.cond)].block
                return self.number(terminator(arm).operands[value.index])
        if isinstance(value, BlockArgument) or value.owner.name not in _ON_NUMBERS:  # type: ignore[union-attr]
            raise Unknown
        return _ON_NUMBERS[op.name](*map(self.number, op.operands))  # type: ignore[union-attr]

    def size(self, value: int | SSAValue) -> sizes.Size:
        """In terms of the function's symbols. A value that has none gets one of its own."""
        if isinstance(value, int):
            return value
        if isinstance(value.owner, lin.SizeOp):
            return value.owner.value.data
        unused = max([-1, *self.typical, *self.numbers.values()]) + 1
        return sizes.symbol(self.numbers.setdefault(value, unused))

    def likely(self, size: sizes.Size | SSAValue) -> int:
        """Its value, or a typical one where that is unknown."""

        def symbol(number: int) -> int:
            try:
                return self.symbol(number)
            except (Unknown, ZeroDivisionError):
                return self.typical[number]

        if isinstance(size, SSAValue) and isinstance(size.owner, lin.SizeOp):
            size = size.owner.value.data
        try:
            if isinstance(size, SSAValue):
                return self.number(size)
            return int(sizes.evaluate(size, symbol))
        except (Unknown, ZeroDivisionError):
            return next((self.typical[n] for n, x in self.bound.items() if x is size), 1)
