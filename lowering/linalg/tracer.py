"""Traces a function for every value of its state, and not only for the current one.

Operators run on stand-ins, as in `specialize`. Where that would add a guard, the path forks, and
the two are traced side by side until they differ only in what an `scf.if` can yield.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from itertools import count
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, Ref, View, leaves
from verglas.dialects.regions import blocks_of, body_of, captured, terminator
from verglas.dialects.types import type_of
from verglas.errors import ProgramError, UnsupportedError, require
from verglas.lowering.inputs import Inputs
from verglas.lowering.linalg.graph import MOST_PATHS, Branch, BranchingRecorder, Undecided
from verglas.lowering.linalg.numbers import ITEM_OPS, Flag, Message, Numbers, is_real, is_varying
from verglas.lowering.linalg.worlds import World, abandon, copied, enter, origins_of, settled
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.specialize import Tracer, can_lower
from verglas.lowering.symbolic import History, Redefine
from verglas.lowering.traced import Traced
from verglas.operators import types
from verglas.operators.overload import FAILURES
from verglas.state.heap import Heap

MOST_STEPS = 100_000
_ON_LISTS_OF_SIZES = ("aten::eq", "aten::ne", "aten::__contains__", "aten::len")
_INDEXING = ("aten::__getitem__", "aten::_set_item")


class PathTracer(Tracer):
    def __init__(self, heap: Heap, recorder: BranchingRecorder) -> None:
        inputs = Inputs((), heap, History(), {}, {})
        inputs.recorder, inputs.symbols = recorder, recorder.symbols
        super().__init__(inputs, MOST_STEPS)
        self.recorder, self.oracle, self.numbers = recorder, recorder.symbols, Numbers(recorder)
        self.last_uses = cache(_last_uses)
        self.steps = 0
        self.writes: dict[Any, Operation] = {}
        """The arguments and the places in the state whose memory an op writes."""
        self.failures: list[WouldRaise] = []
        self.checks: list[Operation] = []
        """The `raise`s that run-time state or data lead to."""

    def run(
        self, block: Block, worlds: list[World], targets: Sequence[Hashable] = ()
    ) -> list[World]:
        """The block's arguments are bound already. What it yields is bound to the targets."""
        if block.last_op is None:
            return worlds
        dying = self.last_uses(block)
        for op in body_of(block):
            worlds = self.branch(op, worlds) if op.regions else self.advance(op, worlds)
            if op in dying or op.regions:
                worlds = settled(self.recorder, _without(worlds, dying.get(op, ())))
        end = terminator(block)
        for world in worlds:
            yielded = [world.values[value] for value in end.operands]
            _without([world], dying.get(end, ()))
            world.values.update(zip(targets, yielded, strict=True))
        return settled(self.recorder, worlds)

    def each(
        self, op: Operation, worlds: list[World], action: Callable[[World], Any]
    ) -> list[tuple[World, Any]]:
        """Does something in each world, after parting those in which it goes two ways."""
        pending, done = worlds[::-1], []
        while pending:
            world = before = pending.pop()
            self.op, self.state, self.steps = op, world.state, self.steps + 1
            if isinstance(op, AtenOp) and op.written and world.facts.domains:
                before = copied(self.recorder, world, world.facts, world.scope)
            enter(self.recorder, world)
            self.recorder.kernel.location = op.location
            try:
                try:
                    done.append((world, action(world)))
                except Redefine as pinned:
                    raise self.oracle.find_value(pinned.number) from None
                world.facts = self.oracle.facts
            except Undecided as question:
                pending += self.fork(op, before, question)
            except (ProgramError, WouldRaise) as error:
                self.fail(op, world, str(error))
            except Refusal:
                raise
            except (UnsupportedError, TypeError, *FAILURES) as error:
                raise Refusal(str(error)) from error
            if len(pending) + len(done) > MOST_PATHS or self.steps > MOST_STEPS:
                raise Refusal("it leads to too many paths or steps")
        return done

    def fork(self, op: Operation, world: World, question: Undecided) -> list[World]:
        if sum(1 for _ in world.scope.outwards()) > MOST_PATHS:
            raise Refusal("it lies behind too many run-time conditions")
        facts, size = self.oracle.facts, question.size
        branch = Branch(world.scope, size, op.location)
        cases = zip(branch.sides, (size, -size - 1), strict=True)
        return [copied(self.recorder, world, facts.assuming(case), side) for side, case in cases]

    def fail(self, op: Operation, world: World, message: str) -> None:
        abandon(world.scope)
        self.failures.append(WouldRaise(message, op))
        conditions = [scope.branch.condition for scope in world.scope.outwards() if scope.branch]
        if isinstance(op, script.RaiseOp) and not all(
            map(self.oracle.is_of_dimensions, conditions)
        ):
            self.checks.append(op)

    def advance(self, op: Operation, worlds: list[World]) -> list[World]:
        def action(world: World) -> None:
            results = self.step(op, [world.values[operand] for operand in op.operands])
            world.values.update(zip(op.results, results, strict=True))

        return [world for world, _ in self.each(op, worlds, action)]

    def split(
        self, op: Operation, worlds: list[World], test: Callable[[World], Any]
    ) -> tuple[list[World], list[World]]:
        """The worlds in which a condition holds, and the others."""
        answers = self.each(op, worlds, lambda world: bool(test(world)))
        return [w for w, holds in answers if holds], [w for w, holds in answers if not holds]

    def branch(self, op: Operation, worlds: list[World]) -> list[World]:
        blocks = blocks_of(op)
        if not worlds or isinstance(op, script.TryOp):  # an exported function never raises
            return self.run(blocks[0], worlds, op.results) if worlds else []
        if isinstance(op, scf.IfOp):
            taken, others = self.split(op, worlds, lambda world: world.values[op.cond])
            if taken:
                taken = self.run(blocks[0], taken, op.results)
            if others and blocks[1:]:
                others = self.run(blocks[1], others, op.results)
            return taken + others
        if isinstance(op, scf.ForOp | scf.WhileOp):
            return self.loop(op, worlds)
        self.op = op
        raise Refusal("it has no lowering")

    def loop(self, op: scf.ForOp | scf.WhileOp, worlds: list[World]) -> list[World]:
        """Unrolled, for as long as any path stays in it."""
        first, body, finished = blocks_of(op)[0], blocks_of(op)[-1], list[World]()
        is_counted = isinstance(op, scf.ForOp)
        carried = first.args[is_counted:]
        for world in worlds:
            initial = [world.values[value] for value in op.operands[3 * is_counted :]]
            world.values.update(zip(carried, initial, strict=True))
        for trip in count():
            if isinstance(op, scf.ForOp):
                worlds, leaving = self.split(op, worlds, partial(_counts_on, op, trip))
                _without(leaving, body.args[:1])
            else:
                worlds = self.run(first, worlds, [op, *body.args])
                worlds, leaving = self.split(op, worlds, lambda world: world.values[op])
                _without(worlds + leaving, [op])
            for world in leaving:
                results = [world.values.pop(value) for value in body.args[is_counted:]]
                world.values.update(zip(op.results, results, strict=True))
            finished += leaving
            if not worlds:
                break
            if len(finished) >= MOST_PATHS // 2:
                raise Refusal("the number of its iterations is known only at run time", op)
            worlds = self.run(body, worlds, carried)
        return finished

    def step(self, op: Operation, operands: list[Any]) -> Sequence[Any]:
        self.oracle.assumes_long_axes = False
        operands = [bool(x) if isinstance(x, Flag) else x for x in operands]
        match op:
            case script.UndefinedOp():
                return [None]
            case script.GetAttrOp():
                return [self.state[operands[0], op.key]]
            case script.SetAttrOp():
                self.state[operands[0], op.key] = operands[1]
                return ()
            case script.SameOp() if all(isinstance(operand, Traced) for operand in operands):
                raise Refusal("it asks whether two tensors are one object")
            case script.SubmoduleOp():
                return [self.submodule(*operands)]
            case AtenOp() if (
                op.operator_name in ITEM_OPS and type_of(op.operands[0]) == types.TENSOR
            ):
                return [self.numbers.item(operands[0], op.call.result_types[0].kind)]
            case AtenOp(has_effect=True):
                hint = "; is the model in eval mode?" * bool(op.call.operator.effects_if)
                raise Refusal(f"it draws random numbers, prints or raises{hint}")
            case AtenOp() if not can_lower(op):
                raise Refusal(
                    "it runs only on numpy, as do operators whose result's shape depends on data"
                )
            case script.NewOp():
                raise Refusal("it makes an object at run time")
            case script.UnsupportedOp():
                raise Refusal("verglas does not support it")
        if not can_lower(op):
            raise Refusal("it is a call that cannot be inlined, or has no lowering")
        return super().step(op, operands)

    def example(self, value: Any) -> Any:
        return 0.0 if is_real(value) else super().example(value)

    def constant(self, op: script.ConstantOp) -> Any:
        def lifted(literal: Any) -> Any:
            if isinstance(literal, list | tuple):
                return type(literal)(map(lifted, literal))
            if isinstance(literal, dict):
                return dict(map(lifted, literal.items()))
            if isinstance(literal, Ref | View):
                return self.state.get(literal, literal)
            value = self.inputs.heap.value(literal)
            return self.recorder.constant(value) if isinstance(literal, Dense) else value

        return lifted(op.value.data)

    def submodule(self, owner: Ref, key: Any) -> Any:
        for field, _ in self.inputs.heap.value(owner).items():
            if key == (
                field.key if isinstance(key, str) or not field.key.isdigit() else int(field.key)
            ):
                return self.state[owner, field.key]
        raise ProgramError("there is no such submodule")

    def operator(self, op: AtenOp, operands: list[Any]) -> Sequence[Any]:
        name, call = op.operator_name, op.call
        varying = [leaf for leaf in leaves(operands) if is_varying(leaf)]
        if varying and call.result_types == (types.STR,) and name not in _INDEXING:
            return [Message()]
        if any(isinstance(leaf, Message) for leaf in varying):
            raise Refusal("it takes a string that is made at run time")
        if name in _INDEXING and isinstance(operands[0], list):
            require(-len(operands[0]) <= operands[1] < len(operands[0]), "list index out of range")
        self.oracle.assumes_long_axes = call.operator.gives_tensors and not _squeezes(name)
        results = super().operator(op, operands)
        for source in call.written if op.written else ():
            for leaf in leaves(operands[source]):
                if isinstance(leaf, Traced) and leaf.cell.written:
                    self.writes |= dict.fromkeys(origins_of(leaf.cell), op)
        return results

    def argument(self, op: AtenOp, index: int, value: Any) -> Any:
        overload, listed = op.call.operator, [*leaves(value)]
        if any(isinstance(leaf, Flag) for leaf in listed):
            raise Refusal("it takes a container of run-time bools")
        if any(is_varying(leaf) and is_real(leaf) for leaf in listed):
            parameters = overload.schema.parameters[index : index + 1]
            is_stored = any(t.kind == "variable" for x in parameters for t in x.type.parts())
            if index not in overload.takes_tensors_for and not is_stored:
                raise Refusal("it needs the exact value of a run-time float")
        if op.operator_name in _ON_LISTS_OF_SIZES and not overload.tensor_parameters:
            return value
        return super().argument(op, index, value)

    def scalar_operator(self, op: AtenOp, operands: list[Any]) -> Sequence[Any]:
        call = op.call
        if any(map(is_varying, leaves(operands))):
            if op.operator_name in ("aten::__is__", "aten::__isnot__"):
                return [call.operator.function(*operands)]
            if (result := self.numbers.compute(op, call.arguments(operands))) is not None:
                return [result]
            if any(map(is_varying, leaves(self.pinned(operands)))):
                raise Refusal("it needs the exact value of a run-time float")
        return call.results(call.operator.run(*call.arguments(operands)))


def _squeezes(name: str) -> bool:
    return name.startswith("aten::squeeze")


def _counts_on(op: scf.ForOp, trip: int, world: World) -> Any:
    start, stop, step = (world.values[bound] for bound in op.operands[:3])
    index = world.values[op.body.block.args[0]] = start + trip * step
    return index < stop


def _without(worlds: list[World], values: Sequence[Hashable]) -> list[World]:
    for world in worlds:
        for value in values:
            world.values.pop(value, None)
    return worlds


def _last_uses(block: Block) -> dict[Operation, list[SSAValue]]:
    """The block's own values, each under the last op that needs it."""
    last: dict[SSAValue, Any] = dict.fromkeys(block.args, block.first_op)
    for op in block.ops:
        last |= dict.fromkeys([*(v for v in captured(op) if v in last), *op.results], op)
    dying: dict[Operation, list[SSAValue]] = {}
    for value, op in last.items():
        dying.setdefault(op, []).append(value)
    return dying
