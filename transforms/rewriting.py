"""What the patterns of every pass share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Generic, TypeVar

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.regions import ops_in, terminator

Op = TypeVar("Op", bound=Operation)

FALLBACK = "fallback"
"""An op attribute: why the op is left to the interpreter."""


class Pattern(RewritePattern, Generic[Op]):
    """Rewrites ops of one class. Unlike `op_type_rewrite_pattern`, the driver can index these.

    The rewriter has no default insertion point.
    """

    matches: ClassVar[Any]

    def rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        raise NotImplementedError

    def match_and_rewrite(self, op: Any, rewriter: PatternRewriter) -> None:
        if isinstance(op, self.matches):
            self.rewrite(op, rewriter)


def sweep(region: Region, *patterns: Pattern[Any], backwards: bool = False) -> bool:
    """Offer each op to the patterns once. Definitions precede uses, so one sweep goes far.

    xDSL's own walker would spend more on its worklist than the patterns do on the ops.
    """
    ops, changed = ops_in(region), False
    if not ops:
        return False
    index: dict[type, list[Pattern[Any]]] = {}
    rewriter = PatternRewriter(ops[0])
    for op in reversed(ops) if backwards else ops:
        if (matching := index.get(type(op))) is None:
            matching = index[type(op)] = [p for p in patterns if isinstance(op, p.matches)]
        for pattern in matching if op.parent is not None else ():  # unless it was erased
            pattern.rewrite(op, rewriter)
            if rewriter.has_done_action:
                changed, rewriter.has_done_action = True, False
                break
    return changed


def functions(program: ModuleOp) -> list[func.FuncOp]:
    return [op for op in program.ops if isinstance(op, func.FuncOp) and op.body.blocks]


def insert(rewriter: PatternRewriter, new: Op, like: Operation) -> Op:
    """Insert before `like`, with its location, and in fallback if it was forced there."""
    inherit(new, like)
    return rewriter.insert(new, InsertPoint.before(like))


def inherit(new: Operation, like: Operation) -> None:
    new.location = like.location
    if FALLBACK in like.attributes:
        new.attributes[FALLBACK] = like.attributes[FALLBACK]


def replace(rewriter: PatternRewriter, op: Operation, values: Iterable[SSAValue]) -> None:
    """Types stay exactly as they were, because they choose the overloads of the users."""
    for result, value in zip(op.results, values, strict=True):
        rewriter.replace_all_uses_with(result, cast(rewriter, value, result.type, op))
    rewriter.erase(op)


def cast(rewriter: PatternRewriter, value: SSAValue, type_: Attribute, like: Operation) -> SSAValue:
    if value.type is type_ or value.type == type_:
        return value
    return insert(
        rewriter, script.CastOp.create(operands=[value], result_types=[type_]), like
    ).result


def constant(
    rewriter: PatternRewriter, literal: Any, type_: Attribute, like: Operation
) -> SSAValue:
    op = script.ConstantOp.create(result_types=[type_], properties={"value": LiteralAttr(literal)})
    op.location = like.location
    return rewriter.insert(op, InsertPoint.before(like)).result


def replace_with_literals(
    rewriter: PatternRewriter, op: Operation, literals: Iterable[Any]
) -> None:
    pairs = zip(literals, op.results, strict=True)
    replace(rewriter, op, [constant(rewriter, value, result.type, op) for value, result in pairs])


def replace_with_block(rewriter: PatternRewriter, op: Operation, block: Block) -> None:
    """Put the body of one of an op's blocks in its place, and what that yields for its results."""
    last = terminator(block)
    values = list(last.operands)
    rewriter.erase(last)
    rewriter.inline_block(block, InsertPoint.before(op))
    replace(rewriter, op, values)


def branch(condition: SSAValue, then: Block, otherwise: Block) -> scf.IfOp:
    """The blocks end in `scf.yield`."""
    results = terminator(then).operand_types
    regions = [Region(then), Region(otherwise)]
    return scf.IfOp.create(operands=[condition], result_types=results, regions=regions)


def uncast(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, script.CastOp):
        value = value.owner.input
    return value
