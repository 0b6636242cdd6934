"""Builds one lin function out of several, whose symbols it keeps apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.lin.types import SizeAttr, SizeRowsAttr, SizesAttr
from verglas.dialects.regions import body_of, terminator
from verglas.lowering.refusal import Refusal
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive, Spec
from verglas.operators.sizes import Size
from verglas.transforms.lin_canonicalize import Maker, unmatched

OpT = TypeVar("OpT", bound=Operation)
Arm = Callable[[], Sequence[SSAValue]]


class Builder(Maker):
    def __init__(self) -> None:
        self.entry = self.block = Block()
        self.typical: list[int] = []

    def emit(self, op: OpT) -> OpT:
        self.block.add_op(op)
        return op

    def constant(self, array: Array) -> SSAValue:
        return self.emit(lin.ConstantOp.holding(array)).result

    def create(self, primitive: Primitive, operands: Sequence[SSAValue], spec: Spec) -> SSAValue:
        return self.emit(lin.applying(primitive, operands, spec)).result

    def integer(self, number: int) -> SSAValue:
        return self.emit(arith.ConstantOp(IntegerAttr(number, i64))).result

    def compare(self, value: SSAValue, predicate: str, number: int) -> SSAValue:
        return self.emit(arith.CmpiOp(value, self.integer(number), predicate)).result

    def require(self, condition: SSAValue, message: str) -> None:
        self.emit(cf.AssertOp(condition, message))

    def symbol(self, typical: int) -> Size:
        self.typical.append(typical)
        return sizes.symbol(len(self.typical) - 1)

    def parameter(self, type_: Attribute) -> SSAValue:
        return self.entry.insert_arg(type_, len(self.entry.args))

    def match(self, value: SSAValue, shape: Any) -> SSAValue:
        type_ = lin.tensor_type(Spec(tuple(shape), spec_of(value).dtype))
        same = next((x for x in (value, unmatched(value)) if x.type == type_), None)
        return same or self.emit(lin.MatchOp.of([value], [type_])).result

    def inline(self, function: func.FuncOp, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        """The sizes of the arguments must be at least as general as its parameters' are."""
        names = {
            number: spec_of(arguments[parameter.index]).shape[axis]  # type: ignore[attr-defined]
            for number, (parameter, axis) in lin.argument_symbols(function).items()
        }
        typical = lin.typical_sizes(function)

        def name(number: int) -> Size:
            if number not in names:
                names[number] = self.symbol(typical[number])  # type: ignore[assignment]
            return names[number]

        rename = partial(_renamed, name=name)
        values: dict[SSAValue, SSAValue] = {
            old: new if old.type == i64 else self.match(new, rename(old.type).data.shape)
            for old, new in zip(function.args, arguments, strict=True)
        }
        for op in body_of(function.body.block):
            self.emit(_copied(op, values, rename))
        return [values[x] for x in terminator(function.body.block).operands]

    def switch(self, selector: SSAValue | None, arms: dict[int, Arm | Refusal]) -> list[SSAValue]:
        """What the arm gives that the selector names. A `Refusal` stands for one that raises."""
        live: list[tuple[int, Arm]] = []
        for number, arm in arms.items():
            if isinstance(arm, Refusal):
                assert selector
                self.require(self.compare(selector, "ne", number), str(arm))
            else:
                live.append((number, arm))

        def chain(start: int, stop: int) -> list[SSAValue]:
            if stop - start == 1:
                return list(live[start][1]())
            assert selector
            middle = (start + stop) // 2
            halves = partial(chain, start, middle), partial(chain, middle, stop)
            return self._branch(self.compare(selector, "slt", live[middle][0]), halves)

        return chain(0, len(live))

    def _branch(self, condition: SSAValue, arms: Sequence[Arm]) -> list[SSAValue]:
        outer, known = self.block, frozenset(range(len(self.typical)))
        blocks, given = [Block(), Block()], []
        for self.block, arm in zip(blocks, arms, strict=True):
            given.append(arm())
        pairs = list(zip(*given, strict=True))
        differing = list(dict.fromkeys(pair for pair in pairs if pair[0] is not pair[1]))
        shapes = [None if a.type == i64 else _common(a, b, known) for a, b in differing]
        for side, self.block in enumerate(blocks):
            joined = [
                pair[side] if shape is None else self.match(pair[side], shape)
                for pair, shape in zip(differing, shapes, strict=True)
            ]
            self.emit(scf.YieldOp(*joined))
        self.block = outer
        branch = self.emit(scf.IfOp(condition, [x.type for x in joined], blocks[:1], blocks[1:]))
        results = dict(zip(differing, map(self._named, branch.results, differing), strict=True))
        return [results.get(pair, pair[0]) for pair in pairs]

    def _named(self, value: SSAValue, sides: Sequence[SSAValue]) -> SSAValue:
        """With a symbol for each `?`."""
        if value.type == i64:
            return value
        shape: list[Any] = list(spec_of(value).shape)
        for axis in [axis for axis, size in enumerate(shape) if size is None]:
            usual = (self._typical(spec_of(side).shape[axis]) for side in sides)
            shape[axis] = self.symbol(max(2, *usual))
            size = self.emit(lin.DimOp.of([value], [i64], axis=axis)).result
            self.emit(lin.BindSizeOp.of([size], (), symbol=shape[axis]))
        return self.match(value, shape)

    def _typical(self, size: Size) -> int:
        return int(sizes.evaluate(size, lambda number: self.typical[number] or 1))


def _common(first: SSAValue, second: SSAValue, known: frozenset[int]) -> list[Size | None]:
    pairs = zip(spec_of(first).shape, spec_of(second).shape, strict=True)
    return [a if a == b and sizes.symbols_in(a) <= known else None for a, b in pairs]


def _renamed(attribute: Any, name: Callable[[int], Size]) -> Any:
    if isinstance(attribute, lin.TensorType):
        shape, dtype = attribute.data
        return lin.tensor_type(Spec(sizes.substitute(shape, name), dtype))
    if isinstance(attribute, SizeAttr | SizesAttr | SizeRowsAttr):
        return type(attribute)(sizes.substitute(attribute.data, name))
    return attribute


def _copied(
    op: Operation, values: dict[SSAValue, SSAValue], rename: Callable[[Any], Any]
) -> Operation:
    regions = []
    for old in (region.block for region in op.regions):
        block = Block(arg_types=map(rename, old.arg_types))
        values.update(zip(old.args, block.args, strict=True))
        block.add_ops([_copied(inner, values, rename) for inner in old.ops])
        regions.append(Region(block))
    copy = op.create(
        operands=[values[operand] for operand in op.operands],
        result_types=[*map(rename, op.result_types)],
        properties={key: rename(held) for key, held in op.properties.items()},
        attributes={key: held for key, held in op.attributes.items() if key != lin.GUESS},
        location=op.location,
        regions=regions,
    )
    values.update(zip(op.results, copy.results, strict=True))
    return copy
