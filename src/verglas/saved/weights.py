"""Takes the large tensors out of IR, leaving their names, and puts them back."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr, dtype_name
from verglas.dialects.literals import (
    INLINE_BYTES,
    Dense,
    External,
    from_memory,
    leaves,
    map_leaves,
    stored_order,
)
from verglas.dialects.regions import ops_in
from verglas.errors import FormatError
from verglas.operators.dtypes import Array

Weights = dict[str, Array]
"""Contiguous arrays. Only their bytes count, as the IR has the dtypes and shapes."""


def take_weights(ir: ModuleOp) -> Weights:
    weights: Weights = {}
    names: dict[Hashable, str] = {}
    fresh = script.SymbolNames()

    def detach(storage: str | None, tensor: Dense | External) -> Dense | External:
        if isinstance(tensor, External) or tensor.array.nbytes <= INLINE_BYTES:
            return tensor
        array, order = tensor.array, stored_order(tensor.array)
        # Constants may share an entry. A storage is written, so it has its own.
        key = (storage, tensor.key)
        if key not in names:
            names[key] = fresh.fresh(storage or "constant")
            weights[names[key]] = np.ascontiguousarray(array.transpose(order))
        return External(names[key], array.dtype, array.shape, order)

    map_tensors(ir, detach)
    return weights


def attach_weights(ir: ModuleOp, weights: Weights, source: str) -> list[str]:
    """Gives the names for which there are no elements."""
    missing = []

    def attach(_: str | None, tensor: Dense | External) -> Dense | External:
        if isinstance(tensor, Dense):
            return tensor
        if tensor.name not in weights:
            missing.append(tensor.name)
            return tensor
        data = bytes_of(weights[tensor.name])
        try:
            return Dense(from_memory(data.view(tensor.dtype), tensor.shape, tensor.order))
        except ValueError:
            raise FormatError(
                f"{source}: the {data.size} bytes of the tensor {tensor.name!r} "
                f"do not fit {dtype_name(tensor.dtype)}{list(tensor.shape)}"
            ) from None

    map_tensors(ir, attach)
    return missing


def bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def map_tensors(ir: ModuleOp, function: Callable[[str | None, Dense | External], object]) -> None:
    """`function` also gets the name of the storage, if the tensor is one."""

    def visit(storage: str | None, leaf: object) -> object:
        return function(storage, leaf) if isinstance(leaf, Dense | External) else leaf

    for op in ops_in(ir):
        for held in (op.properties, op.attributes):
            for key, value in held.items():
                if isinstance(value, LiteralAttr) and any(
                    isinstance(leaf, Dense | External) for leaf in leaves(value.data)
                ):
                    storage = op.symbol if isinstance(op, script.StorageOp) else None
                    held[key] = LiteralAttr(map_leaves(partial(visit, storage), value.data))
