"""Rules for matrix products and sliding windows."""

from __future__ import annotations

import math

from verglas.operators import primitives as p
from verglas.operators.gradients.base import Step, conjugate, rule
from verglas.operators.gradients.movement import unviewed
from verglas.operators.gradients.reduction import product_of_others
from verglas.operators.primitives import Shape
from verglas.operators.primitives.contraction import Sliding
from verglas.operators.primitives.reduction import identity
from verglas.operators.tensor import Tensor, apply, full, iota, pad, where


@rule(p.Matmul)
def matmul(step: Step[p.Matmul], position: int) -> Tensor:
    (a, b), g = step.operands, step.gradient
    if position == 0:
        return g @ conjugate(b).transpose()
    if b.ndim == 2:  # one product, in place of a sum of many
        a, g = (x.reshape((math.prod(x.shape[:-1]), x.shape[-1])) for x in (a, g))
    return conjugate(a).transpose() @ g


def _windows(slide: Sliding, padded: Tensor, positions: Shape, window: Shape) -> p.Reindex:
    """The view `[..., *positions, *window]`."""
    first = padded.ndim - len(window)
    axes = [*range(padded.ndim), *range(first, padded.ndim)]
    moves = zip(axes, (*[1] * first, *slide.stride, *slide.dilation), strict=True)
    steps = [[move if axis == i else 0 for i in range(padded.ndim)] for axis, move in moves]
    return p.Reindex((*padded.shape[:first], *positions, *window), tuple(map(tuple, steps)))


def _unpadded(slide: Sliding, padded: Tensor, x: Tensor) -> Tensor:
    starts = (*[0] * (x.ndim - len(slide.low)), *slide.low)
    return apply(p.Slice(starts, x.shape, (1,) * x.ndim), padded)


@rule(p.Convolution)
def convolution(step: Step[p.Convolution], position: int) -> Tensor:
    (x, weight), g, slide = step.operands, step.gradient, step.primitive
    groups, (filters, depth, *window) = slide.groups, weight.shape
    batch, positions, rank = x.shape[0], g.shape[2:], len(window)
    if position == 1:
        padded, count = pad(x, slide.low, slide.high), math.prod(positions)
        patches = apply(_windows(slide, padded, positions, (*window,)), padded)
        patches = patches.reshape((batch, groups, depth, count, math.prod(window)))
        patches = patches.permute((1, 0, 3, 2, 4))
        rows = g.reshape((batch, groups, filters // groups, count)).permute((1, 2, 0, 3))
        left = rows.reshape((groups, filters // groups, batch * count))
        right = patches.reshape((groups, batch * count, depth * math.prod(window)))
        return (left @ conjugate(right)).reshape(weight.shape)
    # The gradient, spread out by the stride, is correlated with the mirrored filters.
    reach = [(taps - 1) * gap for taps, gap in zip(window, slide.dilation, strict=True)]
    sizes = map(sum, zip(x.shape[2:], slide.low, slide.high, reach, strict=True))
    canvas = full((batch, filters, *sizes), 0, g.dtype)
    spread = apply(p.UpdateSlice((0, 0, *reach), (1, 1, *slide.stride)), canvas, g)
    needed = (batch, filters, *map(sum, zip(x.shape[2:], reach, strict=True)))
    spread = apply(p.Slice((0, 0, *slide.low), needed, (1,) * x.ndim), spread)
    turned = conjugate(weight).reshape((groups, filters // groups, depth, *window)).transpose(1, 2)
    turned = turned.reshape((groups * depth, filters // groups, *window))
    for axis in range(2, x.ndim):
        turned = turned.flip(axis)
    plain = p.Convolution((1,) * rank, slide.dilation, (0,) * rank, (0,) * rank, groups)
    return apply(plain, spread, turned)


@rule(p.WindowReduce)
def window_reduce(step: Step[p.WindowReduce], _: int) -> Tensor:
    (x,), slide, y = step.operands, step.primitive, step.result
    window, kind = slide.window, slide.kind
    padded = pad(x, slide.low, slide.high, identity(kind, x.dtype))
    view = _windows(slide, padded, y.shape[-len(window) :], window)
    shape, axes = (*y.shape, *[1] * len(window)), range(y.ndim, y.ndim + len(window))
    g, taps = step.gradient.reshape(shape), apply(view, padded)
    if kind == "prod":
        g = g * conjugate(product_of_others(taps, axes))
    elif kind != "sum":  # the first of equal elements wins, as in torch's pooling
        count = math.prod(window)
        inside = apply(view, pad(x == x, slide.low, slide.high, False))
        wins = ((taps == y.reshape(shape)) & inside) | (taps != taps)
        order = iota(count).reshape(window)
        g = where(order == where(wins, order, count).reduce("min", axes, keep=True), g, 0)
    return _unpadded(slide, unviewed(view, padded, g.expand(view.shape)), x)
