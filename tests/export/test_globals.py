"""State that is alone in its global is stored without being joined to anything."""

import torch
from torch import Tensor, nn

from tests.export import upstream
from tests.export.exporting import assert_exports, noise, stream


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(3)

    def forward(self, x: Tensor):
        self.total = self.total + x
        return self.total

    @torch.jit.export
    def reset(self):
        self.total = torch.tensor([1.0, 2.0, 3.0])

    @torch.jit.export
    def start_at(self, x: Tensor):
        self.total = x


@upstream.needs_runner
def test_what_is_stored_may_be_a_result_a_constant_or_an_argument(tmp_path):
    steps = stream(2, 3)
    calls = [*steps, ("reset", ()), *steps, ("start_at", (noise(3, seed=9),)), *steps]
    assert_exports(Total(), calls, tmp_path / "model.mlir", iree=True, pipeline=upstream.PIPELINE)
