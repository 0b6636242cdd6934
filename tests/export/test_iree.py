"""IREE compiles what export writes, and computes what TorchScript does."""

import pytest
import torch
from torch import nn

from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import assert_exports, noise, stream, workload


@pytest.mark.parametrize("name", ["silero_vad", "lstm_stream", "interface_mixer"])
def test_workloads(name, path):
    assert_exports(*workload(name, 21), path, iree=True)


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


class Numbers(nn.Module):
    @torch.jit.export
    def branch(self, n: int, a: int):
        tripled = a
        if n != 3:
            assert a >= 0
            tripled = a * 3
        return tripled ^ a

    @torch.jit.export
    def loop(self, n: int, a: int):
        power, is_odd = a, n > 5
        while power < n:
            power, is_odd = power * 3, not is_odd
        return power ^ a, int(is_odd)


def test_numbers_through_branches_and_loops(path):
    calls = [(name, (n, 2)) for name in ("branch", "loop") for n in (60, 3, 0)]
    dynamic = {name: {0: [], 1: []} for name, _ in calls}
    assert_exports(Numbers(), calls, path, dynamic=dynamic, iree=True)


class Shifts(nn.Module):
    """Each writes a part of a tensor from another part of it."""

    def __init__(self):
        super().__init__()
        self.line = noise(3, 40)

    def forward(self, x):
        a, b, c, d, e = x + 1, x + 2, x + 3, x + 4, x + 5
        a[:, 1:] = a[:, :-1].clone()
        b[:, 1:] = b[:, :-1] * 0.5 + x[:, 1:]
        c[:, ::2] = c[:, :20].clone()
        d[1:] = d[:-1] * 0.5
        e[:, :3] = e[:, :3].t().clone()
        self.line[:, 1:] = self.line[:, :-1].clone()
        self.line[:, 0] = x[:, 0]
        return a, b, c, d, e, self.line * 1


@pytest.mark.parametrize("dynamic", [None, {"forward": {0: [1]}}])
def test_a_tensor_shifted_within_itself(dynamic, path):
    assert_exports(Shifts(), stream(3, 3, 40), path, dynamic=dynamic, iree=True)


class Counting(nn.Module):
    def forward(self, x):
        return torch.ones_like(x).sum(), torch.ones_like(x, dtype=torch.long).sum([0, 2]), x.amax()


def test_a_filled_tensor_is_counted(path):
    calls = [("forward", (noise(n, 2, 9),)) for n in (3, 1)]
    assert_exports(Counting(), calls, path, dynamic={"forward": {0: [0]}}, iree=True)
