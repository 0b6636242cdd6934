"""Which values of a lowered function a derivative can pass through."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.regions import blocks_of, body_of, captured, terminator
from verglas.operators import dtypes
from verglas.operators.gradients import carriers


class Depends(IntEnum):
    NEVER = 0
    SOMETIMES = 1
    """On some ways through branches and loops."""
    ALWAYS = 2


def _either(first: Depends, second: Depends) -> Depends:
    return first if first == second else Depends.SOMETIMES


def _is_inexact(value: SSAValue) -> bool:
    return isinstance(value.type, lin.TensorType) and not dtypes.is_integral(value.type.data.dtype)


def carrying(op: Operation) -> Sequence[SSAValue]:
    """The values from outside an op from which a derivative may pass to its results."""
    if isinstance(op, lin.PrimitiveOp):
        positions = carriers(op.primitive, len(op.operands), lin.spec_of(op.result).dtype)
        return [*filter(_is_inexact, op.operands[positions.start : positions.stop])]
    if isinstance(op, lin.GradientOp):
        return [*op.outputs, *op.seeds]
    return [*filter(_is_inexact, captured(op))] if any(map(_is_inexact, op.results)) else ()


class Dependence:
    """Whether values depend on any of some sources. It looks only at what it is asked about."""

    def __init__(
        self,
        is_source: Callable[[SSAValue], bool],
        of_argument: Callable[[BlockArgument], Depends] = lambda _: Depends.NEVER,
    ) -> None:
        """`of_argument` answers for the blocks around the values that are asked about."""
        self.is_source, self.of_argument = is_source, of_argument
        self.known: dict[SSAValue, Depends] = {}

    def __call__(self, value: SSAValue) -> Depends:
        pending = [value]
        while pending:
            if (top := pending[-1]) in self.known:
                pending.pop()
            elif not _is_inexact(top):
                self.known[top] = Depends.NEVER
            elif isinstance(top, BlockArgument):
                self.known[top] = Depends.ALWAYS if self.is_source(top) else self.of_argument(top)
            else:
                op = top.owner
                assert isinstance(op, Operation)
                if missing := [x for x in carrying(op) if x not in self.known]:
                    pending += missing
                else:
                    self._note(op)
        return self.known[value]

    def _of(self, values: Sequence[SSAValue]) -> list[Depends]:
        return [self.known.get(value, Depends.NEVER) for value in values]

    def _note(self, op: Operation) -> None:
        if isinstance(op, scf.IfOp):
            found = [*map(_either, *(self._through(block, ()) for block in blocks_of(op)))]
        elif isinstance(op, scf.ForOp | scf.WhileOp):
            found = self._settled(op)
        else:
            most = max(self._of(carrying(op)), default=Depends.NEVER)
            # The derivative of a linear function depends on nothing.
            found = [min(most, Depends.SOMETIMES) if isinstance(op, lin.GradientOp) else most]
            found *= len(op.results)
        for result, depends in zip(op.results, found, strict=True):
            self.known[result] = Depends.ALWAYS if self.is_source(result) else depends

    def _through(self, block: Block, arguments: Sequence[Depends]) -> list[Depends]:
        self.known.update(zip(block.args, arguments, strict=True))
        for op in body_of(block):
            if op.results:
                self._note(op)
        return self._of(terminator(block).operands)

    def _settled(self, op: scf.ForOp | scf.WhileOp) -> list[Depends]:
        blocks = blocks_of(op)
        carried = self._of(op.iter_args if isinstance(op, scf.ForOp) else op.operands)
        while True:
            if isinstance(op, scf.ForOp):
                results, again = carried, self._through(blocks[0], [Depends.NEVER, *carried])
            else:
                results = self._through(blocks[0], carried)[1:]
                again = self._through(blocks[1], results)
            if (joined := [*map(_either, carried, again)]) == carried:
                return results
            carried = joined
