"""What an archive stores, and the forms in which archives come."""

import copy
import enum
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.frontend.archives import (
    check,
    handwritten,
    imported,
    loaded,
    records_of,
    with_forward,
    zipped,
)
from tests.support import STAGES, archive_of, assert_same, at_stage, load
from verglas.dialects import script

OLD_ARCHIVES = sorted((Path(__file__).parents[1] / "data" / "archives").glob("*.pt"))
X = torch.arange(6.0).reshape(2, 3) - 2


class Mode(enum.Enum):
    OFF = 0
    ON = 7


class Holder(nn.Module):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def forward(self):
        return self.value


class Assorted(nn.Module):
    nested: dict[str, list[tuple[int, Tensor | None]]]
    either: list[int] | list[str]
    modes: list[Mode]
    anything: Any

    def __init__(self):
        super().__init__()
        self.nested = {"é": [(2**40, None), (-1, X.t())]}
        self.either = ["a"]
        self.modes = [Mode.ON, Mode.OFF]
        self.anything = (1, [2.0])
        self.others = ([True], [1.5], [X], 1j, torch.device("cpu"), torch.float16)

    def forward(self):
        return self.nested, self.either, self.modes[0].name, self.anything, self.others


def test_values_of_every_kind():
    check(Assorted(), ())


@pytest.mark.parametrize(
    "tensor",
    [
        *(X.to(t) for t in (torch.bool, torch.uint8, torch.int16, torch.float16, torch.bfloat16)),
        *(X[1, 1], X[:, 1:], X.t(), X[:1].expand(4, 3), X[:0], torch.empty(0, 2), torch.tensor(1)),
        *((X + 1j).conj(), (X + 1j * X).conj().imag, (X + 1j).sum().conj()),
    ],
)
def test_tensor(tensor):
    check(Holder(tensor), ())


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        whole = torch.arange(6.0)
        self.tail, self.whole, self.same, self.grid = whole[2:], whole, whole, whole.view(2, 3)
        self.alike = whole.detach()
        self.first = self.second = [1]

    def forward(self):
        self.tail.mul_(2)
        self.first.append(2)
        identical = self.whole is self.same, self.whole is self.alike
        return self.same.clone(), self.grid.clone(), len(self.second), identical


def test_sharing_survives():
    check(Shared(), (), ())


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.ones(2)

    @torch.jit.export
    def __getstate__(self):
        return [self.total], self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[list[Tensor], bool]):
        self.total = state[0][0] * 3
        self.training = state[1]

    def forward(self):
        return self.total


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Restored(), Restored()

    def forward(self, x: Tensor):
        return x.sum() + self.first() * self.second()


def test_setstate_runs_on_load():
    check(Outer(), (X,))
    check(Restored(), ())


def test_symbols_follow_attribute_paths():
    module = imported(archive_of(nn.Sequential(nn.Sequential(nn.BatchNorm1d(2)))))
    assert [op.symbol for op in module.ops if isinstance(op, script.ObjectOp)] == [
        "0.0",
        "0",
        "self",
    ]
    kinds = {f.key: f.kind.data for f in script.find_symbol(module, "0.0").cls.fields()}
    expected = {"weight": "parameter", "running_var": "buffer", "training": "plain", "eps": "plain"}
    assert expected.items() <= kinds.items()
    assert script.find_symbol(module, "0.0.weight").value.data.array.shape == (2,)


@pytest.mark.parametrize("rows", [512, 1])
def test_a_loaded_model_owes_nothing_to_its_file(tmp_path, rows):
    path = tmp_path / "large.pt"
    path.write_bytes(archive_of(Holder(torch.ones(512, 1024))))
    model = verglas.load(path)
    path.write_bytes(archive_of(Holder(torch.zeros(rows, 1024))))
    assert model().sum() == 512 * 1024


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_rezipped(tmp_path, compression):
    weights = torch.arange(2.0**19)
    path = tmp_path / "rezipped.pt"
    path.write_bytes(zipped(records_of(archive_of(Holder(weights))), compression))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/model/._data.pkl", "")
    result = verglas.load(path)()
    assert result.flags.aligned
    assert_same(result, weights)


def test_big_endian():
    value = torch.tensor([1 + 2j, -3.5j])
    records = records_of(archive_of(Holder(value)))
    records |= {"byteorder": b"big", "data/0": value.numpy().byteswap().tobytes()}
    assert_same(loaded(zipped(records))(), value)


def test_saved_on_a_gpu():
    records = records_of(archive_of(Holder(X)))
    records["data.pkl"] = records["data.pkl"].replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")
    assert b"cuda:0" in records["data.pkl"]
    assert_same(loaded(zipped(records))(), X)
    moves = with_forward("x: Tensor) -> Tensor", 'return torch.to(x, torch.device("cuda:0"), 7)')
    assert_same(loaded(moves)(X.numpy()), X.double())


