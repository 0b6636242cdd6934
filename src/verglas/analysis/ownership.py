"""Which tensors of a lowered function can be written in place, if views and regions share memory.

That is how numpy runs it: a view is an alias, and a branch or loop passes on the very array.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from verglas.analysis.graphs import reachable
from verglas.analysis.liveness import Liveness
from verglas.dialects import lin
from verglas.dialects.regions import blocks_of, enclosing, ops_in, terminator
from verglas.operators import primitives as p

Edges = dict[SSAValue, list[SSAValue]]
Handover = tuple[Operation, int, SSAValue, SSAValue]
"""A loop or the end of its turn, a position, the value given there, and what receives it."""


class Ownership:
    """A tensor that a loop carries and writes is *owned*: nothing else has its memory when a turn
    starts. What cannot be handed over for that is copied."""

    def __init__(self, function: func.FuncOp, writable: Sequence[SSAValue]) -> None:
        self._function, self._writable = function, writable
        self.in_place: dict[Operation, list[SSAValue]] = {}
        """The ops that take their first operand's memory, each with what must be copied first."""
        self.copied: dict[Operation, list[int]] = defaultdict(list)
        """For a loop or the end of its turn: which of the carried values must be copied."""
        self._aliases: Edges = defaultdict(list)
        self._sources: Edges = defaultdict(list)
        self._owned: set[SSAValue] = set()
        ops = ops_in(function.body)
        writers = [op for op in ops if _is_writer(op)]
        heirs: Edges = defaultdict(list)
        handovers = self._connect(ops, writers) if writers or writable else []
        for op in writers:
            readers = self._claim(op.operands[0], op)
            if readers is not None and self._are_cheap(readers, op):
                self.in_place[op] = readers
                heirs[op.operands[0]].append(op.results[0])
        for giver, position, value, receiver in handovers:
            if self._claim(value, giver) == []:
                heirs[value].append(receiver)
            else:
                self.copied[giver].append(position)
        self.in_arguments = reachable(writable, lambda x: self._aliases[x] + heirs[x])
        """What may lie in the memory of a writable argument."""

    def _link(self, sources: Iterable[SSAValue], aliases: Iterable[SSAValue]) -> None:
        for source, alias in zip(sources, aliases, strict=True):
            self._aliases[source].append(alias)
            self._sources[alias].append(source)

    def _connect(self, ops: Sequence[Operation], writers: Sequence[Operation]) -> list[Handover]:
        """Finds the aliases. Gives each place where a value is handed over to be owned."""
        carrying: list[Handover] = []
        for op in ops:
            blocks = blocks_of(op)
            if is_alias(op):
                self._link(op.operands[:1], op.results)
            elif isinstance(op, scf.IfOp) and op.results:
                for block in blocks:
                    self._link(terminator(block).operands, op.results)
            elif isinstance(op, scf.ForOp):
                self._link(blocks[0].args[1:], op.results)
                carrying += _carrying(op, op.iter_args, blocks[0].args[1:])
            elif isinstance(op, scf.WhileOp):
                for receivers in (op.results, blocks[1].args):
                    self._link(terminator(blocks[0]).operands[1:], receivers)
                carrying += _carrying(op, op.operands, blocks[0].args)
        givers: Edges = defaultdict(list)
        for _, _, value, receiver in carrying:
            givers[receiver].append(value)
        bases = [op.operands[0] for op in writers]
        written = reachable(bases, lambda x: self._sources[x] + givers.get(x, []))
        for receiver, values in givers.items():
            if receiver in written:
                self._owned.add(receiver)
            else:
                self._link(values, [receiver] * len(values))
        return [handover for handover in carrying if handover[3] in self._owned]

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness(self._function)

    def _claim(self, value: SSAValue, op: Operation) -> list[SSAValue] | None:
        """What else needs the value's memory once the op starts. None if it is not ours."""
        path = reachable([value], self._sources.__getitem__)
        origins = [x for x in path if not self._sources[x]]
        loop = next((x for x in enclosing(op) if isinstance(x, scf.ForOp | scf.WhileOp)), None)
        # What comes from before a loop is needed again by its next turn.
        is_ours = all(self._is_ours(x) and (not loop or loop.is_ancestor(x.owner)) for x in origins)
        repeats = any(isinstance(_primitive(x.owner), p.Broadcast | p.Reindex) for x in path)
        if repeats or not is_ours:
            return None
        liveness, aliases = self._liveness, reachable(origins, self._aliases.__getitem__)
        operands = [operand for inner in ops_in(op) for operand in inner.operands]
        operands.remove(value)
        return [
            x
            for x in aliases
            if liveness.is_defined_before(x, op)
            and (x in operands or liveness.is_used_after(x, op))
        ]

    def _is_ours(self, origin: SSAValue) -> bool:
        is_new = isinstance(origin.owner, lin.PrimitiveOp | lin.UndefinedOp)
        return is_new or origin in self._owned or origin in self._writable

    def _are_cheap(self, readers: Sequence[SSAValue], op: Operation) -> bool:
        """Whether copying these, which the op's block must define, beats copying what it writes."""
        if any(x.owner.parent is not op.parent or x is op.operands[0] for x in readers):
            return False
        return 2 * sum(map(self._typical_size, readers)) <= self._typical_size(op.operands[0])

    def _typical_size(self, value: SSAValue) -> int:
        return math.prod(lin.typical_spec(value, lin.typical_sizes(self._function)).shape)


def _primitive(op: object) -> p.Primitive | None:
    return op.primitive if isinstance(op, lin.PrimitiveOp) else None


def is_alias(op: object) -> bool:
    """Whether an op's result may share the memory of its first operand."""
    if primitive := _primitive(op):
        return primitive.is_view or isinstance(primitive, p.Check)
    return isinstance(op, lin.MatchOp)


def _is_writer(op: Operation) -> bool:
    """An update, or a concatenation that lengthens what a loop carries."""
    primitive = _primitive(op)
    if not isinstance(primitive, p.Concat):
        return isinstance(primitive, p.UpdateSlice | p.Scatter)
    first = op.operands[0]
    while isinstance(match := first.owner, lin.MatchOp):
        first = match.input
    is_open = lin.spec_of(first).shape[primitive.axis] is None
    return is_open and any(isinstance(x, scf.ForOp | scf.WhileOp) for x in enclosing(op))


def _carrying(
    loop: Operation, first: Sequence[SSAValue], receivers: Sequence[SSAValue]
) -> Iterator[Handover]:
    end = terminator(blocks_of(loop)[-1])
    for giver, values in ((loop, first), (end, end.operands)):
        for position, (value, receiver) in enumerate(zip(values, receivers, strict=True)):
            yield giver, position, value, receiver
