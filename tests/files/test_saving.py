import io
import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch
from torch import Tensor, nn

import verglas
from tests.support import STAGES, archive_of, assert_matches_torch, assert_same, load
from tests.test_ir_text import tool, verglas_opt
from verglas.saved import textual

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


@pytest.fixture(params=[".mlir", ".safetensors"])
def suffix(request):
    return request.param


def saved_as(path):
    torch.manual_seed(0)
    model = load(Wide().eval())
    model(X)
    model.save(path)
    return model, path


@pytest.fixture
def saved(tmp_path, suffix):
    return saved_as(tmp_path / f"wide{suffix}")


@pytest.fixture
def text(tmp_path):
    return saved_as(tmp_path / "wide.mlir")


@pytest.mark.parametrize("transform", [lambda m: m, verglas.freeze, verglas.compile])
def test_state_and_aliasing_survive_and_a_save_replaces_its_own_source(saved, transform):
    model, path = saved
    for _ in range(3):
        loaded = transform(verglas.load(path))
        assert_same(loaded(X), model(X))
        loaded.save(path)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("size", [6, 600])
def test_tensors_are_bit_exact(size, suffix, tmp_path):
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
        module.save(tmp_path / f"bits{suffix}")
        got = verglas.load(tmp_path / f"bits{suffix}")()
        assert [(t.dtype, t.shape, t.tobytes()) for t in got] == [
            (t.dtype, t.shape, t.tobytes()) for t in tensors
        ]

        if suffix == ".safetensors":
            stored = safetensors.torch.load_file(tmp_path / f"bits{suffix}")
            assert b"builtin.module" in stored.pop("ir").numpy().tobytes()
            assert (torch.bfloat16 in {t.dtype for t in stored.values()}) == (size == 600)


@pytest.mark.parametrize("name", ["12:30:00.mlir", "bare", "gelé ❄.pt", "\udcff.safetensors"])
def test_a_save_stands_alone_under_any_name(saved, name, tmp_path):
    model, path = saved
    (tmp_path / "away").mkdir()
    backup = shutil.copy(path, tmp_path / "away" / name)
    want = model(X)
    model.save(path)
    loaded = verglas.load(backup)
    assert_same(verglas.load(io.BytesIO(verglas_opt(backup).encode()))(X), want)
    backup.write_bytes(b"")
    assert_same(loaded(X), want)
    loaded.save(backup)
    assert_same(verglas.load(backup)(X), model(X))


def test_a_save_loads_from_a_pipe_or_the_middle_of_a_stream(saved):
    model, path = saved
    want, stream = model(X), io.BytesIO(b"header" + path.read_bytes())
    stream.seek(6)
    assert_same(verglas.load(stream)(X), want)
    os.mkfifo(pipe := path.with_name("pipe"))
    with ThreadPoolExecutor(1) as writer:
        writer.submit(pipe.write_bytes, path.read_bytes())
        assert_same(verglas.load(pipe)(X), want)


def test_stock_xdsl_opt_reads_a_save(saved):
    model, path = saved
    assert_same(verglas.load(io.BytesIO(tool("xdsl-opt", path).encode()))(X), model(X))


