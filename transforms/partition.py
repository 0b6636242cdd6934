"""Splits frozen functions into segments for a backend, and leaves the rest to the interpreter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.analysis.aliasing import Aliasing
from verglas.analysis.dependencies import Dependencies
from verglas.dialects import lin, script
from verglas.dialects.aten import display_name
from verglas.dialects.locations import place
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.dialects.types import type_of
from verglas.errors import UnsupportedError, UsageError
from verglas.transforms.autograd_span import Spans
from verglas.transforms.backends import find_backend
from verglas.transforms.placement import INSIDE, ON_TAPE, Placement, Rules
from verglas.transforms.rewriting import FALLBACK, Pattern, replace_with_block, sweep
from verglas.transforms.unroll_named import unroll_named


@dataclass
class FormSegments(Pattern[func.FuncOp]):
    matches = func.FuncOp
    functions: set[func.FuncOp]
    backend: str
    rules: Rules

    def rewrite(self, op: func.FuncOp, rewriter: PatternRewriter) -> None:
        # All is decided before anything moves, as the analysis does not know a segment's results.
        placements = [Placement(op.body.block, self.rules)] if op in self.functions else []
        for placement in placements:
            blocks = (block for inner in placement.reasons for block in blocks_of(inner))
            placements += [Placement(block, self.rules) for block in blocks]
        for placement in placements:
            stages = placement.stages()
            for stage in (stage for stage in stages if stage % 2):
                stages[stage] = _with_recomputed(placement, stage, stages[stage])
            for stage, ops in stages.items():
                self.append(placement.block, stage, ops, rewriter)
            for inner, reason in placement.reasons.items():
                inner.attributes[FALLBACK] = StringAttr(reason)

    def append(
        self, block: Block, stage: int, ops: list[Operation], rewriter: PatternRewriter
    ) -> None:
        """Move a stage to the end of its block."""
        if stage % 2 == 0:
            block.insert_ops_before([*map(block.detach_op, ops)], terminator(block))
            return
        body = Block([*map(block.detach_op, ops)])
        inside = {inner for op in body.ops for inner in ops_in(op)}
        results = [
            result
            for op in ops
            for result in op.results
            if any(use.operation not in inside for use in result.uses)
        ]
        types = [type_of(result) for result in results]
        segment = script.SegmentOp.of(self.backend, (), types, [Region(body)])
        segment.location = ops[0].location
        for result, outer in zip(results, segment.results, strict=True):
            result.replace_uses_with_if(outer, lambda use: use.operation not in inside)
        body.add_op(script.YieldOp.create(operands=results))
        rewriter.insert(segment, InsertPoint.before(terminator(block)))


class DissolveSegment(Pattern[script.SegmentOp]):
    matches = script.SegmentOp

    def rewrite(self, op: script.SegmentOp, rewriter: PatternRewriter) -> None:
        replace_with_block(rewriter, op, op.body.block)


def _with_recomputed(placement: Placement, stage: int, ops: list[Operation]) -> list[Operation]:
    """A segment's ops, with copies of those whose results cannot be passed in from earlier ones."""
    copies: dict[SSAValue, SSAValue] = {}
    found: list[Operation] = []

    def add(op: Operation) -> None:
        for value in placement.binding(op):
            source = value.owner
            if isinstance(source, Operation) and placement.stage[source] != stage:
                if value not in copies:
                    copy = source.clone()
                    placement.block.insert_op_after(copy, source)
                    add(copy)
                    copies.update(zip(source.results, copy.results, strict=True))
                value.replace_uses_with_if(copies[value], lambda use: op.is_ancestor(use.operation))
        found.append(op)

    for op in ops:
        add(op)
    return found


def partition(
    program: ModuleOp, functions: Iterable[func.FuncOp] | None, backend: str, least: int | None
) -> None:
    """By default, every function that an entry point reaches and that is not a segment already."""
    if least is not None and least < 0:
        raise UsageError(f"min_block_size cannot be {least}")
    aliasing = Aliasing(program)
    # Functions are named when calls have shown that a segment must be split.
    rules = Rules(
        find_backend(backend), Dependencies(aliasing), Spans(program), least, functions is not None
    )
    if functions is None:
        functions = (f for f in aliasing.functions if script.BACKEND not in f.attributes)
    chosen = {f for f in functions if not lin.is_lowered(f)}
    sweep(program.body, FormSegments(chosen, backend, rules))


def require_no_fallback(program: ModuleOp) -> None:
    lines = [
        f"  {display_name(op)} ({reason.data}) at {place(op)}"
        for op in ops_in(program)
        if isinstance(reason := op.attributes.get(FALLBACK), StringAttr)
        and reason.data not in (INSIDE, ON_TAPE)
    ]
    if lines:
        listed = "\n".join(dict.fromkeys(lines))
        raise UnsupportedError(f"the model cannot be fully compiled:\n{listed}")
    program.attributes[script.FULLY_COMPILED] = UnitAttr()


@dataclass(frozen=True)
class Partition(ModulePass):
    """Groups the ops that `backend` takes into few, large segments, and marks the others with why.

    A segment of fewer than `min_block_size` ops is dropped; by default its estimated cost decides.
    With `require_full_compilation`, any fallback is an error.
    """

    name = "script-partition"
    backend: str = "native"
    min_block_size: int | None = None
    require_full_compilation: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        op.attributes.pop(script.FULLY_COMPILED, None)
        sweep(op.body, DissolveSegment())  # those of an earlier run, if they were not outlined
        least = self.min_block_size
        if least is None and self.require_full_compilation:
            least = 0
        partition(op, None, self.backend, least)
        if self.require_full_compilation:
            require_no_fallback(op)
