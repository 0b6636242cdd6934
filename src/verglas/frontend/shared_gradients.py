"""Puts a check before each derivative for which it would show if torch gave it in the memory of a
seed or of another derivative. The check finds out whether torch may."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.aliasing import written_by
from verglas.analysis.influence import Order
from verglas.analysis.points_to import ARGUMENT_TENSOR, Place, PointsTo
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.types import type_of
from verglas.operators import types


def guard_derivatives(program: ModuleOp) -> None:
    writes = _Writes(program)
    for op in writes.calls("aten::grad", "aten::backward"):
        inputs = op.operand("inputs") if op.operator_name == "aten::grad" else None
        seeds = op.operand(op.call.operator.schema.parameters[2 if inputs else 1].name)
        is_written = writes.to_results(op) if inputs else writes.to_grads(op)
        if seeds and (_is_only_for(op, seeds) or not (is_written or writes.to_seeds(op, seeds))):
            seeds = None
        if is_written or seeds:
            none = script.ConstantOp.of(None, types.NONE)
            flag = script.ConstantOp.of(is_written, types.BOOL)
            given = [op.subject, inputs or none.result, seeds or none.result, flag.result]
            ops = [none, flag, AtenOp.of("autograd::require_apart", given)]
            for new in ops:
                new.location = op.location
            Rewriter.insert_op(ops, InsertPoint.before(op))


def _is_only_for(op: Operation, value: SSAValue) -> bool:
    """Whether nothing else can see any tensor in it, as in `grad_outputs=[ones_like(y)]`."""
    maker = value.owner
    if isinstance(maker, script.ConstantOp):
        return maker.value.data is None
    if not value.has_one_use() or maker.parent is not op.parent:
        return False
    if isinstance(maker, script.ListOp | script.CastOp):
        return all(_is_only_for(op, x) for x in maker.operands)
    return type_of(value) == types.TENSOR and _is_new(value)


def _is_new(value: SSAValue) -> bool:
    op = value.owner
    return isinstance(op, AtenOp) and not any(x.aliases for x in op.call.operator.schema.results)


def _prepares(write: Operation, target: SSAValue, later: Collection[Operation]) -> bool:
    """Whether a write is to a new tensor, and over by the time that these ops can get it."""
    while isinstance(view := target.owner, AtenOp) and not _is_new(target):
        if view.call.operator.tensor_parameters != (0,) or type_of(view.subject) != types.TENSOR:
            return False
        target = view.subject
    between: Operation | None = target.owner if isinstance(target.owner, AtenOp) else None
    while between and between not in later:
        if between.is_ancestor(write):
            return True
        between = between.next_op
    return False


def _sets_flags(op: Operation) -> bool:
    return isinstance(op, AtenOp) and op.call.operator.autograd


class _Writes:
    def __init__(self, program: ModuleOp) -> None:
        self.found, self.order = PointsTo(program), Order(program, lambda _: False)
        self._by_place = defaultdict[Place, list[tuple[Operation, SSAValue]]](list)
        for op in self.order.ops:
            for value in written_by(op):
                for place in self.found.places.get(value, ()):
                    # All arguments are one place, and a model nearly always flags one of them.
                    if not (place == ARGUMENT_TENSOR and _sets_flags(op)):
                        self._by_place[place].append((op, value))

    def calls(self, *names: str) -> list[AtenOp]:
        return [op for op in self.order.ops if isinstance(op, AtenOp) and op.operator_name in names]

    def _to(self, places: Iterable[Place]) -> list[tuple[Operation, SSAValue]]:
        return [write for place in places for write in self._by_place.get(place, ())]

    def to_results(self, op: AtenOp) -> bool:
        return bool(self._to(self.found.new_items(op.results[0])))

    def to_grads(self, op: AtenOp) -> bool:
        """A later `backward` adds to them in place."""
        if self.calls("autograd::collect_grad"):
            return True
        grads = [x for read in self.calls("prim::grad") for x in self.found.within(read.results[0])]
        repeats = len(self.calls("aten::backward")) > 1 or self.order.may_repeat(op)
        return repeats or not all(_sets_flags(write) for write, _ in self._to(grads))

    def to_seeds(self, op: AtenOp, seeds: SSAValue) -> bool:
        writes = self._to(self.found.within(seeds))
        changes = ((write, x) for write, x in writes if type_of(x).kind not in ("list", "dict"))
        return not all(_prepares(write, x, self.order.around(op)) for write, x in changes)
