"""`verglas run`."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import verglas
from verglas.cli import options, progress


def run(
    model: options.Model,
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Calls = None,
    stream: options.Stream = False,
    repeat: options.Repeat = 1,
    backend: Annotated[
        str | None, typer.Option(help="Compile first: native or numpy. By default, run as saved.")
    ] = None,
    threads: options.Threads = None,
    precision: options.Precision = None,
    fallback_ops: options.FallbackOps = None,
    fallback_modules: options.FallbackModules = None,
    min_block_size: options.MinBlockSize = None,
    require_full_compilation: options.RequireFull = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write results to a .npy or .npz file.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Save the model's final state here.")] = None,
    as_json: options.Json = False,
) -> None:
    """Call a model's methods, carrying its state, and print a line for each result.

    \b
    Examples:
      verglas run vad.jit frame.npy 16000
      verglas run vad.jit frames.npy 16000 --stream --backend native -o speech.npy
      verglas run vad.jit -c 'forward a.npy 8000' -c reset_states -c 'forward b.npy 8000'
    """
    from verglas import writing
    from verglas.cli import calls as calling

    if output and output.suffix not in (".npy", ".npz") and not writing.is_stream(output):
        raise verglas.UsageError(f"--output takes a .npy or .npz file, not {output.name}")
    module = progress.load(model)
    sequence = calling.read_calls(module, method, values, calls, stream) * repeat
    partitioning = (fallback_ops, fallback_modules, min_block_size, require_full_compilation)
    if backend or threads or precision or any(partitioning):
        module = progress.compile(
            module,
            backend or "native",
            threads=threads,
            precision=precision,
            fallback_ops=fallback_ops or (),
            fallback_modules=fallback_modules or (),
            min_block_size=min_block_size,
            require_full_compilation=require_full_compilation,
        )
    results = []
    is_quiet = not (output and sys.stderr.isatty())
    with (
        nullcontext(sequence) if is_quiet else typer.progressbar(sequence, file=sys.stderr) as shown
    ):
        for call in shown:
            result = call.on(module)
            if output:
                results.append(calling.detached(result))
            else:
                print(json.dumps(calling.as_json(result)) if as_json else calling.as_text(result))
    if output:
        calling.save_results(results, output)
    if save:
        verglas.Module.save(module, save)