def test_extra_files():
    stream, files = io.BytesIO(), {"notes.txt": b"\xff\0text", "empty": b""}
    torch.jit.save(torch.jit.script(Holder(1)), stream, _extra_files=files)
    assert loaded(stream.getvalue()).extra_files() == files


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_traced_frozen_and_mobile():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.GELU()).eval()
    traced = torch.jit.trace(model, X)
    check(traced, (X,))
    check(torch.jit.freeze(traced), (X,))
    check(torch.jit.trace(lambda x: x.view(x.size(0) * 3) * 2.5 + X.flatten(), X + 1), (X,))
    assert_same(loaded(traced._save_to_buffer_for_lite_interpreter())(X.numpy()), model(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "word"),
    [
        (X.to_sparse, "sparse"),
        (lambda: X.to(torch.float8_e5m2), "Float8"),
        (lambda: X.to("meta"), "meta"),
        (lambda: torch.ones([1] * 65), "64 dimensions"),
    ],
)
@pytest.mark.parametrize("stage", STAGES)
def test_tensors_beyond_us(make, word, stage, tmp_path):
    model = at_stage(load(Holder(make())), stage, tmp_path)
    with pytest.raises(verglas.UnsupportedError, match=f"{word}.* in value"):
        model()
    with pytest.raises(verglas.UnsupportedError, match=word):
        _ = model.value
    untouched = copy.deepcopy(model)
    model.value = X.numpy()
    assert_same([model(), model(), model()], [X, X, X])
    with pytest.raises(verglas.UnsupportedError, match=word):
        untouched()


def test_names_that_are_not_utf8(tmp_path):
    saved = torch.jit.script(Holder(X))
    torch.jit.save(saved, str(tmp_path / "caf\u00e9.pt"), {"na\u00efve": "text"})
    content = (tmp_path / "caf\u00e9.pt").read_bytes().replace("caf\u00e9/".encode(), b"caf\xe9_/")
    assert_same(loaded(content)(), torch.jit.load(io.BytesIO(content))())
    assert loaded(content).extra_files() == {"na\u00efve": b"text"}


def test_import_lines_of_torch_1_3():
    code = "op_version_set = 1\nimport __torch__.a.b\nclass M(Module):\n  __annotations__ = []\n"
    method = "  def forward(self: __torch__.M) -> int:\n    return 3\n"
    assert loaded(handwritten(code + method, version=1))() == 3


@pytest.mark.parametrize("path", OLD_ARCHIVES, ids=lambda path: path.stem)
def test_old_archive(path):
    recorded, model = np.load(path.with_suffix(".npz")), loaded(path.read_bytes())
    for name in sorted(set(recorded) - {"x"}):
        assert_same(model(recorded["x"]), recorded[name])


@pytest.mark.parametrize("version", [3, 4, 5])
@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_old_meanings_match_torchs_upgraders(version, dtype):
    content = with_forward(
        "x: Tensor, by: number, dtype: Optional[int]) -> List[Tensor]",
        'a = torch.div_(torch.clone(x), x, rounding_mode="floor")',
        "b = [torch.div(x, by), torch.div(x, 2.), torch.div(torch.to(x, 4), x), a]",
        "torch.extend(b, [torch.full([2], 7, dtype=dtype), torch.linspace(0, 1)])",
        "return b",
        version=version,
    )
    ours, theirs = loaded(content), torch.jit.load(io.BytesIO(content))
    x = torch.tensor([7, -7], dtype=dtype)
    for arguments in [(2, None), (2.0, 3)]:
        assert_same(ours(x.numpy(), *arguments), theirs(x, *arguments))


@pytest.mark.parametrize("version", [3, 10])
@pytest.mark.parametrize(
    "call",
    [
        "div(x, torch.full_like(x, 2)",
        "full([2], 0.1",
        "linspace(0.1, 7.3, 2",
        "logspace(0.1, 1.3, 2, 10.",
        "arange(0.1, 2",
        "cumsum(torch.add(x, 16777217), 0",
    ],
)
def test_the_dtype_of_out_counts_as_in_torch(call, version):
    signature = "x: Tensor, out: Tensor) -> Tensor"
    content = with_forward(signature, f"return torch.{call}, out=out)", version=version)
    ours, theirs = loaded(content), torch.jit.load(io.BytesIO(content))
    x, out = torch.tensor([7, -7]), torch.zeros(2, dtype=torch.float64)
    assert_same(ours(x.numpy(), np.zeros(2)), theirs(x, out), 1e-12)
    if version == 3 and call.startswith("div"):
        assert_same(ours(x.numpy(), np.zeros(2, np.int64)), theirs(x, out.long()))
