"""With `inputs`, `compile` does all compiling at once."""

import numpy as np
import pytest
import torch
from torch import nn

import verglas
from tests.export import test_operators as operators
from tests.export import test_state as state
from tests.export.exporting import noise, stream
from tests.support import assert_same, load, plain
from tests.test_silero import ARCHIVE


def assert_never_compiles(model, calls, dynamic=None, **options):
    """Each method's first call is its example."""
    calls = plain(calls)
    fast = verglas.compile(model, inputs=dict(reversed(calls)), dynamic=dynamic, **options)
    before = fast.explain()
    assert before.compilations
    for method, arguments in calls:
        assert_same(fast[method](*arguments), model[method](*arguments), 1e-4)
    after = fast.explain()
    assert after.compilations == before.compilations
    assert sum(x.interpreted for x in after.segments) == sum(x.interpreted for x in before.segments)
    return after


@pytest.mark.parametrize("name", state.STATEFUL)
def test_every_structure_of_the_state(name):
    make, calls = state.STATEFUL[name]
    assert_never_compiles(load(make()), calls, backend="numpy")


def test_silero_with_any_batch():
    calls = [("forward", (noise(n, 512, seed=n) / 9, 16000)) for n in (1, 1, 3, 3, 1, 2)]
    calls.insert(4, ("reset_states", ()))
    assert_never_compiles(verglas.load(ARCHIVE), calls, {"forward": {"x": [0]}})


def test_any_sizes():
    calls = operators.sentences((2, 7), (1, 1), (3, 2), (1, 16), (0, 3))
    assert_never_compiles(load(operators.Sequence()), calls, operators.SENTENCE_AXES)


def test_dynamic_numbers():
    assert_never_compiles(load(state.Looping()), state.LOOPS, state.LOOP_AXES, backend="numpy")


class Split(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(3)

    def forward(self, x, shift: int):
        y = torch.cumsum((x * 2 + shift).relu().sqrt(), 0)
        self.total += (y * 3).tanh().sum(0)
        return y + self.total


def test_a_method_of_several_segments():
    calls = [("forward", (noise(n, 3), n + 5)) for n in (4, 1, 0, 9, 2)]
    options = {"fallback_ops": ["aten::cumsum"], "min_block_size": 1}
    report = assert_never_compiles(load(Split()), calls, {"forward": {0: 0, 1: []}}, **options)
    assert len(report.segments) > 1


def test_other_calls_still_work():
    model, (_, example) = load(state.Gate()), *plain(stream(1, 3))
    fast, wider = verglas.compile(model, "numpy", inputs={"forward": example}), np.ones(3)
    assert_same(fast(wider), model(wider))


@pytest.mark.parametrize("fallback_ops", [[], ["aten::cumsum"]])
def test_an_example_that_raises_is_an_error(fallback_ops):
    inputs = {"forward": (plain(noise(2, 4)), 1)}
    with pytest.raises(verglas.ProgramError, match="add_"):
        verglas.compile(load(Split()), "numpy", inputs=inputs, fallback_ops=fallback_ops)


def test_dynamic_needs_inputs():
    with pytest.raises(verglas.UsageError, match="`inputs` gives arguments"):
        verglas.compile(load(Split()), dynamic={"forward": {"x": [0]}})


class LateLog(nn.Module):
    items: list[torch.Tensor]

    def __init__(self, kind):
        super().__init__()
        self.items, self.count, self.kind = [], 0, kind

    def forward(self, x):
        self.count += 1
        if self.count > 20:
            if self.kind == "rebound":
                self.items = self.items + [x * 2]  # noqa: RUF005
            else:
                self.items.append(x * 2)
            if self.kind == "window" and len(self.items) > 6:
                self.items.pop(0)
        return x.relu() * self.count + len(self.items)

    @torch.jit.export
    def summary(self):
        if len(self.items) < 2:
            return torch.zeros(3)
        return torch.stack(self.items).sum([0, 1]) + self.items[-2][0] * self.items[0][0]


@pytest.mark.parametrize("kind", ["appended", "rebound", "window"])
def test_a_list_that_starts_growing_late(kind):
    pairs = ([("forward", (noise(4, 3, seed=n),)), ("summary", ())] for n in range(32))
    calls, dynamic = [call for pair in pairs for call in pair], {"forward": {"x": [0]}}
    assert_never_compiles(load(LateLog(kind)), calls, dynamic, backend="numpy", min_block_size=1)


class Steps(nn.Module):
    def forward(self, x):
        h, outs = x[0], []
        for row in x:
            h = (h + row).tanh()
            outs.append(h)
        return outs, h


def test_a_list_that_is_returned_with_its_last_item():
    calls = [("forward", (noise(n, 3),)) for n in (4, 1, 9)]
    assert_never_compiles(load(Steps()), calls, {"forward": {"x": [0]}}, backend="numpy")


class Reordered(nn.Module):
    def forward(self, unused, gain: float, pair: tuple[torch.Tensor, torch.Tensor], rows: int):
        y = (pair[0].relu() + pair[1].sum())[:rows]
        return (y[0] if len(y) > 30 else y) * gain


def test_arguments_that_a_method_uses_out_of_order():
    calls = [("forward", (noise(1), 2.0, (noise(n, 3), noise(n + 1, 3)), n)) for n in (4, 1, 40)]
    model, dynamic = load(Reordered()), {"forward": {"pair": [0], "rows": []}}
    assert assert_never_compiles(model, calls, dynamic, backend="numpy").compilations == 1
