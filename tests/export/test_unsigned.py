"""Upstream integers have no sign, so an unsigned result is marked as such."""

import pytest
import torch
from torch import Tensor, nn

from tests.export import upstream
from tests.export.exporting import assert_exports, stream


class Drawing(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(3, dtype=torch.uint8)

    def forward(self, x: Tensor):
        image = (x.sigmoid() * 100 + 150).to(torch.uint8)
        self.total = self.total + image[0]
        return image.to(torch.int8), image, x.dim(), self.total


@upstream.needs_runner
@pytest.mark.parametrize("state", ["globals", "arguments"])
def test_uint8_comes_back_as_uint8(state, tmp_path):
    runners = {"iree": True, "pipeline": upstream.PIPELINE, "state": state}
    calls, dynamic = stream(3, 2, 3), {"forward": {0: [0]}}
    assert_exports(Drawing(), calls, tmp_path / "model.mlir", dynamic=dynamic, **runners)
