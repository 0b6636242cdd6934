"""Lowers a whole function, tracing it again until what it has assumed holds together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import literal_key
from verglas.dialects.regions import ops_in, terminator
from verglas.headroom import headroom
from verglas.lowering.boundary import AnyList, Argument, Boundary, Item, Lowered, Parameter, Place
from verglas.lowering.history import History
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import Conflict, Plan
from verglas.lowering.tracing.calls import Calls
from verglas.lowering.tracing.containers import Container, Extended, kind_of
from verglas.lowering.tracing.graph import Graph
from verglas.lowering.tracing.inputs import COUNTER, UNOPENED, Input, Inputs, SameTensor
from verglas.lowering.tracing.numbers import StandIn
from verglas.lowering.tracing.outputs import Exits, Outputs, in_memory_order
from verglas.lowering.tracing.tensors import TensorRecorder, Traced
from verglas.lowering.tracing.tracer import Goal, Tracer, Watcher
from verglas.operators.autograd import Autograd
from verglas.operators.symbolic import Symbolic
from verglas.operators.tensor import RECORDER
from verglas.state.heap import Heap
from verglas.transforms.lin_dead_code import remove_dead_code
from verglas.transforms.lin_gathered_rows import GatheredRows
from verglas.transforms.lin_needed_rows import NeededRows
from verglas.transforms.rewriting import sweep


@headroom()
def lower(
    function: func.FuncOp,
    arguments: Sequence[Any],
    heap: Heap,
    history: History,
    by_value: bool = False,
    watcher: Watcher | None = None,
) -> Lowered:
    """For arguments and state like these. Raises `Refusal` if it cannot.

    What the history has seen change stays general, and so does what the call itself changes in the
    state. `by_value` is for a host that has no aliasing.
    """
    plan, merges_tensors = Plan(size=len(ops_in(function))), False
    while True:
        recorder = _recorder(function, Graph(history), plan)
        calls = Calls(Inputs(recorder, heap, by_value, merges_tensors), plan, function)
        token = RECORDER.set(recorder)
        try:
            with np.errstate(all="ignore"):
                if lowered := _attempt(function, arguments, Tracer(calls, watcher)):
                    return lowered
        except Conflict as conflict:
            plan.sharpen(conflict.site)
        except SameTensor:
            merges_tensors = True
        except Refusal:
            if merges_tensors or not calls.inputs.watches_a_twin():
                raise
            merges_tensors = True  # the twin had no history, which may be all that was wrong
        finally:
            RECORDER.reset(token)


def _recorder(function: func.FuncOp, graph: Graph, plan: Plan) -> TensorRecorder:
    mode = script.initial_grad_mode(function)
    ops = () if mode is None else ops_in(function)
    calls = [op for op in ops if isinstance(op, AtenOp)]
    if not any(op.call.operator.autograd for op in calls):
        return TensorRecorder(graph)
    from verglas.lowering.tracing.autograd import AutogradRecorder  # few models need the rules

    return AutogradRecorder(graph, plan, bool(mode), calls)


def _attempt(function: func.FuncOp, arguments: Sequence[Any], tracer: Tracer) -> Lowered | None:
    """None if more of the state must stay general, or if doubts about strides can be dropped."""
    calls, inputs, block = tracer.calls, tracer.inputs, function.body.block
    tracer.bind(block.args, [inputs.at(Argument(i), x) for i, x in enumerate(arguments)])
    end, widened = terminator(block), []

    def finish() -> list[Exits]:
        outputs = Outputs(calls)
        exits = outputs.exits(tracer.look_up(end.operands))
        widened.append(_widen(calls, outputs))
        return [exits]

    assert block.first_op
    (exits,) = tracer.run(block.first_op, Goal(end, finish, None))
    if calls.layouts.shows_outside and not any(widened):
        calls.plan.ignores_doubt = True
        return None
    return None if any(widened) else _finished(function.sym_name.data, calls, exits)


def _widen(calls: Calls, outputs: Outputs) -> bool:
    """Notes in the history what the next call will find changed, if its structure stays."""
    inputs, history = calls.inputs, calls.graph.history
    changed: list[tuple[Place, Any]] = [*outputs.assigned().items()]
    changed += [(box.place, box) for box in outputs.refilled() if box.place]
    notes = [
        note for place, value in changed for note in _differences(calls, inputs.found[place], value)
    ]
    if None in notes:
        return False
    fresh = [note for note in notes if note and note[1] not in history.seen[note[0]]]
    for key, value in fresh:
        history.count(key, value)
    return bool(fresh)


def _differences(calls: Calls, old: Input, new: Any) -> Iterator[tuple[Any, Any] | None]:
    """Values to add to the history, or None for a change of structure."""
    inputs, facts, place = calls.inputs, calls.graph.facts, old.place
    if old.opened is UNOPENED or new is old:
        return
    if isinstance(old.opened, Container) and old.opened.place != place:
        yield None  # it was opened at another place that holds it too, and only that has a form
        return
    new, example = calls.open(new), old.example
    if isinstance(example, np.ndarray) and type(new) is Traced:
        if (new.dtype, new.ndim, 0 in new.sizes) != (example.dtype, example.ndim, not example.size):
            yield None
        for axis, (before, after) in enumerate(
            zip(old.opened.cell.spec.shape, new.sizes, strict=False)
        ):
            if isinstance(before, int) and before != after:
                yield (
                    inputs.size_key(place, new.ndim, axis),
                    after if isinstance(after, int) else None,
                )
    elif isinstance(example, list | tuple | dict):
        held = new.value if isinstance(new, Container) else new
        if isinstance(held, Extended) or isinstance(inputs.expected[place], AnyList):
            return
        if type(held) is type(example) is list and 0 < len(example) < len(held):
            yield None if inputs.by_value else ((place, "keys"), None)
            return
        keys = list(example) if isinstance(example, dict) else range(len(example))
        if (
            type(held) is not type(example)
            or len(held) != len(keys)
            or (isinstance(held, dict) and list(held) != keys)
        ):
            yield None
            return
        for key in keys:
            yield from _differences(calls, inputs.found[Item(place, key)], held[key])
    elif isinstance(example, int | float) and kind_of(new) is type(example):
        if not isinstance(old.opened, StandIn):
            if isinstance(new, StandIn) or literal_key(new) != literal_key(example):
                yield inputs.number_key(place, example), None
        elif type(example) is int and inputs.expected[place].limits == COUNTER:  # type: ignore[union-attr]
            if facts.range(new.size if isinstance(new, Symbolic) else new).low < 0:
                yield (inputs.key(place), COUNTER), False
    elif kind_of(new) is not kind_of(old.opened):
        yield None


def _finished(name: str, calls: Calls, exits: Exits) -> Lowered:
    graph, inputs = calls.graph, calls.inputs
    graph.op = None
    written = inputs.close(
        {place for way_out in exits.exits for place in (*way_out.refilled, *way_out.edited)}
    )
    results = [exits.taken] * (len(exits.exits) > 1) + [*exits.results.values()]
    values = [graph.current(x) if isinstance(x, SSAValue) else graph.number(x) for x in results]
    block = graph.scopes[0].block
    targets = [inputs.parameters.index(Parameter(cell.place)) for cell in written if cell.place]
    for cell, target in zip(written, targets, strict=True):
        shape = lin.spec_of(block.args[target]).shape
        values.append(graph.match(in_memory_order(calls, cell), shape))
    block.add_op(func.ReturnOp(*values))
    Rewriter.insert_op(graph.prologue, InsertPoint.at_start(block))
    function = func.FuncOp(name, (block.arg_types, [x.type for x in values]), Region(block))
    remove_dead_code(function)
    if graph.origins:
        function.attributes[lin.TYPICAL] = lin.IntsAttr(tuple(x.typical for x in graph.origins))
    if isinstance(calls.recorder, Autograd):
        from verglas.transforms.lin_differentiate import differentiate

        differentiate(function)
    sweep(function.body, NeededRows(), GatheredRows())
    if targets:
        function.attributes[lin.OVERWRITES] = lin.IntsAttr(tuple(targets))
    positions = {result: i for i, result in enumerate(exits.results, len(exits.exits) > 1)}
    places = [cell.place for cell in written if cell.place]
    return Lowered(
        function,
        Boundary(
            inputs.expected, inputs.identities, inputs.parameters, exits.exits, positions, places
        ),
        [cell.writer for cell in written if cell.place],
    )
