"""Random operators: torch's numbers once seeded, and its distributions otherwise."""

import copy
import io
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.operators.scripting import script_function
from tests.support import (
    STAGES,
    archive_of,
    assert_matches_torch,
    assert_same,
    load,
    observe,
    plain,
)

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
ANY_FLOAT = """
torch.rand(x.shape, dtype=x.dtype, generator=g)
torch.randn(x.shape, dtype=x.dtype, generator=g)
torch.rand_like(x, generator=g)
torch.randn_like(x, generator=g)
torch.randn_like(x, generator=g, memory_format=torch.contiguous_format)
torch.rand(x.shape, generator=g, out=x)
torch.randn(x.shape, generator=g, out=x)
torch.randint(-5, 90, x.shape, generator=g, out=x)
torch.randint(-3001, 5003, x.shape, dtype=x.dtype, generator=g)
torch.randint_like(x, 7, generator=g)
torch.randint_like(x, 2, 9, generator=g)
torch.randperm(x.numel(), dtype=x.dtype, generator=g)
x.uniform_(-2., 5., generator=g)
x.normal_(1., 2., generator=g)
x.random_(generator=g)
x.random_(7, generator=g)
x.random_(3, None, generator=g)
x.bernoulli_(0.3, generator=g)
x.bernoulli_(x.flip(0), generator=g)
torch.bernoulli(x, generator=g)
torch.bernoulli(x, 0.8, generator=g)
torch.bernoulli(x.double(), generator=g, out=x)
torch.normal(x, 2., generator=g)
torch.normal(1., x, generator=g)
torch.normal(x, x + 1, generator=g)
torch.normal(x + 1, 2., generator=g, out=x)
torch.normal(1., 3., x.shape, dtype=x.dtype, generator=g)
x.exponential_(3., generator=g)
x.geometric_(0.4, generator=g)
x.log_normal_(0., 0.5, generator=g)
x.cauchy_(1., 2., generator=g).atan()
torch.dropout(x, 0.3, True)
torch.dropout(x, 1., True)
torch.dropout_(x, 0.6, True)
torch.feature_dropout(x, 0.5, True)
torch.alpha_dropout(x, 0.3, True)
torch.feature_alpha_dropout(x, 0.3, True)
torch.native_dropout(x, 0.3, True)[0]
torch.native_dropout(x, 1., True)[0]
""".strip().splitlines()
OTHERS = """
torch.randint((1 << 28) - 1, [9])
torch.randint((1 << 28), [9])
torch.randint(-(1 << 62), (1 << 62) + 5, [9])
torch.randint((1 << 30) + 1, (1 << 40) + 1, [9], dtype=torch.float32)
torch.randint(-100, 100, [9], dtype=torch.int8)
torch.randint(2, [9], dtype=torch.bool)
torch.randint(300, [9], dtype=torch.uint8)
torch.randperm(0)
torch.randperm(1500)
x.long().random_()
x.int().random_()
x.byte().random_()
(x > 0).random_()
x.long().random_(-9223372036854775807 - 1, None)
x.uniform_(3., 2.)
torch.rand([5], dtype=torch.complex64)
torch.randn([5], dtype=torch.complex64)
torch.randn([3, 7], dtype=torch.complex128)
torch.rand([50000], dtype=torch.bfloat16).max()
torch.randn([])
torch.empty(3).normal_(0., 1., generator=None).unsqueeze_(0)
torch.multinomial(x, 1)
torch.multinomial(x.t(), 1, True)
torch.multinomial(x, 4)
torch.multinomial(x.half(), 4)
torch.multinomial(x[0].double(), 3)
torch.multinomial(x, 300, True)
torch.multinomial(x[:, 1].double(), 300, True)
torch._C._nn.scaled_dot_product_attention(x[None, None], x[None, None], x[None, None], None, 0.4)
torch._C._nn.scaled_dot_product_attention(x, x[:3], x[:3], None, 0.4)
""".strip().splitlines()


def seeded(expression, source="None"):
    """The draws around the expression show that it uses as many bits as in torch."""
    return script_function(f"""def f(x, seed: int):
        torch.manual_seed(seed)
        g = {source}
        before = torch.randn([1], generator=g)
        drawn = {expression}
        return before, drawn, torch.randn([2], generator=g), torch.rand([2]), x
    """)


def chances(*shape, dtype=torch.float32):
    return torch.linspace(0.1, 0.9, int(np.prod(shape))).reshape(shape).to(dtype)


def array_like(x):
    """`plain` would make it contiguous."""
    whole = plain(torch.empty(0, dtype=x.dtype).set_(x.untyped_storage()))
    return np.lib.stride_tricks.as_strided(whole, x.shape, [s * x.itemsize for s in x.stride()])


@pytest.mark.parametrize("expression", ANY_FLOAT)
def test_seeded_draws_are_torchs_in_every_dtype_size_and_layout(expression):
    function = seeded(expression, "torch.manual_seed(torch.Generator(), seed + 1)")
    model = load(function)
    for seed, dtype in enumerate(FLOATS):
        inputs = [
            chances(*shape, dtype=dtype) for shape in [(0, 2), (3, 5), (2, 8), (7, 5), (4, 8)]
        ]
        inputs += [chances(5, 7, dtype=dtype).t(), chances(4, 9, dtype=dtype)[:, ::2]]
        inputs.append(chances(2, 3, 2, 4, dtype=dtype).to(memory_format=torch.channels_last))
        for x in inputs:
            got = model(array_like(x), seed)
            with torch.jit.optimized_execution(False):
                want = function(x, seed)
            assert_same(got, want, 2 * torch.finfo(dtype).eps + 1e-5)


