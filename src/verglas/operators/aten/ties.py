"""Which of several equal elements torch selects.

torch does not specify it, but a model that ranks counts or labels depends on it. These functions
move positions about as torch does with GCC's C++ library, so they agree with torch on Linux.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verglas.operators.aten.numerics import checked, isnan
from verglas.operators.autograd import Autograd, derivative
from verglas.operators.tensor import RECORDER, Tensor, pad

Keys = list[Any]
_ROUNDING = 1e-5
"""Gradients that are equal by symmetry may differ by this share."""


@dataclass(order=True)
class _Entry:
    key: Any
    position: int = field(compare=False)


def _partition(keys: Keys, order: list[int], start: int, stop: int) -> int:
    """Split a range of `order` around the median of three, and give where the upper part starts."""
    first, middle, last = start + 1, (start + stop) // 2, stop - 1
    a, b, c = (keys[order[at]] for at in (first, middle, last))
    if a < b:
        median = middle if b < c else last if a < c else first
    else:
        median = first if a < c else last if b < c else middle
    order[start], order[median] = order[median], order[start]
    return _sweep(keys, order, keys[order[start]], first, last)[0]


def _sweep(keys: Keys, order: list[int], pivot: Any, low: int, high: int) -> tuple[int, int]:
    """Hoare's partition: swap misplaced pairs from both ends, and give where the ends cross."""
    while True:
        while keys[order[low]] < pivot:
            low += 1
        while pivot < keys[order[high]]:
            high -= 1
        if low >= high:
            return low, high
        order[low], order[high] = order[high], order[low]
        low, high = low + 1, high - 1


def _depth_limit(order: list[int]) -> int:
    """Past this many splits a stable sort takes over, which rules out quadratic time."""
    return 2 * (len(order).bit_length() - 1)


def quicksorted(keys: Keys, order: list[int]) -> list[int]:
    ranges = [(0, len(order), _depth_limit(order))]
    while ranges:
        start, stop, depth = ranges.pop()
        if depth and stop - start > 16:
            cut = _partition(keys, order, start, stop)
            ranges += [(start, cut, depth - 1), (cut, stop, depth - 1)]
    return sorted(order, key=keys.__getitem__)


def _selected(keys: Keys, rank: int) -> list[int]:
    """Positions, with the one of this rank in its sorted place and none of a greater key before."""
    order, start, stop = list(range(len(keys))), 0, len(keys)
    for _ in range(_depth_limit(order)):
        if stop - start > 3:
            cut = _partition(keys, order, start, stop)
            start, stop = (cut, stop) if cut <= rank else (start, cut)
    order[start:stop] = sorted(order[start:stop], key=keys.__getitem__)
    return order


def kth(keys: Keys, rank: int) -> list[int]:
    """Like `_selected`, by the quickselect that torch has for `kthvalue`."""
    order, first, last = list(range(len(keys))), 0, len(keys) - 1

    def swap(i: int, j: int) -> None:
        order[i], order[j] = order[j], order[i]

    while last - first > 1:
        swap((first + last) // 2, first + 1)
        for i, j in ((first + 1, last), (first, last), (first + 1, first)):
            if keys[order[i]] > keys[order[j]]:
                swap(i, j)
        low, high = _sweep(keys, order, keys[order[first]], first + 2, last - 1)
        if low == high:  # both stopped on a copy of the pivot
            low, high = low + 1, high - 1
        swap(first, high)
        first, last = low if high <= rank else first, high - 1 if high >= rank else last
    if last - first == 1 and keys[order[first]] > keys[order[last]]:
        swap(first, last)
    return order


def least(keys: Keys, count: int, ordered: bool) -> list[int]:
    """The positions of the `count` least keys."""
    if count * 64 > len(keys):
        *leading, last = _selected(keys, count - 1)[:count]
        return [*(quicksorted(keys, leading) if ordered else leading), last]
    heap = [_Entry(-key, position) for position, key in enumerate(keys[:count])]
    heapq.heapify(heap)
    for position in range(count, len(keys)):
        if heap[0].key < -keys[position]:
            heapq.heapreplace(heap, _Entry(-keys[position], position))
    return [heapq.heappop(heap).position for _ in range(count)][::-1]


def along(function: Callable[[Keys], list[int]], x: Tensor, axis: int) -> Tensor:
    """The positions that a function gives for each line of a non-empty tensor without NaN."""
    positions = np.apply_along_axis(lambda line: function(line.tolist()), axis, x.numpy())
    return Tensor(positions.astype(np.int64))


def matter(x: Tensor) -> bool:
    """Whether a derivative may follow the choice among equal elements of `x`."""
    state = RECORDER.get()
    return isinstance(state, Autograd) and state.is_enabled and state.may_require_grad(x)


def are_settled(keys: Tensor, tied: Tensor) -> bool:
    """Whether there are ties that the caller can, and so must, break as torch does."""
    state = RECORDER.get()
    if not (isinstance(state, Autograd) and state.knows_elements):
        return False
    if not tied.numpy().any():
        return False
    state.has_made_open_choice = True
    return not isnan(keys).numpy().any()


def guarded(values: Tensor, tied: Tensor, axis: int) -> Tensor:
    """Selected values, each `tied` if the next in rank equals it. Compiled code has chosen the
    first of those, so it gives up if another choice would change the derivative."""
    state = RECORDER.get()
    if isinstance(state, Autograd) and state.knows_elements:
        return values
    return _untied(values, tied, axes=(axis,))


def _unless_tied(g: Tensor, y: Tensor, _: Tensor, tied: Tensor, axes: tuple[int]) -> Tensor:
    own, tied = (x.move_axis(axes[0], -1) for x in (g, tied))
    following = pad(own, [0], [1]).narrow(-1, 1, own.shape[-1])
    differs = abs(own - following) > abs(own) * _ROUNDING
    return checked(
        g, ~(tied & differs), "the derivative depends on which of equal values is chosen"
    )


@derivative(_unless_tied)
def _untied(values: Tensor, tied: Tensor, axes: tuple[int]) -> Tensor:
    return values
