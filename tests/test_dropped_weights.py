"""A warm module holds its weights once, as its kernels read them, and can still give them back."""

import copy
import gc
import os
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import load
from verglas.dialects import holding
from verglas.dialects.holding import Held, drop_originals
from verglas.dialects.literals import Dense
from verglas.transforms.interning import interned


@pytest.fixture(autouse=True)
def small_models_count(monkeypatch):
    monkeypatch.setattr("verglas.module._LEAST_RESTING", 0)


@pytest.fixture
def resident():
    """Gives the bytes of constants that have come to be in memory during the test."""
    first = next(holding._numbers)

    def count():
        gc.collect()
        known = {x for x in holding._allocations.values() if x.number > first}
        return sum(x.size for x in known)

    return count


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(128, 128)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


class Thirds(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(384, 128) / 16)

    def forward(self, x: Tensor) -> Tensor:
        a, b, c = self.weight.chunk(3)
        return ((x @ a.T).tanh() @ b.T).tanh() @ c.T


class Product(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(256, 256) / 16)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(256, 256) / 16)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight.T

    @torch.jit.export
    def rows(self, ids: Tensor) -> Tensor:
        return self.weight[ids]

    @torch.jit.export
    def reveal(self) -> Tensor:
        return self.weight * 1


def normed():
    return nn.Sequential(nn.Conv2d(128, 256, 3, 2), nn.BatchNorm2d(256))


LAYERS = {
    "linear": (lambda: nn.Linear(256, 256), (256,)),
    "ragged": (lambda: nn.Linear(131, 259), (131,)),
    "float64": (lambda: nn.Linear(128, 128).double(), (128,)),
    "float16": (lambda: nn.Linear(256, 259).half(), (256,)),
    "bfloat16": (lambda: nn.Linear(256, 256).bfloat16(), (256,)),
    "float16 product": (lambda: Product().half(), (256,)),
    "float16 convolution": (lambda: nn.Conv1d(128, 128, 3).half(), (128, 9)),
    "winograd": (lambda: nn.Conv2d(128, 128, 3, padding=1), (128, 8, 8)),
    "float16 winograd": (lambda: nn.Conv2d(128, 128, 3, padding=1).half(), (128, 8, 8)),
    "winograd only in a batch": (lambda: nn.Conv2d(128, 128, 3, padding=1), (128, 4, 4)),
    "batch norm": (normed, (128, 9, 9)),
    "transposed": (lambda: nn.ConvTranspose1d(64, 64, 16, 8), (64, 5)),
    "recurrent": (Recurrent, (3, 128)),
    "parts of a weight": (Thirds, (128,)),
}


def agrees(model, layer, shape, rows):
    x = torch.randn(rows, *shape).to(next(layer.parameters()).dtype)
    got, want = np.asarray(model(x), np.float64), layer(x).detach().double()
    np.testing.assert_allclose(got, want, atol=1e-4 if x.itemsize > 2 else 4e-2)


@pytest.mark.parametrize("name", LAYERS)
def test_weights_are_held_once_and_saved_unchanged(name, resident, tmp_path):
    make, shape = LAYERS[name]
    layer = make().eval()
    model = verglas.compile(load(torch.jit.script(layer)), threads=1)
    model.save(tmp_path / "cold.mlir")
    most = 1.2 * sum(weight.nbytes for weight in layer.parameters())
    for rows in (1, 5, 14):
        agrees(model, layer, shape, rows)
        assert resident() < most
    model.save(tmp_path / "warm.mlir")
    assert (tmp_path / "warm.mlir").read_bytes() == (tmp_path / "cold.mlir").read_bytes()
    assert resident() < most
    del model
    assert resident() == 0


@pytest.mark.parametrize("shape", [(256, 384), (259, 262)])
def test_int8_keeps_the_floats_and_one_copy_of_the_bytes(shape, resident):
    layer = nn.Linear(*shape)
    model = verglas.compile(load(torch.jit.script(layer)), precision="int8")
    x = np.random.default_rng(0).normal(size=(6, shape[0])).astype(np.float32)
    first = model(x[:1])
    np.testing.assert_array_equal(model(x)[:1], first)
    assert resident() < 1.35 * layer.weight.nbytes
    agrees(verglas.compile(model, precision="full"), layer, shape[:1], 2)


