"""`precision="int8"`: close to the floats, only on request, and kept by every kind of copy."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.building.driving import TOOLS, drive, need, run_c
from tests.support import load
from verglas.comparison import largest_error
from verglas.lowering.library.targets import library_target
from verglas.lowering.llvm.target import Target, named_target
from verglas.runtime.native.jit import host_target


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def narrowed(model):
    return [line for segment in model.explain().segments for line in segment.narrowed]


def mlp(bias=True):
    return nn.Sequential(nn.Linear(130, 100, bias), nn.GELU(), nn.Linear(100, 96, bias)).eval()


class WeightsFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(144, 128))

    def forward(self, x: Tensor):
        return self.weight @ x


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(64, 64)

    def forward(self, x: Tensor):
        return self.gru(x)[0]


def convolutions():
    first = nn.Conv2d(3, 32, 3), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    rest = nn.Conv2d(32, 128, 3, 2, 1, groups=2), nn.Conv2d(128, 128, 3, groups=128, padding=1)
    return nn.Sequential(*first, *rest, nn.Conv2d(128, 70, 1), nn.Conv2d(70, 40, 2))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    ("make", "shapes", "count"),
    [
        (mlp, [(1, 130), (9, 130), (0, 130), (2, 5, 130), (130,)], 2),
        (WeightsFirst, [(128, 1), (128, 20), (3, 128, 7)], 1),
        (Recurrent, [(5, 1, 64), (12, 3, 64)], 2),
        (convolutions, [(1, 3, 16, 16), (2, 3, 21, 18), (0, 3, 21, 18)], 4),
    ],
)
def test_results_are_close_at_changing_sizes(make, shapes, count, backend):
    module = make().eval()
    model = verglas.compile(load(module), backend, precision="int8")
    for x in (normal(*shape) for shape in shapes):
        error, _ = largest_error(model(x), module(torch.from_numpy(x)).detach().numpy())
        assert 1e-4 < error < 0.025 or not x.size
    assert len(set(narrowed(model))) <= count <= len(narrowed(model))
    assert not any(segment.interpreted for segment in model.explain().segments)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_float64_is_left_alone(dtype):
    module, x = mlp().to(dtype), torch.randn(8, 130, dtype=dtype)
    model = verglas.compile(load(module), precision="int8")
    assert largest_error(model(x.numpy()), module(x).detach().numpy())[0] < 0.025
    assert len(narrowed(model)) == (0 if dtype == torch.float64 else 2)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("outputs", [96, 128])
def test_each_row_has_its_own_scale(backend, outputs):
    module, x = nn.Linear(128, outputs, bias=False).eval(), normal(12, 128)
    module.weight.data[5] = 0
    module.weight.data[6] *= 1e6
    x[0], x[1], x[2], x[3] = 0, x[1] * 1e30, x[2] * 1e-30, abs(x[3])
    x[4], x[5], x[6, 3], x[7, 3], x[8, 3] = -abs(x[4]), 7, np.nan, np.inf, -np.inf
    got = verglas.compile(load(module), backend, precision="int8")(x)
    want = module(torch.from_numpy(x)).detach().numpy()
    assert not got[0].any() and not got[:6, 5].any() and np.isnan(got[6:9]).all()
    for row in (1, 2, 3, 4, 5, 9, 10, 11):
        assert largest_error(got[row, 7:], want[row, 7:])[0] < 0.02


def test_an_outlier_leaves_room_for_the_rest_of_its_row():
    module, x = nn.Linear(256, 128, bias=False).eval(), normal(20, 256)
    module.weight.data[:, 77], x[:, 77] = 0, 60
    got = verglas.compile(load(module), precision="int8")(x)
    assert largest_error(got, module(torch.from_numpy(x)).detach().numpy())[0] < 0.055


def test_the_large_gains_of_a_norm_move_to_the_weights():
    module, x = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 64)).eval(), normal(2, 9, 128)
    module[0].weight.data[7] *= -200
    module[1].weight.data[:, 7] /= 200
    got = verglas.compile(load(module), precision="int8")(x)
    assert largest_error(got, module(torch.from_numpy(x)).detach().numpy())[0] < 0.02


def test_an_image_does_not_depend_on_its_neighbours():
    model, x = verglas.compile(load(convolutions().eval()), precision="int8"), normal(3, 3, 16, 16)
    before = model(x)
    x[0], x[1, 0, 8, 8] = x[0] * 1000, np.nan
    after = model(x)
    assert np.isnan(after[1]).all() and np.array_equal(after[2], before[2])


def test_it_is_never_the_default_and_every_copy_keeps_it(tmp_path):
    model, x = load(mlp()), normal(4, 130)
    full, narrow = verglas.compile(model), verglas.compile(model, precision="int8")
    assert largest_error(full(x), model(x))[0] < 1e-6 < largest_error(narrow(x), model(x))[0]
    assert "int8" not in full.explain() and full.explain().precision == "full"
    assert "int8: matmul by [100, 130] at " in narrow.explain()
    copies = [copy.deepcopy(narrow), pickle.loads(pickle.dumps(narrow)), verglas.compile(narrow)]
    for name in ("model.mlir", "model.safetensors"):
        narrow.save(tmp_path / name)
        copies.append(verglas.load(tmp_path / name))
    for twin in copies:
        assert twin.explain().precision == "int8" and np.array_equal(twin(x), narrow(x))
    assert np.array_equal(verglas.compile(copies[-1], precision="full")(x), full(x))


def test_compiling_ahead_narrows_and_versions_share_their_bytes():
    module = nn.Linear(256, 256).eval()
    model = verglas.compile(load(module), precision="int8", inputs={"forward": normal(4, 256)})
    assert len(narrowed(model)) == 1
    model(normal(9, 256))
    (segment,) = model._program.code.segments.values()
    large = [x for one in segment.compiled for x in one.version.constants if x.nbytes > 4096]
    assert [x.nbytes for x in large] == [256 * 256] * 2 and np.shares_memory(*large)


def test_an_unknown_precision_is_refused(tmp_path):
    with pytest.raises(verglas.UsageError, match=r"precision.*int4"):
        verglas.compile(load(mlp()), precision="int4")
    with pytest.raises(verglas.UsageError, match=r"precision.*int4"):
        verglas.build(load(mlp()), tmp_path / "m", {"forward": normal(130)}, precision="int4")


class Selecting(nn.Module):
    """Its need for room depends on data, so `build` runs the target's kernels on this machine."""

    def __init__(self):
        super().__init__()
        self.layer, self.window = nn.Linear(250, 256), nn.Conv2d(64, 64, 3, padding=1)

    def forward(self, x: Tensor):
        y = self.layer(x)
        image = x[0, :64, None, None] * x[0, :24, None] * x[0, 24:48]
        return y[y[:, 0] > 10], self.window(image[None])[0, :, 7]


