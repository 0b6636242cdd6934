"""torchvision's operators for object detection."""

from __future__ import annotations

import math

import numpy as np

from verglas.errors import require
from verglas.operators.dtypes import Array
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor


@operator(
    "torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", native=False
)
def non_maximum_suppression(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    fits = scores.ndim == 1 and boxes.shape == (scores.size, 4)
    require(fits, "expected boxes of shape [N, 4] and a score for each")
    # Descending with NaN first, and ties in their given order.
    waiting = scores.size - 1 - np.argsort(scores.numpy()[::-1], kind="stable")[::-1]
    left, top, right, bottom = boxes.numpy()[waiting].T
    table = np.stack([left, top, right, bottom, (right - left) * (bottom - top)])
    kept = []
    while waiting.size:
        kept.append(waiting[0])
        best, table, waiting = table[:, :1], table[:, 1:], waiting[1:]
        sides = np.minimum(best[2:4], table[2:4]) - np.maximum(best[:2], table[:2])
        shared = np.maximum(sides, 0).prod(0)
        covered = shared / (best[4] + table[4] - shared) > np.float64(threshold)
        if covered.any():
            table, waiting = table.compress(~covered, 1), waiting[~covered]
    return Tensor(np.array(kept, np.int64))


def _bin_taps(
    start: Array, length: Array, bins: int, samples: int, size: int
) -> tuple[Array, Array]:
    """Along one axis, the positions that each bin averages and their weights: `[bins, taps]`."""
    step = length / bins
    samples = samples if samples > 0 else max(math.ceil(step), 0)
    within = (np.arange(samples, dtype=step.dtype) + 0.5) * step / samples
    points = start + np.arange(bins, dtype=step.dtype)[:, None] * step + within
    share = ((points >= -1) & (points <= size)).astype(step.dtype) / samples
    fraction, below = np.modf(np.minimum(np.maximum(points, 0), size - 1))
    positions = np.concatenate([below, np.minimum(below + 1, size - 1)], 1).astype(np.intp)
    return positions, np.concatenate([(1 - fraction) * share, fraction * share], 1)


@operator(
    "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
    "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
    native=False,
    widen=True,
)
def roi_align(
    x: Tensor, regions: Tensor, scale: float, rows: int, columns: int, samples: int, aligned: bool
) -> Tensor:
    require(x.ndim == 4 and regions.shape[1:] == (5,), "rois must have shape as Tensor[K, 5]")
    _, channels, height, width = x.shape
    images = np.ascontiguousarray(x.numpy().transpose(0, 2, 3, 1))
    corners = regions.numpy()[:, 1:] * scale - (0.5 if aligned else 0)
    starts, lengths = corners[:, :2], corners[:, 2:] - corners[:, :2]
    lengths = lengths if aligned else np.maximum(lengths, 1)
    result = np.empty((len(corners), rows, columns, channels), x.dtype)
    for pooled, image, start, length in zip(
        result, regions.numpy()[:, 0].astype(np.intp), starts, lengths, strict=True
    ):
        xs, across = _bin_taps(start[0], length[0], columns, samples, width)
        ys, down = _bin_taps(start[1], length[1], rows, samples, height)
        patch = images[image].reshape(-1, channels).take(ys[:, :, None] * width + xs.ravel(), 0)
        lines = down[:, None] @ patch.reshape(*ys.shape, xs.size * channels)
        pooled[...] = (across[:, None] @ lines.reshape(rows, *xs.shape, channels))[:, :, 0]
    return Tensor(result.transpose(0, 3, 1, 2))
