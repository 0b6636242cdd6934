"""The saved form of a module: textual IR, with large tensors in a safetensors file beside it."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import zipfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError

from verglas.dialects import new_context, script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import (
    INLINE_BYTES,
    Dense,
    External,
    axis_order,
    from_memory,
    leaves,
    map_leaves,
)
from verglas.dialects.parsing import LocatingParser
from verglas.dialects.regions import ops_in
from verglas.dialects.verification import verify_program
from verglas.errors import FormatError, UsageError
from verglas.headroom import headroom
from verglas.operators import dtypes
from verglas.operators.dtypes import Array

FORMAT_VERSION = 1
_VERSION, _WEIGHTS, _DIGEST = "script.format", "script.weights", "script.weights_sha256"

Weights = dict[str, Array]


@headroom()
def to_text(ir: ModuleOp) -> tuple[str, Weights]:
    """Text that refers to its large tensors by name, and those tensors. Consumes the IR."""
    weights = take_weights(ir)
    return _print(ir), weights


@headroom()
def from_text(text: str, name: str, weights: Callable[[ModuleOp], Weights]) -> ModuleOp:
    # Before parsing, which a newer syntax would fail with a less helpful message.
    version = re.search(rf"^builtin\.module .*\b{_VERSION} = (\d+)", text, re.MULTILINE)
    if version and int(version[1]) > FORMAT_VERSION:
        raise FormatError(
            f"{name} has format version {version[1]}, and this verglas reads up to "
            f"{FORMAT_VERSION}; upgrade verglas"
        )
    try:
        ir = LocatingParser(new_context(), text, name).parse_module()
        verify_program(ir)
    except (ParseError, DiagnosticException, RecursionError) as error:
        raise FormatError(f"{name} is not valid verglas IR: {error}") from None
    attach_weights(ir, weights(ir), name)
    return ir


@headroom()
def save(ir: ModuleOp, path: Path) -> None:
    """Replacing the text commits the save: until then, the earlier one is whole."""
    import safetensors.numpy

    earlier = _weights_of_save(path)
    weights, beside = take_weights(ir), None
    ir.attributes[_VERSION] = IntegerAttr(FORMAT_VERSION, i64)
    if weights:
        digest = _digest(weights)
        beside = path.with_name(f"{path.name}.{digest[:16]}.safetensors")
        ir.attributes |= {_WEIGHTS: LiteralAttr(beside.name), _DIGEST: StringAttr(digest)}
    with replacing(path) as text:
        text.write_text(_print(ir), encoding="utf-8")
        if beside:
            with replacing(beside) as draft:
                try:
                    safetensors.numpy.save_file(weights, draft)
                except safetensors.SafetensorError as error:
                    raise OSError(f"cannot write {beside}: {error}") from None
                draft.chmod(text.stat().st_mode)  # the library makes its files private
    if earlier not in (None, beside):
        earlier.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the path's place only once it is complete."""
    if path.suffix != ".npz" and zipfile.is_zipfile(path):
        raise UsageError(f"{path} is an archive, which this would destroy; name a .mlir file")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {path.parent}")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def weights_beside(ir: ModuleOp, path: Path | None) -> Weights:
    """Reads the weights file that the text names, which must be in the text's own folder."""
    named, digest = ir.attributes.pop(_WEIGHTS, None), ir.attributes.pop(_DIGEST, None)
    ir.attributes.pop(_VERSION, None)
    if named is None:
        return {}
    import safetensors.numpy

    name = named.data if isinstance(named, LiteralAttr) else None
    if not isinstance(name, str) or not re.fullmatch(r"[^/\\:\0]+\.safetensors", name):
        raise FormatError(f"the weights must be a .safetensors file beside the text, not {named}")
    if path is None:
        raise FormatError(f"the weights are in {name}, so the module must be loaded by its path")
    file = path.with_name(name)
    try:
        weights = safetensors.numpy.load_file(file, backend="pread")  # a map would count twice
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise FormatError(f"cannot read {file}, the weights of {path.name}: {error}") from None
    if StringAttr(_digest(weights)) != digest:
        raise FormatError(f"{file} is damaged, or holds the weights of another save")
    return weights


def _digest(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def attach_weights(ir: ModuleOp, weights: Weights, source: str) -> None:
    def attach(literal: Any) -> Any:
        if not isinstance(literal, External):
            return literal
        try:
            flat = weights[literal.name].reshape(-1)
            if flat.dtype != literal.dtype and not _is_stored_as_bytes(literal.dtype):
                raise ValueError
            return Dense(from_memory(flat.view(literal.dtype), literal.shape, literal.order))
        except (KeyError, ValueError):
            raise FormatError(
                f"{source} comes without the elements of {literal.name!r}; "
                "write it with Module.save, which puts them beside the text"
            ) from None

    _map_tensors(ir, lambda _: attach)


def take_weights(ir: ModuleOp) -> Weights:
    weights: Weights = {}
    names: dict[Hashable, str] = {}
    fresh = script.SymbolNames()

    def detach(literal: Any, storage: str | None) -> Any:
        if not isinstance(literal, Dense) or literal.array.nbytes <= INLINE_BYTES:
            return literal
        array, order = literal.array, axis_order(literal.array)
        # Constants may share an entry. A storage is written, so it has its own.
        key = (storage, literal.key)
        if key not in names:
            names[key] = fresh.fresh(storage or "constant")
            stored = np.ascontiguousarray(array.transpose(order))
            weights[names[key]] = (
                stored.view(np.uint8) if _is_stored_as_bytes(array.dtype) else stored
            )
        return External(names[key], array.dtype, array.shape, order)

    _map_tensors(ir, lambda storage: lambda literal: detach(literal, storage))
    return weights


def _is_stored_as_bytes(dtype: dtypes.DType) -> bool:
    """numpy's safetensors binding lacks these."""
    return dtypes.is_complex(dtype) or dtypes.is_bfloat16(dtype)


def _map_tensors(ir: ModuleOp, mapper: Callable[[str | None], Callable[[Any], Any]]) -> None:
    for op in ops_in(ir):
        for held in (op.properties, op.attributes):
            for key, value in held.items():
                if isinstance(value, LiteralAttr) and any(
                    isinstance(leaf, Dense | External) for leaf in leaves(value.data)
                ):
                    storage = op.symbol if isinstance(op, script.StorageOp) else None
                    held[key] = LiteralAttr(map_leaves(mapper(storage), value.data))


def _print(ir: ModuleOp) -> str:
    stream = StringIO()
    Printer(stream).print_op(ir)
    return stream.getvalue() + "\n"


def _weights_of_save(path: Path) -> Path | None:
    """The weights file of the save at this path, unless it came from a save of another name."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        digest = re.search(rb'%b = "([0-9a-f]{16})' % _DIGEST.encode(), stream.readline())
    return path.with_name(f"{path.name}.{digest[1].decode()}.safetensors") if digest else None
