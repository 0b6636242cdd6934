"""A compiler for TorchScript models that needs no torch."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from verglas.errors import (
    Error,
    FoldedAttributeError,
    FormatError,
    ProgramError,
    UnsupportedError,
    UsageError,
)
from verglas.headroom import headroom

if TYPE_CHECKING:
    from verglas.api import build, compile, export, freeze, grad, load, register_operator
    from verglas.module import Module
    from verglas.quantized_tensor import QuantizedTensor

__all__ = [
    "Error",
    "FoldedAttributeError",
    "FormatError",
    "Module",
    "ProgramError",
    "QuantizedTensor",
    "UnsupportedError",
    "UsageError",
    "build",
    "compile",
    "export",
    "freeze",
    "grad",
    "load",
    "register_operator",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `verglas --help` and xDSL's plug-in scan stay quick.
    if name not in __all__:
        raise AttributeError(f"module 'verglas' has no attribute {name!r}")
    with headroom():
        return getattr(import_module("verglas.api"), name)
