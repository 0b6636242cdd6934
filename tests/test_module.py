"""A module as Python sees it: attributes, arguments, errors, copies and threads."""

import copy
import io
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from benchmarks.inlining import call_tree
from tests.support import archive_of, assert_same, at_stage, load, observe, plain
from verglas.operators import custom
from verglas.transforms import PASSES

STAGES = ("load", "freeze", "numpy", "native")


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.linear = nn.Linear(3, 3)
        self.gain = 2.0
        self.drop = nn.Dropout(0.5)

    def forward(self, x: Tensor) -> Tensor:
        self.total.add_(x)
        return self.drop(self.linear(self.total)).tanh() * self.gain


class Stream(nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = Decoder()
        self.register_buffer("offset", torch.ones(3))
        self.scale = nn.Parameter(torch.ones(3))
        self.tied = nn.Linear(3, 3)
        self.tied.weight = self.decoder.linear.weight
        self.calls = 0
        self.sizes = [1, 2]

    def forward(self, x: Tensor, bias: float = 0.0) -> Tensor:
        self.calls += 1
        assert x.dim() == 1, "one frame at a time"
        return self.decoder(x) * self.scale + self.offset + bias

    @torch.jit.export
    def clear(self, x: Tensor) -> None:
        x.zero_().add_(1).mul_(2)
        self.decoder.total.zero_()


@pytest.fixture(scope="module")
def archive():
    torch.manual_seed(0)
    return archive_of(Stream().eval())


@pytest.fixture
def model(archive):
    return verglas.load(io.BytesIO(archive))


@pytest.fixture
def oracle(archive):
    return torch.jit.load(io.BytesIO(archive))


X = np.array([0.1, -0.2, 0.3], np.float32)


def test_tensors_have_torchs_names_and_order(model, oracle, tmp_path):
    for candidate in (model, at_stage(model, "text", tmp_path)):
        assert_same(list(candidate.named_parameters()), list(oracle.named_parameters()))
        assert_same(list(candidate.named_buffers()), list(oracle.named_buffers()))
        assert_same(candidate.state_dict(), dict(oracle.state_dict()))


def test_frozen_module_lists_only_its_state(model):
    frozen = verglas.freeze(model)
    assert list(frozen.named_parameters()) == []
    assert [name for name, _ in frozen.named_buffers()] == ["decoder.total"]
    reasons = frozen.explain().state
    assert reasons.keys() == {"calls", "decoder.total"}
    assert "aten.add_" in reasons["decoder.total"] or "aten.zero_" in reasons["decoder.total"]


def test_attributes_and_submodules(model, oracle):
    model.decoder.gain = oracle.decoder.gain = 3
    model.sizes.append(3)
    assert (model.decoder.gain, model.sizes, model["calls"]) == (3.0, [1, 2], 0)
    assert_same(model.decoder(X), oracle.decoder(torch.from_numpy(X)))
    with pytest.raises(AttributeError, match="missing"):
        model.missing = 1
    with pytest.raises(verglas.ProgramError, match="'calls' must be of type int"):
        model.calls = "many"


@pytest.mark.parametrize("stage", STAGES[1:])
def test_result_has_its_own_copy_of_the_current_state(model, stage):
    model(X)
    derived, twin = at_stage(model, stage), copy.deepcopy(model)
    model(X)
    model.scale[...] = 0
    assert (derived.calls, model.calls) == (1, 2)
    assert_same([derived(X), derived(X)], [twin(X), twin(X)])
    assert model.calls == 2


@pytest.mark.parametrize("transform", [verglas.freeze, verglas.compile])
def test_only_preserved_attributes_and_state_can_be_set(model, transform):
    frozen = transform(model, methods=["forward"], preserve=["decoder.gain", "offset"])
    for gain in (1.0, 0.5, 4.0, 8.0, -1.0, 3.0):
        for module in (model, frozen):
            module.decoder.gain, module.offset = gain, X * gain
            module.offset[0] = 7
            module.decoder.total = X.copy()
        assert_same(frozen(X), model(X))
    with pytest.raises(verglas.FoldedAttributeError, match="preserve"):
        frozen.scale = X
    with pytest.raises(verglas.FoldedAttributeError):
        frozen.eval().train()
    assert not hasattr(frozen, "clear")


def test_unknown_names_come_with_a_suggestion(model):
    with pytest.raises(verglas.UsageError, match="'forward'"):
        verglas.freeze(model, methods=["forwrd"])
    with pytest.raises(verglas.UsageError, match=r"'decoder\.gain'"):
        verglas.freeze(model, preserve=["decoder.gian"])
    with pytest.raises(verglas.UsageError, match="'numpy'"):
        verglas.compile(model, backend="numpi")


def test_training_mode_is_kept_until_eval():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    calls = [("forward", (torch.randn(5, 3),)) for _ in range(3)]
    model, oracle = load(net), torch.jit.script(net)
    compiled = verglas.compile(model)
    want = observe(oracle, calls)
    assert_same([observe(model, calls), observe(compiled, calls)], [want, want])
    assert_same(dict(compiled.named_buffers()), dict(oracle.named_buffers()))
    frozen = verglas.freeze(model.eval())
    assert_same(observe(frozen, calls), observe(oracle.eval(), calls))
    assert frozen.state_dict() == {}


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    moved[...] = array
    return moved


def read_only(array):
    return np.broadcast_to(array, array.shape)


LAYOUTS = [
    lambda x: np.repeat(x, 2)[::2],
    lambda x: x[::-1].copy()[::-1],
    lambda x: x.astype(">f4"),
    lambda x: torch.from_numpy(x),
    unaligned,
    read_only,
]


@pytest.mark.parametrize("stage", STAGES)
def test_any_array_layout_gives_the_same_answer(model, stage):
    staged = at_stage(copy.deepcopy(model), stage)
    for layout in LAYOUTS * 2:
        assert_same(staged(layout(X)), model(X))


@pytest.mark.parametrize("stage", STAGES)
def test_writes_reach_the_callers_array_or_fail(model, stage):
    staged = at_stage(model, stage)
    for array in (X.copy(), np.repeat(X, 2)[::-2], unaligned(X), torch.ones(3)):
        staged.clear(array)
        assert plain(array).tolist() == [2, 2, 2]
    for array in (read_only(X.copy()), X.astype(">f4")):
        with pytest.raises(verglas.ProgramError, match="read-only"):
            staged.clear(array)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "missing argument 'x'"),
        ((X, 1.0, 2), {}, "takes 2 arguments, not 3"),
        (([1.0, 2.0],), {}, "argument 'x' of forward must be of type tensor, but it is a list"),
        ((X,), {"bias": "high"}, "argument 'bias' of forward must be of type float"),
        ((X,), {"gain": 1.0}, "no argument 'gain'"),
        ((X.astype("U3"),), {}, "argument 'x' .* dtype"),
        ((np.zeros(4, np.float32),), {}, r"(?s)\[3\] and \[4\].*x: float32\[4\]"),
    ],
)
def test_bad_arguments_are_named(model, stage, args, kwargs, message):
    with pytest.raises(verglas.ProgramError, match=message):
        at_stage(model, stage)(*args, **kwargs)


