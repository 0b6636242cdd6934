"""Objects at run time, and run-time type tests."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.dialects import script
from verglas.dialects.literals import Lacking
from verglas.errors import ProgramError, UnsupportedError
from verglas.operators import types
from verglas.operators.quantized import integers_of
from verglas.operators.types import Type

MISSING: Any = object()
"""In a slot that was never set, or that freezing removed."""


class Class:
    def __init__(self, op: script.ClassOp) -> None:
        self.op = op
        self.type = types.object_of(op.symbol)
        self.fields = {field.key: field for field in op.fields()}
        self.indices = {name: index for index, name in enumerate(self.fields)}
        self.methods = {method.key: method for method in op.methods()}
        self.lacking = set(() if op.module else self.fields)
        """The fields in which some object may start with a `Lacking`, or with nothing."""


class Instance:
    """Code indexes `slots` by positions that were resolved when it was translated."""

    __slots__ = ("cls", "slots")

    def __init__(self, cls: Class) -> None:
        self.cls = cls
        self.slots = [MISSING] * len(cls.fields)

    def get(self, name: str) -> Any:
        index = self.cls.indices.get(name)
        return MISSING if index is None else self.slots[index]

    def items(self) -> list[tuple[script.FieldOp, Any]]:
        pairs = zip(self.cls.fields.values(), self.slots, strict=True)
        return [(field, value) for field, value in pairs if value is not MISSING]

    def submodule(self, key: int | str) -> Instance:
        found = self.get(str(key))
        if not isinstance(found, Instance):
            raise ProgramError(f"{self.cls.op.symbol} has no submodule {key!r}")
        return found

    def __repr__(self) -> str:
        return f"<__torch__.{self.cls.op.symbol} object>"


def usable(value: Any) -> Any:
    """The value of a slot."""
    if isinstance(value, Lacking):
        raise UnsupportedError(f"{value.what} is not supported")
    if value is MISSING:
        raise ProgramError("a slot is read before it is set")
    return value


PYTHON_TYPES: dict[str, Any] = {
    "tensor": np.ndarray,
    "bool": bool,
    "int": int,
    "float": float,
    "complex": complex,
    "str": str,
    "device": str,
    "none": type(None),
    "list": list,
    "dict": dict,
    "tuple": tuple,
    "object": Instance,
    "interface": Instance,
}


def type_test(static: Type, tested: Type) -> Callable[[Any], bool]:
    """`isinstance(value, tested)` for values of a static type."""

    python = PYTHON_TYPES.get(tested.kind)
    if tested == types.TENSOR:
        return lambda value: type(integers_of(value)) is python
    if tested.kind in types.ATOMS and python not in (None, str):
        return lambda value: type(value) is python

    def test(value: Any) -> bool:
        possible = [member for member in static.members if may_be(value, member)]
        if types.ANY not in possible:
            verdicts = {types.is_subtype(member, tested) for member in possible}
            if all(member.kind not in ("interface", "number") for member in possible):
                if len(verdicts) > 1:
                    raise UnsupportedError(f"cannot tell whether {value!r} is a {tested}")
                if verdicts:
                    return verdicts.pop()
        elif isinstance(value, list | dict) and not value and may_be(value, tested):
            raise UnsupportedError(f"cannot tell whether an empty container is a {tested}")
        return may_be(value, tested)

    return test


def narrowed(type_: Type, value: Any) -> Type:
    """The member of a union, `any` or `number` that a value is."""
    if isinstance(value, Instance):
        return value.cls.type
    if type_.kind not in ("union", "any", "number"):
        return type_
    value = integers_of(value)
    for member in type_.args:
        if may_be(value, member):
            return narrowed(member, value)
    kind = next(kind for kind, python in PYTHON_TYPES.items() if type(value) is python)
    arity = {"list": 1, "dict": 2}.get(kind, len(value) if kind == "tuple" else 0)
    return Type(kind, (types.ANY,) * arity)


def may_be(value: Any, type_: Type) -> bool:
    """Containers do not carry their type, so an empty one may be of any."""
    value = integers_of(value)
    match type_.kind:
        case "any":
            return True
        case "union":
            return any(may_be(value, member) for member in type_.args)
        case "number":
            return type(value) in (int, float, complex)
        case kind if type(value) is not PYTHON_TYPES.get(kind):
            return False
        case "tuple" if len(value) != len(type_.args):
            return False
        case "tuple" | "list" | "dict":
            return all(may_be(*pair) for pair in script.items_with_types(value, type_))
        case "object" | "interface":
            return script.is_subtype(value.cls.op, value.cls.type, type_)
    return True
