"""Reads a model file of any kind into IR that holds its state."""

from __future__ import annotations

import io
import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from verglas import saved
from verglas.analysis.constants import verify_constants
from verglas.analysis.reshaping import reshaping_ops
from verglas.dialects import script
from verglas.dialects.literals import Lacking
from verglas.entry import Signature, entry_point
from verglas.errors import FormatError, UnsupportedError, UsageError
from verglas.frontend import import_archive
from verglas.frontend.reshaped_constants import move_to_slots
from verglas.runtime.program import Program
from verglas.state.objects import Instance
from verglas.state.snapshot import snapshot

Source = str | os.PathLike[str] | BinaryIO


def read(source: Source) -> ModuleOp:
    if isinstance(source, str | os.PathLike):
        try:
            # Opened once, as another process may replace the file at any time.
            with open(source, "rb") as stream:
                return _read(stream, Path(source))
        except OSError as error:
            raise FormatError(f"cannot read {source}: {error.strerror}") from None
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise UsageError(f"expected a path or a binary file, not a {type(source).__name__}")
    name = getattr(source, "name", None)
    return _read(source, Path(name) if isinstance(name, str) and name else None)


def peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """The first bytes, which tell the kind of file, and a seekable stream that still has them."""
    if not stream.seekable():
        stream = io.BytesIO(stream.read())
    start, head = stream.tell(), stream.read(4096)
    stream.seek(start)
    return head, stream


def _read(stream: BinaryIO, path: Path | None) -> ModuleOp:
    head, stream = peek(stream)
    if not saved.is_save(head):
        return _initialized(import_archive(stream))
    name = str(path or "the file")
    text, weights = saved.unpack(stream, name)
    ir = saved.from_text(text, name, lambda ir: saved.all_weights(ir, weights, path))
    if script.ForEachNamedOp.name in text:  # only hand-written IR has it, and it runs unrolled
        from verglas.transforms.unroll_named import unroll_named

        unroll_named(ir)
    try:
        verify_constants(ir)
    except VerifyException as error:
        raise FormatError(f"{name} is not valid verglas IR: {error}") from None
    if reshaping_ops(ir):
        move_to_slots(ir)
    return ir


def _initialized(ir: ModuleOp) -> ModuleOp:
    """Runs the `__setstate__` methods that the frontend gathered."""
    initializer = script.find_symbol(ir, "__load__")
    if not isinstance(initializer, func.FuncOp):
        return ir
    calls = (op for op in initializer.body.ops if isinstance(op, script.CallMethodOp))
    literals = [[*map(script.literal_of, op.operands)] for op in calls]
    ir.body.block.erase_op(initializer)
    program = Program.of(ir)
    pending = [[*map(program.heap.value, arguments)] for arguments in literals]
    if program.reshaping:
        program.reshaping.own_arguments(pending)
    for arguments in pending:
        _restore(program, *arguments)
    return snapshot(ir, program.heap, program.root, copy=False)


def _restore(program: Program, instance: Instance, state: object) -> None:
    method = partial(program.method(instance, "__setstate__"), instance, state)
    try:
        entry_point(program, method, Signature("__setstate__", (), (), {}, ()), id)()
    except UnsupportedError as error:
        what = str(error).partition("\n")[0].removesuffix(" is not supported")
        for name, index in instance.cls.indices.items():
            if not program.is_folded(instance, name):
                instance.slots[index] = Lacking(f"state that needs {what}")
                instance.cls.lacking.add(name)
        program.forget_functions()
