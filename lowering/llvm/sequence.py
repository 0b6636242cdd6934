"""Writes the function that runs a schedule: its numbers, branches, loops and calls of steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

from verglas.lowering.llvm import instructions as do
from verglas.lowering.llvm.arena import (
    CAPACITY,
    MEMORY,
    NEEDED,
    Arena,
    Slot,
    define_reserve,
    size_in_bytes,
)
from verglas.lowering.llvm.builder import Builder, Index, Value, greatest
from verglas.lowering.llvm.elements import stored_type
from verglas.lowering.llvm.fields import Buffer, Field
from verglas.lowering.llvm.frame import Frame
from verglas.lowering.llvm.instructions import Failure, Instruction
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators import sizes
from verglas.operators.sizes import Size

NO_ROOM, FIRST_FAILURE = 1, 2
PARALLEL_CYCLES = 50_000
"""The least work that is worth waking another thread for."""
SHARE = 0
"""The slot of the table that holds a function `(step, operands, tasks, helpers, table)`."""
_TOO_LARGE = Failure("a tensor is too large for memory")
_MOST_BYTES = 2.0**56


class Callee(NamedTuple):
    name: str
    frame: Frame
    cycles: Size


@dataclass
class Table:
    """The 64-bit slots through which the kernel takes its arguments and gives its results."""

    slots: dict[Buffer | int, int]
    """Of each argument, each symbol that they bind, and each buffer with the role `result`."""
    results: list[int]
    """Where the kernel puts a number, or a tensor's address followed by its sizes."""
    length: int

    @staticmethod
    def of(schedule: Schedule) -> Table:
        given = [*schedule.arguments, *schedule.symbols]
        slots = {key: slot for slot, key in enumerate(given, SHARE + 1)}
        results, length = [], SHARE + 1 + len(given)
        for result in schedule.results:
            results.append(length)
            if isinstance(result, Field) and result.buffer and result.buffer.role == "result":
                slots[result.buffer] = length
            length += 1 + (result.rank if isinstance(result, Field) else 0)
        return Table(slots, results, length)


class Evaluator:
    """Gives the value of a size. It never traps, even before the checks that make it meaningful."""

    def __init__(self, code: Builder) -> None:
        self.code = code
        self.symbols: dict[int, Value] = {}
        self._known: dict[Size, Index] = {}

    def __call__(self, size: Size) -> Index:
        if isinstance(size, int):
            return size
        if size not in self._known:
            self._known[size] = sizes.from_atoms(size, self._atom)
        return self._known[size]

    def _atom(self, atom: sizes.Atom) -> Value:
        if isinstance(atom, sizes.Symbol):
            return self.symbols[atom.number]
        dividend, divisor = self.code.index(self(atom.dividend)), greatest(self(atom.divisor), 1)
        if isinstance(divisor, int):
            return dividend // divisor
        quotient = self.code.pure("i64", 1, f"sdiv {dividend}, {divisor.name}", dividend, divisor)
        return quotient + (quotient * divisor > dividend).convert("sext", "i64")

    def may_be_huge(self, size: Size) -> Value | None:
        """Whether it is beyond any memory, by a count in floats that cannot wrap around."""
        if isinstance(size, int):
            return None

        def magnitude(atom: sizes.Atom) -> Value:
            return self._atom(atom).convert("sitofp", "double")

        terms = (math.prod(map(magnitude, atoms), start=float(n)) for atoms, n in size.terms)
        estimate = reduce(add, terms)
        assert isinstance(estimate, Value)
        return estimate.intrinsic("fabs") > _MOST_BYTES


