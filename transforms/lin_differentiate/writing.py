"""Writes the way back: rules as `Tensor`s, new regions, and copies of the forward code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.lin.types import SizeAttr, SizeRowsAttr, SizesAttr
from verglas.dialects.regions import body_of, ops_in, terminator
from verglas.operators import sizes
from verglas.operators.autograd import Differentiating
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import unwrap
from verglas.operators.tensor import Tensor
from verglas.transforms.lin_canonicalize import unmatched
from verglas.transforms.lin_expand.building import Builder, stand_ins
from verglas.transforms.rewriting import Op

Values = Sequence[SSAValue]
_USUAL_SIZE = 16


class Writer(Builder, Differentiating):
    def __init__(self, function: func.FuncOp) -> None:
        super().__init__(terminator(function.body.block))
        self.written: dict[Operation, None] = {}
        """In order. None of them can raise, since the forward code did not."""
        self.typical = lin.typical_sizes(function)
        bound = (op.number for op in ops_in(function) if isinstance(op, lin.BindSizeOp))
        self._last_symbol = max([*bound, *lin.argument_symbols(function), *self.typical, -1])

    def emit(self, op: Op) -> Op:
        self.written[op] = None
        return super().emit(op)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outside, self.point = self.point, InsertPoint.at_end(block)
        yield block
        self.point = outside

    # Sizes.

    def _new_symbol(self, like: int | None = None) -> Size:
        self._last_symbol += 1
        if self.typical:
            self.typical[self._last_symbol] = self.typical.get(like, _USUAL_SIZE)  # type: ignore[arg-type]
        return sizes.symbol(self._last_symbol)

    def _symbol(self, number: SSAValue) -> Any:
        """An i64 as a size."""
        if isinstance(op := number.owner, lin.SizeOp):
            return stand_ins(op.value.data)
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return op.value.value.data
        self.emit(lin.BindSizeOp.of([number], (), symbol=(symbol := self._new_symbol())))
        return stand_ins(symbol)

    as_size = _symbol

    def number(self, size: Any) -> SSAValue:
        return self.emit(lin.SizeOp.of((), [i64], value=unwrap(size))).result

    def matched(self, value: SSAValue, type_: Attribute) -> SSAValue:
        for candidate in (value, unmatched(value)):
            if candidate.type == type_:
                return candidate
        return self.emit(lin.MatchOp.of([value], [type_])).result

    def shaped(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        """Under another spelling of its sizes."""
        type_ = lin.tensor_type(Spec(unwrap(shape), x.dtype))
        return self.tensor(self.matched(self.value(x), type_))

    def named(self, value: SSAValue) -> Tensor:
        """With a symbol for each `?`."""
        for candidate in (value, unmatched(value)):
            if None not in spec_of(candidate).shape:
                return self.tensor(candidate)
        shape = [
            self.as_size(self.emit(lin.DimOp.of([value], [i64], axis=axis)).result)
            if size is None
            else size
            for axis, size in enumerate(spec_of(value).shape)
        ]
        return self.shaped(self.tensor(value), [unwrap(size) for size in shape])

    # Regions.

    def counted(self, count: Any, initial: Values, turn: Callable[[Any, Values], Values]) -> Values:
        bounds = [self.number(size) for size in (0, count, 1)]
        with self.inside(Block(arg_types=[i64, *(x.type for x in initial)])) as body:
            self.emit(scf.YieldOp(*turn(self.as_size(body.args[0]), body.args[1:])))
        return self.emit(scf.ForOp(bounds[0], bounds[1], bounds[2], initial, Region(body))).results

    def again(self, block: Block, arguments: Values) -> Values:
        """Repeats the ops of a block here, and gives the operands of its terminator."""
        values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
        binders = (op for op in ops_in(block) if isinstance(op, lin.BindSizeOp))
        symbols = {op.number: self._new_symbol(op.number) for op in binders}
        self._repeat(body_of(block), values, symbols)
        return [values.get(x, x) for x in terminator(block).operands]

    def _repeat(
        self, ops: Sequence[Operation], values: dict[SSAValue, SSAValue], symbols: dict[int, Size]
    ) -> None:
        for op in (op for op in ops if not isinstance(op, cf.AssertOp)):
            regions = []
            for block in (region.first_block for region in op.regions):
                regions.append(Region())
                if block is not None:
                    types = [_renamed(type_, symbols) for type_ in block.arg_types]
                    with self.inside(Block(arg_types=types)) as copy:
                        values.update(zip(block.args, copy.args, strict=True))
                        self._repeat(list(block.ops), values, symbols)
                    regions[-1].add_block(copy)
            new = op.create(
                operands=[values.get(x, x) for x in op.operands],
                result_types=[_renamed(type_, symbols) for type_ in op.result_types],
                properties={key: _renamed(x, symbols) for key, x in op.properties.items()},
                attributes=op.attributes,
                regions=regions,
            )
            values.update(zip(op.results, self.emit(new).results, strict=True))


def _renamed(attribute: Attribute, symbols: dict[int, Size]) -> Attribute:
    def rename(value: Any) -> Any:
        return sizes.substitute(value, lambda n: symbols.get(n, sizes.symbol(n)))

    if symbols and isinstance(attribute, lin.TensorType):
        return lin.tensor_type(Spec(rename(attribute.data.shape), attribute.data.dtype))
    if symbols and isinstance(attribute, SizeAttr | SizesAttr | SizeRowsAttr):
        return type(attribute)(rename(attribute.data))
    return attribute
