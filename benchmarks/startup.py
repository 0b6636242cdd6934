"""Time a whole process from launch to Silero VAD's first result, beside torch.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib import metadata

ARCHIVE = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
TORCH = "import sys, torch; torch.jit.load(sys.argv[1])(torch.zeros(1, 512), 16000)"
VERGLAS = """
import sys, numpy, verglas
verglas.compile(verglas.load(sys.argv[1]))(numpy.zeros((1, 512), "float32"), 16000)
"""


def launch(code: str, cache: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    environment = {**os.environ, "VERGLAS_CACHE_DIR": cache}
    child = subprocess.Popen([sys.executable, "-Wignore", "-c", code, ARCHIVE], env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    runs = {"torch": [], "verglas, nothing cached": [], "verglas, cached": []}
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            for found, code in zip(runs.values(), (TORCH, VERGLAS, VERGLAS), strict=True):
                found.append(launch(code, cache))
    for name, found in runs.items():
        seconds, megabytes = sorted(found)[len(found) // 2]
        print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
