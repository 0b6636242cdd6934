"""Which ops of a block must stay before which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.aliasing import SHARED, Aliasing
from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import blocks_of, body_of, captured, enclosing, terminator
from verglas.dialects.types import is_mutable

# These pass values along without looking inside them, and cannot raise.
_INERT = (
    script.ConstantOp,
    script.UndefinedOp,
    script.CastOp,
    script.ListOp,
    script.TupleOp,
    script.SameOp,
    script.NewOp,
)
_OPAQUE = (func.CallOp, script.MemberCallOp, script.RaiseOp, script.UnsupportedOp, lin.LinOp)


class Accesses(NamedTuple):
    reads: set[Hashable]
    writes: set[Hashable]


class Dependencies:
    """An op that may raise counts as reading `SHARED`, so an error leaves TorchScript's state."""

    def __init__(self, aliasing: Aliasing) -> None:
        self.aliasing = aliasing
        self._accesses: dict[Operation, Accesses] = {}

    def accesses(self, op: Operation) -> Accesses:
        if op not in self._accesses:
            self._accesses[op] = self._find(op)
        return self._accesses[op]

    def _find(self, op: Operation) -> Accesses:
        aliasing, found = self.aliasing, Accesses(set(), set())
        if op.regions:
            for inner in (inner for block in blocks_of(op) for inner in body_of(block)):
                found.reads.update(self.accesses(inner).reads)
                found.writes.update(self.accesses(inner).writes)
        elif not isinstance(op, _INERT):
            found.writes.update(aliasing.regions_written(op))
            for operand in filter(is_mutable, op.operands):
                found.reads.update(self._read(op, operand))
            if isinstance(op, _OPAQUE):
                found.writes.update(found.reads, [SHARED])
            elif isinstance(op, AtenOp) and op.has_effect:
                found.writes.add(SHARED)
            elif not isinstance(op, script.GetAttrOp | script.SetAttrOp):
                found.reads.add(SHARED)
        return found

    def _read(self, op: Operation, operand: SSAValue) -> Iterable[Hashable]:
        if isinstance(op, AtenOp) and self.aliasing.reads_nothing(op):
            return ()
        # Reading or setting one item does not touch what the other items hold.
        is_shallow = isinstance(op, script.GetAttrOp | script.SetAttrOp) or (
            isinstance(op, AtenOp) and op.operator_name in ("aten::append", "aten::__getitem__")
        )
        if is_shallow:
            return map(self.aliasing.region_of, self.aliasing.places_of(operand))
        return self.aliasing.regions_read(operand)

    def predecessors(self, block: Block) -> dict[Operation, list[Operation]]:
        """For each op before the terminator, in order, the ops of the block that it must follow."""
        # A handler can see any write that came before an error.
        is_watched = any(isinstance(op, script.TryOp) for op in enclosing(terminator(block)))
        writer: dict[Hashable, Operation] = {}
        readers: dict[Hashable, list[Operation]] = defaultdict(list)
        found: dict[Operation, list[Operation]] = {}
        for op in body_of(block):
            owners = (value.owner for value in captured(op))
            before = [owner for owner in owners if isinstance(owner, Operation) and owner in found]
            reads, writes = self.accesses(op)
            if writes and is_watched:
                writes = {*writes, SHARED}
            before += [writer[region] for region in reads | writes if region in writer]
            for region in writes:
                before += readers.pop(region, ())
                writer[region] = op
            for region in reads - writes:
                readers[region].append(op)
            found[op] = before
        return found
