"""Operators at sizes that are known only at run time."""

import pytest
import torch

from tests.operators import opinfo

_LAYERS = "glu pad.constant pad.reflect pad.replicate conv1d layer_norm group_norm linear embedding"
GENERAL = [
    *"zeros_like triu cat stack view reshape flatten expand unfold roll repeat gather".split(),
    *"softmax mean var matmul bmm masked_fill".split(),
    *(f"nn.functional.{name}" for name in _LAYERS.split()),
]


@pytest.mark.parametrize("name", GENERAL)
def test_one_straight_version_serves_every_size(name):
    outcomes = opinfo.check("ops", name, torch.float32, "numpy", 2, probe="dynamic")
    assert opinfo.worst(outcomes).verdict == "pass", outcomes


@pytest.mark.parametrize(
    "function",
    [lambda x: x @ x.new_ones(5, 7), lambda x: torch.stack([x, x], 1), lambda x: x.argsort(1) + 1],
)
def test_an_empty_result_has_its_own_shape(function):
    case = opinfo.record(opinfo.Sample(lambda: function, (torch.ones(0, 5),), {}))
    assert opinfo.judge(case, lambda: opinfo.build(case.archive, "full")).verdict == "pass"
