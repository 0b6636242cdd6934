"""A compiled stream over 100,000 calls: its percentiles and memory, and two of it on two threads.

python -m benchmarks.steady
"""

import copy
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np

import verglas

ARCHIVE = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
CALLS = 100_000


def timed_calls(model: verglas.Module, frames: np.ndarray, times: np.ndarray) -> None:
    for i in range(len(times)):
        start = time.perf_counter()
        model(frames[i % len(frames)], 16000)
        times[i] = time.perf_counter() - start


def resident_megabytes() -> float:
    with open("/proc/self/statm") as status:
        return int(status.read().split()[1]) * resource.getpagesize() / 2**20


def scaling(model: verglas.Module, frames: np.ndarray, calls: int) -> float:
    """How many times more calls two threads make than one."""
    streams, elapsed = [copy.deepcopy(model) for _ in range(2)], []
    for stream in streams:
        timed_calls(stream, frames, np.ones(10))
    for count in (1, 2):
        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda s: timed_calls(s, frames, np.ones(calls)), streams[:count]))
        elapsed.append(time.perf_counter() - start)
    return 2 * elapsed[0] / elapsed[1]


def main() -> None:
    model = verglas.compile(verglas.load(ARCHIVE), threads=1)
    frames = np.random.default_rng(0).normal(0, 0.1, (64, 8, 512)).astype(np.float32)
    single, times = np.ascontiguousarray(frames[:, :1]), np.ones(CALLS)
    timed_calls(model, single, times[:1000])
    before = resident_megabytes()
    timed_calls(model, single, times)
    print(f"memory grew by {resident_megabytes() - before:.1f} MB over {CALLS} calls")
    print(*(f"p{p} {np.percentile(times, p) * 1e6:.1f} us" for p in (50, 99, 99.9)), sep="  ")
    model.reset_states()
    print(f"two threads, batch 1: {scaling(model, single, 30_000):.2f}x")
    print(f"two threads, batch 8: {scaling(model, frames, 10_000):.2f}x")


if __name__ == "__main__":
    main()
