"""Time verglas beside every peer that can run the same TorchScript archive.

Each contender first answers a sequence of calls, which must match unfrozen TorchScript.
One that answers wrongly (most exporters drop state) is timed, starred and not counted.
Contenders then take turns, round by round, and the median time per call is reported.
The speed-up is the fastest correct peer's time over verglas's. With `--precision int8` the peers'
low-precision modes race too, and an answer counts if its error is within 5%.

    python -m benchmarks.race [WORKLOAD...]
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["CI"] = "true"  # turns OpenVINO's telemetry off

import numpy as np
import onnxruntime
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic
from threadpoolctl import threadpool_limits

import verglas
from benchmarks.roofline import blas_microseconds
from benchmarks.workloads import WORKLOADS
from tests.support import difference, plain
from verglas.comparison import largest_error

Args = tuple[Any, ...]
Runner = Callable[..., Any]
CALLS = {"latency": 128, "throughput": 2}  # 128 spans two whole cache windows of kv_decoder
TOLERANCE, INT8_TOLERANCE = 1e-3, 0.05
EXPECTED = {  # peers whose absence would flatter verglas
    "silero_vad": ("onnxruntime",),
    **dict.fromkeys(["resnet18", "mobilenet_v2", "bert_encoder"], ("onnxruntime", "openvino")),
}


def ort_session(model: bytes | str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def unwrap(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def through_onnx(archive: Path, example: Args, threads: int, int8: bool = False) -> Runner:
    exported = io.BytesIO()
    with mock.patch("torch._C._jit_onnx_log"):  # a refusal would print the whole graph
        torch.onnx.export(torch.jit.load(archive), example, exported, dynamo=False)
    if int8:
        (model := archive.with_suffix(".onnx")).write_bytes(exported.getvalue())
        quantize_dynamic(model, model, op_types_to_quantize=["MatMul"])
        exported = io.BytesIO(model.read_bytes())
    session = ort_session(exported.getvalue(), threads)
    names = [item.name for item in session.get_inputs()]
    return lambda *args: unwrap(session.run(None, dict(zip(names, args, strict=False))))


def silero_onnx(threads: int) -> Runner:
    """The publisher's own ONNX model, with its state and context carried by the caller."""
    path = metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    session = ort_session(str(path), threads)
    state, context = np.zeros((2, 1, 128), np.float32), np.zeros((1, 64), np.float32)
    rate = np.array(16000)

    def run(frame: Any, _: int) -> Any:
        nonlocal state, context
        window = np.concatenate([context, frame], 1)
        result, state = session.run(None, {"input": window, "state": state, "sr": rate})
        context = window[:, -64:]
        return result

    return run


def through_openvino(archive: Path, example: Args, threads: int, hint: str = "f32") -> Runner:
    shapes = [list(tensor.shape) for tensor in example]
    model = openvino.convert_model(torch.jit.load(archive), example_input=example, input=shapes)
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": hint}
    request = openvino.compile_model(model, "CPU", config).create_infer_request()
    return lambda *args: unwrap(list(request.infer(args, share_inputs=True).values()))


def peers(name: str, archive: Path, example: Args, threads: int, low: bool) -> dict[str, Runner]:
    makers: dict[str, Callable[[], Runner]] = {
        "torch": lambda: torch.jit.load(archive),
        "torch-freeze": lambda: torch.jit.freeze(torch.jit.load(archive)),
        "torch-ofi": lambda: torch.jit.optimize_for_inference(torch.jit.load(archive)),
        "onnxruntime": lambda: through_onnx(archive, example, threads),
        "openvino": lambda: through_openvino(archive, example, threads),
    }
    if low:
        makers["onnxruntime-int8"] = lambda: through_onnx(archive, example, threads, int8=True)
        makers["openvino-bf16"] = lambda: through_openvino(archive, example, threads, "bf16")
    built = {}
    for peer, make in makers.items():
        with contextlib.suppress(Exception):  # a peer that refuses the model is left out
            built[peer] = make()
    if name == "silero_vad":
        built["onnxruntime"] = silero_onnx(threads)
    return built


