"""Inlines calls bottom-up, optimizing each callee once before it is copied."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter

from verglas.analysis.call_graph import CallGraph, direct_callee
from verglas.analysis.graphs import components, on_cycles
from verglas.dialects import lin, script
from verglas.dialects.locations import inlined_at
from verglas.dialects.regions import body_of, copy_op, ops_in, terminator
from verglas.errors import UnsupportedError
from verglas.transforms.common_subexpressions import merge_common
from verglas.transforms.dead_code import remove_dead_code
from verglas.transforms.fold_constants import FoldOperator
from verglas.transforms.peepholes import PEEPHOLES
from verglas.transforms.rewriting import FALLBACK, Pattern, cast, replace, sweep

MOST_OPS = 1_000_000
"""Inlining that would give more is refused. Mask R-CNN has about a hundredth of it."""
_SIGNIFICANT_OPS = 2000


@dataclass
class InlineCall(Pattern[Operation]):
    matches = (func.CallOp, script.CallMethodOp)
    recursive: set[func.FuncOp]
    movable: set[func.FuncOp]
    """Functions with one use, whose ops are moved instead of copied."""
    moved: list[func.FuncOp] = field(default_factory=list)
    copied: int = 0

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        callee = direct_callee(op)
        if callee is None or callee in self.recursive or not callee.body.blocks:
            return
        if lin.is_lowered(callee):
            return
        block = callee.body.block
        pairs = zip(block.args, op.operands, strict=True)
        values: dict[SSAValue, SSAValue] = {a: cast(rewriter, v, a.type, op) for a, v in pairs}
        if callee in self.movable:
            self.moved.append(callee)
            for argument, value in values.items():
                argument.replace_all_uses_with(value)
            body = [block.detach_op(inner) for inner in body_of(block)]
        else:
            body = [copy_op(inner, values) for inner in body_of(block)]
        results = [values.get(value, value) for value in terminator(block).operands]
        if callee in self.movable:
            block.erase_op(terminator(block))
        count = _adopt(body, op)
        self.copied += 0 if callee in self.movable else count
        assert op.parent is not None
        op.parent.insert_ops_before(body, op)
        replace(rewriter, op, results)


def _adopt(body: list[Operation], call: Operation) -> int:
    """Note the call in each op's location and placement, and count the ops."""
    forced, count = call.attributes.get(FALLBACK), 0
    located: dict[int, tuple[LocationAttr, LocationAttr]] = {}
    for top in body:
        for op in ops_in(top) if top.regions else (top,):
            count += 1
            if forced is not None:
                op.attributes[FALLBACK] = forced
            if not isinstance(call.location, UnknownLoc):
                if id(op.location) not in located:
                    located[id(op.location)] = op.location, inlined_at(op.location, call.location)
                op.location = located[id(op.location)][1]
    return count


def optimize(function: func.FuncOp) -> None:
    """Only what holds for any caller: no alias facts, sizes or ranks."""
    sweep(function.body, *PEEPHOLES, FoldOperator())
    remove_dead_code(function.body)
    merge_common(function)


def inline(program: ModuleOp, optimize_callees: bool = True) -> int:
    """Gives the number of ops copied."""
    graph = CallGraph(program)
    interfaces = (op for op in program.ops if isinstance(op, script.InterfaceOp))
    dispatched = {signature.key for op in interfaces for signature in op.signatures()}
    entries = {callee.function for callee in script.entry_points(program)}
    exposed = [m.function for m in graph.methods if not m.private or m.key in dispatched]
    roots = [*script.public_functions(program), *exposed]
    live = graph.reachable_from(roots)
    callees = {function: graph.direct_callees(function) for function in live}
    # A dead function may still name a callee, which must then stay whole.
    dead = set(_functions(program)).difference(live)
    uses = Counter(callee for found in callees.values() for callee in found)
    uses.update(callee for function in dead for callee in graph.direct_callees(function))
    movable = {function for function, count in uses.items() if count == 1}.difference(roots)
    pattern = InlineCall(on_cycles(live, callees.__getitem__), movable)
    order = list(components(live, callees.__getitem__))
    copies = Counter(dict.fromkeys([*roots, *pattern.recursive], 1))
    for function in (f for component in reversed(order) for f in component):
        for callee in (c for c in callees[function] if c not in pattern.recursive):
            copies[callee] += copies[function]
    for component in order:
        for function in (f for f in component if f.body.blocks and not lin.is_lowered(f)):
            if optimize_callees and callees[function] and function not in entries:
                sweep(function.body, *PEEPHOLES, FoldOperator())  # calls in dead branches go first
            if callees[function]:
                sweep(function.body, pattern)
            if optimize_callees and function not in movable:
                optimize(function)
            _check_growth(function, copies[function])
    moved = {function.sym_name.data for function in pattern.moved}
    for op in (*pattern.moved, *(m for m in graph.methods if m.function_name in moved)):
        Rewriter.erase_op(op)
    return pattern.copied


def _check_growth(function: func.FuncOp, copies: int) -> None:
    # Many copies of a small function may all be in branches that its callers will drop.
    size = len(ops_in(function))
    if size > _SIGNIFICANT_OPS and size * copies > MOST_OPS:
        raise UnsupportedError(
            f"inlining would exceed the limit of {MOST_OPS:,} ops: "
            f"@{function.sym_name.data} has {size:,}, and would be copied {copies:,} times"
        )


def _functions(program: ModuleOp) -> list[func.FuncOp]:
    return [op for op in program.ops if isinstance(op, func.FuncOp)]


@dataclass(frozen=True)
class Inline(ModulePass):
    """Inlines direct calls of functions and methods. Recursive calls stay.

    With `optimize_callees`, each callee is simplified once, before it is copied.
    """

    name = "script-inline"
    optimize_callees: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline(op, self.optimize_callees)
