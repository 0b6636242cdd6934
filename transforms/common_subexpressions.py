"""Pools constants, and merges ops that provably give the same value."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.aliasing import Aliasing
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.types import is_mutable, type_of
from verglas.transforms.rewriting import FALLBACK, Pattern, functions, replace, sweep
from verglas.transforms.unroll_named import unroll_named


@dataclass
class PoolConstants(Pattern[script.ConstantOp]):
    """Keeps one of each constant, in the function's own block before its first user."""

    matches = script.ConstantOp
    top: Block
    pool: dict[Hashable, SSAValue] = field(default_factory=dict)

    def rewrite(self, op: script.ConstantOp, rewriter: PatternRewriter) -> None:
        first = self.pool.setdefault((op.value.key, type_of(op.result)), op.result)
        if first is not op.result:
            replace(rewriter, op, [first])
        elif op.parent is not self.top and (outermost := self.top.find_ancestor_op_in_block(op)):
            op.detach()  # type: ignore[no-untyped-call]
            self.top.insert_op_before(op, outermost)
            rewriter.notify_op_modified(op)


@dataclass
class MergeEqual(Pattern[Operation]):
    """Without `aliasing`, any tensor or container may be written, so ops on them stay apart."""

    matches = (AtenOp, script.CastOp, script.TupleOp, script.SameOp, script.UndefinedOp)
    aliasing: Aliasing | None
    seen: dict[Hashable, Operation] = field(default_factory=dict)

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        keywords = op.keywords if isinstance(op, AtenOp) else ()
        key = (
            op.name,
            keywords,
            FALLBACK in op.attributes,
            *op.operands,
            *map(type_of, op.results),
        )
        earlier = self.seen.get(key)
        if earlier is None or not _dominates(earlier, op):
            self.seen[key] = op
        elif not isinstance(op, AtenOp) or self.can_merge(earlier, op):
            replace(rewriter, op, earlier.results)

    def can_merge(self, earlier: Operation, op: AtenOp) -> bool:
        if op.has_effect or op.written:
            return False
        read = [] if self.aliasing and self.aliasing.reads_nothing(op) else op.operands
        read = [value for value in read if is_mutable(value)]
        made = [value for value in (*earlier.results, *op.results) if is_mutable(value)]
        if self.aliasing is None:
            return not read and not made
        unchanged = all(map(self.aliasing.is_never_written, read))
        return unchanged and all(map(self.aliasing.is_value_like, made))


def _dominates(earlier: Operation, op: Operation) -> bool:
    return earlier.parent is not None and earlier.parent.is_ancestor(op)


def merge_common(function: func.FuncOp, aliasing: Aliasing | None = None) -> None:
    if script.initial_grad_mode(function) is not None:
        aliasing = None  # equal tensors may differ in their histories
    sweep(function.body, PoolConstants(function.body.block), MergeEqual(aliasing))


@dataclass(frozen=True)
class CommonSubexpressions(ModulePass):
    """Pools constants, and merges equal ops whose operands and results nothing writes."""

    name = "script-cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        aliasing = Aliasing(op)
        analysed = set(aliasing.functions)
        for function in functions(op):
            merge_common(function, aliasing if function in analysed else None)