def test_compiling_at_once_drops_the_weights_too(resident):
    layer, x = nn.Linear(256, 256), np.ones((2, 256), np.float32)
    shapes = {"inputs": {"forward": (x,)}, "dynamic": {"forward": {0: [0]}}}
    model = verglas.compile(load(torch.jit.script(layer)), **shapes)
    assert resident() < 1.2 * layer.weight.nbytes
    agrees(model, layer, (256,), 7)


@pytest.mark.parametrize("is_folded", [False, True])
def test_compiling_expects_only_the_weights_that_it_replaces_to_go(is_folded, monkeypatch):
    monkeypatch.setattr(holding, "_unwanted", weakref.WeakValueDictionary())
    layers = nn.Conv2d(128, 128, 2), nn.BatchNorm2d(128) if is_folded else nn.ReLU()
    loaded = load(torch.jit.script(nn.Sequential(*layers).eval()))
    verglas.compile(loaded)
    assert [x.nbytes for x in holding._unwanted.values()] == [layers[0].weight.nbytes] * is_folded


def test_memory_goes_without_waiting_for_the_collector():
    layer = nn.Sequential(nn.Conv2d(512, 512, 2), nn.BatchNorm2d(512)).eval()
    first = next(holding._numbers)
    model = verglas.compile(load(torch.jit.script(layer)))
    for rows in (1, 2):
        agrees(model, layer, (512, 4, 4), rows)
        alive = sum(x.size for x in holding._allocations.values() if x.number > first)
        assert alive < 1.2 * layer[0].weight.nbytes


def warm(layer):
    loaded = load(torch.jit.script(layer))
    model = verglas.compile(loaded)
    agrees(model, layer, (256,), 1)
    return loaded, model


WAYS = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "freeze": verglas.freeze,
    "numpy": lambda model: verglas.compile(model, "numpy"),
    "native": verglas.compile,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("which", ["loaded", "compiled"])
def test_dropped_weights_come_back(way, which, resident):
    layer = nn.Linear(256, 256)
    models = warm(layer)
    assert resident() < 1.2 * layer.weight.nbytes
    other = WAYS[way](models[which == "compiled"])
    del models
    agrees(other, layer, (256,), 3)


def test_the_loaded_model_can_still_be_read_and_written():
    layer = nn.Sequential(nn.Linear(256, 256), nn.Dropout())
    loaded = load(torch.jit.script(layer)).eval()
    model = verglas.compile(loaded)
    agrees(model, layer.eval(), (256,), 1)
    gc.collect()
    assert loaded.training is False
    weight = loaded[0].weight
    np.testing.assert_array_equal(weight, layer[0].weight.detach())
    weight[...] = 0
    np.testing.assert_array_equal(loaded(torch.ones(256)), layer[0].bias.detach())
    agrees(model, layer, (256,), 4)


def test_another_method_can_read_a_dropped_weight():
    layer = Tied()
    _, model = warm(layer)
    gc.collect()
    np.testing.assert_array_equal(model.rows(np.array([7, 3])), layer.weight[[7, 3]].detach())
    gc.collect()
    np.testing.assert_array_equal(model.reveal(), layer.weight.detach())
    agrees(model, layer, (256,), 4)


def test_a_call_that_raises_leaves_no_second_copy(resident):
    layer = nn.Linear(256, 256)
    _, model = warm(layer)
    resident()
    with pytest.raises(verglas.ProgramError):
        model(np.ones((1, 255), np.float32))
    assert resident() < 1.2 * layer.weight.nbytes
    agrees(model, layer, (256,), 1)


