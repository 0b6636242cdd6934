"""Remembers on disk what `compile` made of a small model, for which the passes dominate start-up.

An entry refers to the model's weights and state, and holds no copy of them. Text would take as long
to parse as the passes take to run, so it is a pickle, as private as the machine code beside it.
"""

from __future__ import annotations

import hashlib
import io
import pickle
import sys
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import xdsl
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue

import verglas
from verglas import dialects, lowering, transforms
from verglas.dialects import script
from verglas.dialects.aten import AtenOp, op_class
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import INLINE_BYTES, Dense, View, is_plain
from verglas.dialects.types import TYPES, ir_type
from verglas.operators import custom
from verglas.operators.dtypes import Array
from verglas.runtime.native.cache import cached

_MOST_WEIGHT_BYTES = 16 << 20


def remembered(ir: ModuleOp, options: str, transform: Callable[[ModuleOp], None]) -> ModuleOp:
    """`ir` after `transform`, which depends only on it and on `options`."""
    storages = [op.value.data.array for op in ir.ops if isinstance(op, script.StorageOp)]
    is_small = sum(storage.nbytes for storage in storages) <= _MOST_WEIGHT_BYTES
    is_done = False

    def build() -> bytes:
        nonlocal is_done
        transform(ir)
        is_done = True
        return _dump(ir, storages)

    # What a custom operator folds to depends on code that the key cannot cover.
    if is_small and not custom.REGISTERED and (given := _dump(ir, storages)):
        content = hashlib.sha256(given)
        for storage in storages:
            content.update(storage.reshape(-1).view(np.uint8).data)
        entry = cached(f"{content.hexdigest()} {options} {_compiler_version()}", build)
        if entry and not is_done:
            rebuilt = _rebuild(_Unpickler(entry, storages).load(), [])
            assert isinstance(rebuilt, ModuleOp)
            return rebuilt
    if not is_done:
        transform(ir)
    return ir


@cache
def _compiler_version() -> str:
    """It changes with any source file, so a checkout never meets entries of an earlier commit."""
    folders = {Path(package.__path__[0]) for package in (verglas, dialects, lowering, transforms)}
    files = sorted({file for folder in folders for file in folder.rglob("*.py")})
    # By content, as the layers of an image round the files' times.
    sources = hashlib.sha256(b"\0".join(map(Path.read_bytes, files))).hexdigest()
    return f"{sources} {xdsl.__file__} {np.__version__} {sys.version}"


def _flatten(op: Operation, numbers: dict[SSAValue, int]) -> tuple[Any, ...]:
    def define(values: Any) -> list[Any]:
        for value in values:
            numbers[value] = len(numbers)
        return [(value.type, value.name_hint) for value in values]

    kind = op.operator_name if isinstance(op, AtenOp) else type(op)
    operands = [numbers[operand] for operand in op.operands]
    regions = [
        [(define(b.args), [_flatten(inner, numbers) for inner in b.ops]) for b in region.blocks]
        for region in op.regions
    ]
    return kind, operands, regions, define(op.results), op.properties, op.attributes, op.location


def _rebuild(flat: tuple[Any, ...], values: list[SSAValue]) -> Operation:
    def define(made: Any, declared: list[Any]) -> None:
        for value, (_, name) in zip(made, declared, strict=True):
            value._name = name
            values.append(value)

    def block(arguments: list[Any], ops: list[Any]) -> Block:
        made = Block(arg_types=[type_ for type_, _ in arguments])
        define(made.args, arguments)
        made.add_ops([_rebuild(inner, values) for inner in ops])
        return made

    kind, operands, regions, results, properties, attributes, location = flat
    op: Operation = (op_class(kind) if isinstance(kind, str) else kind).create(
        operands=[values[number] for number in operands],
        regions=[Region([block(*parts) for parts in blocks]) for blocks in regions],
        result_types=[type_ for type_, _ in results],
        properties=properties,
        attributes=attributes,
        location=location,
    )
    define(op.results, results)
    return op


def _dump(ir: ModuleOp, storages: list[Array]) -> bytes:
    """Empty if the IR holds large tensors of its own, as after folding a batch norm."""
    starts = sorted((x.ctypes.data, number) for number, x in enumerate(storages) if x.size)

    def number_of(array: Array) -> int | None:
        """Of the storage that a tensor lies in."""
        before = bisect_right(starts, (array.ctypes.data, len(storages)))
        if before and np.may_share_memory(array, storages[starts[before - 1][1]]):
            return starts[before - 1][1]
        return None

    def reduce_dense(dense: Dense) -> Any:
        array = dense.array
        if (number := number_of(array)) is not None:
            steps = (array.ctypes.data - storages[number].ctypes.data, *array.strides)
            offset, *strides = (step // array.itemsize for step in steps)
            return _weights, (number, View("", array.dtype, offset, array.shape, tuple(strides)))
        if array.nbytes > INLINE_BYTES or not is_plain(array):
            raise pickle.PicklingError
        return Dense, (array,)

    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.dispatch_table = {
        Dense: reduce_dense,
        LiteralAttr: lambda attribute: (LiteralAttr, (attribute.data,)),
        **dict.fromkeys(TYPES.values(), lambda attribute: (ir_type, (attribute.data,))),
    }
    try:
        pickler.dump(_flatten(ir, {}))
    except pickle.PicklingError:
        return b""
    return stream.getvalue()


def _weights(storages: list[Array], number: int, view: View) -> Dense:
    return Dense(view.within(storages[number]))


class _Unpickler(pickle.Unpickler):
    def __init__(self, entry: bytes, storages: list[Array]) -> None:
        super().__init__(io.BytesIO(entry))
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return partial(found, self.storages) if found is _weights else found
