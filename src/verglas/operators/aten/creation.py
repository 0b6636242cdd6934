"""Operators that make a tensor from sizes and numbers. Uninitialized memory is zeros."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import as_size
from verglas.operators.aten.options import (
    FORMAT,
    OPTIONS,
    axis_order,
    chosen_dtype,
    element,
)
from verglas.operators.aten.views import as_strided
from verglas.operators.dtypes import DType, Scalar
from verglas.operators.symbolic import greatest, known
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, iota, result_type, where

_FILL = ("fill_value",)


def _filled(value: Operand, shape: Sequence[int], *options: Any) -> Tensor:
    return element(value, chosen_dtype(dtypes.FLOAT32, *options)).expand(shape)


operator(f"zeros(int[] size, *, {OPTIONS}) -> Tensor")(partial(_filled, 0))
operator(f"ones(int[] size, *, {OPTIONS}) -> Tensor")(partial(_filled, 1))


@operator(f"empty(int[] size, *, {OPTIONS}, {FORMAT}) -> Tensor", lays_out=True)
def empty(shape: list[int], *options: Any) -> Tensor:
    x = _filled(0, shape, *options)
    return x.owned(axis_order(x, options[-1] or 0))


@operator(
    f"empty_permuted(int[] size, int[] physical_layout, *, {OPTIONS}) -> Tensor", lays_out=True
)
def empty_permuted(shape: list[int], order: list[int], *options: Any) -> Tensor:
    return _filled(0, shape, *options).owned(tuple(order))


@operator(f"empty_strided(int[] size, int[] stride, *, {OPTIONS}) -> Tensor", lays_out=True)
def empty_strided(shape: list[int], strides: list[int], *options: Any) -> Tensor:
    extent = 1 + sum(greatest(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
    return as_strided(_filled(0, [extent], *options).owned(), shape, strides, None)


@operator(
    f"new_empty_strided(Tensor self, int[] size, int[] stride, *, {OPTIONS}) -> Tensor",
    lays_out=True,
)
def new_empty_strided(x: Tensor, shape: list[int], strides: list[int], *options: Any) -> Tensor:
    return empty_strided(shape, strides, dtypes.CODES[chosen_dtype(x.dtype, *options)])


@operator(f"full(int[] size, Scalar fill_value, *, {OPTIONS}) -> Tensor", operands=_FILL)
def full(shape: list[int], value: Operand, *options: Any) -> Tensor:
    return element(value, chosen_dtype(result_type(value), *options)).expand(shape)


@operator(f"scalar_tensor(Scalar s, *, {OPTIONS}) -> Tensor", operands=("s",))
def scalar_tensor(value: Operand, *options: Any) -> Tensor:
    return _filled(value, (), *options)


@operator(
    f"new_full(Tensor self, int[] size, Scalar fill_value, *, {OPTIONS}) -> Tensor", operands=_FILL
)
def new_full(x: Tensor, shape: Sequence[int], value: Operand, *options: Any) -> Tensor:
    return element(value, chosen_dtype(x.dtype, *options)).expand(shape)


@operator(
    f"full_like(Tensor self, Scalar fill_value, *, {OPTIONS}, {FORMAT}) -> Tensor",
    lays_out=True,
    operands=_FILL,
)
def full_like(x: Tensor, value: Operand, *options: Any) -> Tensor:
    return new_full(x, x.shape, value, *options).owned(axis_order(x, options[-1]))


for _name, _value in (("zeros", 0), ("empty", 0), ("ones", 1)):
    operator(f"new_{_name}(Tensor self, int[] size, *, {OPTIONS}) -> Tensor")(
        lambda x, shape, *options, value=_value: new_full(x, shape, value, *options)
    )
    operator(f"{_name}_like(Tensor self, *, {OPTIONS}, {FORMAT}) -> Tensor", lays_out=True)(
        lambda x, *options, value=_value: full_like(x, value, *options)
    )


@operator(f"eye(int n, int m, *, {OPTIONS}) -> Tensor")
def eye(rows: int, columns: int, *options: Any) -> Tensor:
    return cast(iota(rows, 0, 2) == iota(columns, 1, 2), chosen_dtype(dtypes.FLOAT32, *options))


@operator(f"eye(int n, *, {OPTIONS}) -> Tensor")
def square_eye(size: int, *options: Any) -> Tensor:
    return eye(size, size, *options)


def _progression(start: Any, step: Any, count: int, dtype: DType) -> Tensor:
    wide = dtypes.INT64 if dtypes.is_integral(dtype) else dtypes.FLOAT64
    return cast(cast(iota(count), wide) * cast(step, wide) + cast(start, wide), dtype)


def _require_direction(start: Any, end: Any, step: Any) -> None:
    require(step != 0, "step must be nonzero")
    require(end >= start if step > 0 else end <= start, "the bounds disagree with the step's sign")


def _is_whole_float(number: object) -> bool:
    return isinstance(number, float) and number.is_integer() and abs(number) < 2**52


@operator(f"arange(Scalar end, *, {OPTIONS}) -> Tensor")
def arange_to(end: Scalar, *options: Any) -> Tensor:
    return arange(0, end, 1, *options)


@operator(f"arange(Scalar start, Scalar end, Scalar step=1, *, {OPTIONS}) -> Tensor")
def arange(start: Any, end: Any, step: Any, *options: Any) -> Tensor:
    whole = not any(isinstance(number, float) for number in (start, end, step))
    dtype = chosen_dtype(dtypes.INT64 if whole else dtypes.FLOAT32, *options)
    require(dtypes.category(dtype) in (1, 2), f"arange is not implemented for {dtype}")
    # Whole floats count as ints do, which leaves a size among them symbolic.
    start, end, step = (int(x) if _is_whole_float(x) else x for x in (start, end, step))
    if not any(isinstance(number, float) for number in (start, end, step)):
        _require_direction(start, end, step)
        return _progression(start, step, -((start - end) // step), dtype)
    first, last, stride = (cast(number, dtypes.FLOAT64) for number in (start, end, step))
    count = elementwise("ceil", (last - first) / stride)
    fits = (count >= 0) & (count < math.inf) & ((last - first) * stride >= 0)
    require(fits.item(), "the step must be nonzero, and lead from one finite bound to the other")
    if dtype == dtypes.INT64:
        return arange(
            *(int(x) if isinstance(x, float) else x for x in (start, end, step)), *options
        )
    return _progression(start, step, as_size(count), dtype)


@operator(f"range(Scalar start, Scalar end, Scalar step=1, *, {OPTIONS}) -> Tensor")
def inclusive_range(start: Any, end: Any, step: Any, *options: Any) -> Tensor:
    dtype = chosen_dtype(dtypes.FLOAT32, *options)
    if dtypes.is_integral(dtype):
        start, end, step = int(start), int(end), int(step)
    _require_direction(start, end, step)
    return _progression(start, step, int((end - start) / step + 1), dtype)


@operator("_dim_arange(Tensor like, int dim) -> Tensor")
def dim_arange(x: Tensor, dim: int) -> Tensor:
    return iota(x.shape[x.axis(dim)])


def _spaced(name: str, extra: str = "") -> list[str]:
    ends = ("Scalar", "Tensor")
    rest = f"int steps{extra}, *, {OPTIONS}) -> Tensor"
    return [f"{name}({a} start, {b} end, {rest}" for a in ends for b in ends]


def _spaced_dtype(start: Operand, end: Operand, *options: Any) -> DType:
    natural = dtypes.COMPLEX64 if dtypes.is_complex(result_type(start, end)) else dtypes.FLOAT32
    dtype = chosen_dtype(natural, *options)
    require(dtypes.is_complex(dtype) or natural == dtypes.FLOAT32, "the dtype must be complex")
    return dtype


def _interpolate(start: Operand, end: Operand, steps: int, dtype: DType) -> Tensor:
    """Each half counts from its own end, so that both ends are exact."""
    require(steps >= 0, "number of steps must be non-negative")
    wide = dtypes.promote_types(dtype, dtypes.FLOAT64)
    first, last = cast(start, wide), cast(end, wide)
    require(not first.shape and not last.shape, "start and end must be 0-dimensional")
    if known(steps <= 1):
        return first.expand([steps])
    step, i = (last - first) / greatest(steps - 1, 1), iota(steps)
    return where(i < greatest(steps // 2, 1), first + step * i, last - step * (steps - 1 - i))


@operator(*_spaced("linspace"))
def linspace(start: Operand, end: Operand, steps: int, *options: Any) -> Tensor:
    dtype = _spaced_dtype(start, end, *options)
    return cast(_interpolate(cast(start, dtype), cast(end, dtype), steps, dtype), dtype)


@operator(*_spaced("logspace", ", float base=10."))
def logspace(start: Operand, end: Operand, steps: int, base: float, *options: Any) -> Tensor:
    dtype = _spaced_dtype(start, end, *options)
    if steps != 1:
        start, end = cast(start, dtype), cast(end, dtype)
    return cast(elementwise("pow", base, _interpolate(start, end, steps, dtype)), dtype)


def _register_window(name: str, shape: Any, **defaults: float) -> None:
    """`shape` maps a length, the steps in a period and the window's own parameters to values."""
    parameters = ["int window_length", "bool periodic", *(f"float {key}" for key in defaults)]
    prefixes = (", ".join(parameters[: i + 1]) for i in range(len(parameters)))

    @operator(*(f"{name}_window({prefix}, *, {OPTIONS}) -> Tensor" for prefix in prefixes))
    def window(length: int, *arguments: Any) -> Tensor:
        given, dtype = arguments[:-4], chosen_dtype(dtypes.FLOAT32, *arguments[-4:])
        require((length >= 0) & dtypes.is_floating(dtype), "expected a length and a float dtype")
        settings = [True, *defaults.values()]
        settings[: len(given)] = given
        periodic, *rest = settings
        values = shape(length, greatest(length - 1 + periodic, 1), *rest)
        return cast(where(cast(length, dtypes.INT64) == 1, 1.0, values), dtype)


def _cosine_sum(length: int, period: int, *weights: float) -> Any:
    angles = cast(iota(length), dtypes.FLOAT64) / period * (2 * math.pi)
    return sum(elementwise("cos", angles * k) * (w * (-1) ** k) for k, w in enumerate(weights))


def _triangle(length: int, period: int) -> Tensor:
    return 1 - abs(cast(iota(length), dtypes.FLOAT64) / period * 2 - 1)


def _kaiser(length: int, period: int, beta: float) -> Tensor:
    at = np.arange(int(length)) / int(period)
    return Tensor(np.i0(beta * np.sqrt(1 - (2 * at - 1) ** 2)) / np.i0(beta))


_register_window("hann", lambda length, period: _cosine_sum(length, period, 0.5, 0.5))
_register_window("hamming", _cosine_sum, alpha=0.54, beta=0.46)
_register_window("blackman", lambda length, period: _cosine_sum(length, period, 0.42, 0.5, 0.08))
_register_window("bartlett", _triangle)
_register_window("kaiser", _kaiser, beta=12.0)
