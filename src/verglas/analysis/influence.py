"""Which reads of the state a tensor may be computed from, within one call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from verglas.analysis.call_graph import CallGraph, direct_callee
from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import Place, PointsTo
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import blocks_of, enclosing, ops_in
from verglas.operators.autograd import passes_history

Access = script.GetAttrOp | script.SetAttrOp


class Order:
    """Of the ops that calls can reach. It ignores the branches that `is_skipped` names."""

    def __init__(self, program: ModuleOp, is_skipped: Callable[[scf.IfOp], bool]) -> None:
        self._methods, self._is_skipped = CallGraph(program).methods, is_skipped
        self._callers: dict[Operation, list[Operation]] = defaultdict(list)
        self._accesses: dict[Operation, list[Access]] = {}
        self.ops = self._within(entry.function for entry in script.entry_points(program))
        for op in self.ops:
            for callee in self._callees(op):
                self._callers[callee].append(op)

    def _callees(self, op: Operation) -> list[func.FuncOp]:
        if isinstance(op, script.CallInterfaceOp):
            return [method.function for method in self._methods if method.key == op.key]
        return [callee] if (callee := direct_callee(op)) else []

    def _within(self, ops: Iterable[Operation]) -> dict[Operation, None]:
        def inside(op: Operation) -> list[Operation]:
            blocks = blocks_of(op)[isinstance(op, scf.IfOp) and self._is_skipped(op) :]
            return [*self._callees(op), *(inner for block in blocks for inner in block.ops)]

        return reachable(ops, inside)

    def _accesses_within(self, op: Operation) -> list[Access]:
        if op not in self._accesses:
            self._accesses[op] = [x for x in self._within([op]) if isinstance(x, Access)]
        return self._accesses[op]

    def reads_before(self, op: Operation) -> list[script.GetAttrOp]:
        return [x for x in self.accesses_before(op) if isinstance(x, script.GetAttrOp)]

    def accesses_before(self, op: Operation) -> dict[Access, None]:
        """Those that may have run earlier in the same call."""

        def earlier(op: Operation) -> Iterator[Operation]:
            if isinstance(op, scf.ForOp | scf.WhileOp):
                yield op
            previous = None if isinstance(op, func.FuncOp) else op.prev_op
            while previous is not None:
                yield previous
                previous = previous.prev_op
            if isinstance(parent := op.parent_op(), script.TryOp):
                yield parent

        found = dict.fromkeys(other for x in self.around(op) for other in earlier(x))
        return dict.fromkeys(x for other in found for x in self._accesses_within(other))

    def may_repeat(self, op: Operation) -> bool:
        """Within one call."""
        return any(
            isinstance(x, scf.ForOp | scf.WhileOp) or len(self._callers.get(x, ())) > 1
            for x in self.around(op)
        )

    def around(self, op: Operation) -> dict[Operation, None]:
        """The op, and all that may be under way while it runs."""
        return reachable([op], lambda x: [*enclosing(x), *self._callers.get(x, ())])


def is_untracked(value: SSAValue, user: Operation) -> bool:
    """Whether a tensor was made without a history, and nothing has used it before this op."""
    maker = value.owner
    if not isinstance(maker, AtenOp) or passes_history(maker.call.operator) or maker.written:
        return False
    between = maker.next_op
    while between is not None and between is not user:
        if any(value in op.operands for op in between.walk()):
            return False
        between = between.next_op
    return between is user


def _passing_history(op: AtenOp) -> Iterable[SSAValue]:
    """Without `create_graph` a derivative has none, unless it is the seed itself."""
    if op.operator_name == "aten::grad" and op.literal("create_graph") is False:
        return [seeds] if (seeds := op.operand("grad_outputs")) else []
    return op.operands


class Sources:
    """By place, whatever the order of the program."""

    def __init__(self, found: PointsTo, follows_results: bool) -> None:
        """Without `follows_results`, a tensor comes only from what it is an alias of."""
        self.found = found
        self._operands: dict[Place, list[SSAValue]] = defaultdict(list)
        for op in ops_in(found.program) if follows_results else ():
            if isinstance(op, AtenOp):
                operands = [x for x in _passing_history(op) if not is_untracked(x, op)]
                for value in (*op.results, *op.written):
                    for place in (*found.places.get(value, ()), *found.new_items(value)):
                        self._operands[place] += operands

    def follow_grads(self, ops: Iterable[Operation]) -> None:
        """With `create_graph`, `backward` gives each `.grad` a history. That shares its tensor's
        place, so the tensor then seems to come from the outputs too."""
        calls = [op for op in ops if isinstance(op, AtenOp)]
        backwards = (op for op in calls if op.operator_name == "aten::backward")
        operands = [
            x for op in backwards if op.literal("create_graph") is not False for x in op.operands
        ]
        for op in (op for op in calls if op.operator_name == "prim::grad"):
            for place in self.found.places.get(op.subject, ()):
                self._operands[place] += operands

    def of(self, value: SSAValue) -> dict[Place, None]:
        places = self.found.places

        def earlier(place: Place) -> list[Place]:
            operands = self._operands.get(place, ())
            return [*self.found.held(place), *(x for v in operands for x in places.get(v, ()))]

        return reachable(places.get(value, ()), earlier)
