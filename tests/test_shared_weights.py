"""Freezing borrows a loaded model's weights, and neither module can then change the other."""

import copy
import gc
import tracemalloc

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import load
from verglas.dialects import lin
from verglas.lowering.llvm import products

X = np.ones((1, 4), np.float32)


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)
        self.scale = nn.Parameter(torch.ones(4))
        self.rows = [self.inner.weight.data[1]]
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x) * self.scale

    @torch.jit.export
    def learn(self) -> None:
        self.scale.data.add_(1)

    @torch.jit.export
    def reveal(self) -> Tensor:
        return self.scale

    @torch.jit.export
    def count(self) -> Tensor:
        return self.total.add_(1) * 1


def writer(array):
    return lambda: array.__iadd__(1)


def given(model):
    model.scale = array = np.ones(4, np.float32)
    return writer(array)


WRITERS = {
    "attribute": lambda model: writer(model.scale),
    "item": lambda model: writer(model["scale"]),
    "submodule": lambda model: lambda inner=model.inner: writer(inner.weight)(),
    "list": lambda model: writer(model.rows[0]),
    "state_dict": lambda model: writer(model.state_dict()["inner.weight"]),
    "parameters": lambda model: writer(dict(model.named_parameters())["scale"]),
    "modules": lambda model: writer(dict(model.named_modules())["inner"].bias),
    "result": lambda model: writer(model.reveal()),
    "method": lambda model: model.learn,
    "assignment": given,
}


@pytest.mark.parametrize("transform", [verglas.freeze, verglas.compile])
@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("way", WRITERS)
def test_a_write_changes_only_the_loaded_model(way, is_early, transform):
    model = load(torch.jit.script(Learner())).eval()
    want = copy.deepcopy(model)(X)
    write = WRITERS[way](model) if is_early else None
    frozen = transform(model, methods=["forward"])
    (write or WRITERS[way](model))()
    np.testing.assert_allclose(frozen(X), want, atol=1e-6)
    assert abs(model(X) - want).max() > 1e-3


def test_state_is_not_shared():
    model = load(torch.jit.script(Learner()))
    first, second = verglas.freeze(model), verglas.freeze(model)
    twin = copy.deepcopy(model)
    assert [m.count()[0] for m in (first, first, second, twin, model, model)] == [1, 2, 1, 1, 1, 2]


@pytest.mark.parametrize("suffix", ["pt", "safetensors"])
@pytest.mark.parametrize(
    ("layer", "shape", "most_rows"),
    [(lambda: nn.Linear(1024, 1024), (1024,), 40), (lambda: nn.Conv1d(512, 512, 4), (512, 19), 5)],
)
def test_a_large_model_holds_its_weights_once(
    monkeypatch, tmp_path, suffix, layer, shape, most_rows
):
    monkeypatch.setattr(products, "_MOST_PACKED_BYTES", 1 << 20)
    torch.jit.script(nn.Sequential(*(layer() for _ in range(6)))).save(tmp_path / "model.pt")
    verglas.load(tmp_path / "model.pt").save(tmp_path / "model.safetensors")

    def serve():
        model = verglas.compile(verglas.load(tmp_path / f"model.{suffix}").eval(), threads=1)
        for rows in (1, 8, 1, most_rows):
            copy.deepcopy(model)(np.ones((rows, *shape), np.float32))
            gc.collect()  # or the copy's arena would count for as long as the collector waits

    serve()  # imports
    tracemalloc.start()
    try:
        serve()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * 6 * 4 * 1024**2


@pytest.mark.parametrize(
    ("layer", "shape"),
    [(nn.Linear(256, 256).half(), (-1, 256)), (nn.ConvTranspose1d(64, 64, 16, 8), (1, 64, -1))],
)
def test_versions_share_what_lowering_makes_of_the_weights(layer, shape):
    model = verglas.compile(load(torch.jit.script(layer)))
    for count in (1024, 2048):
        x = torch.randn(count, dtype=layer.weight.dtype).reshape(shape)
        np.testing.assert_allclose(model(x.numpy()), layer(x).detach(), atol=2e-3)
    ops = [op for kernel in model.kernels() for op in kernel.walk()]
    arrays = [op.array for op in ops if isinstance(op, lin.ConstantOp)]
    addresses = [array.ctypes.data for array in arrays if array.size == layer.weight.numel()]
    assert len(addresses) == 2
    assert len(set(addresses)) == 1
