"""Runs calls in torch for `verglas check`. This file is the script of that other process."""

from __future__ import annotations

import enum
import importlib.util
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from verglas.cli.progress import status
from verglas.dialects.literals import map_leaves
from verglas.errors import Error
from verglas.operators import dtypes
from verglas.quantized_tensor import QuantizedTensor
from verglas.writing import is_archive


@status("Running torch")
def torch_outcomes(
    model: Path, calls: Sequence[tuple[str, Any]], grad_mode: bool
) -> list[Any] | None:
    """None if torch is not installed, or the model is not an archive."""
    if importlib.util.find_spec("torch") is None or not is_archive(model):
        return None
    with tempfile.TemporaryDirectory() as folder:
        # A file and not a pipe, as the model may print.
        exchange = Path(folder, "calls")
        exchange.write_bytes(pickle.dumps((grad_mode, [tuple(call) for call in calls])))
        command = [sys.executable, "-P", "-m", __name__, str(model), str(exchange)]
        child = subprocess.run(command, capture_output=True, text=True, check=False)
        if child.returncode:
            cause = ["it crashed", *child.stderr.strip().splitlines()][-1]
            raise Error(f"torch cannot run {model} (--no-torch skips it): {cause}")
        outcomes: list[Any] = pickle.loads(exchange.read_bytes())
        return outcomes


def _run(model: str, exchange: Path) -> None:
    torch = importlib.import_module("torch")
    grad_mode, calls = pickle.loads(exchange.read_bytes())
    torch.set_grad_enabled(grad_mode)
    module = torch.jit.load(model, map_location="cpu")

    def to_torch(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        if dtypes.is_bfloat16(leaf.dtype):
            return torch.from_numpy(leaf.view(np.int16).copy()).view(torch.bfloat16)
        return torch.from_numpy(leaf.copy())

    def from_torch(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor) and leaf.dtype == torch.bfloat16:
            return from_torch(leaf.view(torch.int16)).view(dtypes.bfloat16())
        if isinstance(leaf, torch.Tensor) and leaf.is_quantized:
            return QuantizedTensor.copied_from(leaf)
        if isinstance(leaf, torch.Tensor):
            return leaf.numpy(force=True).copy()
        return leaf.value if isinstance(leaf, enum.Enum) else leaf

    outcomes = []
    for method, given in calls:
        arguments = map_leaves(to_torch, given)
        try:
            with torch.jit.optimized_execution(False), torch.set_grad_enabled(grad_mode):
                found = {"returned": getattr(module, method)(*arguments)}
        except (RuntimeError, torch.jit.Error):
            found = {"raised": True}
        outcomes.append(map_leaves(from_torch, {**found, "arguments": arguments}))
    exchange.write_bytes(pickle.dumps(outcomes))


if __name__ == "__main__":
    _run(sys.argv[1], Path(sys.argv[2]))
