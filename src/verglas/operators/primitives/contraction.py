"""Matrix products, and primitives that slide a window over trailing axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from verglas.errors import ProgramError, require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType, Scalar
from verglas.operators.primitives.base import (
    Primitive,
    Shape,
    Spec,
    Typed,
    broadcast_shapes,
    common_dtype,
    non_negative,
    require_rank,
)
from verglas.operators.primitives.movement import Pad
from verglas.operators.primitives.reduction import COMBINERS, identity, require_kind
from verglas.operators.symbolic import every

_CACHED_ELEMENTS = 1 << 16
_EXACT_TERMS = 512
"""Float32 holds every sum of this many products of two bytes exactly."""


def is_narrow(left: Typed, right: Typed) -> bool:
    """Whether these are the factors of an int8 product, which is summed in int32."""
    return (left.dtype, right.dtype) == (dtypes.UINT8, dtypes.INT8)


def product_dtype(left: Typed, right: Typed) -> DType:
    return dtypes.INT32 if is_narrow(left, right) else common_dtype(left, right)


def _narrow_matmul(a: Array, b: Array) -> Array:
    """In runs of terms that are short enough for BLAS, which has no integers."""

    def run(first: int) -> Any:
        terms = slice(first, first + _EXACT_TERMS)
        left, right = a[..., terms].astype(np.float32), b[..., terms, :].astype(np.float32)
        return np.matmul(left, right).astype(np.int32)

    total: Array = run(0)
    for first in range(_EXACT_TERMS, a.shape[-1], _EXACT_TERMS):
        total += run(first)
    return total


def _matmul(left: Typed, right: Typed) -> Callable[[Array, Array], Any]:
    if is_narrow(left, right):
        return _narrow_matmul
    dtype = left.dtype
    if dtype in dtypes.HALVES:
        return lambda a, b: np.matmul(a.astype(np.float32), b.astype(np.float32)).astype(dtype)
    return np.matmul


@dataclass(frozen=True)
class Matmul(Primitive):
    """`[..., m, k] @ [..., k, n]`. The leading axes broadcast. uint8 by int8 gives int32."""

    name = "matmul"

    def infer(self, *operands: Typed) -> Spec:
        a, b = operands
        if min(len(a.shape), len(b.shape)) < 2 or a.shape[-1] != b.shape[-2]:
            raise ProgramError(f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return Spec((*batch, a.shape[-2], b.shape[-1]), product_dtype(a, b))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return _matmul(*operands)


@dataclass(frozen=True)
class Sliding(Primitive):
    """Each list has a value for each of the trailing axes that the window moves along."""

    stride: Shape
    dilation: Shape
    low: Shape
    high: Shape

    def positions(self, x: Typed, window: Shape) -> Shape:
        rank = len(window)
        require(0 < rank <= len(x.shape), "the window has more axes than the input")
        require_rank(rank, self.stride, self.dilation, self.low, self.high)
        positive = every(n > 0 for n in window + self.stride + self.dilation)
        require(positive, "kernel size, stride and dilation must be positive")
        require(non_negative(self.low + self.high), "negative padding is not supported")
        padded = map(sum, zip(x.shape[-rank:], self.low, self.high, strict=True))
        counts = tuple(
            (size - (taps - 1) * dilation - 1) // stride + 1
            for size, taps, dilation, stride in zip(
                padded, window, self.dilation, self.stride, strict=True
            )
        )
        require(every(n > 0 for n in counts), "the kernel is larger than the padded input")
        return counts

    def windows(self, x: Typed, window: Shape, fill: Scalar) -> Callable[[Array], Array]:
        """A function that views its argument as `[..., *window, *positions]`."""
        rank, filler = len(window), np.array(fill, x.dtype)
        leading = (0,) * (len(x.shape) - rank)
        pad_primitive = Pad(leading + self.low, leading + self.high)
        pad = pad_primitive.evaluator(x, filler)
        shape = x.shape[:-rank] + window + self.positions(x, window)

        padded = pad_primitive.infer(x, filler).shape
        steps = [math.prod(padded[axis + 1 :]) * x.dtype.itemsize for axis in range(len(padded))]
        moves = map(int.__mul__, steps[-rank:] * 2, self.dilation + self.stride)
        strides, is_padded = (*steps[:-rank], *moves), any(self.low + self.high)

        def view(values: Array) -> Array:
            dense = pad(values, filler) if is_padded else np.ascontiguousarray(values)
            return (
                np.ndarray(shape, x.dtype, dense, 0, strides)
                if dense.size
                else np.empty(shape, x.dtype)
            )

        return view


@dataclass(frozen=True)
class Convolution(Sliding):
    """Correlates `[batch, channels, ...]`, padded with zeros, with `[out, in per group, ...]`.

    A uint8 input and an int8 weight give int32.
    """

    name = "convolution"
    groups: int

    def infer(self, *operands: Typed) -> Spec:
        x, weight = operands
        fits = len(x.shape) == len(weight.shape) > 2 and self.groups > 0
        fits = fits and x.shape[1] == weight.shape[1] * self.groups
        if not (fits and weight.shape[0] % self.groups < 1):
            raise ProgramError(
                f"an input of shape {list(x.shape)} does not fit a weight of shape "
                f"{list(weight.shape)} in {self.groups} groups"
            )
        positions = self.positions(x, weight.shape[2:])
        return Spec((x.shape[0], weight.shape[0], *positions), product_dtype(x, weight))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        x, weight = operands
        shape, dtype = self.infer(x, weight)
        windows, matmul = self.windows(x, weight.shape[2:], 0), _matmul(x, weight)
        depth = math.prod(weight.shape[1:])
        rows = (self.groups, shape[1] // self.groups, depth)
        columns = (shape[0], self.groups, depth, math.prod(shape[2:]))

        def convolution(x: Array, weight: Array) -> Any:
            patches = np.ascontiguousarray(windows(x)).reshape(columns)
            return matmul(weight.reshape(rows), patches).reshape(shape)

        def depthwise(x: Array, weight: Array) -> Any:
            # Each tap is one long run, across row ends too, which is far quicker to copy.
            view, rank = windows(x), len(shape) - 2
            steps, width = view.strides[-rank:], x.itemsize
            run = sum((n - 1) * step for n, step in zip(shape[2:], steps, strict=True)) // width + 1
            taps = as_strided(view, (*view.shape[:-rank], run), (*view.strides[:-rank], width))
            kernels = weight.reshape(rows)
            result = np.empty((*shape[:2], 1, run), dtype)
            chunk = max(1, _CACHED_ELEMENTS // (shape[0] * depth * run))
            for part in (slice(first, first + chunk) for first in range(0, shape[1], chunk)):
                patches = np.ascontiguousarray(taps[:, part]).reshape(shape[0], -1, depth, run)
                result[:, part] = matmul(kernels[part], patches)
            moves = (step // width * dtype.itemsize for step in steps)
            return as_strided(result, shape, (*result.strides[:2], *moves)).copy()

        is_depthwise = weight.shape[:2] == (self.groups, 1) and set(self.stride) == {1}
        is_large = math.prod(columns) > _CACHED_ELEMENTS
        return depthwise if is_depthwise and is_large else convolution


@dataclass(frozen=True)
class WindowReduce(Sliding):
    """The sum, prod, max or min of each window. Padding does not count."""

    name = "window_reduce"
    kind: str
    window: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_kind(self.kind, x)
        positions = self.positions(x, self.window)
        return Spec(x.shape[: -len(self.window)] + positions, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        (x,) = operands
        windows = self.windows(x, self.window, identity(self.kind, x.dtype))
        combine, rest = COMBINERS[self.kind], (slice(None),) * len(self.window)
        first, *others = ((..., *tap, *rest) for tap in np.ndindex(self.window))

        def window_reduce(x: Array) -> Array:
            # Tap by tap: numpy reduces short strided axes many times more slowly.
            taps = windows(x)
            result = taps[first].copy()
            for tap in others:
                combine(result, taps[tap], out=result)
            return result

        return window_reduce
