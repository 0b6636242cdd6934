"""What varies between calls must neither drop a model to numpy nor compile it without end."""

import math

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import assert_same, load, observe
from tests.test_partitioning import compiled_like_torch, forwards, reasons
from verglas.errors import CompilerWarning
from verglas.lowering.llvm.instructions import walk
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.schedule import Step
from verglas.lowering.tracing.calls import Calls
from verglas.runtime.native.jit import host_target


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor):
        y, state = self.layer(x)
        return y, state, y.is_contiguous()


def sequence(length, layer, batch=2):
    return torch.randn((batch, length, 3) if layer.batch_first else (length, batch, 3))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nn.LSTM, {"batch_first": True}),
        (nn.LSTM, {"proj_size": 2, "bidirectional": True, "num_layers": 2, "dropout": 0.5}),
        (nn.GRU, {"bias": False, "bidirectional": True, "batch_first": True}),
        (nn.RNN, {"num_layers": 2}),
        (nn.RNN, {"nonlinearity": "relu"}),
    ],
)
def test_two_versions_serve_a_recurrent_layer_at_every_length(kind, options):
    layer = kind(3, 4, **options)
    calls = forwards(*(sequence(n, layer) for n in (300, 1, 2, 7, 8, 9, 0, 16, 63, 129)))
    explanation = compiled_like_torch(Recurrent(layer).eval(), calls)
    assert not explanation.fallbacks
    assert [(step.compilations, step.interpreted) for step in explanation.segments] == [(2, 0)]


def test_a_short_sequence_stays_one_kernel():
    layer = nn.LSTM(3, 4)
    explanation = compiled_like_torch(Recurrent(layer).eval(), forwards(sequence(10, layer)) * 3)
    assert (len(explanation.segments), explanation.compilations) == (1, 1)
    assert not explanation.fallbacks


def test_lengths_and_batches_that_keep_changing_stop_being_recompiled():
    layer = nn.GRU(3, 4)
    calls = forwards(*(sequence(1 + n % 19, layer, 1 + n % 7) for n in range(60)))
    explanation = compiled_like_torch(Recurrent(layer).eval(), calls, backend="numpy")
    assert "aten::gru" not in reasons(explanation)
    assert explanation.compilations <= 3


def test_a_long_sequence_stays_a_loop():
    layer = nn.RNN(3, 4)
    compiled = verglas.compile(load(Recurrent(layer).eval()), backend="numpy")
    compiled(sequence(4000, layer).numpy())
    (function,) = compiled.kernels()
    names = [op.name for op in function.walk()]
    assert names.count("scf.for") == 1
    assert len(names) < 60


