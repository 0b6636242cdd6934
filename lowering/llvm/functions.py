"""Turns a lowered function into a schedule, op by op."""

from __future__ import annotations

from copy import copy
from typing import Any

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import IntegerAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import body_of, terminator
from verglas.errors import UnsupportedError
from verglas.lowering.llvm import instructions as do
from verglas.lowering.llvm import narrow, scheduling, windows
from verglas.lowering.llvm.control import Control
from verglas.lowering.llvm.fields import (
    Buffer,
    Field,
    Literal,
    product,
)
from verglas.lowering.llvm.fusion import fuse_epilogues, reused_values, shorten_sorts
from verglas.lowering.llvm.in_place import WritesTooMuch, drop_needless_saves, is_dense
from verglas.lowering.llvm.instructions import Failure
from verglas.lowering.llvm.products import weight_bytes
from verglas.lowering.llvm.schedule import Schedule
from verglas.lowering.llvm.target import Target
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.primitives.contraction import is_narrow
from verglas.operators.sizes import Size

_LARGEST_EXPRESSION = 256
_ARITH = {
    **{f"arith.{name}i": name for name in ("and", "or", "xor")},
    **{f"arith.{name}si": f"s{name}" for name in ("min", "max")},
    **{f"arith.{name}i": name for name in ("add", "sub", "mul")},
    "arith.select": "select",
    "arith.extui": "copy",
}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def schedule_function(function: func.FuncOp, target: Target, threads: int) -> Schedule:
    lendable = set(lin.overwritten(function))
    while True:
        schedule = Schedule(target, threads, lin.typical_sizes(function))
        schedule.matrix_bytes = weight_bytes(function, p.Matmul)
        schedule.filter_bytes = weight_bytes(function, p.Convolution)
        try:
            _Scheduler(schedule, function, lendable).run()
            break
        except WritesTooMuch as verdict:
            lendable.remove(verdict.position)
    drop_needless_saves(schedule)
    fuse_epilogues(schedule)
    shorten_sorts(schedule)
    return schedule


