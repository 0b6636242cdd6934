"""Silero VAD, a published voice detector with state, branches, exceptions and several methods."""

import pickle
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch

import verglas
from tests.support import assert_same, at_stage, observe, plain

ARCHIVE = Path(metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit"))
EXAMPLES = Path(__file__).parents[1] / "examples"
STAGES = ("load", "freeze", "numpy", "native")
FRAMES = 200

# Runs where torch cannot be imported.
REPLAY = """
import pickle, sys
sys.modules["torch"] = None
import verglas
archive, stage, calls = pickle.load(sys.stdin.buffer)
model = verglas.load(archive)
if stage != "load":
    model = verglas.freeze(model) if stage == "freeze" else verglas.compile(model, backend=stage)
pickle.dump([getattr(model, name)(*arguments) for name, arguments in calls], sys.stdout.buffer)
"""


def audio(rate, batch, samples):
    speech, native_rate = soundfile.read(EXAMPLES / "speech.wav", dtype="float32")
    speech = soxr.resample(speech, native_rate, rate)
    rows = [np.resize(np.roll(speech, 7000 * row), samples) for row in range(batch)]
    return torch.from_numpy(np.stack(rows))


def stream(rate, batch, frames):
    size = 512 * rate // 16000
    return [
        ("forward", (frame, rate)) for frame in audio(rate, batch, frames * size).split(size, 1)
    ]


@pytest.fixture(scope="module")
def session():
    calls = []
    for rate, batch in [(16000, 1), (8000, 1), (8000, 4), (16000, 4)]:
        calls += [*stream(rate, batch, FRAMES), ("reset_states", ()), *stream(rate, batch, 20)]
        calls.append(("audio_forward", (audio(rate, batch, rate + 123), rate)))
    want = [call["returned"] for call in observe(torch.jit.load(ARCHIVE), calls)]
    assert min(want[:FRAMES]) < 0.1 and max(want[:FRAMES]) > 0.9
    return plain(calls), want


@pytest.mark.parametrize("stage", STAGES)
def test_matches_torchscript_without_torch(stage, session):
    calls, want = session
    request = pickle.dumps((str(ARCHIVE), stage, calls))
    child = subprocess.run([sys.executable, "-c", REPLAY], input=request, capture_output=True)
    assert child.returncode == 0, child.stderr.decode()
    for got, expected in zip(pickle.loads(child.stdout), want, strict=True):
        if expected is None:
            assert got is None
        else:
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4, strict=True)


@pytest.mark.parametrize("stage", STAGES)
def test_a_wrong_frame_raises_the_models_message_and_keeps_the_stream(stage):
    model, calls = at_stage(verglas.load(ARCHIVE), stage), stream(16000, 1, 6)
    got = observe(model, calls[:3])
    with pytest.raises(
        verglas.ProgramError, match=r"Provided number of samples is 600 \(Supported"
    ):
        model(np.zeros((1, 600), np.float32), 16000)
    got += observe(model, calls[3:])
    assert_same(got, observe(torch.jit.load(ARCHIVE), calls), 1e-3)


def find_speech(*arguments):
    command = [sys.executable, EXAMPLES / "find_speech.py", *arguments]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"\d+ us per frame", output)
    return np.array(re.findall(r"([\d.]+) s to +([\d.]+) s", output), float)


def test_the_demo_finds_both_sentences_at_any_rate_and_in_stereo(tmp_path):
    spans = find_speech()
    np.testing.assert_allclose(spans, [[0.7, 2.6], [3.8, 5.5]], atol=0.3)
    speech, rate = soundfile.read(EXAMPLES / "speech.wav")
    stereo = np.stack([soxr.resample(speech, rate, 44100)] * 2, 1)
    soundfile.write(tmp_path / "studio.wav", stereo, 44100, "PCM_24", format="WAVEX")
    np.testing.assert_allclose(find_speech(tmp_path / "studio.wav"), spans, atol=0.1)


def test_files_are_scored_on_a_dask_cluster(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(8000), 8000)
    files = [EXAMPLES / "speech.wav", tmp_path / "silence.wav"] * 2
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "score_files.py", *files], text=True
    )
    shares = [int(share) for share in re.findall(r"(\d+)% speech", output)]
    assert 45 < shares[0] < 65 and shares == [shares[0], 0] * 2


def test_a_second_process_finds_all_its_code_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("VERGLAS_CACHE_DIR", str(tmp_path))
    first_call = """
import sys, numpy, verglas
verglas.compile(verglas.load(sys.argv[1]))(numpy.zeros((1, 512), "float32"), 16000)
"""
    entries = []
    for _ in range(2):
        subprocess.run([sys.executable, "-c", first_call, ARCHIVE], check=True)
        entries.append(sorted(tmp_path.rglob("*")))
    assert entries[0] and entries[0] == entries[1]
