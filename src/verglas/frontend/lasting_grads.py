"""The `.grad` of a parameter adds up from call to call, so it is a slot of a new object."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.points_to import Place, PointsTo
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.types import type_of
from verglas.frontend.parameter_flags import insert_after
from verglas.operators import types

_GRAD = types.optional(types.TENSOR)
_REFUSED = (
    "the `.grad` of a buffer, or of a parameter that is not read from one fixed attribute "
    "(use torch.autograd.grad)"
)


def keep_in_slots(
    found: PointsTo, calls: Sequence[AtenOp], fixed: set[Place], assigned: set[str]
) -> set[Place]:
    """Gives the storages whose `.grad` is read. `fixed` are those of one tensor that requires grad
    in every call."""
    program, kept = found.program, dict[Place, tuple[str, script.GetAttrOp]]()
    readings: list[tuple[AtenOp, Place]] = []
    for op in (op for op in calls if op.operator_name == "prim::grad"):
        places, read = [*found.places.get(op.operands[0], ())], op.operands[0].owner
        are_state = [isinstance(place, str) for place in places]
        if isinstance(read, script.GetAttrOp) and read.key not in assigned and len(places) == 1:
            (owner, *others), (place,) = found.places[read.receiver], places
            if place in fixed and isinstance(owner, str) and not others:
                kept.setdefault(place, (owner, read))
                readings.append((op, place))
                continue
        is_state = any(are_state) and (isinstance(read, script.GetAttrOp) or all(are_state))
        if is_state or not fixed.isdisjoint(places):
            insert_after(op, script.UnsupportedOp.of(_REFUSED, [], []))
    if not kept:
        return set()
    holder, keys = _declare(program, len(kept)), {x: f"g{n}" for n, x in enumerate(kept)}
    for op, place in readings:
        slot = _slot(holder, keys[place])
        insert_after(op, *slot, cast := script.CastOp.of(slot[1].results, types.TENSOR))
        op.results[0].replace_all_uses_with(cast.result)
        Rewriter.erase_op(op)
    for op in (op for op in calls if op.operator_name == "aten::backward"):
        for place, (owner, read) in kept.items():
            receiver = script.ConstantOp.of(Ref(owner), type_of(read.receiver))
            tensor = script.GetAttrOp.of(receiver.result, read.key, results=[types.TENSOR])
            grads, total = _slot(holder, keys[place])
            added = AtenOp.of("autograd::collect_grad", [*tensor.results, *total.results])
            store = script.SetAttrOp.of(grads.results[0], keys[place], added.results)
            insert_after(op, receiver, tensor, grads, total, added, store)
    return set(kept)


def _declare(program: ModuleOp, count: int) -> script.ObjectOp:
    names, keys = script.SymbolNames(program), [f"g{n}" for n in range(count)]
    cls = script.ClassOp.of(
        names.fresh("Grads"), [script.FieldOp.of(x, _GRAD) for x in keys], False
    )
    slots = [script.SlotOp.of(key, None) for key in keys]
    holder = script.ObjectOp.of(names.fresh("grads"), cls.symbol, slots)
    Rewriter.insert_op([cls, holder], InsertPoint.at_start(program.body.block))
    return holder


def _slot(holder: script.ObjectOp, key: str) -> list[Operation]:
    owner = script.ConstantOp.of(Ref(holder.symbol), holder.type)
    return [owner, script.GetAttrOp.of(owner.result, key, results=[_GRAD])]
