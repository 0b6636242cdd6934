"""Finds the speech in a WAV file with Silero VAD, without torch.

    python examples/find_speech.py [FILE.wav]

It needs `pip install '.[demo]'` and `pip install --no-deps silero-vad==6.3`.
The default file, speech.wav, is two sentences synthesized by eSpeak NG over pink noise.
"""

import argparse
import statistics
import time
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

import numpy as np
import soundfile
import soxr

import verglas

RATE = 16000
FRAME = 512
STARTS_ABOVE, ENDS_BELOW = 0.5, 0.35
SHORTEST_PAUSE = 5  # frames


def load_detector() -> verglas.Module:
    archive = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
    return verglas.compile(verglas.load(str(archive)), threads=1)


def read_frames(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    mono = soxr.resample(samples.mean(axis=1), rate, RATE)
    return np.pad(mono, (0, -len(mono) % FRAME)).reshape(-1, 1, FRAME)


def speech_spans(probabilities: Iterable[float]) -> Iterator[tuple[int, int]]:
    """The first frame of each stretch of speech, and the one after its last."""
    start, end = None, 0
    for frame, probability in enumerate(probabilities):
        if probability >= (STARTS_ABOVE if start is None else ENDS_BELOW):
            start, end = frame if start is None else start, frame + 1
        elif start is not None and frame - end >= SHORTEST_PAUSE:
            yield start, end
            start = None
    if start is not None:
        yield start, end


def main() -> None:
    parser = argparse.ArgumentParser(description="Find the speech in a WAV file.")
    parser.add_argument("wav", nargs="?", type=Path, default=Path(__file__).with_name("speech.wav"))
    path = parser.parse_args().wav
    try:
        frames = read_frames(path)
    except soundfile.SoundFileError as error:
        parser.error(str(error) if path.exists() else f"there is no file {path}")
    if not len(frames):
        parser.error(f"{path} holds no audio")

    detector = load_detector()
    for _ in range(2):  # compiles the first step of a stream, and then every later one
        detector(np.zeros((1, FRAME), np.float32), RATE)
    detector.reset_states()

    probabilities, times = [], []
    for frame in frames:
        start = time.perf_counter()
        probability = detector(frame, RATE)
        times.append(time.perf_counter() - start)
        probabilities.append(probability.item())

    seconds = FRAME / RATE
    spans = [
        f"{a * seconds:6.2f} s to {b * seconds:6.2f} s" for a, b in speech_spans(probabilities)
    ]
    print(f"Speech in {path.name}:", *(spans or ["  none"]), sep="\n")
    typical = statistics.median(times) * 1e6
    print(f"{len(frames)} frames of {seconds * 1000:.0f} ms, {typical:.0f} us per frame")


if __name__ == "__main__":
    main()
