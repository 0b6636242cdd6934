"""`verglas check` and `verglas bench`."""

from __future__ import annotations

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import typer

import verglas
from verglas.cli import options, progress


def check(
    model: options.Model,
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Calls = None,
    stream: options.Stream = False,
    repeat: options.Repeat = 3,
    backend: options.Backend = "native",
    precision: options.Precision = None,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, help="Relative: 1e-4 of each float, or in int8 0.05 of each tensor."),
    ] = None,
    with_torch: Annotated[
        bool, typer.Option("--torch/--no-torch", help="Compare with torch too, if it is installed.")
    ] = True,
    as_json: options.Json = False,
) -> None:
    """Compare the compiled model with the unoptimized one over a sequence of calls.

    If torch is installed, it runs an archive too, in a process of its own.
    Exits with 1 if a result, a write to an argument, or whether a call raises, differs.
    In int8 it reports the largest error of a tensor: root mean square, over that of the tensor.

    \b
    Example:
      verglas check vad.jit frames.npy 16000 --stream
    """
    from verglas.cli import calls as calling
    from verglas.cli.oracle import torch_outcomes
    from verglas.comparison import difference, largest_error
    from verglas.dialects.script import initial_grad_mode

    @progress.status("Running")
    def outcome(call: calling.Call, module: verglas.Module) -> dict[str, Any]:
        arguments = calling.detached(call.arguments)
        try:
            found = {"returned": calling.detached(module[call.method](*arguments))}
        except verglas.ProgramError as error:
            errors.append(error)
            found = {"raised": True}
        return {**found, "arguments": arguments}

    errors: list[Exception] = []
    module = progress.load(model)
    sequence = calling.read_calls(module, method, values, calls, stream) * repeat
    compiled = progress.compile(module, backend, precision=precision)
    if verglas.Module.explain(module).precision == "int8":
        module = progress.compile(module, backend, precision="full")
    references = {"the unoptimized model": [outcome(call, module) for call in sequence]}
    if errors and len(errors) == len(sequence):
        raise errors[0]  # agreeing only on errors shows nothing
    grad_mode = bool(initial_grad_mode(module._program.ir))
    if with_torch and (outcomes := torch_outcomes(model, sequence, grad_mode)) is not None:
        references["torch"] = outcomes
    got = [outcome(call, compiled) for call in sequence]
    explanation = verglas.Module.explain(compiled)
    is_narrow = explanation.precision == "int8"
    if tolerance is None:
        tolerance = 0.05 if is_narrow else 1e-4
    faults: dict[str, str | None] = {}
    report: dict[str, Any] = {"calls": len(sequence), "differences": faults}
    lines = []
    if is_narrow:
        report["narrowed"] = [x for segment in explanation.segments for x in segment.narrowed]
        lines.append(f"products in int8: {len(report['narrowed'])}")
    for name, want in references.items():
        verdict = f"agrees with {name}"
        if is_narrow:
            error, text = largest_error(got, want, "calls")
            faults[name] = text if error > tolerance else None
            report.setdefault("errors", {})[name] = error if math.isfinite(error) else None
            verdict += f" within {tolerance:.2%}: {text}" if error else ""
        else:
            faults[name] = difference(got, want, tolerance, "calls")
        verdict = f"differs from {name}: {faults[name]}" if faults[name] else verdict
        lines.append(f"on {len(sequence)} calls, {backend} {verdict}")
    print(json.dumps(report) if as_json else "\n".join(lines))
    raise typer.Exit(1 if any(faults.values()) else 0)


def bench(
    model: options.Model,
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Calls = None,
    stream: options.Stream = False,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure.")] = 2.0,
    backend: options.Backend = "native",
    threads: options.Threads = None,
    precision: options.Precision = None,
    as_json: options.Json = False,
) -> None:
    """Time the compiled model: percentiles of a call, and the share of each segment.

    \b
    Example:
      verglas bench vad.jit frame.npy 16000
    """
    import numpy as np

    from verglas.cli import calls as calling

    @progress.status("Timing")
    def measure(module: verglas.Module, duration: float) -> list[float]:
        bound = [(module[call.method], call.arguments) for call in sequence]
        times: list[float] = []
        end = time.perf_counter() + duration
        while not times or time.perf_counter() < end:
            for function, arguments in bound:
                start = time.perf_counter()
                function(*arguments)
                times.append((time.perf_counter() - start) * 1e6)
        return times

    loaded = progress.load(model)
    sequence = calling.read_calls(loaded, method, values, calls, stream)
    if not sequence:
        raise verglas.UsageError("there are no calls to time")
    compiled, profiled = (
        progress.compile(loaded, backend, threads=threads, precision=precision) for _ in range(2)
    )
    spent = _profile(profiled)
    first = measure(compiled, 0)[0]
    for module in (compiled, profiled) * 4:  # until the state's shapes have settled
        measure(module, 0)
    times = measure(compiled, seconds)
    spent.clear()
    total = sum(measure(profiled, seconds / 4))
    percentiles = {f"p{p}": float(np.percentile(times, p)) for p in (50, 90, 99, 99.9)}
    shares = {name: elapsed * 1e6 / total for name, elapsed in spent.items()}
    if as_json:
        print(json.dumps({"calls": len(times), "first": first, **percentiles, "segments": shares}))
        return
    print(f"first call {first / 1000:.0f} ms, then {len(times)} calls")
    print("  ".join(f"{name} {micros:.1f} us" for name, micros in percentiles.items()))
    for name, share in {**shares, "outside segments": 1 - sum(shares.values())}.items():
        print(f"{share:6.1%}  {name}")


def _profile(module: verglas.Module) -> dict[str, float]:
    """Seconds by segment, added up as the module runs."""
    spent: dict[str, float] = defaultdict(float)
    program = module._program
    link = program.function

    def timed_link(function: Any) -> Callable[..., Any]:
        linked = link(function)

        def timed(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = linked(*arguments)
            if "script.backend" in function.attributes:
                spent[function.sym_name.data] += time.perf_counter() - start
            return result

        return timed

    program.function = timed_link  # type: ignore[method-assign]
    return spent
