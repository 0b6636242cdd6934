"""Unrolls loops over a module's named parameters or buffers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.regions import body_of, ops_in, terminator
from verglas.dialects.script.objects import class_of
from verglas.dialects.types import type_of
from verglas.operators import types
from verglas.operators.types import Type
from verglas.transforms.rewriting import Pattern, branch, inherit, replace_with_block, sweep

Carried = list[SSAValue]
Visit = Callable[[SSAValue, Block, Carried], Carried]
"""Adds the code for a value to a block, and gives the carried values after it."""


class UnrollNamed(Pattern[script.ForEachNamedOp]):
    matches = script.ForEachNamedOp

    def rewrite(self, op: script.ForEachNamedOp, rewriter: PatternRewriter) -> None:
        block = Block()
        carried = _Unrolling(op).module("", (), op.receiver, block, list(op.initial))
        block.add_op(script.YieldOp.create(operands=carried))
        replace_with_block(rewriter, op, block)


@dataclass
class _Unrolling:
    loop: script.ForEachNamedOp

    def module(
        self, prefix: str, above: tuple[Type, ...], owner: SSAValue, block: Block, carried: Carried
    ) -> Carried:
        """The order is torch's: a module's own slots, then each submodule's."""
        cls = class_of(self.loop, owner)
        if type_of(owner) in above:  # the classes set no bound on the depth
            lacking = f"{self.loop.name} over a @{cls.symbol} within another"
            self.add(block, script.UnsupportedOp.of(lacking))
            return carried
        visits: list[tuple[script.FieldOp, Type, Visit]] = [
            (field, types.TENSOR, partial(self.tensor, prefix + field.key))
            for field in self.tensor_fields(cls)
        ]
        for field in cls.fields():
            visit = partial(self.module, f"{prefix}{field.key}.", (*above, type_of(owner)))
            for held in filter(self.has_tensors, self.modules_in(field)):
                visits.append((field, types.object_of(held.symbol), visit))
        for field, type_, visit_field in visits:
            value = self.add(block, script.GetAttrOp.of(owner, field.key, (), [field.type]))[0]
            carried = self.if_instance(value, type_, visit_field, block, carried)
        return carried

    def tensor(self, name: str, tensor: SSAValue, block: Block, carried: Carried) -> Carried:
        body = self.loop.body.block
        given = [*self.add(block, script.ConstantOp.of(name, types.STR)), tensor, *carried]
        values: dict[SSAValue, SSAValue] = dict(zip(body.args, given, strict=True))
        block.add_ops([op.clone(values) for op in body_of(body)])
        return [values.get(value, value) for value in terminator(body).operands]

    def if_instance(
        self, value: SSAValue, type_: Type, visit: Visit, block: Block, carried: Carried
    ) -> Carried:
        if type_of(value) == type_:
            return visit(value, block, carried)
        test, then = self.add(block, script.IsInstanceOp.of(value, type_))[0], Block()
        narrowed = self.add(then, script.CastOp.of([value], type_))[0]
        then.add_op(scf.YieldOp(*visit(narrowed, then, carried)))
        return self.add(block, branch(test, then, Block([scf.YieldOp(*carried)])))

    def add(self, block: Block, op: Operation) -> list[SSAValue]:
        inherit(op, self.loop)
        block.add_op(op)
        return list(op.results)

    def tensor_fields(self, cls: script.ClassOp) -> list[script.FieldOp]:
        return [f for f in cls.fields() if f.kind == self.loop.label and f.type != types.NONE]

    def modules_in(self, field: script.FieldOp) -> list[script.ClassOp]:
        if not any(member.kind in ("object", "interface") for member in field.type.members):
            return []
        classes = (op for op in script.program_of(field).ops if isinstance(op, script.ClassOp))
        return [
            cls
            for cls in classes
            if cls.module and script.is_subtype(cls, types.object_of(cls.symbol), field.type)
        ]

    def has_tensors(self, cls: script.ClassOp) -> bool:
        inside = reachable([cls], lambda c: (m for f in c.fields() for m in self.modules_in(f)))
        return any(map(self.tensor_fields, inside))


def unroll_named(program: ModuleOp) -> None:
    if any(isinstance(op, script.ForEachNamedOp) for op in ops_in(program)):
        sweep(program.body, UnrollNamed(), backwards=True)  # inner loops first


@dataclass(frozen=True)
class UnrollNamedLoops(ModulePass):
    """Replaces each `script.for_each_named` with a copy of its body for every slot.

    An optional slot is tested at run time, and so is the class behind an interface. A tensor
    under two names is visited twice. Every pass that analyses aliases or liveness does this first.
    """

    name = "script-unroll-named"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
