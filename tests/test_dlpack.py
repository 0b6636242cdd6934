import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import assert_same, at_stage, load


class Doubling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mul_(2) + 1


class Unversioned:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__()


@pytest.mark.parametrize("stage", ["load", "native"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.int16], ids=str)
def test_a_tensor_is_viewed_and_written_in_place(dtype, stage):
    ours, theirs = (torch.arange(-6, 6).to(dtype).reshape(3, 4) for _ in range(2))
    assert_same(at_stage(load(Doubling()), stage)(ours.t()[1:]), Doubling()(theirs.t()[1:]))
    assert torch.equal(ours, theirs)


def test_bfloat16_from_a_producer_without_versions():
    x = torch.tensor([1.5, -2.0]).bfloat16()
    assert_same(load(nn.ReLU())(Unversioned(x)), x.relu())


def test_other_dtypes_are_not_mistaken_for_it():
    assert load(nn.Identity())(torch.ones(2, dtype=torch.uint16)).dtype == "uint16"
    with pytest.raises(verglas.ProgramError, match="dtype"):
        load(nn.ReLU())(torch.ones(2).to(torch.float8_e5m2))


def test_a_pending_negation_is_not_dropped():
    negated = torch.tensor([1 + 2j]).conj().imag
    with pytest.raises(verglas.ProgramError, match="resolve_neg"):
        load(nn.Identity())(negated)
    assert_same(load(nn.Identity())(negated.resolve_neg()), np.float32([-2]))
