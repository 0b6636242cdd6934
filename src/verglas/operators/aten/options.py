"""The arguments with which torch chooses a new tensor's dtype and memory order."""

from __future__ import annotations

import cmath
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.dtypes import DType, Scalar
from verglas.operators.overload import memory_order
from verglas.operators.primitives import Shape
from verglas.operators.tensor import Operand, Tensor, cast

PLACEMENT = "Layout? layout=None, Device? device=None, bool? pin_memory=None"
OPTIONS = f"ScalarType? dtype=None, {PLACEMENT}"
LONG_OPTIONS = f"ScalarType? dtype=4, {PLACEMENT}"
FORMAT = "MemoryFormat? memory_format=None"
CONTIGUOUS, PRESERVE, CHANNELS_LAST, CHANNELS_LAST_3D = range(4)


def chosen_dtype(default: DType, code: int | None, layout: int | None = None, *_: object) -> DType:
    """The dtype that `OPTIONS` ask for."""
    if layout:
        raise UnsupportedError("sparse and MKLDNN tensors are not supported")
    return default if code is None else dtypes.from_code(code)


def axis_order(x: Tensor, memory_format: int | None) -> Shape | None:
    """The axes of `x` from outermost to innermost in a memory format. None if in order."""
    if memory_format is None or memory_format == PRESERVE:
        return memory_order(x.layout.shape, [x])
    if memory_format == CONTIGUOUS:
        return None
    rank = 4 if memory_format == CHANNELS_LAST else 5
    require(x.ndim == rank, f"required rank {rank} tensor to use a channels_last format")
    return (0, *range(2, rank), 1)


def has_format(x: Tensor, memory_format: int) -> bool:
    if memory_format in (CONTIGUOUS, PRESERVE):
        return x.is_contiguous
    return x.ndim == memory_format + 2 and x.move_axis(1, -1).is_contiguous


def is_channels_last(x: Tensor) -> bool:
    """Whether the strides suggest that format, and not the ordinary one."""
    return x.ndim in (4, 5) and not x.is_contiguous and has_format(x, x.ndim - 2)


def element(value: Operand, dtype: DType) -> Tensor:
    """A value to fill a tensor with, as a 0-d tensor. A number must fit the dtype."""
    if isinstance(value, Tensor):
        require(not value.shape, f"expected a 0-d value, but got {value.ndim} dimensions")
    elif isinstance(value, Scalar) and not _fits(value, dtype):
        raise ProgramError(f"value cannot be converted to type {dtype} without overflow")
    return cast(value, dtype)


def float_limits(dtype: DType) -> np.finfo[Any]:
    """`np.finfo`, for bfloat16 too."""
    limits: Callable[[DType], np.finfo[Any]] = np.finfo
    if dtypes.is_bfloat16(dtype):
        limits = import_module("ml_dtypes").finfo
    return limits(dtype)


def _fits(value: Scalar, dtype: DType) -> bool:
    if dtype == dtypes.BOOL or dtypes.is_complex(dtype):
        return True
    if dtypes.is_floating(dtype):
        inside = not cmath.isfinite(value) or abs(value) <= float(float_limits(dtype).max)
    else:
        limits = np.iinfo(dtype)
        wraps = dtype == dtypes.UINT8 and isinstance(value, int)
        inside = (-limits.max if wraps else limits.min) <= value.real <= limits.max
    return inside and not value.imag
