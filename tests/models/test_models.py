"""Real models load, freeze, compile, and give what TorchScript gives."""

import pytest
import torch

import verglas
from tests.models.zoo import BUILDERS, DETECTORS
from tests.support import assert_same, at_stage, plain


@pytest.fixture(scope="module", params=BUILDERS)
def saved(request, archives):
    """An archive, and the arguments and results of calls to it."""
    torch.manual_seed(0)
    module, calls = BUILDERS[request.param]()
    path = archives / f"{request.param}.pt"
    module.save(path)
    with torch.no_grad(), torch.jit.optimized_execution(False):
        results = [module(*arguments) for arguments in calls]
    if request.param in DETECTORS:
        assert all(len(found["boxes"]) for _losses, images in results for found in images)
    return path, plain(calls), results


@pytest.mark.parametrize("stage", ["load", "freeze", "numpy", "native"])
def test_matches_torch(saved, stage):
    path, calls, results = saved
    model = at_stage(verglas.load(path), stage)
    for arguments, result in zip(calls, results, strict=True):
        assert_same(model(*arguments), result, tolerance=1e-3)
