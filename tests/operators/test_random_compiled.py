"""Random draws in compiled code, with the generator as state."""

import copy
import io
import multiprocessing

import numpy as np
import pytest
import torch

import verglas
from tests.operators.compiled import function_of, statements_of
from tests.operators.test_random import chances
from tests.support import archive_of, assert_same, load, observe

BACKENDS = ["numpy", "native"]


def drawing(body):
    module = torch.jit.script(type("Drawing", (torch.nn.Module,), {})())
    module.define("def seed(self, n: int):\n  torch.manual_seed(n)\n")
    module.define(f"def forward(self, x):\n{statements_of(body)}")
    return module


def compiled(archive, backend):
    return verglas.compile(verglas.load(io.BytesIO(archive)), backend=backend, threads=1)


def assert_only_seeding_is_interpreted(model):
    report = model.explain()
    assert len(report.fallbacks) == 1, report
    assert not any(segment.interpreted for segment in report.segments), report


@pytest.mark.parametrize(
    "body",
    [
        "torch.rand_like(x), torch.rand(x.shape, dtype=torch.float64), x.half().uniform_(-2., 5.)",
        "torch.randn_like(x), torch.randn([3])",
        "torch.randn(x.shape, dtype=torch.float64), x[:, :2].normal_(1., 2.)",
        "torch.randn(x.shape, dtype=torch.complex64), torch.normal(x, x + 1)",
        "torch.randint(-5, 90, x.shape), torch.randint(x.size(0) + 1, [4]), x.long().random_()",
        "torch.randint(-(1 << 62), (1 << 62) + 5, x.shape), torch.randint(1 << 40, x.shape)",
        "torch.bernoulli(x), torch.bernoulli(x.t(), 0.3), x.exponential_(3.)",
        "torch.dropout(x.t(), 0.3, True), torch.feature_alpha_dropout(x[None], 0.3, True)",
        "torch.multinomial(x, 2), torch.multinomial(x.sum(0) + 1, 1, True)",
        "for i in range(x.size(0) % 5): x = x + torch.randn([3]); x",
        "if bool(torch.rand([]) < 0.5): x = x * torch.rand_like(x); x",
    ],
)
def test_seeded_draws_are_torchs_at_every_size(body):
    archive = archive_of(drawing(body))
    draws = [("forward", (chances(rows, 3),)) for rows in (7, 2, 1, 0, 16, 5, 208, 1, 700, 3)]
    calls = [("seed", (5,)), *draws, ("seed", (6,)), *draws[:2]]
    want = observe(torch.jit.load(io.BytesIO(archive)), calls)
    for backend in BACKENDS:
        model = compiled(archive, backend)
        assert_same(observe(model, calls), want, 1e-5)
        assert_only_seeding_is_interpreted(model)
        assert len(model.kernels()) <= 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_failed_call_draws_once(backend):
    """The compiled code takes its draws back, and the interpreter goes as far as torch does."""
    archive = archive_of(drawing("y = torch.rand([700]); y[x] + torch.randn([1])"))
    calls = [("seed", (1,)), *(("forward", (torch.tensor([i]),)) for i in (3, 700, 5, 900, 1))]
    model = compiled(archive, backend)
    assert_same(observe(model, calls), observe(torch.jit.load(io.BytesIO(archive)), calls))
    assert_only_seeding_is_interpreted(model)


def test_a_spare_normal_number_is_kept_as_its_bits():
    model = load(
        function_of("g = torch.Generator(seed=n); torch.randn([1], generator=g), g", "n: int")
    )
    pair = load(
        function_of("torch.randn([2], generator=torch.Generator(seed=n), dtype=7)", "n: int")
    )
    for seed in range(20):
        assert model(seed)[1][-1:].view(np.float64) == pair(seed)[1]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", BACKENDS)
def test_unseeded_calls_copies_and_forks_do_not_repeat_each_other(backend):
    function = load(function_of("torch.rand([8])", ""))
    model = verglas.compile(function, backend=backend, require_full_compilation=True)
    drawn = [model(), copy.deepcopy(model)(), copy.deepcopy(model)()]
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(2):
        child = context.Process(target=lambda: results.put(model()))
        child.start()
        child.join()
        assert child.exitcode == 0
        drawn.append(results.get())
    assert len({x.tobytes() for x in [*drawn, model()]}) == 6
