"""Numbers that exist only at run time.

An int is a symbolic size, and a float is a weak 0-d tensor. A bool forks the trace.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from verglas.dialects.aten import AtenOp
from verglas.errors import require
from verglas.lowering.kernel import Node
from verglas.lowering.linalg.facts import ANY_INT, Domain
from verglas.lowering.linalg.graph import MOST_PATHS, BranchingRecorder
from verglas.lowering.refusal import Refusal
from verglas.lowering.symbolic import Symbolic, unwrap
from verglas.lowering.traced import Cell, Traced
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import BOOL, FLOAT64, INT64
from verglas.operators.primitives.pointwise import FUNCTIONS
from verglas.operators.tensor import Tensor, cast, elementwise, where


@dataclass(eq=False)
class Flag:
    """A bool in the state, as 0 or 1, until something reads it."""

    value: Any

    def __bool__(self) -> bool:
        return bool(self.value > 0)


class Message:
    """A string made from run-time numbers, which can serve only to raise."""


def is_real(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, Traced) and value.weak is not None)


def is_varying(value: Any) -> bool:
    return isinstance(value, Symbolic | Message) or (isinstance(value, Traced) and is_real(value))


def real(recorder: BranchingRecorder, node: Node) -> Any:
    if node.constant is not None:
        return float(node.constant)
    return Traced(recorder, Cell(node, np.zeros(()), is_constant=True), weak=dtypes.FLOAT32)


def node_of(recorder: BranchingRecorder, value: Any) -> Node:
    match value:
        case Traced():
            return recorder.kernel.placed(value.stages()[-1])
        case Flag():
            operand = node_of(recorder, value.value)
            return recorder.kernel.apply(p.Cast(BOOL), [operand], p.Spec((), BOOL))
        case Symbolic():
            size = recorder.symbols.facts.simplified(value.size)
            return recorder.kernel.of_size(size)
    return recorder.kernel.constant(np.array(value))


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    return elementwise("fmod", b + elementwise("fmod", a, b), b)


_ON_SIZES = {
    *("add", "sub", "mul", "neg", "floordiv", "remainder", "min", "max", "abs", "Bool", "Int"),
    *("eq", "ne", "lt", "le", "gt", "ge", "__range_length", "__derive_index"),
    *("__lshift__", "__rshift__"),
}
_ON_BITS = {"__and__": "and", "__or__": "or", "__xor__": "xor"}
_ON_FLOATS: dict[str, Callable[..., Tensor]] = {
    **{name: partial(elementwise, name) for name in FUNCTIONS},
    "gt": Tensor.__gt__,
    "ge": Tensor.__ge__,
    "fabs": abs,
    "min": lambda a, b: where(a < b, a, b),
    "max": lambda a, b: where(a > b, a, b),
    "floordiv": lambda a, b: elementwise("floor", a / b),
    "remainder": _remainder,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == np.inf,
    "isfinite": lambda x: abs(x) < np.inf,
    **dict.fromkeys(["Bool", "Int", "Float"], lambda x: x),
}
ITEM_OPS = {
    f"aten::{name}"
    for name in (
        *("item", "_local_scalar_dense", "is_nonzero", "Bool", "Int", "Float"),
        *("ScalarImplicit", "IntImplicit", "FloatImplicit"),
    )
}
_RESULTS = {"bool": BOOL, "int": INT64, "float": FLOAT64}


class Numbers:
    def __init__(self, recorder: BranchingRecorder) -> None:
        self.recorder, self.oracle = recorder, recorder.symbols

    def compute(self, op: AtenOp, arguments: Sequence[Any]) -> Any:
        """An operator on numbers, or None if it needs their exact values."""
        name, call = op.operator_name.partition("::")[2], op.call
        if len(call.result_types) != 1 or not all(
            is_real(x) or isinstance(x, int | Symbolic) for x in arguments
        ):
            return None
        kind, on_ints = call.result_types[0].kind, not any(map(is_real, arguments))
        if on_ints and name in _ON_SIZES:
            return self.bounded(call.operator.function(*arguments))
        if on_ints and name in _ON_BITS:
            masks = [x for x in arguments if name == "__and__" and type(x) is int and x >= 0]
            node = self.recorder.read(elementwise(_ON_BITS[name], *arguments, dtype=INT64))
            return self.oracle.symbol(node, Domain.between(0, masks[0]) if masks else ANY_INT)
        if name not in _ON_FLOATS or len(arguments) > (2 if name != "log" else 1):
            return None
        if kind == "number" and name in ("floor", "ceil"):
            return None
        result = _ON_FLOATS[name](*(cast(x, FLOAT64) for x in arguments))
        return self.item(result, kind)

    def bounded(self, value: Any) -> Any:
        """An int that may wrap, or that has few values, is better off as a symbol of its own."""
        if not isinstance(value, Symbolic):
            return value
        facts = self.oracle.facts
        image = facts.image(value.size)
        if not image <= ANY_INT:
            return self.oracle.symbol(node_of(self.recorder, value), ANY_INT)
        if image.listed is None or self.oracle.is_of_dimensions(value.size):
            return value
        sources = [facts.domains[n].listed for n in sizes.symbols_in(value.size)]
        if any(x is None or len(x) > MOST_PATHS >= len(image.listed) for x in sources):
            return self.oracle.symbol(node_of(self.recorder, value), image)
        return value

    def item(self, x: Tensor, kind: str) -> Any:
        """A tensor's one element as a bool, int or float. A `number` keeps the tensor's kind."""
        require(x.size == 1, f"a Tensor with {x.size} elements cannot be converted to Scalar")
        if dtypes.is_complex(x.dtype):
            raise Refusal("it takes a complex number from a tensor")
        dtype = _RESULTS.get(kind) or (BOOL, INT64, FLOAT64)[dtypes.category(x.dtype)]
        x = cast(x.reshape(()), dtype)
        if dtype == FLOAT64:
            return real(self.recorder, self.recorder.read(x))
        node = self.recorder.read(cast(x, INT64))
        number = _as_size(node)
        if number is None:
            number = unwrap(
                self.oracle.symbol(node, Domain.of([0, 1]) if dtype == BOOL else ANY_INT)
            )
        return (
            self.oracle.wrap(number) > 0
            if dtype == BOOL
            else self.bounded(self.oracle.wrap(number))
        )


def _as_size(node: Node) -> Any:
    """The size that an int64 tensor of one element was made from, as traced models do."""
    if node.constant is not None:
        return node.constant.item()
    match node.primitive:
        case p.Iota(start, 1):
            return start
        case p.Reshape():
            return _as_size(node.operands[0])
        case p.Elementwise("add" | "sub" | "mul" as name):
            left, right = map(_as_size, node.operands)
            if left is not None and right is not None:
                return {"add": left + right, "sub": left - right, "mul": left * right}[name]
    return None
