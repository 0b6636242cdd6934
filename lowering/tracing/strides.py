"""Where a traced tensor would lie in memory. That decides what is a view, and what is a copy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import Operation

from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.graph import Graph
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.conditions import Comparison, negation
from verglas.operators.dtypes import Array, DType
from verglas.operators.layout import AreEqual, reshaped_axes
from verglas.operators.primitives import Primitive, Shape
from verglas.operators.sizes import Size

Sizes = tuple[Size, ...]
OTHER_LAYOUT = "the code was made for another layout"
_MOST_QUESTIONS = 6
"""That one op's layout gets branches for. Each can double the code after it."""


class Doubt(IntEnum):
    """What about a tensor's strides may be otherwise in torch, at some sizes."""

    NONE = 0
    HINTS = 1
    """Those of axes of size 1, from which torch reads a memory format."""
    ORDER = 2
    """Any of them."""


class Layout(NamedTuple):
    offset: Size
    strides: Sizes
    model: Array
    """Never read. It has the tensor's order and gaps, and its very strides if they are static."""


@lru_cache(maxsize=4096)
def model_array(shape: Shape, strides: Shape, dtype: DType) -> Array:
    return as_strided(np.empty(1, dtype), shape, [step * dtype.itemsize for step in strides])


def dense_strides(shape: Sequence[Size], order: Sequence[int] | None) -> Any:
    strides, step = [1] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * (shape[axis] or 1)  # type: ignore[assignment]
    return tuple(strides)


def order_of(array: Array) -> tuple[Shape, Shape]:
    """Axes from outermost to innermost, and those that advance. The others keep their position."""
    long = [axis for axis, size in enumerate(array.shape) if size > 1 and array.strides[axis]]
    ranked = sorted(long, key=lambda axis: -abs(array.strides[axis])) if array.size else long
    rest = iter(ranked)
    return tuple(next(rest) if axis in long else axis for axis in range(array.ndim)), tuple(ranked)


def _model_shape(graph: Graph, shape: Sizes) -> Shape:
    """A size that varies is taken to be more than 1, where the order of axes is plainest."""
    return tuple([n if isinstance(n, int) else max(graph.typical(n), 2) for n in shape])


def dense(graph: Graph, shape: Sizes, dtype: DType, order: Shape | None) -> Layout:
    sample = _model_shape(graph, shape)
    strides = dense_strides(sample, order)
    model = model_array(sample, strides, dtype)
    return Layout(0, strides if sample == shape else dense_strides(shape, order), model)


def strided(
    graph: Graph, offset: Size, shape: Sizes, strides: Sizes, dtype: DType, depths: Sequence[Any]
) -> Layout:
    """`depths` sort the axes from the innermost outwards."""
    sample = _model_shape(graph, shape)
    if sizes.is_static(shape + strides):
        return Layout(offset, strides, model_array(sample, strides, dtype))
    modelled, step, span, known = [0] * len(shape), 1, 1, {0: 0, 1: 1}
    for axis in sorted(range(len(shape)), key=lambda axis: (depths[axis], shape[axis] != 1, -axis)):
        if shape[axis] == 1:
            modelled[axis] = step
        elif strides[axis] != 0:
            modelled[axis] = step if graph.facts.are_equal(strides[axis], span) else step + 1
            step, span = modelled[axis] * max(sample[axis], 1), strides[axis] * shape[axis]  # type: ignore[assignment]
            known |= {span: step, strides[axis]: modelled[axis]}  # type: ignore[dict-item]
    for axis in (axis for axis, size in enumerate(shape) if size == 1):
        modelled[axis] = known.get(strides[axis], modelled[axis])  # type: ignore[arg-type]
    return Layout(offset, strides, model_array(sample, tuple(modelled), dtype))