def race(name: str, workload: Any, options: argparse.Namespace, archive: Path) -> float | None:
    """Print one workload's row and return the speed-up, 0 if verglas is wrong."""
    torch.jit.save(workload.build(), archive)
    tensors = [workload.inputs(seed) for seed in range(CALLS[workload.kind])]
    arrays = plain(tensors)
    with torch.jit.optimized_execution(False):
        oracle = torch.jit.load(archive)
        want = [plain(oracle(*args)) for args in tensors]
    runners = peers(name, archive, tensors[0], options.threads, bool(options.precision))
    if options.backend != "none":
        model = verglas.load(archive)
        runners["verglas"] = verglas.compile(
            model, backend=options.backend, threads=options.threads, precision=options.precision
        )

    feeds = {who: tensors if who.startswith("torch") else arrays for who in runners}
    faults = {}
    for who, run in list(runners.items()):
        try:
            got = [plain(run(*args)) for args in feeds[who]]
        except Exception:
            if who == "verglas":
                raise
            del runners[who]
            continue
        faults[who] = difference(got, want, TOLERANCE, "calls")
        if options.precision and largest_error(got, want)[0] <= INT8_TOLERANCE:
            faults[who] = None

    samples: dict[str, list[float]] = {who: [] for who in runners}
    for _ in range(options.rounds):
        for who, run in runners.items():
            time.sleep(0.1 if options.threads > 1 else 0)  # lets the last pool stop spinning
            start = time.perf_counter()
            for args in feeds[who]:
                run(*args)
            samples[who].append((time.perf_counter() - start) / len(tensors))
    micros = {who: statistics.median(times) * 1e6 for who, times in samples.items()}

    if missing := [who for who in EXPECTED.get(name, ()) if faults.get(who, "absent")]:
        raise SystemExit(f"{name}: {', '.join(missing)} should run it correctly and did not")
    row = "  ".join(f"{who} {us:.1f}{'*' if faults[who] else ''}" for who, us in micros.items())
    ours = micros.pop("verglas", None)
    best = min(us for who, us in micros.items() if not faults[who])
    speedup = None if ours is None else 0.0 if faults["verglas"] else best / ours
    verdict = "" if speedup is None else f"  => {faults['verglas'] or f'{speedup:.2f}x'}"
    yardstick = blas_microseconds(verglas.load(archive), arrays)
    print(f"{name:18} us/call: {row}  yardstick {yardstick:.1f}{verdict}", flush=True)
    return speedup


def draw(speedups: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    colours = ["C0" if WORKLOADS[name].kind == "latency" else "C1" for name in speedups]
    axes.bar_label(
        axes.barh(list(speedups), speedups.values(), color=colours), fmt="%.1fx", padding=3
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("speed-up over the fastest correct peer (blue: streaming, orange: large)")
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads to run; all by default")
    parser.add_argument("--kind", choices=list(CALLS))
    parser.add_argument("--backend", choices=["native", "numpy", "none"], default="native")
    parser.add_argument("--precision", choices=["int8"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--each", type=float, default=0, help="least speed-up on any workload")
    parser.add_argument("--mean", type=float, default=0, help="least geometric mean")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups into this image")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    threadpool_limits(options.threads)

    results = {}
    for name in options.names or WORKLOADS:
        if options.kind in (None, WORKLOADS[name].kind):
            with tempfile.TemporaryDirectory() as folder:
                results[name] = race(name, WORKLOADS[name], options, Path(folder, "model.pt"))
    if options.chart:
        draw(results, options.chart)
    speedups = [result for result in results.values() if result is not None]
    if not speedups:
        return 0 if options.backend == "none" else 1
    mean = statistics.geometric_mean(speedups) if all(speedups) else 0.0
    print(f"speed-up over the best correct peer: mean {mean:.2f}x, least {min(speedups):.2f}x")
    return int(not all(speedups) or mean < options.mean or min(speedups) < options.each)


if __name__ == "__main__":
    sys.exit(main())
