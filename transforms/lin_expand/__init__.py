"""Writes complex numbers, Fourier transforms and the Mersenne Twister in plain real arithmetic."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from verglas.dialects import lin
from verglas.dialects.regions import ops_in
from verglas.operators import primitives as p
from verglas.transforms.lin_dead_code import remove_dead_code
from verglas.transforms.lin_expand.boundaries import CancelParts, holds_complex, pass_as_parts
from verglas.transforms.lin_expand.complex_numbers import ExpandComplex, can_expand
from verglas.transforms.lin_expand.fourier import ExpandFourier
from verglas.transforms.lin_expand.reordering import ReorderWeights
from verglas.transforms.lin_expand.twister import ExpandTwister
from verglas.transforms.rewriting import functions, sweep

__all__ = ["LinExpand", "can_expand", "expand", "expanded"]


def _is_plain(function: func.FuncOp) -> bool:
    ops = ops_in(function)
    draws = any(isinstance(op, lin.PrimitiveOp) and op.PRIMITIVE is p.Twister for op in ops)
    values = [*function.args, *(result for op in ops for result in op.results)]
    return not draws and not any(map(holds_complex, values))


def expand(function: func.FuncOp) -> None:
    if not _is_plain(function):
        pass_as_parts(function)
        sweep(function.body, CancelParts(), ExpandFourier(), ExpandTwister(), ExpandComplex())
        remove_dead_code(function)
        if sweep(function.body, ReorderWeights()):
            remove_dead_code(function)


def expanded(function: func.FuncOp) -> func.FuncOp:
    """The function itself if it has nothing to expand, and otherwise a copy."""
    if not _is_plain(function):
        expand(function := function.clone())
    return function


@dataclass(frozen=True)
class LinExpand(ModulePass):
    """Writes complex numbers, `lin.fourier` and `lin.twister` in real arithmetic.

    A complex argument or result gets a last axis of two parts, and so lies in memory as before.
    """

    name = "lin-expand"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(lin.is_lowered, functions(op)):
            expand(function)
