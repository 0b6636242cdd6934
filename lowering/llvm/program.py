"""A schedule as an LLVM module: a function for each distinct step, and one that runs them all."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects import func

from verglas.lowering.llvm.arena import Arena
from verglas.lowering.llvm.frame import Frame
from verglas.lowering.llvm.functions import schedule_function
from verglas.lowering.llvm.instructions import Failure
from verglas.lowering.llvm.loops import operation_count
from verglas.lowering.llvm.maps import emit_map, emit_scatter
from verglas.lowering.llvm.reductions import emit_reduction
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.lowering.llvm.sequence import PARALLEL_CYCLES, Callee, Sequencer, Table
from verglas.lowering.llvm.sorting import emit_sort
from verglas.lowering.llvm.streaming import emit_stream
from verglas.lowering.llvm.target import Target
from verglas.lowering.llvm.tiles import emit_contraction
from verglas.lowering.llvm.winograd_products import emit_products
from verglas.lowering.llvm.winograd_repair import emit_repair
from verglas.operators.dtypes import Array
from verglas.operators.sizes import Size
from verglas.transforms.lin_expand import expanded

_STEP_HEAD = "internal void @step"
"""Of a step that has no name yet."""

_EMITTERS: dict[str, Callable[[Frame, Step], None]] = {
    "map": emit_map,
    "scatter": emit_scatter,
    "reduce": emit_reduction,
    "scan": emit_reduction,
    "contract": emit_contraction,
    "stream": emit_stream,
    "sort": emit_sort,
    "winograd": emit_products,
    "repair": emit_repair,
}


@dataclass
class Unit:
    """The functions of an LLVM module. Kernels that are in one share their equal steps."""

    declarations: set[str] = field(default_factory=set)
    steps: dict[str, str] = field(default_factory=dict)
    """The name of each, by its text."""
    definitions: list[str] = field(default_factory=list)

    def text(self, triple: str, *others: str) -> str:
        steps = (self.defined(text, "internal") for text in self.steps)
        return self.module(triple, *steps, *dict.fromkeys(self.definitions), *others)

    def defined(self, step: str, linkage: str) -> str:
        return step.replace(_STEP_HEAD, f"{linkage} void @{self.steps[step]}", 1)

    def declared(self, step: str) -> str:
        """For a step that another module defines."""
        return f"declare void @{self.steps[step]}{step[step.index('(') : step.index(')') + 1]}"

    def module(self, triple: str, *definitions: str) -> str:
        """Of these functions alone."""
        head = f'target triple = "{triple}"\n'
        return "\n".join([head, *definitions, *sorted(self.declarations), ""])


class Program:
    """Defines `i64 @kernel(ptr table, ptr arena, ptr constants)`, which gives a status.

    That is 0, `NO_ROOM` with the bytes that the arena should have in its `NEEDED`, or from
    `FIRST_FAILURE` on the position of one of `failures`. Unless it is 0, no argument has changed.
    The text holds no address and no weights, so it can be the key of a cache.
    """

    def __init__(
        self,
        function: func.FuncOp,
        target: Target,
        threads: int = 1,
        unit: Unit | None = None,
        head: str = "i64 @kernel",
    ) -> None:
        self.schedule: Schedule = schedule_function(expanded(function), target, threads)
        self.arena, self.table = self.place_buffers(), Table.of(self.schedule)
        self.unit = unit or Unit()
        self.declarations = self.unit.declarations
        self._callees: dict[Hashable, Callee] = {}
        sequencer = Sequencer(
            self.schedule, self.arena, self.table, self.declarations, self._callee
        )
        self.unit.definitions += sequencer.definitions(head)
        self.failures: Sequence[Failure] = list(sequencer.failures)
        self.constants: Sequence[Array] = [
            x.array for x in sequencer.constants if x.array is not None
        ]
        """What the third argument of the kernel lists the addresses of."""
        self.uses_threads = any(callee.frame.parallel for callee in self._callees.values())

    def place_buffers(self) -> Arena:
        return Arena(self.schedule)

    def text(self, *definitions: str) -> str:
        return self.unit.text(self.schedule.target.triple, *definitions)

    def _cycles(self, step: Step) -> Size:
        if step.tile:
            return step.body.size // (step.tile.lanes * min(step.tile.rows, 2))
        weight = 400 if step.kind == "sort" else operation_count(step.body)
        return step.body.size * weight // (2 * self.schedule.lanes)

    def _callee(self, step: Step) -> Callee:
        if (signature := step.signature()) not in self._callees:
            cycles = self._cycles(step)
            may_be_large = not isinstance(cycles, int) or cycles >= PARALLEL_CYCLES
            parallel = self.schedule.threads > 1 and step.kind != "scatter" and may_be_large
            frame = Frame(self.schedule, step, self.declarations, parallel)
            _EMITTERS[step.kind](frame, step)
            frame.code.leave()
            width = f'"min-legal-vector-width"="{self.schedule.target.vector_bytes * 8}"'
            text = frame.code.definition(_STEP_HEAD, f"nounwind noinline {width}")
            name = self.unit.steps.setdefault(text, f"{step.kind}{len(self.unit.steps)}")
            self._callees[signature] = Callee(name, frame, cycles)
        return self._callees[signature]
