"""Rules for the primitives that combine the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.gradients.base import Step, conjugate, rule, zeros_like
from verglas.operators.tensor import Tensor, along_axis, apply, cast, iota, pad, where


@rule(p.Reduce)
def reduce(step: Step[p.Reduce], _: int) -> Tensor:
    (x,), kind, axes = step.operands, step.primitive.kind, step.primitive.axes
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    g = step.gradient.reshape(kept)
    if kind == "sum" or not axes:
        return g
    if kind == "prod":
        # torch divides unless it has a zero anywhere, which decides what an infinity gets.
        quotient = step.result.reshape(kept) / where(x == 0, 1, x)
        return g * conjugate(where((x == 0).reduce("max"), product_of_others(x, axes), quotient))
    wins = cast(x == step.result.reshape(kept), x.dtype)
    return g / wins.reduce("sum", axes, keep=True) * wins  # ties share it evenly


def product_of_others(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Of each element along the axes. It does not divide, so zeros need no care."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    turn, last = p.Permute((*others, *axes)), len(others)
    turned, length = apply(turn, x), math.prod(x.shape[axis] for axis in axes)
    rows = turned.reshape((*turned.shape[:last], length))

    def before(values: Tensor) -> Tensor:
        return apply(p.Scan("prod", last), pad(values, [1], [0], 1)).narrow(last, 0, length)

    products = before(rows) * before(rows.flip(last)).flip(last)
    return apply(turn.inverse(), products.reshape(turned.shape))


@rule(p.Scan)
def scan(step: Step[p.Scan], _: int) -> Tensor:
    (x,), g, kind, axis = step.operands, step.gradient, step.primitive.kind, step.primitive.axis

    def from_here_on(values: Tensor) -> Tensor:
        return apply(p.Scan("sum", axis), values.flip(axis)).flip(axis)

    if kind == "sum":
        return from_here_on(g)
    if kind != "prod":
        here = where((x == step.result) | (x != x), iota(x.shape[axis], axis, x.ndim), 0)
        latest = apply(p.Scan("max", axis), here)
        return apply(p.Scatter("sum"), zeros_like(x), g, *along_axis(latest, axis))
    is_zero = x == 0
    found = from_here_on(g * conjugate(step.result)) / conjugate(where(is_zero, 1, x))
    zeros = apply(p.Scan("sum", axis), cast(is_zero, dtypes.INT64))
    for number in (1, 2):  # the second zero counts only in a second derivative
        chosen = is_zero & (zeros == number)
        without = apply(step.primitive, where(chosen, 1, x))
        found = where(chosen, from_here_on(g * conjugate(without)), found)
    return found
