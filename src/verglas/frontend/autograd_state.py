"""What a program that takes derivatives needs of its state, and what it may not do with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.influence import Sources
from verglas.analysis.points_to import ARGUMENT_TENSOR, Place, PointsTo, is_object, maker_of
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.regions import ops_in
from verglas.dialects.types import ir_type, type_of
from verglas.frontend import lasting_grads
from verglas.frontend.parameter_flags import Flags, Parameters, insert_after
from verglas.operators import table, types

WATCH = "autograd::requires_grad_"
_KEEP = "autograd::keep"


def prepare_state(program: ModuleOp, flags: Flags) -> None:
    tracked = {symbol for symbol, found in flags.items() if True in found}
    found, ops = PointsTo(program), ops_in(program)
    calls = [op for op in ops if isinstance(op, AtenOp)]
    reads = [op for op in ops if isinstance(op, script.GetAttrOp) and not is_detached(op.result)]
    assigned = {op.key for op in ops if isinstance(op, script.SetAttrOp)}
    unflagging = (op.operands[0] for op in calls if drops_flag(op))
    fixed: set[Place] = {symbol for symbol in tracked if False not in flags[symbol]}
    fixed -= {place for value in unflagging for place in found.places.get(value, ())}
    differentiated = set(differentiated_by(found, calls))
    differentiated |= lasting_grads.keep_in_slots(found, calls, fixed, assigned)
    leaves = [op for op in reads if differentiated & {*found.places.get(op.result, ())}]
    if any(op.key not in assigned for op in leaves):
        _refuse_lasting_histories(found, [op for op in ops if op.parent], {op.key for op in reads})
    # Parameters count as constants, so that they fold, unless the program may differentiate by
    # them, or by or from a result that may owe its history to them alone.
    if _needs_parameters(found, calls, differentiated & tracked, tracked):
        leaves = reads
    parameters = Parameters(found, flags, differentiated)
    marked: dict[script.GetAttrOp, None] = {}
    for read in leaves:
        is_tensor = types.without_none(type_of(read.result)) == types.TENSOR
        is_fixed = read.field.kind.data == "parameter" or read.key not in assigned
        is_list = type_of(read.result).kind == "list" and parameters.can_mark(read)
        if (is_tensor or is_list) and is_fixed and tracked & found.within(read.result):
            parameters.mark(read)
            marked[read] = None
    if wanted := differentiated & tracked:
        others = (x.result for x in reads if x not in marked and not is_object(type_of(x.result)))
        _watch_from_the_start(found, marked, {x for y in others for x in found.within(y) & wanted})
        _refuse_stand_ins(
            found, calls, wanted.difference(*(found.within(x.result) for x in marked))
        )


def _refuse_stand_ins(found: PointsTo, calls: Sequence[AtenOp], unwatched: set[Place]) -> None:
    """Each read of a list gets its flags on stand-ins, which a derivative would tell apart."""
    for op in (op for op in calls if op.operator_name == "autograd::flagged"):
        if type_of(op.subject).kind == "list" and unwatched & found.within(op.subject):
            what = "differentiating by a tensor that the model reads only from a list in its state"
            insert_after(op, script.UnsupportedOp.of(what, [], []))


def _watch_from_the_start(
    found: PointsTo, reads: Iterable[script.GetAttrOp], shared: set[Place]
) -> None:
    """A call may use these tensors by another name, such as a list's, before one of the reads."""
    slots = {
        (owner, read.key): read
        for read in reads
        for owner in found.places.get(read.receiver, ())
        if isinstance(owner, str) and not shared.isdisjoint(found.held(owner, read.key))
    }
    for entry in found.entries:
        for (owner, key), read in slots.items():
            receiver = script.ConstantOp.of(Ref(owner), type_of(read.receiver))
            tensor = script.GetAttrOp.of(receiver.result, key, results=[type_of(read.result)])
            ops = [receiver, tensor, AtenOp.of("autograd::watch", tensor.results)]
            Rewriter.insert_op(ops, InsertPoint.at_start(entry.function.body.block))


