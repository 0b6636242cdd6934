"""The native engine: lowered functions as machine code."""

from verglas.runtime.native.shortcuts import shortcut
from verglas.runtime.native.steps import Steps
from verglas.runtime.native.version import NativeVersion

__all__ = ["NativeVersion", "Steps", "shortcut"]
