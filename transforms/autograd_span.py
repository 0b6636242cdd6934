"""Where a program that uses autograd must not be split.

A history cannot pass between the interpreter's tape and compiled code. So all from a method's first
autograd op to its last is one segment, or else is interpreted.
"""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.ir import Block, Operation

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import body_of, enclosing, ops_in, terminator


def _may_use_autograd(op: Operation) -> bool:
    if isinstance(op, func.CallOp):
        callee = script.symbol(op, op.callee.root_reference.data, func.FuncOp)
        return script.BACKEND not in callee.attributes
    return (
        op.call.operator.autograd if isinstance(op, AtenOp) else isinstance(op, script.MemberCallOp)
    )


def _span_of(function: func.FuncOp) -> list[Operation]:
    ops = body_of(function.body.block)
    using = [i for i, op in enumerate(ops) if any(map(_may_use_autograd, ops_in(op)))]
    return ops[using[0] : using[-1] + 1] if using else []


class Spans:
    def __init__(self, program: Operation) -> None:
        self.is_needed = script.AUTOGRAD in program.attributes
        ops = ops_in(program) if self.is_needed else ()
        self._called = {op.callee.root_reference.data for op in ops if isinstance(op, func.CallOp)}
        self._spans: dict[func.FuncOp, list[Operation]] = {}

    def in_block(self, block: Block) -> list[Operation]:
        """The ops of a function's own block that stay together."""
        if not (self.is_needed and isinstance(function := block.parent_op(), func.FuncOp)):
            return []
        if function not in self._spans:
            self._spans[function] = _span_of(function)
        return self._spans[function]

    def is_on_tape(self, block: Block, is_segment: bool) -> bool:
        """Whether an interpreted block may run within a span, its own function's or a caller's."""
        if not self.is_needed:
            return False
        around = [terminator(block), *enclosing(terminator(block))]
        function = next(op for op in around if isinstance(op, func.FuncOp))
        is_public = function in script.public_functions(script.program_of(function))
        if not is_segment and (not is_public or function.sym_name.data in self._called):
            return True
        return not set(around).isdisjoint(self.in_block(function.body.block))
