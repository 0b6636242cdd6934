"""torchvision's operators for object detection."""

from __future__ import annotations

from collections.abc import Callable
from operator import sub

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.indexing import true_positions
from verglas.operators.aten.joining import stack
from verglas.operators.aten.nn.interpolation import clip, linear_taps
from verglas.operators.aten.numerics import as_size, maximum, minimum, same_shape
from verglas.operators.aten.sorting import argsort
from verglas.operators.symbolic import least
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    cast,
    elementwise,
    full,
    iota,
    repeat,
    take,
)

_BLOCK = 64
"""Of the boxes that are compared with all later ones at once."""


def _overlaps(ours: Tensor, theirs: Tensor) -> Tensor:
    """The intersection over the union for each pair. Boxes are given as `[4, count]`."""
    pair = ours.unsqueeze(2), theirs.unsqueeze(1)
    starts, ends = ([edges.narrow(0, at, 2) for edges in pair] for at in (0, 2))
    first, second, shared = (
        sides.select(0, 0) * sides.select(0, 1)
        for sides in (*map(sub, ends, starts), maximum(minimum(*ends) - maximum(*starts), 0))
    )
    return shared / (first + second - shared)


def _covered(covers: Tensor, by: Tensor) -> Tensor:
    return (covers & by.unsqueeze(1)).reduce("max", [0])


def _survivors(covers: Tensor) -> Tensor:
    """The boxes that no survivor covers. Each turn settles at least one more, and mostly all."""
    count = covers.shape[0]
    survivors, is_changing = (full(shape, True, dtypes.BOOL).copy() for shape in ([count], [1]))

    def revise(_: int) -> None:
        if is_changing.item():
            uncovered = ~_covered(covers, survivors)
            is_changing.store((uncovered != survivors).reduce("max", keep=True))
            survivors.store(uncovered)

    repeat(count, revise)
    return survivors


@operator(
    "torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
    operands=("iou_threshold",),
)
def non_maximum_suppression(boxes: Tensor, scores: Tensor, threshold: Operand) -> Tensor:
    count = scores.size
    fits = scores.ndim == 1 and same_shape(boxes.shape, (count, 4))
    require(fits, "expected boxes of shape [N, 4] and a score for each")
    ranking = argsort(scores, 0, descending=True)
    edges = take(boxes, 0, ranking).transpose().copy()
    kept, limit = full([count], True, dtypes.BOOL).copy(), cast(threshold, dtypes.FLOAT64)

    def suppress(block: int) -> None:
        rest = count - block * _BLOCK
        theirs, alive = (x.narrow(-1, block * _BLOCK, rest) for x in (edges, kept))
        leaders = true_positions(alive.narrow(0, 0, least(rest, _BLOCK)))
        overlaps = cast(_overlaps(take(theirs, 1, leaders).copy(), theirs), dtypes.FLOAT64)
        covers = (overlaps > limit) & (leaders.unsqueeze(1) < iota(rest))
        alive.store(alive & ~_covered(covers, _survivors(take(covers, 1, leaders))))

    repeat((count + _BLOCK - 1) // _BLOCK, suppress)
    return take(ranking, 0, true_positions(kept))


def _bin_taps(
    starts: Tensor, lengths: Tensor, bins: int, samples: int, size: int
) -> Callable[[int], list[Tensor]]:
    """Along one axis, what each bin of a region averages, and the weights: `[bins, taps]`."""
    dtype = lengths.dtype
    starts, steps = (x.reshape((x.size, 1, 1)) for x in (starts, lengths / bins))
    counts = maximum(elementwise("ceil", steps), 0) if samples <= 0 else cast(samples, dtype)
    most = as_size(maximum(counts.reduce("max"), 0))
    within = (cast(iota(most), dtype) + 0.5) * steps / counts
    points = starts + cast(iota(bins, 0, 2), dtype) * steps + within
    share = cast((points >= -1) & (points <= size), dtype) / counts
    taps = linear_taps(clip(points, size - 1))
    positions = minimum(cast(stack([at for at, _ in taps], 3), dtypes.INT64), size - 1)
    weights = stack([weight * share for _, weight in taps], 3)

    def of_region(region: int) -> list[Tensor]:
        count = as_size(counts.select(0, region)) if samples <= 0 else samples
        tables = positions, weights
        return [x.select(0, region).narrow(1, 0, count).reshape((bins, 2 * count)) for x in tables]

    return of_region


@operator(
    "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
    "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
    widen=True,
)
def roi_align(
    x: Tensor, regions: Tensor, scale: float, rows: int, columns: int, samples: int, aligned: bool
) -> Tensor:
    require(x.ndim == 4 and regions.shape[1:] == (5,), "rois must have shape as Tensor[K, 5]")
    batch, channels, height, width = x.shape
    pixels = x.move_axis(1, -1).copy().reshape((batch * height * width, channels))
    corners = regions.narrow(1, 1, 4) * scale - (0.5 if aligned else 0)
    starts = corners.narrow(1, 0, 2)
    lengths = corners.narrow(1, 2, 2) - starts
    lengths = lengths if aligned else maximum(lengths, 1)
    owners = cast(regions.select(1, 0), dtypes.INT64)
    result = full((regions.shape[0], rows, columns, channels), 0, x.dtype).copy()
    horizontal = _bin_taps(starts.select(1, 0), lengths.select(1, 0), columns, samples, width)
    vertical = _bin_taps(starts.select(1, 1), lengths.select(1, 1), rows, samples, height)

    def pool(region: int) -> None:
        (xs, across), (ys, down) = horizontal(region), vertical(region)
        places = (owners.select(0, region) * height + ys.unsqueeze(2)) * width + xs.reshape(
            [xs.size]
        )
        patch = take(pixels, 0, places).reshape((*ys.shape, xs.size * channels))
        lines = (down.unsqueeze(1) @ patch).reshape((rows, *xs.shape, channels))
        result.select(0, region).store((across.unsqueeze(1) @ lines).select(2, 0))

    repeat(regions.shape[0], pool)
    return result.move_axis(-1, 1)
