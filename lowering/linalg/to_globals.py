"""Turns a frozen module's methods into functions of lin ops, and its state into globals."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import script
from verglas.dialects.aten import display_name
from verglas.dialects.literals import leaves, map_leaves
from verglas.dialects.locations import place as source_line
from verglas.dialects.regions import terminator
from verglas.errors import ProgramError, UnsupportedError
from verglas.lowering.kernel import Node
from verglas.lowering.linalg.facts import Domain
from verglas.lowering.linalg.function import FunctionWriter, Trace, is_number, upstream_type
from verglas.lowering.linalg.graph import MOST_PATHS, Argument, BranchingRecorder, Extent
from verglas.lowering.linalg.lin_to_linalg import define_global
from verglas.lowering.linalg.numbers import Flag, is_real, node_of
from verglas.lowering.linalg.state import Place, State
from verglas.lowering.linalg.tracer import PathTracer
from verglas.lowering.linalg.worlds import Held, Meeting, World, enter, settled
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.symbolic import LIMIT, Symbolic, unwrap
from verglas.lowering.traced import Traced
from verglas.operators import dtypes, sizes
from verglas.operators.primitives import Spec
from verglas.operators.tensor import RECORDER
from verglas.state.heap import Heap
from verglas.transforms.rewriting import Pattern, sweep

_RESULTS, _STORES = "results", "stores"
_EXACT_STEPS = 2


@dataclass
class Method:
    name: str
    function: func.FuncOp
    examples: Sequence[Any]
    dynamic: Iterable[tuple[int, int]] = ()
    """Pairs of an argument of the exported function and one of its axes."""


class _MethodTracer(PathTracer):
    def __init__(self, heap: Heap, method: Method, state: State) -> None:
        super().__init__(heap, BranchingRecorder())
        self.method, self.module_state = method, state
        self.arguments: list[Argument] = []
        self.extents: dict[tuple[int, int], int] = {}

    def trace(self) -> Trace:
        token = RECORDER.set(self.recorder)
        try:
            with np.errstate(all="ignore"):
                return self.paths()
        except Refusal as refusal:
            kind = ProgramError if isinstance(refusal, WouldRaise) else UnsupportedError
            raise kind(self.explain(str(refusal), refusal.op or self.op)) from None
        finally:
            RECORDER.reset(token)

    def explain(self, reason: str, op: Operation | None) -> str:
        where = f"{display_name(op)} at {source_line(op)}: " if op else ""
        return f"cannot export {self.method.name}: {where}{reason}"

    def paths(self) -> Trace:
        recorder, block = self.recorder, self.method.function.body.block
        given = map_leaves(self.stand_in, list(self.method.examples))
        state, before = self.module_state.on_entry(recorder)
        values: dict[Any, Any] = dict(zip(block.args, given, strict=True))
        start = World(values, state, self.oracle.facts, recorder.kernel.scope)
        returned = range(len(terminator(block).operands))
        worlds = self.run(block, [start], returned)
        if not worlds:
            raise self.failures[-1]  # where the path that came furthest ended
        self.op = None
        for world in worlds:
            enter(recorder, world)
            results = leaves([world.values[i] for i in returned])
            world.values = {
                _RESULTS: [self.result(leaf) for leaf in results if leaf is not None],
                _STORES: self.module_state.on_exit(recorder, world.state),
            }
        (end,) = settled(recorder, worlds, _join_exits)
        end.scope.examples = end.facts.examples
        for (argument, axis), number in self.extents.items():
            if isinstance(size := end.facts.simplified(sizes.symbol(number)), int):
                reason = f"axis {axis} of tensor argument {argument} is dynamic, but must be {size}"
                raise Refusal(reason, self.failures[-1].op)
        stores = {
            place: x for place, x in end.values[_STORES].items() if x is not before.get(place)
        }
        return Trace(end.scope, self.arguments, self.oracle.nodes, end.values[_RESULTS], stores)

    def stand_in(self, example: Any) -> Any:
        if not isinstance(example, np.ndarray):
            return example
        graph, index, shape = self.recorder.kernel, len(self.arguments), list[Any](example.shape)
        node = Argument(Spec((), example.dtype), index=index)
        self.arguments.append(node)
        graph.placed(node)
        for axis in (axis for argument, axis in self.method.dynamic if argument == index):
            extent = graph.placed(Extent(Spec((), dtypes.INT64), operands=[node], axis=axis))
            self.extents[index, axis] = len(self.oracle.nodes)
            shape[axis] = self.oracle.symbol(extent, Domain(1, LIMIT - 1), max(shape[axis], 2))
        self.recorder.note_axes(shape)
        node.spec = Spec(unwrap(shape), example.dtype)
        layout = self.recorder.fresh(node).layout
        return Traced(self.recorder, Held(node, layout, origins=frozenset([node])))

    def result(self, value: Any) -> tuple[Node, bool]:
        if not isinstance(value, Traced | Symbolic | Flag | int | float):
            raise Refusal("it returns something other than tensors and numbers")
        node = node_of(self.recorder, value)
        if node.spec.dtype == dtypes.UINT8:
            raise Refusal("it returns a uint8 tensor, and upstream integers have no sign")
        return node, is_real(value) or not isinstance(value, Traced)

    def check(self) -> None:
        """Once the assumptions about the state hold, so that these faults are real."""
        if self.checks:
            reason = "whether it raises depends on data or state, and an exported function cannot"
            raise UnsupportedError(self.explain(reason, self.checks[0]))
        for origin, op in self.writes.items():
            if isinstance(origin, Argument):
                reason = f"it writes to tensor argument {origin.index}, which is passed by value"
                raise UnsupportedError(self.explain(reason, op))
            if origin.entangled:
                problem = "may share its memory with other state, or is a strided view"
                reason = f"it writes to the state {origin.name!r}, which {problem}"
                raise UnsupportedError(self.explain(reason, op))


def _join_exits(meeting: Meeting) -> World:
    first, second = (side.values for side in meeting.sides)

    def forms(results: list[tuple[Node, bool]]) -> Any:
        return [(len(node.spec.shape), node.spec.dtype, flag) for node, flag in results]

    if forms(first[_RESULTS]) != forms(second[_RESULTS]):
        raise Refusal("the number, ranks or dtypes of its results depend on a run-time condition")
    pairs = zip(first[_RESULTS], second[_RESULTS], strict=True)
    results = [(meeting.result(a, b, flag), flag) for (a, flag), (b, _) in pairs]
    stores = {
        place: meeting.result(node, second[_STORES][place], is_number(place))
        for place, node in first[_STORES].items()
        if place in second[_STORES]
    }
    meeting.branch.close(*(side.facts for side in meeting.sides))
    return replace(meeting.joined, values={_RESULTS: results, _STORES: stores})


def _settle(heap: Heap, methods: Sequence[Method], state: State, patience: int) -> list[Trace]:
    while True:
        tracers = [_MethodTracer(heap, method, state) for method in methods]
        traces = [tracer.trace() for tracer in tracers]
        if state.has_settled(patience):
            for tracer in tracers:
                tracer.check()
            return traces


def _traced(heap: Heap, methods: Sequence[Method]) -> tuple[State, list[Trace]]:
    """Guessing what ints can be is quick, but may fail on values that never occur."""
    functions = [method.function for method in methods]
    state = State(heap, functions)
    try:
        return state, _settle(heap, methods, state, _EXACT_STEPS)
    except UnsupportedError:
        if all(place.growths <= _EXACT_STEPS for place in state.distinct()):
            raise
    state = State(heap, functions)
    return state, _settle(heap, methods, state, MOST_PATHS)


@dataclass
class ReplaceProgram(Pattern[Operation]):
    """Puts the exported form in the place of each function and piece of state, if it has one."""

    matches = Operation
    program: ModuleOp
    exported: Mapping[Operation, Sequence[Operation]]

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.parent_op() is self.program:
            rewriter.replace(op, self.exported.get(op, ()), [])


def _global(place: Place, name: str) -> Operation:
    array = np.array(place.initial)
    type_ = upstream_type(Spec(array.shape, array.dtype), is_number(place))
    return define_global(name, array, type_, place.mutable)


def to_globals(program: ModuleOp, methods: Sequence[Method]) -> None:
    """Nothing else remains of the program."""
    state, traces = _traced(Heap(program), methods)
    fresh = script.SymbolNames()
    for method in methods:
        fresh.fresh(method.name)
    # xDSL does not quote the name of a global.
    names = {
        place: fresh.fresh(re.sub(r"^(?=[\d.])|[^\w.]", "_", place.name, flags=re.ASCII))
        for place in state.distinct()
        if place.varying
    }
    for place in names:
        place.mutable = any(place in trace.stores for trace in traces)
    exported: dict[Operation, list[Operation]] = {}
    variables = [_global(place, name) for place, name in names.items()]
    for method, trace in zip(methods, traces, strict=True):
        function = FunctionWriter(trace, names).function(method.name)
        exported.setdefault(method.function, []).append(function)
    sweep(program.body, ReplaceProgram(program, exported))
    Rewriter.insert_op(variables, InsertPoint.at_start(program.body.block))
    program.attributes.clear()
