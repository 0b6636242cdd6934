"""Puts loops into the forms that IREE compiles."""

from __future__ import annotations

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Region
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.dialects.regions import ops_in, terminator
from verglas.transforms.rewriting import Pattern


class MoveFlagLast(Pattern[scf.WhileOp]):
    """IREE crashes unless each tensor has one position in all of a loop's operands and results."""

    matches = scf.WhileOp

    def rewrite(self, op: scf.WhileOp, rewriter: PatternRewriter) -> None:
        test, end = op.before_region.block, terminator(op.after_region.block)
        if tuple(terminator(test).operands) == test.args and test.args[1:]:
            flag = test.args[0]
            rewriter.replace_all_uses_with(flag, test.insert_arg(flag.type, len(test.args)))
            test.erase_arg(flag)
            for user in (op, end):
                user.operands = [*user.operands[1:], user.operands[0]]


class CountInWhile(Pattern[scf.ForOp]):
    """IREE follows dynamic sizes through an `scf.while`, but neither through an `scf.for` nor
    through the branches and loops within one."""

    matches = scf.ForOp

    def rewrite(self, op: scf.ForOp, rewriter: PatternRewriter) -> None:
        constructs = (inner for inner in ops_in(op) if inner.dialect_name() == "scf")
        passed = (type_ for inner in constructs for type_ in inner.result_types)
        if all(x.has_static_shape() for x in passed if isinstance(x, TensorType)):
            return
        body, end = op.body.block, terminator(op.body.block)
        test = Block(arg_types=body.arg_types)
        goes_on = arith.CmpiOp(test.args[0], op.ub, "slt")
        test.add_ops([goes_on, scf.ConditionOp(goes_on, *test.args)])
        rewriter.insert(following := arith.AddiOp(body.args[0], op.step), InsertPoint.before(end))
        end.operands = [following.result, *end.operands]
        regions = Region(test), op.detach_region(op.body)
        loop = scf.WhileOp([op.lb, *op.iter_args], body.arg_types, *regions)
        loop.location = op.location
        rewriter.replace(op, [loop], loop.results[1:])
