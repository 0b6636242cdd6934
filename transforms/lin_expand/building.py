"""Lets a pattern write its replacement with `Tensor`s, as operators are written."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.lin.base import Structural
from verglas.dialects.regions import enclosing, ops_in
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive, Spec
from verglas.operators.symbolic import unwrap
from verglas.operators.tensor import RECORDER, Tensor, evaluate
from verglas.transforms.lin_canonicalize import Maker, Operands, constant_of, primitive_of
from verglas.transforms.rewriting import Op, Pattern

_SOLVER = Structural()
stand_ins = _SOLVER.stand_ins


class _Value(Tensor):
    __slots__ = ("value",)

    def __init__(self, value: SSAValue) -> None:
        shape, self.dtype = spec_of(value)
        self.value, self.shape, self.weak = value, stand_ins(shape), None


def _looked_through(primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue | None:
    """Parts that were put together only to be taken apart."""
    inner, sources = primitive_of(operands[0]) if operands else (None, ())
    match primitive, inner:
        case p.ToParts(), p.FromParts():
            return sources[0]
        case p.Slice(starts, _, steps), p.Concat(axis) if set(steps) == {1}:
            start = [0] * len(starts)
            for source in sources:
                if tuple(start) == starts and spec_of(source) == spec:
                    return source
                start[axis] += spec_of(source).shape[axis]
    return None


class _Simplifier(Maker):
    def __init__(self, emit: Callable[[Operation], Operation]) -> None:
        self.emit = emit

    def constant(self, array: Array) -> SSAValue:
        return self.emit(lin.ConstantOp.holding(array)).results[0]

    def create(self, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue:
        found = _looked_through(primitive, operands, spec)
        return found or self.emit(lin.applying(primitive, operands, spec)).results[0]


class Builder:
    """The `RECORDER` while an op is expanded. What is known already, it computes at once."""

    def __init__(self, op: Operation) -> None:
        self.op, self.point, self.maker = op, InsertPoint.before(op), _Simplifier(self.emit)

    def emit(self, op: Op) -> Op:
        op.location = self.op.location
        Rewriter.insert_op(op, self.point)
        return op

    def tensor(self, value: SSAValue) -> Tensor:
        return _Value(value)

    def value(self, x: Tensor) -> SSAValue:
        return x.value if isinstance(x, _Value) else self.maker.constant(x.layout)

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        plain = primitive.map_fields(unwrap)
        if sizes.is_static((*vars(plain).values(),)):
            if not any(isinstance(x, _Value) for x in operands):
                return evaluate(plain, operands)
        shape, dtype = primitive.infer(*operands)
        values = [*map(self.value, operands)]
        return _Value(self.maker.apply(plain, values, Spec(unwrap(shape), dtype)))

    def repeat(self, count: int, turn: Callable[[int], None]) -> None:
        raise AssertionError("values cannot be written in place, so `loop` carries one")

    def _symbol(self, number: SSAValue) -> Any:
        function = next(x for x in enclosing(self.op) if isinstance(x, func.FuncOp))
        bound = (op.number for op in ops_in(function) if isinstance(op, lin.BindSizeOp))
        taken = [*bound, *lin.argument_symbols(function), *lin.typical_sizes(function)]
        symbol = sizes.symbol(max(taken, default=-1) + 1)
        self.emit(lin.BindSizeOp.of([number], (), symbol=symbol))
        return _SOLVER.size(symbol)

    def size(self, x: Tensor) -> Any:
        """A 0-d int64 tensor as a size."""
        if (known := constant_of(value := self.value(x))) is not None:
            return known.item()
        return self._symbol(self.emit(lin.ItemOp.of([value], [i64])).result)

    def loop(self, count: int, first: Tensor, turn: Callable[[int, Tensor], Tensor]) -> Tensor:
        """What `turn` has made of a tensor after each number below the count."""
        start, stop, step = (
            self.emit(lin.SizeOp.of((), [i64], value=n)).result for n in (0, unwrap(count), 1)
        )
        initial = self.value(first)
        body = Block(arg_types=[i64, initial.type])
        loop = self.emit(scf.ForOp(start, stop, step, [initial], Region(body)))
        outside, self.point = self.point, InsertPoint.at_end(body)
        self.emit(scf.YieldOp(self.value(turn(self._symbol(body.args[0]), _Value(body.args[1])))))
        self.point = outside
        return _Value(loop.results[0])


class Expansion(Pattern[lin.PrimitiveOp]):
    matches = lin.PrimitiveOp

    def applies(self, op: lin.PrimitiveOp) -> bool:
        raise NotImplementedError

    def expand(self, builder: Builder, primitive: Any, *operands: Tensor) -> Tensor:
        raise NotImplementedError

    def rewrite(self, op: lin.PrimitiveOp, rewriter: PatternRewriter) -> None:
        if not self.applies(op):
            return
        builder, primitive = Builder(op), op.primitive.map_fields(stand_ins)
        token = RECORDER.set(builder)
        try:
            with np.errstate(all="ignore"):
                result = self.expand(builder, primitive, *map(_Value, op.operands))
        finally:
            RECORDER.reset(token)
        rewriter.replace(op, [], [builder.value(result)])


def merged(x: Tensor, start: int, stop: int) -> Tensor:
    """With a run of axes as one."""
    return x.reshape((*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))
