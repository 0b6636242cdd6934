"""Runs a function's ops on stand-ins.

A question that the facts leave open, such as a branch's condition, is traced for both answers from
the op that asked it. The two ways are joined as soon as they differ only in values and sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref
from verglas.dialects.regions import blocks_of, enclosing, terminator
from verglas.dialects.types import type_of
from verglas.errors import ProgramError
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.tracing.boxes import PEELED, ROLLED, UNROLLED, WIDEST_REACH, Site, Unjoinable
from verglas.lowering.tracing.calls import Calls, Message
from verglas.lowering.tracing.containers import Container, kind_of
from verglas.lowering.tracing.graph import Undecided
from verglas.lowering.tracing.inputs import Inputs
from verglas.lowering.tracing.joins import UNDEFINED
from verglas.lowering.tracing.numbers import StandIn
from verglas.lowering.tracing.rehearsal import Rehearsal
from verglas.lowering.tracing.tensors import Traced
from verglas.operators.autograd import Autograd
from verglas.operators.conditions import Condition, negation
from verglas.operators.symbolic import Flag, Symbolic, known
from verglas.state.objects import type_test

_SHORT_LOOP = 16
"""A loop of no more turns is unrolled whatever its size, as one over a model's layers is."""
_UNROLLED_OPS = 300
_MOST_UNROLLED_OPS = 20_000
_MOST_UNROLLED_TURNS = 4096
_MOST_OPEN_TURNS = 8
"""Of a loop that cannot stay one, and of which each turn may be the last."""
_MOST_STEPS = 200_000
_MOST_BRANCHES = 400
_LARGE_FUNCTION = 500
_MOST_VERSIONS_BY_DATA = 3

_LOWERED = (
    *(scf.IfOp, scf.ForOp, scf.WhileOp, scf.YieldOp, scf.ConditionOp),
    *(script.TryOp, script.YieldOp, script.RaiseOp, script.ConstantOp, script.UndefinedOp),
    *(script.CastOp, script.ListOp, script.DictOp, script.TupleOp, script.UnpackOp),
    *(script.IsInstanceOp, script.SameOp, script.GetAttrOp, script.SetAttrOp, script.SubmoduleOp),
)

Watcher = Callable[[Operation, Inputs], None]
"""Is shown each op before it is traced."""


def can_lower(op: Operation) -> bool:
    """Whether an op lowers for some inputs, its regions aside."""
    if isinstance(op, AtenOp):
        return op.call.operator.native
    return isinstance(op, _LOWERED)


@dataclass(frozen=True)
class Goal:
    """Where tracing stops, and what it gives there."""

    op: Operation
    finish: Callable[[], Sequence[Any]]
    site: Site | None


class Progress(NamedTuple):
    """Of a loop that is being unrolled."""

    turns: int
    emitted: int


