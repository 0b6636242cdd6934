"""Saves in which earlier versions wrote the weights of dynamic quantization as floats."""

from pathlib import Path

import pytest
import torch

import verglas
from tests.files.float_weights import X
from tests.quantized.support import MARKS
from tests.support import assert_same

pytestmark = MARKS

FOLDER = Path(__file__).parents[1] / "data" / "float_weights"


@pytest.mark.parametrize("stage", ["loaded", "compiled"])
@pytest.mark.parametrize("version", ["format1", "format2"])
def test_it_opens_and_runs(version, stage, tmp_path):
    want, model = (
        torch.jit.load(FOLDER / "model.pt")(X),
        verglas.load(FOLDER / f"{version}-{stage}.mlir"),
    )
    model.save(tmp_path / "again.safetensors")
    again = verglas.compile(
        verglas.load(tmp_path / "again.safetensors"), require_full_compilation=True
    )
    assert_same(model(X), want)
    assert_same(again(X), want)
