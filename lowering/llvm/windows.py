"""Schedules convolutions and pooling, as reductions over a view of a padded input."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from verglas.lowering.llvm import winograd
from verglas.lowering.llvm.fields import Field, Sizes, apply
from verglas.lowering.llvm.products import contract, is_few
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import primitives as p
from verglas.operators.primitives.contraction import Sliding
from verglas.operators.primitives.reduction import identity
from verglas.operators.sizes import is_static


def _windows(
    schedule: Schedule,
    op: Sliding,
    x: Field,
    window: Sizes,
    shape: Sizes,
    fill: Field,
    order: list[int] | None,
) -> Field:
    """`x` as `[..., *positions, *window]`. A copy, if one is needed, has the given axis order."""
    first = x.rank - len(window)
    if any(n != 0 for n in op.low + op.high):
        x = schedule.pad(x, (0,) * first + op.low, (0,) * first + op.high, fill, order)
    elif not x.buffer:
        x = schedule.copy(x, order)

    def strides(old: Sizes) -> Sizes:
        moves = zip(old[first:] * 2, op.stride + op.dilation, strict=True)
        return (*old[:first], *(stride * step for stride, step in moves))

    return x.restride(x.shape[:first] + shape[first:] + window, strides)


def window_reduce(schedule: Schedule, op: p.WindowReduce, x: Field, shape: Sizes) -> Field:
    fill = Field.full((), identity(op.kind, x.dtype), x.dtype)
    view = _windows(schedule, op, x, op.window, shape, fill, None)
    return schedule.reduce(op.kind, view, range(x.rank, view.rank))


def convolution(
    schedule: Schedule, op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> Field:
    if result := winograd.convolution(schedule, op, x, weight, shape):
        return result
    op, weight = _without_idle_taps(op, x, weight, shape)
    (outputs, inputs), window = weight.shape[:2], weight.shape[2:]
    rank, group = len(window), outputs // op.groups
    channels_last = [0, *range(2, rank + 2), 1]
    by_channel = is_few(group) and not is_few(op.groups)
    if by_channel:  # depthwise: vectors run across the groups
        weight = schedule.arranged(weight, [*range(1, rank + 2), 0])
        if all(n == 0 for n in op.low + op.high):
            x = schedule.arranged(x, channels_last)
    order = None if is_few(outputs) else channels_last
    view = _windows(schedule, op, x, window, shape, Field.full((), 0, x.dtype), order)

    # Both operands become [batch, *positions, group, output of the group, *window, input].
    left = view.split(1, (op.groups, inputs))
    left = left.permute([0, *range(3, rank + 3), 1, *range(rank + 3, left.rank), 2])
    left = left.insert(rank + 2, (group,))
    right = schedule.in_memory(weight).split(0, (op.groups, group))
    right = right.permute([0, 1, *range(3, rank + 3), 2]).broadcast(left.shape)
    if by_channel:
        sums = schedule.reduce("sum", apply("mul", left, right), range(rank + 3, left.rank))
    else:
        axes = [*range(rank + 3), *schedule.order_of(left, range(rank + 3, left.rank))]
        sums = contract(schedule, left.permute(axes), right.permute(axes), depth=rank + 1)
    return schedule.reshape(sums, (shape[0], *shape[2:], outputs)).unpermute(channels_last)


def _without_idle_taps(
    op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> tuple[p.Convolution, Field]:
    """Drop the outer taps that only ever see padding, and the padding that nothing sees."""
    geometry: Any = (op.stride, op.dilation, op.low, x.shape[2:], weight.shape[2:], shape[2:])
    array = weight.as_array()
    if array is None or not is_static(geometry) or not any(op.low + op.high) or 0 in x.shape:
        return op, weight
    trimmed, lows, highs = weight, [], []
    for axis, (stride, dilation, low, extent, taps, count) in enumerate(
        zip(*geometry, strict=True), 2
    ):
        reach = (count - 1) * stride
        first = max(-((reach - low) // dilation), 0)
        last = min((extent - 1 + low) // dilation, taps - 1)
        if first > last or first * dilation > low:
            first, last = 0, taps - 1
        trimmed = trimmed.narrow(axis, first, last - first + 1)
        lows.append(low - first * dilation)
        highs.append(max(reach + last * dilation - low - extent + 1, 0))
    if trimmed.shape != weight.shape and not np.isfinite(array).all():
        return op, weight  # zero times infinity is NaN
    return replace(op, low=tuple(lows), high=tuple(highs)), trimmed
