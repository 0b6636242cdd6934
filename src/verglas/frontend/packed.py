"""Dynamically quantized weights, which torch keeps in C++ objects and we keep in tuples.

A linear layer is `(weight, scales, bias)`. The weight holds the integers less their zero points,
as floats. One direction of a recurrent layer is two linear layers and the levels of their inputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.errors import FormatError, UnsupportedError
from verglas.frontend import pickles
from verglas.operators import dtypes, types
from verglas.operators.dtypes import Array

CUSTOM_PREFIX = "__torch__.torch.classes."

_LINEAR = f"{CUSTOM_PREFIX}quantized.LinearPackedParamsBase"
_CELL = f"{CUSTOM_PREFIX}rnn.CellParamsBase"
_LINEAR_TYPE = types.tuple_of(types.TENSOR, types.TENSOR, types.optional(types.TENSOR))
PACKED_TYPES = {_LINEAR: _LINEAR_TYPE, _CELL: types.tuple_of(_LINEAR_TYPE, _LINEAR_TYPE, types.INT)}

Reader = Callable[[pickles.Tensor], Array]


def as_tuple(instance: pickles.Instance, read: Reader, path: str) -> tuple[Any, ...]:
    """An object of a C++ class, with arrays and unpickled values as its items."""
    if instance.class_name not in PACKED_TYPES:
        name = instance.class_name.removeprefix(CUSTOM_PREFIX)
        what = "static quantization" if name.startswith("quantized.Conv") else "a custom C++ class"
        raise UnsupportedError(f"{what} ({name})")
    match instance.state:
        case (pickles.Quantized() as weight, bias) if instance.class_name == _LINEAR:
            return *_centered(weight, read, path), bias
        case (pickles.Tensor() as halves, bias) if instance.class_name == _LINEAR:
            return np.ascontiguousarray(read(halves)), np.ones(1, dtypes.FLOAT32), bias
        case ("quantized_fp16", _, _, _, [from_input, from_hidden]):
            return from_input, from_hidden, 0
        case ("quantized_dynamic", _, _, [*flags], [from_input, from_hidden]):
            return from_input, from_hidden, 128 if flags and flags[0] else 256
    raise UnsupportedError("this layout of quantized weights")


def _centered(weight: pickles.Quantized, read: Reader, path: str) -> tuple[Array, Array]:
    integers = read(weight.integers)

    def by_row(given: Any) -> Array:
        if isinstance(given, pickles.Tensor | int | float) and integers.ndim == 2:
            array = read(given) if isinstance(given, pickles.Tensor) else np.array([given])
            if array.shape in ((1,), integers.shape[:1]) and weight.axis == 0:
                return array.astype(dtypes.FLOAT32)
        raise FormatError(f"the scales or zero points of {path!r} do not fit its weight")

    offsets = by_row(weight.zero_points)[:, None]
    return integers.astype(dtypes.FLOAT32, order="C") - offsets, by_row(weight.scales)
