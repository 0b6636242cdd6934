"""Python source for the ops of a lowered function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects import arith, cf, func
from xdsl.dialects.builtin import IntegerAttr, i1, i64
from xdsl.ir import Operation, SSAValue

from verglas.analysis.ownership import Ownership, is_alias
from verglas.dialects import lin
from verglas.dialects.regions import terminator
from verglas.errors import ProgramError, UnsupportedError
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.dtypes import INT64, Array
from verglas.operators.primitives import Primitive, Spec
from verglas.operators.tensor import with_plain_strides
from verglas.runtime import in_place
from verglas.runtime.source import Source
from verglas.state.heap import elements

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ON_NUMBERS = {
    "arith.andi": "{} & {}",
    "arith.ori": "{} | {}",
    "arith.minsi": "{0} if {0} < {1} else {1}",
    "arith.maxsi": "{0} if {0} > {1} else {1}",
    "arith.select": "{1} if {0} else {2}",
}


_FOR_ANY_SIZE = p.Elementwise | p.Select | p.Cast | p.Check | p.Gather
"""Their evaluators take operands of other sizes than they were made for."""


class WrongGuess(ProgramError):
    """The function was lowered on an assumption that does not hold for this call."""


class LinSource:
    """A size prints as a Python expression in the locals n0, n1 and so on."""

    def __init__(self, source: Source, function: func.FuncOp, is_hosted: bool) -> None:
        """A host checks the arguments, and overwrites them with the last results. It passes `undo`,
        which lists what was written to them earlier."""
        self.source, self.function, self.is_hosted = source, function, is_hosted
        self.targets = [function.args[target] for target in lin.overwritten(function)]
        self.ownership = Ownership(function, self.targets if is_hosted else ())
        self.typical = lin.typical_sizes(function)
        self.context = ["undo"] * is_hosted
        """The parameters before the function's own."""
        source.namespace["floordiv"] = int.__floordiv__

    def begin(self) -> None:
        source, refer, function = self.source, self.source.refer, self.function
        tensors = [
            x for x in function.args if isinstance(x.type, lin.TensorType) and not self.is_hosted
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
        if isinstance(op, lin.GradientOp):
            raise UnsupportedError(
                "cannot run lin.gradient; apply the pass lin-differentiate first"
            )
        source, refer = self.source, self.source.refer
        operands = [*map(source.name, op.operands)]
        for reader in self.ownership.in_place.get(op, ()):
            source.assign([reader], f"{source.name(reader)}.copy()")
        match op:
            case lin.PrimitiveOp(primitive=p.UpdateSlice() | p.Scatter()):
                return self.update(op, *operands)
            case lin.PrimitiveOp(primitive=p.Concat(axis)) if op in self.ownership.in_place:
                expression = f"{refer(in_place.append)}({axis}, {', '.join(operands)})"
            case lin.PrimitiveOp():
                expression = self.application(
                    op, ", ".join(self.operand(op, x) for x in op.operands)
                )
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
                expression = f"{refer(np.zeros)}([max(n, 0) for n in {shape}], {refer(dtype)})"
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
            case lin.SizeOp() if sizes.as_symbol(op.value.data) is not None:
                expression = str(op.value.data)
            case lin.SizeOp():
                wrapped = "(n + 2**63) % 2**64 - 2**63"
                expression = f"n if -2**63 <= (n := {op.value.data}) < 2**63 else {wrapped}"
            case cf.AssertOp():
                return self.require(operands[0], op.msg.data, lin.GUESS in op.attributes)
            case arith.CmpiOp():
                expression = f" {_COMPARISONS[op.predicate.value.data]} ".join(operands)
            case arith.AndIOp() | arith.OrIOp() if op.result.type == i1:
                expression = (" and " if isinstance(op, arith.AndIOp) else " or ").join(operands)
            case _:
                expression = _ON_NUMBERS[op.name].format(*operands)
        return source.assign(op.results, expression)

    def require(self, condition: str, message: str, is_guess: bool = False) -> None:
        fail = partial(_fail, WrongGuess if is_guess else ProgramError, message)
        self.source.line(f"if not ({condition}): {self.source.refer(fail)}()")

    def subscript(self, part: p.Slice, whole: SSAValue) -> str:
        """Its start may be new on every call, as in a cache that fills up."""
        if sizes.is_static((part.starts, part.sizes, part.steps)):
            return f"[{self.source.refer(part.index())}]"
        if set(part.steps) != {1}:
            fields = f"{part.starts}, {part.sizes}, {part.steps}"
            return f"[{self.source.refer(p.Slice)}({fields}).index()]"
        spans = zip(part.starts, part.sizes, lin.spec_of(whole).shape, strict=True)
        return f"[{', '.join(':' if n == all_ else f'{a}:{a + n}' for a, n, all_ in spans)}]"

    def update(self, op: lin.PrimitiveOp, base: str, update: str, *indices: str) -> None:
        source, refer, primitive = self.source, self.source.refer, op.primitive
        source.assign(op.results, base if op in self.ownership.in_place else f"{base}.copy()")
        result, must_remember = source.name(op.result), op.result in self.ownership.in_arguments
        if isinstance(primitive, p.Scatter):
            listed = ", ".join(indices)
            if must_remember:
                source.line(f"undo.append({refer(in_place.scattered)}({result}, {listed}))")
            source.line(f"{refer(primitive.write)}({result}, {update}, {listed})")
            return
        assert isinstance(primitive, p.UpdateSlice)
        part = p.Slice(primitive.starts, lin.spec_of(op.operands[1]).shape, primitive.steps)
        place = result + self.subscript(part, op.result)
        if must_remember:
            source.line(f"undo.append((part := {place}, ..., part.copy()))")
        source.line(f"{'part[...]' if must_remember else place} = {update}")

    def take_over(self, giver: Operation, receivers: Sequence[SSAValue]) -> None:
        """After a loop, or the end of its turn, has passed on what it carries."""
        for position in self.ownership.copied.get(giver, ()):
            self.source.assign(
                [receivers[position]], f"{self.source.name(receivers[position])}.copy()"
            )

    def operand(self, op: lin.PrimitiveOp, value: SSAValue) -> str:
        """numpy is much quicker with equal ranks, so a constant gets its leading axes now."""
        name, rank = self.source.name(value), len(lin.spec_of(op.result).shape)
        if isinstance(op.primitive, p.Elementwise) and self.source.is_bound(value):
            array = self.source.namespace[name]
            if 0 < array.ndim < rank:
                return self.source.refer(array[(None,) * (rank - array.ndim)])
        return name

    def application(self, op: lin.PrimitiveOp, operands: str) -> str:
        refer, primitive = self.source.refer, op.primitive
        specs = [lin.spec_of(value) for value in op.operands]
        symbols = sorted(lin.symbols_used(op).union(*map(lin.symbols_of_type, op.operands)))
        if isinstance(primitive, p.Slice):
            return operands + self.subscript(primitive, op.operands[0])
        if isinstance(primitive, p.Reshape):
            return f"{operands}.reshape({primitive.shape})"
        if isinstance(primitive, p.Permute):
            return f"{operands}.transpose({primitive.axes})"
        if isinstance(primitive, p.Concat):
            return f"{refer(np.concatenate)}(({operands},), {primitive.axis})"
        if isinstance(primitive, p.Iota):
            bounds = f"{primitive.start}, {primitive.start + primitive.size}"
            return f"{refer(np.arange)}({bounds}, 1, {refer(INT64)})"
        if symbols and not isinstance(primitive, _FOR_ANY_SIZE):
            values = ", ".join(f"n{n}" for n in symbols)
            call = f"{refer(_evaluators(primitive, specs, symbols))}({values})({operands})"
        else:
            evaluator = primitive.evaluator(
                *(lin.typical_spec(x, self.typical) for x in op.operands)
            )
            if isinstance(evaluator, np.ufunc) and (spare := self.spare_operand(op)):
                # By position is quicker, which numpy deprecates for these two.
                keyword = "out=" * (evaluator in (np.maximum, np.minimum))
                operands += f", {keyword}{self.source.name(spare)}"
            call = f"{refer(evaluator)}({operands})"
        return call if lin.spec_of(op.result).shape else f"{refer(np.asarray)}({call})"

    def end(self) -> list[str]:
        """Gives the results. A tensor is a distinct, writable, row-major array, unless it only
        overwrites an argument."""
        source, refer = self.source, self.source.refer
        results, bases, given = terminator(self.function.body.block).operands, set[SSAValue](), []
        count = len(results) - len(self.targets)
        for position, result in enumerate(results):
            array, base = source.name(result), result
            while isinstance(op := base.owner, Operation) and is_alias(op):
                base = op.operands[0]
            if position >= count and self.is_hosted:
                if result in self.ownership.in_arguments:
                    target = source.name(self.targets[position - count])
                    apart = f"{refer(in_place.apart_from_others)}({array}, {target})"
                    array = f"{array} if {array} is {target} else {apart}"
            elif isinstance(result.type, lin.TensorType):
                is_free = self.is_new(base) and base not in bases
                array = f"{refer(np.asarray if is_free else np.array)}({array}, order='C')"
                if len(lin.spec_of(result).shape) > 2:
                    array = f"{refer(with_plain_strides)}({array})"
                bases.add(base)
            given.append(array)
        if self.targets and not self.is_hosted:
            names = [f"r{position}" for position in range(len(given))]
            source.line(f"{', '.join(names)} = {', '.join(given)}")
            places = ", ".join(f"{source.name(target)}[...]" for target in self.targets)
            source.line(f"{places} = {', '.join(names[count:])}")
            return names
        return given

    def spare_operand(self, op: lin.PrimitiveOp) -> SSAValue | None:
        """A temporary that only this elementwise op reads, and that can take its result."""
        is_array = isinstance(op.primitive, p.Elementwise) and lin.spec_of(op.result).shape
        for value in op.operands if is_array else ():
            if value.type == op.result.type and value.has_one_use() and self.is_new(value):
                if value.owner.parent is op.parent:
                    return value
        return None

    def is_new(self, value: SSAValue) -> bool:
        """Whether its op gave it memory that nothing else has."""
        op = value.owner
        is_computed = isinstance(op, lin.PrimitiveOp) and not is_alias(op)
        is_list = op in self.ownership.in_place and isinstance(op, lin.PRIMITIVE_OPS[p.Concat])
        return is_computed and not is_list and value not in self.ownership.in_arguments


def _fail(kind: type[ProgramError], message: str) -> NoReturn:
    raise kind(message)


def _evaluators(
    primitive: Primitive, specs: Sequence[Spec], symbols: list[int]
) -> Callable[..., Any]:
    """From the symbols' values to the primitive's evaluator at those sizes."""

    @lru_cache(maxsize=2048)
    def evaluator(*values: int) -> Callable[..., Array]:
        fixed = partial(sizes.substitute, value_of=dict(zip(symbols, values, strict=True)).get)
        return primitive.map_fields(fixed).evaluator(*(Spec(*fixed(spec)) for spec in specs))

    return evaluator
