"""Primitives that rearrange elements without computing new ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from verglas.errors import ProgramError, require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array
from verglas.operators.primitives.base import (
    Primitive,
    Shape,
    Spec,
    Typed,
    broadcast_shapes,
    common_dtype,
    non_negative,
    require_axes,
    require_rank,
)
from verglas.operators.primitives.reduction import COMBINERS
from verglas.operators.symbolic import every, known


@dataclass(frozen=True)
class Iota(Primitive):
    """`size` consecutive int64 numbers from `start`."""

    name = "iota"
    start: int
    size: int

    def infer(self, *operands: Typed) -> Spec:
        require((not operands) & (self.size >= 0), "expected no operands and no negative size")
        return Spec((self.size,), dtypes.INT64)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return lambda: np.arange(self.start, self.start + self.size, dtype=np.int64)


@dataclass(frozen=True)
class Reshape(Primitive):
    """The same elements, in row-major order, under another shape."""

    name = "reshape"
    is_view = True
    shape: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        size = math.prod(x.shape)
        fits = non_negative(self.shape) & (math.prod(self.shape) == size)
        require(fits, f"shape '{list(self.shape)}' is invalid for input of size {size}")
        return Spec(self.shape, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return methodcaller("reshape", self.shape)


@dataclass(frozen=True)
class Permute(Primitive):
    """Result axis `i` is operand axis `axes[i]`."""

    name = "permute"
    is_view = True
    axes: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_rank(len(x.shape), self.axes)
        require_axes(x, *self.axes)
        return Spec(tuple(x.shape[axis] for axis in self.axes), x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return methodcaller("transpose", self.axes)

    def inverse(self) -> Permute:
        return Permute(tuple(self.axes.index(axis) for axis in range(len(self.axes))))


@dataclass(frozen=True)
class Broadcast(Primitive):
    """Repeats along new leading axes and along axes of size 1."""

    name = "broadcast"
    is_view = True
    shape: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        problem = f"cannot expand {list(x.shape)} to {list(self.shape)}"
        require(non_negative(self.shape) & (len(x.shape) <= len(self.shape)), problem)
        sizes = zip(broadcast_shapes(x.shape, self.shape), self.shape, strict=True)
        require(every(found == wanted for found, wanted in sizes), problem)
        return Spec(self.shape, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        # Not `broadcast_to`: its result is read-only, and torch can write to rows of this one.
        def broadcast(x: Array) -> Array:
            return as_strided(x, self.shape, np.broadcast_to(x, self.shape).strides)

        return broadcast


@dataclass(frozen=True)
class Slice(Primitive):
    """Along each axis, `size` elements from `start`, `step` apart. A step may be negative."""

    name = "slice"
    is_view = True
    starts: Shape
    sizes: Shape
    steps: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_rank(len(x.shape), self.starts, self.sizes, self.steps)
        for extent, start, size, step in zip(
            x.shape, self.starts, self.sizes, self.steps, strict=True
        ):
            if known(step == 1):
                inside = (start >= 0) & (start + size <= extent)
            else:
                ends = (start, start + (size - 1) * step)
                # A verifier cannot tell that a quotient is 0, but leaves an inequality open.
                inside = every((end >= 0) & (end < extent) for end in ends) | (size <= 0)
            fits = (step != 0) & (size >= 0) & ((size == 0) | inside)
            require(fits, "the slice reaches outside the tensor")
        return Spec(self.sizes, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return itemgetter(self.index())

    def index(self) -> tuple[Any, ...]:
        ranges = []
        for start, size, step in zip(self.starts, self.sizes, self.steps, strict=True):
            stop = start + size * step
            ranges.append(slice(start, stop if stop >= 0 else None, step) if size else slice(0, 0))
        return (*ranges, ...)


@dataclass(frozen=True)
class Reindex(Primitive):
    """Result axis `i` advances operand axis `a` by `steps[i][a]`: diagonals, sliding windows."""

    name = "reindex"
    is_view = True
    shape: Shape
    steps: tuple[Shape, ...]

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_rank(len(x.shape), *self.steps)
        require(len(self.steps) == len(self.shape), "expected a list of steps per result axis")
        require(non_negative(sum(self.steps, self.shape)), "negative size or step")
        for axis, extent in enumerate(x.shape):
            last = sum((n - 1) * row[axis] for n, row in zip(self.shape, self.steps, strict=True))
            inside = (math.prod(self.shape) == 0) | (last < extent)
            require(inside, "the view reaches outside the tensor")
        return Spec(self.shape, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def reindex(x: Array) -> Array:
            self.infer(x)  # `as_strided` checks nothing, and hand-written IR need not guard
            strides = [sum(map(int.__mul__, row, x.strides)) for row in self.steps]
            return as_strided(x, self.shape, strides)

        return reindex


@dataclass(frozen=True)
class UpdateSlice(Primitive):
    """The first operand with the second in the place of a slice of the second's shape."""

    name = "update_slice"
    starts: Shape
    steps: Shape

    def infer(self, *operands: Typed) -> Spec:
        x, update = operands
        Slice(self.starts, update.shape, self.steps).infer(x)
        return Spec(x.shape, common_dtype(x, update))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        index = Slice(self.starts, operands[1].shape, self.steps).index()

        def update_slice(x: Array, update: Array) -> Array:
            result = np.array(x, order="C")
            result[index] = update
            return result

        return update_slice


