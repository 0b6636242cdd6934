"""Decides, for one block, which ops go into which segment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.aliasing import SHARED
from verglas.analysis.dependencies import Dependencies
from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import blocks_of, body_of, captured, enclosing, ops_in, terminator
from verglas.dialects.types import has_script_type, is_mutable, type_of
from verglas.transforms.autograd_span import Spans
from verglas.transforms.backends import Backend
from verglas.transforms.rewriting import FALLBACK

UNSUPPORTED = "unsupported"
NON_TENSOR = "non-tensor dependency"
ESCAPING = "writes an escaping value"
OFFSET_SHOWS = "its storage offset is used"
ON_TAPE = "autograd needs it on the tape"
TOO_SMALL = "too small"
INSIDE = "has fallback inside"

COPIED = (script.ConstantOp, script.UndefinedOp)
"""Each segment gets its own, so these are in no segment and bind none."""

_WORTH_COMPILING = 4


@dataclass
class Rules:
    backend: Backend
    dependencies: Dependencies
    spans: Spans
    min_block_size: int | None
    is_hot: bool = False
    """Whether the code is known to run often, so that any saving pays for a compilation."""

    def objection(self, op: Operation) -> str | None:
        """Why an op is in fallback wherever its neighbours go."""
        if isinstance(marked := op.attributes.get(FALLBACK), StringAttr):
            return marked.data
        if not all(map(has_script_type, (*op.operands, *op.results))) or not self.backend.takes(op):
            return UNSUPPORTED
        if any(map(self.dependencies.aliasing.shows_offset, op.results)):
            return OFFSET_SHOWS
        inside = (inner for block in blocks_of(op) for inner in body_of(block))
        if any(self.objection(inner) for inner in inside if not isinstance(inner, COPIED)):
            return INSIDE
        return None if self.backend.keeps_aliasing or not self._escapes(op) else ESCAPING

    def objects_only_to_branches(self, op: Operation) -> bool:
        if self.objection(op) != INSIDE:
            return self.objection(op) is None
        if isinstance(op, scf.IfOp):
            return not any(FALLBACK in inner.attributes for inner in ops_in(op))
        inside = (inner for block in blocks_of(op) for inner in body_of(block))
        return all(map(self.objects_only_to_branches, inside))

    def _escapes(self, op: Operation) -> bool:
        aliasing = self.dependencies.aliasing
        if SHARED in aliasing.regions_written(op):
            return True
        # A view that the caller gets back, or of memory that is written, must stay a view.
        views = (p for r in op.results for p in aliasing.places_of(r) if p is not r)
        return any(
            (place in aliasing.escaped or not aliasing.is_unwritten(SHARED))
            if aliasing.region_of(place) == SHARED
            else place in aliasing.returned_twice
            for place in views
        )

    def is_worthwhile(self, ops: list[Operation], is_everything: bool) -> bool:
        inside = [inner for op in ops for inner in ops_in(op) if not isinstance(inner, COPIED)]
        if self.min_block_size is not None:
            return sum(not isinstance(op, _TERMINATORS) for op in inside) >= self.min_block_size
        repeats = self.is_hot or _loop_around(ops[0]) is not None
        return sum(map(cost, inside)) >= (1 if is_everything or repeats else _WORTH_COMPILING)


_TERMINATORS = (scf.YieldOp, scf.ConditionOp, script.YieldOp)


def _loop_around(op: Operation) -> Operation | None:
    return next((x for x in enclosing(op) if isinstance(x, scf.ForOp | scf.WhileOp)), None)


def cost(op: Operation) -> int:
    """A rough measure of what compiling an op saves."""
    if not isinstance(op, AtenOp) or not (overload := op.call.operator).gives_tensors:
        return 0
    if overload.is_view:
        return 1
    has_weights = any(
        p.name.startswith(("weight", "w_", "mat", "params")) for p in overload.schema.parameters
    )
    return _WORTH_COMPILING if has_weights or op.operator_name == "aten::matmul" else 2


class Placement:
    """Ops are grouped by dependency into stages: even ones are fallback, and odd ones segments.

    Every dependency points to the same or a later stage, so no cycle can form.
    """

    def __init__(self, block: Block, rules: Rules) -> None:
        self.block, self.rules = block, rules
        self.before = {
            op: [other for other in earlier if not isinstance(other, COPIED)]
            for op, earlier in rules.dependencies.predecessors(block).items()
            if not isinstance(op, COPIED)
        }
        self.reasons = {op: reason for op in self.before if (reason := rules.objection(op))}
        self.stage: dict[Operation, int] = {}
        self.ties: dict[Operation, list[tuple[Operation, str]]] = defaultdict(list)
        self.span = dict.fromkeys(op for op in rules.spans.in_block(block) if op in self.before)
        self._tie_span()
        self._reject_growing_containers()
        self._tie_values()
        self._tie_memory()
        self._spread(list(self.reasons))
        self._schedule()
        while self._reject_torn() or self._reject_small():
            self._schedule()

    def segments(self) -> Iterator[list[Operation]]:
        return (ops for stage, ops in self.stages().items() if stage % 2)

    def stages(self) -> dict[int, list[Operation]]:
        found = defaultdict(list)
        for op in self.before:
            found[self.stage[op]].append(op)
        return dict(sorted(found.items()))

    def binding(self, op: Operation) -> Iterator[SSAValue]:
        """The values of an op that cannot cross a boundary."""
        for value in captured(op):
            if not isinstance(value.owner, COPIED) and has_script_type(value):
                if not self.rules.backend.passes(type_of(value)):
                    yield value

    def _tie_span(self) -> None:
        """Its ops keep their order, and are ready all at once, so they get one stage."""
        if self.rules.spans.is_on_tape(self.block, self.rules.is_hot):
            self.reasons = {op: self.reasons.get(op, ON_TAPE) for op in self.before}
        elif self.rules.backend.skips_branches:
            # The tape is far slower, so it is left to the calls that do come to such an op.
            for op in filter(self.rules.objects_only_to_branches, self.span):
                self.reasons.pop(op, None)
        outside = [x for op in self.span for x in self.before[op] if x not in self.span]
        for first, second in pairwise(self.span):
            self.before[second].append(first)
            self._tie(first, second, ON_TAPE)
        for first in islice(self.span, 1):
            self.before[first] += outside

    def _reject_growing_containers(self) -> None:
        """A segment in a loop would see a container that the loop writes at ever new lengths."""
        loop, aliasing = _loop_around(terminator(self.block)), self.rules.dependencies.aliasing
        if loop is None or self.rules.min_block_size == 0:
            return
        for op in self.before:
            for value in filter(is_mutable, captured(op)):
                if type_of(value).kind in ("list", "dict") and not loop.is_ancestor(value.owner):
                    writers = (aliasing.writer.get(place) for place in aliasing.places_of(value))
                    if any(writer and loop.is_ancestor(writer) for writer in writers):
                        self.reasons.setdefault(op, INSIDE if op.regions else ESCAPING)

    def _tie_values(self) -> None:
        for op in (*self.before, terminator(self.block)):
            for owner in (value.owner for value in self.binding(op)):
                if op in self.before and isinstance(owner, Operation) and owner in self.before:
                    self._tie(op, owner, NON_TENSOR)
                else:  # it comes from, or goes to, the outside of the block
                    inner = op if op in self.before else owner
                    if isinstance(inner, Operation) and inner in self.before:
                        self.reasons.setdefault(inner, NON_TENSOR)

    def _tie_memory(self) -> None:
        """Without aliasing across boundaries, all that touch written memory stay together."""
        if self.rules.backend.keeps_aliasing:
            return
        aliasing = self.rules.dependencies.aliasing
        first: dict[Hashable, Operation] = {}
        # One result of an entry point has nothing left to alias.
        end = terminator(self.block)
        is_final = any(entry.function is self.block.parent_op() for entry in aliasing.entries)
        leaving = set() if is_final and len(end.operands) == 1 else set(end.operands)
        for op in self.before:
            for value in filter(is_mutable, (*captured(op), *op.results)):
                for region in aliasing.regions_read(value) - {SHARED}:
                    self._tie(op, first.setdefault(region, op), ESCAPING)
                    if value.owner not in self.before or value in leaving:
                        self.reasons.setdefault(op, ESCAPING)

    def _tie(self, first: Operation, second: Operation, reason: str) -> None:
        self.ties[first].append((second, reason))
        self.ties[second].append((first, reason))

    def _spread(self, starts: Iterable[Operation]) -> None:
        def newly_rejected(op: Operation) -> Iterator[Operation]:
            for other, reason in self.ties.get(op, ()):
                if other not in self.reasons:
                    self.reasons[other] = reason
                    yield other

        reachable(starts, newly_rejected)

    def _schedule(self) -> None:
        """As early as possible, for few stages. Then what costs nothing moves to its users."""
        stage = self.stage
        for op, earlier in self.before.items():
            first = max((stage[other] for other in earlier), default=0)
            stage[op] = first + (first + (op not in self.reasons)) % 2
        latest: dict[Operation, int] = {}
        for op in reversed(self.before):
            is_free = op not in self.reasons and op not in self.span
            if op in latest and is_free and not op.regions and cost(op) < 2:
                stage[op] = latest[op] - (latest[op] + 1) % 2
            for other in self.before[op]:
                latest[other] = min(latest.get(other, stage[op]), stage[op])

    def _reject_torn(self) -> bool:
        """Tied ops in different segments fall back, unless the later can recompute its input."""
        torn = {
            op: reason
            for op, tied in self.ties.items()
            for other, reason in tied
            if op not in self.reasons
            and self.stage[other] < self.stage[op]
            and not (reason == NON_TENSOR and self.can_recompute(other))
        }
        self.reasons |= torn
        self._spread(torn)
        return bool(torn)

    def can_recompute(self, op: Operation) -> bool:
        """Only if nothing writes its result or what it reads, so no write can be left behind."""
        aliasing = self.rules.dependencies.aliasing
        if isinstance(op, AtenOp):
            is_cheap = aliasing.reads_nothing(op) or not any(map(is_mutable, op.operands))
            if not is_cheap or op.has_effect or op.call.operator.gives_tensors:
                return False
        elif not isinstance(op, script.ListOp | script.TupleOp | script.CastOp):
            return False
        sources = (value.owner for value in self.binding(op))
        return all(map(aliasing.is_never_written, op.results)) and all(
            isinstance(source, Operation) and self.can_recompute(source) for source in sources
        )

    def _reject_small(self) -> bool:
        is_whole_function = not self.reasons and isinstance(self.block.parent_op(), func.FuncOp)
        small = [
            op
            for ops in self.segments()
            if not self.rules.is_worthwhile(ops, is_whole_function)
            for op in ops
        ]
        self.reasons |= dict.fromkeys(small, TOO_SMALL)
        self._spread(small)
        return bool(small)