def test_calls_that_raise_restore_only_what_they_reach_and_never_collect(resident, monkeypatch):
    layer = nn.Sequential(*(nn.Linear(256, 256) for _ in range(4)))
    _, model = warm(layer)
    bad, restored, filled = np.ones((1, 255), np.float32), [], holding._filled
    with pytest.raises(verglas.ProgramError):
        model(bad)
    resident()
    with monkeypatch.context() as patch:
        patch.setattr(holding, "_LEAST_COLLECTED", 0)
        patch.setattr(gc, "collect", lambda: pytest.fail("a call that did not compile collected"))
        patch.setattr(holding, "_filled", lambda *given: restored.append(1) or filled(*given))
        for _ in range(5):
            with pytest.raises(verglas.ProgramError):
                model(bad)
        agrees(copy.deepcopy(model), layer, (256,), 1)
    assert 1 <= len(restored) <= 2
    assert resident() < 5.2 * layer[0].weight.nbytes


LOOKS = {
    "repr": lambda model, _: repr(model),
    "str": lambda model, _: str(model),
    "dir": lambda model, _: dir(model),
    "number": lambda model, _: (model.in_features, model.training),
    "absent": lambda model, _: hasattr(model, "_repr_html_"),
    "extra files": lambda model, _: model.extra_files(),
    "save": lambda model, path: model.save(path) or path.read_bytes(),
    "to_ir": lambda model, _: str(model.to_ir()),
    "deepcopy": lambda model, _: copy.deepcopy(model).weight.tobytes(),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)).weight.tobytes(),
}


@pytest.mark.parametrize("look", LOOKS)
def test_a_look_at_the_loaded_model_leaves_no_second_copy(look, resident, tmp_path):
    layer = nn.Linear(256, 256)
    want = LOOKS[look](load(torch.jit.script(layer)), tmp_path / "before.mlir")
    loaded, _model = warm(layer)
    resident()
    assert LOOKS[look](loaded, tmp_path / "after.mlir") == want
    assert resident() < 1.2 * layer.weight.nbytes


def test_a_forked_child_and_other_threads_restore_weights():
    layer = nn.Linear(256, 256)
    _, model = warm(layer)
    gc.collect()
    x = np.ones((3, 256), np.float32)
    want = layer(torch.from_numpy(x)).detach().numpy()
    if not (child := os.fork()):
        try:
            os._exit(int(not np.allclose(model(x), want, atol=1e-4)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    with ThreadPoolExecutor(3) as pool:
        for got in pool.map(lambda way: way(model)(x), WAYS.values()):
            np.testing.assert_allclose(got, want, atol=1e-4)


def test_a_large_constant_can_be_made_of_nothing():
    class Ramp(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return x + torch.arange(x.size(0))

    model = verglas.compile(load(torch.jit.script(Ramp())), require_full_compilation=True)
    np.testing.assert_array_equal(model(np.zeros(5000, np.int64)), np.arange(5000))


def dropped(array, rearrange=np.copy, undo=np.copyto):
    dense, made = Dense(array), Held(rearrange(array))
    made.note_origins([(array, undo)])
    drop_originals([made.array])
    return dense, weakref.ref(array)


def test_an_array_in_use_keeps_its_memory():
    array = np.arange(1 << 15, dtype=np.float32)
    (dense, owner), view = dropped(array), array[5:]
    key = dense.key
    del array
    assert np.shares_memory(dense.array, view)
    del view
    assert owner() is None
    np.testing.assert_array_equal(dense.array, np.arange(1 << 15))
    assert Dense(dense.array).key == key != Dense(dense.array.copy()).key


def test_an_array_is_not_taken_for_a_dead_one_that_had_its_id():
    dense, _ = dropped(np.ones(1 << 15))
    array = np.zeros(1 << 15)
    holding._allocations[id(array)] = dense._elements.allocation  # as Ctrl-C can leave it
    assert not Dense(array).array.any()


def test_an_original_stays_unless_every_bit_comes_back():
    _, owner = dropped(np.full(1 << 15, -0.0, np.float32), abs)
    assert owner() is not None


def test_two_constants_never_stand_in_for_each_other():
    first, second = Held(np.ones(1 << 15)), Held(np.ones(1 << 15))
    first.note_origins([(second.array, np.copyto)])
    second.note_origins([(first.array, np.copyto)])
    drop_originals([first.array, second.array])
    assert first.array.all() and second.array.all()


def test_an_equal_constant_takes_the_place_of_a_dropped_one():
    first = interned(np.arange(1 << 15) * 3)
    dropped(first.array)
    assert interned(np.arange(1 << 15) * 3).key == first.key
