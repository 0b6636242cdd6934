"""Reverse mode over ops and regions. The way back through a region computes its values again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, Region, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of
from verglas.errors import UnsupportedError
from verglas.operators import primitives as p
from verglas.operators.gradients import Step, pull_back
from verglas.operators.gradients.base import zeros_like
from verglas.operators.symbolic import unwrap
from verglas.operators.tensor import Tensor
from verglas.transforms.lin_differentiate.dependence import Dependence, Depends, carrying
from verglas.transforms.lin_differentiate.flows import Flow, added, condition, masked
from verglas.transforms.lin_differentiate.history import History
from verglas.transforms.lin_differentiate.writing import Values, Writer
from verglas.transforms.lin_expand.building import stand_ins

Gradients = Sequence[Flow | None]
Found = list[tuple[SSAValue, Flow]]
_MOVING = (p.Watch, p.Cast, p.Concat, p.Gather, p.Pad, p.UpdateSlice)


def _are_masked(flows: Sequence[Flow]) -> bool:
    return all(flow.is_masked or flow.counts is None for flow in flows)


class Reverse:
    """One sweep, from some outputs back to the sources of a dependence."""

    def __init__(self, writer: Writer, dependence: Dependence) -> None:
        self.writer, self.depends = writer, dependence
        self.totals: dict[SSAValue, Flow] = {}

    def sweep(self, ops: Sequence[Operation], outputs: Values, seeds: Gradients) -> None:
        """`ops` are in the order in which they run."""
        for output, seed in zip(outputs, seeds, strict=True):
            self.add(output, seed)
        for op in reversed(ops):
            gradients = [self.totals.get(result) for result in op.results]
            if any(gradient is not None for gradient in gradients):
                if sources := [*filter(self.depends, carrying(op))]:
                    self.writer.op = op
                    self.back(op, gradients, sources)

    def add(self, value: SSAValue, flow: Flow | None) -> None:
        if flow is None or not self.depends(value):
            return
        if (total := self.totals.get(value)) is not None:
            flow = added(self.writer, total, flow)
        elif None not in (shape := spec_of(value).shape):
            flow = flow._replace(gradient=self.writer.shaped(flow.gradient, shape))
        self.totals[value] = flow

    def back(self, op: Operation, gradients: Gradients, sources: Values) -> None:
        found: Iterable[tuple[SSAValue, Flow | None]]
        match op, gradients:
            case lin.PrimitiveOp(), [Flow(gradient, counts, is_masked)]:
                *operands, result = map(self.writer.tensor, (*op.operands, op.result))
                step = Step(op.primitive.map_fields(stand_ins), operands, result, gradient)
                first = isinstance(op, lin.DerivedOp)
                wanted = [i for i, x in enumerate(op.operands) if i >= first and x in sources]
                keeps_zeros = op.primitive.is_view or isinstance(op.primitive, _MOVING)
                found = [
                    (op.operands[i], Flow(x, counts, is_masked and keeps_zeros))
                    for i, x in self.pulled(step, wanted)
                ]
            case lin.MatchOp(), [flow]:
                found = [(op.input, flow)]
            case scf.IfOp(), _:
                found = self.branch(op, gradients, sources)
            case scf.ForOp(), _:
                found = self.counted_loop(op, gradients)
            case scf.WhileOp(), _:
                given = self.recomputed(lambda: self.as_counted(op), gradients, sources)
                found = zip(sources, given, strict=True)
            case _:
                raise UnsupportedError(f"the derivative of {op.name} is not supported")
        for value, flow in found:
            self.add(value, flow)

    def pulled(self, step: Step[Any], positions: Sequence[int]) -> Iterable[tuple[int, Tensor]]:
        return pull_back(step, positions)

    def recomputed(
        self, write: Callable[[], Values], seeds: Gradients, sources: Values
    ) -> Gradients:
        """Writes some forward code, and then the way from its results back to the sources."""
        writer, start = self.writer, len(self.writer.written)
        outputs = write()
        ops = [op for op in list(writer.written)[start:] if op.parent is writer.point.block]
        inner = type(self)(writer, Dependence(lambda _: False))
        defined = {result for op in ops for result in op.results}
        used = (x for x in (*outputs, *(x for op in ops for x in carrying(op))) if x not in defined)
        inner.depends.known |= dict.fromkeys(used, Depends.NEVER)
        inner.depends.known |= dict.fromkeys(sources, Depends.ALWAYS)
        inner.sweep(ops, outputs, seeds)
        return [inner.totals.get(source) for source in sources]

    def _filled(self, gradient: Tensor | None, like: Tensor) -> SSAValue:
        writer = self.writer
        return writer.value(
            writer.shaped(zeros_like(like) if gradient is None else gradient, like.shape)
        )

    def branch(self, op: scf.IfOp, seeds: Gradients, sources: Values) -> Found:
        writer, arms = self.writer, [Block(), Block()]
        likes, flows = [*map(writer.named, sources)], []
        for arm, block in zip(arms, blocks_of(op), strict=True):
            with writer.inside(arm):
                flows.append(self.recomputed(partial(writer.again, block, ()), seeds, sources))
        # Sources that count alike in each arm share a condition, so their sums need no masks.
        pairs = [*zip(*flows, strict=True)]
        kinds = [tuple(flow.counts if flow else False for flow in pair) for pair in pairs]
        differing = {kind: i for i, kind in enumerate(kinds) if kind[0] is not kind[1]}
        for arm, found in zip(arms, flows, strict=True):
            with writer.inside(arm):
                gradients = map(self._filled, (flow and flow.gradient for flow in found), likes)
                conditions = (condition(writer, found[i]) for i in differing.values())
                end = writer.emit(scf.YieldOp(*gradients, *conditions))
        results = writer.emit(scf.IfOp(op.cond, end.operand_types, arms[:1], arms[1:])).results
        counts = dict(zip(differing, results[len(sources) :], strict=True))
        return [
            (x, Flow(writer.tensor(g), counts.get(kind, present[0].counts), _are_masked(present)))
            for x, g, kind, pair in zip(sources, results, kinds, pairs, strict=False)
            if (present := [*filter(None, pair)])
        ]

    def counted_loop(self, op: scf.ForOp, seeds: Gradients) -> Found:
        """Runs the loop again to keep what it carries, and then its turns from last to first."""
        writer, body = self.writer, op.body.block
        first, stop, step = map(writer.as_size, (op.lb, op.ub, op.step))
        turns = writer.number(unwrap(stop - first + step - 1) // unwrap(step))
        count = writer.as_size(writer.emit(arith.MaxSIOp(turns, writer.number(0))).result)
        histories = [History(writer, x.type, count) for x in op.iter_args]

        def forward(turn: Any, carried: Values) -> Values:
            return writer.again(body, [writer.number(first + turn * step), *carried])

        def keeping(turn: Any, values: Values) -> Values:
            carried, kept = values[: len(histories)], iter(values[len(histories) :])
            pairs = zip(histories, carried, strict=True)
            rows = [row for history, x in pairs for row in history.written(kept, turn, x)]
            return [*forward(turn, carried), *rows]

        empty = [rows for history in histories for rows in history.empty()]
        kept = writer.counted(count, [*op.iter_args, *empty], keeping)[len(histories) :]
        moving = [i for i, x in enumerate(body.args[1:]) if self.depends.known.get(x)]
        used = {x for inner in body.walk() for x in inner.operands}
        outer = [x for x in carrying(op) if x in used and self.depends(x)]

        def backward(done: Any, given: Gradients) -> tuple[Values, Gradients]:
            turn, rows = count - 1 - done, iter(kept)
            carried = [history.read(rows, turn) for history in histories]
            by_position = dict(zip(moving, given, strict=True))
            seeds = [by_position.get(i) for i in range(len(carried))]
            sources = [*(carried[i] for i in moving), *outer]
            return sources, self.recomputed(lambda: forward(turn, carried), seeds, sources)

        ends = [(op.results[i], seeds[i]) for i in moving]
        flows = self._turns_back(count, ends, outer, backward)
        pairs = zip([*(op.iter_args[i] for i in moving), *outer], flows, strict=True)
        return [(x, flow) for x, flow in pairs if flow]

    def _turns_back(
        self,
        count: Any,
        ends: Sequence[tuple[SSAValue, Flow | None]],
        outer: Values,
        backward: Callable[[Any, Gradients], tuple[Values, Gradients]],
    ) -> Gradients:
        """A loop that carries the gradients of the ends, sums those of the outer values, and also
        carries the condition of each. It is written again if one that seemed certain is not."""
        writer, size = self.writer, len(ends) + len(outer)
        certain = {i for i, (_, flow) in enumerate(ends) if flow and flow.counts is None}
        found: Gradients = ()

        def flows_of(values: Values) -> list[Flow]:
            return [
                Flow(writer.named(x), None if i in certain else values[size + i])
                for i, x in enumerate(values[:size])
            ]

        def values_of(pairs: Iterable[tuple[SSAValue, Flow | None]]) -> list[SSAValue]:
            gradients, conditions = [], []
            for x, flow in pairs:
                gradients.append(self._filled(flow and masked(writer, flow), writer.named(x)))
                conditions.append(condition(writer, flow))
            return gradients + conditions

        def turn(done: Any, values: Values) -> Values:
            nonlocal found
            before = flows_of(values)
            sources, found = backward(done, before[: len(ends)])
            sums = zip(before[len(ends) :], found[len(ends) :], strict=True)
            after = [*found[: len(ends)], *(added(writer, a, b) if b else a for a, b in sums)]
            results = values_of(zip(sources, after, strict=True))
            return [writer.matched(x, like.type) for x, like in zip(results, values, strict=True)]

        initial = values_of([*ends, *((x, None) for x in outer)])
        for i, (x, _) in enumerate(ends):
            initial[i] = writer.matched(initial[i], x.type)
        while True:
            results = writer.counted(count, initial, turn)
            again = {i for i, flow in enumerate(found) if flow and flow.counts is None}
            if certain <= again:
                flows = enumerate(flows_of(results))
                return [flow if i < len(ends) or found[i] else None for i, flow in flows]
            certain &= again

    def as_counted(self, op: scf.WhileOp) -> Values:
        """Counts the turns of a `while`, and writes it as a `for` of that many."""
        writer, (test, body) = self.writer, blocks_of(op)
        with writer.inside(Block(arg_types=[i64, *test.arg_types])) as before:
            goes_on, *passed = writer.again(test, before.args[1:])
            writer.emit(scf.ConditionOp(goes_on, before.args[0], *passed))
        with writer.inside(Block(arg_types=[i64, *body.arg_types])) as after:
            following = writer.number(writer.as_size(after.args[0]) + 1)
            writer.emit(scf.YieldOp(following, *writer.again(body, after.args[1:])))
        initial = [writer.number(0), *op.operands]
        counting = writer.emit(scf.WhileOp(initial, after.arg_types, Region(before), Region(after)))

        def turn(_: Any, carried: Values) -> Values:
            return writer.again(body, writer.again(test, carried)[1:])

        last = writer.counted(writer.as_size(counting.results[0]), op.operands, turn)
        return writer.again(test, last)[1:]


class Usage(Reverse):
    """Finds only the conditions under which values are used, even with a derivative of zero."""

    def pulled(self, step: Step[Any], positions: Sequence[int]) -> Iterable[tuple[int, Tensor]]:
        return [(i, zeros_like(step.operands[i])) for i in positions]
