"""Whole potentials: right on the tape, and compiled once for any number of atoms."""

from functools import partial

import pytest
import torch

from tests.gradients import potentials
from tests.gradients.checking import check

MODELS = {
    "per species": (potentials.PerSpecies, potentials.molecule, torch.float32),
    "filters": (potentials.Filters, potentials.molecule, torch.float32),
    "equivariant": (potentials.Equivariant, partial(potentials.graph, stress=False), torch.float32),
    "stress": (potentials.Equivariant, partial(potentials.graph, stress=True), torch.float64),
    "smooth": (potentials.Smooth, potentials.molecule, torch.float64),
}


@pytest.mark.parametrize("stage", ["load", "numpy", "native"])
@pytest.mark.parametrize("name", MODELS)
def test_forces_match_torch(name, stage):
    make, arguments, dtype = MODELS[name]
    torch.manual_seed(0)
    calls = [arguments(count, dtype) for count in (5, 9, 20, 3, 2, 14)]
    tolerance = 1e-4 if dtype == torch.float32 else 1e-9
    model = check(make().to(dtype).eval(), calls, [stage], tolerance=tolerance)
    assert stage == "load" or len(model.kernels()) == 2
