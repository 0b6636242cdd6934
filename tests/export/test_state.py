"""State and run-time conditions survive export, or it is refused."""

import copy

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


STATEFUL = {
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


@pytest.mark.parametrize("name", STATEFUL)
def test_state_carries_over(name, path):
    make, calls = STATEFUL[name]
    assert_exports(make(), calls, path)


@pytest.mark.parametrize("name", ["short ring", "delay", "counters"])
def test_starts_from_the_current_state(name, path):
    make, calls = STATEFUL[name]
    assert_exports(make(), calls, path, warm_up=calls[:3])


def test_invariant_state_needs_no_branch(path):
    calls = [("forward", (noise(3, seed=seed), 8000)) for seed in range(4)]
    text = assert_exports(Lazy(), calls, path, warm_up=calls[:1])
    assert "scf.if" not in text
    assert "@rate" not in text


def test_state_that_another_call_would_change_is_kept(path):
    calls = [("forward", (noise(3, seed=seed), 8000)) for seed in range(4)]
    text = assert_exports(Lazy(), calls, path, warm_up=[("forward", (noise(3), 16000))])
    assert "mutable @rate(16000 : i64)" in text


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
        self.part, self.a, self.b = self.whole[:3], torch.zeros(3), torch.zeros(3)

    @torch.jit.export
    def overlapping(self, x):
        self.part.add_(x)
        return self.whole * 2

    @torch.jit.export
    def joining(self, x):
        self.a.add_(x)
        y = self.a + self.b
        self.b = self.a
        return y

    @torch.jit.export
    def growing(self, x):
        self.a = torch.cat([self.a, x])
        return self.a.sum()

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
        assert self.calls < 1000, "too many calls: {}".format(self.calls)  # noqa: UP032
        return x

    @torch.jit.export
    def writing(self, x):
        return x.relu_()

    @torch.jit.export
    def random(self, x):
        return x + torch.rand(3)

    @torch.jit.export
    def selecting(self, x):
        return x.nonzero()

    @torch.jit.export
    def converging(self, x):
        while bool(x.abs().max() > 0.1):
            x = x / 2
        return x


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("overlapping", r"aten::add_ at .*\.py:\d+.*'part', which may share its memory"),
        ("joining", r"aten::add_ at .*'a', which may share its memory"),
        (
            "growing",
            r"\.py:\d+.*'a' changes from float32\[3\] to float32\[6\].*call the model once",
        ),
        ("appending", "'history' changes its length"),
        ("switching", "'mode' changes in a way that no global can hold"),
        ("limited", r"script.raise at .*depends on data or state"),
        ("writing", r"aten::relu_ at .*writes to tensor argument 0"),
        ("random", r"aten::rand at .*random numbers"),
        ("selecting", r"aten::nonzero at .*\.py:\d+"),
        ("converging", r"scf.while at .*iterations"),
    ],
)
def test_refusals(method, message, path):
    path.write_text("earlier")
    with pytest.raises(verglas.UnsupportedError, match=f"cannot export {method}: .*{message}"):
        verglas.export(load(Refused()), path, {method: plain(noise(3))})
    assert path.read_text() == "earlier"


def test_state_without_a_shape_yet_is_refused(path):
    with pytest.raises(verglas.UnsupportedError, match=r"'previous' changes.*call the model once"):
        verglas.export(load(Lazy()), path, {"forward": (plain(noise(3)), 8000)})