def _needs_parameters(
    found: PointsTo, calls: Sequence[AtenOp], differentiated: set[Place], tracked: set[str]
) -> bool:
    flagged = (op.operands[0] for op in calls if op.operator_name == WATCH)
    watched = {place for value in flagged for place in found.places.get(value, ())}
    inputs = [x for op in calls for x in _each_input(found, op) if ARGUMENT_TENSOR not in x]
    results = [
        (result, not watched.isdisjoint(places))
        for places in inputs
        for result in map(maker_of, places - watched)
        if result is not None
    ]
    outputs = [op.subject for op in calls if op.operator_name == "aten::backward"]
    if not (results or outputs):
        return False
    sources = Sources(found, follows_results=True)

    def has_only_parameters(places: Iterable[Place]) -> bool:
        return watched.isdisjoint(places) and not tracked.isdisjoint(places)

    for result, may_be_watched in results:
        # An input that may be a watched tensor, as any item of a potential's dict may, likely is.
        origins = sources.of(result)
        if has_only_parameters(origins) if may_be_watched else not tracked.isdisjoint(origins):
            return True
    needy = filter(differentiated.isdisjoint, map(sources.of, outputs))
    return any(map(has_only_parameters, needy))


def _each_input(found: PointsTo, op: AtenOp) -> list[set[Place]]:
    """What each input of a derivative may be. They count as one unless the list is a literal."""
    inputs = op.operand("inputs") if op.operator_name == "aten::grad" else None
    if inputs and isinstance(inputs.owner, script.ListOp) and inputs.has_one_use():
        return [{*found.places.get(x, ())} for x in inputs.owner.items]
    return [{*differentiated_by(found, [op])}]


def drops_flag(op: Operation) -> bool:
    name = op.operator_name.partition("::")[2] if isinstance(op, AtenOp) else ""
    if isinstance(op, AtenOp) and name == "requires_grad_":
        return op.literal("requires_grad") is not True
    return isinstance(op, script.SetAttrOp) or name == "detach_"


def differentiated_by(found: PointsTo, calls: Iterable[AtenOp]) -> Iterator[Place]:
    for op in calls:
        if op.operator_name == "aten::grad" and (inputs := op.operand("inputs")):
            for held in found.places.get(inputs, ()):
                yield from found.held(held)
        elif op.operator_name == "aten::retain_grad":
            yield from found.places.get(op.operands[0], ())


def is_detached(value: SSAValue) -> bool:
    users, names = (use.operation for use in value.uses), ("aten::detach", "prim::data")
    return all(isinstance(op, AtenOp) and op.operator_name in names for op in users)


def _refuse_lasting_histories(found: PointsTo, ops: Sequence[Operation], read: set[str]) -> None:
    """A later call could follow such a history back to the state that it differentiates by."""

    def is_state(value: SSAValue) -> bool:
        return not found.state.isdisjoint(found.places.get(value, ()))

    for op in ops:
        if isinstance(op, script.SetAttrOp) and op.key in read and is_state(op.receiver):
            insert_after(op, *keeping(op.value, _KEEP))
        elif isinstance(op, AtenOp) and not op.call.operator.autograd:
            insert_after(
                op, *(new for x in filter(is_state, op.written) for new in keeping(x, _KEEP))
            )


def keeping(value: SSAValue, check: str) -> Iterator[Operation]:
    """The ops that call an operator on all tensors in a value."""
    if not types.holds_tensors(type_ := type_of(value)):
        return
    if table.resolve(check, (type_,)):
        yield AtenOp.of(check, [value])
    elif type_.kind in ("tuple", "dict"):
        items: Operation
        if type_.kind == "dict":
            items = AtenOp.of("aten::values", [value])
        else:
            items = script.UnpackOp.create(
                operands=[value], result_types=[*map(ir_type, type_.args)]
            )
        yield items
        for item in items.results:
            yield from keeping(item, check)
    else:
        yield script.UnsupportedOp.of(f"a {type_} in a state that autograd looks at", [], [])