@pytest.mark.parametrize("expression", OTHERS)
def test_other_seeded_draws_are_torchs(expression):
    calls = [("forward", (chances(6, 9), seed)) for seed in (0, -3, 2**40 + 1)]
    assert_matches_torch(seeded(expression), calls, tolerance=1e-5)


class Trained(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 4, 3, dropout=0.5, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 4, 2, dropout=0.5)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 8, 0.3)

    def forward(self, x):
        torch.manual_seed(1)
        return self.encoder(self.gru(self.lstm(x)[0])[0]), torch.rand(2)


def test_layers_in_training_drop_what_torch_drops():
    assert_matches_torch(Trained(), [("forward", (chances(3, 5, 4),))], ("load", "native"))


UNMATCHED = [
    "torch.poisson(x * 10)",
    "torch.binomial(x * 20, x)",
    "torch._standard_gamma(x)",
    "torch._sample_dirichlet(x.expand(2, len(x)).t())[:, 0]",
    "torch.multinomial(torch.tensor([1., 0., 3.]).half(), len(x), True)",
]


@pytest.mark.parametrize("expression", UNMATCHED)
def test_a_seeded_draw_that_would_differ_is_refused(expression):
    with pytest.raises(verglas.UnsupportedError, match="with a seeded generator"):
        load(seeded(expression))(np.full(4, 0.25, np.float32), 0)


@pytest.mark.parametrize(
    "expression",
    [
        *UNMATCHED,
        "torch.rand_like(x)",
        "torch.randn(x.shape)",
        "x[::2].normal_(1., 2.).repeat(2)",
        "torch.randint(3, 9, x.shape)",
        "torch.randperm(len(x))",
        "torch.bernoulli(x, 0.9)",
    ],
)
def test_unseeded_draws_have_torchs_distribution(expression):
    function, x = script_function(f"def f(x):\n  return {expression}\n"), torch.full([80000], 0.25)
    got, want = load(function)(x.numpy().copy()), function(x.clone()).numpy()
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    below = [np.searchsorted(np.sort(draws), want, "right") / len(want) for draws in (got, want)]
    assert np.abs(below[0] - below[1]).max() < 0.03  # Kolmogorov-Smirnov, p < 1e-12


class Jitter(nn.Module):
    def forward(self, x):
        return x + torch.rand(x.shape, generator=torch.Generator())


class Noisy(nn.Module):
    kept: torch.Generator | None

    def __init__(self):
        super().__init__()
        self.kept, self.left, self.right = None, Jitter(), Jitter()

    @torch.jit.export
    def seed(self, n: int):
        torch.manual_seed(n)
        own = torch.Generator()
        own.manual_seed(n + 1)
        self.kept = own

    def forward(self, x: Tensor):
        first, second = torch.randn(3), torch.randn(3)
        fresh = torch.rand(3, generator=torch.Generator(device=x.device))
        y = self.left(x * 2).relu() + self.right(x).tanh()
        return y + first - second, fresh, torch.randn(3, generator=self.kept)


X = chances(3)
SEED, DRAW = ("seed", (5,)), ("forward", (X,))


def test_sequences_go_on_from_call_to_call(tmp_path):
    assert_matches_torch(Noisy(), [SEED, DRAW, DRAW, DRAW, SEED, DRAW], STAGES, tmp_path)


def reloaded(model, folder):
    model.save(folder / "model.mlir")
    return verglas.load(folder / "model.mlir")


COPIES = {
    "freeze": lambda model, _: verglas.freeze(model),
    "compile": lambda model, _: verglas.compile(model),
    "deepcopy": lambda model, _: copy.deepcopy(model),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "save": reloaded,
}


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_goes_on_with_the_sequence_and_leaves_the_original_alone(how, tmp_path):
    want = observe(torch.jit.load(io.BytesIO(archive_of(Noisy()))), [SEED, *[DRAW] * 4])
    model = load(Noisy())
    observe(model, [SEED, DRAW])
    first = COPIES[how](model, tmp_path)
    assert_same(observe(first, [DRAW]), want[2:3])
    second = COPIES[how](first, tmp_path)
    assert_same(observe(second, [DRAW] * 2), want[3:])
    assert_same(observe(first, [DRAW] * 2), want[3:])
    assert_same(observe(model, [DRAW] * 3), want[2:])


def unseeded():
    return load(script_function("def f():\n  return torch.rand([8])\n"))


@pytest.mark.parametrize("how", COPIES)
def test_unseeded_copies_do_not_repeat_each_other(how, tmp_path):
    load(Noisy()).seed(1)
    model = unseeded()
    model()
    copies = [model, COPIES[how](model, tmp_path), COPIES[how](model, tmp_path)]
    assert len({each().tobytes() for each in copies}) == 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_unseeded_forks_do_not_repeat_each_other():
    model, context = unseeded(), multiprocessing.get_context("fork")
    model()
    results = context.SimpleQueue()
    for _ in range(2):
        child = context.Process(target=lambda: results.put(model().tobytes()))
        child.start()
        child.join()
        assert child.exitcode == 0
    assert len({results.get(), results.get(), model().tobytes()}) == 3


def test_a_generator_reports_and_picks_its_seed():
    model = load(
        script_function("""def f(seed: int):
        g = torch.Generator(seed=seed)
        return torch.initial_seed(g), torch.seed(g), torch.initial_seed(g)
    """)
    )
    given, picked, reported = model(-7)
    assert (given, picked) == (-7, reported)
    assert model(-7)[1] != picked


def test_a_tensor_is_no_generator():
    model = load(Noisy())
    model.kept = np.zeros(628, np.float32)
    with pytest.raises(verglas.ProgramError, match="not the state of a Generator"):
        model(X.numpy())
