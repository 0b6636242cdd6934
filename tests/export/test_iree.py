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
    if name != "interface_mixer":
        calls.insert(10, ("reset" if name == "lstm_stream" else "reset_states", ()))
    assert_exports(workload.build(), calls, path, iree=True)


@pytest.mark.parametrize("form", ["globals", "arguments"])
@pytest.mark.parametrize("name", ["delay", "counters", "growing", *state.DELAY_LINES])
def test_state(name, form, path):
    make, calls = state.STATEFUL[name]
    assert_exports(make(), calls, path, iree=True, state=form)


def test_loops(path):
    assert_exports(state.Looping(), state.LOOPS, path, dynamic=state.LOOP_AXES, iree=True)


def test_dynamic_dimensions(path):
    calls = operators.sentences((2, 7), (1, 1), (3, 2), (1, 16))
    assert_exports(operators.Sequence(), calls, path, dynamic=operators.SENTENCE_AXES, iree=True)


@pytest.mark.parametrize("lengths", [[300], [5, 1, 70]])
def test_sorting_and_scattering(lengths, path):
    dynamic = {"forward": {"x": 0}} if lengths[1:] else None
    assert_exports(
        operators.Ordering(), operators.columns(*lengths), path, dynamic=dynamic, iree=True
    )