class _Scheduler(Control):
    def run(self) -> None:
        schedule, block = self.schedule, self.function.body.block
        schedule.symbols = [*lin.argument_symbols(self.function)]
        for argument in block.args:
            if isinstance(argument.type, lin.TensorType):
                shape, dtype = _real_spec(argument)
                if None in shape:
                    raise UnsupportedError("native code needs a name for each size of an argument")
                schedule.arguments.append(buffer := Buffer(dtype, product(shape), "argument"))
                self.scopes[0][argument] = Field.dense(buffer, shape)
                continue
            _require_number(argument)
            users = (use.operation for use in argument.uses)
            named = (op.number for op in users if isinstance(op, lin.BindSizeOp))
            schedule.arguments.append(symbol := next(named, self.new_symbol()))
            self.numbers[argument] = sizes.symbol(symbol)
        targets = [self.scopes[0][block.args[i]] for i in lin.overwritten(self.function)]
        self.writable = {target.buffer for target in targets if target.buffer}
        self.block(block)
        returned = terminator(block).operands
        count = len(returned) - len(targets)
        for value in returned[:count]:
            is_tensor = isinstance(value.type, lin.TensorType)
            schedule.results.append(
                self.given_back(self.field(value)) if is_tensor else self.numbers[value]
            )
        self.assign(targets, [*map(self.field, returned[count:])])

    def given_back(self, value: Field) -> Field:
        """In row-major order, in a buffer that is nothing else."""
        buffer, schedule = value.buffer, self.schedule
        taken = [result.buffer for result in schedule.results if isinstance(result, Field)]
        is_own = buffer and buffer.role == "temporary" and buffer not in taken
        if not (is_own and is_dense(value, range(value.rank)) and self.fills(value)):
            value = schedule.copy(value, range(value.rank))
        assert value.buffer
        if schedule.is_known_at_entry(value.shape) and not value.buffer.is_resized:
            value.buffer.role = "result"
        return value

    def fills(self, value: Field) -> bool:
        """Whether a dense view is all of its buffer, or the buffer's size matters to nothing."""
        assert value.buffer
        return value.buffer.size == value.size or not self.schedule.is_known_at_entry(value.shape)

    def block(self, block: Block) -> None:
        reused = reused_values(block)
        for op in body_of(block):
            match op:
                case scf.IfOp():
                    self.branch(op)
                case scf.ForOp() | scf.WhileOp():
                    self.loop(op)
                case lin.LinOp(results=[result]) if isinstance(result.type, lin.TensorType):
                    (shape, dtype), value = _real_spec(result), self.tensor(op)
                    if 0 in shape:
                        value = Field.full(value.shape if None in shape else shape, 0, dtype)
                    if not value.is_leaf and (
                        result in reused or len(value.nodes) > _LARGEST_EXPRESSION
                    ):
                        value = self.schedule.copy(value)
                    self.scopes[-1][result] = value
                case _:
                    self.number(op)

    def number(self, op: Operation) -> None:
        number: Size
        match op:
            case cf.AssertOp():
                failure = Failure(op.msg.data, lin.GUESS in op.attributes)
                return self.add(do.Assert(self.numbers[op.arg], failure))
            case lin.BindSizeOp():
                if self.numbers[op.input] != op.symbol.data:
                    self.add(do.Define(op.number, "copy", [self.numbers[op.input]]))
                return None
            case lin.SizeOp():
                number = op.value.data
            case lin.DimOp():
                number = self.field(op.input).shape[op.plain("axis")]
            case lin.ItemOp():
                number = self.item(self.field(op.input))
            case arith.ConstantOp(value=IntegerAttr() as value):
                number = value.value.data & 1 if value.type == i1 else value.value.data
            case arith.CmpiOp():
                operands = (self.numbers[operand] for operand in op.operands)
                number = self.defined(_PREDICATES[op.predicate.value.data], *operands)
            case _ if op.name in _ARITH:
                _require_number(op.results[0])
                number = self.defined(_ARITH[op.name], *(self.numbers[x] for x in op.operands))
            case _:
                raise UnsupportedError(f"native code has no lowering of {op.name}")
        self.numbers[_require_number(op.results[0])] = number
        return None

    def item(self, value: Field) -> Size:
        if isinstance(value.expr, Literal):
            return int(value.expr.value)
        if value.is_leaf and not value.buffer:
            return value.access.offset
        place = self.schedule.in_memory(value)
        self.add(do.Read(symbol := self.new_symbol(), place))
        return sizes.symbol(symbol)

    def tensor(self, op: lin.LinOp) -> Field:
        shape, dtype = spec_of(op.results[0])
        if isinstance(op, lin.ConstantOp):
            return Field.constant(op.array)
        if isinstance(op, lin.UndefinedOp):
            return Field.full(shape, 0, dtype)
        operands = [*map(self.field, op.operands)]
        if not isinstance(op, lin.PrimitiveOp):
            return self.matched(operands[0], shape)
        primitive, schedule = op.primitive, self.schedule
        if isinstance(primitive, p.Reshape) and not schedule.is_known_at_entry(shape):
            self.add(do.AssertFits(product(shape)))
        if isinstance(primitive, p.UpdateSlice | p.Scatter):
            return self.updated(op, *operands)
        if isinstance(primitive, p.Concat) and (
            grown := self.appended(op, primitive.axis, *operands)
        ):
            return grown
        if isinstance(primitive, p.Pad) and 0 not in shape and (reader := _int8_reader(op.result)):
            outputs = spec_of(reader.result).shape[1]
            assert isinstance(reader.primitive, p.Convolution)
            x, fill = operands
            return windows.padded_bytes(schedule, primitive, x, fill, reader.primitive, outputs)
        if isinstance(primitive, p.Matmul) and narrow.is_small(op.operands[0]):
            # A copy of the node, as the same memory may hold other values at other times.
            operands[0] = Field(operands[0].shape, copy(operands[0].expr))
            schedule.small.add(operands[0].expr)
        return scheduling.lower(schedule, primitive, operands, shape)

    def matched(self, value: Field, wanted: Any) -> Field:
        """Strides follow the new spelling too, so that axes can still be seen to merge."""
        pairs = [
            (old, new) for old, new in zip(value.shape, wanted, strict=True) if new is not None
        ]
        renamed: dict[int, Size] = {}
        for old, new in (pair for pair in pairs if pair[0] != pair[1]):
            self.add(
                do.Assert(
                    self.defined("eq", old, new), Failure("a tensor's size is not as declared")
                )
            )
            if (symbol := sizes.as_symbol(old)) is not None:
                renamed[symbol] = new
        shape = tuple(
            old if new is None else new for old, new in zip(value.shape, wanted, strict=True)
        )

        def respelled(size: Any) -> Any:
            return sizes.substitute(size, lambda n: renamed.get(n, sizes.symbol(n)))

        return value.restride(shape, respelled) if renamed else value.restride(shape, list)


def _int8_reader(value: SSAValue) -> lin.PrimitiveOp | None:
    """The int8 convolution whose input this is, and nothing else."""
    user = value.get_user_of_unique_use()
    if isinstance(user, lin.PrimitiveOp) and user.PRIMITIVE is p.Convolution:
        if user.operands[0] is value and is_narrow(*map(spec_of, user.operands)):
            return user
    return None


def _real_spec(value: SSAValue) -> p.Spec:
    spec = spec_of(value)
    if spec.dtype not in dtypes.CODES or dtypes.is_complex(spec.dtype):
        raise UnsupportedError(f"native code does not compute with {spec.dtype}")
    return spec


def _require_number(value: SSAValue) -> SSAValue:
    if value.type not in (i1, i64):
        raise UnsupportedError(f"native code takes lin tensors, i64 and i1, and not {value.type}")
    return value
