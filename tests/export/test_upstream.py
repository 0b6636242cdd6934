"""Upstream MLIR lowers what export writes, and computes what TorchScript does."""

import pytest

from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import assert_exports, workload
from tests.export.upstream import CHECKING, PIPELINE, needs_runner

pytestmark = needs_runner


@pytest.mark.parametrize("form", ["globals", "arguments"])
@pytest.mark.parametrize("name", [*state.DELAY_LINES, "short ring", "gate", "loop over state"])
def test_state(name, form, path):
    make, calls = state.STATEFUL[name]
    assert_exports(make(), calls, path, pipeline=PIPELINE, state=form)


@pytest.mark.parametrize("kind", operators.BATCHED)
def test_operators(kind, path):
    assert_exports(kind(), operators.batches(kind, 3), path, pipeline=PIPELINE)


@pytest.mark.parametrize("name", ["silero_vad", "lstm_stream"])
def test_workloads(name, path):
    assert_exports(*workload(name, 4), path, pipeline=PIPELINE)


def test_sorting_and_scattering(path):
    assert_exports(operators.Ordering(), operators.columns(300), path, pipeline=CHECKING)
