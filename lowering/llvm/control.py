"""Schedules branches and loops, and finds the memory in which their ways meet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of, terminator
from verglas.errors import UnsupportedError
from verglas.lowering.llvm import instructions as do
from verglas.lowering.llvm.fields import (
    Buffer,
    Field,
    Sizes,
)
from verglas.lowering.llvm.in_place import Writer, is_dense, is_same_view
from verglas.lowering.llvm.instructions import Instruction
from verglas.operators import sizes
from verglas.operators.sizes import Size


class Control(Writer, ABC):
    @abstractmethod
    def block(self, block: Block) -> None: ...

    def region(self, block: Block, arguments: Sequence[Any], into: list[Instruction]) -> list[Any]:
        """Schedules a block, and gives a field or a size for each operand of its terminator."""
        self.scopes.append({})
        self.bind(block.args, arguments)
        with self.collecting(into):
            self.block(block)
        given = [*map(self.look_up, terminator(block).operands)]
        self.scopes.pop()
        return given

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
            is_shared = is_same_view(*pair) and pair[0].buffer and pair[0].buffer.born < start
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
                    if not is_same_view(target, values[position]):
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
                # That a value of another size fits in the buffer may hold only in its own arm.
                is_whole = value.size == buffer.size and value.access.offset == 0
                may_fill = is_whole and not buffer.is_resized and self.may_write(value)
                if may_fill and not self.readers_after(buffer, op):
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
                and is_dense(value, order)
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
                if not is_same_view(old, new):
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
