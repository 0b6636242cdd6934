"""Turns interface calls into direct ones, from what their receivers can be."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.aliasing import Aliasing
from verglas.analysis.graphs import on_cycles
from verglas.analysis.points_to import argument_classes
from verglas.dialects import script
from verglas.dialects.literals import Ref
from verglas.dialects.locations import place
from verglas.dialects.regions import ops_in, terminator
from verglas.dialects.types import ir_type, type_of
from verglas.errors import UnsupportedError
from verglas.operators import types
from verglas.operators.types import Type
from verglas.transforms.rewriting import Pattern, branch, inherit, insert, replace, sweep
from verglas.transforms.unroll_named import unroll_named

Target = tuple[Type, str | None]
"""A class, and the object of the module's state if the receiver is one."""


class DispatchOverTargets(Pattern[script.CallInterfaceOp]):
    """One direct call for each object or class that can receive the call, behind tests."""

    matches = script.CallInterfaceOp

    def __init__(self, aliasing: Aliasing) -> None:
        self.aliasing = aliasing
        self.recursive = on_cycles(aliasing.activations, lambda a: aliasing.callees.get(a, ()))

    def targets(self, op: script.CallInterfaceOp) -> list[Target]:
        found: dict[Target, None] = {}
        for receiver in self.aliasing.places_of(op.receiver):
            if not (cls := self.aliasing.class_of(receiver)):
                continue
            type_ = types.object_of(cls.symbol)
            if script.is_subtype(op, type_, type_of(op.receiver)):
                if (cls.method(op.key).function, receiver) in self.recursive:
                    return []
                found[type_, receiver if isinstance(receiver, str) else None] = None
        return sorted(found, key=lambda target: (target[1] is None, target[1], target[0]))

    def rewrite(self, op: script.CallInterfaceOp, rewriter: PatternRewriter) -> None:
        if not (targets := self.targets(op)):
            return
        block = _direct_call(op, targets[-1])
        for type_, symbol in reversed(targets[:-1]):
            if symbol is None:
                tests: list[Operation] = [script.IsInstanceOp.of(op.receiver, type_)]
            else:
                known = script.ConstantOp.of(Ref(symbol), type_)
                tests = [known, script.SameOp.of([op.receiver, known.result], types.BOOL)]
            choice = branch(tests[-1].results[0], _direct_call(op, (type_, symbol)), block)
            block = Block([*tests, choice, scf.YieldOp(*choice.results)])
        results = list(terminator(block).operands)
        block.erase_op(terminator(block))
        for new in list(block.ops):
            for inner in insert(rewriter, block.detach_op(new), op).walk():
                inherit(inner, op)
        replace(rewriter, op, results)


def _direct_call(op: script.CallInterfaceOp, target: Target) -> Block:
    type_, symbol = target
    receiver = (
        script.CastOp.of([op.receiver], type_)
        if symbol is None
        else script.ConstantOp.of(Ref(symbol), type_)
    )
    signature = script.method_type(script.find_symbol(op, type_.name), op.key)
    assert signature
    call = script.CallMethodOp.of(receiver.results[0], op.key, op.arguments, signature[1])
    casts = [
        script.CastOp.of([given], type_of(wanted))
        for given, wanted in zip(call.results, op.results, strict=True)
    ]
    return Block([receiver, call, *casts, scf.YieldOp(*(cast.result for cast in casts))])


@dataclass
class RetypeAccess(Pattern[script.GetAttrOp]):
    """Follows a field that was given its concrete class."""

    matches = script.GetAttrOp

    def rewrite(self, op: script.GetAttrOp, rewriter: PatternRewriter) -> None:
        if type_of(op.result).kind == "interface" and op.field.type != type_of(op.result):
            narrower = script.GetAttrOp.of(op.receiver, op.key, (), [op.field.type])
            replace(rewriter, op, insert(rewriter, narrower, op).results)


def _retype_fields(program: ModuleOp, aliasing: Aliasing) -> None:
    """An interface field that nothing sets, and that always holds one class, takes that class."""
    held: dict[script.FieldOp, set[Type]] = {}
    for owner in (op for op in program.ops if isinstance(op, script.ObjectOp)):
        for field in owner.cls.fields():
            if field.type.kind == "interface":
                classes = map(aliasing.class_of, aliasing.held(owner.symbol, field.key))
                found = {types.object_of(cls.symbol) for cls in classes if cls}
                held.setdefault(field, set()).update(found)
    if held:
        assigned = {op.field for op in ops_in(program) if isinstance(op, script.SetAttrOp)}
        made_by_callers = (cls for cls in argument_classes(program) if not cls.module)
        assigned.update(field for cls in made_by_callers for field in cls.fields())
        for field, classes_held in held.items():
            if len(classes_held) == 1 and field not in assigned:
                field.declared = ir_type(classes_held.pop())
        sweep(program.body, RetypeAccess())


def _refuse_swaps(aliasing: Aliasing) -> None:
    for (owner, name), assigners in aliasing.assigners.items():
        cls = aliasing.class_of(owner)
        field = script.find_member(cls, name, script.FieldOp) if cls else None
        # An object that the code makes has its slot set once, by `__init__`.
        swaps = assigners if isinstance(owner, str) else assigners[1:]
        if swaps and field and any(part.kind == "interface" for part in field.type.parts()):
            raise UnsupportedError(
                f'strict devirtualization: interface slot "{name}" is reassigned by '
                f"script.setattr at {place(swaps[0])}"
            )


def devirtualize(program: ModuleOp, aliasing: Aliasing, strict: bool) -> bool:
    """Only in entry points: a shared method would dispatch over the targets of all its objects."""
    if strict:
        _refuse_swaps(aliasing)
    pattern = DispatchOverTargets(aliasing)
    changed = [sweep(callee.function.body, pattern) for callee in script.entry_points(program)]
    _retype_fields(program, aliasing)
    return any(changed)


@dataclass(frozen=True)
class Devirtualize(ModulePass):
    """Dispatches interface calls over their possible targets, and retypes interface fields.

    It rewrites the calls in entry points, so inline first. With `strict`, reassigning an interface
    slot is an error.
    """

    name = "script-devirtualize"
    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        op.attributes[script.FROZEN] = UnitAttr()
        devirtualize(op, Aliasing(op), self.strict)
