"""How far the strides that tracing gives a tensor can be from torch's.

Tracing takes sizes that vary to be above 1 and to differ from each other. Where they are not, torch
may give a view for a copy, or choose another memory order. That seldom shows, so it is only noted.
If a program can tell, it is traced again strictly: each op first settles which sizes are 1.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise, product

from verglas.lowering.tracing import strides
from verglas.lowering.tracing.boxes import Unjoinable
from verglas.lowering.tracing.strides import Doubt
from verglas.lowering.tracing.tensors import Traced, has_gaps
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.aten.joining import joined_order
from verglas.operators.conditions import Comparison, all_of
from verglas.operators.dtypes import Array
from verglas.operators.layout import Strided, in_format, is_format_rule, like_input
from verglas.operators.overload import Operator
from verglas.operators.primitives import Shape
from verglas.operators.tensor import is_row_major


def _is_in_order(x: Traced) -> bool:
    """Whether it is row-major but for gaps and repeats, which no sizes make another format."""
    return _is_nested(x) and not _skips(x)


def _is_nested(x: Traced) -> bool:
    axes = [(size, step) for size, step in zip(*Strided.of(x), strict=True) if step]
    return all(outer >= size * step for (_, outer), (size, step) in pairwise(axes))


def _skips(x: Traced) -> bool:
    """Whether a step may leave one item of an axis, whose stride then reaches beyond the next."""
    slices = ((view.steps, spec.shape) for view, spec in x.views if isinstance(view, p.Slice))
    facts = x.recorder.graph.facts
    axes = (axis for steps, shape in slices for axis in zip(steps, shape, strict=True))
    return any(step != 1 and facts.range(size).low < 2 for step, size in axes)


def doubt_of(x: Traced) -> Doubt:
    if x.cell.doubt or sizes.is_static(x.sizes) or _is_in_order(x):
        return x.cell.doubt
    return Doubt.HINTS


def _is_never_channels_last(x: Traced) -> bool:
    """As with the heads of attention, whatever the strides of its axes of size 1."""
    if x.ndim < 4 or x.steps[-1] != 1 or x.steps[1] in (0, 1):
        return False
    if not x.cell.doubt and x.steps[0] == x.sizes[1] * x.steps[1] and _is_nested(x):
        return True  # where one channel lies like that, it is in both formats
    return all(x.recorder.graph.facts.range(x.sizes[axis]).low > 1 for axis in (1, -1))


def may_mislead(x: Traced) -> bool:
    """Whether code that goes by its strides may find another order or format than in torch."""
    may_be_image = x.ndim > 3 and not _is_never_channels_last(x)
    return x.cell.doubt is Doubt.ORDER or (x.cell.doubt is Doubt.HINTS and may_be_image)


def gives_format(overload: Operator, operands: Sequence[Traced], result: Traced) -> bool:
    """Whether a new tensor is row-major or channels-last at all sizes."""
    if overload.pointwise or overload.order is like_input:
        return any(
            x.cell.has_format and not x.views and x.sizes == result.sizes for x in operands[:1]
        )
    return is_format_rule(overload.order) and all(x.ndim <= result.ndim for x in operands)


def doubt_after(overload: Operator, operands: Sequence[Traced], result: Traced) -> Doubt:
    """About the new tensor that an operator gives."""
    if result.ndim < 2 or not overload.passes_order:
        return Doubt.NONE
    if result.ndim < 4 and overload.order in (in_format, joined_order):
        return Doubt.NONE
    doubt = max(map(doubt_of, operands), default=Doubt.NONE)
    if doubt is not Doubt.HINTS:
        return doubt
    if overload.pointwise:
        deciding = operands if all(map(_is_in_order, operands)) else operands[:1]
        is_sure = any(x.sizes == result.sizes and 0 not in x.layout.strides for x in deciding)
    elif result.ndim < 3 or overload.order is like_input:
        is_sure = True
    elif overload.order or overload.quantized:
        is_sure = all(_is_never_channels_last(x) for x in operands if doubt_of(x))
        if is_sure and is_format_rule(overload.order):
            return Doubt.NONE
    else:
        is_sure = overload.is_view or len(operands) == 1  # indices have a say in the order
    return Doubt.HINTS if is_sure else Doubt.ORDER


def doubt_of_reshaped(x: Traced, copy: Traced) -> Doubt:
    """About a copy that at some sizes is a view. Merging heads gives only contiguous ones."""
    if x.cell.doubt is Doubt.ORDER or has_gaps(x) or not strides.only_splits(copy.sizes, x.sizes):
        return Doubt.ORDER
    starts = {math.prod(copy.sizes[axis:]) for axis in range(copy.ndim)}
    cuts = [axis for axis in range(x.ndim) if math.prod(x.sizes[axis:]) in starts]
    order = strides.order_of(x.layout)[1]
    choices = ([(axis,)] + [()] * (not isinstance(x.sizes[axis], int)) for axis in order)
    for chosen in product(*choices):  # the axes that are not of size 1
        long = [*chain(*chosen)]
        merged = {(a, b) for a, b in pairwise(sorted(long)) if bisect(cuts, a) == bisect(cuts, b)}
        if long != sorted(long) and merged <= {*pairwise(long)}:
            return Doubt.ORDER
    return Doubt.HINTS


def doubt_once_merged(tensors: Sequence[Traced]) -> Doubt:
    """About a dense tensor that stands for any of these, and keeps only their order."""
    return max(max(x.cell.doubt, Doubt(not _is_in_order(x))) for x in tensors)


def order_with_hints(tensors: Sequence[Traced], have_strays: bool) -> Shape:
    """The order in which a dense tensor has the very strides of each of these."""
    models = [Strided.of(x) for x in tensors if not is_row_major(x.layout)]
    order = models[0].by_stride() if models else tuple(range(tensors[0].ndim))
    differ = any(Strided.of(x) != Strided.dense(x.layout.shape, order) for x in tensors)
    if have_strays or (models and differ):
        raise Unjoinable("a tensor's strides matter, and depend on the way that the call takes")
    return order


def _is_taken_as_plain(x: Traced, singles: Sequence[int]) -> bool:
    """Gaps decide no order if each axis holds those within it, and only a batch has size 1.

    Where the call at hand has that, it is guessed, so that only other calls need their own shape.
    """
    graph, depths = x.recorder.graph, [*map(abs, x.layout.strides)]
    inward = sorted(range(x.ndim), key=lambda axis: (-depths[axis], axis))
    if 0 in depths or any(axis or inward[0] for axis in singles):
        return False
    spans = ((x.steps[inner] * x.sizes[inner], x.steps[outer]) for outer, inner in pairwise(inward))
    nested = graph.facts.decided(all_of(*(Comparison("le", *pair) for pair in spans)))
    if is_plain := bool(graph.example_truth(nested)):
        graph.require(nested, strides.OTHER_LAYOUT, is_guess=True)
    return is_plain


def has_stray_strides(x: Traced) -> bool:
    """Whether an axis of size 1 has a stride at which no other starts or ends, as no model has."""
    axes = [*zip(x.sizes, x.recorder.graph.facts.simplified(x.steps), strict=True)]
    marks = {0, 1, *(step * n for size, step in axes if size != 1 for n in (1, size))}
    return x.ndim > 2 and any(size == 1 and step not in marks for size, step in axes)


def _true_model(x: Traced) -> Array:
    graph, same = x.recorder.graph, x.recorder.same
    singles = [axis for axis, size in enumerate(x.sizes) if same(size, 1)]
    # No model has gaps that are out of order just as they are at all sizes.
    is_spread = x.is_partial or _skips(x) or has_gaps(x) or has_stray_strides(x)
    is_odd = is_spread and not _is_in_order(x) and not _is_taken_as_plain(x, singles)
    fixed = (x.sizes, x.steps) if is_odd else tuple(x.sizes[axis] for axis in singles)
    for number in sorted(sizes.symbols_in(fixed)):
        graph.pin(sizes.symbol(number), gives_up=False)  # a split would lose the doubt
    steps, depths = graph.facts.simplified(x.steps), [*map(abs, x.layout.strides)]
    return strides.strided(graph, x.offset, x.sizes, steps, x.dtype, depths).model


@contextmanager
def with_true_strides(operands: Sequence[Traced]) -> Iterator[None]:
    """Settles which of their sizes are 1, and models the tensors so for a while."""
    modelled = [] if all(map(_is_in_order, operands)) else [(x, x.layout) for x in operands]
    try:
        for x, _ in modelled:
            x.layout = _true_model(x)
        yield
    finally:
        for x, model in modelled:
            x.layout = model
