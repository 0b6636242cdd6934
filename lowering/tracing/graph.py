"""Builds the lowered function, and keeps what is known at the point where it is building.

Ops are simplified and merged as they are made. All that tracing changes can be taken back.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects import arith, cf
from xdsl.dialects.builtin import IntegerAttr, LocationAttr, UnitAttr, UnknownLoc, i1, i64
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.literals import Dense
from verglas.errors import ProgramError
from verglas.lowering.history import History
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import BEFORE_THE_CALL, Box
from verglas.operators import conditions, sizes
from verglas.operators import primitives as p
from verglas.operators.conditions import Comparison, Condition, Junction, any_of
from verglas.operators.dtypes import Array, wrap
from verglas.operators.facts import ANY_INT, Contradiction, Facts, Range
from verglas.operators.primitives import Primitive, Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import Solver
from verglas.transforms.lin_canonicalize import Maker, unmatched

OpT = TypeVar("OpT", bound=Operation)
_PREDICATES = {"le": "sle", "lt": "slt", "eq": "eq", "ne": "ne"}
NO_BROADCAST = "the sizes of two tensors do not broadcast"
TOO_LARGE = "an int is too large for compiled code"
_USUAL = 16
"""The typical value of a symbol that nothing hints at."""


class Undecided(Exception):
    """Code has asked a question that only a branch at run time can answer."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition


class Origin(NamedTuple):
    """Of a symbol."""

    born: int
    typical: int
    example: int | None
    """Its value in the call at hand, where that is known."""
    may_wrap: bool


Choice = tuple[Condition, Size, Size]
"""The first size where the condition holds, and else the second."""


@dataclass(eq=False)
class Scope:
    """A block that is being built, with what has changed within it."""

    facts: Facts
    block: Block = field(default_factory=Block)
    known: dict[Hashable, SSAValue] = field(default_factory=dict)
    changes: dict[Box, Any] = field(default_factory=dict)
    values: Sequence[Any] = ()
    """What the code in it gives."""

    def held_by(self, box: Box) -> Any:
        return self.changes.get(box, box.value)

    def discard(self) -> None:
        self.block.drop_all_references()


class Mark(NamedTuple):
    last_op: Operation | None
    known: int
    writes: int
    facts: Facts
    time: int


