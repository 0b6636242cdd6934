"""Finds the writes that torch's version counters miss, and that a derivative may meet.

It errs towards finding one, since the tape then runs the call and decides by the actual memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import BlockArgument, Operation, SSAValue

from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.graph import Graph
from verglas.lowering.tracing.tensors import Cell, Traced
from verglas.operators import versions
from verglas.operators.overload import Operator, tensors_in
from verglas.transforms.lin_differentiate.dependence import Dependence, Depends


class Access(NamedTuple):
    cell: Cell
    counter: object
    time: int
    anchor: Operation
    """An unused op that shows on which ways it happens, and is gone if its trace was dropped."""


class Need(NamedTuple):
    access: Access
    by: Sequence[SSAValue]
    """The values whose derivatives use it."""


def _traced(value: Any) -> list[Traced]:
    return [x for x in tensors_in(value) if isinstance(x, Traced)]


class Versions:
    def __init__(self, graph: Graph, mark: Callable[[Traced], SSAValue | None]) -> None:
        """`mark` sets apart the value of a result that has a history."""
        self.graph, self.mark = graph, mark
        self._counters: dict[int, tuple[Traced, object]] = {}
        self._births: dict[Cell, Operation] = {}
        self._writes: list[Access] = []
        self._aliases: list[Access] = []
        """The tensors with a counter of their own."""
        self._needs: dict[SSAValue, list[Need]] = {}

    def _counter(self, x: Traced) -> object:
        """A view of unknown origin gets its own."""
        return self._counters.setdefault(id(x), (x, object() if x.views else x.cell))[1]

    def _anchor(self) -> Operation:
        return self.graph.emit(arith.ConstantOp(IntegerAttr(0, i1)))

    def applied(self, operator: Operator, is_enabled: bool, *arguments: Any) -> Any:
        start, given = self.graph.tick(), _traced(arguments)
        value = operator.apply(*arguments)
        results, anchor, end = _traced(value), self._anchor(), self.graph.tick()

        def access(x: Traced, time: int = end) -> Access:
            return Access(x.cell, self._counter(x), time, anchor)

        written = _traced(versions.overwritten(operator, arguments))
        if versions.writes_uncounted(operator):
            self._writes += [Access(x.cell, object(), end, anchor) for x in written]
            self._aliases += map(access, written)
        else:
            self._writes += map(access, written)
        if operator.adopts or versions.gives_own_counter(operator):
            self._aliases += map(access, given)
        else:
            for y in results:
                if source := [x for x in given if x.cell is y.cell]:
                    self._counters.setdefault(id(y), (y, self._counter(source[0])))
        made = [y for y in results if y.cell.born > start]
        self._births |= {y.cell: anchor for y in made}
        needs = [
            Need(access(x, end if is_result else start), [y.read() for y in _traced(by)])
            for x, by, is_result in versions.kept(operator, arguments, value)
            if is_enabled and isinstance(x, Traced)
        ]
        self.note((*made, *written), needs)
        return value

    def note(self, results: Iterable[Traced], needs: list[Need]) -> None:
        for y in results if needs else ():
            if (value := self.mark(y)) is not None:
                self._needs[value] = needs

    def checked(
        self, starts: Sequence[SSAValue], ends: Sequence[SSAValue], seeds: Sequence[Any]
    ) -> list[Need]:
        """Refuses a derivative that may need what has been written. Gives what it needs in turn."""
        blocks = {scope.block for scope in self.graph.scopes}

        def of_argument(argument: BlockArgument) -> Depends:
            return Depends.NEVER if argument.block in blocks else Depends.SOMETIMES

        follows = Dependence(set(starts).__contains__, of_argument)
        needed = {
            value: [need.access for need in needs if any(map(follows, need.by))]
            for value, needs in self._needs.items()
            if self._loops(needs[0].access.anchor) is not None
        }
        aliases = [x for x in self._aliases if self._loops(x.anchor) is not None]
        writes = [
            write
            for write in self._writes
            if self._loops(write.anchor) is not None
            and any(self._may_share(write, alias) for alias in aliases)
        ]
        spoiled = {
            value
            for value, accesses in needed.items()
            if any(self._spoils(write, access) for access in accesses for write in writes)
        }
        if spoiled and any(map(Dependence(spoiled.__contains__), ends)):
            raise Refusal(versions.OVERWRITTEN)
        anchor, now = self._anchor(), self.graph.tick()
        given = [Access(x.cell, self._counter(x), now, anchor) for x in _traced(seeds)]
        earlier = (access for accesses in needed.values() for access in accesses)
        return [Need(access, starts) for access in dict.fromkeys((*given, *earlier))]

    def _loops(self, op: Operation) -> set[Operation] | None:
        """The finished loops around an op. None if no call that gets here has passed it."""
        blocks, found = [scope.block for scope in self.graph.scopes], set[Operation]()
        while op.parent not in blocks:
            if (outer := op.parent_op()) is None:
                return None
            if isinstance(op := outer, scf.ForOp | scf.WhileOp):
                found.add(op)
        return found

    def _may_share(self, first: Access, second: Access) -> bool:
        """What a loop carries may be anything that one of its turns has made."""
        return not first.cell.roots.isdisjoint(second.cell.roots) or any(
            _is_carried(a.cell) and self._loops(b.anchor)
            for a, b in ((first, second), (second, first))
        )

    def _spoils(self, write: Access, kept: Access) -> bool:
        if not self._may_share(write, kept):
            return False
        repeating = (self._loops(write.anchor) or set()) & (self._loops(kept.anchor) or set())
        if repeating and (_is_carried(write.cell) or _is_carried(kept.cell)):
            return True
        if birth := self._births.get(kept.cell) if not kept.cell.site else None:
            repeating -= self._loops(birth) or set()  # each turn has its own
        return write.counter is not kept.counter and (write.time > kept.time or bool(repeating))


def _is_carried(cell: Cell) -> bool:
    return any(root.site and root.site.kind == "loop" for root in cell.roots)
