"""`build`."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from verglas import writing
from verglas.errors import UsageError
from verglas.headroom import headroom
from verglas.module import Module

if TYPE_CHECKING:
    from verglas.examples import Dynamic, Inputs


def build(
    model: Module,
    path: str | os.PathLike[str],
    inputs: Inputs,
    dynamic: Dynamic | None = None,
    target: str = "host",
    threads: int = 1,
    precision: str | None = None,
) -> list[Path]:
    """Write the model and its current state as a C library, and give the files' paths.

    For the path `out/vad` they are `vad.h`, `vad.o` and, if there is a linker, `libvad.so`, with
    functions such as `vad_forward`. `inputs` and `dynamic` are as for `export`. `target` is `host`,
    `x86-64` to `x86-64-v4`, `aarch64`, a triple, or `wasm32`, which gives `vad.h` and `vad.wasm`.
    With several `threads`, each method has a twin that takes the program's parallel-for.
    `precision` is as for `compile`.
    """
    from verglas.building.compiling import check_no_leftovers, library_files

    if not isinstance(model, Module):
        raise UsageError(f"expected a module from verglas.load, not a {type(model).__name__}")
    if type(threads) is not int or threads < 1:
        raise UsageError(f"`threads` must be a positive int, not {threads!r}")
    stem = Path(path)
    if stem.name in ("", "..") or os.fspath(path).endswith(("/", os.sep)):
        raise UsageError(f"{os.fspath(path)!r} is a folder; add the library's name, as in out/vad")
    if stem.suffix in (".h", ".o", ".so", ".wasm"):
        raise UsageError(f"give the path without a suffix, as {stem.with_suffix('')}")
    check_no_leftovers(stem, target)
    with headroom():
        files = library_files(
            Module.to_ir(model), stem.name, inputs, dynamic or {}, target, threads, precision
        )
    stem.parent.mkdir(parents=True, exist_ok=True)
    # Each is complete before any replaces the one before it.
    with ExitStack() as drafts:
        for name, content in files.items():
            drafts.enter_context(writing.output(stem.with_name(name))).write(content)
    return [stem.with_name(name) for name in files]
