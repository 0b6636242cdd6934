"""Scores many WAV files on a Dask cluster: what share of each is speech.

    python examples/score_files.py [--scheduler ADDRESS] FILE.wav...

It needs `dask[distributed]`, beside what find_speech.py needs.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
from dask.distributed import Client
from find_speech import RATE, STARTS_ABOVE, load_detector, read_frames

import verglas


def speech_share(frames: np.ndarray, detector: verglas.Module) -> float:
    stream = copy.deepcopy(detector)  # tasks of one worker may run at the same time
    return float(np.mean([stream(frame, RATE).item() > STARTS_ABOVE for frame in frames]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Score WAV files on a Dask cluster.")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--scheduler", help="by default, two local worker processes")
    options = parser.parse_args()
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        # Each worker unpickles the detector once, and keeps its machine code in its own cache.
        detector = client.scatter([load_detector()], broadcast=True, hash=False)[0]
        tasks = [client.submit(speech_share, read_frames(f), detector) for f in options.files]
        for file, share in zip(options.files, client.gather(tasks), strict=True):
            print(f"{share:4.0%} speech  {file}")


if __name__ == "__main__":
    main()
