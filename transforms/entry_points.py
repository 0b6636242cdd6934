"""Fixes what a frozen module's user can call and set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Ref
from verglas.errors import UsageError, unknown_name
from verglas.transforms.rewriting import Pattern, sweep


@dataclass
class WrapRootMethod(Pattern[script.MethodOp]):
    """A kept method gets a public function of its own, in which the object is a constant.

    The method itself may still be called on other objects of the root's class.
    """

    matches = script.MethodOp
    root: script.ObjectOp | None
    kept: set[str]
    names: script.SymbolNames

    def rewrite(self, op: script.MethodOp, rewriter: PatternRewriter) -> None:
        root, function = self.root, op.function
        if root and op.parent_op() is root.cls and op.key in self.kept and not op.private:
            inputs, outputs = function.function_type.inputs.data[1:], function.function_type.outputs
            block = Block(arg_types=inputs)
            for new, old in zip(block.args, function.args[1:], strict=True):
                new.name_hint = old.name_hint
            receiver = script.ConstantOp.of(Ref(root.symbol), root.type)
            call = func.CallOp(op.callee, [receiver.result, *block.args], outputs.data)
            block.add_ops([receiver, call, func.ReturnOp(*call.results)])
            entry = func.FuncOp(self.names.fresh(op.key), (inputs, outputs.data), Region(block))
            if op.parameters or entry.sym_name.data != op.key:
                signature = (op.key, op.parameter_names, op.default_literals)
                entry.attributes[script.SIGNATURE] = LiteralAttr(signature)
            rewriter.insert(entry, InsertPoint.after(function))
        function.sym_visibility = StringAttr("private")
        op.private = UnitAttr()
        op.parameters = op.defaults = None


def slot_at(program: ModuleOp, path: str) -> script.SlotOp:
    owner, walked = script.find_root(program), ""
    for name in path.split("."):
        slots = {slot.key: slot for slot in owner.slots()} if owner else {}
        if name not in slots:
            raise unknown_name("attribute", walked + name, (walked + key for key in slots))
        owner, walked = object_in(slots[name]), f"{walked}{name}."
    return slots[name]


def object_in(slot: script.SlotOp) -> script.ObjectOp | None:
    value = slot.value.data
    found = script.find_symbol(slot, value.symbol) if isinstance(value, Ref) else None
    return found if isinstance(found, script.ObjectOp) else None


def choose_entry_points(
    program: ModuleOp, methods: Sequence[str] | None, preserve: Sequence[str]
) -> None:
    available = {callee.name: callee for callee in script.entry_points(program)}
    for name in methods or ():
        if name not in available:
            raise unknown_name("method", name, available)
    kept = set(available if methods is None else methods)
    if "forward" in kept:
        kept.add("__call__")  # forward with its hooks
    for callee in available.values():
        if callee.name not in kept:
            callee.function.sym_visibility = StringAttr("private")

    def inside(slot: script.SlotOp) -> Iterable[script.SlotOp]:
        return owner.slots() if (owner := object_in(slot)) else ()

    named = [slot_at(program, path) for path in preserve]
    for slot in reachable(named, inside):
        if slot.mark != "folded":
            slot.marked = StringAttr("preserved")
        elif slot in named and not object_in(slot):
            raise UsageError(f"{slot.key!r} cannot be preserved: it is Final, or folded already")
    pattern = WrapRootMethod(script.find_root(program), kept, script.SymbolNames(program))
    for cls in [op for op in program.ops if isinstance(op, script.ClassOp)]:
        sweep(cls.body, pattern)
    program.attributes[script.FROZEN] = UnitAttr()
    objects = (op for op in program.ops if isinstance(op, script.ObjectOp))
    flags = (slot for op in objects for slot in op.slots() if slot.key == "training")
    if modes := {slot.value.data is True for slot in flags if slot.mark != "preserved"}:
        program.attributes.setdefault(script.TRAINING, LiteralAttr(sorted(modes)))


@dataclass(frozen=True)
class EntryPoints(ModulePass):
    """Makes the root's `methods`, by default all, public functions. Marks slots to `preserve`."""

    name = "script-entry-points"
    methods: tuple[str, ...] | None = None
    preserve: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        choose_entry_points(op, self.methods, self.preserve)