@dataclass(frozen=True)
class Pad(Primitive):
    """Surrounds the first operand with the second, which is 0-d."""

    name = "pad"
    low: Shape
    high: Shape

    def infer(self, *operands: Typed) -> Spec:
        x, fill = operands
        require_rank(len(x.shape), self.low, self.high)
        require((not fill.shape) & non_negative(self.low + self.high), "invalid padding")
        shape = tuple(map(sum, zip(x.shape, self.low, self.high, strict=True)))
        return Spec(shape, common_dtype(x, fill))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        shape, dtype = self.infer(*operands)
        index = Slice(self.low, operands[0].shape, (1,) * len(shape)).index()

        def pad(x: Array, fill: Array) -> Array:
            result = np.empty(shape, dtype)
            result[...] = fill
            result[index] = x
            return result

        return pad


@dataclass(frozen=True)
class Concat(Primitive):
    """Joins operands along an axis."""

    name = "concat"
    axis: int

    def infer(self, *operands: Typed) -> Spec:
        axis, (first, *_) = self.axis, operands
        for x in operands:
            require_axes(x, axis)
            if (x.shape[:axis], x.shape[axis + 1 :]) != (
                first.shape[:axis],
                first.shape[axis + 1 :],
            ):
                raise ProgramError(
                    f"sizes of tensors must match except in dimension {axis}, "
                    f"but got {list(first.shape)} and {list(x.shape)}"
                )
        size = sum(x.shape[axis] for x in operands)
        return Spec((*first.shape[:axis], size, *first.shape[axis + 1 :]), common_dtype(*operands))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return lambda *parts: np.concatenate(parts, self.axis)


def _indexed_shape(x: Typed, indices: list[Typed]) -> Shape:
    require(0 < len(indices) <= len(x.shape), "expected at most one index per axis")
    require(all(index.dtype == dtypes.INT64 for index in indices), "indices must be int64")
    return broadcast_shapes(*(index.shape for index in indices)) + x.shape[len(indices) :]


def _in_bounds(x: Array, indices: tuple[Array, ...]) -> tuple[Array, ...]:
    if not all(index.size for index in indices):
        return np.broadcast_arrays(*indices)  # or numpy would check a 0-d one, which is not used
    for index, size in zip(indices, x.shape, strict=False):
        if np.maximum.reduce(index.view(np.uint64), None) >= size:  # as a negative one is, too
            extreme = index.min() if index.min() < 0 else index.max()
            raise ProgramError(f"index {extreme} is out of bounds for size {size}")
    return indices


@dataclass(frozen=True)
class Gather(Primitive):
    """`x[i, j, ...]` for index tensors that broadcast. An index outside `[0, size)` raises."""

    name = "gather"

    def infer(self, *operands: Typed) -> Spec:
        x, *indices = operands
        return Spec(_indexed_shape(x, indices), x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def gather(x: Array, *indices: Array) -> Any:
            return x[_in_bounds(x, indices)]

        return gather


@dataclass(frozen=True)
class Scatter(Primitive):
    """`x` with `updates` combined into `x[i, j, ...]`, one by one in row-major order."""

    name = "scatter"
    combine: str
    """`set`, or the kind of a reduction."""

    def infer(self, *operands: Typed) -> Spec:
        x, updates, *indices = operands
        require(self.combine in ("set", *COMBINERS), f"unknown combiner {self.combine!r}")
        require(updates.shape == _indexed_shape(x, indices), "updates and indices differ in shape")
        return Spec(x.shape, common_dtype(x, updates))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def scatter(x: Array, updates: Array, *indices: Array) -> Array:
            return self.write(np.array(x, order="C"), updates, *indices)

        return scatter

    def write(self, x: Array, updates: Array, *indices: Array) -> Array:
        indices = _in_bounds(x, indices)
        if self.combine == "set":
            x[indices] = np.asarray(updates, order="C")
        else:
            COMBINERS[self.combine].at(x, indices, updates)
        return x
