"""The one alias analysis: what is written, by what, and who else can see it.

Writes come from schemas. A value that the analysis has not seen gets the cautious answer.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import (
    ARGUMENT_CONTAINER,
    ARGUMENT_TENSOR,
    Place,
    PointsTo,
    is_object,
)
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import symbols_in
from verglas.dialects.locations import place as source_place
from verglas.dialects.regions import ops_in, terminator
from verglas.dialects.types import is_mutable, type_of
from verglas.operators.types import holds_tensors

SHARED: Hashable = "memory that outlives a call"
"""One region for all arguments and state, as the caller can make any of them alias."""


class Aliasing(PointsTo):
    def __init__(self, program: ModuleOp, folds_state: bool = False) -> None:
        """With `folds_state`, the caller is about to fold every slot that can be folded."""
        super().__init__(program)
        self.writer: dict[Place, Operation] = {}
        """An op that writes the elements of a storage or container, or a slot of an object."""
        self.assigners: dict[tuple[Place, str], list[Operation]] = {}
        self.functions = list(dict.fromkeys(function for function, _ in self.activations))
        """Those that an entry point can reach. The facts say nothing about the others."""
        self._regions_within: dict[Place, frozenset[Hashable]] = {}
        code = [op for function in self.functions for op in ops_in(function)]
        writes = [(op, value) for op in code for value in written_by(op)]
        reads = [op for op in code if isinstance(op, script.GetAttrOp) and _holds_memory(op.result)]
        self._note_writes(writes)
        # Python can set any slot that is not folded, to any value of its type.
        while kept := {op: None for op in reads if not (folds_state and self._is_foldable(op))}:
            reads = [op for op in reads if op not in kept]
            for op in kept:
                for owner in [place for place in self.places_of(op.receiver) if type(place) is str]:
                    self._admit(owner, op.field)
            self._solve()
            self._note_writes(writes)
        reshaping = (op for op, _ in writes if isinstance(op, AtenOp) and op.call.operator.reshapes)
        self._reshaped = {region for op in reshaping for region in self.regions_written(op)}
        asking = (op.subject for op in code if isinstance(op, AtenOp) and _uses_offset(op))
        self._addressed = {place for value in asking for place in self.places_of(value)}

    def _note_writes(self, writes: Sequence[tuple[Operation, SSAValue]]) -> None:
        self.assigners.clear()
        for op, value in writes:
            for place in self.places_of(value):
                self.writer.setdefault(place, op)
                if isinstance(op, script.SetAttrOp):
                    self.assigners.setdefault((place, op.key), []).append(op)

    def _is_foldable(self, read: script.GetAttrOp) -> bool:
        owners = list(self.places_of(read.receiver))
        if len(owners) != 1:
            return not owners

        def memory_in(places: Iterable[Place]) -> list[Place]:
            return [place for place in places if not self.class_of(place)]

        inside = reachable(
            memory_in(self.held(owners[0], read.key)), lambda place: memory_in(self.held(place))
        )
        varies = any(isinstance(place, str) and self.why_contents_vary(place) for place in inside)
        return not varies and not self.why_slot_varies(owners[0], read.key)

    def places_of(self, value: SSAValue) -> Iterable[Place]:
        if value in self.places:
            return self.places[value]
        if isinstance(value.owner, script.ConstantOp):
            return list(symbols_in(value.owner.value.data))
        if isinstance(value.owner, script.CastOp):  # a rewrite has made it since
            return self.places_of(value.owner.input) if is_mutable(value) else ()
        return (ARGUMENT_TENSOR, ARGUMENT_CONTAINER) if is_mutable(value) else ()

    def why_slot_varies(self, owner: Place, name: str) -> str | None:
        """Why a slot may come to refer to another value, if it may."""
        if assigners := self.assigners.get((owner, name)):
            return f"set at {source_place(assigners[0])}"
        return self.settable.get((owner, name))

    def why_contents_vary(self, symbol: str) -> str | None:
        """Why the elements of a storage or container may change, if they may."""
        if writer := self.writer.get(symbol):
            verb = "compared" if compares_identity(writer) else "written"
            return f"{verb} by {writer.name} at {source_place(writer)}"
        # Callers get copies of containers.
        is_storage = isinstance(script.find_symbol(self.program, symbol), script.StorageOp)
        return self.escaped.get(symbol) if is_storage else None

    @cached_property
    def shared(self) -> dict[Place, None]:
        """State, arguments, and all that is stored in them or returned."""
        state = (script.ObjectOp, script.ContainerOp, script.StorageOp)
        symbols = [op.symbol for op in self.program.ops if isinstance(op, state)]
        return reachable([ARGUMENT_CONTAINER, *symbols, *self.escaped], self.held)

    @cached_property
    def _lasting(self) -> dict[Place, None]:
        """The shared places that exist before a call, so that the caller may have aliased them."""
        symbols: list[Place] = [place for place in self.shared if isinstance(place, str)]
        return reachable([ARGUMENT_CONTAINER, *symbols], self.held)

    @cached_property
    def returned_twice(self) -> set[Place]:
        """The places that may reach the caller as two values of one result."""
        counts: Counter[Place] = Counter()
        ends = (terminator(entry.function.body.block) for entry in self.entries)
        for value in reachable((v for end in ends for v in end.operands), _tuple_items):
            if not _tuple_items(value):
                counts.update(list(self.places_of(value)))
                inside = (item for place in self.places_of(value) for item in self.held(place))
                counts.update(dict.fromkeys(reachable(inside, self.held), 2))
        return {place for place, count in counts.items() if count > 1}

    def region_of(self, place: Place) -> Hashable:
        """Accesses to different regions never conflict."""
        return SHARED if place in self._lasting else place

    @cached_property
    def _written_regions(self) -> set[Hashable]:
        return set(map(self.region_of, self.writer))

    def regions_read(self, value: SSAValue) -> set[Hashable]:
        """The regions in or inside a value that something writes."""
        found: set[Hashable] = set()
        for place in self.places_of(value):
            if place not in self._regions_within:
                regions = map(self.region_of, reachable([place], self._contents))
                self._regions_within[place] = frozenset(self._written_regions.intersection(regions))
            found |= self._regions_within[place]
        return found

    def _contents(self, place: Place) -> Iterable[Place]:
        # What lasting places hold is in their own region.
        return () if place in self._lasting else self.held(place)

    def regions_written(self, op: Operation) -> Iterator[Hashable]:
        return (self.region_of(p) for value in written_by(op) for p in self.places_of(value))

    def is_unwritten(self, region: Hashable) -> bool:
        return region not in self._written_regions

    def is_never_written(self, value: SSAValue) -> bool:
        return not self.regions_read(value)

    @cached_property
    def _tensor_writers(self) -> dict[Hashable, list[AtenOp]]:
        writers: dict[Hashable, list[AtenOp]] = {}
        ops = (op for f in self.functions for op in ops_in(f) if isinstance(op, AtenOp))
        for op in filter(_writes_tensors, ops):
            for region in {self.region_of(place) for x in op.written for place in self.within(x)}:
                writers.setdefault(region, []).append(op)
        return writers

    def element_writers(self, tensor: SSAValue) -> Iterator[AtenOp]:
        """Writes to slots and containers do not count, though they may be in its region."""
        regions = set(map(self.region_of, self.places_of(tensor)))
        return (op for region in regions for op in self._tensor_writers.get(region, ()))

    def keeps_shape(self, value: SSAValue) -> bool:
        """Whether nothing changes a tensor's shape, strides or dtype in place."""
        if not self._reshaped:
            return True
        if value not in self.places and not isinstance(value.owner, script.ConstantOp):
            return False
        return self._reshaped.isdisjoint(map(self.region_of, self.places_of(value)))

    def reads_nothing(self, op: AtenOp) -> bool:
        """Whether an op only asks a tensor for something that never changes, such as its size."""
        return op.call.operator.reads_only_metadata and all(
            map(self.keeps_shape, filter(is_mutable, op.operands))
        )

    def shows_offset(self, value: SSAValue) -> bool:
        """Whether the program can tell where a tensor starts in its storage."""
        return bool(self._addressed) and not self._addressed.isdisjoint(self.places_of(value))

    def is_value_like(self, value: SSAValue) -> bool:
        """Whether an equal value would do as well, as this one is neither written nor shared."""
        if not is_mutable(value):
            return True
        if self.shows_offset(value):
            return False
        inside = reachable(self.places_of(value), self._contents)
        return not any(
            (place in self.shared and not self._is_constant(place)) or place in self.writer
            for place in inside
        )

    def _is_constant(self, place: Place) -> bool:
        """Whether this is a storage or container that freezing may fold."""
        found = script.find_symbol(self.program, place) if isinstance(place, str) else None
        if not isinstance(found, script.StorageOp | script.ContainerOp):
            return False
        return not self.why_contents_vary(found.symbol) and all(
            map(self._is_constant, self.held(place))
        )