@pytest.mark.parametrize("stage", STAGES)
def test_an_error_shows_the_models_stack_and_leaves_torchs_state(model, stage):
    staged = at_stage(model, stage)
    with pytest.raises(verglas.ProgramError, match="one frame at a time"):
        staged(X[None])
    with pytest.raises(verglas.ProgramError, match=r"(?s)\(decoder\).forward.*torch.add_\(total"):
        staged(np.zeros(4, np.float32))
    assert staged.calls == 2 and not staged.decoder.total.any()


@pytest.mark.parametrize("stage", STAGES)
def test_results_are_not_overwritten_by_later_calls(model, stage):
    staged = at_stage(model, stage)
    results = [staged(x=X, bias=1) for _ in range(4)]
    assert len({result.tobytes() for result in results}) == 4


def run_twice(module):
    return [module(X), module(X)]


@pytest.mark.parametrize("stage", STAGES)
def test_copies_are_independent_streams(model, stage):
    staged = at_stage(model, stage)
    staged(X)
    copies = [copy.deepcopy(staged), pickle.loads(pickle.dumps(staged))]
    want = run_twice(staged)
    assert_same([run_twice(module) for module in copies], [want, want])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_works_in_another_process(model, start):
    compiled = verglas.compile(model)
    compiled(X)
    with multiprocessing.get_context(start).Pool(1) as pool:
        got = pool.apply(verglas.Module.__call__, (compiled, X))
    assert_same(got, compiled(X))


