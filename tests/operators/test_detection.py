"""torchvision's operators against plain loops. `tests/models` compares with torchvision itself."""

import math

import pytest
import torch
from torch.library import _scoped_library

from tests.operators.scripting import script_function
from tests.operators.test_dynamic import assert_one_version
from tests.support import assert_matches_torch


def nms(boxes, scores, threshold):
    def overlap(a, b):
        shared = (a[2:].minimum(b[2:]) - a[:2].maximum(b[:2])).clamp(min=0).prod()
        return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))

    kept = []
    for at in scores.argsort(descending=True, stable=True).tolist():
        if not any(overlap(boxes[other], boxes[at]) > threshold for other in kept):
            kept.append(at)
    return torch.tensor(kept, dtype=torch.int64)


def roi_align(x, regions, scale, rows, columns, samples, aligned):
    def shares(start, end, bins, size):
        step = (end - start if aligned else max(end - start, 1)) / bins
        count, matrix = samples if samples > 0 else math.ceil(step), torch.zeros(bins, size)
        for at in range(bins * count):
            if -1 <= (point := start + (at + 0.5) * step / count) <= size:
                distances = (torch.arange(size) - min(max(point, 0), size - 1)).abs()
                matrix[at // count] += (1 - distances).clamp(min=0) / count
        return matrix

    result = x.new_zeros(len(regions), x.shape[1], rows, columns)
    for at, region in enumerate(regions):
        left, top, right, bottom = (region[1:] * scale - aligned / 2).tolist()
        down, across = (
            shares(top, bottom, rows, x.shape[2]),
            shares(left, right, columns, x.shape[3]),
        )
        result[at] = down @ x[int(region[0])] @ across.T
    return result


@pytest.fixture(scope="module", autouse=True)
def _torchvision():
    with _scoped_library("torchvision", "FRAGMENT") as library:
        library.define("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
        library.define(
            "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
            "int pooled_width, int sampling_ratio, bool aligned) -> Tensor"
        )
        library.impl("nms", nms, "CPU")
        library.impl("roi_align", roi_align, "CPU")
        yield


def boxes(count):
    """Some are degenerate, and some leave the image."""
    torch.manual_seed(count)
    corners = torch.randint(-8, 30, (count, 2)).float()
    return torch.cat([corners, corners + torch.randint(0, 25, (count, 2))], 1)


def check(parameters, expression, calls):
    function = script_function(f"def f({parameters}):\n    return torch.ops.{expression}\n")
    assert_matches_torch(function, [("__call__", arguments) for arguments in calls])
    for backend in ("numpy", "native"):
        assert_one_version(function, calls, backend)


def test_nms():
    calls = [(boxes(count), torch.randint(0, 9, (count,)).float()) for count in (40, 0, 1, 150)]
    check("boxes, scores", "torchvision.nms(boxes, scores, 0.3)", calls)


@pytest.mark.parametrize(("samples", "aligned"), [(-1, True), (-1, False), (2, False)])
def test_roi_align(samples, aligned):
    calls = [
        (
            torch.randn(2, 3, 11, width),
            torch.cat([torch.arange(count)[:, None] % 2, boxes(count)], 1),
        )
        for count, width in ((30, 14), (0, 5), (1, 1))
    ]
    check("x, rois", f"torchvision.roi_align(x, rois, 0.5, 2, 4, {samples}, {aligned})", calls)