class Tracer:
    def __init__(self, calls: Calls, watcher: Watcher | None = None) -> None:
        self.watcher = watcher
        self.calls, self.inputs, self.plan = calls, calls.inputs, calls.plan
        self.graph, self.control = calls.graph, calls.control
        self.values: dict[Any, Any] = {}
        self.steps = self.branches = 0
        calls.recorder.item, calls.recorder.repeat = calls.numbers.item, self.repeat

    def bind(self, targets: Sequence[SSAValue], values: Sequence[Any]) -> None:
        self.values.update(zip(targets, values, strict=True))

    def look_up(self, values: Sequence[SSAValue]) -> list[Any]:
        return [self.values[value] for value in values]

    def run(self, op: Operation, goal: Goal) -> Sequence[Any]:
        graph = self.graph
        while True:
            graph.op, mark, self.steps = op, graph.mark(), self.steps + 1
            try:
                if self.steps > _MOST_STEPS + 20 * self.plan.size:
                    raise Refusal("it leads to too many ways through the function")
                if op is goal.op:
                    return goal.finish()
                op = self.step(op)
            except Undecided as question:
                graph.op, condition = op, question.condition
            except ProgramError as error:
                raise WouldRaise(str(error), op) from None
            except Refusal as refusal:
                refusal.op = refusal.op or op
                raise
            else:
                continue
            graph.rewind(mark, condition)
            if (following := self._join_early(op, condition, goal)) is not None:
                op = following
                continue
            if goal.site is None and self._prune(op, condition):
                continue
            mark, values = graph.mark(), self.values
            try:
                return self._branch(op, condition, goal, Site("branch", op, goal.site))
            except Unjoinable as refusal:
                graph.roll_back(mark)
                graph.op, self.values, refusal.op = op, values, refusal.op or _construct(op)
                if goal.site is not None or (truth := graph.example_truth(condition)) is None:
                    raise
                # Calls that go the other way get a version of their own.
                graph.require(condition if truth else negation(condition), str(refusal), True)

    def _prune(self, op: Operation, condition: Condition) -> bool:
        """Ways that never join would each get a backward pass of their own. In a large function,
        one that no call has taken yet is left to a later version."""
        graph, history = self.graph, self.graph.history
        is_large = isinstance(self.calls.recorder, Autograd) and self.plan.size > _LARGE_FUNCTION
        if not (is_large and history.prunes and history.guesses):
            return False
        truth = graph.example_truth(condition)
        if truth is None and history.versions < _MOST_VERSIONS_BY_DATA:
            truth = Rehearsal(self.inputs).truth(condition)
        if truth is None or history.count((op, "way"), truth) > 1:
            return False
        message = "the code was made for calls that go the other way"
        graph.require(condition if truth else negation(condition), message, is_guess=True)
        return True

    def _branch(self, op: Operation, condition: Condition, goal: Goal, site: Site) -> Sequence[Any]:
        values, self.branches = self.values, self.branches + 1
        if self.branches > _MOST_BRANCHES + self.plan.size:
            raise Refusal("it leads to too many ways through the function", _construct(op))

        def arm() -> Sequence[Any]:
            self.values = values.copy()
            try:
                return self.run(op, goal)
            finally:
                self.values = values

        in_loop = any(isinstance(x, scf.ForOp | scf.WhileOp) for x in (op, *enclosing(op)))
        return self.control.branch(condition, arm, site, stacks_lists=in_loop)

    def _join_early(self, op: Operation, condition: Condition, goal: Goal) -> Operation | None:
        """Gives the op at which the two ways have become one again, if they do before the goal."""
        site = Site("branch", op, goal.site)
        for reach, (stop, live) in enumerate(_meeting_points(op, goal.op)):
            if reach < self.plan.reach[op]:
                continue
            mark = self.graph.mark()
            try:
                early = Goal(stop, partial(self.look_up, live), site)
                self.bind(live, self._branch(op, condition, early, site))
            except Unjoinable:
                self.graph.roll_back(mark)
                self.plan.reach[op], self.graph.op = max(self.plan.reach[op], reach + 1), op
            else:
                return stop
        self.plan.reach[op] = WIDEST_REACH
        return None

    def step(self, op: Operation) -> Operation:
        """Traces one op, or enters or leaves one, and gives the next."""
        operands = self.look_up(op.operands)
        if not can_lower(op):
            raise Refusal(_why_not(op))
        if self.watcher:
            self.watcher(op, self.inputs)
        match op:
            case scf.IfOp():
                region = op.regions[not self.calls.open(operands[0])]
                first = region.blocks[0].first_op if region.blocks else None
                return first or self.leave(op, ())
            case script.TryOp():  # the handler runs only in the interpreter
                return _first(blocks_of(op)[0])
            case scf.ForOp():
                return self.count_on(op, self.calls.open(operands[0]), operands[3:], None)
            case scf.WhileOp():
                self.values[op] = Progress(0, self.graph.emitted)
                self.bind(op.before_region.block.args, operands)
                return _first(op.before_region.block)
            case scf.ConditionOp() | scf.YieldOp() | script.YieldOp():
                return self.end_of_block(op, operands)
        return self.leave(op, self.results(op, operands))

    def leave(self, op: Operation, results: Sequence[Any]) -> Operation:
        self.bind(op.results, results)
        assert op.next_op
        return op.next_op

    def end_of_block(self, op: Operation, operands: list[Any]) -> Operation:
        parent = op.parent_op()
        assert parent
        if isinstance(parent, scf.ForOp):
            index, step = map(
                self.calls.open, self.look_up([parent.body.block.args[0], parent.step])
            )
            return self.count_on(parent, index + step, operands, self.values[parent])
        if not isinstance(parent, scf.WhileOp):
            return self.leave(parent, operands)
        if isinstance(op, scf.ConditionOp):
            return self.go_on(parent, self.calls.open(operands[0]), operands[1:])
        self.bind(parent.before_region.block.args, operands)
        return _first(parent.before_region.block)

    def results(self, op: Operation, operands: list[Any]) -> Sequence[Any]:
        calls, graph = self.calls, self.graph
        match op:
            case AtenOp():
                return calls.call(op, operands)
            case script.ConstantOp():
                return [op.value.data]
            case script.UndefinedOp():
                return [UNDEFINED]
            case script.CastOp():
                return operands
            case script.GetAttrOp():
                owner = self.receiver(operands[0])
                value = self.inputs.slot(owner, op.key).value
                if op.key in self.inputs.heap.value(owner).cls.lacking:
                    calls.open(value)  # so that each call checks it, even if it is only passed on
                return [value]
            case script.SetAttrOp():
                graph.set(self.inputs.slot(self.receiver(operands[0]), op.key), operands[1])
                return ()
            case script.SubmoduleOp():
                return [self.submodule(self.receiver(operands[0]), calls.open(operands[1]))]
            case script.TupleOp():
                return [tuple(operands)]
            case script.ListOp():
                return [Container(operands, graph.tick())]
            case script.DictOp():
                keys = [calls.exact(calls.open(key)) for key in operands[::2]]
                if any(isinstance(key, Traced) for key in keys):
                    raise Refusal("it makes a dict whose keys are tensors")
                return [Container(dict(zip(keys, operands[1::2], strict=True)), graph.tick())]
            case script.UnpackOp():
                return calls.unpacked(calls.open(operands[0]), len(op.results))
            case script.SameOp():
                return [self.inputs.same(*map(calls.identity, operands))]
            case script.IsInstanceOp():
                return [type_test(type_of(op.input), op.type)(self.sample(operands[0]))]
        assert isinstance(op, script.RaiseOp)
        message = calls.open(operands[0])
        text = message.text if isinstance(message, Message) else message
        raise ProgramError(f"{op.label.data.removeprefix('builtins.')}: {text}")

    def receiver(self, value: Any) -> Ref:
        if not isinstance(value := self.calls.open(value), Ref):
            raise ProgramError("an object is used before it is set")
        return value

    def submodule(self, owner: Ref, key: Any) -> Any:
        for field, _ in self.inputs.heap.value(owner).items():
            if key == (
                int(field.key) if field.key.isdigit() and kind_of(key) is int else field.key
            ):
                return self.inputs.slot(owner, field.key).value
        raise ProgramError("there is no such submodule")

    def sample(self, value: Any) -> Any:
        """A run-time value of the same type."""

        def leaf(x: Any) -> Any:
            if isinstance(x, StandIn):
                return kind_of(x)()
            if isinstance(x, Ref):
                return self.inputs.heap.value(x)
            return x.layout if isinstance(x, Traced) else x.text if isinstance(x, Message) else x

        return self.calls.deep(value, leaf)

    # Loops.

    def count_on(
        self, op: scf.ForOp, index: Any, carried: list[Any], done: Progress | None
    ) -> Operation:
        """Starts a turn of a `for`, or the rest of it as a loop."""
        stop, step = map(self.calls.open, self.look_up([op.ub, op.step]))
        step, block = self.calls.exact(step), op.body.block
        if step < 1:
            raise Refusal("its step is not positive", op)
        done = done or Progress(0, self.graph.emitted)
        if not known(index >= stop) and self._stays_a_loop(op, done, (stop - index) // step):

            def turn(position: Any, values: Sequence[Any]) -> Sequence[Any]:
                return self.through(block, [position, *values], op)

            loop = partial(self.control.counted_loop, (index, stop, step), carried, turn)
            if (results := self.rolled(op, loop)) is not None:
                return self.leave(op, results)
        if not index < stop:
            return self.leave(op, carried)
        self.bind(block.args, [index, *carried])
        self.values[op] = done._replace(turns=done.turns + 1)
        return _first(block)

    def go_on(self, op: scf.WhileOp, truth: Any, passed: list[Any]) -> Operation:
        """Starts a turn of a `while`, or the rest of it as a loop."""
        done, (test, body) = self.values[op], blocks_of(op)
        remaining = None if isinstance(truth, Flag) else max(done.turns - _SHORT_LOOP + 3, 1)
        if truth is not False and self._stays_a_loop(op, done, remaining):

            def turn(values: Sequence[Any]) -> Sequence[Any]:
                return self.through(test, self.through(body, values, op), op)

            loop = partial(self.control.open_loop, truth, passed, turn)
            if (results := self.rolled(op, loop)) is not None:
                return self.leave(op, results)
        if not truth:
            return self.leave(op, passed)
        self.bind(body.args, passed)
        self.values[op] = done._replace(turns=done.turns + 1)
        return _first(body)

    def _stays_a_loop(self, op: Operation, done: Progress, remaining: Any) -> bool:
        level, emitted = self.plan.loops[op], self.graph.emitted - done.emitted
        is_counted = isinstance(remaining, int)
        if level >= UNROLLED:
            most = _MOST_UNROLLED_TURNS if is_counted else _MOST_OPEN_TURNS
            total = done.turns + (remaining if is_counted else 0)
            if total > most or emitted * total > _MOST_UNROLLED_OPS * max(done.turns, 1):
                raise Unjoinable(self.plan.reasons.get(op, "its values alias in many ways"), op)
            return False
        if not is_counted:
            return level == ROLLED or done.turns >= PEELED
        if not done.turns or remaining < 3:
            return False
        total = done.turns + remaining
        if total <= _SHORT_LOOP and self.graph.emitted < _MOST_UNROLLED_OPS:
            return False
        return bool(emitted * total > _UNROLLED_OPS * done.turns or total > _UNROLLED_OPS)

    def rolled(self, op: Operation, loop: Callable[[Site], Sequence[Any]]) -> Sequence[Any] | None:
        """None if the loop cannot stay one from this turn on."""
        mark, values = self.graph.mark(), self.values
        try:
            self.values = values.copy()
            return loop(Site("loop", op))
        except Refusal as refusal:
            if isinstance(refusal, WouldRaise) or not (refusal.op is None or can_lower(refusal.op)):
                raise
            self.graph.roll_back(mark)
            self.plan.loops[op] += 1
            self.plan.reasons[op] = str(refusal)
            return None
        finally:
            self.values = values

    def through(self, block: Block, arguments: Sequence[Any], loop: Operation) -> Sequence[Any]:
        self.bind(block.args, arguments)
        end = terminator(block)
        goal = Goal(end, partial(self.look_up, end.operands), Site("loop", loop))
        return self.run(_first(block), goal)

    def repeat(self, count: Any, turn: Callable[[Any], None]) -> None:
        """An operator's own loop. What it writes in place is carried from turn to turn."""
        op = self.graph.op
        assert op
        site = Site("layout", op)

        def decided(index: Any, _: Sequence[Any] = ()) -> Sequence[Any]:
            def action() -> Sequence[Any]:
                try:
                    turn(index)
                except ProgramError as error:
                    raise WouldRaise(str(error), op) from None
                return ()

            return self.control.decided(action, site)

        if isinstance(count, Symbolic) or count > 2:
            self.control.counted_loop((0, count, 1), (), decided, site)
        else:
            for index in range(count):
                turn(index)


def _first(block: Block) -> Operation:
    assert block.first_op
    return block.first_op


def _construct(op: Operation) -> Operation:
    """The loop that a terminator steers, or else the op itself."""
    parent = op.parent_op()
    return parent if parent and op.next_op is None and not isinstance(parent, func.FuncOp) else op


def _meeting_points(op: Operation, goal: Operation) -> Iterator[tuple[Operation, list[SSAValue]]]:
    """Ops before which two ways from an op might be joined, each with the values in between that
    are still needed there: just after it, and then after the last use of what was needed."""
    last = _construct(op)
    if op is goal or last.next_op is None or last.is_ancestor(goal):
        return
    block, live = last.parent, list[SSAValue](last.results)
    assert block and last.next_op
    yield last.next_op, live
    position = {other: number for number, other in enumerate(block.ops)}
    ops, start = list(position), position[last]

    def last_use(value: SSAValue) -> int:
        users = (block.find_ancestor_op_in_block(use.operation) for use in value.uses)
        return max((position[user] for user in users if user), default=-1)

    end = start
    for _ in range(3):
        following = max(map(last_use, live), default=-1)
        if not end < following < position.get(goal, len(ops) - 1):
            return
        end = following
        live = [x for other in ops[start : end + 1] for x in other.results if last_use(x) > end]
        yield ops[end + 1], live


def _why_not(op: Operation) -> str:
    if isinstance(op, AtenOp) and op.has_effect:
        return "it prints, raises, seeds a generator or draws numbers in a way that only numpy can"
    if isinstance(op, AtenOp):
        return "it runs only on numpy"
    if isinstance(op, script.UnsupportedOp):
        return "verglas does not support it"
    if isinstance(op, script.NewOp):
        return "it makes an object at run time"
    return "it is a call that cannot be inlined, or has no lowering"
