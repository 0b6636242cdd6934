"""`verglas export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import verglas
from verglas.cli import options


def export(
    model: options.Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .mlir file to write.")],
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Examples = None,
    dynamic: options.Dynamic = None,
    warm_up: Annotated[
        bool,
        typer.Option("--warm-up", help="Make the first call, and export the state after it."),
    ] = False,
    state: Annotated[
        str, typer.Option(help="Where the state is kept: in 'globals', or in 'arguments'.")
    ] = "globals",
) -> None:
    """Write a model and its state as upstream MLIR (linalg), given example arguments.

    \b
    Examples:
      verglas export vad.jit frame.npy 16000 -o vad.linalg.mlir
      verglas export spotter.pt -c 'forward frame.npy' -c reset -o spotter.linalg.mlir
      verglas export classifier.pt image.npy --dynamic 0.0 -o classifier.linalg.mlir
    """
    from verglas.cli.calls import inputs_of, read_calls
    from verglas.examples import parse_dynamic

    if output.exists() and output.samefile(model):
        raise verglas.UsageError(f"{output} is the model itself; name another file")
    module = verglas.load(model)
    examples = read_calls(module, method, values, calls)
    inputs = inputs_of(examples)
    if warm_up:
        examples[0].on(module)
    verglas.export(module, output, inputs, parse_dynamic(dynamic or (), inputs), state)
