"""Which objects, containers and storages each value may refer to.

The analysis ignores program order. It follows calls from the entry points, and analyses a method
once for each object that it is called on, so its facts are by instance and never by class.

A place is the name of a state symbol, the SSA value that allocates it (with a depth, for what an
operator allocates inside its result), or what callers pass in. Constants that are spelled out are
never written, and have no place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.call_graph import direct_callee
from verglas.analysis.flow import Flow, FlowSet
from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref, View, is_table, symbols_in
from verglas.dialects.locations import described
from verglas.dialects.regions import blocks_of, terminator
from verglas.dialects.script.objects import class_of
from verglas.dialects.types import is_mutable, type_of
from verglas.errors import UnsupportedError
from verglas.operators import types
from verglas.operators.quantized import is_quantized
from verglas.operators.schema import Parameter
from verglas.operators.types import Type

Place = Hashable
Activation = tuple[func.FuncOp, Place]
"""A function, and the object that it or the nearest method above it was called on."""

ARGUMENT_TENSOR: Place = ("argument", "tensor")
ARGUMENT_CONTAINER: Place = ("argument", "container")


class ArgumentObject(NamedTuple):
    """The objects of a class that callers make."""

    cls: script.ClassOp


# The cells of a place. An object has one for each field, and a tuple one for each position.
CONTENTS: Hashable = ("contents",)
UNPOSITIONED: Hashable = ("at an unknown position",)


class PointsTo:
    def __init__(self, program: ModuleOp) -> None:
        self.program = program
        self.entries = script.entry_points(program)
        self.flow = Flow()
        self.cells: dict[tuple[Place, Hashable], FlowSet] = defaultdict(FlowSet)
        self.activations: dict[Activation, dict[SSAValue, FlowSet]] = {}
        self.callees: dict[Activation, set[Activation]] = defaultdict(set)
        self.escaped: dict[Place, str] = {}
        """What the caller can reach after a call, and how."""
        self.settable: dict[tuple[Place, str], str] = {}
        """The slots that the caller can set, and why."""
        self._empty = FlowSet()
        self._passable: dict[script.ClassOp, FlowSet] = defaultdict(FlowSet)
        """By class, the program's own objects that a caller may hold."""
        self._adopters: list[FlowSet] = []
        self._seed_state()
        self._enter()
        self.places: dict[SSAValue, dict[Place, None]] = {}
        self._solve()

    def _solve(self) -> None:
        self.flow.solve()
        self.places.clear()
        for sets in self.activations.values():
            for value, found in sets.items():
                known = self.places.get(value)
                self.places[value] = found.items if known is None else known | found.items
        adopters = {place for found in self._adopters for place in found.items}
        for value, places in self.places.items() if adopters else ():
            if not adopters.isdisjoint(places):
                self.places[value] = reachable(
                    places, lambda place: self.held(place) if place in adopters else ()
                )

    def class_of(self, place: Place) -> script.ClassOp | None:
        if isinstance(place, ArgumentObject):
            return place.cls
        if isinstance(place, SSAValue) and isinstance(place.owner, script.NewOp):
            return script.symbol(self.program, type_of(place).name, script.ClassOp)
        found = script.find_symbol(self.program, place) if isinstance(place, str) else None
        return found.cls if isinstance(found, script.ObjectOp) else None

    def held(self, place: Place, cell: Hashable = CONTENTS) -> Iterable[Place]:
        return self.cells.get((place, cell), self._empty).items

    def within(self, value: SSAValue) -> set[Place]:
        """What a value may be or hold, at any depth."""
        return {*reachable(self.places.get(value, ()), self.held)}

    def new_items(self, result: SSAValue) -> list[Place]:
        """What an operator has made and put into the list that it gives, at any depth."""
        return [x for x in self.within(result) if x is not result and maker_of(x) is result]

    @cached_property
    def state(self) -> set[Place]:
        """What may last from call to call."""
        symbols: list[Place] = [place for place, _ in self.cells if isinstance(place, str)]
        return {*reachable(symbols, self.held)}

    def _seed_state(self) -> None:
        for place in (ARGUMENT_TENSOR, ARGUMENT_CONTAINER):
            self.flow.add(self.cells[ARGUMENT_CONTAINER, CONTENTS], place)
        for op in self.program.ops:
            if isinstance(op, script.ContainerOp):
                self._fill(op.symbol, op.value.data)
            elif isinstance(op, script.ObjectOp):
                self.flow.add(self._passable[op.cls], op.symbol)
                for slot in op.slots():
                    if found := self._literal(slot.value.data):
                        self._store(op.symbol, slot.key, found)
                    field = op.cls.field(slot.key) if slot.mark == "preserved" else None
                    if field and can_be_given(field.type):
                        self._expose(op.symbol, field, "preserved")

    def _enter(self) -> None:
        root, given = script.find_root(self.program), self.cells[ARGUMENT_CONTAINER, CONTENTS]
        for cls in argument_classes(self.program):
            self.flow.add(self._passable[cls], ArgumentObject(cls))
            self.flow.watch(self._passable[cls], given)
            for field in cls.fields():
                self._store(ArgumentObject(cls), field.key, given)
        for callee in self.entries:
            receiver = root.symbol if root and callee.is_method else None
            sets, block = self._activate((callee.function, receiver)), callee.function.body.block
            arguments = block.args[callee.is_method :]
            if callee.is_method:
                self.flow.add(sets[block.args[0]], receiver)
            for argument in filter(is_mutable, arguments):
                self._from_caller(sets[argument], type_of(argument))
                for cls in _classes_of(self.program, type_of(argument).members):
                    self.flow.watch(self._passable[cls], sets[argument])
            for name, argument in zip(callee.parameters, arguments, strict=False):
                if found := self._literal(callee.defaults.get(name)):
                    self.flow.watch(found, sets[argument])
            for result in filter(is_mutable, terminator(block).operands):
                self.flow.watch(sets[result], partial(self._escape, f"returned by {callee.name}"))

    def _from_caller(self, target: FlowSet, type_: Type) -> None:
        kinds = {part.kind for part in type_.parts()}
        if kinds & {"tensor", "any"}:
            self.flow.add(target, ARGUMENT_TENSOR)
        if types.without_none(type_) != types.TENSOR:
            self.flow.add(target, ARGUMENT_CONTAINER)

    def _expose(self, place: Place, field: script.FieldOp, why: str) -> None:
        self.settable[place, field.key] = why
        if types.is_mutable(field.type):
            self._admit(place, field)
            self.flow.watch(self.cells[place, field.key], partial(self._escape, why))

    def _admit(self, place: Place, field: script.FieldOp) -> None:
        """The slot may hold whatever a caller can make of its type. That is never an object."""
        if not is_object(field.type):
            given = FlowSet()
            self._from_caller(given, field.type)
            self._store(place, field.key, given)

    def _escape(self, why: str, place: Place) -> None:
        if place not in self.escaped:
            self.escaped[place] = why
            self.flow.watch(self.cells[place, CONTENTS], partial(self._escape, why))
            if cls := self.class_of(place):
                self.flow.add(self._passable[cls], place)
                for field in cls.fields():
                    self._expose(place, field, why)

    def _literal(self, literal: Any) -> FlowSet | None:
        found = FlowSet()
        if isinstance(literal, Ref | View):
            found.items[literal.symbol] = None
        elif is_quantized(literal):  # a write to it may be one to any of its storages
            found.items |= dict.fromkeys(symbols_in(literal))
        elif isinstance(literal, tuple | list | dict) and any(symbols_in(literal)):
            found.items[found] = None  # the set itself names this anonymous container
            self._fill(found, literal)
        return found if found.items else None

    def _fill(self, place: Place, container: Any) -> None:
        if is_table(container):
            return
        items = [*container, *container.values()] if isinstance(container, dict) else container
        for position, item in enumerate(items):
            if found := self._literal(item):
                cell = position if isinstance(container, tuple) else UNPOSITIONED
                self._store(place, cell, found)

    def _store(self, place: Place, cell: Hashable, values: FlowSet) -> None:
        self.flow.watch(values, self.cells[place, cell])
        self.flow.watch(values, self.cells[place, CONTENTS])

    def _store_in(self, owners: FlowSet, cell: Hashable, values: FlowSet) -> None:
        self.flow.watch(owners, lambda place: self._store(place, cell, values))

    def _load(self, owners: FlowSet, cell: Hashable, target: FlowSet) -> None:
        def load(place: Place) -> None:
            wanted = CONTENTS if place == ARGUMENT_CONTAINER else cell
            self.flow.watch(self.cells[place, wanted], target)

        self.flow.watch(owners, load)

    def _activate(self, activation: Activation) -> dict[SSAValue, FlowSet]:
        if activation not in self.activations:
            function = activation[0]
            if not function.body.blocks:
                raise UnsupportedError(f"cannot analyse {described(function)}: it has no body")
            sets = self.activations[activation] = defaultdict(FlowSet)
            self._block(function.body.block, sets, activation)
        return self.activations[activation]

    def _block(self, block: Block, sets: dict[SSAValue, FlowSet], activation: Activation) -> None:
        for argument in filter(is_mutable, block.args):
            sets.setdefault(argument, FlowSet())
        for op in block.ops:
            if isinstance(op, AtenOp):
                self._operator(op, sets)
            elif op.regions:
                for inner in blocks_of(op):
                    self._block(inner, sets, activation)
                for sources, targets in region_edges(op):
                    self._pass(sources, sets, targets, sets)
            elif isinstance(op, func.CallOp | script.MemberCallOp):
                self._call(op, sets, activation)
            else:
                self._script_op(op, sets)

    def _pass(
        self,
        sources: Sequence[SSAValue],
        source_sets: dict[SSAValue, FlowSet],
        targets: Sequence[SSAValue],
        target_sets: dict[SSAValue, FlowSet],
    ) -> None:
        for source, target in zip(sources, targets, strict=True):
            if is_mutable(target):
                self.flow.watch(source_sets[source], target_sets[target])

    def _script_op(self, op: Operation, sets: dict[SSAValue, FlowSet]) -> None:
        if isinstance(op, script.SetAttrOp) and is_mutable(op.value):
            self._store_in(sets[op.receiver], op.key, sets[op.value])
        for result in filter(is_mutable, op.results):
            target = sets[result]
            match op:
                case script.GetAttrOp():
                    self._load(sets[op.receiver], op.key, target)
                case script.ConstantOp():
                    self.flow.watch(self._literal(op.value.data) or self._empty, target)
                case script.CastOp():
                    self.flow.watch(sets[op.operands[0]], target)
                case script.UnpackOp() if type_of(op.container).kind == "tuple":
                    self._load(sets[op.container], result.index, target)
                    self._load(sets[op.container], UNPOSITIONED, target)
                case script.UnpackOp():
                    self._load(sets[op.container], CONTENTS, target)
                case script.SubmoduleOp():
                    for field in class_of(op, op.receiver).fields():
                        if is_object(field.type):
                            self._load(sets[op.receiver], field.key, target)
                case script.ListOp() | script.DictOp() | script.TupleOp():
                    self.flow.add(target, result)
                    for position, item in enumerate(op.operands):
                        if is_mutable(item):
                            cell = position if isinstance(op, script.TupleOp) else UNPOSITIONED
                            self._store(result, cell, sets[item])
                case script.UndefinedOp() | script.UnsupportedOp():
                    pass
                case _:
                    self.flow.add(target, result)
                    if op.dialect_name() != "script":  # such as `arith.select`
                        for operand in filter(is_mutable, op.operands):
                            self.flow.watch(sets[operand], target)

    def _call(self, op: Operation, sets: dict[SSAValue, FlowSet], caller: Activation) -> None:
        def connect(function: func.FuncOp, receiver: Place, skipped: int) -> None:
            callee, block = self._activate((function, receiver)), function.body.block
            self.callees[caller].add((function, receiver))
            if skipped:
                self.flow.add(callee[block.args[0]], receiver)
            self._pass(op.operands[skipped:], sets, block.args[skipped:], callee)
            self._pass(terminator(block).operands, callee, op.results, sets)

        def dispatch(receiver: Place) -> None:
            assert isinstance(op, script.MemberCallOp)
            cls = self.class_of(receiver)
            if cls and (method := script.find_member(cls, op.key, script.MethodOp)):
                inputs = method.function.function_type.inputs
                if len(inputs) == len(op.operands):
                    connect(method.function, receiver, 1)

        for result in filter(is_mutable, op.results):
            sets.setdefault(result, FlowSet())
        if isinstance(op, script.MemberCallOp):
            self.flow.watch(sets[op.receiver], dispatch)
        elif function := direct_callee(op):
            connect(function, caller[1], 0)

    def _operator(self, op: AtenOp, sets: dict[SSAValue, FlowSet]) -> None:
        call = op.call
        schema = call.operator.schema
        labelled: dict[str, FlowSet] = defaultdict(FlowSet)
        if call.written or any(result.aliases for result in schema.results):
            pairs = zip(schema.parameters, call.sources, strict=False)
            given = [(p, op.operands[i]) for p, i in pairs if i is not None and p.aliases]
            given = [(parameter, value) for parameter, value in given if is_mutable(value)]
            for parameter, value in given:
                for alias in parameter.aliases:
                    self.flow.watch(self._at(sets[value], alias.depth), labelled[alias.label])
            for parameter, value in given:
                for alias in parameter.aliases if parameter.written else ():
                    if alias.depth:
                        owners = self._at(sets[value], alias.depth - 1)
                        self._store_in(owners, UNPOSITIONED, labelled[alias.label])
        if call.operator.adopts and (source := op.operand(call.operator.adopts)):
            # Whatever refers to the tensor refers to the source's storage too, which it "holds".
            self._adopters.append(sets[op.subject])
            self._store_in(sets[op.subject], UNPOSITIONED, sets[source])
        for declared, result in zip(schema.results, op.results, strict=True):
            if is_mutable(result):
                self._result(declared, result, sets[result], labelled)

    def _result(
        self, declared: Parameter, result: SSAValue, target: FlowSet, labelled: dict[str, FlowSet]
    ) -> None:
        """At each depth, a result is what its label stands for, or else a new place."""
        for depth, is_new in enumerate(_levels(declared)):
            place = (result, depth) if depth else result
            for alias in declared.aliases:
                if alias.depth == depth:
                    self.flow.watch(labelled[alias.label], target)
            if not is_new:
                return
            self.flow.add(target, place)
            if declared.type != types.TENSOR:
                target = FlowSet()
                self._store(place, UNPOSITIONED, target)
        if declared.type == types.ANY:  # nested to any depth
            self.flow.add(target, result)

    def _at(self, owners: FlowSet, depth: int) -> FlowSet:
        for _ in range(depth):
            inner = FlowSet()
            self._load(owners, CONTENTS, inner)
            owners = inner
        return owners


