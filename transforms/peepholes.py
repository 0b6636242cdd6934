"""Local simplifications that hold for tensors of every shape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeGuard

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.regions import terminator
from verglas.dialects.script import UNKNOWN, literal_of
from verglas.dialects.script.state import literal_fits
from verglas.dialects.types import type_of
from verglas.operators import types
from verglas.transforms.fold_constants import FoldOperator
from verglas.transforms.rewriting import (
    Pattern,
    replace,
    replace_with_block,
    replace_with_literals,
    sweep,
    uncast,
)
from verglas.transforms.traced_ints import UnwrapTracedInt


class TakeConstantBranch(Pattern[scf.IfOp]):
    matches = scf.IfOp

    def rewrite(self, op: scf.IfOp, rewriter: PatternRewriter) -> None:
        if (condition := literal_of(op.cond)) is UNKNOWN:
            return
        taken = op.true_region if condition else op.false_region
        if taken.blocks:
            replace_with_block(rewriter, op, taken.block)
        else:
            rewriter.erase(op)


class ForwardBranchResults(Pattern[scf.YieldOp]):
    """A result that is the same on both paths, or is the condition, needs no branch.

    It matches the last yield, by when both blocks are simplified.
    """

    matches = scf.YieldOp

    def rewrite(self, op: scf.YieldOp, rewriter: PatternRewriter) -> None:
        branch = op.parent_op()
        if not isinstance(branch, scf.IfOp) or op.parent_region() is not branch.false_region:
            return
        first = terminator(branch.true_region.block).operands
        for result, then, otherwise in zip(branch.results, first, op.operands, strict=True):
            if then is otherwise:
                rewriter.replace_all_uses_with(result, then)
            elif literal_of(then) is True and literal_of(otherwise) is False:
                if result.type == branch.cond.type:
                    rewriter.replace_all_uses_with(result, branch.cond)


class DropContiguityTest(Pattern[scf.IfOp]):
    """`if not x.is_contiguous(): x = x.contiguous()` needs no look at the strides."""

    matches = scf.IfOp

    def rewrite(self, op: scf.IfOp, rewriter: PatternRewriter) -> None:
        test, ways = op.prev_op, [op.true_region, op.false_region]
        if len(op.results) != 1 or test is not op.cond.owner:
            return
        if _is_unary(test, "aten::__not__") and test.prev_op is test.operands[0].owner:
            test, ways = test.prev_op, ways[::-1]
        if not _is_unary(test, "aten::is_contiguous"):
            return
        keeping, copying = ([*way.block.ops] for way in ways)
        if (len(keeping), len(copying)) != (1, 2) or not _is_unary(copying[0], "aten::contiguous"):
            return
        (x,), (copy, end) = test.operands, copying
        if keeping[0].operands[0] is copy.operands[0] is x and end.operands[0] is copy.results[0]:
            replace_with_block(rewriter, op, ways[1].block)


def _is_unary(op: Operation | None, name: str) -> TypeGuard[AtenOp]:
    return isinstance(op, AtenOp) and op.operator_name == name and len(op.operands) == 1


class DropEmptyLoop(Pattern[scf.ForOp]):
    matches = scf.ForOp

    def rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        first, end = literal_of(op.lb), literal_of(op.ub)
        if first is not UNKNOWN and end is not UNKNOWN and end <= first:
            replace(rewriter, op, list(op.iter_args))


class FoldCast(Pattern[script.CastOp]):
    matches = script.CastOp

    def rewrite(self, op: script.CastOp, rewriter: PatternRewriter) -> None:
        source = uncast(op.input)
        if source.type == op.result.type:
            replace(rewriter, op, [source])
        elif (literal := literal_of(source)) is not UNKNOWN:
            # A narrowing cast of the wrong value is in code that never runs.
            if literal_fits(op, literal, type_of(op.result)):
                replace_with_literals(rewriter, op, [literal])


class FoldTuple(Pattern[script.TupleOp]):
    matches = script.TupleOp

    def rewrite(self, op: script.TupleOp, rewriter: PatternRewriter) -> None:
        if (literals := _literals(op.items)) is not None:
            replace_with_literals(rewriter, op, [tuple(literals)])


class FoldReadOnlyList(Pattern[script.ListOp]):
    """A list of constants that operators only read, as sizes and strides are, is a constant."""

    matches = script.ListOp

    def rewrite(self, op: script.ListOp, rewriter: PatternRewriter) -> None:
        literals = _literals(op.items)
        if literals is not None and all(map(only_reads, op.result.uses)):
            replace_with_literals(rewriter, op, [literals])


class FoldUnpack(Pattern[script.UnpackOp]):
    matches = script.UnpackOp

    def rewrite(self, op: script.UnpackOp, rewriter: PatternRewriter) -> None:
        source, literal = uncast(op.container).owner, literal_of(op.container)
        if isinstance(source, script.TupleOp) and len(source.items) == len(op.items):
            replace(rewriter, op, list(source.items))
        elif isinstance(literal, tuple | list) and len(literal) == len(op.items):
            replace_with_literals(rewriter, op, literal)


class FoldIsInstance(Pattern[script.IsInstanceOp]):
    matches = script.IsInstanceOp

    def rewrite(self, op: script.IsInstanceOp, rewriter: PatternRewriter) -> None:
        known = _narrowest_type(op.input)
        if known.kind in ("union", "any", "number", "interface", "never", "tuple"):
            return
        replace_with_literals(rewriter, op, [script.is_subtype(op, known, op.type)])


class FoldSame(Pattern[script.SameOp]):
    matches = script.SameOp

    def rewrite(self, op: script.SameOp, rewriter: PatternRewriter) -> None:
        left, right = literal_of(uncast(op.left)), literal_of(uncast(op.right))
        if isinstance(left, Ref) and isinstance(right, Ref):
            replace_with_literals(rewriter, op, [left == right])
        elif uncast(op.left) is uncast(op.right):
            replace_with_literals(rewriter, op, [True])


class ForwardLocalSlot(Pattern[script.GetAttrOp]):
    """An object that is only set and read, such as the manager of a `with`, needs no slots."""

    matches = script.GetAttrOp

    def rewrite(self, op: script.GetAttrOp, rewriter: PatternRewriter) -> None:
        made = op.receiver.owner
        if not isinstance(made, script.NewOp) or (block := made.parent) is None:
            return
        for use in op.receiver.uses:
            user = use.operation
            if use.index or not isinstance(user, script.GetAttrOp | script.SetAttrOp):
                return
            if (
                isinstance(user, script.SetAttrOp)
                and user.key == op.key
                and user.parent is not block
            ):
                return
        earlier = block.find_ancestor_op_in_block(op)
        while earlier is not None and earlier is not made:
            if isinstance(earlier, script.SetAttrOp):
                if (earlier.receiver, earlier.key) == (op.receiver, op.key):
                    return replace(rewriter, op, [earlier.value])
            earlier = earlier.prev_op


class FoldNoneTest(Pattern[AtenOp]):
    matches = AtenOp

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name in ("aten::__is__", "aten::__isnot__"):
            value, other = op.operands
            never_none = not types.is_subtype(types.NONE, _narrowest_type(value))
            if literal_of(other) is None and (never_none or isinstance(literal_of(value), Ref)):
                replace_with_literals(rewriter, op, [op.operator_name == "aten::__isnot__"])


_DROPOUTS = {f"aten::{kind}dropout" for kind in ("", "alpha_", "feature_", "feature_alpha_")}


class DropIdleDropout(Pattern[AtenOp]):
    """Outside training, dropout gives its very input."""

    matches = AtenOp

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name.removesuffix("_") in _DROPOUTS and op.call.sources[0] == 0:
            chance = op.literal("p")
            if op.literal("train") is False and isinstance(chance, float) and 0 <= chance <= 1:
                replace(rewriter, op, [op.operands[0]])


def only_reads(use: Use) -> bool:
    """Whether a use of a container neither writes it nor makes another name for it."""
    op = use.operation
    if not isinstance(op, AtenOp):
        return isinstance(op, script.UnpackOp)
    call = op.call
    pairs = zip(call.operator.schema.parameters, call.sources, strict=False)
    aliases = [alias for p, source in pairs if source == use.index for alias in p.aliases]
    results = [alias for result in call.operator.schema.results for alias in result.aliases]
    stored = {alias.label for alias in results} if not call.written else None
    return not any(a.depth == 0 and (stored is None or a.label in stored) for a in aliases)


def _literals(values: Any) -> list[Any] | None:
    literals = [literal_of(value) for value in values]
    return None if any(literal is UNKNOWN for literal in literals) else literals


def _narrowest_type(value: SSAValue) -> types.Type:
    if literal_of(value) is None:
        return types.NONE
    source = uncast(value)
    return type_of(source if types.is_subtype(type_of(source), type_of(value)) else value)


PEEPHOLES: list[Pattern[Any]] = [
    TakeConstantBranch(),
    ForwardBranchResults(),
    DropContiguityTest(),
    DropEmptyLoop(),
    FoldCast(),
    FoldTuple(),
    FoldReadOnlyList(),
    FoldUnpack(),
    FoldIsInstance(),
    FoldSame(),
    ForwardLocalSlot(),
    FoldNoneTest(),
    DropIdleDropout(),
    UnwrapTracedInt(),
]


@dataclass(frozen=True)
class Peepholes(ModulePass):
    """Propagates scalar constants and applies local rules. None of them uses a size or a rank.

    The rules take constant branches, drop loops that never run and dropout outside training, and
    fold casts, tuples, read-only lists and tests of type or identity, and forward the slots
    of local objects. A `contiguous` loses the test for whether it is needed.
    A size that tracing turned into a 0-d tensor and back becomes an int again.
    """

    name = "script-peepholes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(op.body, *PEEPHOLES, FoldOperator())