def test_verglas_opt_writes_both_kinds(saved, tmp_path):
    model, path = saved
    want = model(X)
    for name, start in (("out.safetensors", b"\0{"), ("out.mlir", b".m")):
        verglas_opt(path, "-p", "script-compile", "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes()[7:9] == start
        assert_same(verglas.load(tmp_path / name)(X), want)
    with pytest.raises(verglas.UsageError, match="whole module"):
        verglas_opt(path, "--elide-weights", "-o", tmp_path / "out.safetensors")


class TwoWays(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(40, width))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight

    @torch.jit.export
    def negated(self, x: Tensor) -> Tensor:
        return -x @ self.weight


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_weights_are_written_once_and_held_once(suffix, tmp_path):
    path, size = tmp_path / f"large{suffix}", 40 * 100_000 * 4
    (tmp_path / "large.pt").write_bytes(archive_of(TwoWays(100_000).eval()))
    model, peak = peak_bytes(lambda: verglas.load(tmp_path / "large.pt"))
    assert peak < 1.3 * size
    frozen = verglas.freeze(model)
    assert peak_bytes(lambda: frozen.save(path))[1] < 0.2 * size
    assert path.stat().st_size < size * (2.01 if suffix == ".mlir" else 1.01)
    verglas.load(path)  # the first text that a process reads also imports the parser
    loaded, peak = peak_bytes(lambda: verglas.load(path))
    assert peak < 1.3 * size
    assert_same([loaded(X), loaded.negated(X)], [model(X), -model(X)])


@pytest.mark.parametrize("chunk", [7, 1001, 4096])
def test_text_reads_the_same_wherever_its_chunks_end(text, chunk, monkeypatch):
    model, path = text
    monkeypatch.setattr(textual, "_CHUNK_BYTES", chunk)
    with path.open("rb") as stream:
        assert len(textual.read(stream, "wide")[1]) == 1
    assert_same(verglas.load(path)(X), model(X))


def test_a_models_text_is_not_taken_for_a_tensor(suffix, tmp_path):
    class Quoting(nn.Module):
        def __init__(self):
            super().__init__()
            self.note = f'dense<f32[600] = "0x{"00" * 2400}">'
            self.ir = torch.ones(600)

        def forward(self) -> tuple[str, Tensor]:
            return self.note, self.ir

    load(Quoting()).save(path := tmp_path / f"quoting{suffix}")
    assert_same(verglas.load(path)(), Quoting()())


def test_a_truncated_save_is_refused(saved):
    _, path = saved
    content = path.read_bytes()
    for length in range(20, len(content) - 2, len(content) // 40):
        with pytest.raises(verglas.FormatError):
            verglas.load(io.BytesIO(content[:length]))


def test_a_damaged_binary_save_never_loads_as_another_model(tmp_path):
    model, path = saved_as(tmp_path / "wide.safetensors")
    content, want = path.read_bytes(), model(X)
    header = 8 + int.from_bytes(content[:8], "little")
    for at in [*range(0, header, 3), *range(header, len(content), 97)]:
        damaged = bytearray(content)
        damaged[at] ^= 1
        try:
            assert_same(verglas.load(io.BytesIO(damaged))(X), want)
        except verglas.FormatError:
            continue
        assert at < header
    with pytest.raises(verglas.FormatError, match="format version 3"):
        verglas.load(io.BytesIO(content.replace(b'format":"2"', b'format":"3"')))


@pytest.mark.parametrize(("edit", "fault"), [("zz", "not hexadecimal"), ("0000", "do not fit")])
def test_bad_elements_are_named_with_their_line(text, edit, fault):
    _, path = text
    content = path.read_text()
    at = content.index('f32[40, 40] = "0x') + 3001
    path.write_text(content[:at] + edit + content[at:])
    line = content.count("\n", 0, at) + 1
    with pytest.raises(verglas.FormatError, match=rf"\b{line}\b.*{fault}"):
        verglas.load(path)


def test_unknown_fields_are_ignored_and_a_newer_version_is_refused(text):
    model, path = text
    content = path.read_text()
    path.write_text(content.replace("script.format = 2", 'script.origin = "x", script.format = 2'))
    assert_same(verglas.load(path)(X), model(X))
    path.write_text(content.replace("script.format = 2", "script.format = 3") + "new.syntax")
    with pytest.raises(verglas.FormatError, match="format version 3"):
        verglas.load(path)


def test_text_as_an_editor_saves_it_reads_the_same(text):
    model, path = text
    path.write_text(f"// modèle gelé ❄\n{path.read_text()}", "utf-8-sig", newline="\r\n")
    with path.open("rb") as stream:
        assert_same(verglas.load(stream)(X), model(X))


def test_str_names_large_tensors_and_says_so_if_loaded(saved):
    model, path = saved
    assert 'dense<f32[40, 40] from "linear.weight">' in str(model)
    path.write_text(str(model))
    with pytest.raises(verglas.FormatError, match=r"Module\.save"):
        verglas.load(path)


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
        func.func @main(%x: !lin.tensor<f32[n0]>) -> !lin.tensor<f32[41]> {
          %y = lin.reindex(%x, shape = [41], steps = [[1]]) : !lin.tensor<f32[41]>
          func.return %y : !lin.tensor<f32[41]>
        }""")
    with pytest.raises(verglas.ProgramError, match="outside the tensor"):
        verglas.load(tmp_path / "view.mlir")(X)