def _uses_offset(op: AtenOp) -> bool:
    if op.call.operator.adopts:  # whose offset is a relative one
        return False
    call = op.call
    given = zip(call.operator.schema.parameters, call.sources, strict=False)
    offsets = (i for p, i in given if p.name == "storage_offset" and isinstance(i, int))
    is_given = any(script.literal_of(op.operands[i]) is not None for i in offsets)
    return is_given or op.operator_name == "aten::storage_offset"


def _writes_tensors(op: AtenOp) -> bool:
    return any(p.written and holds_tensors(p.type) for p in op.call.operator.schema.parameters)


def _holds_memory(value: SSAValue) -> bool:
    return is_mutable(value) and not is_object(type_of(value))


def _tuple_items(value: SSAValue) -> Sequence[SSAValue]:
    return value.owner.operands if isinstance(value.owner, script.TupleOp) else ()


def compares_identity(op: Operation) -> bool:
    """Like a write, `is` and `hash` tell a tensor or container from an equal one."""
    return isinstance(op, script.SameOp) or op.name == "aten.hash"


def written_by(op: Operation) -> list[SSAValue]:
    if compares_identity(op):
        return [x for x in op.operands if is_mutable(x) and not is_object(type_of(x))]
    if isinstance(op, AtenOp):
        return op.written
    return [op.operands[0]] if isinstance(op, script.SetAttrOp) else []
