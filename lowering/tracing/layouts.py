"""Whether an operator gives a view can depend on sizes. That is left open until it matters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from xdsl.dialects import func

from verglas.analysis.memory_order import Telling, asks_for_format, telling
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.errors import ProgramError, UnsupportedError
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import Plan, Site
from verglas.lowering.tracing.doubts import (
    doubt_after,
    doubt_of,
    doubt_of_reshaped,
    doubt_once_merged,
    gives_format,
    with_true_strides,
)
from verglas.lowering.tracing.inputs import Inputs
from verglas.lowering.tracing.strides import Doubt, order_of
from verglas.lowering.tracing.tensors import Traced, has_gaps
from verglas.operators import primitives as p
from verglas.operators.overload import map_tensors, tensors_in

Apply = Callable[[], list[Any]]


def in_own_cell(x: Traced, site: Site) -> Traced:
    """A tensor like this one, that may share its memory or not."""
    own = x.recorder.fresh(x.read(), order_of(x.layout)[0])
    own.cell.may_be(x.cell.roots, site)
    own.cell.may_have_gaps = site if has_gaps(x) else None
    own.cell.doubt = doubt_once_merged([x])
    return own


def _may_overlap(x: Traced) -> bool:
    repeats = any(isinstance(view, p.Broadcast | p.Reindex) for view, _ in x.views)
    return repeats or (x.cell.may_have_gaps is not None and x.cell.may_overlap)


def _traced_in(values: Sequence[Any]) -> list[Traced]:
    return [x for x in tensors_in(values) if isinstance(x, Traced)]


class Layouts:
    def __init__(self, inputs: Inputs, plan: Plan, function: func.FuncOp) -> None:
        self.recorder, self.plan, self.graph = inputs.recorder, plan, inputs.graph
        self.same, self.heap, self.function = inputs.recorder.same, inputs.heap, function
        self.same.is_strict = plan.is_strict
        self.shows_outside = False
        """Whether a view that is in doubt is a result, and nothing can tell it from a copy."""

    @cached_property
    def _may_be_seeded(self) -> bool:
        ops = (op for op in ops_in(self.function.get_toplevel_object()) if isinstance(op, AtenOp))
        seeds = (op.operator_name == "aten::manual_seed" and not op.results for op in ops)
        return self.heap.generator.is_seeded or any(seeds)

    def _sees_strides(self, op: AtenOp) -> bool:
        """Draws go in the order of memory, which shows only if they are torch's sequence."""
        if not op.may_draw:
            return op.call.operator.sees_strides
        names = (parameter.name for parameter in op.call.operator.schema.parameters)
        return self._may_be_seeded or ("generator" in names and op.literal("generator") is not None)

    @cached_property
    def later_code_tells(self) -> Telling:
        """Of the memory order of what this function leaves behind."""
        return telling(self.function, self._sees_strides)

    def call(self, op: AtenOp, given: Sequence[Any], apply: Apply) -> list[Any]:
        overload, same = op.call.operator, self.same
        operands = _traced_in([given[index] for index in overload.tensor_parameters])
        sees_strides = self._sees_strides(op)
        for x in operands if sees_strides else ():
            x.require_true_order()
        is_exact = op in self.plan.exact_layouts or same.is_strict
        same.exact = is_exact or sees_strides or not overload.gives_tensors
        same.guessed, mark, start = False, self.graph.mark(), self.graph.tick()
        same.doubted = asks_for_format(op) and any(map(doubt_of, operands))
        is_modelled = same.is_strict and (overload.gives_tensors or sees_strides)
        try:
            with with_true_strides(operands if is_modelled else ()):
                results = apply()
        except (ProgramError, UnsupportedError) as error:
            # Only an operator that must give a view raises for want of the right layout.
            is_view = any(result.aliases for result in overload.schema.results)
            if isinstance(error, Refusal if is_view else Refusal | ProgramError):
                raise
            if same.doubted:
                self.recorder.require_true_strides()
            if not same.guessed:
                raise
            self.graph.roll_back(mark)
            self.plan.exact_layouts.add(op)
            return self.call(op, given, apply)
        finally:
            same.exact = False
        if same.is_strict:
            return results
        same.doubted &= not self.plan.ignores_doubt
        if overload.is_view and (same.guessed or same.doubted):
            named = zip(overload.schema.parameters, given, strict=False)
            viewed = _traced_in([x for parameter, x in named if parameter.aliases])
            return [self._left_open(op, viewed, result, start) for result in results]
        for x in _traced_in(results):
            if x.cell.born > start:
                x.cell.doubt = doubt_after(overload, operands, x)
                x.cell.has_format = gives_format(overload, operands, x)
        return results

    def _left_open(self, op: AtenOp, operands: Sequence[Traced], result: Any, start: int) -> Any:
        site = Site("strides" if self.same.doubted else "layout", op)
        sources = frozenset().union(*(x.cell.roots for x in operands))

        def opened(x: Traced) -> Traced:
            if x.cell.born <= start and not self.same.doubted:
                return x
            if x.cell.born <= start:
                view, x = x, in_own_cell(x, site)
                x.cell.may_overlap = _may_overlap(view)
            x.cell.may_be(sources, site)
            x.cell.vague = sources
            if op.operator_name == "aten::contiguous":
                x.cell.doubt = Doubt.HINTS  # whether it copies or not, it is dense in the format
            elif len(operands) == 1 and not self.same.doubted:
                x.cell.doubt = doubt_of_reshaped(operands[0], x)
            else:
                x.cell.doubt = Doubt.ORDER
            return x

        return map_tensors(opened, result, Traced)
