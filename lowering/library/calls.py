"""The C function of a method, which runs its kernel on a stream."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from verglas.dialects.lin import spec_of
from verglas.lowering.library.interface import Function, Passed, Status, open_axes
from verglas.lowering.library.stream import END, HELD, IS_AT_END, Layout, fail_if
from verglas.lowering.llvm.arena import CAPACITY, MEMORY, NEEDED, aligned
from verglas.lowering.llvm.builder import Builder, Index, Value, greatest
from verglas.lowering.llvm.fields import Field
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.sequence import FIRST_FAILURE, SHARE, Evaluator
from verglas.lowering.llvm.slabs import ALIGNMENT
from verglas.lowering.methods.linking import Form, LinkedMethod
from verglas.operators import sizes
from verglas.operators.facts import ANY_EXTENT

_NUMBERS = {bool: "i8", int: "i64", float: "double"}
_PARALLEL_FOR, _CONTEXT = -1, -2
"""Slots before the kernel's table."""
_MOST_ELEMENTS = 2.0**46


class Kernel(NamedTuple):
    """`@kernelN` and its `@constantsN`."""

    number: int
    method: LinkedMethod
    program: Program
    first_status: int
    """That of the first of the program's failures."""


def symbols_of(parameter: SSAValue, form: Form) -> list[int]:
    """Those that the varying sizes of a tensor bind."""
    symbols = [sizes.as_symbol(spec_of(parameter).shape[axis]) for axis in open_axes(form)]
    return [symbol for symbol in symbols if symbol is not None]


def define_share(declarations: set[str]) -> str:
    code = Builder(declarations, "ptr", "ptr", "i64", "i64", "ptr")
    step, operands, tasks, helpers, table = code.parameters
    parallel_for = table.at(_PARALLEL_FOR).load("ptr")
    with code.when(parallel_for.differs(0) & (helpers > 0) & (tasks > 1)):
        code.call(parallel_for, "void", [table.at(_CONTEXT).load("ptr"), step, operands, tasks])
        code.leave()
    code.call(step, "void", [operands, 0, tasks])
    code.leave()
    return code.definition("internal void @share")


def _parameter_types(function: Function) -> Iterator[str]:
    for argument in function.arguments:
        yield _NUMBERS[argument.form.number] if argument.form.number else "ptr"
        yield from ["i64"] * len(argument.axes)
    for result in function.results:
        yield from ["ptr"] * (1 + len(result.axes))


