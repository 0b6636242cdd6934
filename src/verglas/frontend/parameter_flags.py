"""Gives a tensor that is read from the state the `requires_grad` that it was saved with."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.aliasing import compares_identity
from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import Place, PointsTo
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.regions import ops_in
from verglas.dialects.types import may_hold_tensors, type_of
from verglas.operators import types
from verglas.operators.types import Type

Flags = Mapping[str, Collection[bool]]
"""By storage, the `requires_grad` of the tensors in it."""


def insert_after(op: Operation, *new: Operation) -> None:
    for inner in (inner for one in new for inner in one.walk()):
        inner.location = op.location
    Rewriter.insert_op(new, InsertPoint.after(op))


class Parameters:
    def __init__(self, found: PointsTo, flags: Flags, differentiated: Iterable[Place] = ()) -> None:
        self.found, self.flags, self._differentiated = found, flags, differentiated

    def can_mark(self, read: script.GetAttrOp) -> bool:
        type_ = type_of(read.result)
        is_list = type_.kind == "list" and types.without_none(type_.args[0]) == types.TENSOR
        is_tensor = types.without_none(type_) == types.TENSOR
        is_markable = is_tensor or (is_list and self.is_private(read))
        return is_markable and self._frozen_owners(read) is not None

    def _frozen_owners(self, read: script.GetAttrOp) -> list[str] | None:
        """The objects in which the slot does not require grad. None if the object does not tell."""
        found, frozen = self.found, list[str]()
        for owner in found.places.get(read.receiver, ()):
            held = reachable(found.held(owner, read.key), found.held)
            saved = {flag for x in held if isinstance(x, str) for flag in self.flags.get(x, ())}
            if False in saved:
                if True in saved or not isinstance(owner, str):
                    return None
                frozen.append(owner)
        return frozen

    def mark(self, read: script.GetAttrOp) -> None:
        """Setting a flag is a write, which keeps a tensor from folding. So wherever the program
        cannot tell, another tensor with the flag stands in for it."""
        uses = list(read.result.uses)
        if not self.is_private(read):
            self._unless_frozen(read, AtenOp.of("autograd::watch", [read.result]))
            return
        (value,) = self._unless_frozen(read, AtenOp.of("autograd::flagged", [read.result]))
        for use in uses:
            use.operation.operands[use.index] = value

    def _unless_frozen(self, read: script.GetAttrOp, op: Operation) -> Sequence[SSAValue]:
        """Puts the op after the read, for the objects whose tensor has the flag."""
        if frozen := self._frozen_owners(read):
            others = [x for x in self.found.places[read.receiver] if x not in frozen]
            plain: list[Operation] = [scf.YieldOp(*(read.result for _ in op.results))]
            marking, named = [op, scf.YieldOp(*op.results)], [x for x in others if type(x) is str]
            if named == others and 0 < len(named) < len(frozen):  # each costs a comparison
                op = _choice((tests := _is_any(read.receiver, named))[-1], marking, plain)
            else:
                op = _choice((tests := _is_any(read.receiver, frozen))[-1], plain, marking)
            insert_after(read, *tests, op)
        else:
            insert_after(read, op)
        return op.results

    def is_private(self, read: script.GetAttrOp) -> bool:
        """Whether nothing writes it, hands it out, or tells it from a tensor like it."""
        return self._exposed.isdisjoint(self.found.within(read.result))

    @cached_property
    def _exposed(self) -> set[Place]:
        return {*self.told_apart, *self.found.escaped, *self._differentiated}

    @cached_property
    def told_apart(self) -> set[Place]:
        """The tensors that the program writes, or otherwise tells from one like them."""
        found, values = self.found, list[SSAValue]()
        for op in ops_in(found.program):
            if reads_grad(op) or (
                compares_identity(op) and all(map(may_hold_tensors, op.operands))
            ):
                values += op.operands
            values += op.written if isinstance(op, AtenOp) else ()
        keyed = (x for x in found.places if may_hold_tensors(x) and _has_tensor_keys(type_of(x)))
        keys = (place for x in keyed for place in found.within(x))
        places = (place for x in values for place in found.places.get(x, ()))
        return {*places, *keys}


def _has_tensor_keys(type_: Type) -> bool:
    return type_.kind == "dict" and type_.args[0] == types.TENSOR


def reads_grad(op: Operation) -> bool:
    return isinstance(op, AtenOp) and op.operator_name == "prim::grad"


def _is_any(value: SSAValue, symbols: Sequence[str]) -> list[Operation]:
    """The last op gives the answer."""
    ops: list[Operation] = []
    for symbol in symbols:
        earlier, known = ops[-1:], script.ConstantOp.of(Ref(symbol), type_of(value))
        ops += [known, same := script.SameOp.of([value, known.result], types.BOOL)]
        ops += [_choice(test, [scf.YieldOp(test)], [scf.YieldOp(same)]) for test in earlier]
    return ops


def _choice(test: Operation, then: list[Operation], otherwise: list[Operation]) -> Operation:
    return scf.IfOp(test, then[-1].operand_types, [Block(then)], [Block(otherwise)])
