"""How torch orders a new tensor's axes in memory, given the strides of the operands.

The stride of an axis of size 1 addresses nothing, yet torch reads a memory format from it: an image
made by `permute(2, 0, 1).unsqueeze(0)` is not channels-last, and one made by `permute(0, 3, 1, 2)`
is. So these functions heed every stride. They read `Tensor.layout`, in which no size is symbolic.

A rule takes a result, then the operator's arguments, and gives the result's order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from verglas.operators.primitives import Shape
from verglas.operators.sizes import Size
from verglas.operators.tensor import Tensor, is_row_major

Order = Shape | None
"""Axes from outermost to innermost, or None if in order."""
Rule = Callable[..., Order]
AreEqual = Callable[[Size, Size], bool]
R = TypeVar("R", bound=Rule)
_FORMAT_RULES: set[Rule] = set()


class Strided(NamedTuple):
    shape: Shape
    strides: Shape

    @staticmethod
    def of(x: Tensor) -> Strided:
        return Strided(x.layout.shape, tuple(map(abs, x.strides)))

    @staticmethod
    def dense(shape: Shape, order: Order) -> Strided:
        order = order or tuple(range(len(shape)))
        inner = (order[order.index(axis) + 1 :] for axis in range(len(shape)))
        return Strided(shape, tuple(math.prod(shape[axis] for axis in axes) for axes in inner))

    def unsqueeze(self, axis: int) -> Strided:
        shape, strides = self
        step = shape[axis] * strides[axis] if axis < len(shape) else 1
        return Strided((*shape[:axis], 1, *shape[axis:]), (*strides[:axis], step, *strides[axis:]))

    def by_stride(self) -> Shape:
        """The axes from the longest stride to the shortest. Of two that tie, a single is inner."""
        keys = [(-step, n == 1) for n, step in zip(*self, strict=True)]
        return tuple(sorted(range(len(keys)), key=keys.__getitem__))

    def is_dense_in(self, order: Order) -> bool:
        steps = zip(*self, Strided.dense(self.shape, order).strides, strict=True)
        return all(n == 1 or step == wanted for n, step, wanted in steps)

    def suggests_channels_last(self) -> bool:
        shape, strides = self
        if len(shape) not in (4, 5) or not strides[1] or 0 in shape:
            return False
        least = 0
        for axis in reversed(channels_last(len(shape))):
            # With nothing but single elements inside the batch, both formats fit.
            if strides[axis] < least or (axis == 0 and least == strides[1]):
                return False
            least = strides[axis] * shape[axis]
        return True


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def is_channels_last(x: Tensor) -> bool:
    """Whether the strides suggest that format, and not the ordinary one. There may be gaps."""
    return x.ndim > 3 and not is_row_major(x.layout) and Strided.of(x).suggests_channels_last()


def preserved_order(x: Tensor) -> Order:
    """That of a clone."""
    return None if is_row_major(x.layout) else _preserved(Strided.of(x))


@lru_cache(maxsize=1024)
def _preserved(x: Strided) -> Order:
    if 0 in x.strides and x.is_dense_in(None):  # as after numpy's `x[:, None]`
        return None
    return x.by_stride() if x.is_dense_in(x.by_stride()) else sorted_axes(x.shape, [x])


def elementwise_order(shape: Shape, inputs: Sequence[Tensor], with_number: bool = False) -> Order:
    """That of a function of each element. `with_number` says that a number is an operand too."""
    for x in inputs:
        if not is_row_major(x.layout):
            return strided_order(shape, tuple(map(Strided.of, inputs)), with_number)
    return None


@lru_cache(maxsize=1024)
def strided_order(shape: Shape, inputs: tuple[Strided, ...], with_number: bool = False) -> Order:
    if not with_number and all(x.shape == shape for x in inputs):
        for order in (None, channels_last(4)) if len(shape) == 4 else (None,):
            if all(x.is_dense_in(order) for x in inputs):
                return order
        if len(set(inputs)) == 1:
            return _preserved(inputs[0])
    return sorted_axes(shape, inputs)


def sorted_axes(shape: Shape, inputs: Sequence[Strided]) -> Shape:
    """The first input that advances along two axes decides which is the inner one."""
    rows = []
    for sizes, strides in (x for x in inputs if len(x.shape) <= len(shape)):
        absent = len(shape) - len(sizes)
        axes = zip(sizes, strides, shape[absent:], strict=True)
        rows.append([0] * absent + [0 if n == 1 != size else step for n, step, size in axes])

    def excess(inner: int, outer: int) -> int:
        """Positive if these two belong the other way round, and zero if no input tells."""
        for row in rows:
            if row[inner] and row[outer]:
                if gap := row[inner] - row[outer] or shape[inner] > shape[outer]:
                    return gap
        return 0

    outward = list(reversed(range(len(shape))))
    for moving in range(1, len(outward)):
        for other in reversed(range(moving)):
            gap = excess(outward[other], outward[moving])
            if gap < 0:
                break
            if gap > 0:
                outward[other], outward[moving] = outward[moving], outward[other]
                moving = other
    return tuple(reversed(outward))


def reshaped_axes(
    before: Sequence[Size], strides: Sequence[Size], shape: Sequence[Size], same: AreEqual
) -> list[tuple[Size, int]] | None:
    """For each axis of a view, its stride and the innermost old axis of its run. None for a copy.

    Each run of axes that is evenly spaced can be cut up anew, and no other.
    """
    runs: list[tuple[Size, Size, int]] = []
    for axis, (size, stride) in reversed([*enumerate(zip(before, strides, strict=True))]):
        if size == 1:
            continue
        if runs and (same(stride, runs[-1][0] * runs[-1][1]) or same(size, 1)):
            runs[-1] = (runs[-1][0] * size, *runs[-1][1:])
        else:
            runs[len(runs) - bool(runs and same(runs[-1][0], 1)) :] = [(size, stride, axis)]
    last = (strides[-1], len(before) - 1) if before else (1, 0)
    runs, axes = runs or [(1, *last)], list[tuple[Size, int]]()
    covered: Size = 1
    is_trailing = bool(before) and before[-1] == 1
    for size in reversed(shape):
        if len(runs) > 1 and size != 1 and same(covered, runs[0][0]):
            covered, runs = 1, runs[1:]
        is_trailing &= size == 1
        axes.append(last if is_trailing else (runs[0][1] * covered, runs[0][2]))
        covered *= size
    if len(runs) > 1 and not same(math.prod(before), 0):
        return None
    return axes[::-1]


def with_strides(view: Tensor, strides: Shape) -> Tensor:
    """A new view, with torch's strides for its axes of size 1 and not those that numpy chose."""
    if view.ndim > 2 and view.layout.size:
        view.restride(strides)
    return view


