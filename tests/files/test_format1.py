"""Saves that verglas 0.1.0 wrote."""

import shutil
import zipfile
from pathlib import Path

import pytest
import torch

import verglas
from tests.files.format1 import COLON, X, archive
from tests.support import assert_same, observe
from verglas.cli.opt import VerglasOpt

CALLS = [("forward", (X,)), ("describe", (X,)), ("forward", (-X,))]


@pytest.fixture(scope="module")
def want():
    return observe(torch.jit.load(archive()), [("forward", (X,))] * 2 + CALLS)[2:]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "data" / "format1", tmp_path / "saves")


@pytest.mark.parametrize("name", ["loaded.mlir", "frozen.mlir", "compiled.mlir", COLON])
def test_it_opens_whole_and_converts(folder, want, name):
    zipfile.ZipFile(folder / "colon.zip").extractall(folder)
    verglas.load(folder / name).save(folder / "new.safetensors")
    VerglasOpt(args=[str(folder / name), "-o", str(folder / "new.mlir")]).run()
    for file in (name, "new.safetensors", "new.mlir"):
        model = verglas.load(folder / file)
        assert_same(observe(model, CALLS), want)
        assert model.extra_files() == {"note": b"kept"}
        assert hasattr(model, "second") == (name == "loaded.mlir")
        assert bool(model.kernels()) == (name in ("compiled.mlir", COLON))


def test_tied_weights_are_still_one_tensor(folder):
    model = verglas.load(folder / "loaded.mlir")
    model.first.weight[...] = 3
    assert (model.second.weight == 3).all()


def test_it_opens_through_a_link(folder, tmp_path, want):
    (tmp_path / "latest").symlink_to(folder / "frozen.mlir")
    assert_same(observe(verglas.load(tmp_path / "latest"), CALLS), want)


def test_saving_over_it_leaves_the_weights_that_a_backup_needs(folder, want):
    shutil.copy(folder / "loaded.mlir", folder / "backup.mlir")
    model = verglas.load(folder / "loaded.mlir")
    model(X)
    model.save(folder / "loaded.mlir")
    assert_same(observe(verglas.load(folder / "backup.mlir"), CALLS), want)


def test_missing_or_damaged_weights_are_named(folder):
    (weights,) = folder.glob("loaded.*.safetensors")
    with pytest.raises(verglas.FormatError, match="weights with no code"):
        verglas.load(weights)
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(verglas.FormatError, match="damaged"):
        verglas.load(folder / "loaded.mlir")
    weights.unlink()
    with pytest.raises(verglas.FormatError, match=weights.name):
        verglas.load(folder / "loaded.mlir")


def test_weights_outside_the_folder_are_not_read(folder):
    (folder / "inner").mkdir()
    text = (folder / "loaded.mlir").read_text().replace('<"loaded.mlir.', '<"../loaded.mlir.')
    (folder / "inner" / "moved.mlir").write_text(text)
    with pytest.raises(verglas.FormatError, match="beside the text"):
        verglas.load(folder / "inner" / "moved.mlir")
