"""Primitives that combine the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType, Scalar
from verglas.operators.primitives.base import Primitive, Shape, Spec, Typed, require_axes

COMBINERS: dict[str, Any] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def identity(kind: str, dtype: DType) -> Scalar:
    """What a reduction of no elements gives."""
    least, greatest = dtypes.extremes(dtype)
    return {"sum": 0, "prod": 1, "max": least, "min": greatest}[kind]


def require_kind(kind: str, x: Typed) -> None:
    require(kind in COMBINERS, f"unknown reduction {kind!r}")
    if kind in ("max", "min"):
        _require_ordered(x)


def _require_ordered(x: Typed) -> None:
    require(not dtypes.is_complex(x.dtype), "complex numbers have no order")


@dataclass(frozen=True)
class Reduce(Primitive):
    """The sum, prod, max or min over axes, which are dropped. NaN wins a max or min."""

    name = "reduce"
    kind: str
    axes: Shape

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_kind(self.kind, x)
        require_axes(x, *self.axes)
        return Spec(tuple(n for axis, n in enumerate(x.shape) if axis not in self.axes), x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        (x,) = operands
        reduce = partial(
            COMBINERS[self.kind].reduce, axis=self.axes, initial=identity(self.kind, x.dtype)
        )
        terms = math.prod(x.shape[axis] for axis in self.axes)
        if self.kind == "sum" and dtypes.is_floating(x.dtype) and terms > 1024:
            # numpy adds strided elements one at a time, which drifts over a long axis.
            return lambda values: reduce(values, dtype=dtypes.FLOAT64).astype(values.dtype)
        if self.axes == (len(x.shape) - 1,) and terms <= 32 and math.prod(x.shape) > 128 * terms:
            # numpy pays for each row of a short last axis, and not when that axis comes first.
            return lambda values: reduce(np.moveaxis(values, -1, 0).copy(), axis=0, dtype=x.dtype)
        return partial(reduce, dtype=x.dtype)


@dataclass(frozen=True)
class Scan(Primitive):
    """The running sum, prod, max or min along an axis, each element included."""

    name = "scan"
    kind: str
    axis: int

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require_kind(self.kind, x)
        require_axes(x, self.axis)
        return Spec(x.shape, x.dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return partial(COMBINERS[self.kind].accumulate, axis=self.axis, dtype=operands[0].dtype)


@dataclass(frozen=True)
class Argsort(Primitive):
    """The indices that sort an axis in ascending order. It is stable, and NaN comes last."""

    name = "argsort"
    axis: int

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        _require_ordered(x)
        require_axes(x, self.axis)
        return Spec(x.shape, dtypes.INT64)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return partial(np.argsort, axis=self.axis, kind="stable")
