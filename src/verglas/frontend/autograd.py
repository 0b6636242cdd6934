"""Turns on autograd in a program that can observe it. All others run without, and pay nothing."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.frontend.autograd_flags import FlagReadings, makes_leaf
from verglas.frontend.autograd_state import WATCH, prepare_state
from verglas.frontend.parameter_flags import Flags, insert_after
from verglas.frontend.shared_gradients import guard_derivatives

_DERIVATIVES = {"aten::grad", "aten::backward"}
_NEEDING_STATE = {"prim::grad", "aten::retain_grad"}
_READING_FLAGS = {"prim::requires_grad", "aten::is_leaf"}
_WITH_OTHER_FORMS = {
    *_READING_FLAGS,
    *("aten::is_grad_enabled", "aten::set_grad_enabled", "aten::requires_grad_", "aten::detach_"),
    *("aten::linalg_det", "aten::det", "aten::linalg_inv", "aten::inverse"),
}


def enable_if_observed(program: ModuleOp, names: set[str], flags: Flags) -> None:
    """`names` are those of the operators that the program calls."""
    takes_derivative, needs_autograd = bool(names & _DERIVATIVES), False
    if names & {*_READING_FLAGS, "prim::grad"}:
        may_turn_on = "aten::set_grad_enabled" in names and any(map(_turns_on, ops_in(program)))
        readings = FlagReadings(program, flags, takes_derivative or may_turn_on)
        readings.prepare()
        needs_autograd = readings.needs_autograd
    if takes_derivative:
        enable(program, "enabled")
        prepare_state(program, flags)
        guard_derivatives(program)
    elif needs_autograd or names & _NEEDING_STATE or _reads_what_it_sets(program, names):
        enable(program, "disabled")


def enable_from_outside(program: ModuleOp) -> None:
    """For differentiating a loaded program, which no longer knows the flags of its parameters."""
    if not script.initial_grad_mode(program):
        FlagReadings(program, None, has_histories=True).prepare()
    enable(program, "enabled")


def _reads_what_it_sets(program: ModuleOp, names: set[str]) -> bool:
    """Until something turns them on, grad mode and every flag read as off."""
    reads_flags = names & _READING_FLAGS and names & {"aten::requires_grad_", "aten::tensor"}
    reads_mode = names >= {"aten::is_grad_enabled", "aten::set_grad_enabled"}
    for op in ops_in(program) if reads_flags or reads_mode else ():
        if not isinstance(op, AtenOp):
            continue
        if reads_flags and (op.operator_name == "aten::requires_grad_" or makes_leaf(op)):
            return True
        if reads_mode and _turns_on(op):
            return True
    return False


def _turns_on(op: Operation) -> bool:
    """Whether it may. `no_grad` only puts back what it has kept in a slot."""
    if not isinstance(op, AtenOp) or op.operator_name != "aten::set_grad_enabled":
        return False
    return op.literal("val") is not False and not isinstance(op.operands[0].owner, script.GetAttrOp)


def enable(program: ModuleOp, mode: str) -> None:
    """`mode` is the grad mode in which each call starts."""
    was_enabled = script.AUTOGRAD in program.attributes
    program.attributes[script.AUTOGRAD] = StringAttr(mode)
    for op in () if was_enabled else ops_in(program):
        if not isinstance(op, AtenOp):
            continue
        if op.operator_name in _WITH_OTHER_FORMS and "out" not in op.keywords:
            name = f"autograd::{op.operator_name.partition('::')[2]}"
            new = AtenOp.of(name, op.operands, op.keywords)
            new.location = op.location
            Rewriter.replace_op(op, new)
        elif makes_leaf(op) and (flag := op.operand("requires_grad")):
            insert_after(op, AtenOp.of(WATCH, [op.results[0], flag]))
