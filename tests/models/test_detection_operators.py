"""torchvision's own operators, on boxes that are degenerate or leave the image."""

import pytest
import torch
import torchvision

from tests.support import assert_matches_torch

STAGES = ("load", "native")


class Suppress(torch.nn.Module):
    def forward(self, boxes, scores, threshold: float):
        return torchvision.ops.nms(boxes, scores, threshold)


class Align(torch.nn.Module):
    def forward(self, x, regions, samples: int, aligned: bool):
        return torch.ops.torchvision.roi_align(x, regions, 0.5, 3, 4, samples, aligned)


def boxes(count):
    torch.manual_seed(count)
    corners = torch.randint(-8, 30, (count, 2)).float()
    return torch.cat([corners, corners + torch.randint(0, 25, (count, 2))], 1)


@pytest.mark.parametrize("count", [0, 1, 1000])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.5, 1.0])
def test_nms(count, threshold):
    arguments = boxes(count), torch.randint(0, 50, (count,)).float()
    assert_matches_torch(Suppress(), [("forward", (*arguments, threshold))], STAGES)


@pytest.mark.parametrize("count", [0, 200])
@pytest.mark.parametrize("samples", [-1, 1, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(count, samples, aligned):
    regions = torch.cat([torch.arange(count)[:, None] % 2, boxes(count)], 1)
    x = torch.randn(2, 3, 11, 14)
    assert_matches_torch(Align(), [("forward", (x, regions, samples, aligned))], STAGES)
