"""The arguments with which torch chooses a new tensor's dtype and memory order."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import DType, Scalar
from verglas.operators.layout import channels_last, preserved_order
from verglas.operators.primitives import Shape
from verglas.operators.tensor import Operand, Tensor, apply, cast, result_type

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
        return preserved_order(x)
    if memory_format == CONTIGUOUS:
        return None
    rank = 4 if memory_format == CHANNELS_LAST else 5
    require(x.ndim == rank, f"required rank {rank} tensor to use a channels_last format")
    return channels_last(rank)


def has_format(x: Tensor, memory_format: int) -> bool:
    if memory_format in (CONTIGUOUS, PRESERVE):
        return x.is_contiguous
    if x.ndim != memory_format + 2:
        return False
    if not x.layout.size:  # torch goes by its strides, which numpy does not keep
        raise UnsupportedError("whether a tensor without elements is channels-last is unknown")
    return x.move_axis(1, -1).is_contiguous


OVERFLOW = "value cannot be converted to type {} without overflow"


def element(value: Operand, dtype: DType) -> Tensor:
    """A value to fill a tensor with, as a 0-d tensor. A number must fit the dtype."""
    if isinstance(value, Tensor):
        require(not value.shape, f"expected a 0-d value, but got {value.ndim} dimensions")
    if isinstance(value, Scalar):
        if not _fits(value, dtype):
            raise ProgramError(OVERFLOW.format(dtype))
    elif (not isinstance(value, Tensor) or value.weak is not None) and _may_overflow(value, dtype):
        # A number that is known only when the kernel runs.
        number = cast(value, dtypes.FLOAT64)
        low, high = _range(dtype, dtypes.is_integral(result_type(value)))
        fits = (number >= low) & (number <= high)
        if dtypes.is_floating(dtype):
            fits |= ~(abs(number) < math.inf)
        return apply(p.Check(OVERFLOW.format(dtype)), cast(value, dtype), fits)
    return cast(value, dtype)


def _may_overflow(value: Operand, dtype: DType) -> bool:
    if dtype == dtypes.BOOL or dtypes.is_complex(dtype) or dtype == dtypes.FLOAT64:
        return False
    return not (dtypes.is_integral(result_type(value)) and dtype in (dtypes.INT64, dtypes.FLOAT32))


def _range(dtype: DType, is_int: bool) -> tuple[float, float]:
    """The numbers that convert to a real dtype. A negative int may wrap into an unsigned one."""
    if dtypes.is_floating(dtype):
        return -float(float_limits(dtype).max), float(float_limits(dtype).max)
    limits = np.iinfo(dtype)
    return -limits.max if is_int and dtype.kind == "u" else limits.min, limits.max


def float_limits(dtype: DType) -> np.finfo[Any]:
    """`np.finfo`, for bfloat16 too."""
    limits: Callable[[DType], np.finfo[Any]] = np.finfo
    if dtypes.is_bfloat16(dtype):
        limits = import_module("ml_dtypes").finfo
    return limits(dtype)


def _fits(value: Scalar, dtype: DType) -> bool:
    if dtype == dtypes.BOOL or dtypes.is_complex(dtype):
        return True
    low, high = _range(dtype, isinstance(value, int))
    is_special = dtypes.is_floating(dtype) and not cmath.isfinite(value)
    return (is_special or low <= value.real <= high) and not value.imag
