"""torchvision's operators for object detection."""

from __future__ import annotations

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.indexing import true_positions
from verglas.operators.aten.nn.interpolation import clip, linear_taps
from verglas.operators.aten.numerics import as_size, maximum, minimum, same_shape
from verglas.operators.aten.sorting import argsort
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    apply,
    cast,
    concat,
    elementwise,
    full,
    iota,
    repeat,
    take,
)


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
    starts, ends = edges.narrow(0, 0, 2), edges.narrow(0, 2, 2)
    areas, limit = (ends - starts).reduce("prod", [0]), cast(threshold, dtypes.FLOAT64)
    kept = full([count], True, dtypes.BOOL).copy()

    def suppress(best: int) -> None:
        if not kept.narrow(0, best, 1).item():
            return
        ours = [x.narrow(-1, best, 1) for x in (starts, ends, areas)]
        *theirs, alive = (
            x.narrow(-1, best + 1, count - best - 1) for x in (starts, ends, areas, kept)
        )
        sides = maximum(minimum(ours[1], theirs[1]) - maximum(ours[0], theirs[0]), 0)
        shared = sides.select(0, 0) * sides.select(0, 1)
        overlap = cast(shared / (ours[2] + theirs[2] - shared), dtypes.FLOAT64)
        alive.store(alive & ~(overlap > limit))

    repeat(count, suppress)
    return take(ranking, 0, true_positions(kept))


def _bin_taps(
    start: Tensor, length: Tensor, bins: int, samples: int, size: int
) -> tuple[Tensor, Tensor]:
    """Along one axis, the positions that each bin averages and their weights: `[bins, taps]`."""
    step, dtype = length / bins, length.dtype
    samples = samples if samples > 0 else as_size(maximum(elementwise("ceil", step), 0))
    within = (cast(iota(samples), dtype) + 0.5) * step / samples
    points = start + cast(iota(bins, 0, 2), dtype) * step + within
    share = cast((points >= -1) & (points <= size), dtype) / samples
    taps = linear_taps(clip(points, size - 1))
    positions, weights = (concat(parts, 1) for parts in zip(*taps, strict=True))
    return minimum(cast(positions, dtypes.INT64), size - 1), weights * concat([share, share], 1)


@operator(
    "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
    "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
    widen=True,
)
def roi_align(
    x: Tensor, regions: Tensor, scale: float, rows: int, columns: int, samples: int, aligned: bool
) -> Tensor:
    require(x.ndim == 4 and regions.shape[1:] == (5,), "rois must have shape as Tensor[K, 5]")
    _, channels, height, width = x.shape
    images = x.move_axis(1, -1).copy()
    corners = regions.narrow(1, 1, 4) * scale - (0.5 if aligned else 0)
    starts = corners.narrow(1, 0, 2)
    lengths = corners.narrow(1, 2, 2) - starts
    lengths = lengths if aligned else maximum(lengths, 1)
    owners = cast(regions.select(1, 0), dtypes.INT64)
    result = full((regions.shape[0], rows, columns, channels), 0, x.dtype).copy()

    def pool(region: int) -> None:
        start, length = starts.select(0, region), lengths.select(0, region)
        xs, across = _bin_taps(start.select(0, 0), length.select(0, 0), columns, samples, width)
        ys, down = _bin_taps(start.select(0, 1), length.select(0, 1), rows, samples, height)
        places = owners.select(0, region), ys.unsqueeze(2), xs.reshape([xs.size])
        patch = apply(p.Gather(), images, *places).reshape((*ys.shape, xs.size * channels))
        lines = (down.unsqueeze(1) @ patch).reshape((rows, *xs.shape, channels))
        result.select(0, region).store((across.unsqueeze(1) @ lines).select(2, 0))

    repeat(regions.shape[0], pool)
    return result.move_axis(-1, 1)
