"""Lowers one function for example inputs, as a call from Python would."""

from __future__ import annotations

import re
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.dialects import script
from verglas.dialects.literal_syntax import parse_literal
from verglas.dialects.literals import Dense, map_leaves
from verglas.dialects.locations import place
from verglas.errors import UnsupportedError, UsageError, unknown_name
from verglas.lowering.refusal import Refusal
from verglas.lowering.specialize import Specialization, specialize
from verglas.lowering.symbolic import History
from verglas.state.heap import Heap
from verglas.transforms.freeze import Freeze
from verglas.transforms.rewriting import Pattern, sweep


@dataclass
class UseSpecialization(Pattern[func.FuncOp]):
    matches = func.FuncOp
    original: func.FuncOp
    lowered: Specialization

    def rewrite(self, op: func.FuncOp, rewriter: PatternRewriter) -> None:
        if op is self.original:
            function = self.lowered.function
            function.attributes, function.sym_visibility = op.attributes, op.sym_visibility
            if self.lowered.kernel:
                rewriter.insert(self.lowered.kernel, InsertPoint.after(op))
            rewriter.replace(op, function)


@dataclass(frozen=True)
class AtenToLin(ModulePass):
    """Turns `function` into guards, a kernel of lin ops, and the effects on state and arguments.

    `inputs` is a list literal of example arguments, such as `[dense<f32[1, 4] = 0.0>, 16000]`.
    `dynamic` names what stays symbolic: `"0.1"` is axis 1 of argument 0, and `"1"` an int argument.
    """

    name = "aten-to-lin"
    inputs: str = "[]"
    function: str = "forward"
    dynamic: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = {f.sym_name.data: f for f in op.ops if isinstance(f, func.FuncOp)}
        if (function := functions.get(self.function)) is None:
            raise unknown_name("function", self.function, functions)
        literals = parse_literal(Parser(ctx, self.inputs, "inputs"))
        if not isinstance(literals, list) or len(literals) != len(function.args):
            raise UsageError(f"`inputs` must list {len(function.args)} arguments")
        heap = Heap(op)
        arguments = map_leaves(
            lambda x: x.array if isinstance(x, Dense) else heap.value(x), literals
        )
        if not all(re.fullmatch(r"\d+(\.\d+)?", name) for name in self.dynamic):
            raise UsageError('`dynamic` takes "ARGUMENT.AXIS" or "ARGUMENT", by number')
        history = History.expecting(tuple(map(int, name.split("."))) for name in self.dynamic)
        name = script.SymbolNames(op).fresh(f"{self.function}.kernel")
        try:
            lowered = specialize(function, arguments, heap, history, kernel_name=name)
            if lowered.clashes:
                raise Refusal("it writes to a tensor that has an alias in use", lowered.clashes[0])
        except Refusal as refusal:
            where = f"{refusal.op.name} at {place(refusal.op)}: " if refusal.op else ""
            raise UnsupportedError(f"cannot lower @{self.function}: {where}{refusal}") from None
        sweep(op.body, UseSpecialization(function, lowered))


@dataclass(frozen=True)
class Lower(AtenToLin):
    """`script-freeze` for one method, then `aten-to-lin`, whose options it takes."""

    name = "script-lower"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        Freeze(methods=(self.function,)).apply(ctx, op)
        super().apply(ctx, op)
