"""Analyses and folds a module in turn, until that finds nothing new."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from verglas.analysis.aliasing import Aliasing
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.transforms.common_subexpressions import merge_common
from verglas.transforms.dead_code import remove_dead_code
from verglas.transforms.devirtualize import devirtualize
from verglas.transforms.fold_constants import FoldOperator
from verglas.transforms.fold_state import state_patterns
from verglas.transforms.inline import inline
from verglas.transforms.peepholes import PEEPHOLES
from verglas.transforms.rewriting import sweep
from verglas.transforms.unroll_named import unroll_named

# Each round is linear and right on its own. A model needs one per level of nested interfaces, and
# one per flag that guards a write to the next.
MOST_ROUNDS = 32


@dataclass(frozen=True)
class Fold(ModulePass):
    """Repeats `script-devirtualize`, whose option it takes, with the folding of state, constants
    and peepholes, since each can let the others find more."""

    name = "script-fold"
    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        for _ in range(MOST_ROUNDS):
            if not self.fold(op):
                break

    def fold(self, program: ModuleOp) -> bool:
        """Whether another analysis could find more."""
        aliasing = Aliasing(program, folds_state=True)
        has_interfaces = any(isinstance(op, script.InterfaceOp) for op in program.ops)
        if has_interfaces and devirtualize(program, aliasing, self.strict):
            inline(program)
            return True
        premises = [op for f in aliasing.functions for op in ops_in(f) if _adds_facts(op)]
        patterns = [*state_patterns(aliasing), *PEEPHOLES, FoldOperator(aliasing)]
        for function in aliasing.functions:
            sweep(function.body, *patterns)
            remove_dead_code(function.body)
            merge_common(function, aliasing)
        return any(op.parent is None or not _adds_facts(op) for op in premises)


def _adds_facts(op: Operation) -> bool:
    """Whether folding this op could remove a write, an escape or an alias."""
    if isinstance(op, AtenOp):
        return bool(op.written)
    return isinstance(
        op, scf.IfOp | scf.ForOp | script.SetAttrOp | script.SameOp | script.SubmoduleOp
    )
