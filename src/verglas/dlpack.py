"""Views another library's tensor as an array, through DLPack."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from verglas.operators import dtypes
from verglas.operators.dtypes import Array

_UNSIGNED, _BFLOAT = 1, 4
_POINTER_BYTES = ctypes.sizeof(ctypes.c_void_p)
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * _POINTER_BYTES}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorStart(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Relabelled:
    """Offers bfloat16, which numpy refuses, as uint16. The description is the consumer's own."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.is_bfloat16 = tensor, False

    def __dlpack__(self, **options: Any) -> object:
        capsule = self.tensor.__dlpack__(**options)
        name = _capsule_name(capsule)
        if name in _TENSOR_OFFSETS:
            start = _TensorStart.from_address(
                _capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name]
            )
            if (start.code, start.bits) == (_BFLOAT, 16):
                start.code, self.is_bfloat16 = _UNSIGNED, True
        return capsule


_VIEWS: dict[int, tuple[weakref.ref[Any], weakref.ref[Array]]] = {}
"""By the id of a tensor, for as long as its view lives."""


def view(tensor: Any) -> Array:
    """One tensor gives one array, since a model can ask with `is`, or keep it as a key."""
    array, key = _new_view(tensor), id(tensor)
    if (known := _VIEWS.get(key)) and known[0]() is tensor and (earlier := known[1]()) is not None:
        if earlier.__array_interface__ == array.__array_interface__:
            return earlier
    if type(tensor).__weakrefoffset__:
        _VIEWS[key] = weakref.ref(tensor), weakref.ref(array, lambda _: _VIEWS.pop(key, None))
    return array


def _new_view(tensor: Any) -> Array:
    # torch puts a negation off, as in `z.conj().imag`, and exports the memory without it.
    if hasattr(tensor, "is_neg") and tensor.is_neg():
        raise BufferError("its negation is pending; pass tensor.resolve_neg()")
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError):
        relabelled = _Relabelled(tensor)
        array = np.from_dlpack(relabelled)  # type: ignore[arg-type]
        return array.view(dtypes.bfloat16()) if relabelled.is_bfloat16 else array
