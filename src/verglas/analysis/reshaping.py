"""Whether a program changes shapes in place. Most do not, and pay nothing for those that do."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from verglas.analysis.aliasing import Aliasing
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.dialects.types import is_mutable
from verglas.operators.overload import Operator


def reshaping_operators(code: Operation) -> list[Operator]:
    operators = (op.call.operator for op in ops_in(code) if isinstance(op, AtenOp))
    return [operator for operator in operators if operator.reshapes]


def reshaped_values(program: ModuleOp) -> set[SSAValue]:
    """The tensors whose shape may change in place."""
    if not reshaping_operators(program):
        return set()
    aliasing = Aliasing(program)
    operands = (value for op in ops_in(program) for value in (*op.operands, *op.results))
    return {value for value in filter(is_mutable, operands) if not aliasing.keeps_shape(value)}


def is_whole_method(function: func.FuncOp) -> bool:
    """Whether no other code of the model is under way while it runs, with variables of its own."""
    program = function.get_toplevel_object()
    assert isinstance(program, ModuleOp)
    calls = [op for op in ops_in(program) if isinstance(op, func.CallOp)]
    called = {call.callee.root_reference.data for call in calls}
    entries = [callee.function for callee in script.entry_points(program)]
    short = [entry for entry in entries if len(entry.body.block.ops) == 2]
    forwarders = [entry for entry in short if entry.sym_name.data not in called]
    name = function.sym_name.data
    return all(c.parent_op() in forwarders for c in calls if c.callee.root_reference.data == name)