class Call:
    """Results reach the caller's buffers last, so these may overlap the arguments."""

    def __init__(
        self, kernel: Kernel, function: Function, layout: Layout, is_parallel: bool
    ) -> None:
        self.kernel, self.function, self.layout = kernel, function, layout
        self.program, self.schedule = kernel.program, kernel.program.schedule
        types = ["ptr"] * (1 + 2 * is_parallel) + [*_parameter_types(function)]
        self.code = code = Builder(self.program.declarations, *types)
        self.given = iter(code.parameters)
        self.stream, self.evaluate = next(self.given), Evaluator(code)
        self.table = code.stack(self.program.table.length - _CONTEXT).at(-_CONTEXT)
        layout.check(self.stream)
        if self.program.uses_threads:
            self.table.at(SHARE).store(code.symbol("share"))
            for slot in (_PARALLEL_FOR, _CONTEXT):
                self.table.at(slot).store(next(self.given) if is_parallel else 0)
        elif is_parallel:
            self.given = iter(code.parameters[3:])
        self.end, held = self.stream.at(END).load(), self.stream.at(HELD).load()
        self.was_at_end = self.stream.at(IS_AT_END).load().differs(0)
        self.free: Index = self.end - held - layout.room
        self.new_held: Index = 0
        self.pass_arguments()
        self.pass_state()
        self.run(held)
        self.give_results()
        self.keep_state()
        code.leave(code.constant("i32", Status.OK))

    def bind(self, position: int, form: Form, value: Value, extents: Sequence[Value]) -> None:
        """Gives the kernel an argument, and the sizes of it that vary."""
        key, slots = self.schedule.arguments[position], self.program.table.slots
        self.table.at(slots[key]).store(value)
        if isinstance(key, int):
            self.evaluate.symbols[key] = value
        symbols = symbols_of(self.kernel.method.function.args[position], form)
        for symbol, extent in zip(symbols, extents, strict=True):
            self.table.at(slots[symbol]).store(extent)
            self.evaluate.symbols[symbol] = extent

    def pass_arguments(self) -> None:
        for position, form in enumerate(x.form for x in self.function.arguments):
            value, extents = next(self.given), [next(self.given) for _ in open_axes(form)]
            if form.number is bool:
                value = value.differs(0).convert("zext", "i64")
            elif form.number is float:
                value = self.code.variable(value).slot
            count: Value | float = float(math.prod(size or 1 for size in form.shape))
            for extent in extents:
                fail_if(extent.compare("ugt", ANY_EXTENT.high), Status.BAD_SIZE)
                count = extent.intrinsic("smax", 1).convert("sitofp", "double") * count
            if isinstance(count, Value):
                fail_if(count > _MOST_ELEMENTS, Status.BAD_SIZE)
            if not form.number and 0 not in form.shape:
                self.check_outside(value, extents)
            self.bind(position, form, value, extents)

    def check_outside(self, address: Value, extents: Sequence[Value]) -> None:
        """An earlier result is in the scratch, which the kernel would write while it reads it."""
        offset = address.convert("ptrtoint", "i64") - self.stream.convert("ptrtoint", "i64")
        is_inside = offset.compare("ult", self.end)
        for extent in extents:
            is_inside &= extent.differs(0)
        fail_if(is_inside, Status.BAD_ARGUMENT)

    def pass_state(self) -> None:
        layout, stream, start = self.layout, self.stream, self.layout.held_start(self.stream)
        for index, form in enumerate(layout.state):
            if form.is_overwritten:
                value, extents = stream.at(layout.offsets[index], "i8"), []
            else:
                words = range(layout.words[index], layout.words[index] + 1 + len(open_axes(form)))
                value, *extents = [stream.at(word).load() for word in words]
                value = value if form.is_integer else stream.at(start + value, "i8")
            self.bind(len(self.function.arguments) + index, form, value, extents)

    def take(self, result: Field) -> Index:
        """Room for a result whose size follows from the arguments."""
        if (is_huge := self.evaluate.may_be_huge(result.size)) is not None:
            fail_if(is_huge, Status.NO_ROOM)
        # A negative size fails a check in the kernel, which says why.
        shape = [greatest(self.evaluate(size), 0) for size in result.shape]
        count = aligned(math.prod(shape, start=result.dtype.itemsize))
        self.free -= count
        fail_if(self.code.index(self.free) < 0, Status.NO_ROOM)
        return count

    def hold(self, count: Index) -> Value:
        """The place of a new varying tensor, at the end of the room where the old are not."""
        before, self.new_held = self.new_held, self.new_held + count
        offset = self.was_at_end.select(before + self.layout.room, self.end - self.new_held)
        return self.stream.at(offset, "i8")

    def is_placed(self, result: Field) -> bool:
        return result.buffer in self.program.table.slots

    def run(self, held: Value) -> None:
        code, count = self.code, len(self.function.results)
        slots, results = self.program.table.slots, self.schedule.results
        state = [x for x in results[count:] if isinstance(x, Field)]
        for tensor in filter(self.is_placed, state):
            assert tensor.buffer
            self.table.at(slots[tensor.buffer]).store(self.hold(self.take(tensor)))
        spare: Index = 0
        if not all(map(self.is_placed, state)):  # then half is kept, to copy them from the scratch
            spare = aligned(code.index(self.free) >> 1)
            self.free = (self.free - spare) & -ALIGNMENT
        scratch = self.was_at_end.select(self.new_held + spare, held) + self.layout.room
        for result in results[:count]:
            if isinstance(result, Field) and result.buffer and self.is_placed(result):
                self.table.at(slots[result.buffer]).store(self.stream.at(scratch, "i8"))
                scratch += self.take(result)
        arena, number = code.stack(NEEDED + 1), self.kernel.number
        arena.at(MEMORY).store(self.stream.at(scratch, "i8"))
        arena.at(CAPACITY).store(self.free)
        given = [self.table, arena, code.symbol(f"constants{number}")]
        status = code.call(code.symbol(f"kernel{number}"), "i64", given).convert("trunc", "i32")
        with code.when(status.differs(0)):
            own = status + (self.kernel.first_status - FIRST_FAILURE)
            code.leave((status < FIRST_FAILURE).select(status, own))

    def computed(self, position: int, form: Form) -> tuple[Value, list[Value], Index]:
        """A tensor that the kernel gave: its address, its sizes that vary, and its bytes."""
        start = self.table.at(self.program.table.results[position])
        extents = [start.at(1 + axis).load() for axis in open_axes(form)]
        fixed = math.prod((n for n in form.shape if n is not None), start=form.dtype.itemsize)
        return start.load("ptr"), extents, math.prod(extents, start=fixed)

    def give_results(self) -> None:
        for position, result in enumerate(self.function.results):
            self.give(position, result, next(self.given))

    def give(self, position: int, result: Passed, target: Value) -> None:
        if result.form.is_integer:
            number = self.table.at(self.program.table.results[position]).load()
            target.store(number.convert("trunc", "i8") if result.form.number is bool else number)
            return
        address, extents, count = self.computed(position, result.form)
        if extents:
            self.code.write(f"store {address}, {target}")
        elif count:
            self.code.copy(target, address, count)
        for extent in extents:
            next(self.given).store(extent)

    def keep_state(self) -> None:
        layout, stream, addresses = self.layout, self.stream, {}
        for position, (index, word) in enumerate(layout.words.items(), len(self.function.results)):
            result = self.schedule.results[position]
            if not isinstance(result, Field):
                stream.at(word).store(self.table.at(self.program.table.results[position]).load())
                continue
            addresses[word], extents, count = self.computed(position, layout.state[index])
            if not self.is_placed(result):
                self.code.copy(place := self.hold(aligned(count)), addresses[word], count)
                addresses[word] = place
            for offset, extent in enumerate(extents, word + 1):
                stream.at(offset).store(extent)
        if addresses:
            stream.at(HELD).store(self.new_held)
            stream.at(IS_AT_END).store((self.was_at_end ^ 1).convert("zext", "i64"))
            start = stream.at(layout.held_start(stream), "i8").convert("ptrtoint", "i64")
            for word, address in addresses.items():
                stream.at(word).store(address.convert("ptrtoint", "i64") - start)
