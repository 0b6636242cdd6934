"""`verglas import` and `verglas freeze`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import verglas
from verglas.cli import options, progress
from verglas.headroom import headroom


def import_(model: options.Model, output: options.Output = None) -> None:
    """Convert a TorchScript archive to a saved module, or one kind of save to the other.

    \b
    Examples:
      verglas import vad.jit -o vad.mlir
      verglas import vad.mlir -o vad.safetensors
    """
    _write(progress.load(model), output)


def freeze(
    model: options.Model,
    output: options.Output = None,
    methods: options.Methods = None,
    preserve: options.Preserve = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if an interface slot is reassigned.")
    ] = False,
) -> None:
    """Inline a model's methods, and fold all the state that they cannot change.

    \b
    Example:
      verglas freeze vad.jit -m forward -m reset_states -o vad.frozen.mlir
    """
    module = progress.load(model)
    with progress.status("Freezing"):
        module = verglas.freeze(module, methods, preserve or (), strict)
    _write(module, output)


@headroom()
def _write(module: verglas.Module, output: Path | None) -> None:
    if output is None:
        print(verglas.Module.to_ir(module))
    else:
        with progress.status("Saving"):
            verglas.Module.save(module, output)
