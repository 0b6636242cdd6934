import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import archive_of
from verglas.cli.main import main


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.gain = nn.Parameter(torch.full((2,), 2.0))

    def forward(self, x: Tensor, shift: int = 0) -> Tensor:
        assert x.numel() == 2, "two values, please"
        self.total.add_(x * self.gain)
        return self.total + shift

    @torch.jit.export
    def reset(self, label: str) -> tuple[str, float]:
        self.total.zero_()
        return label, float("inf")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    (tmp_path / "model.pt").write_bytes(archive_of(Accumulator().eval()))
    np.save(tmp_path / "rows.npy", np.float32([[1, 2], [3, 4]]))
    np.savez(tmp_path / "named.npz", x=np.float32([1, 1]))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["verglas", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert exit.value.code == status, output.err
        return output.err if status else output.out

    return run


@pytest.mark.parametrize("options", [(), ("--backend", "native"), ("--fallback-op", "aten::mul")])
def test_run_carries_state_through_a_sequence(cli, options):
    calls = ["forward [1.0,2.0] -1", "forward named.npz", "reset 12", "forward named.npz:x"]
    assert cli("run", "model.pt", *options, *(f"--call={call}" for call in calls)).splitlines() == [
        "float32[2] [1., 3.]",
        "float32[2] [4., 6.]",
        "('12', inf)",
        "float32[2] [2., 2.]",
    ]


def test_run_streams_to_a_file_and_saves_the_state(cli):
    cli("run", "model.pt", "rows.npy", "-1", "--stream", "-o", "out.npy", "--save", "after.mlir")
    assert np.load("out.npy").tolist() == [[1, 3], [7, 11]]
    result = json.loads(cli("run", "after.mlir", "[0.0, 0.0]", "--json"))
    assert result == {"dtype": "float32", "shape": [2], "elements": [8, 12]}


def test_import_and_freeze_write_what_load_reads(cli, tmp_path):
    (tmp_path / "printed.mlir").write_text(cli("import", "model.pt"))
    cli("import", "model.pt", "-o", "model.mlir")
    cli("freeze", "printed.mlir", "-m", "forward", "--preserve", "gain", "-o", "frozen.mlir")
    cli("import", "model.mlir", "-o", "model.safetensors")
    cli("freeze", "model.safetensors", "--preserve", "gain", "-o", "frozen.safetensors")
    assert cli("run", "frozen.safetensors", "named.npz") == "float32[2] [2., 2.]\n"
    for name in ("model.mlir", "model.safetensors", "frozen.mlir"):
        model = verglas.load(name)
        assert model(model.gain).tolist() == [4, 4]
    assert not hasattr(model, "reset")


@pytest.mark.parametrize("file", ["half.npy", "half.npz"])
def test_bfloat16_results_read_back(cli, tmp_path, file):
    source = "def f(x: Tensor):\n    return x.to(torch.bfloat16) * 1.5, x.dtype == torch.bfloat16\n"
    torch.jit.CompilationUnit(source).f.save("both.pt")
    torch.jit.CompilationUnit(source.partition(",")[0] + "\n").f.save("half.pt")
    cli("run", "half.pt", "[1.0, -3.0]", "-o", file)
    result, is_bfloat16 = json.loads(cli("run", "both.pt", file, "--json"))
    assert is_bfloat16 and result == {"dtype": "bfloat16", "shape": [2], "elements": [2.25, -6.75]}
    assert cli("run", "half.pt", file) == "bfloat16[2] [2.25, -6.75]\n"
    if file == "half.npy":
        assert "agrees with torch" in cli("check", "both.pt", file)


def test_inspect(cli):
    report = cli("inspect", "model.pt")
    assert "total: float32[2] (buffer, mutable)" in report
    assert "gain: float32[2] (parameter)" in report
    assert "forward(x: tensor, shift: int = ...) -> tensor" in report
    assert list(json.loads(cli("inspect", "model.pt", "--json"))["mutable"]) == ["total"]
    partition = cli("inspect", "model.pt", "--partition", "--fallback-op", "aten::mul")
    assert "fallback aten::mul (forced) at code/" in partition
    assert cli("inspect", "model.pt", "--dot").startswith("digraph")


class Slope(nn.Module):
    def forward(self, x: Tensor):
        return torch.autograd.grad([x.requires_grad_().sin().sum()], [x])[0]


def test_check_gives_torch_grad_mode_for_a_derivative(cli, tmp_path):
    (tmp_path / "slope.pt").write_bytes(archive_of(Slope()))
    assert "agrees with torch" in cli("check", "slope.pt", "rows.npy")


def test_check_and_bench(cli):
    assert cli("check", "model.pt", "rows.npy", "--stream").splitlines() == [
        "on 6 calls, native agrees with the unoptimized model",
        "on 6 calls, native agrees with torch",
    ]
    figures = json.loads(cli("bench", "model.pt", "named.npz", "--seconds", "0.01", "--json"))
    assert 0 < figures["p50"] <= figures["p99.9"] and len(figures["segments"]) == 1


def test_int8_is_checked_against_full_precision(cli, tmp_path):
    torch.manual_seed(0)
    (tmp_path / "wide.pt").write_bytes(archive_of(nn.Linear(128, 64).eval()))
    np.save("x.npy", torch.randn(4, 128).numpy())
    given = "wide.pt", "x.npy", "--precision", "int8"
    assert "int8: matmul by [64, 128]" in cli("compile", *given)
    assert cli("run", *given, "--save", "narrow.mlir") != cli("run", "wide.pt", "x.npy")
    count, verdict = cli("check", *given, "--no-torch").splitlines()
    assert count == "products in int8: 1" and "['returned'] has an error of 0." in verdict
    report = json.loads(cli("check", "narrow.mlir", "x.npy", "--json"))
    assert 1e-3 < report["errors"]["the unoptimized model"] < 2e-2
    cli("check", *given, "--no-torch", "--tolerance", "0.001", status=1)
    cli("build", *given, "-o", "wide")
    assert (tmp_path / "wide.o").stat().st_size < 128 * 64 * 4


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("run", "absent.pt"), 1, "absent.pt"),
        (("run", "model.pt", "rows.npy"), 1, "two values, please"),
        (("check", "model.pt", "rows.npy"), 1, "two values, please"),
        (("run", "model.pt", "absent.npy"), 1, "absent.npy"),
        (("run", "model.pt", "named.npz:y"), 2, "no array 'y'"),
        (("run", "model.pt", "-m", "restart"), 2, "forward, reset"),
        (("run", "model.pt", "[1,"), 2, "cannot read"),
        (("import", "model.pt", "-o", "model.pt"), 2, "is an archive"),
    ],
)
def test_errors_have_no_traceback(cli, arguments, status, message):
    error = cli(*arguments, status=status)
    assert error.startswith("verglas: error: ") and message in error


