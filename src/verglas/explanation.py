"""Says what a module kept as state, what runs where, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from verglas.analysis.call_graph import direct_callee
from verglas.dialects import script
from verglas.dialects.aten import display_name
from verglas.dialects.locations import place
from verglas.dialects.regions import blocks_of, body_of
from verglas.runtime.program import Program
from verglas.transforms.placement import COPIED
from verglas.transforms.rewriting import FALLBACK


@dataclass(frozen=True)
class Segment:
    name: str
    method: str
    backend: str
    ops: list[str]
    compilations: int
    interpreted: int = 0
    """How many calls fitted no compiled version, and ran in the interpreter without raising."""
    reason: str = ""
    narrowed: tuple[str, ...] = ()
    """The products that `precision="int8"` has changed, in the version that has the most."""


@dataclass(frozen=True)
class Fallback:
    op: str
    method: str
    reason: str
    place: str


@dataclass(frozen=True)
class Explanation:
    state: dict[str, str]
    """Each slot that freezing kept because it can change, and the write that can change it."""
    steps: list[Segment | Fallback]
    """In program order."""
    edges: list[tuple[int, int]]
    """Which step gives a value to which."""
    precision: str = "full"

    @property
    def segments(self) -> list[Segment]:
        return [step for step in self.steps if isinstance(step, Segment)]

    @property
    def fallbacks(self) -> list[Fallback]:
        return [step for step in self.steps if isinstance(step, Fallback)]

    @property
    def compilations(self) -> int:
        return sum(segment.compilations for segment in self.segments)

    @staticmethod
    def of(program: Program) -> Explanation:
        state = {
            f"{owner.symbol}.{slot.key}" if not owner.root else slot.key: (
                slot.reason.data if slot.reason else "preserved"
            )
            for owner in program.ir.ops
            if isinstance(owner, script.ObjectOp)
            for slot in owner.slots()
            if slot.reason or slot.mark == "preserved"
        }
        steps: dict[Operation, Segment | Fallback] = {}
        for entry in script.entry_points(program.ir):
            steps.update(_steps(entry.function, entry.name, program, {entry.function}))
        numbers = {op: i for i, op in enumerate(steps)}
        edges = {
            (numbers[value.owner], numbers[op]): None
            for op in steps
            for value in op.operands
            if isinstance(value.owner, Operation) and value.owner in numbers
        }
        precision = "int8" if script.INT8 in program.ir.attributes else "full"
        return Explanation(state, list(steps.values()), list(edges), precision)

    def __str__(self) -> str:
        lines = [f"state {name}: {reason}" for name, reason in self.state.items()]
        method = None
        for step in self.steps:
            if step.method != method:
                method = step.method
                lines.append(f"{method}:")
            lines.append(f"  {_describe(step)}")
            if isinstance(step, Segment):
                counts = Counter(step.narrowed).items()
                lines += [f"    int8: {line}{f' ({n} times)' * (n > 1)}" for line, n in counts]
        if self.precision == "int8":
            count = sum(len(segment.narrowed) for segment in self.segments)
            lines.append(f"precision int8: {count} products narrowed so far")
        totals = f"{len(self.segments)} segments, {len(self.fallbacks)} ops in fallback"
        return "\n".join([*lines, f"{totals}, {self.compilations} compilations"])

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def to_dot(self) -> str:
        """A Graphviz drawing: segments are blue, and fallback ops orange."""
        lines = ["digraph partition {", "  node [shape=box, style=filled];"]
        for number, step in enumerate(self.steps):
            label = f"{step.method}: {_describe(step)}".replace("\\", "\\\\").replace('"', '\\"')
            colour = "lightblue" if isinstance(step, Segment) else "orange"
            lines.append(f'  n{number} [label="{" ".join(label.split())}", fillcolor={colour}];')
        lines += [f"  n{source} -> n{target};" for source, target in self.edges]
        return "\n".join([*lines, "}"])


def _describe(step: Segment | Fallback) -> str:
    if isinstance(step, Fallback):
        return f"fallback {step.op} ({step.reason}) at {step.place}"
    compiled = f"compiled {step.compilations} times"
    if step.interpreted:
        compiled += f", interpreted {step.interpreted} times ({step.reason or 'no version fitted'})"
    return f"{step.backend} {step.name}: {len(step.ops)} ops, {compiled}"


def _steps(
    holder: Operation, method: str, program: Program, seen: set[func.FuncOp]
) -> Iterator[tuple[Operation, Segment | Fallback]]:
    for op in (op for block in blocks_of(holder) for op in body_of(block)):
        callee = direct_callee(op)
        if callee and isinstance(backend := callee.attributes.get(script.BACKEND), StringAttr):
            inside = (x for x in callee.body.walk() if not x.has_trait(IsTerminator))
            names = [display_name(x) for x in inside if not isinstance(x, COPIED)]
            made = program.code.segments.get(callee)
            versions = made.compiled if made else ()
            count = len(versions)
            if count or not (made and made.partitioned):
                calls, why = (made.interpreted, made.reason) if made else (0, "")
                narrowed = max((x.narrowed for x in versions), key=len, default=())
                name = callee.sym_name.data
                yield op, Segment(name, method, backend.data, names, count, calls, why, narrowed)
            if made and made.partitioned:
                yield from _steps(made.partitioned, method, program, seen)
            continue
        if isinstance(reason := op.attributes.get(FALLBACK), StringAttr):
            yield op, Fallback(display_name(op), method, reason.data, place(op))
        yield from _steps(op, method, program, seen)
        if callee and callee not in seen:
            seen.add(callee)
            yield from _steps(callee, method, program, seen)
