"""Why a function cannot be lowered for some inputs."""

from __future__ import annotations

from xdsl.ir import Operation

from verglas.errors import UnsupportedError


class Refusal(UnsupportedError):
    """`op` is the op at fault. Without it, or with it opened up, the rest may still lower."""

    def __init__(self, reason: str, op: Operation | None = None) -> None:
        super().__init__(reason)
        self.op = op


class WouldRaise(Refusal):
    """The function raises on these inputs, and the interpreter knows exactly how."""


class Overlap(Refusal):
    """The function writes to an input that shares its memory with another, in this call."""
