"""The passes that lower a module for example calls."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from verglas.dialects.literal_syntax import parse_literal
from verglas.dialects.literals import Dense, map_leaves
from verglas.dialects.script import symbol
from verglas.dialects.upstream import mark_unsigned
from verglas.dialects.verification import require_weights
from verglas.errors import UsageError
from verglas.examples import Dynamic, Inputs, check_examples, methods_of, parse_dynamic
from verglas.lowering.linalg.lin_to_linalg import LinToLinalg, check_state_form
from verglas.lowering.methods.linking import Linked, link
from verglas.lowering.methods.program import functions_of
from verglas.runtime.program import Program
from verglas.transforms.freeze import Freeze
from verglas.transforms.inline import inline
from verglas.transforms.partition import DissolveSegment
from verglas.transforms.rewriting import sweep
from verglas.transforms.unroll_named import unroll_named


def linked(program: ModuleOp, inputs: Inputs, dynamic: Dynamic) -> Linked:
    """The methods of a frozen module as pure functions. The module stays as it is."""
    running = Program.of(program)
    return link(program, running.heap, methods_of(running, inputs, dynamic))


def _replace_contents(program: ModuleOp, methods: Linked) -> None:
    functions = functions_of(methods)
    for op in reversed(list(program.ops)):
        Rewriter.erase_op(op)
    program.body.block.add_ops(functions)
    program.attributes.clear()


@dataclass(frozen=True)
class ScriptToLin(ModulePass):
    """Turns a frozen module's methods into pure functions of lin, scf and arith ops, each of which
    takes the state after its arguments and gives it after its results. `@initial_state` gives the
    first. Calls are inlined, so it also takes what `script-compile` gives.

    `inputs` gives example arguments by method: `{"forward" = [dense<f32[4] = 0.0>], "reset" = []}`.
    A list alone is for `forward`. `dynamic` names sizes and numbers as `[METHOD.]ARGUMENT[.AXIS]`.
    """

    name = "script-to-lin"
    inputs: str = "[]"
    dynamic: tuple[str, ...] = ()

    def examples(self, ctx: Context) -> tuple[Inputs, Dynamic]:
        literal = parse_literal(Parser(ctx, self.inputs, "inputs"))
        by_method = literal if isinstance(literal, dict) else {"forward": literal}
        if not all(isinstance(arguments, list) for arguments in by_method.values()):
            raise UsageError("`inputs` must give a list of arguments for each method")
        inputs = map_leaves(lambda x: x.array if isinstance(x, Dense) else x, by_method)
        return inputs, parse_dynamic(self.dynamic, inputs)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_weights(op)
        unroll_named(op)
        sweep(op.body, DissolveSegment())
        inline(op)
        _replace_contents(op, linked(op, *self.examples(ctx)))


def export_program(
    ctx: Context, program: ModuleOp, inputs: Inputs, dynamic: Dynamic, state: str
) -> None:
    check_examples(inputs, dynamic)
    check_state_form(state)
    require_weights(program)
    sweep(program.body, DissolveSegment())
    Freeze(methods=tuple(inputs)).apply(ctx, program)
    methods = linked(program, inputs, dynamic)
    _replace_contents(program, methods)
    LinToLinalg(state).apply(ctx, program)
    for name, method in methods.methods.items():
        unsigned = [i for i, form in enumerate(method.results) if form.dtype.kind == "u"]
        mark_unsigned(symbol(program, name, FuncOp), unsigned)


@dataclass(frozen=True)
class Export(ScriptToLin):
    """`script-freeze`, and then `script-to-lin` and `lin-to-linalg`, whose options it takes."""

    name = "script-export"
    state: str = "globals"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        export_program(ctx, op, *self.examples(ctx), self.state)
