"""`verglas build`."""

from __future__ import annotations

from typing import Annotated

import typer

import verglas
from verglas.cli import options


def build(
    model: options.Model,
    output: Annotated[
        str, typer.Option("--output", "-o", help="The library's path and name, with no suffix.")
    ],
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Examples = None,
    dynamic: options.Dynamic = None,
    target: Annotated[
        str,
        typer.Option(
            help="host, x86-64 to x86-64-v4[+vnni], aarch64[+dotprod], wasm32, or a triple."
        ),
    ] = "host",
    threads: Annotated[
        int, typer.Option(min=1, help="With several, methods can also take a parallel-for.")
    ] = 1,
    precision: options.Precision = None,
) -> None:
    """Write a model and its state as a C library that needs no Python, given example arguments.

    \b
    Examples:
      verglas build vad.jit -c 'forward frame.npy 16000' -c reset_states -o out/vad
      verglas build vad.jit frame.npy 16000 --target wasm32 -o web/vad
      verglas build classifier.pt image.npy --dynamic 0.0 --target aarch64 -o classifier
    """
    from verglas.cli.calls import inputs_of, read_calls
    from verglas.examples import parse_dynamic

    module = verglas.load(model)
    inputs = inputs_of(read_calls(module, method, values, calls))
    varying = parse_dynamic(dynamic or (), inputs)
    for path in verglas.build(module, output, inputs, varying, target, threads, precision):
        print(path)
