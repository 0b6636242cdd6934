"""A TorchScript string is bytes. Here it is a `str`, with surrogates for what is not UTF-8."""

from __future__ import annotations

from typing import Any


def encoded(value: Any) -> Any:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def decoded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(decoded, value))
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def rejoined(text: str) -> str:
    """Halves of a character that have come together are that character again."""
    return str(decoded(encoded(text)))
