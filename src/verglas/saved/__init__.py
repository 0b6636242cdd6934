"""The saved form of a module: one file, of textual IR or of safetensors with the IR in it."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.utils.exceptions import DiagnosticException, ParseError

from verglas import writing
from verglas.dialects import new_context
from verglas.dialects.parsing import LocatingParser, UnknownUpstreamOpError
from verglas.dialects.verification import require_structured, verify_program
from verglas.errors import FormatError, UnsupportedError
from verglas.headroom import headroom
from verglas.saved import binary, container, format1, textual
from verglas.saved.weights import Weights as Weights
from verglas.saved.weights import attach_weights as attach_weights
from verglas.saved.weights import take_weights as take_weights

FORMAT_VERSION = 2
_VERSION = "script.format"


@headroom()
def save(ir: ModuleOp, path: Path) -> None:
    """Consumes the IR."""
    with writing.output(path) as stream:
        write(ir, stream, asks_for_binary(path))


def asks_for_binary(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def write(ir: ModuleOp, stream: BinaryIO, is_binary: bool) -> None:
    ir.attributes[_VERSION] = IntegerAttr(FORMAT_VERSION, i64)
    if is_binary:
        binary.write(*to_text(ir), FORMAT_VERSION, stream)
    else:
        textual.write(ir, stream)


def is_save(head: bytes) -> bool:
    return container.is_container(head) or textual.is_text(head)


def unpack(stream: BinaryIO, name: str) -> tuple[str, Weights]:
    """The text of a save of either kind, and the large tensors, which that text only names."""
    start = stream.tell()
    is_binary = container.is_container(stream.read(16))
    stream.seek(start)
    if is_binary:
        metadata, tensors = container.read(stream, name)
        _check_version(metadata.get(binary.VERSION, ""), name)
        content, weights = binary.split(metadata, tensors, name)
    else:
        content, weights = textual.read(stream, name)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise FormatError(f"{name} is not UTF-8 text: {error}") from None
    # Before parsing, which a newer syntax would fail with a less helpful message.
    if version := re.search(rf"^builtin\.module .*\b{_VERSION} = (\d+)", text, re.MULTILINE):
        _check_version(version[1], name)
    return text, weights


def all_weights(ir: ModuleOp, unpacked: Weights, path: Path | None) -> Weights:
    """With those that format 1 keeps in another file. The IR loses its marks of being a save."""
    ir.attributes.pop(_VERSION, None)
    return unpacked | format1.weights_beside(ir, path)


@headroom()
def to_text(ir: ModuleOp) -> tuple[str, Weights]:
    """Text that refers to its large tensors by name, and those tensors. Consumes the IR."""
    weights = take_weights(ir)
    return f"{ir!s}\n", weights


@headroom()
def from_text(text: str, name: str, weights: Callable[[ModuleOp], Weights]) -> ModuleOp:
    try:
        ir = LocatingParser(new_context(), text, name).parse_module()
        verify_program(ir)
        require_structured(ir)
    except UnknownUpstreamOpError as error:
        raise UnsupportedError(f"{name} has an op that verglas cannot run: {error}") from None
    except (ParseError, DiagnosticException, RecursionError) as error:
        raise FormatError(f"{name} is not valid verglas IR: {error}") from None
    if missing := attach_weights(ir, weights(ir), name):
        raise FormatError(
            f"{name} comes without the elements of {missing[0]!r}; "
            "write it with Module.save, which includes them"
        )
    return ir


def _check_version(version: str, name: str) -> None:
    if version.isdecimal() and float(version) > FORMAT_VERSION:
        raise FormatError(
            f"{name} has format version {version}, and this verglas reads up to "
            f"{FORMAT_VERSION}; upgrade verglas"
        )