class Unchecked(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = [torch.randn(16, 3), torch.randn(16, 4)]

    def forward(self, x: Tensor, state: list[Tensor]):
        return torch.lstm(x, state, self.weights, False, 1, 0.0, False, False, False)


def test_a_compiled_layer_refuses_what_the_interpreter_does():
    x, h = torch.randn(100, 2, 3), torch.randn(1, 2, 4)
    states = [[h], [h, h, h], [h, h[0]], [h.repeat(2, 1, 1)] * 2, [h[:, :1]] * 2, [h[:0]] * 2]
    inputs = [x[:0], x[0], x[0, 0, 0], x[..., :2], x.double()]
    calls = forwards((x, [h, h]), *((x, s) for s in states), *((bad, [h, h]) for bad in inputs))
    model = load(Unchecked())
    compiled = verglas.compile(model, backend="numpy")
    observed = observe(compiled, calls)
    assert ["raised" in outcome for outcome in observed] == [False] + [True] * 11
    assert_same(observed, observe(model, calls))


class Controller(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(2)

    def forward(self, x: Tensor, dt: float, n: int):
        motion = torch.eye(2, dtype=x.dtype)
        motion[0, 1] = dt
        target = torch.tensor([[math.sin(dt), 1.0], [0.0, dt]])
        self.total.add_(x, alpha=dt).sub_(x, alpha=n)
        filled = [torch.full([2], dt), torch.full_like(x, n), x.new_full([1], dt)]
        made = [torch.scalar_tensor(dt), torch.tensor([n, 3]), torch.tensor(n > 0)]
        mixed = [x.addcmul(x, x, value=dt), x.addcdiv(x, x + 1, value=dt)]
        return motion * target + self.total, filled, made, mixed

    @torch.jit.export
    def narrow(self, x: Tensor, dt: float, n: int):
        return torch.full([2], n, dtype=torch.int8) + x.long().add(1, alpha=n)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_numbers_that_keep_changing_become_arguments_of_the_kernel(backend, dtype):
    calls = forwards(*((torch.rand(2, dtype=dtype), 1 / n, 5 - n) for n in range(1, 20)))
    explanation = compiled_like_torch(Controller(), calls, backend=backend, methods=["forward"])
    assert not explanation.fallbacks
    assert explanation.compilations <= 4


def test_a_changing_fill_value_must_still_fit_the_dtype():
    calls = [("narrow", (torch.rand(2), 0.0, n)) for n in (1, 2, 3, 127, 128, -129, 4)]
    assert not compiled_like_torch(Controller(), calls).fallbacks


class Masker(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(5, 5)

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(x)
        return torch.fft.irfft(spectrum * self.layer(x[:, :5])[0].sigmoid())


def test_complex_numbers_stay_in_the_segment():
    explanation = compiled_like_torch(Masker().eval(), forwards(torch.randn(3, 8)) * 2)
    assert (len(explanation.steps), explanation.compilations) == (1, 1)


class Accumulator(nn.Module):
    def forward(self, total: Tensor, part: Tensor) -> Tensor:
        total[0] += 1
        return (part.exp() + 1).tanh() * part.sin()


def test_inputs_that_always_overlap_leave_only_the_write_to_the_interpreter():
    compiled = verglas.compile(load(Accumulator()))
    ours, theirs = torch.zeros(2, 3).numpy(), torch.zeros(2, 3)
    for _ in range(30):
        assert_same(compiled(ours, ours[0]), Accumulator()(theirs, theirs[0]))
    assert_same(ours, theirs)
    explanation = compiled.explain()
    assert "has an alias in use" in explanation
    assert [step.compilations for step in explanation.segments if "aten::tanh" in step.ops] == [1]


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.keys, self.position = torch.zeros(2, 512, 8), 0

    def forward(self, x: Tensor):
        end = self.position + x.size(1)
        self.keys[:, self.position : end] = x
        self.position = end
        return (x @ self.keys[:, :end].transpose(1, 2)).softmax(-1), self.keys[:, :end]


def test_a_cache_that_fills_up_has_one_kernel_for_all_positions():
    explanation = compiled_like_torch(Cache(), forwards(*torch.randn(40, 2, 1, 8)))
    assert not explanation.fallbacks
    assert explanation.compilations == 1


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows, self.at = torch.zeros(4, 1024, 8), 0

    def forward(self, x: Tensor) -> Tensor:
        for layer in range(4):
            self.rows[layer, self.at] = x[layer]
            x = x + self.rows[layer, : self.at + 1].mean(0)
        self.at += 1
        return x

    @torch.jit.export
    def scattered(self, x: Tensor, places: Tensor) -> Tensor:
        self.rows[0, 5] = x[1]
        self.rows.index_copy_(1, places, torch.stack([x, -x], 1))
        self.rows[:, places - 3] = x[:, None] + 1
        return x.exp()

    @torch.jit.export
    def whole(self) -> Tensor:
        return self.rows.clone()


def test_a_large_state_is_not_copied_to_write_a_part_of_it():
    calls = forwards(*torch.randn(6, 4, 8))
    for places in ([5, 2], [1023, 0], [7, 8]):
        calls.append(("scattered", (torch.randn(4, 8), torch.tensor(places))))
    compiled, calls = verglas.compile(load(Memory())), [*calls, ("whole", ())]
    assert_same(observe(compiled, calls), observe(torch.jit.script(Memory()), calls))
    *writers, _ = compiled.kernels()
    assert len(writers) == 2
    for function in writers:
        steps = walk(Program(function, host_target()).schedule.steps)
        sizes = [step.body.size for step in steps if isinstance(step, Step)]
        assert max(size for size in sizes if isinstance(size, int)) < 1024


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_index_out_of_bounds_is_found_before_the_state_is_written(backend):
    x = torch.randn(4, 8)
    calls = [("scattered", (x * n, torch.tensor([5, n]))) for n in (9, 1024, 10)]
    model, calls = load(Memory()), [*calls, ("whole", ())]
    observed = observe(verglas.compile(model, backend=backend), calls)
    assert "raised" in observed[1]
    assert_same(observed, observe(model, calls))


class Heads(nn.Module):
    def forward(self, x: Tensor):
        rows = x.reshape(-1, x.size(2))
        rows += 1  # a view or a copy, as the layout allows
        return (x.exp() + 1).tanh(), x.transpose(0, 1)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_strided_input_may_change_in_size(backend):
    compiled = verglas.compile(load(Heads()), backend=backend)
    for n in range(2, 22):
        theirs = torch.randn(2, n + 1, 12)
        ours = theirs.numpy().copy()
        part = (slice(None), slice(None if n < 15 or n % 2 else n), slice(4))
        assert_same(compiled(ours[part]), Heads()(theirs[part]))
        assert_same(ours, theirs)
    assert not compiled.explain().fallbacks
    assert compiled.explain().compilations == 3  # fixed, any size, and a second gap


def test_a_fault_in_lowering_does_not_pass_for_the_models_own(monkeypatch):
    def broken(*_):
        raise IndexError("list index out of range")

    model = verglas.compile(load(torch.jit.script(nn.Linear(2, 2))), min_block_size=1)
    monkeypatch.setattr(Calls, "_call", broken)
    with pytest.warns(CompilerWarning, match="IndexError"):
        assert model(torch.ones(2)).shape == (2,)
    assert "gave up" in str(model.explain())


class RaisesIfAlike(nn.Module):
    def __init__(self, is_loop):
        super().__init__()
        self.is_loop = is_loop

    def step(self, x, y):
        z = x + y
        if x.size(0) == y.size(0):
            raise ValueError("alike")
        return z

    def forward(self, x, y):
        if self.is_loop:
            for _ in range(int(x.sum())):
                x = self.step(x, y)
        elif x.sum() > 0:
            x = self.step(x, y)
        return x * y.sum()


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("is_loop", [False, True])
def test_a_way_that_raises_only_under_a_guess_is_not_ruled_out(is_loop, backend):
    oracle = torch.jit.script(RaisesIfAlike(is_loop))
    model = verglas.compile(load(oracle), backend, require_full_compilation=True)
    pairs = [(-1, 2, 2), (-1, 3, 3), (1, 3, 3), (1, 3, 1), (1, 4, 1), (1, 2, 2)]
    calls = [("forward", (torch.ones(n) * sign, torch.ones(m))) for sign, n, m in pairs]
    assert_same(observe(model, calls), observe(oracle, calls))
    assert not model.explain().segments[0].interpreted


class Reshaped(nn.Module):
    def forward(self, z, sizes: list[int]):
        y = z.transpose(0, -1).reshape(sizes)
        y.add_(1)
        return y


def test_a_write_through_a_reshape_to_sizes_that_vary():
    oracle = torch.jit.script(Reshaped())
    model = verglas.compile(load(oracle), "numpy", require_full_compilation=True)
    shapes = [
        (2, 3, 4),
        (3, 2, 4),
        (2, 5, 3),
        (4, 4, 2),
        (5, 1, 2),
        (1, 1, 3),
        (3, 1, 1),
        (6, 2, 3),
    ]
    calls = [
        ("forward", (torch.arange(float(a * b * c)).view(a, b, c), sizes))
        for a, b, c in shapes
        for sizes in ([a, b, c], [c, b, a], [c, -1, 1])
    ]
    for _ in range(2):
        before = model.explain().compilations
        assert_same(observe(model, calls), observe(oracle, calls))
    assert model.explain().compilations == before
