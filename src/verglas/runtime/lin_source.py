"""Python source for the ops of a lowered function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects import arith, cf, func
from xdsl.dialects.builtin import IntegerAttr, i1, i64
from xdsl.ir import Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.regions import terminator
from verglas.errors import ProgramError
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Check, Elementwise, Primitive, Slice, Spec
from verglas.operators.tensor import with_plain_strides
from verglas.runtime.source import Source
from verglas.state.heap import elements

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ON_NUMBERS = {
    "arith.andi": "{} & {}",
    "arith.ori": "{} | {}",
    "arith.minsi": "min({}, {})",
    "arith.maxsi": "max({}, {})",
    "arith.select": "{1} if {0} else {2}",
}


class WrongGuess(ProgramError):
    """The function was lowered on an assumption that does not hold for this call."""


class LinSource:
    """A size prints as a Python expression in the locals n0, n1 and so on."""

    def __init__(self, source: Source) -> None:
        self.source = source
        source.namespace["floordiv"] = int.__floordiv__

    def begin(self, function: func.FuncOp, checks_arguments: bool) -> None:
        source, refer = self.source, self.source.refer
        tensors = [
            x for x in function.args if isinstance(x.type, lin.TensorType) and checks_arguments
        ]
        problems = {x: f"argument {x.index} is not a {x.type}" for x in tensors}
        for tensor in tensors:
            name, (shape, dtype) = source.name(tensor), lin.spec_of(tensor)
            self.require(
                f"({name}.dtype, {name}.ndim) == {refer((dtype, len(shape)))}", problems[tensor]
            )
        for symbol, (argument, axis) in lin.argument_symbols(function).items():
            source.line(f"n{symbol} = {source.name(argument)}.shape[{axis}]")
        for tensor in tensors:
            for axis, size in enumerate(lin.spec_of(tensor).shape):
                if size is not None:
                    self.require(f"{source.name(tensor)}.shape[{axis}] == {size}", problems[tensor])

    def takes(self, op: Operation) -> bool:
        if isinstance(op, lin.LinOp | cf.AssertOp):
            return True
        if not all(value.type in (i1, i64) for value in (*op.operands, *op.results)):
            return False
        if isinstance(op, arith.CmpiOp):
            return op.predicate.value.data < len(_COMPARISONS) and op.lhs.type == i64
        return op.name in _ON_NUMBERS or isinstance(op, arith.ConstantOp)

    def op(self, op: Operation) -> None:
        source, refer = self.source, self.source.refer
        operands = [*map(source.name, op.operands)]
        match op:
            case lin.PrimitiveOp():
                expression = self.application(op, ", ".join(operands))
            case lin.ConstantOp():
                array = elements(op.value.data).view()
                array.flags.writeable = False
                return source.bind(op.result, array)
            case arith.ConstantOp(value=IntegerAttr() as number):
                return source.bind(
                    op.result, (bool if number.type == i1 else int)(number.value.data)
                )
            case lin.UndefinedOp():
                shape, dtype = lin.spec_of(op.result)
                expression = f"{refer(np.zeros)}({shape}, {refer(dtype)})"
            case lin.MatchOp():
                old, new = (lin.spec_of(value).shape for value in (op.input, op.result))
                for axis, size in enumerate(new):
                    if size is not None and size != old[axis]:
                        self.require(
                            f"{operands[0]}.shape[{axis}] == {size}",
                            "a tensor's size is not as declared",
                        )
                expression = operands[0]
            case lin.DimOp():
                expression = f"{operands[0]}.shape[{op.plain('axis')}]"
            case lin.ItemOp():
                expression = f"int({operands[0]})"
            case lin.BindSizeOp():
                return source.line(f"{op.symbol.data} = {operands[0]}")
            case lin.SizeOp():
                expression = f"({op.value.data} + {2**63}) % {2**64} - {2**63}"
            case cf.AssertOp():
                return self.require(operands[0], op.msg.data, lin.GUESS in op.attributes)
            case arith.CmpiOp():
                expression = f" {_COMPARISONS[op.predicate.value.data]} ".join(operands)
            case _:
                expression = _ON_NUMBERS[op.name].format(*operands)
        return source.assign(op.results, expression)

    def require(self, condition: str, message: str, is_guess: bool = False) -> None:
        fail = partial(_fail, WrongGuess if is_guess else ProgramError, message)
        self.source.line(f"if not ({condition}): {self.source.refer(fail)}()")

    def application(self, op: lin.PrimitiveOp, operands: str) -> str:
        refer, primitive = self.source.refer, op.primitive
        specs = [lin.spec_of(value) for value in op.operands]
        symbols = sorted(lin.symbols_used(op).union(*map(lin.symbols_of_type, op.operands)))
        if symbols and isinstance(primitive, Slice) and set(primitive.steps) == {1}:
            # Its start may be new on every call, as in a cache that fills up.
            spans = zip(primitive.starts, primitive.sizes, strict=True)
            call = f"{operands}[{', '.join(f'{start}:{start + size}' for start, size in spans)}]"
        elif symbols:
            values = ", ".join(f"n{n}" for n in symbols)
            call = f"{refer(_evaluators(primitive, specs, symbols))}({values})({operands})"
        else:
            evaluator = primitive.evaluator(*specs)
            if isinstance(evaluator, np.ufunc) and (spare := _spare_operand(op)):
                operands += f", out={self.source.name(spare)}"
            call = f"{refer(evaluator)}({operands})"
        return call if lin.spec_of(op.result).shape else f"{refer(np.asarray)}({call})"

    def end(self, function: func.FuncOp) -> list[str]:
        """Overwrites the arguments that the function says. Gives its results, with each tensor as a
        distinct, writable, row-major array."""
        source, results = self.source, terminator(function.body.block).operands
        targets, bases, given = lin.overwritten(function), set[SSAValue](), []
        for position, result in enumerate(results):
            if not isinstance(result.type, lin.TensorType):
                given.append(source.name(result))
                continue
            base = result
            while isinstance(op := base.owner, lin.PrimitiveOp | lin.MatchOp) and not _is_new(base):
                base = op.operands[0]
            convert = source.refer(np.asarray if _is_new(base) and base not in bases else np.array)
            array = f"{convert}({source.name(result)}, order='C')"
            if len(lin.spec_of(result).shape) > 2:
                array = f"{source.refer(with_plain_strides)}({array})"
            source.line(f"r{position} = {array}")
            bases.add(base)
            given.append(f"r{position}")
        if targets:
            places = ", ".join(f"{source.name(function.args[target])}[...]" for target in targets)
            source.line(f"{places} = {', '.join(given[-len(targets) :])}")
        return given


def _fail(kind: type[ProgramError], message: str) -> NoReturn:
    raise kind(message)


def _spare_operand(op: lin.PrimitiveOp) -> SSAValue | None:
    """A temporary that only this elementwise op reads, and that can therefore take its result."""
    is_array = isinstance(op.primitive, Elementwise) and lin.spec_of(op.result).shape
    for value in op.operands if is_array else ():
        if value.type == op.result.type and value.has_one_use() and _is_new(value):
            if value.owner.parent is op.parent:
                return value
    return None


def _is_new(value: SSAValue) -> bool:
    op = value.owner
    return (
        isinstance(op, lin.PrimitiveOp) and not op.primitive.is_view and op.PRIMITIVE is not Check
    )


def _evaluators(
    primitive: Primitive, specs: Sequence[Spec], symbols: list[int]
) -> Callable[..., Any]:
    """From the symbols' values to the primitive's evaluator at those sizes."""

    @lru_cache(maxsize=2048)
    def evaluator(*values: int) -> Callable[..., Array]:
        fixed = partial(sizes.substitute, value_of=dict(zip(symbols, values, strict=True)).get)
        return primitive.map_fields(fixed).evaluator(*(Spec(*fixed(spec)) for spec in specs))

    return evaluator
