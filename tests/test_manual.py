"""The examples in the README and the manual run."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch

import verglas
from tests.test_silero import ARCHIVE

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("api", "gradients", "partitioning", "architecture")),
]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.fixture
def run(tmp_path):
    shutil.copy(ARCHIVE, tmp_path / "vad.jit")
    frames = np.random.default_rng(0).normal(0, 0.1, (4, 1, 512))
    np.save(tmp_path / "frames.npy", frames.astype(np.float32))
    np.save(tmp_path / "frame.npy", frames[0].astype(np.float32))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        environment = {**os.environ, "PATH": path}
        child = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert child.returncode == 0, child.stderr.decode()

    return run


@pytest.mark.parametrize("page", PAGES)
def test_python_examples(page, run):
    run(sys.executable, "-c", blocks(page, "python"))


def test_command_line_examples(run, tmp_path):
    run("bash", "-ec", blocks("docs/cli.md", "sh"))
    assert np.load(tmp_path / "speech.npy").shape == (4, 1, 1)


def test_a_pass_from_another_package(run, tmp_path, monkeypatch):
    page = "docs/own-pass.md"
    (tmp_path / "fast_gelu.py").write_text(blocks(page, "python"))
    # What pip would install.
    (record := tmp_path / "fast_gelu-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: fast-gelu\nVersion: 1\n")
    ((group, points),) = tomllib.loads(blocks(page, "toml"))["project"]["entry-points"].items()
    lines = [f"[{group}]", *map(" = ".join, points.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    torch.jit.script(torch.nn.GELU()).save(tmp_path / "model.pt")
    run("bash", "-ec", blocks(page, "sh"))
    x = torch.linspace(-3, 3, 25)
    got = verglas.load(tmp_path / "fast.safetensors")(x.numpy())
    np.testing.assert_allclose(got, torch.nn.functional.gelu(x, approximate="tanh"), atol=2e-6)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
