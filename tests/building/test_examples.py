"""The examples in C and WebAssembly, and those of the manual."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from examples.find_speech import speech_spans
from tests.building.driving import need, run
from tests.test_manual import blocks
from tests.test_silero import ARCHIVE, EXAMPLES

WAV = EXAMPLES / "speech.wav"
SAMPLES = soundfile.read(WAV, dtype="float32")[0]


def probabilities(samples):
    model = torch.jit.load(ARCHIVE)
    frames = torch.from_numpy(np.pad(samples, (0, -len(samples) % 512))).view(-1, 1, 512)
    with torch.no_grad(), torch.jit.optimized_execution(False):
        return np.array([model(frame, 16000).item() for frame in frames])


def test_the_speech_finder_in_c(tmp_path):
    run(tmp_path, sys.executable, EXAMPLES / "build_detector.py", ".")
    source = EXAMPLES / "c" / "find_speech.c"
    run(tmp_path, "cc", "-Wall", "-Werror", "-fsanitize=address", "-I.", source, "vad.o", "-lm")
    spans = [
        f"{a * 0.032:6.2f} s to {b * 0.032:6.2f} s" for a, b in speech_spans(probabilities(SAMPLES))
    ]
    assert len(spans) >= 2
    soundfile.write(tmp_path / "stereo.wav", np.stack([SAMPLES] * 2, 1), 16000)
    for path in (WAV, "stereo.wav"):
        assert run(tmp_path, "./a.out", path).decode().splitlines()[1:-1] == spans
    soundfile.write(tmp_path / "fast.wav", SAMPLES, 44100)
    for path, message in [("fast.wav", "16 kHz"), ("vad.h", "not a WAV"), ("none", "No such")]:
        child = subprocess.run(["./a.out", path], cwd=tmp_path, capture_output=True, text=True)
        assert child.returncode == 1
        assert message in child.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    need("wasm-ld")
    folder = shutil.copytree(EXAMPLES / "web", tmp_path_factory.mktemp("web") / "site")
    shutil.copy(WAV, folder)
    run(folder, sys.executable, EXAMPLES / "build_detector.py", ".", "wasm32")
    return folder


def test_webassembly_under_node(site):
    need("node")
    output = subprocess.check_output(
        ["node", "probabilities.mjs"], cwd=site, input=SAMPLES.tobytes()
    )
    np.testing.assert_allclose([*map(float, output.split())], probabilities(SAMPLES), atol=1e-4)


# The page has loaded, and Chromium prints it, only once the server has answered for the image.
WAIT = """<img src="hold"><script>
new MutationObserver(() => fetch("done"))
  .observe(document.getElementById("status"), {childList: true})
</script>"""


def test_the_page_draws_the_probabilities(site, tmp_path):
    need("chromium")
    (site / "test.html").write_text((site / "index.html").read_text() + WAIT)
    done = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/done":
                done.set()
            if self.path == "/hold":
                done.wait(60)
            super().do_GET()

    handler = functools.partial(Handler, directory=site)
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    options = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    options += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path}"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/test.html"
            page = run(site, "chromium", *options, "--dump-dom", address).decode()
        finally:
            server.shutdown()
    want = probabilities(SAMPLES)
    assert f"speech.wav: speech in {(want >= 0.5).sum()} of {len(want)} frames" in page
    points = re.search(r'id="speech" points="(.*?)"', page)[1].split()[1:-1]
    np.testing.assert_allclose([1 - float(x.split(",")[1]) for x in points], want, atol=1e-3)


def test_the_manual(tmp_path, monkeypatch):
    need("cmake", "rustc")
    page = "docs/c-library.md"
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copy(ARCHIVE, tmp_path / "vad.jit")
    np.save(tmp_path / "frame.npy", np.zeros((1, 512), np.float32))
    files = {"c": "main.c", "cpp": "main.cpp", "rust": "main.rs", "cmake": "CMakeLists.txt"}
    for language, name in files.items():
        (tmp_path / name).write_text(blocks(page, language))
    *paths, in_c = run(tmp_path, "bash", "-ec", blocks(page, "sh")).split()
    assert paths == [b"out/vad.h", b"out/vad.o", b"out/libvad.so"]
    from_command = (tmp_path / "out/vad.o").read_bytes()
    run(tmp_path, sys.executable, "-c", blocks(page, "python"))
    assert (tmp_path / "out/vad.o").read_bytes() == from_command
    in_cpp = run(tmp_path, "bash", "-ec", "(cmake -B b && cmake --build b) >&2 && b/app")
    rustc = re.search("`(rustc .*?)`", (EXAMPLES.parent / page).read_text())[1]
    in_rust = run(tmp_path, "bash", "-ec", f"{rustc} && ./main")
    want = probabilities(np.zeros(512, np.float32))[0]
    np.testing.assert_allclose([*map(float, (in_c, in_cpp, in_rust))], want, atol=1e-5)
