"""Deletes the methods, slots, submodules, storages and classes that no entry point needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.aliasing import Aliasing
from verglas.analysis.call_graph import CallGraph, direct_callee
from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import argument_classes
from verglas.dialects import script
from verglas.dialects.literals import Ref, symbols_in
from verglas.dialects.regions import blocks_of, ops_in
from verglas.dialects.script.declarations import Member
from verglas.dialects.script.objects import class_of
from verglas.dialects.types import ScriptType
from verglas.transforms.rewriting import Pattern, sweep
from verglas.transforms.unroll_named import unroll_named

_STATE = (script.ObjectOp, script.ContainerOp, script.StorageOp)


class Liveness:
    def __init__(self, program: ModuleOp) -> None:
        self.program = program
        self.entries = script.entry_points(program)
        graph = CallGraph(program)
        self.functions = graph.reachable_from(callee.function for callee in self.entries)
        self.code = [op for function in self.functions for op in ops_in(function)]
        self.dispatched = {name for f in self.functions for name in graph.dispatched_names(f)}
        self.live: set[Operation] = set(self.functions)
        root = script.find_root(program)
        called = {direct_callee(op) for op in self.code if isinstance(op, script.CallMethodOp)}
        self.live.update(
            method
            for method in graph.methods
            if method.key in self.dispatched
            or (method.function in called)
            or (root and method.parent_op() is root.cls and not method.private)
        )
        self.add_state(root)
        self.add_declarations()

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.program)

    def accessed_slots(self) -> Iterator[tuple[object, str]]:
        for op in self.code:
            if isinstance(op, script.GetAttrOp | script.SetAttrOp):
                names = [op.key]
            elif isinstance(op, script.SubmoduleOp):
                fields = class_of(op, op.receiver).fields()
                names = [
                    field.key for field in fields if field.type.kind in ("object", "interface")
                ]
            else:
                continue
            known = script.literal_of(op.receiver)
            owners = (
                [known.symbol] if isinstance(known, Ref) else self.aliasing.places_of(op.receiver)
            )
            yield from ((owner, name) for owner in owners for name in names)
        results = (t for callee in self.entries for t in callee.function.function_type.outputs)
        if any(kind in ("object", "interface", "any") for t in results for kind, _ in _named(t)):
            yield from self.aliasing.settable

    def add_state(self, root: script.ObjectOp | None) -> None:
        state = {op.symbol: op for op in self.program.ops if isinstance(op, _STATE)}
        objects = [op for op in state.values() if isinstance(op, script.ObjectOp)]
        accessed = set(self.accessed_slots())
        needed: list[Operation] = [
            slot
            for owner in objects
            for slot in owner.slots()
            if slot.mark == "preserved" or (owner.symbol, slot.key) in accessed
        ]

        # The way from the root to an object with state stays, so that the state keeps its name.
        holders: dict[Operation, list[Operation]] = defaultdict(list)
        for top in state.values():
            for holder in top.slots() if isinstance(top, script.ObjectOp) else [top]:
                holders[holder] += [top] * (holder is not top)
                for symbol in symbols_in(holder.value.data):
                    holders[state[symbol]].append(holder)
        leading = reachable(needed, lambda op: holders.get(op, ()))

        def uses(op: Operation) -> list[Operation]:
            if isinstance(op, script.ObjectOp):
                return [slot for slot in op.slots() if slot in leading]
            assert isinstance(op, script.SlotOp | script.ContainerOp | script.StorageOp)
            return [state[symbol] for symbol in symbols_in(op.value.data)]

        named: list[Operation] = [state[s] for op in self.live for s in script.symbols_used(op)]
        self.live.update(reachable([*named, root] if root else named, uses))

    def add_declarations(self) -> None:
        types: dict[int, Attribute] = {}
        for op in self.code:
            values = (*op.results, *(arg for block in blocks_of(op) for arg in block.args))
            types.update((id(value.type), value.type) for value in values)
            if isinstance(op, script.GetAttrOp | script.SetAttrOp):
                self.live.add(op.field)
            elif isinstance(op, script.IsInstanceOp):
                types[id(op.tested)] = op.tested
        names = {name for type_ in types.values() for _, name in _named(type_)}
        for cls in argument_classes(self.program):
            names.add(cls.symbol)
            self.live.update(() if cls.module else cls.fields())
        for op in list(self.live):
            if isinstance(op, script.ObjectOp):
                names.add(op.type.name)
                self.live.update(op.cls.field(s.key) for s in op.slots() if s in self.live)
        for op in self.live:
            if isinstance(op, script.FieldOp | script.ContainerOp):
                names.update(name for _, name in _named(op.declared))

        def mentions(name: str) -> Iterator[str]:
            found = script.find_symbol(self.program, name) if name else None
            if isinstance(found, script.ClassOp | script.InterfaceOp):
                self.live.add(found)
            for signature in found.signatures() if isinstance(found, script.InterfaceOp) else ():
                if signature.key in self.dispatched:
                    self.live.add(signature)
                    type_ = signature.function_type
                    yield from (n for t in (*type_.inputs, *type_.outputs) for _, n in _named(t))

        reachable(names, mentions)


def _named(type_: Attribute) -> Iterator[tuple[str, str]]:
    """The kind and the class or interface name of each part of a type."""
    parts = type_.data.parts() if isinstance(type_, ScriptType) else ()
    return ((part.kind, part.name) for part in parts)


@dataclass
class EraseUnneeded(Pattern[Operation]):
    matches = (*_STATE, script.ClassOp, script.InterfaceOp, func.FuncOp, Member)
    live: set[Operation]

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op not in self.live:
            rewriter.erase(op)


@dataclass(frozen=True)
class Prune(ModulePass):
    """Deletes the state, code and declarations that no entry point needs."""

    name = "script-prune"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        op.attributes[script.FROZEN] = UnitAttr()
        sweep(op.body, EraseUnneeded(Liveness(op).live))
