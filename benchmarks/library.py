"""Silero VAD as a C library and as WebAssembly, beside ONNX Runtime. Needs Linux, cc and Node.

npm install --prefix build/web onnxruntime-web
python -m benchmarks.library [build/web]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
ONNX = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
# Each prints its status, as a child's rusage would count the memory of its parent.
IN_C = """
#include <stdio.h>
#include <stdlib.h>
#include "vad.h"
int main(void) {
  float frame[512] = {0}, probability;
  void *stream = aligned_alloc(64, vad_size());
  if (vad_init(stream, vad_size()) || vad_forward(stream, frame, &probability)) return 1;
  FILE *status = fopen("/proc/self/status", "r");
  for (int c; (c = getc(status)) != EOF;) putchar(c);
}
"""
IN_PYTHON = """
import sys, numpy as np, onnxruntime
given = {"input": np.zeros((1, 576), "f"), "state": np.zeros((2, 1, 128), "f")}
onnxruntime.InferenceSession(sys.argv[1]).run(None, {**given, "sr": np.array(16000)})
print(open("/proc/self/status").read())
"""


def launch(*command: str | Path) -> str:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        status = subprocess.check_output(command, text=True).split()
        times.append(time.perf_counter() - start)
    megabytes = int(status[status.index("VmHWM:") + 1]) / 1000
    return f"first result after {statistics.median(times) * 1e3:.1f} ms, in {megabytes:.1f} MB"


def main() -> None:
    packages = Path(sys.argv[1] if sys.argv[1:] else "build/web").resolve()
    with tempfile.TemporaryDirectory() as name:
        folder, script = Path(name), HERE.parent / "examples" / "build_detector.py"
        for place, target in ((folder, "host"), (folder / "web", "wasm32")):
            subprocess.run([sys.executable, script, place, target], check=True)
        (folder / "main.c").write_text(IN_C)
        subprocess.run(["cc", "-O2", "main.c", "vad.o", "-lm"], cwd=folder, check=True)
        for file in ("libvad.so", "web/vad.wasm"):
            print(f"{file}: {(folder / file).stat().st_size / 1e6:.2f} MB")
        print("C:", launch(folder / "a.out"))
        print(
            "ONNX Runtime from Python:",
            launch(sys.executable, "-c", IN_PYTHON, str(ONNX)),
            flush=True,
        )
        race = ["node", HERE / "library.mjs", folder / "web/vad.wasm", str(ONNX), packages]
        subprocess.run(race, check=True)


if __name__ == "__main__":
    main()
