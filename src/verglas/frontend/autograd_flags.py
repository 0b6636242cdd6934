"""Makes `requires_grad` and `is_leaf` true to torch for the state, and for what follows from it.

The state has no flags, and parameters count as constants so that they fold. Only those that may
reach a reading of a flag are made to require grad. What cannot be told in this way is refused.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.influence import Access, Order, Sources, is_untracked
from verglas.analysis.points_to import Place, PointsTo, is_object
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.dialects.types import may_hold_tensors, type_of
from verglas.frontend.autograd_state import differentiated_by, drops_flag, is_detached, keeping
from verglas.frontend.parameter_flags import Flags, Parameters, insert_after, reads_grad
from verglas.operators import types

_SETTING_FLAGS = ("requires_grad_", "detach_")

Write = tuple[Operation, SSAValue]
"""An op that may leave a tensor with other flags, and the value that it leaves."""


class _Slot(NamedTuple):
    """What a read of the state may find."""

    places: set[Place]
    flags: set[bool]
    changes: list[Write]
    """Those by which one call may change the flags that a later one finds."""
    is_known: bool


def _name(op: Operation) -> str:
    """The same in both forms of an operator."""
    return op.operator_name.partition("::")[2] if isinstance(op, AtenOp) else ""


def makes_leaf(op: Operation) -> bool:
    if not isinstance(op, AtenOp) or op.operator_name != "aten::tensor":
        return False
    return op.literal("requires_grad") is not False


def _may_watch(op: Operation) -> bool:
    if not isinstance(op, AtenOp) or _name(op) != "requires_grad_":
        return False
    return op.literal("requires_grad") is not False


def _is_in_grad_mode(branch: scf.IfOp) -> bool:
    return isinstance(op := branch.cond.owner, Operation) and _name(op) == "is_grad_enabled"


def _slot_or_value(value: SSAValue) -> Hashable:
    """What a tensor is, or is detached from."""
    op = value.owner
    if isinstance(op, AtenOp) and _name(op) == "detach":
        return _slot_or_value(op.subject)
    return (op.receiver, op.key) if isinstance(op, script.GetAttrOp) else value


def _only_guards_detach(reading: Operation) -> bool:
    """As in `if self.h.requires_grad: self.h = self.h.detach()`."""
    branch, tensor = reading.results[0].get_user_of_unique_use(), reading.operands[0]
    if not isinstance(branch, scf.IfOp) or _name(reading) != "requires_grad":
        return False
    # Then the slot still holds the tensor that was asked.
    if tensor.owner is not reading.prev_op or branch is not reading.next_op:
        return False

    def keeps_it(op: Operation) -> bool:
        if isinstance(op, script.SetAttrOp):
            return (op.receiver, op.key) == _slot_or_value(op.value) == _slot_or_value(tensor)
        if isinstance(op, scf.YieldOp):
            return all(_slot_or_value(x) == _slot_or_value(tensor) for x in op.operands)
        return isinstance(op, script.GetAttrOp) or _name(op) == "detach"

    return all(map(keeps_it, ops_in(branch)[1:]))


class FlagReadings:
    def __init__(self, program: ModuleOp, flags: Flags | None, has_histories: bool) -> None:
        """Without `flags`, a parameter may or may not require grad. torch's own layers read flags
        in grad mode only to choose a kernel, which then does not count."""
        self.program, self.flags, self.has_histories = program, flags, has_histories
        heeds_mode = has_histories and flags is not None
        self.order = Order(program, lambda op: not heeds_mode and _is_in_grad_mode(op))
        self.needs_autograd = False
        self._flagged: dict[script.GetAttrOp, None] = {}
        self._slots: dict[script.GetAttrOp, _Slot] = {}
        self._kept: set[Operation] = set()

    @cached_property
    def found(self) -> PointsTo:
        return PointsTo(self.program)

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.found, self.flags or {})

    @cached_property
    def sources(self) -> Sources:
        sources = Sources(self.found, self.has_histories)
        sources.follow_grads(self.order.ops)
        return sources

    @cached_property
    def _may_set_flags(self) -> bool:
        setting = (_name(op) == "requires_grad_" or makes_leaf(op) for op in self.order.ops)
        return self.has_histories or any(setting)

    def prepare(self) -> None:
        names = ["requires_grad", "is_leaf"] if self.has_histories else ["requires_grad"]
        ops = [op for op in self.order.ops if _name(op) in names and op.results[0].first_use]
        guards = {op: self._watchable(op) for op in ops if self._takes_either_answer(op)}
        ops = [op for op in ops if op not in guards]
        # Only a leaf gets a `.grad`, and `requires_grad_` makes one of a tensor without a history.
        if self.has_histories and any(map(reads_grad, self.order.ops)):
            ops += filter(_may_watch, self.order.ops)
        while ops := ops + self._take_noticed(guards):
            pending, ops = [(op, op.operands[0]) for op in ops], []
            while pending:
                pending += self._settle(*pending.pop())
        self.needs_autograd |= bool(self._flagged)
        for read in self._flagged:
            self.parameters.mark(read)

    def _takes_either_answer(self, reading: Operation) -> bool:
        """`detach` makes another tensor, which shows if the program can tell it from the first."""
        if not _only_guards_detach(reading):
            return False
        places = self.found.within(reading.operands[0])
        flagged = (op.operands[0] for op in self.order.ops if _name(op) in _SETTING_FLAGS)
        told_apart = self.parameters.told_apart.union(*map(self.found.within, flagged))
        return places.isdisjoint(told_apart) or self._is_let_go(reading, places)

    def _watchable(self, guard: Operation) -> set[Place]:
        """The tensors with a saved flag that a guard may ask, and that another read may find."""
        places = self.found.within(guard.operands[0])
        saved = {x for x in places if isinstance(x, str) and True in (self.flags or {}).get(x, ())}
        return set() if not saved or self._is_let_go(guard, places) else {*saved}

    def _take_noticed(self, guards: dict[Operation, set[Place]]) -> list[Operation]:
        """Removes those whose tensor gets its flag back in place, which a detached one does not."""
        if not any(guards.values()):
            return []
        calls = (op for op in self.order.ops if isinstance(op, AtenOp))
        shared = (read.result for read in self._flagged if not self.parameters.is_private(read))
        watched = {*differentiated_by(self.found, calls)}.union(*map(self.found.within, shared))
        noticed = [op for op, places in guards.items() if places & watched]
        for op in noticed:
            del guards[op]
        return noticed

    def _is_let_go(self, reading: Operation, places: set[Place]) -> bool:
        """Whether only its slot leads to the tensor, and gets the detached one in its place."""
        read, branch = reading.prev_op, reading.next_op
        assert branch
        if not isinstance(read, script.GetAttrOp) or not read.result.has_one_use():
            return False
        owners = self.found.places.get(read.receiver, {})
        is_replaced = any(isinstance(op, script.SetAttrOp) for op in ops_in(branch))
        if branch.results or not is_replaced or len(owners) != 1:
            return False
        earlier = self.order.accesses_before(read)
        for op in (op for op in self.order.ops if isinstance(op, Access)):
            value = op.result if isinstance(op, script.GetAttrOp) else op.value
            is_slot = op.key == read.key and self.found.places.get(op.receiver) == owners
            if is_object(type_of(value)) or (is_slot and op not in earlier):
                continue
            if not places.isdisjoint(self.found.within(value)):
                return False
        return True

    def _settle(self, op: Operation, value: SSAValue) -> list[Write]:
        """For an op that depends on a value's flags. Gives the writes that then do so too."""
        if is_untracked(value, op):
            return []
        sources, is_certain = self.sources.of(value), True
        writes: list[Write] = []
        for read in self.order.reads_before(op):
            if read not in self._slots:
                self._slots[read] = self._slot(read)
            places, flags, changes, is_known = self._slots[read]
            if not any(place in sources for place in places):
                continue
            is_asked = read.result is value and _name(op) == "requires_grad"
            if is_asked and is_known and self._is_fixed(read, flags):
                flag = script.ConstantOp.of(True in flags, types.BOOL)
                Rewriter.insert_op(flag, InsertPoint.before(op))
                op.results[0].replace_all_uses_with(flag.result)
                return []
            if True not in flags:
                writes += changes if self._may_set_flags and _name(op) != "requires_grad_" else []
            elif read in self._flagged or (is_known and self.parameters.can_mark(read)):
                self._flagged[read] = None
            else:
                is_certain = False
        if not is_certain:
            self.needs_autograd = True
            self._require_certain(op, value)
        writes = [(write, x) for write, x in writes if write not in self._kept]
        for write, x in writes:
            self._kept.add(write)
            insert_after(write, *keeping(x, "autograd::keep_plain"))
        self.needs_autograd |= bool(writes)
        return writes

    def _slot(self, read: script.GetAttrOp) -> _Slot:
        places = self.found.within(read.result) if _may_pass_flags(read) else set()
        changes = self._changes(read, places)
        is_known = self.flags is not None and not any(drops_flag(x) for x, _ in changes)
        return _Slot(places, self._flags_of(read, places), changes, is_known)

    def _is_fixed(self, read: script.GetAttrOp, flags: set[bool]) -> bool:
        """A write could give a frozen parameter a history, if only under `verglas.grad`."""
        is_frozen = flags == {False} and read.field.kind.data == "parameter"
        return flags == {True} or (is_frozen and self.parameters.is_private(read))

    def _flags_of(self, read: script.GetAttrOp, places: Iterable[Place]) -> set[bool]:
        if self.flags is None:
            return {False, read.field.kind.data == "parameter"}
        return {flag for x in places if isinstance(x, str) for flag in self.flags.get(x, ())}

    def _writes(self) -> list[Write]:
        found: list[Write] = []
        for op in self.order.ops:
            if isinstance(op, script.SetAttrOp) and may_hold_tensors(op.value):
                found.append((op, op.value))
            elif _name(op) in _SETTING_FLAGS:
                found.append((op, op.operands[0]))
            elif isinstance(op, AtenOp) and not op.call.operator.autograd:
                is_history = self.has_histories
                found += [(op, x) for x in op.written if is_history or type_of(x) != types.TENSOR]
        return found

    @cached_property
    def _writes_by_target(self) -> dict[Hashable, list[Write]]:
        """By a place, or by an object's place and a key."""
        places, found = self.found.places, defaultdict[Hashable, list[Write]](list)
        for op, value in self._writes():
            if isinstance(op, script.SetAttrOp):
                targets: Iterable[Hashable] = ((x, op.key) for x in places.get(op.receiver, ()))
            else:
                targets = places.get(value, ())
            for target in targets:
                found[target].append((op, value))
        return found

    def _changes(self, read: script.GetAttrOp, places: set[Place]) -> list[Write]:
        owners = self.found.places.get(read.receiver, {})
        if self.found.state.isdisjoint(owners):
            return []
        targets = (*places, *((owner, read.key) for owner in owners))
        return [*dict.fromkeys(x for key in targets for x in self._writes_by_target.get(key, ()))]

    def _require_certain(self, op: Operation, value: SSAValue) -> None:
        """A tensor that has a history here has one in torch, whatever the parameters' flags."""
        what = "flag" if _name(op) == "requires_grad" else "history"
        checks = [*keeping(value, f"autograd::require_{what}")]
        for check in checks:
            check.location = op.location
        Rewriter.insert_op(checks, InsertPoint.before(op))


def _may_pass_flags(read: script.GetAttrOp) -> bool:
    value = read.result
    return may_hold_tensors(value) and not is_object(type_of(value)) and not is_detached(value)
