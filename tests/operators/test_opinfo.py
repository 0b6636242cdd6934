"""A seeded sample of torch's own operator and module samples. `opinfo.py` runs them all."""

import random
import re

import pytest
import torch

from tests.operators import opinfo, unsupported

SWEEPS = [
    # database, dtype, mode, how many names
    ("ops", "float32", "load", 200),
    ("ops", "float32", "numpy", 100),
    ("ops", "float32", "native", 60),
    ("ops", "float32", "full", 40),
    ("ops", "int64", "native", 50),
    ("ops", "bool", "numpy", 60),
    ("ops", "float64", "load", 50),
    ("ops", "float16", "load", 50),
    ("ops", "bfloat16", "load", 30),
    ("ops", "complex64", "load", 50),
    ("inplace", "float32", "load", 150),
    ("inplace", "float32", "native", 60),
    ("modules", "float32", "load", 30),
    ("modules", "float32", "native", 15),
]
REFUSED = {
    ("ops", "float32", "full"): {"linalg.solve", "lu_unpack", "mode", "nn.functional.ctc_loss"},
    ("ops", "float64", "load"): {"special.bessel_y0"},
}
"""What a sweep meets that is refused although its operators are in the table."""


def needs_lacking_operator(outcome):
    named = re.search(r"(\w+::\w+).* is not supported", outcome.detail)
    return outcome.verdict == "unsupported" and named and named[1] in unsupported.lacking()


def assert_samples_pass(which, names, dtype, mode, probe=None, refused=()):
    checked = {name: opinfo.check(which, name, dtype, mode, 1, 0, probe) for name in names}
    outcomes = {name: opinfo.worst(found) for name, found in checked.items() if found}
    failures = {
        name: outcome
        for name, outcome in outcomes.items()
        if outcome.verdict != "pass" and not needs_lacking_operator(outcome)
    }
    verdicts = {name: outcome.verdict for name, outcome in failures.items()}
    assert outcomes and verdicts == dict.fromkeys(refused, "unsupported"), failures


@pytest.mark.parametrize(("which", "dtype", "mode", "count"), SWEEPS)
def test_samples_match_torch(which, dtype, mode, count):
    names = random.Random(f"{which} {dtype} {mode}").sample(sorted(opinfo.database(which)), count)
    refused = REFUSED.get((which, dtype, mode), ())
    assert_samples_pass(which, names, getattr(torch, dtype), mode, refused=refused)


@pytest.mark.parametrize("mode", ["load", "native"])
def test_shapes_changed_in_place_match_torch(mode):
    assert_samples_pass("inplace", opinfo.RESHAPING, torch.float32, mode)


@pytest.mark.parametrize(
    ("which", "mode", "count"),
    [("ops", "load", 250), ("ops", "numpy", 80), ("modules", "numpy", 25)],
)
def test_strides_match_torch(which, mode, count):
    names = random.Random(f"strides {which} {mode}").sample(sorted(opinfo.database(which)), count)
    assert_samples_pass(which, names, torch.float32, mode, "strides")


KINKED = [
    *("abs", "amax", "clamp", "cumprod", "max.reduction_with_dim", "max.reduction_no_dim", "prod"),
    *("linalg.vector_norm", "nn.functional.relu", "nn.functional.hardtanh", "std", "softmax"),
    *("nn.functional.max_pool2d", "nn.functional.conv2d", "scatter_reduce.prod", "fft.irfft"),
]
WITHOUT_DERIVATIVE = {
    ("gradients", "float32", "load"): {"lu_unpack"},
    ("gradients", "float32", "native"): {"linalg.lu_solve", "linalg.tensorinv", "norm.nuc"},
    ("gradients", "float64", "numpy"): {"linalg.lu_factor_ex"},
    ("curvature", "float64", "load"): {"logcumsumexp"},
    ("curvature", "float64", "numpy"): set(),
}
"""What a sweep meets whose derivative is refused."""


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
    refused = WITHOUT_DERIVATIVE.get((probe, dtype, mode), ())
    assert_samples_pass("ops", (*KINKED, *names), getattr(torch, dtype), mode, probe, refused)
