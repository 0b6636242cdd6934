"""Removes what nothing uses and nothing can observe."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region, SSAValues
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import blocks_of, terminator
from verglas.transforms.rewriting import Pattern, replace_with_block, sweep

_HARMLESS = (
    script.ConstantOp,
    script.UndefinedOp,
    script.GetAttrOp,
    script.CastOp,
    script.ListOp,
    script.DictOp,
    script.TupleOp,
    script.UnpackOp,
    script.IsInstanceOp,
    script.SameOp,
    script.NewOp,
    lin.ConstantOp,
    lin.PrimitiveOp,
    lin.SizeOp,
)


class EraseUnused(Pattern[Operation]):
    """As in TorchScript, an unused operator goes even though it might have raised."""

    matches = (AtenOp, *_HARMLESS)

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        for result in op.results:
            if result.first_use is not None:
                return
        if not (isinstance(op, AtenOp) and (op.has_effect or op.written)):
            rewriter.erase(op)


class EraseUnreadObject(Pattern[script.SetAttrOp]):
    """An object that is made, set and never looked at, as `torch.no_grad()` leaves behind."""

    matches = script.SetAttrOp

    def rewrite(self, op: script.SetAttrOp, rewriter: PatternRewriter) -> None:
        if isinstance(op.receiver.owner, script.NewOp) and all(
            isinstance(use.operation, script.SetAttrOp) and use.index == 0
            for use in op.receiver.uses
        ):
            rewriter.erase(op)


class DropUnusedBranchResults(Pattern[scf.YieldOp]):
    """It matches the last yield, which a backward sweep meets before the rest of the branch."""

    matches = scf.YieldOp

    def rewrite(self, op: scf.YieldOp, rewriter: PatternRewriter) -> None:
        branch = op.parent_op()
        if isinstance(branch, scf.IfOp) and not all(result.uses for result in branch.results):
            kept = [result for result in branch.results if result.uses]
            for block in blocks_of(branch):
                last = terminator(block)
                last.operands = [last.operands[result.index] for result in kept]
            # In place: a new op would take the branch's ops off the driver's worklist.
            for index, result in enumerate(kept):
                result.index = index
            branch.results = SSAValues(kept)
            rewriter.notify_op_modified(branch)


class EraseEmptyRegions(Pattern[Operation]):
    matches = (scf.IfOp, scf.ForOp)

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        is_empty = all(block.first_op is block.last_op for block in blocks_of(op))
        if is_empty and not any(result.uses for result in op.results):
            rewriter.erase(op)


class UnwrapIdleHandler(Pattern[script.TryOp]):
    matches = script.TryOp

    def rewrite(self, op: script.TryOp, rewriter: PatternRewriter) -> None:
        if len(op.handler.ops) == 1:
            replace_with_block(rewriter, op, op.body.block)


def remove_dead_code(region: Region) -> bool:
    return sweep(
        region,
        EraseUnused(),
        EraseUnreadObject(),
        DropUnusedBranchResults(),
        EraseEmptyRegions(),
        UnwrapIdleHandler(),
        backwards=True,
    )


@dataclass(frozen=True)
class DeadCode(ModulePass):
    """Removes unused ops that write nothing, and unused results of branches."""

    name = "script-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        remove_dead_code(op.body)
