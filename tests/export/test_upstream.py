"""Upstream MLIR lowers what export writes, and computes what TorchScript does."""

import os

import numpy as np
import pytest
import torch

import verglas
from benchmarks.workloads import WORKLOADS
from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export import upstream
from tests.export.exporting import flat
from tests.support import load, plain

pytestmark = pytest.mark.skipif(
    not upstream.RUNNER and "CI" not in os.environ, reason="mlir-runner is not installed"
)


def assert_runs_upstream(module, calls, path):
    reference = torch.jit.script(module)
    verglas.export(load(reference), path, {name: plain(given) for name, given in reversed(calls)})
    with torch.no_grad():
        want = [np.copy(x) for name, given in calls for x in flat(getattr(reference, name)(*given))]
    tensors = [(name, [x for x in flat(given) if type(x) is np.ndarray]) for name, given in calls]
    floats = np.concatenate([x.reshape(-1) for x in want if x.dtype == np.float32])
    np.testing.assert_allclose(upstream.results_of(path, tensors), floats, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", [*state.DELAY_LINES, "short ring", "gate", "loop over state"])
def test_state(name, path):
    make, calls = state.STATEFUL[name]
    assert_runs_upstream(make(), calls, path)


@pytest.mark.parametrize("kind", operators.BATCHED)
def test_operators(kind, path):
    assert_runs_upstream(kind(), operators.batches(kind, 3), path)


@pytest.mark.parametrize("name", ["silero_vad", "lstm_stream"])
def test_workloads(name, path):
    workload = WORKLOADS[name]
    assert_runs_upstream(
        workload.build(), [("forward", workload.inputs(i)) for i in range(4)], path
    )


def test_sorting_and_scattering(path):
    assert_runs_upstream(operators.Ordering(), operators.columns(300), path)
