"""One use of each dependency, with no torch. `make floors` runs it on their lowest versions."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import verglas
from verglas.cli.main import app

DATA = Path(__file__).parent / "data"
ARCHIVE = DATA / "archives" / "convbn-torch1.9.1.pt"
X, EXPECTED = (np.load(ARCHIVE.with_suffix(".npz"))[key] for key in ("x", "expected"))


def command(name, *words, status=0):
    done = subprocess.run([Path(sys.executable).with_name(name), *words], capture_output=True)
    assert done.returncode == status, done.stderr.decode()
    return (done.stderr if status else done.stdout).decode()


def function_of(op, folder):
    (folder / "op.mlir").write_text(f"""
        func.func @main(%x: !script.tensor) -> !script.tensor {{
          %y = {op} : !script.tensor
          func.return %y : !script.tensor
        }}""")
    return verglas.load(folder / "op.mlir")


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_help(name):
    assert f"verglas {name}" in command("verglas", name, "--help")


def test_a_missing_argument_or_option_is_named():
    assert "Missing argument" in command("verglas", "run", status=2)
    assert "Missing option" in command("verglas", "export", ARCHIVE, status=2)


@pytest.mark.parametrize("suffix", ["mlir", "safetensors"])
@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_compile_save_and_load(backend, suffix, tmp_path):
    verglas.compile(verglas.load(ARCHIVE), backend).save(tmp_path / f"model.{suffix}")
    got = verglas.load(tmp_path / f"model.{suffix}")(X)
    np.testing.assert_allclose(got, EXPECTED.reshape(got.shape), atol=1e-5)


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VERGLAS_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    np.save("x.npy", X)
    command("verglas-opt", ARCHIVE, "-p", "script-freeze", "-o", "frozen.safetensors")
    command("verglas", "run", "frozen.safetensors", "x.npy", "--backend=native", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy").ravel(), EXPECTED.ravel(), atol=1e-5)
    command("verglas", "export", ARCHIVE, "x.npy", "-o", "linalg.mlir")
    assert "linalg." in Path("linalg.mlir").read_text()


def test_a_write_reaches_a_dlpack_argument(tmp_path):
    class Foreign:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    array = np.float32([1, 2])
    function_of("aten.add_(%x, %x)", tmp_path)(Foreign())
    assert array.tolist() == [2, 4]


@pytest.mark.parametrize("stage", [lambda model: model, verglas.compile], ids=["load", "compile"])
def test_bfloat16(stage, tmp_path):
    got = stage(function_of("aten.mul(%x, %x)", tmp_path))(np.array([1.5, -3], bfloat16))
    assert got.dtype == bfloat16 and got.tolist() == [2.25, 9]


def test_an_operator_from_scipy(tmp_path):
    got = function_of("aten.lgamma(%x)", tmp_path)(np.float64([5]))
    np.testing.assert_allclose(got, [math.log(24)])
