"""What every writer does to the path that it is given."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import verglas
from tests.support import archive_of
from verglas import writing
from verglas.cli.main import app
from verglas.cli.opt import VerglasOpt

X = np.ones((1, 20), np.float32)


def command(*words):
    return lambda model, path: app([words[0], model, *words[1:], path], standalone_mode=False)


WRITERS = {
    "text": ("out.mlir", lambda model, path: verglas.load(model).save(path)),
    "binary": ("out.safetensors", lambda model, path: verglas.load(model).save(path)),
    "export": (
        "out",
        lambda model, path: verglas.export(verglas.load(model), path, {"forward": X}),
    ),
    "import": ("out", command("import", "-o")),
    "npy": ("out.npy", command("run", str(X.tolist()), "-o")),
    "npz": ("out.npz", command("run", str(X.tolist()), "-o")),
    "opt": ("out", lambda model, path: VerglasOpt(args=[model, "-o", path]).run()),
    "opt binary": ("o.safetensors", lambda model, path: VerglasOpt(args=[model, "-o", path]).run()),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pt"
    path.write_bytes(archive_of(nn.Linear(20, 20).eval()))
    return str(path)


@pytest.fixture(params=WRITERS)
def writer(request, model, tmp_path):
    """A path, what writes to one, and how many bytes that is."""
    name, write = WRITERS[request.param]
    write(model, str(path := tmp_path / name))
    size = path.stat().st_size
    path.unlink()
    return path, lambda to: write(model, str(to)), size


@pytest.fixture(params=["unnamed", "named"])
def drafts(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(writing, "_unnamed", lambda *_: None)
    return request.param


def test_a_link_is_followed_and_the_mode_is_kept(writer, tmp_path):
    link, write, size = writer
    (tmp_path / "run").mkdir()
    link.symlink_to("run/target")
    write(link)
    link.resolve().write_text("earlier")
    link.chmod(0o640)
    write(link)
    assert link.is_symlink() and os.listdir(tmp_path / "run") == ["target"]
    assert (link.stat().st_size, stat.S_IMODE(link.stat().st_mode)) == (size, 0o640)


def test_a_pipe_is_written_into(writer):
    pipe, write, size = writer
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as reader:
        content = reader.submit(pipe.read_bytes)
        write(pipe)
    assert pipe.is_fifo() and len(content.result()) == size


def test_a_device_is_written_into(model):
    controller, terminal = os.openpty()
    command("run", str(X.tolist()), "-o")(model, os.ttyname(terminal))
    assert Path(os.ttyname(terminal)).is_char_device() and os.read(controller, 6) == b"\x93NUMPY"
    os.close(controller), os.close(terminal)


def test_an_open_descriptor_keeps_its_file(model, tmp_path):
    with (tmp_path / "redirected").open("w+b") as redirected:
        verglas.load(model).save(f"/dev/fd/{redirected.fileno()}")
        assert verglas.load(redirected)(X).shape == (1, 20)


def test_an_archive_is_not_destroyed(model):
    for name in ("text", "export", "import", "opt"):
        with pytest.raises(verglas.UsageError, match="is an archive"):
            WRITERS[name][1](model, model)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(drafts, tmp_path):
    (path := tmp_path / "out").write_text("earlier")
    with pytest.raises(OSError, match=r"No space.*out'"), writing.output(path) as stream:
        stream.write(bytes(100_000))
        raise OSError(28, "No space left on device")
    assert path.read_text() == "earlier" and os.listdir(tmp_path) == ["out"]


def test_verglas_opt_can_write_over_its_input_and_keeps_it_on_an_error(model, tmp_path):
    verglas.load(model).save(path := tmp_path / "model.mlir")
    VerglasOpt(args=[str(path), "-p", "script-freeze", "-o", str(path)]).run()
    with pytest.raises(Exception, match="absent"):
        VerglasOpt(args=[str(path), "-p", "script-freeze{methods=absent}", "-o", str(path)]).run()
    np.testing.assert_allclose(verglas.load(path)(X), verglas.load(model)(X), atol=1e-6)


def test_writers_side_by_side_leave_one_whole_file(drafts, tmp_path):
    with writing.output(tmp_path / "out") as slow:
        slow.write(b"s" * 100_000)
        with writing.output(tmp_path / "out") as quick:
            quick.write(b"q")
        assert (tmp_path / "out").read_bytes() == b"q"
    assert (tmp_path / "out").read_bytes() == b"s" * 100_000 and os.listdir(tmp_path) == ["out"]


def test_killed_writers_leave_no_pile(drafts, tmp_path):
    script = f"""if True:
        import os, pathlib, sys
        from verglas import writing
        if {drafts == "named"}:
            writing._unnamed = lambda *_: None
        with writing.output(pathlib.Path(sys.argv[1])) as stream:
            stream.write(bytes(100_000))
            os.kill(os.getpid(), 9)"""
    (tmp_path / "mine.part").write_text("a user's")
    for step in range(3):
        assert subprocess.run([sys.executable, "-c", script, tmp_path / str(step)]).returncode == -9
        assert len(os.listdir(tmp_path)) <= 2
    with writing.output(tmp_path / "out"):
        pass
    assert sorted(os.listdir(tmp_path)) == ["mine.part", "out"]


def test_a_new_file_follows_the_umask_and_any_name_fits(drafts, tmp_path):
    before = os.umask(0o027)
    try:
        with writing.output(path := tmp_path / ("n" * 255)):
            pass
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