def viewed(
    graph: Graph, old: Layout, before: Sizes, view: Primitive, shape: Sizes, same: AreEqual
) -> Layout | None:
    """None for a reshape that has to copy."""
    offset, strides = graph.facts.simplified((old.offset, old.strides))
    if isinstance(view, p.ToParts | p.FromParts):
        return _retyped(graph, old._replace(offset=offset, strides=strides), before, view)
    if isinstance(view, p.Slice):
        offset += sum(start * step for start, step in zip(view.starts, strides, strict=True))
    dtype, depths = old.model.dtype, [(abs(step),) for step in old.model.strides]
    is_static = sizes.is_static((before, strides, *vars(view).values()))
    # A model from when a size was still open may have the shape by chance, and not the strides.
    modelled = old.model.shape, tuple([step // dtype.itemsize for step in old.model.strides])
    if is_static and modelled == (before, strides):
        try:
            if isinstance(view, p.Reshape):
                model = old.model.reshape(view.shape, copy=False)
            else:
                model = view.evaluator()(old.model)
        except ValueError:
            return None
        return Layout(offset, tuple([step // dtype.itemsize for step in model.strides]), model)
    axes: list[tuple[Size, tuple[int, ...]]]
    match view:
        case p.Permute(order):
            axes = [(strides[axis], depths[axis]) for axis in order]
        case p.Slice(steps=steps):
            axes = [(a * b, depth) for a, b, depth in zip(strides, steps, depths, strict=True)]
        case p.Broadcast():
            new = len(shape) - len(before)
            kept = zip(before, shape[new:], strides, depths, strict=True)
            axes = [(0, (0,))] * new + [(s, d) if a == b else (0, (0,)) for a, b, s, d in kept]
        case p.Reindex(steps=rows):
            axes = [_moved(graph, row, strides, depths) for row in rows]
        case _:
            places = reshaped_axes(before, strides, shape, same)
            inner = [*depths, (1,)]  # the last is for a tensor without axes
            if places is None:
                return None
            axes = [(step, (*inner[old], -new)) for new, (step, old) in enumerate(places)]
    return strided(graph, offset, shape, tuple(s for s, _ in axes), dtype, [d for _, d in axes])


def _retyped(graph: Graph, old: Layout, before: Sizes, view: Primitive) -> Layout:
    """Strides count elements, and a complex one is two real ones."""
    dtype, depths = view.infer(old.model).dtype, [abs(step) for step in old.model.strides]
    if isinstance(view, p.ToParts):
        strides = (*(2 * step for step in old.strides), 1)
        return strided(graph, 2 * old.offset, (*before, 2), strides, dtype, [*depths, -1])
    *outer, inner = [0 if n == 1 else step for n, step in zip(before, old.strides, strict=True)]
    if inner != 1 or any(step % 2 != 0 for step in (old.offset, *outer)):
        raise Refusal("the parts of its complex numbers may not lie in pairs")
    strides = tuple(step // 2 for step in old.strides[:-1])
    return strided(graph, old.offset // 2, before[:-1], strides, dtype, depths[:-1])


def _moved(graph: Graph, steps: Sizes, strides: Sizes, depths: Sequence[Any]) -> tuple[Size, Any]:
    moves = [(*d, graph.typical(n)) for d, n in zip(depths, steps, strict=True) if n != 0]
    return sum(a * b for a, b in zip(steps, strides, strict=True)), max(moves, default=(0,))


def only_splits(before: Sizes, shape: Sizes) -> bool:
    """Whether a reshape is a view whatever the strides."""
    inner = {math.prod(shape[axis:]) for axis in range(len(shape) + 1)}
    return all(math.prod(before[axis:]) in inner for axis in range(1, len(before)))


def is_contiguous(shape: Sizes, strides: Sizes, same: AreEqual) -> bool:
    span: Size = 1
    for size, stride in reversed([*zip(shape, strides, strict=True)]):
        if size != 1 and not same(stride, span) and not same(size, 1):
            return same(math.prod(shape), 0)
        span *= size
    return True


class Comparer:
    """Compares sizes for layouts. Unless it is `exact`, what may differ is taken to."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.exact = self.guessed = False
        self.doubted = False
        """Whether a choice between a view and a copy went by strides that are in doubt."""
        self.is_strict = False
        """Whether every op is exact. They then share one allowance of questions."""
        self._asked: Counter[Operation | None] = Counter()

    def __call__(self, left: Size, right: Size) -> bool:
        if left == right or (isinstance(left, int) and isinstance(right, int)):
            return left == right
        graph = self.graph
        truth = graph.truth(Comparison("eq", left, right))
        if isinstance(truth, bool):
            return truth
        if not self.exact:
            self.guessed = True
            return False
        asker = None if self.is_strict else graph.op
        self._asked[asker] += 1
        example = graph.example_truth(truth.condition)
        if self._asked[asker] > _MOST_QUESTIONS and example is not None:
            condition = truth.condition if example else negation(truth.condition)
            graph.require(condition, OTHER_LAYOUT, is_guess=True)
            return example
        return bool(truth)
