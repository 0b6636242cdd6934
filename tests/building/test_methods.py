"""Libraries answer a sequence of calls as TorchScript does, on every target that can run here."""

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.building.driving import assert_library_matches, drive
from tests.support import load
from tests.test_silero import ARCHIVE, stream

every_target = pytest.mark.parametrize("target", ["host", "aarch64", "wasm32"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@every_target
def test_silero_with_two_methods(target, tmp_path):
    frames = stream(16000, 1, 24)
    calls = [*frames[:20], ("reset_states", ()), *frames[18:]]
    _, moves = assert_library_matches(torch.jit.load(ARCHIVE), calls, tmp_path, None, target)
    assert moves == 0
    assert max(file.stat().st_size for file in tmp_path.glob("*model.*")) < 1.6e6


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(5, 19)
        self.calls, self.level, self.is_odd = 7, 0.5, False

    def forward(self, x: Tensor, count: int, gain: float, negate: bool):
        self.calls += 1
        self.level = self.level * gain
        self.is_odd = not self.is_odd
        y = self.linear(x) * gain
        if negate:
            y = -y
        for _ in range(count):
            y = torch.tanh(y)
        return {"y": y, "sum": y.sum(0)}, self.calls, self.level, self.is_odd, y > 0

    @torch.jit.export
    def select(self, pair: tuple[Tensor, Tensor]):
        x, limit = pair
        return x[x > limit], torch.nonzero(x > limit), x.to(torch.float16)


@every_target
def test_dynamic_axes_numbers_and_results_that_depend_on_data(target, tmp_path):
    sizes = [(3, 2, 1.5, False), (1, 0, -2.0, True), (0, 1, 0.25, False), (70, 5, 1.0, True)]
    calls = [("forward", (torch.randn(n, 5), *numbers)) for n, *numbers in sizes]
    calls += [("select", ((torch.randn(4, 9), torch.tensor(x)),)) for x in (0.0, 9.0, -9.0)]
    dynamic = {"forward": {0: [0], 1: [], 2: [], 3: []}}
    assert_library_matches(Mixed(), calls, tmp_path, dynamic, target)


class Log(nn.Module):
    """Has state of every kind, and fails after it has written to all of it."""

    def __init__(self):
        super().__init__()
        self.rows, self.positive = torch.ones(2, 33), torch.zeros(0)
        self.table, self.count = torch.arange(40.0), 0

    def forward(self, x: Tensor, index: Tensor):
        self.count += 1
        self.table[3:20] += 1
        self.rows = torch.cat([self.rows, x])
        self.positive = torch.cat([self.positive, x[x > 0]])
        picked = self.table[index]
        if bool(x.sum() > 1000):
            raise ValueError("too loud")
        return self.rows * 2, self.positive, picked, self.count

    @torch.jit.export
    def trim(self):
        self.rows = self.rows[-1:]

    @torch.jit.export
    def total(self):
        return self.rows.sum() + self.positive.sum() + self.table.sum()


def log_calls(count):
    return [("forward", (torch.randn(1 + i % 4, 33), torch.tensor([5, i]))) for i in range(count)]


@every_target
def test_state_grows_and_moves_to_larger_blocks(target, tmp_path):
    calls = [*log_calls(15), ("total", ()), ("trim", ()), *log_calls(2), ("total", ())]
    _, moves = assert_library_matches(Log(), calls, tmp_path, {"forward": {0: [0]}}, target)
    assert moves > 3


@every_target
def test_a_failed_call_changes_nothing(target, tmp_path):
    good, dynamic = log_calls(4), {"forward": {0: [0]}}
    want, _ = assert_library_matches(Log(), good, tmp_path, dynamic, target)
    loud = ("forward", (torch.full((2, 33), 99.0), torch.tensor([0, 1])))
    outside = ("forward", (torch.ones(1, 33), torch.tensor([0, 40])))
    got, _ = drive(tmp_path, [x for call in good for x in (loud, outside, call)], target)
    assert all("too loud" in message for message in got[0::3])
    assert all("out of" in message for message in got[1::3])
    assert repr(got[2::3]) == repr(want)


class Window(nn.Module):
    def __init__(self):
        super().__init__()
        self.past = torch.zeros(0, 64)

    def forward(self, x: Tensor):
        self.past = torch.cat([self.past, x])[-50:]
        return (self.past @ x.t()).softmax(0).t() @ self.past


class Prefix(nn.Module):
    def __init__(self):
        super().__init__()
        self.past, self.length = torch.zeros(60, 64), 0

    def forward(self, x: Tensor):
        self.past[self.length] = x[0]
        self.length += 1
        past = self.past[: self.length].exp()
        return (past @ x.t()).softmax(0).t() @ past


@pytest.mark.parametrize("module", [Window, Prefix])
def test_the_size_covers_a_need_that_levels_off(module, tmp_path):
    calls = [("forward", (torch.randn(1, 64) / 4,)) for _ in range(62)]
    assert assert_library_matches(module(), calls, tmp_path)[1] == 0


class Spectrum(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = torch.zeros(9, dtype=torch.complex64)

    def forward(self, x: Tensor, turn: Tensor):
        self.last = self.last * 0.5 + torch.fft.rfft(x).sum(0) * turn
        return self.last, torch.fft.rfft(x)


def test_complex_tensors(tmp_path):
    turn = torch.randn(9, dtype=torch.complex64)
    calls = [("forward", (torch.randn(n, 16), turn)) for n in (2, 3, 1)]
    assert_library_matches(Spectrum(), calls, tmp_path, {"forward": {0: [0]}})


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v2", "aarch64", "wasm32"])
def test_convolutions_and_sorting(target, tmp_path):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(
                nn.Conv2d(3, 32, 3), nn.GELU(), nn.Conv2d(32, 32, 3, padding=1), nn.MaxPool2d(2)
            )

        def forward(self, x: Tensor):
            return self.layers(x).flatten(1).floor().sort().values, self.layers(x).mean(1)

    calls = [("forward", (torch.randn(1, 3, 14, 13),))]
    assert_library_matches(Net(), calls, tmp_path, None, target)


def test_silero_with_any_batch_and_both_rates(tmp_path):
    calls = [*stream(16000, 2, 3), *stream(8000, 2, 3), *stream(16000, 5, 2), ("reset_states", ())]
    calls += [*stream(8000, 1, 2), ("forward", (torch.zeros(1, 512), 22050)), *stream(8000, 1, 2)]
    dynamic = {"forward": {0: [0, 1], 1: []}}
    outcomes, _ = assert_library_matches(torch.jit.load(ARCHIVE), calls, tmp_path, dynamic)
    assert "Supported sampling rates" in outcomes[-3]


class Noise(nn.Module):
    def forward(self, x: Tensor):
        return x + torch.rand_like(x)


@every_target
def test_random_draws_go_on_from_call_to_call(target, tmp_path):
    x = torch.zeros(700)
    verglas.build(load(Noise()), tmp_path / "model", {"forward": x.numpy()}, target=target)
    outcomes, _ = drive(tmp_path, [("forward", (x,))] * 3, target)
    draws = np.concatenate([draw for (draw,) in outcomes])
    assert len(set(draws)) > 2090
    assert abs(draws.mean() - 0.5) < 0.04


class Arithmetic(nn.Module):
    def forward(self, x: Tensor, n: Tensor, k: int):
        whole = n * n // 7, n % (k * k + 1), n // k, n << 3, n.to(torch.int8) * 3, n.cumsum(0)
        halves = x.half() * x.half(), x.to(torch.bfloat16) + 1, x.double().half(), (x * 1e12).long()
        moved = x.topk(3), x.scatter_add(0, n % 5, x), x.argmax(), x.round(), x.clamp(-0.5, 0.5)
        special = x.erf(), x.double().erf(), x.abs().lgamma(), torch.fft.fft(x), k**0.5 / k
        return whole, halves, moved, special


@pytest.mark.parametrize("target", ["x86-64", "wasm32"])
def test_no_operation_needs_a_compilers_runtime(target, tmp_path):
    n = torch.randint(-(2**30), 2**30, (37,))
    calls = [("forward", (torch.randn(37), n, k)) for k in (3, 1000003)]
    assert_library_matches(Arithmetic(), calls, tmp_path, {"forward": {2: []}}, target)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("target", ["host", "x86-64", "x86-64-v3", "aarch64", "wasm32"])
def test_short_weights_stay_short_where_a_load_widens_them(target, dtype, tmp_path):
    layer = nn.Linear(515, 259, bias=False).to(dtype)
    layer.weight.data.copy_(torch.randint(-4, 5, layer.weight.shape) / 4)  # so that sums are exact
    calls = [("forward", (torch.randint(-1, 2, (rows, 515)).to(dtype),)) for rows in (3, 1, 17)]
    assert_library_matches(layer, calls, tmp_path, {"forward": {0: [0]}}, target)
    if dtype == torch.bfloat16 or target not in ("x86-64", "wasm32"):
        size = (tmp_path / ("model.wasm" if target == "wasm32" else "model.o")).stat().st_size
        assert size < 1.5 * layer.weight.nbytes
