"""CPython's and numpy's C interfaces, for generated code. Only what their stable ABIs promise."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from verglas.lowering.llvm.builder import Builder, Index, Value

_HEAD = object.__basicsize__
_FIELDS = {
    "type": (_HEAD - 8, "ptr"),
    "data": (_HEAD, "ptr"),
    "rank": (_HEAD + 8, "i32"),
    "shape": (_HEAD + 16, "ptr"),
    "strides": (_HEAD + 24, "ptr"),
    "dtype": (_HEAD + 40, "ptr"),
    "flags": (_HEAD + 48, "i32"),
}
ALIGNED, WRITEABLE = 0x100, 0x400
_NUMPY_FUNCTIONS = {
    "PyArray_NewFromDescr": 94,
    "PyArray_EquivTypes": 182,
    "PyArray_SetBaseObject": 282,
}
_METH_FASTCALL, TAKES_KEYWORDS = 0x80, 0x2


def field(instance: Value, name: str) -> Value:
    offset, element = _FIELDS[name]
    return instance.at(offset, "i8").load(element)


@cache
def address_of(name: str) -> int | None:
    if name not in _NUMPY_FUNCTIONS:
        return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    table = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    address: int = table[_NUMPY_FUNCTIONS[name]]
    return address


def words(code: Builder, values: Sequence[Index]) -> Value:
    """An array on the stack."""
    array = code.stack(max(len(values), 1))
    for position, value in enumerate(values):
        array.at(position).store(value)
    return array


class _Words(np.ndarray[Any, Any]):
    """What a builtin is bound to: numbers, and then the addresses of objects."""

    referents: Any


class Method(ctypes.Structure):
    """A `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    @staticmethod
    @cache
    def at(address: int, name: str = "kernel", doc: str | None = None, flags: int = 0) -> Method:
        """Never freed: a builtin reads it as it dies, which may be after its owner was cleared."""
        texts = (text.encode(errors="replace") for text in (name, doc or ""))
        method = Method(next(texts), address, _METH_FASTCALL | flags, next(texts))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
        return method

    def bound_to(self, numbers: Sequence[int], objects: Sequence[object]) -> Callable[..., Any]:
        """The builtin function. It keeps the objects alive."""
        owner = np.array([*numbers, *map(id, objects)], np.int64).view(_Words)
        owner.referents = objects
        function: Callable[..., Any] = _new_function(ctypes.addressof(self), owner, None)
        return function


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
