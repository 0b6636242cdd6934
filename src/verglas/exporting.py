"""`export`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.printer import Printer

from verglas import writing
from verglas.errors import UsageError
from verglas.module import Module


def export(
    model: Module,
    path: str | os.PathLike[str],
    inputs: Mapping[str, Any],
    dynamic: Mapping[str, Mapping[int | str, Iterable[int] | int]] | None = None,
) -> None:
    """Write the model and its current state as one file of upstream MLIR: linalg and ml_program.

    `inputs` gives example arguments for each method to export: `{"forward": (frame, 16000)}`.
    Tensors become the function's arguments, and other values are fixed. `dynamic` names axes by
    method and parameter: `{"forward": {"x": [0]}}`.
    """
    from verglas.lowering.linalg.passes import export_program

    if not isinstance(model, Module):
        raise UsageError(f"expected a module from verglas.load, not a {type(model).__name__}")
    dynamic = dynamic or {}
    if not isinstance(inputs, Mapping):
        raise UsageError('`inputs` gives arguments by method, as in {"forward": (x,)}')
    if not isinstance(dynamic, Mapping) or not all(
        isinstance(x, Mapping) for x in dynamic.values()
    ):
        raise UsageError('`dynamic` gives axes by method and argument, as in {"forward": {0: [1]}}')
    examples = {name: x if isinstance(x, tuple | list) else (x,) for name, x in inputs.items()}
    ir = Module.to_ir(model)
    export_program(Context(), ir, examples, dynamic)
    with writing.output(Path(path)) as stream:
        text = writing.as_text(stream)
        Printer(text).print_op(ir)
        text.write("\n")
