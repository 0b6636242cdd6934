"""Schedules convolutions and pooling, as reductions over a view of a padded input."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from verglas.lowering.llvm import narrow, winograd, winograd_int8
from verglas.lowering.llvm.dots import narrow_dot
from verglas.lowering.llvm.fields import Field, Sizes, product
from verglas.lowering.llvm.products import (
    contract,
    dot_for,
    has_large_filters,
    is_few,
    matmul,
    summed,
    without_repeats,
)
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import primitives as p
from verglas.operators.primitives.contraction import Sliding
from verglas.operators.primitives.reduction import identity
from verglas.operators.sizes import Size, is_static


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


def _channels_last(x: Field) -> list[int]:
    return [0, *range(2, x.rank), 1]


def _is_depthwise(op: p.Convolution, outputs: Size) -> bool:
    return is_few(outputs // op.groups) and not is_few(op.groups)


def padded_bytes(
    schedule: Schedule, pad: p.Pad, x: Field, fill: Field, reader: p.Convolution, outputs: Size
) -> Field:
    """The padded input of an int8 convolution, laid out so that it needs no other copy."""
    if _is_depthwise(reader, outputs):
        return schedule.pad(x, pad.low, pad.high, fill, _channels_last(x))
    dot = narrow_dot(schedule.target)
    return narrow.padded(schedule, x, pad.low, pad.high, fill, _channels_last(x), dot)


def convolution(
    schedule: Schedule, op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> Field:
    for method in (_as_matmul, winograd.convolution, winograd_int8.convolution):
        if result := method(schedule, op, x, weight, shape):
            return result
    op, weight = _without_idle_taps(op, x, weight, shape)
    (outputs, inputs), window = weight.shape[:2], weight.shape[2:]
    rank, group = len(window), outputs // op.groups
    channels_last, dot = _channels_last(x), dot_for(schedule, x, weight)
    by_channel = _is_depthwise(op, outputs)
    if by_channel:  # depthwise: vectors run across the groups
        weight = schedule.arranged(weight, [*range(1, rank + 2), 0])
        if all(n == 0 for n in op.low + op.high):
            x = schedule.arranged(x, channels_last)
    elif dot.is_narrow:
        if any(n != 0 for n in op.low + op.high):
            border = p.Pad((0, 0, *op.low), (0, 0, *op.high))
            x = padded_bytes(schedule, border, x, Field.full((), 0, x.dtype), op, outputs)
            op = replace(op, low=(0,) * rank, high=(0,) * rank)
        x = narrow.staged(schedule, x, channels_last, inputs, dot)
    order = None if is_few(outputs) else channels_last
    view = _windows(schedule, op, x, window, shape, Field.full((), 0, x.dtype), order)

    # Both operands become [batch, *positions, group, output of the group, *window, input].
    left = view.split(1, (op.groups, inputs))
    left = left.permute([0, *range(3, rank + 3), 1, *range(rank + 3, left.rank), 2])
    left = left.insert(rank + 2, (group,))
    right = schedule.in_memory(weight).split(0, (op.groups, group))
    right = right.permute([0, 1, *range(3, rank + 3), 2]).broadcast(left.shape)
    if by_channel:
        sums = summed(schedule, left, right, rank + 1, dot)
    else:
        axes = [*range(rank + 3), *schedule.order_of(left, range(rank + 3, left.rank))]
        sums = contract(schedule, left.permute(axes), right.permute(axes), depth=rank + 1, dot=dot)
        sums = narrow.corrected(schedule, sums, without_repeats(right, rank + 2), rank + 1, dot)
    return schedule.reshape(sums, (shape[0], *shape[2:], outputs)).unpermute(channels_last)


def _as_matmul(
    schedule: Schedule, op: p.Convolution, x: Field, weight: Field, shape: Sizes
) -> Field | None:
    """In a large model, copies the windows and not the weights, if those are the larger."""
    (outputs, *_), window, rank = weight.shape, weight.shape[2:], x.rank
    is_heavy = schedule.typical(product(shape[2:]) * shape[0]) <= schedule.typical(outputs)
    if not (has_large_filters(schedule) and is_heavy and op.groups == 1):
        return None
    if weight.as_array() is None or x.dtype != weight.dtype:
        return None
    view = _windows(schedule, op, x, window, shape, Field.full((), 0, x.dtype), _channels_last(x))
    order, terms = schedule.order_of(weight, range(1, rank)), product(weight.shape[1:])
    windows = view.permute([0, *range(2, rank), *(1 if a == 1 else rank - 2 + a for a in order)])
    leading = shape[0], *shape[2:]
    left = schedule.reshape(windows, (product(leading), terms))
    right = schedule.reshape(weight.permute([0, *order]), (outputs, terms)).permute([1, 0])
    sums = matmul(schedule, left, right, (product(leading), outputs))
    return schedule.reshape(sums, (*leading, outputs)).unpermute(_channels_last(x))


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
