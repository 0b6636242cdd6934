"""Turns a lowered function into a schedule: its numbers, regions and writes in place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import IntegerAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.liveness import Liveness
from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of, body_of, ops_in, terminator
from verglas.errors import UnsupportedError
from verglas.lowering.llvm import instructions as do
from verglas.lowering.llvm import scheduling
from verglas.lowering.llvm.fields import (
    Access,
    Buffer,
    Field,
    Literal,
    Sizes,
    apply,
    dense_strides,
    product,
    put,
)
from verglas.lowering.llvm.fusion import fuse_epilogues, reused_values, shorten_sorts
from verglas.lowering.llvm.instructions import Failure, Instruction
from verglas.lowering.llvm.products import matrix_bytes
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.lowering.llvm.target import Target
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.sizes import Size

_LARGEST_EXPRESSION = 256
_ENTRY_COST = 100
"""Remembering a write costs about as much as copying this many more elements."""
_ARITH = {
    **{f"arith.{name}i": name for name in ("and", "or", "xor")},
    **{f"arith.{name}si": f"s{name}" for name in ("min", "max")},
    **{f"arith.{name}i": name for name in ("add", "sub", "mul")},
    "arith.select": "select",
    "arith.extui": "copy",
}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


class _WritesTooMuch(Exception):
    """Copying an argument for a loop is cheaper than remembering what its turns write."""

    def __init__(self, position: int) -> None:
        self.position = position


def schedule_function(function: func.FuncOp, target: Target, threads: int) -> Schedule:
    lendable = set(lin.overwritten(function))
    while True:
        schedule = Schedule(target, threads, lin.typical_sizes(function))
        schedule.matrix_bytes = matrix_bytes(function)
        try:
            _Scheduler(schedule, function, lendable).run()
            break
        except _WritesTooMuch as verdict:
            lendable.remove(verdict.position)
    _drop_needless_saves(schedule)
    fuse_epilogues(schedule)
    shorten_sorts(schedule)
    return schedule


class _Scheduler:
    def __init__(self, schedule: Schedule, function: func.FuncOp, lendable: set[int]) -> None:
        self.schedule, self.function, self.liveness = schedule, function, Liveness(function)
        self.scopes: list[dict[SSAValue, Field]] = [{}]
        self.numbers: dict[SSAValue, Size] = {}
        self.writable: set[Buffer] = set()
        """The arguments that the function overwrites."""
        self.loop_start = -1
        """A buffer from before the innermost loop is needed again by its next turn."""
        self.lendable, self.lent, self.turns = lendable, set[Buffer](), 1
        """The arguments that a loop may write where they are, those that the innermost loop does,
        and how often its body typically runs in a call."""
        binders = (op.number for op in function.walk() if isinstance(op, lin.BindSizeOp))
        self.symbol_count = max([*binders, *lin.argument_symbols(function)], default=-1) + 1

    def new_symbol(self, typical: Size = 16) -> int:
        self.symbol_count += 1
        self.schedule.examples[self.symbol_count - 1] = self.schedule.typical(typical)
        return self.symbol_count - 1

    def field(self, value: SSAValue) -> Field:
        return next(scope[value] for scope in reversed(self.scopes) if value in scope)

    def add(self, instruction: Instruction) -> None:
        self.schedule.steps.append(instruction)

    def defined(self, function: str, *operands: Size) -> Size:
        self.add(do.Define(symbol := self.new_symbol(), function, operands))
        return sizes.symbol(symbol)

    def run(self) -> None:
        schedule, block = self.schedule, self.function.body.block
        schedule.symbols = [*lin.argument_symbols(self.function)]
        for argument in block.args:
            if isinstance(argument.type, lin.TensorType):
                shape, dtype = _real_spec(argument)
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
        if not (is_own and _is_dense(value, range(value.rank)) and self.fills(value)):
            value = schedule.copy(value, range(value.rank))
        assert value.buffer
        if schedule.is_known_at_entry(value.shape) and not value.buffer.is_resized:
            value.buffer.role = "result"
        return value

    def fills(self, value: Field) -> bool:
        """Whether a dense view is all of its buffer, or the buffer's size matters to nothing."""
        assert value.buffer
        return value.buffer.size == value.size or not self.schedule.is_known_at_entry(value.shape)

    def assign(self, targets: Sequence[Field], values: Sequence[Field]) -> None:
        """Stores each value in its target, as if all at once."""
        pending, written = [], set[Buffer | None]()
        for target, value in zip(targets, values, strict=True):
            if not _is_same_view(target, value):
                written.add(target.buffer)
                is_disturbed = any(
                    access.buffer in written for access in value.accesses if access.buffer
                )
                pending.append((target, self.schedule.copy(value) if is_disturbed else value))
        for target, value in pending:
            if target.buffer and target.buffer.is_resized:
                self.add(do.Resize(target.buffer, target.size))
            self.overwrite(target, value)

    def overwrite(self, place: Field, value: Field) -> None:
        if place.buffer:
            place.buffer.is_overwritten = True
            self.schedule.store(place, value)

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

    # Writing in place.

    def readers_after(self, buffer: Buffer, op: Operation) -> dict[SSAValue, Field]:
        return {
            value: held
            for scope in self.scopes
            for value, held in scope.items()
            if any(access.buffer is buffer for access in held.accesses)
            and self.liveness.is_used_after(value, op)
        }

    def may_write(self, place: Field) -> bool:
        """Whether a value is dense in a buffer that is the function's to change at this point."""
        buffer = place.buffer
        if not buffer or (buffer.born < self.loop_start and buffer not in self.lent):
            return False
        is_ours = buffer.role == "temporary" or buffer in self.writable
        return is_ours and place.access.strides == dense_strides(
            place.shape, self.schedule.order_of(place)
        )

    def claim(self, place: Field, op: Operation) -> bool:
        """Whether the op can write to the place. What would still read it is computed first."""
        if not place.buffer or not self.may_write(place):
            return False
        readers, typical = self.readers_after(place.buffer, op), self.schedule.typical
        is_cheap = 2 * sum(typical(held.size) for held in readers.values()) <= typical(place.size)
        if not is_cheap or not readers.keys() <= self.scopes[-1].keys():
            return False
        self.scopes[-1] |= {value: self.schedule.copy(held) for value, held in readers.items()}
        return True

    def apart_from(self, buffer: Buffer | None, values: Sequence[Field]) -> list[Field]:
        return [
            self.schedule.copy(x) if any(access.buffer is buffer for access in x.accesses) else x
            for x in values
        ]

    def updated(self, op: lin.PrimitiveOp, base: Field, *others: Field) -> Field:
        schedule, primitive = self.schedule, op.primitive
        if not self.claim(base, op):
            base = schedule.copy(base)
        update, *indices = self.apart_from(base.buffer, others)
        if isinstance(primitive, p.UpdateSlice):
            place = base.slice(primitive.starts, update.shape, primitive.steps)
            self.remember(place)
            self.overwrite(place, update)
            return base
        assert isinstance(primitive, p.Scatter) and base.buffer
        place = scheduling.indexed(schedule, base, indices, update.shape)
        if isinstance(place.expr, Access):
            self.remember(place)
            base.buffer.is_overwritten = True
            schedule.add("scatter", apply("store", place, update), combine=primitive.combine)
        return base

    def remember(self, place: Field) -> None:
        """Of a place in an argument, whose old elements a failed call has to leave there."""
        schedule, access = self.schedule, place.access
        if access.buffer not in self.writable or 0 in place.shape:
            return
        assert access.buffer
        if self.lent and not self.is_worth_logging(access.buffer, place.size, self.turns):
            raise _WritesTooMuch(schedule.arguments.index(access.buffer))
        with self.collecting() as save:
            offsets = tuple(schedule.copy(Field(place.shape, x)).expr for x in access.operands)
            place = Field(place.shape, replace(access, operands=offsets))
            body = apply("all", apply("store", place, schedule.copy(place)))
        restore = Step("scatter", body, combine="set") if offsets else Step("map", body)
        self.add(do.Remember(save, restore, is_repeated=bool(self.lent)))

    def is_worth_logging(self, buffer: Buffer, written: Size, turns: int) -> bool:
        typical = self.schedule.typical
        return turns * (typical(written) + _ENTRY_COST) <= typical(buffer.size)

    def may_lend(self, value: Field, loop: Operation, turns: int) -> bool:
        """Whether a loop can carry an argument in the argument's own memory."""
        buffer, arguments = value.buffer, self.schedule.arguments
        if not buffer or buffer not in (arguments[position] for position in self.lendable):
            return False
        if not (self.may_write(value) and self.is_worth_logging(buffer, 1, turns)):
            return False
        used = {x for region in loop.regions for op in ops_in(region) for x in op.operands}
        held = (scope[x] for scope in self.scopes for x in used & scope.keys())
        is_read = any(access.buffer is buffer for x in held for access in x.accesses)
        return not is_read and not self.readers_after(buffer, loop)

    def appended(self, op: Operation, axis: int, first: Field, *others: Field) -> Field | None:
        """A loop's list grows in place, along the axis that is outermost in its buffer."""
        buffer, order = first.buffer, [axis, *(a for a in range(first.rank) if a != axis)]
        if not (buffer and buffer.is_resized and _is_dense(first, order) and self.claim(first, op)):
            return None
        parts, start = self.apart_from(buffer, others), first.shape[axis]
        whole = Field.dense(
            buffer, put(first.shape, axis, start + sum(x.shape[axis] for x in parts)), order
        )
        self.add(do.Resize(buffer, whole.size, first.size))
        for part in parts:
            self.overwrite(whole.narrow(axis, start, part.shape[axis]), part)
            start += part.shape[axis]
        return whole

    # Regions.

    @contextmanager
    def collecting(self, into: list[Instruction] | None = None) -> Iterator[list[Instruction]]:
        outer, self.schedule.steps = self.schedule.steps, [] if into is None else into
        try:
            yield self.schedule.steps
        finally:
            self.schedule.steps = outer

    def region(self, block: Block, arguments: Sequence[Any], into: list[Instruction]) -> list[Any]:
        """Schedules a block, and gives a field or a size for each operand of its terminator."""
        self.scopes.append({})
        self.bind(block.args, arguments)
        with self.collecting(into):
            self.block(block)
        given = [*map(self.look_up, terminator(block).operands)]
        self.scopes.pop()
        return given

    def look_up(self, value: SSAValue) -> Any:
        return self.field(value) if isinstance(value.type, lin.TensorType) else self.numbers[value]

    def bind(self, values: Sequence[SSAValue], held: Sequence[Any]) -> None:
        for value, x in zip(values, held, strict=True):
            (self.scopes[-1] if isinstance(x, Field) else self.numbers)[value] = x

    def branch(self, op: scf.IfOp) -> None:
        branch, start = do.Branch(self.numbers[op.cond], [[], []]), Buffer.now()
        blocks = [block for block in blocks_of(op) if block.last_op]
        given = [
            self.region(block, (), arm) for block, arm in zip(blocks, branch.arms, strict=False)
        ]

        def joined(pair: Sequence[Size]) -> Size:
            symbol = self.new_symbol(max(map(self.schedule.typical, pair)))
            branch.results[symbol] = pair
            return sizes.symbol(symbol)

        results: list[Any] = []
        for result, pair in zip(op.results, zip(*given, strict=True), strict=True):
            if not isinstance(result.type, lin.TensorType):
                results.append(joined(pair))
                continue
            axes = enumerate(spec_of(result).shape)
            shape = tuple(joined([x.shape[a] for x in pair]) if n is None else n for a, n in axes)
            is_shared = _is_same_view(*pair) and pair[0].buffer and pair[0].buffer.born < start
            results.append(Field(shape, pair[0].expr) if is_shared else shape)
        kept = {x.buffer for x in results if isinstance(x, Field)}
        in_place: dict[int, Field] = {}
        for position, (result, pair) in enumerate(
            zip(results, zip(*given, strict=True), strict=True)
        ):
            if isinstance(result, tuple):
                if target := self.unchanged_in_one(op, pair, result, start, kept):
                    results[position] = in_place[position] = target
                    kept.add(target.buffer)
                else:
                    results[position] = self.gathered(pair, result, branch.arms, start)
        for arm, values in zip(branch.arms, given, strict=False):
            with self.collecting(arm):
                for position, target in in_place.items():
                    if not _is_same_view(target, values[position]):
                        self.remember(target)
                self.assign([*in_place.values()], [values[position] for position in in_place])
        self.add(branch)
        self.bind(op.results, results)

    def unchanged_in_one(
        self, op: Operation, pair: Sequence[Field], shape: Sizes, start: int, taken: set[Any]
    ) -> Field | None:
        """Memory from before a branch that one arm gives, and that the other can fill instead."""
        for value in pair:
            buffer = value.buffer
            if buffer and buffer.born < start and buffer not in taken and value.shape == shape:
                is_whole = (
                    value.access.offset == 0 and not buffer.is_resized and self.may_write(value)
                )
                if is_whole and not self.readers_after(buffer, op):
                    return value
        return None

    def gathered(
        self, pair: Sequence[Field], shape: Sizes, arms: Sequence[list[Instruction]], start: int
    ) -> Field:
        """One memory for what both arms give. An arm that computes its value does so there."""
        schedule = self.schedule
        order = schedule.order_of(
            max(pair, key=lambda x: (bool(x.accesses), schedule.typical(x.size)))
        )
        result = schedule.allocate(shape, pair[0].dtype, order)
        assert result.buffer
        result.buffer.is_shared = True
        for value, arm in zip(pair, arms, strict=True):
            buffer = value.buffer
            is_free = (
                buffer and buffer.born > start and buffer.role == "temporary" and not buffer.home
            )
            if not (
                buffer
                and is_free
                and not buffer.is_resized
                and buffer.size == value.size
                and _is_dense(value, order)
            ):
                with self.collecting(arm):
                    buffer = schedule.copy(value, order or range(value.rank)).buffer
            assert buffer
            buffer.home = result.buffer
        return result

    def loop(self, op: scf.ForOp | scf.WhileOp) -> None:
        loop, outer, start = do.Loop(), (self.loop_start, self.lent, self.turns), Buffer.now()
        is_counted, blocks = isinstance(op, scf.ForOp), blocks_of(op)
        operands = [*map(self.look_up, op.operands)]
        first = [operands[0], *operands[3:]] if is_counted else operands
        count = self.schedule.typical(operands[1] - operands[0]) if is_counted else 16
        carried, lent, turns = [], set[Buffer](), self.turns * max(count, 1)
        for argument, value in zip(blocks[0].args, first, strict=True):
            is_fixed = isinstance(value, Field) and None not in spec_of(argument).shape
            if is_fixed and value.buffer not in lent and self.may_lend(value, op, turns):
                lent.add(value.buffer)
                carried.append(value)
            else:
                carried.append(self.carried(loop, argument, value))
        self.loop_start, self.lent, self.turns = start, lent, turns
        if is_counted:
            with self.collecting(loop.test):
                loop.condition = self.defined("slt", carried[0], operands[1])
            passed = carried[1:]
            following = [carried[0] + operands[2], *self.region(blocks[0], carried, loop.body)]
        else:
            loop.condition, *passed = self.region(blocks[0], carried, loop.test)
            if not all(any(x is y for y in carried) for x in passed if isinstance(x, Field)):
                raise UnsupportedError("native code needs a loop's test to pass on its own tensors")
            following = self.region(blocks[1], passed, loop.body)
        with self.collecting(loop.body):
            self.carry_on(loop, carried, following)
        self.loop_start, self.lent, self.turns = outer
        self.add(loop)
        self.bind(op.results, [self.after(loop, value) for value in passed])

    def carried(self, loop: do.Loop, argument: SSAValue, first: Any) -> Any:
        """What stands for a value within the loop. A tensor gets a buffer of its own."""

        def varying(size: Size) -> Size:
            loop.initial[symbol := self.new_symbol(max(self.schedule.typical(size), 16))] = size
            return sizes.symbol(symbol)

        if not isinstance(first, Field):
            return varying(first)
        declared = spec_of(argument).shape
        open_axes = [axis for axis, size in enumerate(declared) if size is None]
        order = self.schedule.order_of(first)
        if open_axes:
            order = [*open_axes, *(axis for axis in range(first.rank) if axis not in open_axes)]
        buffer = Buffer(first.dtype, first.size, is_resized=bool(open_axes), order=order)
        self.add(do.Resize(buffer, first.size))
        self.overwrite(Field.dense(buffer, first.shape, order), first)
        shape = tuple(varying(n) if axis in open_axes else n for axis, n in enumerate(first.shape))
        return Field.dense(buffer, shape, order)

    def carry_on(self, loop: do.Loop, carried: Sequence[Any], following: Sequence[Any]) -> None:
        targets, values = [], []
        for old, new in zip(carried, following, strict=True):
            pairs = (
                zip(old.shape, new.shape, strict=True) if isinstance(old, Field) else [(old, new)]
            )
            for before, after in pairs:
                if (symbol := sizes.as_symbol(before)) in loop.initial:
                    loop.following[symbol] = after
            if isinstance(old, Field) and old.buffer:
                targets.append(_resized(old, new.shape))
                if not _is_same_view(old, new):
                    self.remember(old)
                values.append(new)
        self.assign(targets, values)

    def after(self, loop: do.Loop, value: Any) -> Any:
        def outside(size: Size) -> Size:
            loop.results[symbol := self.new_symbol(size)] = size
            return sizes.symbol(symbol)

        if not isinstance(value, Field):
            return outside(value)
        shape = tuple(outside(n) if sizes.as_symbol(n) in loop.initial else n for n in value.shape)
        return _resized(value, shape)


