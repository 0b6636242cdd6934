"""Autograd while lowering. The IR is the history: grad mode and flags become markers in it, and a
derivative becomes a `lin.gradient`, which `lin-differentiate` writes out afterwards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple, NoReturn

from xdsl.ir import BlockArgument, Operation, SSAValue

from verglas.analysis.sharing import shared
from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.errors import require
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.boxes import BEFORE_THE_CALL, Box, Conflict, Plan, Site
from verglas.lowering.tracing.containers import Computed, Container
from verglas.lowering.tracing.graph import Graph
from verglas.lowering.tracing.layouts import in_own_cell
from verglas.lowering.tracing.sharing import uses_before
from verglas.lowering.tracing.strides import order_of
from verglas.lowering.tracing.tensors import DETACH, Cell, Real, TensorRecorder, Traced
from verglas.lowering.tracing.versions import Versions
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.autograd import (
    UNUSED,
    WRITE_TO_LEAF,
    Autograd,
    Sharing,
    Unused,
    flat,
    flat_slope,
    following,
    has_flat_slope,
    passes_history,
    skips_inputs,
)
from verglas.operators.layout import preserved_order
from verglas.operators.overload import Operator, map_tensors, tensors_in
from verglas.operators.primitives import Primitive
from verglas.operators.symbolic import known
from verglas.operators.tensor import Tensor
from verglas.operators.versions import may_hide_writes
from verglas.transforms.lin_differentiate import ACROSS_TURNS
from verglas.transforms.lin_differentiate.dependence import Dependence, Depends

_WATCHING = ("autograd::requires_grad_", "aten::retain_grad")
_IF_UNUSED = {
    Unused.RAISES: UNUSED,
    Unused.NONE: "a derivative does not use an input, for which compiled code cannot give None",
}


@dataclass(frozen=True, eq=False)
class Variable:
    """What a cell is to be differentiated by. Ways that differ in this are not joined."""

    value: SSAValue
    since: int
    is_leaf: bool | None
    """None where only the run time knows."""
    keeps_grad: bool


class Origin(NamedTuple):
    """Of a tensor: the op that made it, or last wrote it."""

    tensor: Traced
    op: Operation
    time: int


class AutogradRecorder(TensorRecorder, Autograd):
    """A variable is a whole cell whose value no other tensor has. Where the program differentiates
    by any other tensor, tracing starts again, and sets apart the results of the op that made it."""

    def __init__(self, graph: Graph, plan: Plan, starts_enabled: bool, ops: list[AtenOp]) -> None:
        super().__init__(graph)
        hides_writes = any(may_hide_writes(op.call.operator, bool(op.written)) for op in ops)
        self._versions = Versions(graph, self._mark_result) if hides_writes else None
        self.plan, self._mode = plan, Box(starts_enabled, BEFORE_THE_CALL)
        self._numbers, self._leaves = count(), set[SSAValue]()
        self._depends = Dependence(self._leaves.__contains__, self._of_argument)
        self._variables: dict[Cell, Box] = {}
        self._grads: dict[Cell, Box] = {}
        self._former_leaves: dict[Cell, Box] = {}
        self._former_values: dict[Cell, set[SSAValue]] = defaultdict(set)
        """What each was a leaf as, on any way. It is the same leaf when it requires grad again."""
        self._origins: dict[int, Origin] = {}
        self._has_untracked_view = self._has_graph_of_derivative = False
        self._may_create_graph = any(map(_may_create_graph, ops))
        self._untracked_results: set[SSAValue] = set()

    def _of_argument(self, argument: BlockArgument) -> Depends:
        is_carried = argument.block is not self.graph.scopes[0].block
        return Depends.SOMETIMES if is_carried else Depends.NEVER

    @property
    def is_enabled(self) -> bool:
        return bool(self._mode.value)

    @is_enabled.setter
    def is_enabled(self, value: bool) -> None:
        self.graph.set(self._mode, value)

    def _marked(self, marker: Primitive, *values: SSAValue) -> SSAValue:
        return self.graph.apply(marker, values, lin.spec_of(values[0]))

    def _variable(self, x: Traced) -> Variable | None:
        box = self._variables.get(x.cell)
        return None if box is None or x.views else box.value

    def _set_variable(self, cell: Cell, variable: Variable | None) -> None:
        self.graph.set(self._variables.setdefault(cell, Box(None, cell.born)), variable)

    def _depends_of(self, x: Tensor) -> Depends:
        if not isinstance(x, Traced) or dtypes.is_integral(x.dtype) or x.is_detached:
            return Depends.NEVER
        return self._depends(self.latest(x).cell.checked())

    # What every op goes through.

    def call(self, op: AtenOp, compute: Callable[[Sequence[Any]], Any], arguments: Any) -> Any:
        overload, start = op.call.operator, self.graph.tick()
        opened = [x.value if isinstance(x, Container) else x for x in arguments]
        given = [x for x in tensors_in(opened) if isinstance(x, Traced)]
        self.admit(overload, arguments)
        if overload.autograd:
            return compute(arguments)
        if not overload.gives_tensors:
            # A number that is taken from a tensor has no history.
            is_number = any(t.kind in ("float", "number", "any") for t in op.call.result_types)
            is_taken = is_number and overload.tensor_parameters
            return compute(map_tensors(self._detached, arguments) if is_taken else arguments)
        for x in given:
            self._require_history(x)
        if not overload.has_derivative and self.is_enabled and any(map(self._depends_of, given)):
            raise Refusal("it has no derivative")
        if not self.is_enabled and overload.is_view and passes_history(overload):
            self._has_untracked_view |= any(map(self._depends_of, given))
        if not self.is_enabled and overload.schema.results[0].type.kind == "list":
            # Its items may be made later.
            arguments = [self._detached(x) if isinstance(x, Tensor) else x for x in arguments]

        has_slope = self._may_create_graph and self.is_enabled and has_flat_slope(overload, opened)

        def result(x: Any) -> Any:
            if isinstance(x, Container) and x.born > start and isinstance(x.value, list):
                x.value = [*map(result, x.value)]
            if isinstance(x, Container) and x.born > start and isinstance(x.value, Computed):
                x.value = self._made_at(start, x.value, given)
            if not isinstance(x, Traced) or isinstance(x, Real) or dtypes.is_integral(x.dtype):
                return x
            if is_given := any(x is other for other in given):
                if not op.written:
                    return x
            elif not self.is_enabled and x.cell.born > start:
                self.graph.set(x.cell, self._marked(DETACH, x.cell.value))
                self._untracked_results.add(x.cell.value)
            elif not self.is_enabled:
                x = x.detached()
            elif x.cell.born > start and skips_inputs(overload, [x, *given]):
                x = self.fresh(self.read(flat(x, *given)), order_of(x.layout)[0])
            if has_slope and (is_given or x.cell.born > start) and self._depends_of(x):
                self._mark_flat_slope(x)
            has_other_names = x.views and (is_given or overload.reshapes)
            if op in self.plan.set_apart or (x.views and _is_watched_next(op)):
                x = x if has_other_names else self._set_apart(x, op)
            self._origins[id(x)] = Origin(x, op, start)
            return x

        results = compute(arguments)
        self.finish(overload, arguments)
        if not self.is_enabled and op.operator_name == "aten::broadcast_tensors":
            if not _is_used_up_in_this_mode(op):
                self._require_known_identity(given, results[0].value)
        return [*map(result, results)]

    def _mark_flat_slope(self, x: Traced) -> None:
        if not x.views:
            value = self.graph.current(x.cell.value)
            self.graph.set(x.cell, self.read(flat_slope(self.fresh(value))))

    def _require_known_identity(self, given: Sequence[Traced], results: Sequence[Traced]) -> None:
        """A tensor that has the shape already comes back itself, and so keeps its history."""
        for x, y in zip(given, results, strict=True):
            if x is not y and x.ndim == y.ndim and self._depends_of(x):
                if not any(known(m != n) for m, n in zip(x.shape, y.shape, strict=True)):
                    raise Refusal("only the sizes tell whether a result keeps its history")

    def _made_at(self, time: int, items: Computed, sources: Sequence[Traced]) -> Computed:
        """The items are as old as their list, though they are made when they are asked for."""

        def checked(make: Any) -> Any:
            def made(*index: Any) -> Any:
                if any(self._became_leaf_after(time, x) for x in sources):
                    raise Refusal("it uses a list of views that is older than their base's flag")
                return make(*index)

            return make and made

        return Computed(items.length, *map(checked, (items.item, items.rows, items.pieces)))

    def applier(self, operator: Operator) -> Callable[..., Any]:
        if self._versions is None or operator.autograd:
            return operator.apply
        return partial(self._versions.applied, operator, self.is_enabled)

    def _mark_result(self, x: Traced) -> SSAValue | None:
        if not self._depends_of(x):
            return None
        value = self._marked(p.Watch(next(self._numbers)), self.graph.current(x.cell.value))
        self.graph.set(x.cell, value)
        return value

    def _detached(self, x: Tensor) -> Tensor:
        return x.detached() if self._depends_of(x) and type(x) is Traced else x

    def _require_history(self, x: Traced) -> None:
        """A view that is older than its base's `requires_grad_` passes nothing back to it."""
        origin = self._origins.get(id(x))
        if x.views and origin and self._became_leaf_after(origin.time, x):
            self._trace_apart(x)

    def _became_leaf_after(self, time: int, x: Traced) -> bool:
        """Of the tensor's base."""
        if x.is_detached or not ((box := self._variables.get(x.cell)) and box.value):
            return False
        return box.value.is_leaf is not False and bool(time < box.value.since)

    def _set_apart(self, x: Traced, op: Operation) -> Traced:
        if x.views:
            source, x = x, in_own_cell(x, Site("layout", op))
            x.cell.selector = number = self.option_number(source)
            x.cell.options = {number: source}
        if self._depends_of(x) and not self._variable(x):
            self._watch(x.cell, is_leaf=False)
        return x

    def _trace_apart(self, x: Traced) -> NoReturn:
        if origin := self._origins.get(id(x)):
            raise Conflict(Site("variable", origin.op))
        if x.cell.site:
            raise Conflict(x.cell.site)
        raise Refusal("it differentiates by a tensor that compiled code cannot tell from others")

    def _watch(self, cell: Cell, is_leaf: bool | None) -> None:
        value = self._marked(p.Watch(next(self._numbers)), self.graph.current(cell.checked()))
        if is_leaf is not False:
            self._leaves.add(value)
        self.graph.set(cell, value)
        self._set_variable(cell, Variable(value, self.graph.tick(), is_leaf, is_leaf is not False))

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        if primitive == DETACH:
            return self.lift(operands[0]).detached()
        return super().apply(primitive, operands)

    def stored(self, x: Traced, value: Tensor, whole: SSAValue) -> SSAValue:
        cell = x.cell
        if dtypes.is_integral(x.dtype):
            return whole
        if self.is_enabled and not x.is_detached:
            if variable := self._variable(self.whole(cell)):
                require(not variable.is_leaf, WRITE_TO_LEAF)
                if variable.keeps_grad:
                    raise Refusal("it writes to a tensor that keeps its gradient")
                self._set_variable(cell, None)
            is_declared = isinstance(op := self.graph.op, AtenOp) and op.written
            if not (is_declared and self._depends_of(x)):
                return whole
            # As in torch, it goes on depending on what it held.
            return self.read(flat(self.fresh(whole), self.whole(cell)))
        if self.is_enabled and self._depends_of(value):
            raise Refusal("it gives a history to a detached alias of a tensor")
        # The elements change, and the history does not.
        return self.read(following(self.fresh(whole), self.whole(cell)))

    # Autograd.

    def requires_grad(self, x: Tensor) -> bool:
        if (depends := self._depends_of(x)) == Depends.SOMETIMES:
            self._require_one_way(x)
            raise Refusal("whether a tensor requires grad depends on the way that the call takes")
        return bool(depends)

    def seems_tracked(self, x: Tensor) -> bool:
        is_plain = isinstance(x, Traced) and x.cell.value in self._untracked_results
        if self._has_untracked_view and not (is_plain or self._depends_of(x)):
            raise Refusal("it reads a flag that a view made without grad mode may have handed on")
        return False

    def may_require_grad(self, x: Tensor) -> bool:
        return bool(self._depends_of(x))

    def _require_one_way(self, x: Tensor) -> None:
        if isinstance(x, Traced) and x.cell.site and x.cell.site.kind != "layout":
            raise Conflict(x.cell.site)

    def is_leaf(self, x: Tensor) -> bool:
        if isinstance(x, Traced) and (variable := self._variable(x)):
            if variable.is_leaf is not None:
                return variable.is_leaf
        if self._depends_of(x):
            self._require_one_way(x)
        return not self.requires_grad(x)

    def _whole_cell(self, x: Tensor) -> Cell:
        """The cell of a tensor whose flags are about to change."""
        assert isinstance(x, Traced)
        if x.views:
            self._trace_apart(x)
        for other in (other for root in x.cell.roots for other in root.sharers):
            sites = (box.site for box in (other, x.cell) if box.site and box.site.kind != "layout")
            if other is not x.cell:  # after a branch or loop, they may be the very same tensor
                other.stale = other.stale or next(sites, None)
        self.watched.append(x.cell)
        return x.cell

    def watch(self, x: Tensor) -> None:
        if (depends := self._depends_of(x)) != Depends.ALWAYS:
            self._watch(self._whole_cell(x), None if depends else True)

    def leaf_like(self, x: Tensor) -> Tensor:
        value = self._marked(p.Watch(next(self._numbers)), self.read(x))
        self._leaves.add(value)
        leaf = self.fresh(value, order_of(x.layout)[0])
        self._set_variable(leaf.cell, Variable(value, self.graph.tick(), True, False))
        return leaf

    def forget(self, x: Tensor) -> None:
        if self._depends_of(x):
            cell = self._whole_cell(x)
            if (variable := self._variable(self.whole(cell))) and variable.is_leaf is not False:
                self.graph.set(self._former_leaves.setdefault(cell, Box(False, cell.born)), True)
                self._former_values[cell].add(variable.value)
            self.graph.set(cell, self._marked(DETACH, cell.checked()))
            self._set_variable(cell, None)

    def _variable_of(self, x: Tensor) -> Variable:
        assert isinstance(x, Traced)
        return self._variable(x) or self._trace_apart(x)

    def retain(self, x: Tensor) -> None:
        assert isinstance(x, Traced)
        old = self._variable_of(x)
        self._set_variable(x.cell, Variable(old.value, old.since, old.is_leaf, True))

    def keepers(self) -> list[Tensor]:
        boxes = self._variables.items()
        return [self.whole(cell) for cell, box in boxes if box.value and box.value.keeps_grad]

    def grad_of(self, x: Tensor) -> Tensor | None:
        if not isinstance(x, Traced) or x.views:
            return None
        if not self._variable(x):
            self._require_one_way(x)
        return self._grads[x.cell].value if x.cell in self._grads else None

    def set_grad(self, x: Tensor, grad: Tensor | None) -> None:
        assert isinstance(x, Traced)
        self.graph.set(self._grads.setdefault(x.cell, Box(None, x.cell.born)), grad)

    def sharing(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], are_kept: bool
    ) -> Sharing:
        starts, ends = [self._variable_of(x).value for x in inputs], [*map(self.read, outputs)]
        uses = uses_before(ends, [scope.block for scope in self.graph.scopes])
        return shared(uses, ends, starts, are_kept, knows_views=False)  # some have been folded

    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor],
        inputs: Sequence[Tensor],
        create_graph: bool,
        unused: Unused,
    ) -> list[Tensor | None]:
        graph, starts = self.graph, [self._variable_of(x).value for x in inputs]
        ends = [*map(self.read, outputs)]
        for x in inputs:
            self._require_one_history(x, ends)
        uses = {x: self._use_of(x, ends) for x in starts}
        used, varies = [x for x in uses if uses[x]], Depends.SOMETIMES in uses.values()
        if varies and unused == Unused.NONE and not self._has_graph_of_derivative:
            raise Refusal("whether a tensor has a gradient depends on the way that the call takes")
        needs = self._versions.checked(used, ends, seeds) if self._versions else []
        pairs = zip(seeds, ends, strict=True)
        given = [graph.match(self.read(seed), lin.spec_of(end).shape) for seed, end in pairs]
        # A written-out derivative may use less than torch's. The tape then finishes the call.
        error = {"if_unused": _IF_UNUSED[unused]} if varies and unused in _IF_UNUSED else {}
        self._has_graph_of_derivative |= create_graph
        op = graph.emit(lin.GradientOp.of([*ends, *given, *used], [x.type for x in used], **error))
        found = dict(zip(used, op.results, strict=True))

        def result(x: Tensor, value: SSAValue) -> Tensor:
            kept = value if create_graph else self._marked(DETACH, value)
            gradient = self.fresh(kept, preserved_order(x))
            if self._versions:
                self._versions.note([gradient], needs)
            return gradient

        wanted = zip(inputs, starts, strict=True)
        return [result(x, found[start]) if start in found else None for x, start in wanted]

    def _require_one_history(self, x: Tensor, ends: Sequence[SSAValue]) -> None:
        assert isinstance(x, Traced)
        if (was_leaf := self._former_leaves.get(x.cell)) and was_leaf.value is not False:
            if any(
                map(Dependence(self._former_values[x.cell].__contains__, self._of_argument), ends)
            ):
                raise Refusal("it uses a leaf from both before and after a time without its flag")

    def _use_of(self, start: SSAValue, ends: Sequence[SSAValue]) -> Depends:
        blocks = [scope.block for scope in self.graph.scopes]
        assert isinstance(start.owner, Operation) and start.owner.parent
        depth = blocks.index(start.owner.parent)

        def of_argument(argument: BlockArgument) -> Depends:
            if blocks.index(argument.block) > depth:
                raise Refusal(ACROSS_TURNS)
            return Depends.NEVER

        return max(map(Dependence(lambda x: x is start, of_argument), ends), default=Depends.NEVER)


def _is_used_up_in_this_mode(op: AtenOp) -> bool:
    """Whether only arithmetic uses the items of its result, before grad mode can change."""
    items = op.results[0].get_user_of_unique_use()
    if not isinstance(items, script.UnpackOp) or items is not op.next_op:
        return False
    users, later = {use.operation for x in items.results for use in x.uses}, items.next_op
    while users and isinstance(later, AtenOp | script.ConstantOp | script.ListOp):
        if isinstance(later, AtenOp):
            if (overload := later.call.operator).autograd:
                break
            if overload.pointwise and not (overload.is_view or later.written):
                users.discard(later)
        later = later.next_op
    return not users


def _may_create_graph(op: AtenOp) -> bool:
    is_derivative = op.operator_name in ("aten::grad", "aten::backward")
    return is_derivative and op.literal("create_graph") is not False


def _is_watched_next(op: AtenOp) -> bool:
    """It spares `x.detach().requires_grad_()` a second trace."""
    users = (use.operation for result in op.results for use in result.uses)
    return any(isinstance(x, AtenOp) and x.operator_name in _WATCHING for x in users)
