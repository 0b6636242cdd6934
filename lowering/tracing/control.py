"""Branches and loops that only the run time decides, as `scf` ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import scf
from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Block, Region, SSAValue

from verglas.dialects import lin
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.tracing.boxes import Site, Unjoinable
from verglas.lowering.tracing.graph import Scope, Undecided
from verglas.lowering.tracing.joins import Filling, Join
from verglas.lowering.tracing.tensors import TensorRecorder
from verglas.operators import sizes
from verglas.operators.conditions import Comparison, Condition, all_of, negation
from verglas.operators.facts import Contradiction, Range
from verglas.operators.sizes import Size
from verglas.operators.symbolic import condition_of, greatest, unwrap

Values = Sequence[Any]
_MOST_ROUNDS = 8
_DEEPEST = 200


@dataclass
class Turn:
    """The body of a loop, while it is being traced."""

    site: Site
    start: int
    count: Any
    """Of all turns, or None for a `while`."""


def _has_guessed(scope: Scope) -> bool:
    return any(lin.GUESS in op.attributes for op in scope.block.walk())


class Control:
    def __init__(self, recorder: TensorRecorder, open_: Callable[[Any], Any]) -> None:
        self.recorder, self.graph, self.open = recorder, recorder.graph, open_
        self.turns: list[Turn] = []

    def branch(
        self, condition: Condition, arm: Callable[[], Values], site: Site, stacks_lists: bool
    ) -> Values:
        """Traces `arm` where the condition holds and where it does not, and joins what it gives.

        An arm that raises is an assertion, and the other goes on in line.
        """
        graph, start = self.graph, self.graph.tick()
        if len(graph.scopes) > _DEEPEST:
            raise Refusal("it lies behind too many run-time conditions", graph.op)
        op, cases = graph.op, (condition, negation(condition))
        ways, failures = [Scope(graph.facts), Scope(graph.facts)], dict[int, Exception]()
        try:
            for number, (way, case) in enumerate(zip(ways, cases, strict=True)):
                if failure := self._traced(way, case, arm):
                    failures[number] = failure
                graph.op = op
            if not failures:
                join = Join(self.recorder, self.open, ways, start, site, condition, stacks_lists)
        except BaseException:
            for way in ways:
                way.discard()
            raise
        for number, failure in failures.items():
            self._rule_out(cases[number], ways[number], failure)
        if len(failures) == 2:
            raise next(
                (x for x in failures.values() if not isinstance(x, Contradiction)), WouldRaise("")
            )
        if failures:
            (number,) = failures
            graph.absorb(ways[not number])
            return ways[not number].values
        for number, way in enumerate(ways):
            way.block.add_op(scf.YieldOp(*(hole.given[number] for hole in join.holes)))
        types = [hole.given[0].type for hole in join.holes]
        made = graph.emit(
            scf.IfOp(graph.boolean(condition), types, [ways[0].block], [ways[1].block])
        )
        return join.fill(made.results)[0]

    def _traced(self, way: Scope, case: Condition, arm: Callable[[], Values]) -> Exception | None:
        """Gives why the arm has no end, if it has none."""
        graph = self.graph
        try:
            way.facts = way.facts.assuming(case)
            with graph.inside(way):
                way.values = arm()
        except (Contradiction, WouldRaise) as failure:
            return failure
        except Unjoinable:
            raise
        except Refusal as refusal:
            # The call at hand does not come here. One that does is lowered on its own.
            if graph.example_truth(case) is not False or self.turns:
                raise
            return refusal
        return None

    def _rule_out(self, case: Condition, way: Scope, failure: Exception) -> None:
        graph, op = self.graph, self.graph.op
        if isinstance(failure, WouldRaise) and _has_guessed(way):
            # It raises only where its guesses hold, so those are checked first.
            way.block.add_op(scf.YieldOp())
            graph.emit(scf.IfOp(graph.boolean(case), [], [way.block], [Block([scf.YieldOp()])]))
        else:
            way.discard()
        if isinstance(failure, Refusal):
            graph.op = failure.op or op
            is_guess = not isinstance(failure, WouldRaise)
            graph.emit_assertion(negation(case), str(failure), is_guess)
        graph.op = op

    def decided(self, action: Callable[[], Values], site: Site) -> Values:
        """What the action gives, with a branch for each question that it asks."""
        mark = self.graph.mark()
        try:
            return action()
        except Undecided as question:
            self.graph.rewind(mark, question.condition)
            return self.branch(question.condition, lambda: self.decided(action, site), site, True)

    def _settled(
        self, initial: Values, turn: Callable[[Block, Values], Values], site: Site, count: Any
    ) -> tuple[Join, Filling]:
        """Traces a loop's body until what it carries is general enough for every turn.

        The body's block gets an argument for each hole, after those that `turn` gives it.
        """
        graph, start = self.graph, self.graph.tick()
        op = graph.op
        join: Join | None = None
        for _ in range(_MOST_ROUNDS):
            entry, body = Scope(graph.facts, values=initial), Scope(graph.facts)
            self.turns.append(Turn(site, graph.tick(), count))
            try:
                with graph.inside(body):
                    holes = enumerate(join.holes if join else ())
                    arguments = [body.block.insert_arg(x.given[0].type, i) for i, x in holes]
                    values, filling = join.fill(arguments) if join else (initial, Filling({}))
                    body.values = turn(body.block, values)
                graph.op = op
                found = Join(self.recorder, self.open, [entry, body], start, site, None, True)
            except BaseException as failure:
                may_succeed = isinstance(failure, WouldRaise) and _has_guessed(body)
                entry.discard()
                body.discard()
                if may_succeed:  # it is traced again, with its first turn as a branch
                    graph.history.guesses = False
                    raise Unjoinable("whether its loop raises depends on a guess") from None
                raise
            finally:
                self.turns.pop()
            if join and found.signature == join.signature:
                graph.absorb(entry)
                made = (filling.made.get(hole) for hole in join.holes)
                return found, Filling({}, dict(zip(found.holes, made, strict=True)))
            entry.discard()
            body.discard()
            join = found
        raise Unjoinable("what the loop carries does not settle")

    def counted_loop(
        self,
        bounds: tuple[Any, Any, int],
        initial: Values,
        turn: Callable[[Any, Values], Values],
        site: Site,
    ) -> Values:
        graph, (first, stop, step) = self.graph, unwrap(bounds)
        count = greatest((bounds[1] - bounds[0] + step - 1) // step, 0)
        limits = Range(graph.facts.range(first).low, graph.facts.range(stop).high - 1)

        def counted(block: Block, values: Values) -> Values:
            index = graph.symbol(block.insert_arg(i64, 0), limits, graph.typical(first))
            inside = all_of(Comparison("le", first, index), Comparison("lt", index, stop))
            graph.facts = graph.facts.assuming(inside)
            return turn(graph.size(index), values)

        try:
            join, inside = self._settled(initial, counted, site, count)
        except (WouldRaise, Contradiction) as failure:
            graph.require(condition_of(count == 0), str(failure))
            return initial
        body = join.ways[1].block
        body.add_op(scf.YieldOp(*(hole.given[1] for hole in join.holes)))
        lower, upper, stride = map(graph.number, (first, stop, step))
        inits = [hole.given[0] for hole in join.holes]
        loop = graph.emit(scf.ForOp(lower, upper, stride, inits, Region(body)))
        values, after = join.fill(loop.results)
        for hole, symbol in inside.made.items():
            if symbol is not None and hole in after.made and hole.sizes:
                self._note_steady_growth(hole.sizes, symbol, after.made[hole], count, join.start)
        return values

    def _note_steady_growth(
        self, pair: Sequence[Any], inside: Size, after: Size, count: Any, start: int
    ) -> None:
        """What grows by the same amount on each turn, as a list does, follows from their count."""
        graph = self.graph
        if all(isinstance(size, sizes.Size) for size in pair):
            growth = pair[1] - inside
            if graph.predates(growth, start) and not graph.may_wrap(after):
                final = Comparison("eq", after, pair[0] + growth * unwrap(count))
                graph.facts = graph.facts.assuming(final)

    def open_loop(
        self, goes_on: Any, initial: Values, turn: Callable[[Values], Values], site: Site
    ) -> Values:
        """A `while`. `turn` gives whether there is another, and then the values for it."""
        graph, again = self.graph, list[SSAValue]()

        def tested(_: Block, values: Values) -> Values:
            truth, *values = turn(values)
            again[:] = [graph.boolean(graph.facts.decided(condition_of(self.open(truth))))]
            return values

        try:
            join, _ = self._settled(initial, tested, site, None)
        except WouldRaise as failure:
            graph.require(negation(condition_of(goes_on)), str(failure))
            return initial
        types = [hole.given[0].type for hole in join.holes]
        test, body = Block(arg_types=[i1, *types]), join.ways[1].block
        test.add_op(scf.ConditionOp(*test.args))
        body.add_op(scf.YieldOp(*again, *(hole.given[1] for hole in join.holes)))
        inits = [graph.boolean(condition_of(goes_on)), *(hole.given[0] for hole in join.holes)]
        loop = graph.emit(scf.WhileOp(inits, types, Region(test), Region(body)))
        return join.fill(loop.results)[0]
