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
@pytest.mark.parametrize(
    "name", ["delay", "counters", "growing", "double buffer", *state.DELAY_LINES]
)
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
        ones, fill = torch.ones_like(x, dtype=torch.long), torch.full_like(x, 1.25)
        alike = torch.full_like(x, float(x.amax().sigmoid()))
        return (
            ones.sum([0, 2]),
            fill.sum(),
            alike.sum(2),
            alike[0].prod(),
            alike.amax(0).sum(),
            torch.cat([alike, alike]).sum(),
            alike.flip(0).sum(),
            torch.avg_pool1d(alike, [9]),
            (x.long() * 0 + 2).sum(),
            ((x > 0) | (ones > 0)).sum(),
            x.where(ones < 0, 2.0).sum(),
        )


@pytest.mark.parametrize("lengths", [[3], [3, 1]])
def test_a_filled_tensor_is_counted(lengths, path):
    calls = [("forward", (noise(n, 2, 9),)) for n in lengths]
    dynamic = {"forward": {0: [0]}} if lengths[1:] else None
    assert_exports(Counting(), calls, path, dynamic=dynamic, iree=True)


class Copies(nn.Module):
    """Each writes to a copy, whose original is still needed."""

    @torch.jit.export
    def of_an_argument(self, x, n: int):
        y = x.clone()
        y[:, n] = 7.0
        return y, x.clone()

    @torch.jit.export
    def from_a_branch(self, x, n: int):
        a = x * 2
        b = a.clone() if n > 2 else x * 3
        b[0] = 1.0
        return a, b

    @torch.jit.export
    def before_a_branch(self, x, n: int):
        a = x * 2
        a[1] = 2.0
        b = a.clone() if n > 2 else x * 3
        a[0] = 1.0
        return a, b

    @torch.jit.export
    def on_each_turn(self, x, n: int):
        a, total = x * 2, x[0] * 0
        for i in range(n):
            b = a.clone()
            b[i] = float(i)
            total = total + b.sum(0)
        return total


def test_a_write_to_a_copy_leaves_the_original(path):
    names = ["of_an_argument", "from_a_branch", "before_a_branch", "on_each_turn"]
    calls = [(name, (noise(4, 24), n)) for name in names for n in (3, 2)]
    assert_exports(Copies(), calls, path, dynamic={name: {1: []} for name in names}, iree=True)


class Choosing(nn.Module):
    def forward(self, x):
        short, long = x[:1] * 2, x * 3
        y = long if bool(x[0, 0] > 0) else short
        z = short if bool(x[0, 1] > 0) else long
        return y.sum(0), z.sum(0), short, long


def test_a_choice_between_tensors_of_two_sizes(path):
    calls = [("forward", (sign * noise(4, 24).abs(),)) for sign in (1, -1)]
    assert_exports(Choosing(), calls, path, dynamic={"forward": {0: [0]}}, iree=True)


class Masking(nn.Module):
    def forward(self, x):
        return x[x[:, 0] > 0].sum(0), (x[:, :1] > x[:, 0]).nonzero()


def test_a_mask_of_dynamic_size(path):
    calls = [("forward", (noise(n, 3, seed=n),)) for n in (6, 1, 17)]
    assert_exports(Masking(), calls, path, dynamic={"forward": {0: [0]}}, iree=True)
