import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import STAGES, archive_of, assert_matches_torch, assert_same, load

X = np.linspace(-1, 1, 40, dtype=np.float32)


class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(40, 40)
        tape = torch.zeros(400)
        self.register_buffer("early", tape[:40])
        self.register_buffer("late", tape[20:100:2])

    def forward(self, x: Tensor) -> Tensor:
        self.early.add_(self.linear(x))
        return self.late @ self.linear.weight.t()


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    model = load(Wide().eval())
    model(X)
    model.save(tmp_path / "wide.mlir")
    return model, tmp_path / "wide.mlir"


def weights_of(path):
    (found,) = path.parent.glob("*.safetensors")
    return found


@pytest.mark.parametrize("transform", [lambda m: m, verglas.freeze, verglas.compile])
def test_state_and_aliasing_survive_and_a_save_replaces_its_own_source(saved, transform):
    model, path = saved
    for _ in range(3):
        loaded = transform(verglas.load(path))
        assert_same(loaded(X), model(X))
        loaded.save(path)
    assert sorted(file.suffix for file in path.parent.iterdir()) == [".mlir", ".safetensors"]


@pytest.mark.parametrize("size", [6, 600])
def test_tensors_are_bit_exact(size, tmp_path):
    class Holder(nn.Module):
        def __init__(self):
            super().__init__()
            self.tensors = [torch.zeros(1)]

        def forward(self) -> list[Tensor]:
            return [tensor.clone() for tensor in self.tensors]

    bits = np.random.default_rng(0).integers(256, size=size * 16, dtype=np.uint8)
    kinds = ["f2", "f4", "f8", "c8", "c16", "i1", "u1", "i2", "i4", "i8", ml_dtypes.bfloat16]
    tensors = [bits.view(kind)[:size].copy().reshape(2, -1).T for kind in kinds]
    tensors += [np.resize(np.float32([-0.0, 0.0, np.nan, -np.inf, 123456789.0, 1e-45]), size)]
    model = load(Holder())
    model.tensors = tensors
    for module in (model, verglas.freeze(model)):
        module.save(tmp_path / "bits.mlir")
        got = verglas.load(tmp_path / "bits.mlir")()
        assert [(t.dtype, t.shape, t.tobytes()) for t in got] == [
            (t.dtype, t.shape, t.tobytes()) for t in tensors
        ]


def test_a_failed_save_leaves_the_earlier_one(saved, monkeypatch):
    model, path = saved
    want = verglas.load(path)(X)
    model.linear.weight[...] = 0

    def disk_full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_text", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert_same(verglas.load(path)(X), want)


def test_saving_over_a_copy_leaves_the_originals_weights(saved):
    model, path = saved
    copy = shutil.copy(path, path.with_name("copy.mlir"))
    verglas.freeze(verglas.load(copy)).save(copy)
    assert_same(verglas.load(path)(X), model(X))


def test_unknown_fields_are_ignored_and_a_newer_version_is_refused(saved):
    model, path = saved
    text = path.read_text()
    path.write_text(text.replace("script.format = 1", 'script.origin = "x", script.format = 1'))
    assert_same(verglas.load(path)(X), model(X))
    path.write_text(text.replace("script.format = 1", "script.format = 2") + "new.syntax")
    with pytest.raises(verglas.FormatError, match="format version 2"):
        verglas.load(path)


def test_missing_or_damaged_weights_are_named(saved):
    _, path = saved
    weights = weights_of(path)
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(verglas.FormatError, match="damaged"):
        verglas.load(path)
    weights.unlink()
    with pytest.raises(verglas.FormatError, match=weights.name):
        verglas.load(path)


def test_weights_outside_the_folder_are_not_read(saved):
    _, path = saved
    (path.parent / "inner").mkdir()
    moved = path.parent / "inner" / path.name
    moved.write_text(path.read_text().replace('<"wide.mlir.', '<"../wide.mlir.'))
    with pytest.raises(verglas.FormatError, match="beside the text"):
        verglas.load(moved)


def test_text_as_an_editor_saves_it_reads_the_same(saved):
    model, path = saved
    path.write_text(f"// modèle gelé ❄\n{path.read_text()}", "utf-8-sig", newline="\r\n")
    with path.open("rb") as stream:
        assert_same(verglas.load(stream)(X), model(X))


def test_str_names_large_tensors_and_says_so_if_loaded(saved):
    model, path = saved
    assert 'dense<f32[40, 40] from "linear.weight">' in str(model)
    path.write_text(str(model))
    with pytest.raises(verglas.FormatError, match=r"Module\.save"):
        verglas.load(path)


def test_a_save_does_not_destroy_an_archive(saved, tmp_path):
    model, _ = saved
    (tmp_path / "wide.pt").write_bytes(archive := archive_of(Wide()))
    with pytest.raises(verglas.UsageError, match="is an archive"):
        model.save(tmp_path / "wide.pt")
    assert (tmp_path / "wide.pt").read_bytes() == archive


def test_the_deepest_nesting_that_loads_also_saves_and_compiles(tmp_path):
    guards = "".join(f"    if n == {i}:\n        return x + {i}\n" for i in range(190))
    function = torch.jit.CompilationUnit(f"def f(x: Tensor, n: int):\n{guards}    return x\n").f
    function.save(str(tmp_path / "deep.pt"))
    verglas.compile(verglas.load(tmp_path / "deep.pt")).save(tmp_path / "deep.mlir")
    assert_same(verglas.load(tmp_path / "deep.mlir")(X, 189), X + 189)


def test_equal_views_stay_distinct_tensors(tmp_path):
    class Twins(nn.Module):
        def __init__(self):
            super().__init__()
            tape = torch.zeros(4)
            self.first, self.second = tape[1:], tape[1:]
            self.same = self.second

        def forward(self) -> tuple[bool, bool, Tensor]:
            self.first.add_(1)
            return self.first is self.second, self.second is self.same, self.same * 2

    assert_matches_torch(Twins(), [("forward", ())] * 3, STAGES, tmp_path)


def test_a_hand_written_view_cannot_reach_outside_its_tensor(tmp_path):
    (tmp_path / "view.mlir").write_text("""
        func.func @main(%x: !script.tensor) -> !script.tensor {
          %y = lin.reindex(%x, shape = [41], steps = [[1]]) : !script.tensor
          func.return %y : !script.tensor
        }""")
    with pytest.raises(verglas.ProgramError, match="outside the tensor"):
        verglas.load(tmp_path / "view.mlir")(X)