def test_calls_from_several_threads_take_turns(model):
    compiled, ones = verglas.compile(model), np.ones(3, np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(compiled, [ones] * 2000))
    assert compiled.calls == 2000 and compiled.decoder.total.tolist() == [2000] * 3


def test_an_unsupported_operator_is_an_error_only_if_it_runs():
    class Sparse(nn.Module):
        def forward(self, x: Tensor, sparse: bool) -> Tensor:
            if sparse:
                return torch._nnpack_spatial_convolution(x.to_sparse(), x, None, [0, 0])
            return x + 1

    for stage in STAGES:
        model = at_stage(load(Sparse()), stage)
        assert_same(model(X, False), X + 1)
        with pytest.raises(
            verglas.UnsupportedError, match=r"(?s)to_sparse .* at code.*_nnpack.* at code/"
        ):
            model(X, True)


def test_a_registered_operator_runs_in_fallback_with_its_writes():
    schema = "scale_(Tensor(a!) x, float by) -> Tensor(a!)"
    library = torch.library.Library("verglas_test", "DEF")
    library.define(schema)
    library.impl("scale_", lambda x, by: x.mul_(by), "CPU")

    class Scales(nn.Module):
        def __init__(self):
            super().__init__()
            self.level = torch.ones(3)

        def forward(self, x: Tensor) -> Tensor:
            before = (self.level * x).tanh()
            torch.ops.verglas_test.scale_(self.level[1:], 2.0)
            return before + (self.level * x).tanh()

    verglas.register_operator(f"verglas_test::{schema}", lambda x, by: np.multiply(x, by, out=x))
    compiled, calls = verglas.compile(load(Scales())), [("forward", (torch.from_numpy(X),))] * 3
    assert_same(observe(compiled, calls), observe(torch.jit.script(Scales()), calls))
    assert "verglas_test::scale_" in [step.op for step in compiled.explain().fallbacks]


def test_a_remembered_compilation_is_the_same_and_holds_no_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("VERGLAS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(custom, "REGISTERED", [])
    model, x = load(nn.Sequential(nn.Linear(300, 3), nn.Tanh())), np.ones(300, np.float32)
    first = verglas.compile(model)
    (entry,) = (tmp_path / "native").iterdir()
    assert model["0"].weight[0, :8].tobytes() not in entry.read_bytes()
    with monkeypatch.context() as patch:
        patch.setitem(PASSES, "script-compile", None)
        again = verglas.compile(model)
    assert str(again) == str(first)
    assert_same(again(x), model(x))
    model["0"].weight[...] = 0.001
    assert_same(verglas.compile(model)(x), model(x))
    assert verglas.compile(model, fallback_ops=["aten::tanh"]).explain().fallbacks


def test_a_call_tree_that_would_explode_is_refused_early():
    model = verglas.load(io.BytesIO(call_tree(depth=40, guarded=1).encode()))
    with pytest.raises(verglas.UnsupportedError, match="limit of 1,000,000 ops"):
        verglas.freeze(model)
