"""Operators on numbers that are known only at run time.

An int is a symbolic size, a bool is a condition on sizes, and a float is a weak 0-d tensor.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from verglas.dialects import lin
from verglas.dialects.aten import AtenOp
from verglas.errors import ProgramError, require
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.graph import TOO_LARGE
from verglas.lowering.tracing.tensors import Real, TensorRecorder, Traced
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.aten.elementary import logarithm
from verglas.operators.conditions import Comparison, all_of
from verglas.operators.dtypes import BOOL, FLOAT32, FLOAT64, INT64, wrap
from verglas.operators.facts import ANY_INT, Range
from verglas.operators.primitives.pointwise import FUNCTIONS
from verglas.operators.sizes import Size
from verglas.operators.symbolic import (
    Flag,
    Symbolic,
    choose,
    condition_of,
    greatest,
    known,
    least,
    unwrap,
)
from verglas.operators.tensor import Tensor, apply, cast, elementwise, where
from verglas.transforms.lin_canonicalize import constant_of, primitive_of

StandIn = Symbolic | Flag | Real
SMALL, MODERATE = Range(-(2**31), 2**31), Range(-(2**62), 2**62)
_AS_A_SIZE = Range(-(2**47), 2**47)
_DEEPEST = 12


def _not(truth: Any) -> Any:
    return ~truth if isinstance(truth, Flag) else not truth


def _truncated(x: Tensor) -> Tensor:
    """As x86 converts."""
    return where((x >= -(2.0**63)) & (x < 2.0**63), cast(x, INT64), -(2**63))


def _rounded(function: str, x: Tensor) -> Tensor:
    fits = (x >= -(2.0**63)) & (x < 2.0**63)
    return apply(p.Check("Cannot convert float to integer"), elementwise(function, x), fits)


def _power(a: Tensor, b: Tensor) -> Tensor:
    check = p.Check("0.0 cannot be raised to a negative power")
    return apply(check, elementwise("pow", a, b), (a != 0) | ~(b < 0))


def _logarithm(x: Tensor, base: Tensor | None = None) -> Tensor:
    return elementwise("log", x) if base is None else _logarithm(x) / _logarithm(base)


_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_ON_BOOLS: dict[str, Callable[..., Any]] = {
    "__not__": _not,
    "__and__": operator.and_,
    "__or__": operator.or_,
    "Int": lambda a: choose(a, 1, 0),
    **dict.fromkeys(["__xor__", "ne"], lambda a, b: (a & _not(b)) | (_not(a) & b)),
    "eq": lambda a, b: (a & b) | (_not(a) & _not(b)),
}
_ON_BITS = {"__and__": "and", "__or__": "or", "__xor__": "xor"}
_ON_FLOATS: dict[str, Callable[..., Tensor]] = {
    **{name: partial(elementwise, name) for name in FUNCTIONS},
    **_COMPARISONS,
    **{name: partial(_rounded, name) for name in ("floor", "ceil")},
    "pow": _power,
    "fabs": abs,
    "log": _logarithm,
    "log10": partial(logarithm, 10),
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "min": lambda a, b: where(a < b, a, b),
    "max": lambda a, b: where(a > b, a, b),
    "floordiv": lambda a, b: elementwise("floor", a / b),
    "remainder": lambda a, b: elementwise("fmod", b + elementwise("fmod", a, b), b),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "Int": _truncated,
    **dict.fromkeys(["Bool", "Float"], lambda x: x),
}
FOLDS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "aten::sum": lambda total, x: cast(cast(total + x, FLOAT32), FLOAT64),
    "prim::min": lambda best, x: where(x < best, x, best),
    "prim::max": lambda best, x: where(x > best, x, best),
}
"""One step through a list of floats. TorchScript keeps a sum in a float32."""


class Numbers:
    def __init__(self, recorder: TensorRecorder) -> None:
        self.recorder, self.graph = recorder, recorder.graph
        self._on_ints: dict[str, Callable[..., Any]] = {
            **_COMPARISONS,
            **{n: partial(self._ring, getattr(operator, n)) for n in ("add", "sub", "mul")},
            **{name: partial(self._bits, function) for name, function in _ON_BITS.items()},
            **dict.fromkeys(["Int", "floor", "ceil"], lambda a: a),
            "neg": partial(self._ring, operator.sub, 0),
            "abs": lambda a: greatest(a, self._ring(operator.sub, 0, a)),
            "min": least,
            "max": greatest,
            "Bool": lambda a: a != 0,
            "floordiv": partial(self._divide, operator.floordiv),
            "remainder": partial(self._divide, operator.mod),
            "__lshift__": partial(self._shift, "shl"),
            "__rshift__": partial(self._shift, "shr"),
            "__range_length": self._range_length,
            "__derive_index": lambda index, start, step: self._ring(
                operator.add, start, self._ring(operator.mul, index, step)
            ),
        }

    def compute(self, op: AtenOp, arguments: Sequence[Any]) -> Any:
        """An operator on numbers, or None if it needs their exact values."""
        name, results = op.operator_name.partition("::")[2], op.call.result_types
        if name == "divmod" and all(isinstance(x, Symbolic | int) for x in arguments):
            return tuple(self._on_ints[part](*arguments) for part in ("floordiv", "remainder"))
        if len(results) != 1 or not all(isinstance(x, StandIn | int | float) for x in arguments):
            return None
        kind = results[0].kind
        if all(isinstance(x, Flag | bool) for x in arguments) and name in _ON_BOOLS:
            return _ON_BOOLS[name](*arguments)
        if not any(isinstance(x, Real | float) for x in arguments):
            if name in self._on_ints and kind != "float":
                return self._on_ints[name](*(x + 0 for x in arguments))
        if name not in _ON_FLOATS or len(arguments) > 2:
            return None
        result = _ON_FLOATS[name](*(cast(x, FLOAT64) for x in arguments))
        is_int = kind == "int" or name in ("floor", "ceil")
        examples = [*map(self.example, arguments)]
        example = None if None in examples else _tried(op, examples)
        return self.item(
            cast(result, BOOL if kind == "bool" else INT64 if is_int else FLOAT64), example
        )

    def folded(self, op: AtenOp, items: Sequence[Real | float]) -> Any:
        """One of `FOLDS`."""
        start = [0.0] if op.operator_name == "aten::sum" else []
        result = reduce(FOLDS[op.operator_name], (cast(x, FLOAT64) for x in [*start, *items]))
        examples = [*map(self.example, items)]
        return self.item(result, None if None in examples else _tried(op, [examples]))

    def example(self, number: Any) -> Any:
        match number:
            case Symbolic():
                return self.graph.example(number.size)
            case Flag():
                return self.graph.example_truth(number.condition)
            case Real():
                return number.example
        return number

    def exact(self, number: Any) -> Any:
        """The very value, for an operator that takes no stand-in."""
        if not isinstance(number, Real):
            return {Symbolic: int, Flag: bool}.get(type(number), lambda x: x)(number)
        if number.example is None or math.isnan(number.example):
            raise Refusal("it needs the exact value of a float that depends on data")
        self.graph.note_exact(number.example)
        x, wanted = cast(number, FLOAT64), number.example
        same = (x == wanted) & (elementwise("copysign", 1.0, x) == math.copysign(1, wanted))
        message = f"the code was made for a number of {wanted}"
        self.graph.require(condition_of(self.item(same)), message, is_guess=True)
        return wanted

    def as_size(self, number: Symbolic) -> Any:
        """Operators add sizes without minding overflow, so a far larger int is not passed on."""
        self._assume_within(number.size, _AS_A_SIZE)
        return self.graph.size(number.size)

    def as_operand(self, number: Any) -> Any:
        """As a weak 0-d tensor."""
        if not isinstance(number, Symbolic | Flag):
            return number
        dtype = BOOL if isinstance(number, Flag) else INT64
        tensor = self.recorder.fresh(self.recorder.read(cast(number + 0, dtype)))
        tensor.weak = dtype
        return tensor

    def item(self, x: Tensor, example: Any = None) -> Any:
        """A tensor's one element, as a number of its kind."""
        if dtypes.is_complex(x.dtype) and isinstance(x, Traced):
            return x.numpy().item()
        x = x.reshape(())
        if (constant := constant_of(self.recorder.read(x))) is not None:
            return constant.item()
        if dtypes.is_floating(x.dtype):
            return Real(self.recorder, self.recorder.read(cast(x, FLOAT64)), example)
        if (number := self._made_of_sizes(self.recorder.read(x), _DEEPEST)) is not None:
            return number
        low, high = (int(extreme.real) for extreme in dtypes.extremes(x.dtype))
        symbol = self._symbol(cast(x, INT64), Range(low, high), example)
        return symbol > 0 if x.dtype == BOOL else symbol

    def _symbol(self, x: Tensor, limits: Range, example: Any, may_wrap: bool = False) -> Any:
        graph, value = self.graph, self.recorder.read(x)
        item = graph.shared((lin.ItemOp, value), lambda: lin.ItemOp.of([value], [i64]))
        example = None if example is None else int(example)
        return graph.size(graph.symbol(item, limits, example or 16, example, may_wrap))

    def _made_of_sizes(self, value: SSAValue, depth: int) -> Any:
        """A traced model computes with its sizes as tensors. This finds them again."""
        shape, dtype = lin.spec_of(value)
        if dtype not in (INT64, BOOL) or math.prod(shape) != 1 or not depth:
            return None
        if (constant := constant_of(value)) is not None:
            return constant.item()
        primitive, operands = primitive_of(value)
        if isinstance(primitive, p.Iota):
            return self.graph.size(primitive.start)
        if not isinstance(primitive, p.Reshape | p.Elementwise | p.Select | p.Cast):
            return None
        given = [self._made_of_sizes(operand, depth - 1) for operand in operands]
        if any(number is None for number in given):
            return None
        match primitive:
            case p.Select() if dtype == INT64:
                return choose(*given)
            case p.Reshape():
                return given[0]
            case p.Cast():
                return given[0] + 0 != 0 if dtype == BOOL else given[0] + 0
            case p.Elementwise(name) if lin.spec_of(operands[0]).dtype == BOOL:
                function = _ON_BOOLS.get(name) or _ON_BOOLS.get(f"__{name}__")
                return function(*given) if function else None
            case p.Elementwise("quot" | "rem" as name) if known((given[0] >= 0) & (given[1] > 0)):
                return self._on_ints["floordiv" if name == "quot" else "remainder"](*given)
            case p.Elementwise(name) if name in self._on_ints:
                return self._on_ints[name](*given)
        return None

    def _assume_within(self, size: Size, limits: Range) -> None:
        if not self.graph.facts.range(size).within(limits) and not self._is_small(size):
            low, high = map(int, limits)
            inside = all_of(Comparison("le", low, size), Comparison("le", size, high))
            self.graph.require(inside, TOO_LARGE, is_guess=True)

    def _is_small(self, size: Size) -> bool:
        """Whether it is made of extents. So is a count of elements, and memory bounds that."""
        graph = self.graph
        return all(abs(scale) <= SMALL.high for _, scale in sizes.terms_of(size)) and all(
            graph.predates(symbol := sizes.symbol(n)) and graph.facts.range(symbol).within(SMALL)
            for n in sizes.symbols_in(size)
        )

    def _opaque(self, size: Size, limits: Range = ANY_INT, may_wrap: bool = False) -> Any:
        """The size as 64 bits compute it, under a name of its own."""
        graph = self.graph
        if isinstance(size, int):
            return wrap(int(size))
        example = graph.example(size)
        example = example if example is None else self._opaque(example)
        typical = example or graph.typical(size)
        return graph.size(graph.symbol(graph.number(size), limits, typical, example, may_wrap))

    def _ring(self, function: Callable[[Any, Any], Any], *numbers: Any) -> Any:
        """A polynomial is exact as long as it fits. Otherwise the result wraps around."""
        graph, operands = self.graph, unwrap(numbers)
        result = graph.facts.simplified(function(*operands))
        if graph.facts.range(result).within(ANY_INT):
            return graph.size(result)
        if self._is_small(result) and not isinstance(result, int):
            estimate = function(*(cast(number, FLOAT64) for number in numbers))
            fits = condition_of(self.item(abs(estimate) < float(MODERATE.high)))
            graph.require(fits, TOO_LARGE, is_guess=True)
            return graph.size(result)
        is_huge = any(isinstance(x, int) and abs(x) > SMALL.high for x in operands)
        if function is operator.mul or is_huge or any(map(graph.may_wrap, operands)):
            return self._opaque(result, may_wrap=True)
        for operand in operands:
            self._assume_within(operand, Range(MODERATE.low + 1, MODERATE.high - 1))
        return graph.size(result)

    def _divide(self, function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
        require(b != 0, "ZeroDivisionError: integer division or modulo by zero")
        if not isinstance(a, Symbolic) and not isinstance(b, Symbolic):
            return self._opaque(function(a, b))
        if b < 0:
            result = self._divide(function, *(self._negated(x) for x in (a, b)))
            return result if function is operator.floordiv else -result
        if self._is_small(unwrap(a)) and self._is_small(unwrap(b)):
            return function(a, b)
        # Long division could overflow on the way, which a quotient of bare symbols cannot.
        a, b = (self._bare(x) for x in (a, b))
        if function is operator.floordiv:
            return a // b
        highest = self.graph.facts.range(unwrap(b)).high
        remainder = self._opaque(unwrap(a % b), Range(0, highest - 1))
        self.graph.facts = self.graph.facts.assuming(condition_of(remainder < b))
        return remainder

    def _negated(self, number: Any) -> Any:
        self._assume_within(unwrap(number), Range(-ANY_INT.high, ANY_INT.high))
        return -number

    def _bare(self, number: Any) -> Any:
        size = unwrap(number)
        if isinstance(size, int) or sizes.as_symbol(size) is not None:
            return number
        return self._opaque(size, self.graph.facts.range(size), self.graph.may_wrap(size))

    def _bits(self, function: str, a: Any, b: Any) -> Any:
        ranges = [self.graph.facts.range(unwrap(x)) for x in (a, b)]
        highs = [high for low, high in ranges if low >= 0]
        limits = ANY_INT
        if function == "and" and highs:
            limits = Range(0, min(highs))
        elif len(highs) == 2:
            limits = Range(0, 2 * max(highs))
        result = elementwise(function, a, b, dtype=INT64)
        return self._symbol(result, limits, None, may_wrap=not limits.within(MODERATE))

    def _shift(self, function: str, a: Any, count: Any) -> Any:
        if isinstance(count, int) and count % 64 < 62:
            scale = self._on_ints["mul" if function == "shl" else "floordiv"]
            return scale(a, 1 << count % 64)
        result = elementwise(function, a, elementwise("and", count, 63, dtype=INT64), dtype=INT64)
        return self._symbol(result, ANY_INT, None, may_wrap=True)

    def _range_length(self, start: Any, stop: Any, step: Any) -> Any:
        require(step != 0, "range() arg 3 must not be zero")
        start, stop = (self.as_size(x) if isinstance(x, Symbolic) else x for x in (start, stop))
        return greatest(-((start - stop) // step), 0)


def _tried(op: AtenOp, examples: Sequence[Any]) -> Any:
    """What the operator gives in the call at hand, if it gives anything."""
    try:
        return op.call.operator.run(*examples)
    except ProgramError:
        return None
