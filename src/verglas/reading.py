"""Reads a model file of either kind into IR that holds its state."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from verglas import saved
from verglas.analysis.constants import verify_constants
from verglas.dialects import script
from verglas.entry import Signature, entry_point
from verglas.errors import FormatError, UsageError
from verglas.frontend import import_archive
from verglas.runtime.program import Program
from verglas.state.snapshot import snapshot

Source = str | os.PathLike[str] | BinaryIO

_IR_START = re.compile(
    rb'(\xef\xbb\xbf)?\s*(//|[#!]\w|"?(builtin|script|func|ml_program)\.|module\b)'
)


def read(source: Source) -> ModuleOp:
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as stream:
                is_text = _IR_START.match(stream.read(4096))
            content = Path(source).read_bytes() if is_text else None
        except OSError as error:
            raise FormatError(f"cannot read {source}: {error.strerror}") from None
        if content is not None:
            return _read_text(content, Path(source))
        return _initialized(import_archive(source))
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise UsageError(f"expected a path or a binary file, not a {type(source).__name__}")
    name = getattr(source, "name", None)
    file = source if source.seekable() else io.BytesIO(source.read())
    start = file.tell()
    is_text = _IR_START.match(file.read(4096))
    file.seek(start)
    if is_text:
        return _read_text(file.read(), Path(name) if isinstance(name, str) else None)
    return _initialized(import_archive(file))


def _read_text(content: bytes, path: Path | None) -> ModuleOp:
    name = str(path or "the file")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise FormatError(f"{name} is not UTF-8 text: {error}") from None
    ir = saved.from_text(text, name, lambda ir: saved.weights_beside(ir, path))
    if script.ForEachNamedOp.name in text:  # only hand-written IR has it, and it runs unrolled
        from verglas.transforms.unroll_named import unroll_named

        unroll_named(ir)
    try:
        verify_constants(ir)
    except VerifyException as error:
        raise FormatError(f"{name} is not valid verglas IR: {error}") from None
    return ir


def _initialized(ir: ModuleOp) -> ModuleOp:
    """Runs the `__setstate__` methods that the frontend gathered."""
    initializer = script.find_symbol(ir, "__load__")
    if not isinstance(initializer, func.FuncOp):
        return ir
    program = Program(ir)
    signature = Signature.of(script.Callee.of(initializer))
    entry_point(program, program.function("__load__"), signature, id)()
    ir.body.block.erase_op(initializer)
    return snapshot(ir, program.heap, program.root, copy=False)