def test_help_loads_no_compiler():
    code = "import sys, verglas.cli.main; print({'numpy', 'xdsl', 'llvmlite'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("command", ["build -o a", "export -o a.mlir", "compile"])
@pytest.mark.parametrize("name", ["0", "x"])
def test_a_dynamic_tensor_needs_an_axis(cli, command, name):
    error = cli(*command.split(), "model.pt", "named.npz", "--dynamic", name, status=2)
    assert "is a tensor: name the axes" in error and f"--dynamic {name}.0" in error


@pytest.mark.parametrize("command", ["build", "export", "compile", "run", "check", "bench"])
def test_a_misspelt_option_is_not_a_value(cli, command):
    error = cli(command, "model.pt", "named.npz", "-1", "--methd", "forward", status=2)
    assert "No such option" in error and "--methd" in error and "--method" in error


@pytest.mark.parametrize("word", ["-3", "-.5", "-1e-3", "-inf"])
def test_a_negative_number_is_not_an_option(cli, word):
    assert cli("run", "model.pt", word, "-m", "reset") == f"('{word}', inf)\n"


def test_text_like_an_option_is_a_value_after_two_dashes(cli):
    assert "No such option" in cli("run", "model.pt", "-m", "reset", "--jsn", status=2)
    assert cli("run", "model.pt", "-m", "reset", "--", "--jsn") == "('--jsn', inf)\n"