def row_major(*_: object) -> Order:
    return None


def column_major(result: Tensor, *_: object) -> Order:
    """Each matrix as LAPACK has it."""
    rank = result.ndim
    return (*range(rank - 2), rank - 1, rank - 2) if rank > 1 else None


def as_made(result: Tensor, *_: object) -> Order:
    """For a function that gives a view of a tensor whose order it has set with `owned`."""
    return preserved_order(result)


def like_input(result: Tensor, x: Tensor, *_: object) -> Order:
    return preserved_order(x) if result.ndim == x.ndim else None


def format_rule(rule: R) -> R:
    """Marks a rule by which a batch of images is row-major or channels-last, and nothing else."""
    _FORMAT_RULES.add(rule)
    return rule


def is_format_rule(rule: object) -> bool:
    return (rule.func if isinstance(rule, partial) else rule) in _FORMAT_RULES


@format_rule
def in_format(result: Tensor, x: Tensor, *_: object) -> Order:
    """Channels-last if the input suggests so, and row-major for any other order."""
    return channels_last(x.ndim) if result.ndim == x.ndim and is_channels_last(x) else None


def following(*positions: int) -> Rule:
    """The rule of an elementwise function that meets these arguments first."""
    return lambda result, *arguments: elementwise_order(
        result.layout.shape, [arguments[position] for position in positions]
    )


def outermost(axis: int, rank: int) -> Shape:
    return (axis, *(other for other in range(rank) if other != axis))
