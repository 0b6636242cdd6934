"""Replaces reads of state that nothing can change with constants, instance by instance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.aliasing import Aliasing
from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, Lacking, Ref, View, is_table, map_leaves, symbols_in
from verglas.dialects.script.objects import class_of
from verglas.dialects.types import type_of
from verglas.transforms.rewriting import Pattern, constant, replace_with_literals, sweep
from verglas.transforms.unroll_named import unroll_named


class ConstantState:
    """Which literals of the state can be spelled out in code."""

    def __init__(self, aliasing: Aliasing) -> None:
        self.aliasing = aliasing
        self.program = aliasing.program
        self.slot_obstacle = cache(self._slot_obstacle)

    def obstacle(self, literal: Any) -> str | None:
        """Why the storages and containers in a literal must stay state, if they must."""

        def inside(symbol: str) -> Any:
            found = script.find_symbol(self.program, symbol)
            return symbols_in(found.value.data) if isinstance(found, script.ContainerOp) else ()

        for symbol in reachable(symbols_in(literal), inside):
            found = script.find_symbol(self.program, symbol)
            if not isinstance(found, script.ObjectOp):
                if reason := self.aliasing.why_contents_vary(symbol):
                    return reason
                if isinstance(found, script.StorageOp) and not isinstance(found.value.data, Dense):
                    return "its elements are in another file"
        return None

    def _slot_obstacle(self, owner: str, slot: script.SlotOp) -> str | None:
        varies = self.aliasing.why_slot_varies(owner, slot.key)
        if isinstance(slot.value.data, Lacking):
            return varies or f"it holds {slot.value.data.what}"
        return varies or self.obstacle(slot.value.data)

    def spelled_out(self, literal: Any) -> Any:
        def leaf(value: Any) -> Any:
            is_symbol = isinstance(value, Ref | View)
            found = script.find_symbol(self.program, value.symbol) if is_symbol else None
            if isinstance(found, script.ContainerOp):
                return self.spelled_out(found.value.data)
            if isinstance(found, script.StorageOp):
                whole = found.value.data
                return Dense(value.within(whole.array)) if isinstance(value, View) else whole
            return value

        return literal if is_table(literal) else map_leaves(leaf, literal)

    def sole_object(self, receiver: SSAValue) -> script.ObjectOp | None:
        match [*self.aliasing.places_of(receiver)]:
            case [str(symbol)]:
                found = script.find_symbol(self.program, symbol)
                if isinstance(found, script.ObjectOp) and found.type == type_of(receiver):
                    return found
        return None

    def fold(self, op: Operation, name: str, rewriter: PatternRewriter) -> bool:
        """Replace an op that reads the named slot of its first operand, if that is constant."""
        owner = self.sole_object(op.operands[0])
        slot = script.find_member(owner, name, script.SlotOp) if owner else None
        if not owner or not slot or self.slot_obstacle(owner.symbol, slot):
            return False
        if slot.mark is None:
            slot.marked = _FOLDED
        replace_with_literals(rewriter, op, [self.spelled_out(slot.value.data)])
        return True


_FOLDED = StringAttr("folded")


@dataclass
class FoldSlot(Pattern[script.GetAttrOp | script.SetAttrOp]):
    """A slot that stays is at least accessed on a constant object, if it has only one."""

    matches = (script.GetAttrOp, script.SetAttrOp)
    state: ConstantState

    def rewrite(self, op: script.GetAttrOp | script.SetAttrOp, rewriter: PatternRewriter) -> None:
        if isinstance(op, script.GetAttrOp) and self.state.fold(op, op.key, rewriter):
            return
        is_constant = isinstance(op.receiver.owner, script.ConstantOp)
        if not is_constant and (owner := self.state.sole_object(op.receiver)):
            op.operands[0] = constant(rewriter, Ref(owner.symbol), op.receiver.type, op)


@dataclass
class FoldSubmodule(Pattern[script.SubmoduleOp]):
    matches = script.SubmoduleOp
    state: ConstantState

    def rewrite(self, op: script.SubmoduleOp, rewriter: PatternRewriter) -> None:
        key = script.literal_of(op.key)
        field = script.find_member(class_of(op, op.receiver), str(key), script.FieldOp)
        if field and field.type.kind == "object":
            self.state.fold(op, field.key, rewriter)


@dataclass
class SpellOutConstant(Pattern[script.ConstantOp]):
    """Tensor constants of an archive are storages, as TorchScript lets code write to them."""

    matches = script.ConstantOp
    state: ConstantState

    def rewrite(self, op: script.ConstantOp, rewriter: PatternRewriter) -> None:
        literal = op.value.data
        if any(symbols_in(literal)) and not self.state.obstacle(literal):
            op.value = LiteralAttr(self.state.spelled_out(literal))


def state_patterns(aliasing: Aliasing) -> list[Pattern[Any]]:
    """Also notes on each slot why it cannot be folded."""
    state = ConstantState(aliasing)
    for owner in (op for op in aliasing.program.ops if isinstance(op, script.ObjectOp)):
        for slot in owner.slots():
            reason = state.slot_obstacle(owner.symbol, slot) if slot.mark != "preserved" else None
            if reason or slot.reason:
                slot.reason = LiteralAttr(reason) if reason else None
    return [FoldSlot(state), FoldSubmodule(state), SpellOutConstant(state)]


@dataclass(frozen=True)
class FoldState(ModulePass):
    """Folds each slot that no entry point can write, directly or through an alias or escape.

    It decides for each object, not for each class, and notes on every other slot why it stays.
    """

    name = "script-fold-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        op.attributes[script.FROZEN] = UnitAttr()
        aliasing = Aliasing(op, folds_state=True)
        patterns = state_patterns(aliasing)
        for function in aliasing.functions:
            sweep(function.body, *patterns)
