"""A valid model that verglas cannot run still loads, and says all that it needs."""

import json

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.frontend.archives import handwritten, loaded, missing_from, with_forward
from tests.support import STAGES, archive_of, at_stage, load
from verglas.cli import inspecting
from verglas.operators import dtypes


class Sparsified(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight, self.calls = torch.eye(2), 0

    @torch.jit.export
    def __getstate__(self) -> tuple[Tensor, bool]:
        return self.weight, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]) -> None:
        self.training, self.calls = state[1], 0
        self.weight = state[0]
        self.weight = self.weight.to_sparse()

    def forward(self, x: Tensor) -> Tensor:
        return self.weight @ x


class Needy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.restored, self.ghost = Sparsified(), nn.Linear(2, 2, device="meta")
        self.scale = 2

    def forward(self, x: Tensor, way: int) -> Tensor:
        if way == 1:
            return self.restored(x)
        if way == 2:
            return self.ghost(x)
        if way == 3:
            return x.to(torch.float8_e5m2).to_mkldnn()
        if way == 4:
            return torch.zeros(2, layout=torch.sparse_coo)
        return x * self.scale


@pytest.mark.parametrize("stage", STAGES)
def test_only_the_way_that_needs_something_fails(stage, tmp_path):
    model, x = at_stage(load(Needy()), stage, tmp_path), torch.ones(2).numpy()
    for way, word in enumerate(["to_sparse", "meta tensor", "float8_e5m2", "sparse or"], 1):
        with pytest.raises(verglas.UnsupportedError, match=f"^[^\n]*{word}"):
            model(x, way)
        assert model(x, 0).tolist() == [2, 2]


def test_inspect_shows_the_model_and_all_that_is_missing(tmp_path, capsys):
    (tmp_path / "model.pt").write_bytes(archive_of(Needy()))
    inspecting.inspect(tmp_path / "model.pt", as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert [module["path"] for module in report["modules"]] == ["", "restored", "ghost"]
    listed = "\n".join(report["unsupported"])
    for words in ("to_sparse", "ghost.weight", "ghost.bias", "float8_e5m2", "to_mkldnn", "layout"):
        assert words in listed


def test_names_of_the_dtypes_that_are_lacking():
    code_of = torch.jit.CompilationUnit("def f(dtype: int):\n  return dtype\n").f
    assert all(code_of(getattr(torch, name)) == code for code, name in dtypes.LACKING.items())


@pytest.mark.parametrize(
    "call", ["torch.cuda._current_device()", 'rpc_async("worker", __torch__.f, (x,))']
)
def test_calls_that_are_printed_in_a_form_of_their_own(call):
    content = with_forward("x: Tensor) -> Any", f"return {call}")
    assert missing_from(content) == [call.partition("(")[0]]


def test_object_of_a_custom_class():
    code = (
        "class M(Module):\n  a : __torch__.torch.classes.text.Vocab\n"
        "  def forward(self: __torch__.M) -> int:\n    return (self.a).size()\n"
    )
    vocabulary = b"c__torch__.torch.classes.text\nVocab\n)\x81K\x01b"
    root = b"\x80\x02c__torch__\nM\n)\x81}(X\x01\0\0\0a%sub." % vocabulary
    with pytest.raises(verglas.UnsupportedError, match=r"^a custom C\+\+ class \(text.Vocab"):
        loaded(handwritten(code, root=root))()


def test_valid_code_beyond_a_limit():
    guards = "".join(f"  if x == {i}:\n    return {i}\n" for i in range(210))
    with pytest.raises(verglas.UnsupportedError, match="nested beyond the limit"):
        load(torch.jit.CompilationUnit(f"def f(x: int):\n{guards}  return -1\n").f)


def test_quantized_tensor_of_an_early_writer():
    storage = b"(X\x07\0\0\0storagectorch\nQInt8Storage\nX\x01\0\0\x000X\x03\0\0\0cpuK\x01tQ"
    tensor = b"ctorch._utils\n_rebuild_qtensor\n(%sK\0))K\x01K\0tR" % storage
    code = (
        "class M(Module):\n  a : Tensor\n"
        "  def forward(self: __torch__.M) -> Tensor:\n    return self.a\n"
    )
    root = b"\x80\x02c__torch__\nM\n)\x81}(X\x01\0\0\0a%sub." % tensor
    with pytest.raises(verglas.UnsupportedError, match="layout of a quantized tensor"):
        loaded(handwritten(code, root=root))()