class Sequencer:
    def __init__(
        self,
        schedule: Schedule,
        arena: Arena,
        table: Table,
        declarations: set[str],
        callee: Callable[[Step], Callee],
    ) -> None:
        self.schedule, self.arena, self.table, self.callee = schedule, arena, table, callee
        self.code = code = Builder(declarations, "ptr", "ptr", "ptr")
        self.evaluate = Evaluator(code)
        self.failures: dict[Failure, None] = {}
        self.constants: dict[Buffer, int] = {}
        self.status, self.undo = code.variable(0), code.variable(code.constant("ptr", 0))
        self.memory = code.parameters[1].entry(MEMORY, "ptr")
        self.offsets: dict[Slot, Index] = {}
        self.late = {slot: code.stack(2) for slot in arena.slots if slot.is_late}
        self.placed: set[Buffer] = set()
        self.checked: list[set[object]] = [set()]
        """For each block around: what is known to have room or to fit."""
        steps = [x for x in do.walk(schedule.steps) if isinstance(x, Step)]
        self.operands = code.stack(max([len(callee(x).frame.operands) for x in steps], default=1))
        self.remembers = any(isinstance(x, do.Remember) for x in do.walk(schedule.steps))

    def definitions(self, head: str) -> list[str]:
        code, (table, arena, _) = self.code, self.code.parameters
        for key, position in self.table.slots.items():
            if isinstance(key, int):
                self.evaluate.symbols[key] = table.entry(position)
        for slot in self.arena.slots:
            for size in () if slot.is_late else slot.tenants:
                self.assert_fits(size)
        self.offsets, needed = self.arena.offsets(self.evaluate)
        arena.at(NEEDED).store(needed)
        self.fail_if(arena.at(CAPACITY).load() < needed, NO_ROOM)
        for state in self.late.values():
            _vacate(state)
        self.block(self.schedule.steps)
        for result, start in zip(self.schedule.results, self.table.results, strict=True):
            given: list[Index] = [self.evaluate(result)] if not isinstance(result, Field) else []
            if isinstance(result, Field) and result.buffer:
                given = [self.pointer(result.buffer, 0), *map(self.evaluate, result.shape)]
            for position, value in enumerate(given, start):
                table.at(position).store(value)
        code.leave(0)
        # Calls gain nothing from optimization, which is slow on so long a function.
        kernel = code.definition(head, "nounwind noinline optnone")
        reserve = [define_reserve(code.declarations)] * bool(self.late)
        return [*reserve, *[_define_undo(code.declarations)] * self.remembers, kernel]

    def fail_if(self, condition: Value, status: int | Failure) -> None:
        code = self.code
        if isinstance(status, Failure):
            self.failures.setdefault(status)
            status = FIRST_FAILURE + list(self.failures).index(status)
        with code.when(condition):
            if self.remembers:
                self.status.set(0)
                code.call(code.symbol("undo"), "void", [self.undo.get()])
            code.leave(status)

    def is_new(self, fact: object) -> bool:
        """Whether something still has to be checked here. From now on it has been."""
        if any(fact in block for block in self.checked):
            return False
        self.checked[-1].add(fact)
        return True

    def assert_fits(self, size: Size) -> None:
        symbols = sizes.symbols_in(size)
        is_linear = all(len(atoms) < 2 for atoms, _ in sizes.terms_of(size))
        if not (is_linear and symbols <= set(self.schedule.symbols)) and self.is_new(size):
            if (is_huge := self.evaluate.may_be_huge(size)) is not None:
                self.fail_if(is_huge, _TOO_LARGE)

    def reserve(self, buffer: Buffer, size: Size, kept: Size = 0) -> None:
        slot = self.arena.slot_of.get(buffer.memory)
        if slot in self.late and self.is_new((slot, size)):
            self.assert_fits(size)
            self.make_room(self.late[slot], size, kept)

    def make_room(self, state: Value, size: Size, kept: Size = 0) -> None:
        code = self.code
        given = [code.parameters[1], state, self.evaluate(size), self.evaluate(kept)]
        self.fail_if(code.call(code.symbol("reserve"), "i1", given) ^ 1, NO_ROOM)

    def pointer(self, buffer: Buffer, origin: Size) -> Value:
        table, _, constants = self.code.parameters
        memory = buffer.memory
        if memory.role == "constant":
            start = constants.at(self.constants.setdefault(memory, len(self.constants))).load("ptr")
        elif memory.role != "temporary":
            start = table.at(self.table.slots[memory]).load("ptr")
        else:
            slot = self.arena.slot_of[memory]
            offset = self.late[slot].load() if slot.is_late else self.offsets[slot]
            start = self.memory.at(offset, "i8")
        return start.at(self.evaluate(origin), stored_type(buffer.dtype))

    def block(self, instructions: Sequence[Instruction]) -> None:
        for instruction in instructions:
            self.instruction(instruction)

    def inner_block(self, instructions: Sequence[Instruction]) -> None:
        self.checked.append(set())
        self.block(instructions)
        self.checked.pop()

    def instruction(self, instruction: Instruction) -> None:
        code, evaluate = self.code, self.evaluate
        match instruction:
            case Step():
                self.step(instruction)
            case do.Define(symbol, function, operands):
                values = [code.index(evaluate(operand)) for operand in operands]
                evaluate.symbols[symbol] = _computed(function, *values)
            case do.Read(symbol, place) if place.buffer:
                evaluate.symbols[symbol] = self.pointer(place.buffer, place.access.offset).load()
            case do.Assert(condition, failure):
                if self.is_new(is_false := code.index(evaluate(condition)).equals(0)):
                    self.fail_if(is_false, failure)
            case do.AssertFits(size):
                self.assert_fits(size)
            case do.Resize(buffer, size, kept):
                self.placed.add(buffer)
                self.reserve(buffer, size * buffer.dtype.itemsize, kept * buffer.dtype.itemsize)
            case do.Remember(save, Step() as restore, is_repeated):
                for buffer in restore.buffers if is_repeated else ():
                    if buffer.role == "temporary":
                        _vacate(self.late[self.arena.slot_of[buffer]])
                self.block(save)
                self.defer(restore, is_repeated)
            case do.Branch():
                self.branch(instruction)
            case do.Loop():
                self.loop(instruction)

    def fill(self, operands: Value, step: Step, frame: Frame) -> None:
        for slot, (buffer, origin) in enumerate(step.buffers.items()):
            operands.at(slot).store(self.pointer(buffer, origin))
        for key, slot in frame.operands.items():
            if not isinstance(key, Buffer):
                operands.at(slot).store(
                    self.status.slot if key is None else self.evaluate.symbols[key]
                )

    def step(self, step: Step) -> None:
        code, (name, frame, cycles) = self.code, self.callee(step)
        code.write(f"; {step}")
        for buffer in step.buffers:
            if buffer not in self.placed and not buffer.is_shared:
                self.placed.add(buffer)
                self.reserve(buffer, size_in_bytes(buffer))
        self.fill(self.operands, step, frame)
        if frame.parallel:
            is_large = code.index(self.evaluate(cycles)) >= PARALLEL_CYCLES
            helpers = is_large.select(self.schedule.threads - 1, 0)
            arguments = [code.symbol(name), self.operands, self.evaluate(frame.task_count), helpers]
            table = code.parameters[0]
            code.call(table.at(SHARE).load("ptr"), "void", [*arguments, table])
        else:
            code.call(code.symbol(name), "void", [self.operands, 0, 1])
        if step.failure:
            self.fail_if(self.status.get().differs(0), step.failure)

    def defer(self, step: Step, is_repeated: bool) -> None:
        """Adds to the list for `@undo`: the entry before, a step, its tasks and its operands."""
        code, (name, frame, _) = self.code, self.callee(step)
        length = 3 + len(frame.operands)
        if is_repeated:
            _vacate(state := code.stack(2))
            self.make_room(state, 8 * length)
            entry = self.memory.at(state.load(), "i8")
        else:
            entry = code.stack(length)
        tasks = self.evaluate(frame.task_count)
        for slot, value in enumerate([self.undo.get(), code.symbol(name), tasks]):
            entry.at(slot).store(value)
        self.fill(entry.at(3), step, frame)
        self.undo.set(entry)

    def branch(self, branch: do.Branch) -> None:
        code, evaluate = self.code, self.evaluate
        results = {symbol: code.variable(0) for symbol in branch.results}
        is_taken = code.index(evaluate(branch.condition)).differs(0)
        for number, (arm, condition) in enumerate(
            zip(branch.arms, (is_taken, is_taken ^ 1), strict=True)
        ):
            with code.when(condition):
                self.inner_block(arm)
                for symbol, variable in results.items():
                    variable.set(evaluate(branch.results[symbol][number]))
        evaluate.symbols |= {symbol: variable.get() for symbol, variable in results.items()}

    def loop(self, loop: do.Loop) -> None:
        code, evaluate = self.code, self.evaluate
        carried = {symbol: code.variable(evaluate(size)) for symbol, size in loop.initial.items()}
        results = {symbol: code.variable(0) for symbol in loop.results}
        self.checked.append(set())
        with code.repeat() as proceed_if:
            evaluate.symbols |= {symbol: variable.get() for symbol, variable in carried.items()}
            self.block(loop.test)
            for symbol, variable in results.items():
                variable.set(evaluate(loop.results[symbol]))
            proceed_if(code.index(evaluate(loop.condition)).differs(0))
            self.block(loop.body)
            for symbol, variable in carried.items():
                variable.set(evaluate(loop.following[symbol]))
        self.checked.pop()
        evaluate.symbols |= {symbol: variable.get() for symbol, variable in results.items()}


def _vacate(state: Value) -> None:
    """Of a late slot. What it holds stays where it is, and it next takes new room."""
    state.store(0)
    state.at(1).store(0)


def _computed(function: str, first: Value, *others: Value) -> Value:
    if function == "copy":
        return first
    if function == "select":
        return first.differs(0).select(*others)
    if function in ("smin", "smax"):
        return first.intrinsic(function, *others)
    if function in ("and", "or", "xor", "add", "sub", "mul"):
        return first.code.binary(function, first, others[0])
    return first.compare(function, *others).convert("zext", "i64")


def _define_undo(declarations: set[str]) -> str:
    code = Builder(declarations, "ptr")
    latest = code.variable(code.parameters[0])
    with code.repeat() as proceed_if:
        entry = latest.get()
        proceed_if(entry.differs(0))
        code.call(entry.at(1).load("ptr"), "void", [entry.at(3), 0, entry.at(2).load()])
        latest.set(entry.load("ptr"))
    code.leave()
    return code.definition("internal void @undo", "nounwind noinline")
