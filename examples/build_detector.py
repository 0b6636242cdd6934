"""Builds Silero VAD at 16 kHz as a library, for the examples in c/ and web/.

    python examples/build_detector.py FOLDER [TARGET]

It needs `pip install --no-deps silero-vad==6.3`.
"""

import argparse
from importlib import metadata
from pathlib import Path

import numpy as np

import verglas

parser = argparse.ArgumentParser(description="Build Silero VAD as a library.")
parser.add_argument("folder", type=Path)
parser.add_argument("target", nargs="?", default="host")
options = parser.parse_args()

archive = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
inputs = {"forward": (np.zeros((1, 512), np.float32), 16000), "reset_states": ()}
verglas.build(verglas.load(str(archive)), options.folder / "vad", inputs, target=options.target)
