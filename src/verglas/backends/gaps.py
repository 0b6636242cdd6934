"""Lets code for dense tensors take one with gaps, such as `audio[:, :512]`, through a copy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.lowering.boundary import Argument, Place, root_of
from verglas.lowering.methods.states import has_gaps, within
from verglas.lowering.tracing.strides import order_of
from verglas.operators.dtypes import Array
from verglas.operators.layout import is_channels_last
from verglas.operators.tensor import Tensor
from verglas.runtime.hosting import holder_of
from verglas.state.heap import Heap

_BLIND_VIEWS = {
    f"aten::{name}"
    for name in (
        *("slice", "select", "narrow", "squeeze", "unsqueeze", "chunk", "split", "unbind"),
        *("split_with_sizes", "t", "transpose", "permute", "detach", "to", "__getitem__"),
    )
}
"""They never fail for the strides, and lay out their results by the order of the axes alone."""
_FLATTENING = {f"aten::{name}" for name in ("reshape", "flatten", "contiguous")}
"""So do these, of a tensor whose axes are in order."""
_TURNING = {f"aten::{name}" for name in ("t", "transpose", "permute")}
_SEEING = ("stride", "contiguous", "storage", "is_set_to", "data_ptr", "hash")
"""Parts of the names of operators that tell a copy from its source."""


class Gaps:
    def __init__(self, function: func.FuncOp) -> None:
        self.is_only_read = [
            {is_turned: _is_only_read(x, is_turned) for is_turned in (False, True)}
            for x in function.args
        ]

    def closed(
        self, arguments: Sequence[Any], written: Iterable[Place], heap: Heap
    ) -> list[Any] | None:
        """The arguments with dense copies, if some need one and the function cannot tell."""
        copies = {
            index: _dense(x)
            for index, x in enumerate(arguments)
            if isinstance(x, np.ndarray) and (has_gaps(x) or not x.flags.aligned)
        }
        targets = [*_arrays_at(written, arguments, heap)] if copies else []
        for index, copy in copies.items():
            source = arguments[index]
            is_expanded = len(order_of(source)[1]) != len(order_of(copy)[1])
            if (
                is_expanded
                or not self.is_only_read[index][not copy.flags.c_contiguous]
                or is_channels_last(Tensor(source)) != is_channels_last(Tensor(copy))
                or any(np.may_share_memory(source, target) for target in targets)
            ):
                return None
        return [copies.get(i, x) for i, x in enumerate(arguments)] if copies else None


def _dense(array: Array) -> Array:
    order = order_of(array)[0]
    return array.transpose(order).copy().transpose(np.argsort(order))


def _arrays_at(places: Iterable[Place], arguments: Sequence[Any], heap: Heap) -> Iterator[Array]:
    """With all others in the same containers."""
    for root in set(map(root_of, places)):
        holder, index = (
            (arguments, root.index) if isinstance(root, Argument) else holder_of(root, heap)
        )
        value = holder if index is None else holder[index]
        yield from (x for _, x in within(root, value) if isinstance(x, np.ndarray))


def _is_only_read(value: SSAValue, is_turned: bool) -> bool:
    """Whether nothing writes it or a view of it, keeps one, or depends on its strides."""
    return all(_only_reads(use.operation, use.index, is_turned) for use in value.uses)


def _only_reads(op: Operation, position: int, is_turned: bool) -> bool:
    if isinstance(op, scf.YieldOp) and isinstance(parent := op.parent_op(), scf.IfOp):
        return _is_only_read(parent.results[position], is_turned)
    if isinstance(op, AtenOp):
        name, schema = op.operator_name, op.call.operator.schema
        parameters = zip(schema.parameters, op.call.sources, strict=True)
        is_aliased = any(x.aliases or x.written for x, source in parameters if source == position)
        if name not in _BLIND_VIEWS and (is_turned or name not in _FLATTENING):
            return not (is_aliased or op.call.operator.autograd or any(x in name for x in _SEEING))
        is_turned |= name in _TURNING
    elif not isinstance(op, script.ListOp | script.TupleOp | script.UnpackOp | script.CastOp):
        return False
    return all(_is_only_read(result, is_turned) for result in op.results)
