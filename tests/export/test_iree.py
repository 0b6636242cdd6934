"""IREE compiles what export writes, and computes what TorchScript does."""

import pytest

from benchmarks.workloads import WORKLOADS
from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import assert_exports


@pytest.mark.parametrize("name", ["silero_vad", "lstm_stream", "interface_mixer"])
def test_workloads(name, path):
    workload = WORKLOADS[name]
    calls = [("forward", workload.inputs(seed)) for seed in range(21)]
    if name == "lstm_stream":
        calls.insert(10, ("reset", ()))
    assert_exports(workload.build(), calls[1:], path, warm_up=calls[:1], iree=True)


@pytest.mark.parametrize("name", ["delay", "counters"])
def test_state(name, path):
    make, calls = state.STATEFUL[name]
    assert_exports(make(), calls, path, iree=True)


def test_dynamic_dimensions(path):
    calls = operators.sentences((2, 7), (1, 1), (3, 2), (1, 16))
    assert_exports(operators.Sequence(), calls, path, dynamic=operators.SENTENCE_AXES, iree=True)
