"""`export`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from xdsl.context import Context

from verglas import writing
from verglas.errors import UsageError
from verglas.headroom import headroom
from verglas.module import Module
from verglas.saved import textual


def export(
    model: Module,
    path: str | os.PathLike[str],
    inputs: Mapping[str, Any],
    dynamic: Mapping[str, Mapping[int | str, Iterable[int] | int]] | None = None,
    state: str = "globals",
) -> None:
    """Write the model and its current state as one file of upstream MLIR, on linalg.

    `inputs` gives example arguments for each method to export: `{"forward": (frame, 16000)}`.
    Tensors become the function's arguments, and other values are fixed. `dynamic` names axes by
    method and parameter: `{"forward": {"x": [0]}}`. With `state="arguments"` the functions are
    pure: they take and give the state, and `initial_state` gives the first.
    """
    from verglas.export_passes import export_program

    if not isinstance(model, Module):
        raise UsageError(f"expected a module from verglas.load, not a {type(model).__name__}")
    with headroom():
        ir = Module.to_ir(model)
        export_program(Context(), ir, inputs, dynamic or {}, state)
    with writing.output(Path(path)) as stream:
        textual.write(ir, stream)
