"""Quantized tensors: integers that stand for `(integer - zero) * scale`.

In IR and at run time one has the type `tensor`, and is the tuple `(MARK, values, scale, zero,
axis)`. So state, saves, loops and compiled code carry it as they do any tuple of tensors. Only
an operator that declares or is given a rule for it gets to see one, as a `Quantized`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes, types
from verglas.operators.layout import Rule
from verglas.operators.tensor import Tensor

if TYPE_CHECKING:
    from verglas.operators.overload import Operator

F = TypeVar("F", bound=Callable[..., Any])

MARK = "<quantized>"
STORED_TYPE = types.tuple_of(types.STR, *[types.TENSOR] * 3, types.optional(types.INT))
STORAGE = {12: dtypes.INT8, 13: dtypes.UINT8, 14: dtypes.INT32}
"""The integers of `qint8`, `quint8` and `qint32`, by torch's code."""
CODES = {dtype: code for code, dtype in STORAGE.items()}


@dataclass(frozen=True, eq=False)
class Quantized:
    values: Tensor
    scale: Tensor
    """Float64, and the zero point int64. Only embedding tables have both in float32."""
    zero: Tensor
    axis: int | None = None
    """If given, `scale` and `zero` are vectors along it. Else they are 0-d."""

    def holding(self, values: Tensor) -> Quantized:
        """Other integers on the same grid."""
        return replace(self, values=values)

    def stored(self) -> tuple[Any, ...]:
        return MARK, self.values, self.scale, self.zero, self.axis


def is_quantized(value: object) -> bool:
    return type(value) is tuple and len(value) == 5 and type(value[0]) is str and value[0] == MARK


def holds_quantized(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(holds_quantized, value.values()))
    return isinstance(value, list | tuple) and (
        is_quantized(value) or any(map(holds_quantized, value))
    )


def map_stored(function: Callable[..., Any], value: Any) -> Any:
    """Replaces each quantized tensor with `function(values, scale, zero, axis)`."""
    if is_quantized(value):
        return function(*value[1:])
    if isinstance(value, dict):
        return {key: map_stored(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_stored(function, item) for item in value)
    return value


def integers_of(value: Any) -> Any:
    """What gives a tensor its identity: for a quantized one, its integers."""
    return value[1] if is_quantized(value) else value


RULES: dict[str, tuple[Callable[..., Any], Rule | None]] = {}


def rule(names: str, order: Rule | None = None) -> Callable[[F], F]:
    """Says what operators on ordinary tensors do with quantized ones.

    The function takes the overload first. `order` is for torch's kernels that lay out a quantized
    result in another way. `name.out` is for the forms with `out=`.
    """

    def register(function: F) -> F:
        for name in names.split():
            RULES[name if "::" in name else f"aten::{name}"] = function, order
        return function

    return register


def adapted(overload: Operator, arguments: Sequence[Any]) -> Operator:
    """The overload for a call in which quantized tensors, or packed weights, take part."""
    name, parameters, found = overload.schema.name, overload.schema.parameters, []
    for position in overload.tensor_parameters:
        if all(part.kind != "tuple" for part in parameters[position].type.parts()):
            given = arguments[position]
            found += [(position, x) for x in (given if isinstance(given, list) else [given])]
    if overload.quantized is None and any(isinstance(x, Quantized) for _, x in found):
        key = f"{name}.out" if any(p.written and p.keyword_only for p in parameters) else name
        if key not in RULES:
            raise refusal(name)
        function, order = RULES[key]
        layout: Any = {"order": order, "pointwise": False} if order else {}
        return replace(overload, function=partial(function, overload), **layout)
    for position, x in found:
        is_wanted = position in (overload.quantized or ())
        kind = "a quantized" if is_wanted else "an ordinary"
        message = f"{name} needs {kind} tensor as {parameters[position].name!r}"
        require(isinstance(x, Quantized) == is_wanted, message)
    return overload


def refusal(name: str, what: str = "a quantized tensor") -> UnsupportedError:
    return UnsupportedError(f"{name} of {what} is not supported; dequantize it first")
