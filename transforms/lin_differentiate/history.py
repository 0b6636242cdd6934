"""Keeps what a loop carries on each turn, for the way back. What is never read is dead code."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, SSAValue

from verglas.dialects import lin
from verglas.errors import UnsupportedError
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives import Spec
from verglas.operators.tensor import Tensor, apply, cast, concat, full
from verglas.transforms.lin_differentiate.writing import Writer
from verglas.transforms.lin_expand.building import stand_ins


class History:
    """Of one value, in tensors that the loop carries too.

    A value of one shape has a row for each turn. One whose shape changes is appended to a flat
    tensor, and has a row that says where, and in which shape.
    """

    def __init__(self, writer: Writer, type_: Attribute, turns: Any) -> None:
        self.writer, self.type, self.turns = writer, type_, turns
        self.spec = type_.data if isinstance(type_, lin.TensorType) else Spec((), dtypes.INT64)
        self.is_ragged = None in self.spec.shape
        if not isinstance(type_, lin.TensorType) and type_ not in (i1, writer.number(0).type):
            raise UnsupportedError(f"the derivative of a loop that carries a {type_}")

    def empty(self) -> list[SSAValue]:
        writer, (shape, dtype) = self.writer, self.spec
        if not self.is_ragged:
            return [writer.value(full((self.turns, *stand_ins(shape)), 0, dtype))]
        rows = full((self.turns, 1 + len(shape)), 0, dtypes.INT64)
        return [writer.value(rows), self._unsized(full([0], 0, dtype))]

    def _unsized(self, flat: Tensor) -> SSAValue:
        type_ = lin.tensor_type(Spec((None,), flat.dtype))  # type: ignore[arg-type]
        return self.writer.matched(self.writer.value(flat), type_)

    def written(self, kept: Iterator[SSAValue], turn: Any, value: SSAValue) -> list[SSAValue]:
        writer, rest = self.writer, []
        rows = writer.tensor(next(kept))
        if self.type == i1:
            value = writer.emit(arith.SelectOp(value, writer.number(1), writer.number(0))).result
        if not isinstance(self.type, lin.TensorType):
            row = cast(writer.as_size(value), dtypes.INT64)
        elif self.is_ragged:
            flat, x = writer.named(next(kept)), writer.named(value)
            row = concat([cast(n, dtypes.INT64).reshape([1]) for n in (flat.size, *x.shape)], 0)
            rest.append(self._unsized(concat([flat, x.reshape([x.size])], 0)))
        else:
            row = writer.tensor(value)
        update = p.UpdateSlice((turn, *[0] * row.ndim), (1,) * rows.ndim)
        return [writer.value(apply(update, rows, row.unsqueeze(0))), *rest]

    def read(self, kept: Iterator[SSAValue], turn: Any) -> SSAValue:
        writer = self.writer
        row = writer.tensor(next(kept)).select(0, turn)
        if not isinstance(self.type, lin.TensorType):
            number = writer.number(writer.size(row))
            if self.type == i1:
                return writer.emit(arith.CmpiOp(number, writer.number(0), "ne")).result
            return number
        if self.is_ragged:
            start, *shape = (writer.size(row.select(0, i)) for i in range(row.shape[0]))
            shape = [
                a if b is None else stand_ins(b)
                for a, b in zip(shape, self.spec.shape, strict=True)
            ]
            row = writer.named(next(kept)).narrow(0, start, math.prod(shape)).reshape(shape)
        return writer.matched(writer.value(row), self.type)