@cache
def _levels_of(type_: Type, labelled: frozenset[int]) -> tuple[bool, ...]:
    levels: list[bool] = []
    parts = [type_]
    while parts := [m for part in parts for m in part.members if m.kind not in _PLAIN]:
        # One label speaks for its level only if nothing else mutable stands there.
        levels.append(len(levels) not in labelled or len(parts) > 1)
        parts = [arg for part in parts for arg in part.args]
    return tuple(levels)


def _levels(declared: Parameter) -> tuple[bool, ...]:
    """For each depth of a declared result, whether the operator allocates there."""
    return _levels_of(declared.type, frozenset(alias.depth for alias in declared.aliases))


_PLAIN = {"bool", "int", "float", "complex", "number", "str", "device", "none"}


def _classes_of(program: ModuleOp, parts: Iterable[Type]) -> list[script.ClassOp]:
    return [
        op
        for part in parts
        if part.kind in ("object", "interface")
        for op in program.ops
        if isinstance(op, script.ClassOp)
        and script.is_subtype(op, types.object_of(op.symbol), part)
    ]


def argument_classes(program: ModuleOp) -> list[script.ClassOp]:
    """Those whose objects a caller can pass to an entry point, on their own or inside others."""

    def inside(cls: script.ClassOp) -> list[script.ClassOp]:
        fields = () if cls.module else cls.fields()  # a caller cannot make a module
        return _classes_of(program, (part for field in fields for part in field.type.parts()))

    callees = script.entry_points(program)
    arguments = (x for callee in callees for x in callee.function.args[callee.is_method :])
    parts = (part for x in filter(is_mutable, arguments) for part in type_of(x).parts())
    return list(reachable(_classes_of(program, parts), inside))


def maker_of(place: Place) -> SSAValue | None:
    """The result that a new place is, or is an item of."""
    result = place[0] if type(place) is tuple else place
    return result if isinstance(result, SSAValue) else None


def is_object(type_: Type) -> bool:
    return types.without_none(type_).kind in ("object", "interface")


def can_be_given(type_: Type) -> bool:
    """Whether Python can make a value of this type, if only None."""
    return not is_object(type_) or types.NONE in type_.members


def region_edges(op: Operation) -> list[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """Which values a region op passes to which."""
    blocks = [block for block in blocks_of(op) if block.last_op]
    given = [terminator(block).operands for block in blocks]
    match op:
        case scf.ForOp():
            carried = blocks[0].args[1:]
            return [(op.iter_args, carried), (given[0], carried), (carried, op.results)]
        case scf.WhileOp():
            before, after, passed = blocks[0].args, blocks[1].args, given[0][1:]
            return [
                (op.arguments, before),
                (given[1], before),
                (passed, after),
                (passed, op.results),
            ]
        case scf.IfOp():
            return [(values, op.results) for values in given]
        case script.TryOp() | script.SegmentOp():
            return [(given[0], op.results)]
    raise UnsupportedError(f"cannot analyse {described(op)}")