@pytest.mark.parametrize(
    "target", ["host", "x86-64", "x86-64-v3+vnni", "aarch64", "aarch64+dotprod", "wasm32"]
)
def test_libraries_hold_bytes_and_agree_with_numpy(target, tmp_path):
    if "vnni" in target and not host_target().has("avxvnni"):
        pytest.skip("this processor has no AVX-VNNI")
    if target == "wasm32":
        need("wasm-ld")
    module, inputs = Selecting().eval(), [normal(n, 250) for n in (7, 1, 20)]
    for x in inputs:
        x[::2] += 100 * module.layer.weight[0].detach().numpy()
    model, shapes = load(module), ({"forward": inputs[0]}, {"forward": {0: [0]}})
    paths = verglas.build(model, tmp_path / "model", *shapes, target, precision="int8")
    assert paths[1].stat().st_size < 2 * sum(x.numel() for x in module.parameters())
    got, _ = drive(tmp_path, [("forward", (x,)) for x in inputs], target.partition("+")[0])
    reference = verglas.compile(model, "numpy", precision="int8")
    assert largest_error(got, [[*reference(x)] for x in inputs])[0] < 1e-6


@pytest.mark.parametrize(
    ("target", "emulator"),
    [
        ("aarch64+dotprod", ["qemu-aarch64", "-cpu", "cortex-a53"]),
        ("x86-64-v3+vnni", ["qemu-x86_64", "-cpu", "Haswell"]),
    ],
)
def test_a_library_refuses_a_processor_without_its_dot_instruction(target, emulator, tmp_path):
    if host_target().is_arm and "x86" in target:
        pytest.skip("it needs a compiler for x86-64")
    verglas.build(load(mlp()), tmp_path / "m", {"forward": normal(130)}, None, target, 1, "int8")
    source = """
    #include "m.h"
    int main(void) { puts(m_error(m_init(guarded(m_size()), m_size()))); }"""
    compiler, _ = TOOLS.get(target.partition("+")[0], (["cc"], []))
    assert b"processor" in run_c(tmp_path, source, "m.o", compiler=compiler, emulator=emulator)


def test_a_library_for_the_host_asks_for_dot_instructions_only_if_it_uses_them():
    x86 = library_target("x86-64-v4+vnni", host_target())
    arm = named_target("neoverse-n1")
    for host, feature in (x86, "avx512vnni"), (arm, "dotprod"):
        assert library_target("host", host, multiplies_bytes=True).has(feature)
        assert not library_target("host", host).has(feature)
    older = Target(x86.triple, "", library_target("x86-64-v3+vnni", x86).features)
    assert library_target("host", older, multiplies_bytes=True).has("avxvnni")


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([np.float32([3, 4.5])], [np.float32([3, 4])], 0.1),
        ({"a": 1.0, "b": np.int64([1, 2, 3, 0])}, {"a": 1.0, "b": np.int64([1, 2, 3, 4])}, 0.25),
        (np.float32([np.nan, 2]), np.float32([np.nan, 1]), 1),
        (np.float32([np.nan, 1]), np.float32([1, 1]), np.inf),
        (np.float32([1]), np.float32([0]), np.inf),
        (np.float32([1]), np.float32([1, 1]), np.inf),
        ((1, "a"), (1, "b"), np.inf),
        ([], [], 0),
    ],
)
def test_largest_error(got, want, error):
    assert largest_error(got, want)[0] == pytest.approx(error)
