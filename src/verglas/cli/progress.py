"""Tells a person at a terminal what is taking time."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import verglas


@contextmanager
def status(text: str) -> Iterator[None]:
    """A line on standard error that is erased when the work is done."""
    if sys.stderr.isatty():
        print(f"{text}...", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@status("Loading")
def load(model: Path) -> verglas.Module:
    return verglas.load(model)


@status("Compiling")
def compile(model: verglas.Module, *args: Any, **options: Any) -> verglas.Module:
    return verglas.compile(model, *args, **options)
