"""Functions of lin values: their attributes, and the scope of their symbols."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress

from xdsl.dialects import func
from xdsl.dialects.builtin import DictionaryAttr, f64, i1, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from verglas.dialects.lin.base import LinOp, PrimitiveOp
from verglas.dialects.lin.types import IntsAttr, TensorType, spec_of
from verglas.dialects.lin.values import BindSizeOp, ConstantOp, SizeOp
from verglas.dialects.literals import Dense
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.dialects.syntax import check
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p

TYPICAL = "lin.typical"
"""On a function: a usual value for each symbol in turn. It guides tuning, and never meaning."""
OVERWRITES = "lin.overwrites"
"""On a function: the arguments whose memory takes the last results, if the call succeeds."""
GUESS = "lin.guess"
"""On a `cf.assert`: lowering assumed this, and the model itself does not require it."""
STATE = "lin.state"
"""On an argument: the name of the state that it is. The last results are the new state."""
SCALAR = "lin.scalar"
"""On an argument or a result: the type, i1 or f64, of the number that it stands for."""
INITIAL_STATE = "initial_state"
"""The function that gives the state for the first call."""
_UNKNOWN_SIZE = 16
_NUMBERS: dict[Attribute, Attribute] = {f64: TensorType(p.Spec((), dtypes.FLOAT64)), i1: i64}


def marked(marks: Iterable[DictionaryAttr] | None, name: str) -> dict[int, Attribute]:
    """An attribute of arguments or results, by the position of each that has it."""
    return {i: mark.data[name] for i, mark in enumerate(marks or ()) if name in mark.data}


def _ints(function: func.FuncOp, name: str) -> tuple[int, ...]:
    listed = function.attributes.get(name)
    return listed.data if isinstance(listed, IntsAttr) else ()


def typical_sizes(function: func.FuncOp) -> dict[int, int]:
    return dict(enumerate(_ints(function, TYPICAL)))


def typical_spec(value: SSAValue, typical: Mapping[int, int]) -> p.Spec:
    """A tensor's type with a guess for each size."""

    def guess(size: sizes.Size | None) -> int:
        with suppress(ZeroDivisionError):
            if size is not None:
                return int(abs(sizes.evaluate(size, lambda n: typical.get(n, _UNKNOWN_SIZE))))
        return _UNKNOWN_SIZE

    shape, dtype = spec_of(value)
    return p.Spec(tuple(map(guess, shape)), dtype)


def overwritten(function: func.FuncOp) -> tuple[int, ...]:
    return _ints(function, OVERWRITES)


def is_lowered(function: Operation) -> bool:
    """Whether this is a function that takes, gives or computes lin values."""
    if not isinstance(function, func.FuncOp) or not function.body.blocks:
        return False
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return any(isinstance(type_, TensorType) for type_ in types) or any(
        isinstance(op, LinOp) for op in ops_in(function)
    )


def argument_symbols(function: func.FuncOp) -> dict[int, tuple[SSAValue, int]]:
    """The symbols that arguments bind, each by the first axis whose size is just that symbol."""
    found: dict[int, tuple[SSAValue, int]] = {}
    for argument in function.args:
        if isinstance(argument.type, TensorType):
            for axis, size in enumerate(argument.type.data.shape):
                if (number := sizes.as_symbol(size)) is not None:
                    found.setdefault(number, (argument, axis))
    return found


def symbols_of_type(value: SSAValue) -> frozenset[int]:
    return sizes.symbols_in(value.type.data.shape if isinstance(value.type, TensorType) else ())


def symbols_used(op: Operation) -> frozenset[int]:
    """By an op's own properties and the types of its results."""
    found = frozenset().union(*map(symbols_of_type, op.results))
    if isinstance(op, PrimitiveOp):
        return found | sizes.symbols_in(tuple(vars(op.primitive).values()))
    return sizes.symbols_in(op.value.data) if isinstance(op, SizeOp) else found


def free_symbols(op: Operation) -> list[int]:
    """Those that the ops within an op use, and that are bound outside it."""
    ops = ops_in(op)
    types = (symbols_of_type(operand) for inner in ops for operand in inner.operands)
    used = frozenset().union(*map(symbols_used, ops), *types)
    return sorted(used - {inner.number for inner in ops if isinstance(inner, BindSizeOp)})


