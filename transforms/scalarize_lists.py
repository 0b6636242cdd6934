"""Turns a list that is only built and consumed into SSA values."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.types import type_of
from verglas.transforms.peepholes import only_reads
from verglas.transforms.rewriting import (
    FALLBACK,
    Pattern,
    insert,
    replace,
    replace_with_literals,
    sweep,
)


@dataclass
class ScalarizeList(Pattern[script.ListOp]):
    """Each reader gets a list of its own, made just before it from the items at that point.

    No write is then left that a later pass could separate from its reader.
    """

    matches = script.ListOp
    positions: dict[Block, dict[Operation, int]] = field(default_factory=dict)

    def rewrite(self, op: script.ListOp, rewriter: PatternRewriter) -> None:
        block, uses = op.parent, list(op.result.uses)
        assert block is not None
        if len(uses) == 1 and uses[0].operation is op.next_op and only_reads(uses[0]):
            return
        anchors = {use: block.find_ancestor_op_in_block(use.operation) for use in uses}
        if any(anchor not in self.positions.get(block, ()) for anchor in anchors.values()):
            self.positions[block] = {inner: i for i, inner in enumerate(block.ops)}
        uses.sort(key=lambda use: self.positions[block].get(anchors[use] or op, 0))
        items = list(op.items)
        if not all(only_reads(use) or _edit(items, use, block) for use in uses):
            return
        items = list(op.items)
        for use in uses:
            if only_reads(use):
                _read(items, use, op, rewriter)
            else:
                _edit(items, use, block)
                rewriter.erase(use.operation)
        rewriter.erase(op)


def _edit(items: list[SSAValue], use: Use, block: Block) -> bool:
    """Apply a write to the items, if it is one whose effect is known now."""
    op = use.operation
    if not isinstance(op, AtenOp) or op.parent is not block or use.index or op.keywords:
        return False
    if FALLBACK in op.attributes or any(result.uses for result in op.results):
        return False
    index = script.literal_of(op.operands[1]) if len(op.operands) == 3 else None
    if op.operator_name == "aten::append":
        items.append(op.operands[1])
    elif op.operator_name == "aten::insert" and type(index) is int:
        items.insert(index, op.operands[2])
    elif op.operator_name == "aten::_set_item" and _is_within(index, items):
        items[index] = op.operands[2]  # type: ignore[index]
    else:
        return False
    return True


def _read(
    items: list[SSAValue], use: Use, original: script.ListOp, rewriter: PatternRewriter
) -> None:
    op = use.operation
    name = op.operator_name if isinstance(op, AtenOp) and FALLBACK not in op.attributes else None
    index = script.literal_of(op.operands[-1])
    if name == "aten::len":
        replace_with_literals(rewriter, op, [len(items)])
    elif name == "aten::__getitem__" and _is_within(index, items):
        replace(rewriter, op, [items[index]])
    else:
        made = insert(rewriter, script.ListOp.of(items, type_of(original.result)), op)
        op.operands[use.index] = made.result


def _is_within(index: object, items: list[SSAValue]) -> bool:
    return type(index) is int and -len(items) <= index < len(items)


@dataclass(frozen=True)
class ScalarizeLists(ModulePass):
    """Replaces appends, inserts and stores to a local list with the values themselves."""

    name = "script-scalarize-lists"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(op.body, ScalarizeList())
