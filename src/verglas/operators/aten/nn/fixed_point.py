"""How torch resizes uint8 images: with 16-bit weights, and back to bytes after each axis."""

from __future__ import annotations

from collections.abc import Sequence

from verglas.operators import dtypes
from verglas.operators.aten.numerics import maximum, minimum
from verglas.operators.tensor import Tensor, cast, elementwise, iota, where

_MOST_BITS = 22


def precision(largest: Tensor) -> Tensor:
    """The most binary places with which the largest weight of an axis fits an int16."""
    fits = largest * elementwise("shl", 2, iota(_MOST_BITS)) + 0.5 < 2**15
    return cast(fits, dtypes.INT32).reduce("sum")


def scaled(weights: Tensor, bits: Tensor) -> Tensor:
    exact = weights * elementwise("shl", 1, bits)
    return cast(exact + where(exact < 0, -0.5, 0.5), dtypes.INT32)


def to_bytes(sums: Tensor, bits: Tensor) -> Tensor:
    rounded = elementwise("shr", sums + elementwise("shl", 1, bits - 1), bits)
    return cast(minimum(maximum(rounded, 0), 255), dtypes.UINT8)


def merged(taps: Sequence[tuple[Tensor, Tensor]]) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
    """At an edge, the last of the taps that read one position gets all of their weight.

    Also gives the largest weight, for which torch counts the partial sums too.
    """
    (at, total), *rest = taps
    result, largest = [], total
    for following, weight in rest:
        result.append((at, where(following == at, 0, total)))
        at, total = following, where(following == at, total + weight, weight)
        largest = maximum(largest, total)
    return [*result, (at, total)], largest.reduce("max")
