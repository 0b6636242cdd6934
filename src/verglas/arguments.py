"""Converts between Python values and a program's, as TorchScript does at a call."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from verglas import dlpack
from verglas.dialects import script
from verglas.errors import UnsupportedError
from verglas.operators import dtypes, types
from verglas.operators.types import Type
from verglas.quantized_tensor import QuantizedTensor
from verglas.state.objects import MISSING, Class, Instance, usable

Converter = Callable[[Any], Any]
Classes = Mapping[str, Class]
PLAIN: dict[str, type] = {"tensor": np.ndarray, "int": int, "float": float, "bool": bool}
"""The kinds of argument that can do without converting, and their classes."""


_OBJECTS = ("object", "interface")


class Mismatch(Exception):
    """A value is not of the wanted type. The message, if any, says more."""


def converter(type_: Type, classes: Classes | None = None) -> Converter:
    """Containers are copied, and arrays are not. Objects need the classes of the program."""
    if classes is None or not _holds_objects(type_):
        return _without_objects(type_)
    if type_.kind in _OBJECTS:
        return partial(_as_instance, type_, classes)
    return _composed(type_, [converter(arg, classes) for arg in type_.args])


@cache
def _holds_objects(type_: Type) -> bool:
    return any(part.kind in _OBJECTS for part in type_.parts())


@cache
def _without_objects(type_: Type) -> Converter:
    return _composed(type_, [*map(_without_objects, type_.args)])


def _composed(type_: Type, parts: list[Converter]) -> Converter:
    is_pairs = type_.kind == "list" and type_.args[0].args[:1] == (types.TENSOR,)

    def as_list(value: Any) -> Any:
        if is_pairs and isinstance(value, Mapping):  # what a dict with tensor keys is here
            value = list(value.items())
        return [*map(parts[0], _expect(value, list | tuple))]

    def as_dict(value: Any) -> Any:
        return {parts[0](k): parts[1](v) for k, v in _expect(value, Mapping).items()}

    def as_tuple(value: Any) -> Any:
        if len(_expect(value, list | tuple)) != len(parts):
            raise Mismatch(f"it has {len(value)} items")
        return tuple(convert(item) for convert, item in zip(parts, value, strict=True))

    def as_union(value: Any) -> Any:
        # A member of the value's own kind comes before one that it converts to.
        kind = type(value).__name__
        options = zip(type_.args, parts, strict=True)
        for _, convert in sorted(options, key=lambda option: not _is_called(option[0], kind)):
            with suppress(Mismatch):
                return convert(value)
        raise Mismatch

    composite = {"list": as_list, "dict": as_dict, "tuple": as_tuple, "union": as_union}
    return composite.get(type_.kind) or _ATOMS.get(type_.kind, _as_object)


def _is_called(type_: Type, name: str) -> bool:
    return name in (type_.kind, type_.name.rpartition(".")[2])


def _expect(value: Any, kind: Any) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if not isinstance(value, kind):
        raise Mismatch
    return value


def as_tensor(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype in dtypes.CODES:
        return value
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif isinstance(value, QuantizedTensor):
        return value.stored()
    elif getattr(value, "is_quantized", False) is True:
        return QuantizedTensor.copied_from(value).stored()
    elif hasattr(value, "__dlpack__"):
        try:
            array = dlpack.view(value)
        except (BufferError, RuntimeError) as error:
            raise Mismatch(str(error)) from None
    else:
        raise Mismatch
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
        array.flags.writeable = False  # a write to this copy would not reach the caller
    if array.dtype not in dtypes.CODES and not dtypes.is_bfloat16(array.dtype):
        raise Mismatch(f"its dtype {array.dtype} is not one of torch's")
    return array


def _as_int(value: Any) -> int:
    number = value if type(value) is int else int(_expect(value, numbers.Integral))
    if not -(2**63) <= number < 2**63:
        raise Mismatch("it does not fit 64 bits")
    return number


def _as_bool(value: Any) -> bool:
    return value if type(value) is bool else bool(_expect(value, numbers.Integral | np.bool_))


def _as_float(value: Any) -> float:
    return value if type(value) is float else float(_expect(value, numbers.Real))


def _as_number(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return _as_int(value)
    return float(value) if isinstance(value, numbers.Real) else _ATOMS["complex"](value)


def _as_any(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(map(_as_any, value.items()))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_as_any, value))
    if value is None or isinstance(value, str):
        return value
    return _as_number(value) if isinstance(value, numbers.Number) else as_tensor(value)


def _as_device(value: Any) -> str:
    if str(value) != "cpu":
        raise Mismatch('the only device is "cpu"')
    return "cpu"


def _as_object(value: Any) -> Any:
    if value is None:
        raise Mismatch
    raise UnsupportedError("an object can be passed to a method, but not stored from Python")


def _as_instance(type_: Type, classes: Classes, value: Any) -> Instance:
    """The program's own objects pass as they are. Any other is copied by its attributes."""
    if value is None:
        raise Mismatch
    own = getattr(value, "__dict__", {}).get("_instance")  # of a `Module`
    source = own if isinstance(own, Instance) else value
    if isinstance(source, Instance) and classes.get(source.cls.type.name) is source.cls:
        if not script.is_subtype(source.cls.op, source.cls.type, type_):
            raise Mismatch(f"it is a {source.cls.type}")
        return source
    made = Instance(_class_for(type_, classes, source))
    for index, (name, field) in enumerate(made.cls.fields.items()):
        held = source.get(name) if isinstance(source, Instance) else getattr(source, name, MISSING)
        if held is MISSING:
            raise Mismatch(f"it has no attribute {name!r}")
        try:
            made.slots[index] = converter(field.type, classes)(usable(held))
        except Mismatch:
            raise Mismatch(f"its attribute {name!r} is not of type {field.type}") from None
    return made


def _class_for(type_: Type, classes: Classes, source: Any) -> Class:
    """Behind an interface, the name of an object's class says whose methods it gets."""
    is_foreign = isinstance(source, Instance)
    name = source.cls.type.name.rpartition(".")[2] if is_foreign else type(source).__name__
    found = [
        cls
        for cls in classes.values()
        if (type_.kind == "object" and not is_foreign) or _is_called(cls.type, name)
        if script.is_subtype(cls.op, cls.type, type_)
    ]
    if len(found) != 1:
        raise Mismatch(f"it is a {name}")
    if found[0].op.module:  # classes of one name differ in the constants that their code holds
        raise UnsupportedError("a module can be passed only to the model that it is part of")
    return found[0]


_ATOMS: dict[str, Converter] = {
    "tensor": as_tensor,
    "int": _as_int,
    "bool": _as_bool,
    "float": _as_float,
    "complex": lambda value: complex(_expect(value, numbers.Complex)),
    "number": _as_number,
    "str": lambda value: str(_expect(value, str)),
    "device": _as_device,
    "none": lambda value: _expect(value, type(None)),
    "any": _as_any,
}
