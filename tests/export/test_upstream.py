"""Upstream MLIR lowers what export writes, and computes what TorchScript does."""

import pytest
import torch
from torch import nn

from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import assert_exports, noise, stream, workload
from tests.export.upstream import CHECKING, PIPELINE, needs_runner

pytestmark = needs_runner


@pytest.mark.parametrize("form", ["globals", "arguments"])
@pytest.mark.parametrize(
    "name", [*state.DELAY_LINES, "short ring", "gate", "loop over state", "trading"]
)
def test_state(name, form, path):
    make, calls = state.STATEFUL[name]
    assert_exports(make(), calls, path, pipeline=PIPELINE, state=form)


@pytest.mark.parametrize("kind", operators.BATCHED)
def test_operators(kind, path):
    assert_exports(kind(), operators.batches(kind, 3), path, pipeline=PIPELINE)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("silero_vad", "globals"),
        ("lstm_stream", "arguments"),
    ],
)
def test_workloads(name, form, path):
    assert_exports(*workload(name, 4), path, pipeline=PIPELINE, state=form)


class Twins(nn.Module):
    """Its state starts as constants, and `reset` gives one tensor for both slots."""

    def __init__(self):
        super().__init__()
        self.a, self.b = noise(2, 3), noise(2, 3)

    def forward(self, x):
        self.a[0] = self.a[1] + x
        self.b[1] = self.b[0] - self.a[0]
        return self.a + self.b

    @torch.jit.export
    def reset(self):
        self.a.zero_()
        self.b.zero_()


def test_a_caller_may_write_to_any_result(path):
    calls = [*stream(2, 3), ("reset", ()), *stream(3, 3)]
    assert_exports(Twins(), calls, path, pipeline=PIPELINE, state="arguments")


def test_sorting_and_scattering(path):
    assert_exports(operators.Ordering(), operators.columns(300), path, pipeline=CHECKING)