class Graph(Solver, Maker):
    def __init__(self, history: History) -> None:
        self.history = history
        self.limits: dict[int, Range] = {}
        self.origins: list[Origin] = []
        self.facts = Facts(self.limits)
        self.scopes = [Scope(self.facts)]
        self.prologue: list[Operation] = []
        """Constants, and the bindings of arguments, which every block can use."""
        self.op: Operation | None = None
        """The op that is being traced."""
        self.clock = self.emitted = 0
        self._everywhere: dict[Hashable, SSAValue] = {}
        self._trail: list[tuple[Box, Any]] = []
        self._choices: dict[Size, Choice] = {}
        """What the symbols of `choose` and `extreme` stand for."""
        self._kept: dict[Operation | None, dict[Size, Choice]] = {}
        """Those of them that an op made before it asked a question."""

    @property
    def location(self) -> LocationAttr:
        return self.op.location if self.op else UnknownLoc()

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    # Changes, and taking them back.

    def set(self, box: Box, value: Any) -> None:
        self._trail.append((box, box.value))
        box.value = value

    def mark(self) -> Mark:
        scope = self.scopes[-1]
        return Mark(scope.block.last_op, len(scope.known), len(self._trail), self.facts, self.clock)

    def roll_back(self, mark: Mark) -> None:
        scope, self.facts = self.scopes[-1], mark.facts
        while (op := scope.block.last_op) is not mark.last_op and op is not None:
            scope.block.erase_op(op, safe_erase=False)
        while len(scope.known) > mark.known:
            scope.known.popitem()
        self._restore(mark.writes)

    def rewind(self, mark: Mark, question: Condition) -> None:
        """Prepares to trace an op again, from its start, for each answer to its question.

        If the op has itself computed what it asks about, that stays, and is found there again.
        """
        if self.predates(question, mark.time):
            return self.roll_back(mark)
        op = self.scopes[-1].block.last_op
        while op is not mark.last_op and op is not None:
            if op.regions:
                raise Refusal("it decides something by what its own loop has computed", self.op)
            op = op.prev_op
        made = (x for x in self._choices.items() if not self.predates(x[0], mark.time))
        self._kept.setdefault(self.op, {}).update(made)
        return self._restore(mark.writes)

    def _restore(self, writes: int) -> None:
        while len(self._trail) > writes:
            box, value = self._trail.pop()
            box.value = value

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        """Builds on in a scope. Afterwards, all is as before but for the scope itself."""
        facts, writes, self.facts = self.facts, len(self._trail), scope.facts
        self.scopes.append(scope)
        for box, value in scope.changes.items():
            self.set(box, value)
        try:
            yield
        finally:
            scope.changes = {box: box.value for box, _ in self._trail[writes:]}
            scope.facts, self.facts = self.facts, facts
            self._restore(writes)
            self.scopes.pop()

    def absorb(self, scope: Scope) -> None:
        """Goes on from the end of a scope, as if it had been built here."""
        here, self.facts = self.scopes[-1], scope.facts
        here.block.add_ops([scope.block.detach_op(op) for op in list(scope.block.ops)])
        here.known |= scope.known
        for box, value in scope.changes.items():
            self.set(box, value)

    # Ops.

    def emit(self, op: OpT) -> OpT:
        op.location, self.emitted = self.location, self.emitted + 1
        self.scopes[-1].block.add_op(op)
        return op

    def recall(self, key: Hashable) -> SSAValue | None:
        for scope in reversed(self.scopes):
            if key in scope.known:
                return scope.known[key]
        return self._everywhere.get(key)

    def shared(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        """The result of a pure op, which is made only if no equal one is in reach."""
        if (value := self.recall(key)) is None:
            value = self.scopes[-1].known[key] = self.emit(make()).results[0]
        return value

    def _in_prologue(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        if key not in self._everywhere:
            self.prologue.append(make())
            self._everywhere[key] = self.prologue[-1].results[0]
        return self._everywhere[key]

    def constant(self, array: Array) -> SSAValue:
        dense = Dense(array)  # its key names the memory only while something holds that
        return self._in_prologue(dense.key, lambda: lin.ConstantOp.holding(array))

    def create(self, primitive: Primitive, operands: Sequence[SSAValue], spec: Spec) -> SSAValue:
        return self.shared((primitive, *operands), lambda: lin.applying(primitive, operands, spec))

    def reshaped(self, value: SSAValue, shape: Any) -> SSAValue:
        """The facts say that the counts are equal, though they may not look it."""
        old, dtype = spec_of(value)
        if (before := math.prod(old)) != (after := math.prod(shape)):
            value = self.apply(p.Reshape((before,)), [value], Spec((before,), dtype))
            value = self.match(value, (after,))
        return self.apply(p.Reshape(shape), [value], Spec(shape, dtype))

    def match(self, value: SSAValue, shape: Any) -> SSAValue:
        """A tensor under another spelling of its sizes."""
        if (spec := spec_of(value)).shape == shape:
            return value
        source, type_ = unmatched(value), lin.tensor_type(Spec(shape, spec.dtype))
        if source.type == type_:
            return source
        return self.shared((source, shape), lambda: lin.MatchOp.of([source], [type_]))

    def current(self, value: SSAValue) -> SSAValue:
        """A tensor whose sizes are as simple as the facts make them."""
        return self.match(value, self.facts.simplified(spec_of(value).shape))

    def undefined(self, spec: Spec) -> SSAValue:
        named = Spec(tuple(0 if size is None else size for size in spec.shape), spec.dtype)
        value = self.shared(named, lambda: lin.UndefinedOp.of((), [lin.tensor_type(named)]))
        return self.match(value, spec.shape)

    def number(self, size: Size) -> SSAValue:
        """A size as an i64."""
        size = self.facts.simplified(size)
        if isinstance(size, int):
            wrapped = IntegerAttr(wrap(int(size)), i64)
            return self._in_prologue((int, size), lambda: arith.ConstantOp(wrapped))
        return self.shared(size, lambda: lin.SizeOp.of((), [i64], value=size))

    def boolean(self, condition: Condition) -> SSAValue:
        """A condition as an i1."""
        match condition:
            case Comparison(relation, left, right):
                pair = self.number(left), self.number(right)
                return self.shared(condition, lambda: arith.CmpiOp(*pair, _PREDICATES[relation]))
            case Junction(needs_all, parts):
                kind = arith.AndIOp if needs_all else arith.OrIOp
                return reduce(
                    lambda a, b: self.shared((kind, a, b), lambda: kind(a, b)),
                    map(self.boolean, parts),
                )
        flag = IntegerAttr(int(condition), i1)
        return self._in_prologue((bool, condition), lambda: arith.ConstantOp(flag))

    # Symbols.

    def declare(self, limits: Range, origin: Origin) -> Any:
        self.limits[len(self.origins)] = limits
        self.origins.append(origin)
        return sizes.symbol(len(self.origins) - 1)

    def bind_argument(self, value: SSAValue, symbol: Size) -> None:
        self.prologue.append(lin.BindSizeOp.of([value], (), symbol=symbol))
        self._everywhere[symbol] = value

    def symbol(
        self,
        value: SSAValue,
        limits: Range = ANY_INT,
        typical: int = _USUAL,
        example: int | None = None,
        may_wrap: bool = False,
    ) -> Any:
        """The size that names an i64."""
        if (known := self.recall((sizes.Symbol, value))) is not None:
            return known
        typical = int(min(max(typical, limits.low), limits.high))
        symbol = self.declare(limits.meet(ANY_INT), Origin(self.tick(), typical, example, may_wrap))
        self.emit(lin.BindSizeOp.of([value], (), symbol=symbol))
        self.scopes[-1].known |= {symbol: value, (sizes.Symbol, value): symbol}
        return symbol

    def predates(self, value: Any, time: int = BEFORE_THE_CALL) -> bool:
        """Whether all the symbols in a size, a tuple of sizes or a condition existed by then."""
        is_condition = isinstance(value, Comparison | Junction)
        symbols = conditions.symbols_in(value) if is_condition else sizes.symbols_in(value)
        return all(self.origins[number].born <= time for number in symbols)

    def may_wrap(self, size: Size) -> bool:
        return any(self.origins[number].may_wrap for number in sizes.symbols_in(size))

    def _evaluated(self, size: Size, values: dict[int, int | None]) -> int | None:
        if None in values.values():
            return None
        try:
            return int(sizes.evaluate(size, values.__getitem__))
        except ZeroDivisionError:
            return None

    def typical(self, size: Size) -> int:
        if isinstance(size, int):
            return size
        return self._evaluated(size, {n: self.origins[n].typical for n in size.symbols}) or 0

    def example(self, size: Size) -> int | None:
        return self._evaluated(size, {n: self.origins[n].example for n in sizes.symbols_in(size)})

    def example_truth(
        self, condition: Condition, numbers: Mapping[int, int] | None = None
    ) -> bool | None:
        """`numbers` are those of its symbols, if more is known of them than their origins say."""
        if isinstance(condition, Junction):
            parts = [self.example_truth(part, numbers) for part in condition.parts]
            deciding = not condition.needs_all
            return deciding if deciding in parts else None if None in parts else not deciding
        if isinstance(condition, bool):
            return condition
        size = condition.excess
        if (
            excess := self._evaluated(size, {**numbers}) if numbers else self.example(size)
        ) is None:
            return None
        return {"eq": excess == 0, "ne": excess != 0}.get(condition.relation, excess >= 0)

    # What stand-ins ask.

    def ask(self, condition: Condition) -> bool:
        raise Undecided(condition)

    def emit_assertion(self, condition: Condition, message: str, is_guess: bool = False) -> None:
        assertion = self.emit(cf.AssertOp(self.boolean(condition), message))
        if is_guess:
            assertion.attributes[lin.GUESS] = UnitAttr()

    def require(self, condition: Condition, message: str, is_guess: bool = False) -> None:
        condition = self.facts.decided(condition)
        try:
            facts = self.facts.assuming(condition) if condition is not True else self.facts
        except Contradiction:
            raise (Refusal if is_guess else ProgramError)(message) from None
        if condition is not True:
            self.emit_assertion(condition, message, is_guess)
            self.facts = facts

    def note_exact(self, value: Hashable) -> None:
        """The current op is about to get code for this one value of something that varies."""
        if self.history.count((self.op, "exact"), value) > self.history.patience:
            raise Refusal("it needs the exact value of something that keeps changing")

    def pin(self, size: Size, gives_up: bool = True) -> int:
        """Unless it `gives_up` after a few values, each gets a version."""
        if isinstance(size := self.facts.simplified(size), int):
            return size
        if (example := self.example(size)) is None:
            raise Refusal("it needs the exact value of a number that depends on data")
        if gives_up:
            self.note_exact(example)
        message = f"the code was made for a size or number of {example}"
        self.require(Comparison("eq", size, example), message, is_guess=True)
        return example

    def choose(self, condition: Condition, chosen: Size, other: Size) -> Size:
        condition = self.facts.decided(condition)
        if isinstance(condition, bool) or chosen == other:
            return chosen if condition else other
        choice = condition, chosen, other
        if (symbol := self._chosen_before(choice)) is not None:
            return symbol
        operands = self.boolean(condition), self.number(chosen), self.number(other)
        value = self.shared(operands, lambda: arith.SelectOp(*operands))
        truth = self.example_truth(condition)
        example = None if truth is None else self.example(chosen if truth else other)
        limits = self.facts.range_if(condition, chosen)
        limits = limits.join(self.facts.range_if(conditions.negation(condition), other))
        typical = max(self.typical(chosen), self.typical(other))
        made: Size = self.symbol(value, limits, typical, example, self.may_wrap(chosen + other))
        self._choices[made] = choice
        return made

    def _chosen_before(self, choice: Choice) -> Size | None:
        """An answer changes how sizes are spelled, but must stay about the symbols asked about."""

        def plainest(size: Size) -> Any:
            return self.facts.simplified(sizes.from_atoms(size, atom))

        def atom(x: sizes.Atom) -> Any:
            if isinstance(x, sizes.Quotient) and (divisor := plainest(x.divisor)) != 0:
                return plainest(x.dividend) // divisor
            return sizes.of_atom(x)

        def spelled(choice: Choice) -> Choice:
            return self.facts.decided(choice[0]), plainest(choice[1]), plainest(choice[2])

        for symbol, earlier in self._kept.get(self.op, {}).items():
            if self.recall(symbol) is not None and spelled(earlier) == spelled(choice):
                return self.facts.simplified(symbol)  # type: ignore[no-any-return]
        return None

    def extreme(self, first: Size, second: Size, is_least: bool) -> Size:
        for low, high in ((first, second), (second, first)):
            if high == ANY_INT.high or self.facts.decided(Comparison("le", low, high)) is True:
                return low if is_least else high
        choice = (
            Comparison("le", first, second),
            *((first, second) if is_least else (second, first)),
        )
        if (before := self._chosen_before(choice)) is not None:
            return before
        pick, kind = (min, arith.MinSIOp) if is_least else (max, arith.MaxSIOp)
        pair = self.number(first), self.number(second)
        value = self.shared((kind, frozenset(pair)), lambda: kind(*pair))
        examples, is_new = [self.example(first), self.example(second)], len(self.origins)
        symbol = self.symbol(
            value,
            Range(*map(pick, self.facts.range(first), self.facts.range(second))),
            pick(self.typical(first), self.typical(second)),
            None if None in examples else pick(examples),  # type: ignore[type-var]
            self.may_wrap(first) or self.may_wrap(second),
        )
        if len(self.origins) > is_new:
            self.facts = self.facts.choosing(symbol, first, second, is_least)
            self._choices[symbol] = choice
        return symbol  # type: ignore[no-any-return]

    def broadcast(self, first: Size, second: Size) -> Size:
        """Equal sizes are by far the rule, and make better code, so they are the first guess."""
        equal, message = (
            Comparison("eq", first, second),
            NO_BROADCAST,
        )
        ones = [Comparison("eq", size, 1) for size in (first, second)]
        can_stretch = self.facts.decided(any_of(*ones)) is not False
        truth = self.facts.decided(equal) is not False and self.example_truth(equal)
        if not can_stretch or truth or (truth is None and self.history.guesses):
            self.require(equal, message, is_guess=can_stretch)
            return first
        self.require(any_of(equal, *ones), message)
        return (
            self.choose(ones[0], second, first) if isinstance(second, sizes.Polynomial) else second
        )