def may_raise(op: Operation) -> bool:
    """Whether a primitive fails for some elements, and so matters even if nothing uses it."""
    if not isinstance(op, PrimitiveOp):
        return False
    if isinstance(primitive := op.primitive, p.Elementwise):
        return primitive.function in ("quot", "rem")
    if isinstance(primitive, p.Gather):
        return not all(map(_is_within, op.operands[1:], spec_of(op.operands[0]).shape))
    return isinstance(primitive, p.Scatter | p.Check)


def _is_within(index: SSAValue, size: int) -> bool:
    op = index.owner
    if isinstance(op, ConstantOp) and isinstance(op.value.data, Dense) and isinstance(size, int):
        return bool(((op.array >= 0) & (op.array < size)).all())
    return False


def verify_marks(function: func.FuncOp) -> None:
    """What stands for a number is one, and the state is the last arguments and results."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    for marks, types in ((function.arg_attrs, inputs), (function.res_attrs, outputs)):
        for position, number in marked(marks, SCALAR).items():
            fits = types[position : position + 1] == (_NUMBERS.get(number),)
            check(fits, f"`{SCALAR}` is f64 on a !lin.tensor<f64[]>, or i1 on an i64")
    if state := list(marked(function.arg_attrs, STATE)):
        check(state == list(range(state[0], len(inputs))), "the state must be the last arguments")
        kinds = [*map(kind_of_state, inputs[-len(state) :])]
        check(None not in kinds, "the state must be lin tensors and i64")
        fits = kinds == [*map(kind_of_state, outputs[-len(state) :])]
        check(fits, "the last results must be the new state, with the same dtypes and ranks")


def kind_of_state(type_: Attribute) -> Hashable:
    """What no call can change about it, or None for a type that state cannot have."""
    if isinstance(type_, TensorType):
        return type_.data.dtype, len(type_.data.shape)
    return type_ if type_ == i64 else None


def symbol_faults(function: func.FuncOp) -> Iterator[tuple[Operation, str]]:
    """Each symbol is bound once, before its uses. Gives each op that breaks this, and how."""
    ever_bound = set(argument_symbols(function))

    def visit(owner: Operation, block: Block, bound: set[int]) -> Iterator[tuple[Operation, str]]:
        for number in sorted(frozenset().union(*map(symbols_of_type, block.args)) - bound):
            yield owner, f"an argument uses n{number}, which nothing before it binds"
        for op in block.ops:
            for number in sorted(symbols_used(op) - bound):
                yield op, f"it uses n{number}, which nothing before it binds"
            if isinstance(op, func.CallOp):
                for number in sorted(symbols_used(op) - _passed_symbols(op)):
                    yield op, f"its result has the callee's own n{number}; give a `?` there"
            if isinstance(op, BindSizeOp):
                if op.number in ever_bound:
                    yield op, f"n{op.number} is bound twice"
                ever_bound.add(op.number)
                bound.add(op.number)
            for inner in blocks_of(op):
                yield from visit(op, inner, set(bound))

    return visit(function, function.body.block, set(ever_bound))


def _passed_symbols(call: func.CallOp) -> frozenset[int]:
    """Only these mean the same in the caller and in the callee."""
    return frozenset().union(*map(symbols_of_type, call.operands))


def verify_function(function: func.FuncOp) -> None:
    """Its attributes have their types, and what is overwritten fits its result."""
    for name in function.attributes.keys() & {TYPICAL, OVERWRITES}:
        check(isinstance(function.attributes[name], IntsAttr), f"`{name}` must be a #lin.ints")
    targets, results = overwritten(function), terminator(function.body.block).operand_types
    arguments = function.function_type.inputs.data
    valid = len(set(targets)) == len(targets) <= len(results) and all(
        0 <= target < len(arguments)
        and isinstance(result, TensorType)
        and arguments[target] == result
        for target, result in zip(targets[::-1], results[::-1], strict=False)
    )
    check(valid, f"`{OVERWRITES}` must name distinct tensor arguments like the last results")
