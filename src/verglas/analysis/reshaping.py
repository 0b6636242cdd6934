"""Whether a program changes shapes in place. Most do not, and pay nothing for those that do."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from verglas.analysis.aliasing import Aliasing, compares_identity
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.dialects.types import is_mutable, may_hold_tensors


def reshaping_ops(code: Operation) -> list[AtenOp]:
    return [op for op in ops_in(code) if isinstance(op, AtenOp) and op.call.operator.reshapes]


def program_of(function: func.FuncOp) -> ModuleOp:
    program = function.get_toplevel_object()
    assert isinstance(program, ModuleOp)
    return program


def _comparing_tensors(program: ModuleOp) -> list[Operation]:
    comparing = filter(compares_identity, ops_in(program))
    return [op for op in comparing if any(map(may_hold_tensors, op.operands))]


def hashes_tensors(function: func.FuncOp) -> bool:
    """Whether any code of its program does."""
    return any(isinstance(op, AtenOp) for op in _comparing_tensors(program_of(function)))


def tells_views_apart(function: func.FuncOp) -> bool:
    """Whether it matters to its program if two equal views of the same memory are one tensor."""
    program = program_of(function)
    return bool(reshaping_ops(program) or _comparing_tensors(program))


def reshaped_values(program: ModuleOp) -> set[SSAValue]:
    """The tensors whose shape may change in place."""
    if not reshaping_ops(program):
        return set()
    aliasing = Aliasing(program)
    operands = (value for op in ops_in(program) for value in (*op.operands, *op.results))
    return {value for value in filter(is_mutable, operands) if not aliasing.keeps_shape(value)}


def is_whole_method(function: func.FuncOp) -> bool:
    """Whether no other code of the model is under way while it runs, with variables of its own."""
    program = program_of(function)
    calls = [op for op in ops_in(program) if isinstance(op, func.CallOp)]
    called = {call.callee.root_reference.data for call in calls}
    entries = [callee.function for callee in script.entry_points(program)]
    short = [entry for entry in entries if len(entry.body.block.ops) == 2]
    forwarders = [entry for entry in short if entry.sym_name.data not in called]
    name = function.sym_name.data
    return all(c.parent_op() in forwarders for c in calls if c.callee.root_reference.data == name)