def _resized(carried: Field, shape: Sizes) -> Field:
    buffer = carried.buffer
    return Field.dense(buffer, shape, buffer.order) if buffer and buffer.is_resized else carried


def _is_dense(value: Field, order: Sequence[int]) -> bool:
    return (value.access.offset, value.access.strides) == (0, dense_strides(value.shape, order))


def _is_same_view(first: Field, second: Field) -> bool:
    if not first.buffer or first.buffer is not second.buffer:
        return False
    return (first.access.offset, first.access.strides) == (
        second.access.offset,
        second.access.strides,
    )


def _real_spec(value: SSAValue) -> p.Spec:
    spec = spec_of(value)
    if spec.dtype not in dtypes.CODES or dtypes.is_complex(spec.dtype):
        raise UnsupportedError(f"native code does not compute with {spec.dtype}")
    return spec


def _require_number(value: SSAValue) -> SSAValue:
    if value.type not in (i1, i64):
        raise UnsupportedError(f"native code takes lin tensors, i64 and i1, and not {value.type}")
    return value


def _drop_needless_saves(schedule: Schedule) -> None:
    """A write needs no way back once nothing can fail any more."""

    def may_fail(instruction: Instruction) -> bool:
        if isinstance(instruction, do.Assert | do.AssertFits | do.Resize | do.Remember):
            return True
        if isinstance(instruction, Step) and instruction.failure:
            return True
        buffers = (x for x in instruction.buffers if x.role == "temporary")
        return not all(schedule.is_known_at_entry(buffer.size) for buffer in buffers)

    def visit(block: list[Instruction]) -> bool:
        """From the end backwards. Gives whether it got to the start."""
        for position in reversed(range(len(block))):
            if isinstance(last := block[position], do.Remember) and not last.is_repeated:
                del block[position]
            elif may_fail(last) or not all(map(visit, last.blocks[::-1])):
                return False
        return True

    visit(schedule.steps)
