"""Evaluates operators whose operands are constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.aliasing import Aliasing
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, External, Ref, View, leaves, map_leaves
from verglas.dialects.types import is_mutable
from verglas.errors import Error
from verglas.operators.overload import FAILURES
from verglas.operators.primitives import Primitive
from verglas.operators.tensor import RECORDER, Tensor, evaluate
from verglas.transforms.rewriting import Pattern, replace_with_literals, sweep
from verglas.transforms.unroll_named import unroll_named

MOST_GROWTH = 1 << 18
"""How many more elements a folded result may have than its operands."""


@dataclass
class FoldOperator(Pattern[AtenOp]):
    """An op that raises, draws random numbers or gives a huge result is left for run time.

    Without `aliasing`, only immutable results are folded.
    """

    matches = AtenOp
    aliasing: Aliasing | None = None

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        literals = []
        for operand in op.operands:
            literals.append(script.literal_of(operand))
            if literals[-1] is script.UNKNOWN:
                return
        inputs = list(leaves(literals))
        if op.has_effect or op.written or any(isinstance(x, Ref | View | External) for x in inputs):
            return
        for result in filter(is_mutable, op.results):
            if self.aliasing is None or not self.aliasing.is_value_like(result):
                return
        budget = _Budget(MOST_GROWTH + sum(x.array.size for x in inputs if isinstance(x, Dense)))
        values = map_leaves(lambda x: x.array if isinstance(x, Dense) else x, literals)
        token = RECORDER.set(budget)
        try:
            with np.errstate(all="ignore"):
                results = op.call.results(op.call.operator.run(*op.call.arguments(values)))
            budget.check(sum(_size(leaf) for leaf in leaves(list(results))))
        except (Error, *FAILURES):
            return
        finally:
            RECORDER.reset(token)
        wrap = lambda x: Dense(x) if isinstance(x, np.ndarray) else x  # noqa: E731
        replace_with_literals(rewriter, op, map_leaves(wrap, list(results)))


@dataclass
class _Budget:
    """Stops an evaluation before it allocates too much."""

    elements: int

    def check(self, elements: Any) -> None:
        if elements > self.elements:
            raise MemoryError

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        self.check(np.prod(primitive.infer(*operands).shape, dtype=float))
        return evaluate(primitive, operands)

    def repeat(self, count: int, turn: Callable[[int], None]) -> None:
        for index in range(count):
            turn(index)


def _size(leaf: Any) -> int:
    return leaf.size if isinstance(leaf, np.ndarray) else len(leaf) if type(leaf) is str else 1


@dataclass(frozen=True)
class FoldConstants(ModulePass):
    """Evaluates operators on constants, unless the result is written or reaches the caller.

    Ops that are random, that raise, or whose result is far larger than their operands stay.
    """

    name = "aten-fold-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_named(op)
        sweep(op.body, FoldOperator(Aliasing(op)))
