"""Reverse mode over ops and regions. The way back through a region computes its values again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, Region, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of
from verglas.errors import UnsupportedError
from verglas.operators.gradients import Step, pull_back
from verglas.operators.gradients.base import zeros_like
from verglas.operators.symbolic import unwrap
from verglas.operators.tensor import Tensor
from verglas.transforms.lin_differentiate.dependence import Dependence, Depends, carrying
from verglas.transforms.lin_differentiate.history import History
from verglas.transforms.lin_differentiate.writing import Values, Writer
from verglas.transforms.lin_expand.building import stand_ins

Gradients = Sequence[Tensor | None]


class Reverse:
    """One sweep, from some outputs back to the sources of a dependence."""

    def __init__(self, writer: Writer, dependence: Dependence) -> None:
        self.writer, self.depends = writer, dependence
        self.totals: dict[SSAValue, Tensor] = {}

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

    def add(self, value: SSAValue, gradient: Tensor | None) -> None:
        if gradient is None or not self.depends(value):
            return
        if (total := self.totals.get(value)) is not None:
            gradient = total + self.writer.shaped(gradient, total.shape)
        elif None not in (shape := spec_of(value).shape):
            gradient = self.writer.shaped(gradient, shape)
        self.totals[value] = gradient

    def back(self, op: Operation, gradients: Gradients, sources: Values) -> None:
        match op, gradients:
            case lin.PrimitiveOp(), [Tensor() as gradient]:
                *operands, result = map(self.writer.tensor, (*op.operands, op.result))
                step = Step(op.primitive.map_fields(stand_ins), operands, result, gradient)
                first = isinstance(op, lin.DerivedOp)
                wanted = [i for i, x in enumerate(op.operands) if i >= first and x in sources]
                found = [(op.operands[i], x) for i, x in pull_back(step, wanted)]
            case lin.MatchOp(), [Tensor() as gradient]:
                found = [(op.input, gradient)]
            case scf.IfOp(), _:
                found = [*zip(sources, self.branch(op, gradients, sources), strict=True)]
            case scf.ForOp(), _:
                found = self.counted_loop(op, gradients)
            case scf.WhileOp(), _:
                given = self.recomputed(lambda: self.as_counted(op), gradients, sources)
                found = [(x, g) for x, g in zip(sources, given, strict=True) if g is not None]
            case _:
                raise UnsupportedError(f"the derivative of {op.name} is not supported")
        for value, gradient in found:
            self.add(value, gradient)

    def recomputed(
        self, write: Callable[[], Values], seeds: Gradients, sources: Values
    ) -> Gradients:
        """Writes some forward code, and then the way from its results back to the sources."""
        writer, start = self.writer, len(self.writer.written)
        outputs = write()
        ops = [op for op in list(writer.written)[start:] if op.parent is writer.point.block]
        inner = Reverse(writer, Dependence(lambda _: False))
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

    def branch(self, op: scf.IfOp, seeds: Gradients, sources: Values) -> list[Tensor]:
        writer = self.writer
        likes, arms = [*map(writer.named, sources)], []
        for block in blocks_of(op):
            with writer.inside(Block()) as arm:
                found = self.recomputed(lambda: writer.again(block, ()), seeds, sources)  # noqa: B023
                end = writer.emit(scf.YieldOp(*map(self._filled, found, likes)))
            arms.append([arm])
        results = writer.emit(scf.IfOp(op.cond, end.operand_types, arms[0], arms[1])).results
        return [*map(writer.tensor, results)]

    def counted_loop(self, op: scf.ForOp, seeds: Gradients) -> list[tuple[SSAValue, Tensor]]:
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
        likes = [*map(writer.named, outer)]

        def backward(done: Any, values: Values) -> Values:
            turn, rows = count - 1 - done, iter(kept)
            carried = [history.read(rows, turn) for history in histories]
            given = dict(zip(moving, map(writer.named, values), strict=False))
            seeds = [given.get(i) for i in range(len(carried))]
            sources = [*(carried[i] for i in moving), *outer]
            found = self.recomputed(lambda: forward(turn, carried), seeds, sources)
            results = [
                self._filled(g, writer.named(x))
                for g, x in zip(found, sources[: len(moving)], strict=False)
            ]
            for total, gradient in zip(values[len(moving) :], found[len(moving) :], strict=True):
                x = writer.tensor(total)
                results.append(
                    writer.value(x if gradient is None else x + writer.shaped(gradient, x.shape))
                )
            return [writer.matched(x, like.type) for x, like in zip(results, values, strict=True)]

        def seed(i: int) -> SSAValue:
            result, given = op.results[i], seeds[i]
            gradient = zeros_like(writer.named(result)) if given is None else given
            return writer.matched(writer.value(gradient), result.type)

        initial = [*map(seed, moving), *(self._filled(None, like) for like in likes)]
        results = map(writer.named, writer.counted(count, initial, backward))
        return [*zip([*(op.iter_args[i] for i in moving), *outer], results, strict=True)]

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
