"""Turns each segment into a function, and calls it."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.dialects import script
from verglas.dialects.regions import captured, ops_in, terminator
from verglas.transforms.placement import COPIED
from verglas.transforms.rewriting import Pattern, insert, replace, sweep


@dataclass
class OutlineSegment(Pattern[script.SegmentOp]):
    matches = script.SegmentOp
    program: ModuleOp
    names: script.SymbolNames

    def rewrite(self, op: script.SegmentOp, rewriter: PatternRewriter) -> None:
        block, arguments = op.body.block, []
        local: dict[SSAValue, SSAValue] = {}
        constants: list[Operation] = []
        for value in captured(op):
            if isinstance(value.owner, COPIED):
                constants.append(value.owner.clone())
                local[value] = constants[-1].results[0]
            else:
                arguments.append(value)
                local[value] = block.insert_arg(value.type, len(block.args))
                local[value].name_hint = value.name_hint
        for inner in ops_in(block):
            if any(operand in local for operand in inner.operands):
                inner.operands = [local.get(operand, operand) for operand in inner.operands]
        rewriter.insert(constants, InsertPoint.at_start(block))
        end = terminator(block)
        rewriter.replace(end, func.ReturnOp(*end.operands))
        name, body = (
            self.names.fresh("segment"),
            rewriter.move_region_contents_to_new_regions(op.body),
        )
        function = func.FuncOp(name, (block.arg_types, op.result_types), body, "private")
        function.attributes[script.BACKEND], function.location = op.label, op.location
        rewriter.insert(function, InsertPoint.at_end(self.program.body.block))
        call = insert(rewriter, func.CallOp(name, arguments, op.result_types), op)
        replace(rewriter, op, call.results)
        for value in local:
            if isinstance(value.owner, COPIED) and not value.uses:
                rewriter.erase(value.owner)


def outline(program: ModuleOp) -> None:
    sweep(program.body, OutlineSegment(program, script.SymbolNames(program)))


@dataclass(frozen=True)
class Outline(ModulePass):
    """Moves each segment into a private function that has its own copies of constants."""

    name = "script-outline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        outline(op)
