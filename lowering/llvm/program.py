"""A schedule as an LLVM module: a function for each distinct step, and one that calls them all."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache

from xdsl.dialects import func

from verglas.lowering.llvm.arena import Arena
from verglas.lowering.llvm.builder import Builder, Index, Value
from verglas.lowering.llvm.elements import stored_type
from verglas.lowering.llvm.fields import Buffer
from verglas.lowering.llvm.frame import Frame
from verglas.lowering.llvm.loops import operation_count
from verglas.lowering.llvm.maps import emit_map, emit_scatter
from verglas.lowering.llvm.reductions import emit_reduction
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.lowering.llvm.scheduling import schedule_kernel
from verglas.lowering.llvm.sorting import emit_sort
from verglas.lowering.llvm.target import Target
from verglas.lowering.llvm.tiles import emit_contraction
from verglas.lowering.llvm.winograd_repair import emit_repair
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.sizes import Size

_EMITTERS: dict[str, Callable[[Frame, Step], None]] = {
    "map": emit_map,
    "scatter": emit_scatter,
    "reduce": emit_reduction,
    "scan": emit_reduction,
    "contract": emit_contraction,
    "sort": emit_sort,
    "repair": emit_repair,
}
_PARALLEL_CYCLES = 50_000
"""The least work that is worth waking another thread for."""
ARENA, SHARE, FIRST_ARGUMENT = range(3)
"""Slots of the table. `SHARE` holds a function `(step, operands, tasks, helpers)`."""


class Program:
    """Defines `i64 @kernel(ptr table)`, which gives 1 if a `require` failed, and else 0.

    The table has 64-bit slots: the arena, the thread pool, the arguments, results and constants.
    The text holds no address and no weights, so it can be the key of a cache.
    """

    def __init__(self, kernel: func.FuncOp, target: Target, threads: int = 1) -> None:
        self.schedule: Schedule = schedule_kernel(kernel, target, threads)
        self.arena = Arena(self.schedule)
        self.declarations: set[str] = set()
        self.uses_threads = False
        used = dict.fromkeys(x for step in self.schedule.steps for x in step.buffers)
        results = [buffer for buffer, _ in self.schedule.results]
        held = [*self.schedule.arguments, *results, *(x for x in used if x.role == "constant")]
        self.slots = {key: slot for slot, key in enumerate(held, FIRST_ARGUMENT)}
        self._functions: dict[str, str] = {}
        self._kernel = self._define_kernel()

    @property
    def constants(self) -> dict[int, Array]:
        """By slot."""
        buffers = ((slot, key) for key, slot in self.slots.items() if isinstance(key, Buffer))
        return {slot: buffer.array for slot, buffer in buffers if buffer.array is not None}

    def text(self, *definitions: str) -> str:
        steps = [text.replace("@step", f"@{name}", 1) for text, name in self._functions.items()]
        triple = f'target triple = "{self.schedule.target.triple}"\n'
        return "\n".join(
            [triple, *steps, self._kernel, *definitions, *sorted(self.declarations), ""]
        )

    def evaluator(self, table: Value) -> Callable[[Size], Index]:
        """A function that gives the value of a size, once the table has the arguments."""

        def symbol(number: int) -> Value:
            return table.entry(self.slots[number])

        return cache(lambda size: sizes.substitute(size, symbol))

    def _define_kernel(self) -> str:
        code = Builder(self.declarations, "ptr")
        (table,) = code.parameters
        evaluate = self.evaluator(table)
        offsets, status = self.arena.offsets(evaluate), code.variable(0)
        defined: dict[Hashable, tuple[str, Frame]] = {}
        calls = []
        for step in self.schedule.steps:
            if (signature := step.signature()) not in defined:
                defined[signature] = self._define_step(step)
            calls.append((step, *defined[signature]))
        operands = code.stack(max([len(frame.operands) for *_, frame in calls], default=1))

        def pointer(buffer: Buffer, origin: Size) -> Value:
            if buffer.role == "temporary":
                start = table.at(ARENA).load("ptr").at(offsets[self.arena.slot_of[buffer]], "i8")
            else:
                start = table.at(self.slots[buffer]).load("ptr")
            return start.at(evaluate(origin), stored_type(buffer.dtype))

        for step, name, frame in calls:
            code.write(f"; {step}")
            for slot, (buffer, origin) in enumerate(step.buffers.items()):
                operands.at(slot).store(pointer(buffer, origin))
            for key, slot in frame.operands.items():
                if not isinstance(key, Buffer):
                    operands.at(slot).store(
                        status.slot if key is None else evaluate(sizes.symbol(key))
                    )
            if not frame.parallel:
                code.call(code.symbol(name), "void", [operands, 0, 1])
                continue
            self.uses_threads = True
            is_large = code.index(evaluate(self._cycles(step))) >= _PARALLEL_CYCLES
            helpers = is_large.select(self.schedule.threads - 1, 0)
            arguments = [code.symbol(name), operands, evaluate(frame.task_count), helpers]
            code.call(table.at(SHARE).load("ptr"), "void", arguments)
        code.leave(status.get())
        # Straight calls gain nothing from optimization, which is slow on so long a block.
        return code.definition("i64 @kernel", "nounwind noinline optnone")

    def _cycles(self, step: Step) -> Size:
        if step.tile:
            return step.body.size // (step.tile.lanes * min(step.tile.rows, 2))
        weight = 400 if step.kind == "sort" else operation_count(step.body)
        return step.body.size * weight // (2 * self.schedule.lanes)

    def _define_step(self, step: Step) -> tuple[str, Frame]:
        cycles = self._cycles(step)
        may_be_large = not isinstance(cycles, int) or cycles >= _PARALLEL_CYCLES
        parallel = self.schedule.threads > 1 and step.kind != "scatter" and may_be_large
        frame = Frame(self.schedule, step, self.declarations, parallel)
        _EMITTERS[step.kind](frame, step)
        frame.code.leave()
        width = f'"min-legal-vector-width"="{self.schedule.target.vector_bytes * 8}"'
        text = frame.code.definition("internal void @step", f"nounwind noinline {width}")
        return self._functions.setdefault(text, f"{step.kind}{len(self._functions)}"), frame
