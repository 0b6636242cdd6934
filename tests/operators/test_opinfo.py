"""A seeded sample of torch's own operator and module samples. `opinfo.py` runs them all."""

import random

import pytest
import torch

from tests.operators import opinfo

SWEEPS = [
    # database, dtype, mode, how many names, the share of them that must pass
    ("ops", "float32", "load", 200, 0.8),
    ("ops", "float32", "numpy", 100, 0.8),
    ("ops", "float32", "native", 60, 0.8),
    ("ops", "float32", "full", 40, 0.5),
    ("ops", "int64", "native", 50, 0.75),
    ("ops", "bool", "numpy", 60, 0.75),
    ("ops", "float64", "load", 50, 0.75),
    ("ops", "float16", "load", 50, 0.75),
    ("ops", "bfloat16", "load", 30, 0.75),
    ("ops", "complex64", "load", 50, 0.75),
    ("inplace", "float32", "load", 150, 0.8),
    ("inplace", "float32", "native", 60, 0.8),
    ("modules", "float32", "load", 30, 0.9),
    ("modules", "float32", "native", 15, 0.9),
]


@pytest.mark.parametrize(("which", "dtype", "mode", "count", "least"), SWEEPS)
def test_samples_match_torch(which, dtype, mode, count, least):
    names = random.Random(f"{which} {dtype} {mode}").sample(sorted(opinfo.database(which)), count)
    checked = {name: opinfo.check(which, name, getattr(torch, dtype), mode, 1) for name in names}
    outcomes = {name: opinfo.worst(found) for name, found in checked.items() if found}
    failures = {name: outcome for name, outcome in outcomes.items() if outcome.verdict != "pass"}
    assert not {name: o for name, o in failures.items() if o.verdict != "unsupported"}
    assert len(outcomes) - len(failures) >= max(least * len(outcomes), 1), failures


@pytest.mark.parametrize(
    ("which", "mode", "count"),
    [("ops", "load", 250), ("ops", "numpy", 80), ("modules", "numpy", 25)],
)
def test_strides_match_torch(which, mode, count):
    names = random.Random(f"strides {which} {mode}").sample(sorted(opinfo.database(which)), count)
    checked = {
        name: opinfo.check(which, name, torch.float32, mode, 1, 0, "strides") for name in names
    }
    outcomes = {name: opinfo.worst(found) for name, found in checked.items() if found}
    failures = {name: outcome for name, outcome in outcomes.items() if outcome.verdict != "pass"}
    assert not {name: o for name, o in failures.items() if o.verdict != "unsupported"}
    assert len(outcomes) - len(failures) >= 0.9 * len(outcomes) > 0, failures


KINKED = [
    *("abs", "amax", "clamp", "cumprod", "max.reduction_with_dim", "max.reduction_no_dim", "prod"),
    *("linalg.vector_norm", "nn.functional.relu", "nn.functional.hardtanh", "std", "softmax"),
    *("nn.functional.max_pool2d", "nn.functional.conv2d", "scatter_reduce.prod", "fft.irfft"),
]


@pytest.mark.parametrize(
    ("probe", "dtype", "mode", "count"),
    [
        ("gradients", "float32", "load", 120),
        ("gradients", "float32", "native", 30),
        ("gradients", "float64", "numpy", 40),
        ("curvature", "float64", "load", 40),
        ("curvature", "float64", "numpy", 20),
    ],
)
def test_derivatives_match_torch(probe, dtype, mode, count):
    names = random.Random(f"{probe} {mode}").sample(sorted(opinfo.database("ops")), count)
    checked = {
        name: opinfo.check("ops", name, getattr(torch, dtype), mode, 1, 0, probe)
        for name in (*KINKED, *names)
    }
    outcomes = {name: opinfo.worst(found) for name, found in checked.items() if found}
    failures = {name: outcome for name, outcome in outcomes.items() if outcome.verdict != "pass"}
    assert not {n: o for n, o in failures.items() if o.verdict != "unsupported" or n in KINKED}
    assert len(outcomes) - len(failures) >= 0.8 * len(outcomes) > 0, failures
