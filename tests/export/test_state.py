"""State and run-time conditions survive export, or it is refused."""

import copy
from functools import partial

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.export.exporting import assert_exports, noise, stream
from tests.support import assert_same, load, plain


class Ring(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.rows, self.position, self.filled = torch.zeros(length, 3), 0, 0

    def forward(self, x):
        self.rows[self.position] = x
        self.position += 1
        if self.position == self.rows.size(0):
            self.position = 0
        self.filled = min(self.filled + 1, self.rows.size(0))
        return self.rows[: self.filled].mean(0), self.rows[self.position - 2], self.position


class Delay(nn.Module):
    """Reads a window that may wrap around."""

    def __init__(self):
        super().__init__()
        self.line, self.head = torch.zeros(2, 24), 0

    def forward(self, x):
        end = self.head + 4
        self.line[:, self.head : end] = x
        self.head = end % 24
        if end >= 18:
            return self.line[:, end - 18 : end].cumsum(1)
        return torch.cat([self.line[:, end - 18 :], self.line[:, :end]], 1).cumsum(1)


class Counters(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.gain, self.phase, self.seed = 0, 1.0, False, 7
        self.table = noise(5, 3)

    @torch.jit.export
    def reset(self, gain: float):
        self.steps, self.gain = 0, gain

    def forward(self, x):
        self.steps += 1
        self.gain = max(self.gain * 0.9, 0.5) + 1 / self.steps
        self.phase = not self.phase
        self.seed = (self.seed * 1103515245 + 12345) % 1000003
        if self.steps % 3 == 0 and self.phase:
            x = -x
        x = x * [self.gain, 2.0][self.steps % 2] + (self.steps >> 1) + (self.steps & 3)
        return x * self.gain + self.table[self.seed % 5] + self.table[self.steps % 5] / self.steps


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.level, self.hold, self.peak = torch.zeros(3), 0, 0.0

    def forward(self, x):
        self.peak = max(0.8 * self.peak, float(x.max()))
        if bool(x.sum() > 1):
            self.hold = 3
            self.level = self.level + x
        elif self.hold > 0:
            self.hold -= 1
            self.level.mul_(0.5)
        else:
            return torch.zeros(3)
        return self.level * self.peak + x[int(x.argmax())]


class Frames(nn.Module):
    frames: list[Tensor]
    named: dict[str, Tensor]

    def __init__(self):
        super().__init__()
        self.frames, self.slot = [torch.zeros(3) for _ in range(5)], 0
        self.named = {"a b": torch.ones(3)}

    def forward(self, x):
        old = self.frames[self.slot]
        self.frames[self.slot] = x + self.named["a b"]
        self.named["a b"] = old * 0.5
        self.slot = (self.slot + 1) % 5
        return old


class Repeats(nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0

    def forward(self, x):
        self.count = min(self.count + 1, 6)
        for i in range(self.count):
            x = x.sin() + i
        return x


class Tied(nn.Module):
    def __init__(self, rebinds):
        super().__init__()
        self.a = self.b = torch.zeros(3)
        self.rebinds = rebinds

    def forward(self, x):
        if self.rebinds:
            self.a, self.b = self.b + x, self.a * 0.5
        else:
            self.a.add_(x)
        return self.a - 2 * self.b


class Lazy(nn.Module):
    previous: Tensor | None

    def __init__(self):
        super().__init__()
        self.previous, self.rate = None, 0

    def forward(self, x, rate: int):
        previous = self.previous
        if previous is None or self.rate != rate:
            previous = torch.zeros_like(x)
        self.previous, self.rate = x.flip(0), rate
        return x - previous


class Shifting(nn.Module):
    """Each kind uses a piece of state after another has taken its place."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.a, self.b, self.c = kind, noise(3), noise(3, seed=1), noise(3, seed=2)

    def forward(self, x):
        if self.kind == "recursive filter":
            y = x + 0.5 * self.a - 0.25 * self.b
            self.a, self.b = y, self.a
        elif self.kind == "old state":
            y, self.a = self.a, x + 1
        else:
            self.a, self.b, self.c = self.b, self.c, self.a
            y = x + self.a - 2 * self.b
        return y


class Growing(nn.Module):
    recent: list[Tensor]

    def __init__(self):
        super().__init__()
        self.seen, self.before, self.recent = torch.zeros(0, 3), torch.zeros(0, 3), []

    @torch.jit.export
    def reset(self):
        self.seen, self.recent = torch.zeros(0, 3), self.recent[:0]

    def forward(self, x):
        self.before, self.seen = self.seen, torch.cat([self.seen, x[None]])
        self.recent = [x * 2] + self.recent[:2]  # noqa: RUF005
        return self.seen * 2, self.before.sum(0), torch.stack(self.recent).sum(0)


class Strided(nn.Module):
    """Whether `reshape` gives a view, and the write reaches the state, differs after a call."""

    def __init__(self):
        super().__init__()
        self.kept = torch.zeros(2, 3)

    def forward(self, x):
        self.kept.reshape(-1).add_(1)
        self.kept.mul_(0.5)
        self.kept = torch.cat([self.kept, x], 1)[:, -3:]
        return self.kept


class Turned(nn.Module):
    """A product lies in memory as the state does, so `reshape` copies it after the first call."""

    def __init__(self):
        super().__init__()
        self.kept = torch.ones(3, 3)

    def forward(self, x):
        y = self.kept * 2
        y.reshape(-1).add_(1)
        self.kept = (x + 1).t()
        return y


class Joining(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.zeros(3), torch.zeros(3)

    def forward(self, x):
        self.a.add_(x)
        y = self.a + self.b
        self.b = self.a
        return y


class DoubleBuffer(nn.Module):
    def __init__(self):
        super().__init__()
        self.front, self.back = noise(3), noise(3, seed=1)

    def forward(self, x):
        self.back[1:] = self.front[:2] + x[1:]
        if bool(x[0] > 0):
            self.front, self.back = self.back, self.front
        return self.front - self.back


class Trading(nn.Module):
    """Its loop gives each tensor what another one held."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.turns = noise(3), noise(3, seed=1), 0

    def forward(self, x):
        a, b, line = self.a * 1, self.b * 2, x * 3
        before = line.clone()
        for i in range(self.turns):
            a, b, before = b, a, line.clone()
            line[i % 3] = float(i)
        self.a, self.b, self.turns = a + x, b * 0.5, self.turns + 1
        return a - b, line - before


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = nn.LSTM(3, 4).eval()

    def forward(self, x, turns: int, scale: float, negates: bool):
        parts = [x[0]]
        for turn in range(turns):
            parts.append(parts[-1] * scale + turn)
        while bool(x.abs().max() > 0.1):
            x = x / 2
        y, _ = self.layer(-x if negates else x)
        return y, torch.stack(parts), scale * 2, turns + 1


LOOPS = [
    ("forward", (noise(length, 3), turns, 0.25 * turns, turns == 2))
    for length, turns in [(4, 2), (1, 0), (9, 5)]
]
LOOP_AXES = {"forward": {0: [0], 1: [], 2: [], 3: []}}
DELAY_LINES = ["recursive filter", "old state", "rotation"]
STATEFUL = {
    "double buffer": (DoubleBuffer, stream(8, 3)),
    "trading": (Trading, stream(5, 3)),
    **{kind: (partial(Shifting, kind), stream(5, 3)) for kind in DELAY_LINES},
    "growing": (Growing, [*stream(5, 3), ("reset", ()), *stream(2, 3)]),
    "strided and written": (Strided, stream(4, 2, 1)),
    "memory order": (Turned, stream(3, 3, 3)),
    "tied by a call": (Joining, stream(4, 3)),
    "no shape yet": (Lazy, [("forward", (noise(3, seed=seed), 8000)) for seed in range(3)]),
    "short ring": (lambda: Ring(5), stream(13, 3)),
    "long ring": (lambda: Ring(100_000), stream(3, 3)),
    "delay": (Delay, stream(14, 2, 4)),
    "counters": (Counters, [*stream(10, 3), ("reset", (2.0,)), *stream(4, 3)]),
    "gate": (Gate, stream(30, 3)),
    "containers": (Frames, stream(12, 3)),
    "loop over state": (Repeats, stream(8, 3)),
    "tied and written": (lambda: Tied(False), stream(4, 3)),
    "tied and rebound": (lambda: Tied(True), stream(4, 3)),
}


@pytest.mark.parametrize("state", ["globals", "arguments"])
@pytest.mark.parametrize("name", STATEFUL)
def test_state_carries_over(name, state, path):
    make, calls = STATEFUL[name]
    text = assert_exports(make(), calls, path, state=state)
    assert ("ml_program" in text) == (state == "globals")


def test_loops_stay_loops_and_numbers_can_be_dynamic(path):
    text = assert_exports(Looping(), LOOPS, path, dynamic=LOOP_AXES)
    assert text.count("scf.while") + text.count("scf.for") == 3


@pytest.mark.parametrize("name", ["short ring", "delay", "counters"])
def test_starts_from_the_current_state(name, path):
    make, calls = STATEFUL[name]
    assert_exports(make(), calls, path, warm_up=calls[:3])


class Noisy(nn.Module):
    def forward(self, x):
        return x + torch.rand(3), torch.randn(2)


def test_the_generator_is_state(path):
    model, x = load(Noisy()), plain(noise(3))
    verglas.export(model, path, {"forward": x})
    exported = verglas.load(path)
    first, second = exported(x), exported(x)
    assert (first[0] != second[0]).all() and (abs(first[0] - x - 0.5) <= 0.5).all()


class Spectral(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = torch.ones(2, 4, dtype=torch.complex64)

    def forward(self, x):
        self.last = torch.fft.rfft(x) + 0.5j * self.last
        return torch.fft.irfft(self.last), self.last.abs()


@pytest.mark.parametrize("state", ["globals", "arguments"])
def test_complex_numbers_are_pairs(state, path):
    assert_exports(Spectral(), stream(3, 2, 6), path, state=state)


def test_invariant_state_needs_no_branch(path):
    calls = [("forward", (noise(3, seed=seed), 8000)) for seed in range(4)]
    text = assert_exports(Lazy(), calls, path, warm_up=calls[:1])
    assert "scf.if" not in text
    assert "@state_i64" not in text


def test_state_that_another_call_would_change_is_kept(path):
    calls = [("forward", (noise(3, seed=seed), 8000)) for seed in range(4)]
    text = assert_exports(Lazy(), calls, path, warm_up=[("forward", (noise(3), 16000))])
    assert "scf.if" in text


def test_exported_state_is_saved_and_copied(path, tmp_path):
    model, x = load(Ring(2)), plain(noise(3))
    verglas.export(model, path, {"forward": x})
    running = verglas.load(path)
    for scale in (1, -float("inf")):
        assert_same(running(x * scale), model(x * scale))
    running.save(tmp_path / "once.mlir")
    verglas.load(tmp_path / "once.mlir").save(tmp_path / "twice.mlir")
    want = model(x)
    for other in (copy.deepcopy(running), verglas.load(tmp_path / "twice.mlir"), running):
        assert_same(other(x), want)


class Refused(nn.Module):
    history: list[Tensor]

    def __init__(self):
        super().__init__()
        self.whole, self.history, self.mode, self.calls = torch.zeros(6), [], "a", 0
        self.part = self.whole[:3]

    @torch.jit.export
    def overlapping(self, x):
        self.part.add_(x)
        return self.whole * 2

    @torch.jit.export
    def appending(self, x):
        self.history.append(x)
        return len(self.history)

    @torch.jit.export
    def switching(self, x):
        self.mode += "a"
        return x * len(self.mode)

    @torch.jit.export
    def limited(self, x):
        self.calls += 1
        assert self.calls < 3, "too many calls: {}".format(self.calls)  # noqa: UP032
        return x

    @torch.jit.export
    def writing(self, x):
        return x.relu_()

    @torch.jit.export
    def printing(self, x):
        print(x)
        return x

    @torch.jit.export
    def wavering(self, x):
        return x if bool(x.sum() > 0) else x[None]

    @torch.jit.export
    def reordering(self, x):
        if bool(x.sum() > 0):
            return {"low": x - 1, "high": x + 1}
        return {"high": x + 1, "low": x - 1}

    @torch.jit.export
    def either(self, x) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        if bool(x.sum() > 0):
            return x, None
        return None, x

    @torch.jit.export
    def exact(self, x):
        self.calls = (self.calls + 1) % 2
        return x.expand(3, 3).cumsum(self.calls)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("overlapping", r"aten::add_ at .*\.py:\d+.*'part', which may share its memory"),
        ("appending", r"'history' takes ever new forms: .*append at .*\.py:\d+"),
        ("switching", r"'mode' takes ever new forms: .* at .*\.py:\d+"),
        ("writing", r"aten::relu_ at .*writes to the argument 'x'"),
        ("printing", r"Print at .*it prints"),
        ("wavering", "ranks or dtypes of its results depend on data"),
        ("reordering", "order, ranks or dtypes of its results depend on data"),
        ("either", "order, ranks or dtypes of its results depend on data"),
        ("exact", r"\.py:\d+.*cumsum.*no one function serves"),
    ],
)
def test_refusals(method, message, path):
    path.write_text("earlier")
    with pytest.raises(verglas.UnsupportedError, match=f"cannot export {method}: .*{message}"):
        verglas.export(load(Refused()), path, {method: plain(noise(3))})
    assert path.read_text() == "earlier"


def test_an_assertion_on_state_is_kept(path):
    x = plain(noise(3))
    verglas.export(load(Refused()), path, {"limited": x})
    exported = verglas.load(path)
    assert_same([exported.limited(x), exported.limited(x)], [x, x])
    with pytest.raises(verglas.ProgramError, match="too many calls"):
        exported.limited(x)
