"""Removes what a lowered function computes and never needs."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from verglas.analysis.graphs import reachable
from verglas.dialects import lin
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.transforms.rewriting import functions

Node = Operation | SSAValue
_TRIMMED = (scf.IfOp, scf.ForOp, scf.WhileOp)
"""These lose their unused results. Any other op with regions stays or goes whole."""


def _sources(value: SSAValue) -> list[SSAValue]:
    """What flows into a result or an argument of a branch or loop."""
    owner = value.owner
    op = owner if isinstance(owner, Operation) else owner.parent_op()
    if not isinstance(op, _TRIMMED):
        return []
    assert isinstance(value, OpResult | BlockArgument)
    index, blocks = value.index, blocks_of(op)
    ends = [terminator(block).operands for block in blocks]
    if isinstance(op, scf.IfOp):
        return [end[index] for end in ends]
    if isinstance(op, scf.ForOp):
        index -= owner is not op
        carried = [op.iter_args, ends[0], blocks[0].args[1:], op.results]
        return [values[index] for values in carried] if index >= 0 else []
    if owner is blocks[0]:
        return [op.operands[index], ends[1][index]]
    return [ends[0][index + 1], blocks[1].args[index], op.results[index]]


def _steering(op: Operation) -> list[SSAValue]:
    """The operands that an op needs, whichever of its results are used."""
    if isinstance(op, scf.WhileOp):
        return [terminator(op.before_region.block).operands[0]]
    if isinstance(op, scf.IfOp | scf.ForOp):
        return list(op.operands[:3])
    return [*op.operands, *(x for block in blocks_of(op) for x in terminator(block).operands)]


def _has_effect(op: Operation) -> bool:
    if isinstance(op, lin.LinOp):
        return lin.may_raise(op)
    return op.dialect_name() not in ("arith", "scf") and not op.name.endswith("global_load")


def remove_dead_code(function: func.FuncOp, harmless: Container[Operation] = ()) -> None:
    """The `harmless` ops are known not to raise."""
    ops = ops_in(function.body)
    binders = {op.number: op for op in ops if isinstance(op, lin.BindSizeOp)}

    def needs(node: Node) -> list[Node]:
        if isinstance(node, SSAValue):
            symbols = lin.symbols_of_type(node)
            found: list[Node] = [
                *_sources(node),
                *([node.op] if isinstance(node, OpResult) else []),
            ]
        else:
            parent = node.parent_op()
            symbols = frozenset() if node.regions else lin.symbols_used(node)
            found = [*_steering(node), *([parent] if parent and parent is not function else [])]
        return found + [binders[number] for number in symbols if number in binders]

    roots: list[Node] = [op for op in ops if _has_effect(op) and op not in harmless]
    live = reachable(roots, needs)
    for op in ops:
        if op in live and isinstance(op, _TRIMMED):
            _drop_dead_operands(op, live)
    for op in reversed(ops):
        if op not in live and not op.has_trait(IsTerminator):
            Rewriter.erase_op(op, safe_erase=False)
        elif isinstance(op, _TRIMMED):
            _drop_dead_results(op, live)


def _drop_dead_operands(op: Operation, live: Container[Node]) -> None:
    def keep(user: Operation, first: int, receivers: tuple[SSAValue, ...]) -> None:
        pairs = zip(user.operands[first:], receivers, strict=True)
        user.operands = [*user.operands[:first], *(x for x, to in pairs if to in live)]

    blocks = blocks_of(op)
    if isinstance(op, scf.WhileOp):
        keep(op, 0, blocks[0].args)
        keep(terminator(blocks[0]), 1, op.results)
        keep(terminator(blocks[1]), 0, blocks[0].args)
        return
    if isinstance(op, scf.ForOp):
        keep(op, 3, op.results)
    for block in blocks:
        keep(terminator(block), 0, op.results)


def _drop_dead_results(op: Operation, live: Container[Node]) -> None:
    for block in blocks_of(op):
        for argument in reversed(block.args[isinstance(op, scf.ForOp) :]):
            if argument not in live:
                block.erase_arg(argument, safe_erase=False)
    kept = [result for result in op.results if result in live]
    if len(kept) < len(op.results):
        regions = [op.detach_region(region) for region in op.regions]
        types = [result.type for result in kept]
        new = op.create(operands=op.operands, result_types=types, regions=regions)
        new.location = op.location
        Rewriter.insert_op(new, InsertPoint.before(op))
        for old, result in zip(kept, new.results, strict=True):
            old.replace_all_uses_with(result)
        Rewriter.erase_op(op, safe_erase=False)


@dataclass(frozen=True)
class LinDeadCode(ModulePass):
    """Removes unused lin ops, symbols and results of regions. What may raise stays."""

    name = "lin-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(lin.is_lowered, functions(op)):
            remove_dead_code(function)
