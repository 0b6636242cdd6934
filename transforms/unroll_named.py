"""Unrolls loops over a module's named parameters or buffers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.dialects import script
from verglas.dialects.locations import place
from verglas.dialects.regions import body_of, ops_in, terminator
from verglas.dialects.types import type_of
from verglas.errors import UnsupportedError
from verglas.operators import types
from verglas.transforms.rewriting import Pattern, branch, insert, replace, sweep


class UnrollNamed(Pattern[script.ForEachNamedOp]):
    """The order is torch's: a module's own slots, then each submodule's. None is skipped."""

    matches = script.ForEachNamedOp

    def rewrite(self, op: script.ForEachNamedOp, rewriter: PatternRewriter) -> None:
        carried = list(op.initial)
        for name, value in _slots(op, op.receiver, "", rewriter):
            label = insert(rewriter, script.ConstantOp.of(name, types.STR), op)
            tensor = script.CastOp.of([value], types.TENSOR)
            given = [label.result, tensor.result, *carried]
            values: dict[SSAValue, SSAValue] = dict(zip(op.body.block.args, given, strict=True))
            body: list[Operation] = [tensor, *(x.clone(values) for x in body_of(op.body.block))]
            results = [values.get(x, x) for x in terminator(op.body.block).operands]
            if type_of(value) == types.TENSOR:
                rewriter.insert(body, InsertPoint.before(op))
                carried = results
            else:
                present = insert(rewriter, script.IsInstanceOp.of(value, types.TENSOR), op)
                blocks = Block([*body, scf.YieldOp(*results)]), Block([scf.YieldOp(*carried)])
                carried = list(insert(rewriter, branch(present.result, *blocks), op).results)
        replace(rewriter, op, carried)


def _slots(
    op: script.ForEachNamedOp, owner: SSAValue, prefix: str, rewriter: PatternRewriter
) -> Iterator[tuple[str, SSAValue]]:
    def read(field: script.FieldOp) -> SSAValue:
        return insert(rewriter, script.GetAttrOp.of(owner, field.key, (), [field.type]), op).result

    fields = list(script.symbol(op, type_of(owner).name, script.ClassOp).fields())
    for field in fields:
        if field.kind == op.label and field.type != types.NONE:
            yield prefix + field.key, read(field)
    for field in fields:
        if (
            field.type.kind == "object"
            and script.symbol(op, field.type.name, script.ClassOp).module
        ):
            yield from _slots(op, read(field), f"{prefix}{field.key}.", rewriter)


def unroll_named(program: ModuleOp) -> None:
    loops = [op for op in ops_in(program) if isinstance(op, script.ForEachNamedOp)]
    for loop in loops:
        if _has_interface(loop, type_of(loop.receiver), ()):
            raise UnsupportedError(
                f"{loop.name} at {place(loop)} needs submodules whose classes are known"
            )
    if loops:
        sweep(program.body, UnrollNamed(), backwards=True)  # inner loops first


def _has_interface(anchor: Operation, type_: types.Type, above: tuple[types.Type, ...]) -> bool:
    if type_.kind != "object" or type_ in above:
        return type_.kind == "interface" or type_ in above
    fields = script.symbol(anchor, type_.name, script.ClassOp).fields()
    return any(_has_interface(anchor, field.type, (*above, type_)) for field in fields)


@dataclass(frozen=True)
class UnrollNamedLoops(ModulePass):
    """Replaces each `script.for_each_named` with a copy of its body for every slot."""

    name = "script-unroll-named"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
