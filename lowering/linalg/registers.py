"""Keeps the numbers that branches and loops pass on clear of two faults in IREE 3.14's registers.

Both give a wrong result, or a loop that never ends, without any error.
"""

from __future__ import annotations

from collections.abc import Callable

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects.regions import blocks_of, enclosing, terminator
from verglas.lowering.linalg.builder import Emitter
from verglas.transforms.rewriting import Pattern

_EVEN_BITS = 0x5555_5555_5555_5555


def _runs_on_the_host(op: Operation) -> bool:
    return not any(outer.dialect_name() in ("linalg", "tensor") for outer in enclosing(op))


def _divert(value: SSAValue, make: Callable[[], SSAValue]) -> None:
    """What used a value uses what is made of it."""
    uses = list(value.uses)
    new = make() if uses else value
    for use in uses:
        use.operation.operands[use.index] = new


class WidenFlags(Pattern[Operation]):
    """In passing on numbers of two widths, IREE lets one overwrite half of another."""

    matches = (scf.IfOp, scf.ForOp, scf.WhileOp)

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not _runs_on_the_host(op):
            return
        blocks = [block for block in blocks_of(op) if block.last_op]
        for user in (op, *map(terminator, blocks)):
            emitter = Emitter(Builder(InsertPoint.before(user)), op.location, {})
            is_steered = isinstance(user, scf.IfOp | scf.ConditionOp)
            for index, value in enumerate(user.operands):
                if value.type == i1 and index >= is_steered:
                    user.operands[index] = emitter.emit(arith.ExtUIOp(value, i64))
        starts = [(block.args, InsertPoint.at_start(block)) for block in blocks]
        for values, point in [*starts, (op.results, InsertPoint.after(op))]:
            for flag in (value for value in values if value.type == i1):
                self.widen(flag, Emitter(Builder(point), op.location, {}))

    def widen(self, flag: SSAValue, emitter: Emitter) -> None:
        wide = Rewriter.replace_value_with_new_type(flag, i64)
        _divert(wide, lambda: emitter.emit(arith.CmpiOp(wide, emitter.constant(0), "ne")))


class CopyResults(Pattern[Operation]):
    """If the first op after two ways meet is the last to use what one way passed on, IREE gives
    it the joined value instead. So the first op is part of a copy, which IREE cannot fold away."""

    matches = (scf.IfOp, scf.WhileOp)

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if _runs_on_the_host(op):
            emitter = Emitter(Builder(InsertPoint.after(op)), op.location, {})
            for result in (result for result in op.results if result.type == i64):
                self.copy(result, emitter)

    def copy(self, number: SSAValue, emitter: Emitter) -> None:
        def bits(mask: int) -> SSAValue:
            part: SSAValue = emitter.emit(arith.AndIOp(number, emitter.constant(mask)))
            return part

        _divert(number, lambda: emitter.emit(arith.OrIOp(bits(_EVEN_BITS), bits(~_EVEN_BITS))))
