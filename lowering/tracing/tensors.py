"""Mutable, aliasing tensors in terms of immutable values.

A piece of memory is a cell, which holds its current value. A tensor is a cell and a chain of views:
a read replays the chain, and a write scatters back through it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from xdsl.ir import SSAValue

from verglas.dialects.aten import AtenOp
from verglas.dialects.lin import spec_of
from verglas.errors import ProgramError
from verglas.lowering.boundary import Place
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing import strides
from verglas.lowering.tracing.boxes import BEFORE_THE_CALL, Box, Conflict, Site
from verglas.lowering.tracing.graph import Graph
from verglas.lowering.tracing.strides import Comparer, Doubt, Layout, Sizes
from verglas.operators import primitives as p
from verglas.operators.conditions import Comparison
from verglas.operators.dtypes import FLOAT32, Array, DType, is_complex
from verglas.operators.overload import Operator
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import every, unwrap
from verglas.operators.tensor import Tensor, iota, is_row_major
from verglas.transforms.lin_canonicalize import constant_of
from verglas.transforms.lin_expand import can_expand

CONJUGATE = p.Elementwise("conj")
"""In a chain of views, it is its own inverse."""
DETACH = p.Detach()
_INVERSES: dict[Primitive, Primitive] = {
    DETACH: DETACH,
    CONJUGATE: CONJUGATE,
    p.ToParts(): p.FromParts(),
    p.FromParts(): p.ToParts(),
}


class Cell(Box):
    def __init__(self, value: SSAValue, born: int, layout: Layout, order: Shape | None) -> None:
        super().__init__(value, born)
        self.spec, self.layout = spec_of(value), layout
        self.order = order or tuple(range(len(self.spec.shape)))
        self.place: Place | None = None
        """Where it is found, if the memory exists before the call."""
        self.constant: Array | None = None
        """Its elements, if it is a constant of the model."""
        self.unwritable: str | None = None
        self.writer: Any = None
        """The last op that wrote it."""
        self.conjugator: Any = None
        """The last op that made a conjugate view of it."""
        self.may_have_gaps: Site | None = None
        """Set if it stands for tensors of which not all are dense."""
        self.may_overlap = True
        """Unless it is known that those, despite their gaps, can be written."""
        self.selector: Size = 0
        self.options: dict[int, Traced] = {}
        """The tensors that it may be, by the value of `selector`."""
        self.vague: frozenset[Box] = frozenset()
        """The roots that it may be in ways that the options do not tell."""
        self.doubt = Doubt.NONE
        self.has_format = False
        """Whether it is row-major or channels-last, however much its order is in doubt."""
        self.is_partial = False
        """Whether it stands for tensors of which some are only a part of their storage."""
        self.memory: Traced | None = None
        """All of it, as a tensor that the program never sees. That moves if the storage grows."""


class Traced(Tensor):
    __slots__ = (
        *("_facts", "_shape", "_successor", "born", "cell"),
        *("offset", "recorder", "remade_at", "steps", "views"),
    )

    def __init__(
        self,
        recorder: TensorRecorder,
        cell: Cell,
        views: tuple[tuple[Primitive, Spec], ...] = (),
        layout: Layout | None = None,
        weak: DType | None = None,
    ) -> None:
        self.recorder, self.cell, self.views = recorder, cell, views
        self.offset, self.steps, self.layout = layout or cell.layout
        self.dtype = (views[-1][1] if views else cell.spec).dtype
        self.weak, self._facts = weak, None
        self.born = recorder.graph.tick() if views else cell.born
        self._successor: Box | None = None
        self.remade_at: Site | None = None
        """Set if it is an item that its list makes anew each time that it is asked for."""

    @property
    def successor(self) -> Box:
        """Holds what it has become by a change of shape in place, which at first is itself."""
        self._successor = self._successor or Box(self, self.born)
        return self._successor

    def become(self, other: Tensor) -> Tensor:
        return self.recorder.become(self, other)

    def storage(self, count: int) -> Tensor:
        return self.recorder.storage(self, count)

    @property
    def sizes(self) -> Sizes:
        """The shape as IR has it."""
        spec = self.views[-1][1] if self.views else self.cell.spec
        return self.recorder.graph.facts.simplified(spec.shape)  # type: ignore[no-any-return]

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        graph = self.recorder.graph
        if self._facts is not graph.facts:
            shape = [n if type(n) is int else graph.size(n) for n in self.sizes]
            self._facts, self._shape = graph.facts, tuple(shape)  # type: ignore[assignment]
        return self._shape

    @property
    def exact_strides(self) -> Shape:
        return tuple(map(self.recorder.graph.size, self.steps))

    @property
    def placement(self) -> Layout:
        return Layout(self.offset, self.steps, self.layout)

    def restride(self, steps: Shape) -> None:
        graph, depths = self.recorder.graph, [*map(abs, self.layout.strides)]
        simple = graph.facts.simplified(unwrap(steps))
        _, self.steps, self.layout = strides.strided(
            graph, self.offset, self.sizes, simple, self.dtype, depths
        )

    def stages(self, base: SSAValue | None = None) -> list[SSAValue]:
        """The cell's value, and what each view makes of it."""
        graph = self.recorder.graph
        values = [graph.current(self.cell.checked()) if base is None else base]
        simplified = graph.facts.simplified
        for view, spec in self.views:
            shape = simplified(spec.shape)
            dtype = spec.dtype if view in _INVERSES else spec_of(values[-1]).dtype
            if isinstance(view, p.Reshape):
                values.append(graph.reshaped(values[-1], shape))
            else:
                values.append(
                    graph.apply(view.map_fields(simplified), values[-1:], Spec(shape, dtype))
                )
        return values

    def read(self) -> SSAValue:
        return self.stages()[-1]

    def numpy(self) -> Array:
        constant = constant_of(self.read())
        if constant is None:
            raise Refusal("it needs the elements of a tensor")
        return constant

    def conjugated(self) -> Tensor:
        self.cell.conjugator = self.recorder.graph.op
        views = (*self.views, (CONJUGATE, Spec(self.sizes, self.dtype)))  # type: ignore[arg-type]
        return Traced(self.recorder, self.cell, views, self.placement)

    def detached(self) -> Traced:
        views = (*self.views, (DETACH, Spec(self.sizes, self.dtype)))  # type: ignore[arg-type]
        return Traced(self.recorder, self.cell, views, self.placement)

    @property
    def is_partial(self) -> bool:
        """Whether it may be only a part of its storage."""
        shape = self.views[-1][1].shape if self.views else self.cell.spec.shape
        count, whole = map(math.prod, (shape, self.cell.spec.shape))
        return self.cell.is_partial or not self.recorder.graph.facts.are_equal(count, whole)

    @property
    def is_detached(self) -> bool:
        return any(view == DETACH for view, _ in self.views)

    @property
    def is_inverted(self) -> bool:
        cell, turns = self.cell, sum(view == CONJUGATE for view, _ in self.views)
        if is_complex(self.dtype) and not (cell.place or cell.site):
            return turns % 2 == 1
        if is_complex(self.dtype) or turns:
            raise Refusal("it asks whether a tensor is a conjugate view")
        return False

    def item(self) -> Any:
        return self.recorder.item(self)

    def tolist(self) -> Any:
        if (constant := constant_of(self.read())) is not None:
            return constant.tolist()
        if not self.ndim:
            return self.item()
        return [self.select(0, index).tolist() for index in range(self.shape[0])]

    def shares_memory(self, other: Tensor) -> bool:
        return isinstance(other, Traced) and other.cell is self.cell

    def require_true_order(self) -> None:
        if self.cell.doubt is Doubt.ORDER:
            self.recorder.require_true_strides()

    def _comparer(self, strides_matter: bool = True) -> Comparer:
        same = self.recorder.same
        if self.cell.may_have_gaps and same.exact:
            raise Conflict(self.cell.may_have_gaps)
        same.doubted |= strides_matter and self.cell.doubt is Doubt.ORDER
        return same

    @property
    def is_contiguous(self) -> bool:
        steps = self.recorder.graph.facts.simplified(self.steps)
        return strides.is_contiguous(self.sizes, steps, self._comparer())

    def has_distinct_elements(self) -> Any:
        if not any(isinstance(view, p.Reindex) for view, _ in self.views):
            return super().has_distinct_elements()
        axes = zip(self.shape, self.exact_strides, strict=True)  # a size of 1 may be stretched
        return every((n < 2) | (step != 0) for n, step in axes) | (self.size == 0)

    @property
    def may_start_inside(self) -> bool:
        """Not tracked: where a program could tell, the ops that ask this are not lowered."""
        return False

    @property
    def _runs(self) -> Sizes:
        """Its sizes, with those merged whose axes follow each other in any order it may have."""
        if self.cell.has_format and not self.views:
            return (*self.sizes[:2], math.prod(self.sizes[2:]))
        return self.sizes

    def viewed(self, view: Primitive, shape: Sizes) -> Traced | None:
        recorder = self.recorder
        same = recorder.same
        if isinstance(view, p.Reshape):
            self._comparer(bool(self.cell.doubt) and not strides.only_splits(self._runs, shape))
            if same.is_strict and not is_row_major(self.layout):  # a 1 gets a stride of its own
                shape = tuple(1 if same(size, 1) else size for size in shape)
                shape = recorder.graph.facts.simplified(shape)
        layout = strides.viewed(recorder.graph, self.placement, self.sizes, view, shape, same)
        if layout is None:
            return None
        views = (*self.views, (view, Spec(shape, layout.model.dtype)))  # type: ignore[arg-type]
        return Traced(recorder, self.cell, views, layout)

    def can_view(self, shape: Sequence[int]) -> bool:
        can = self.is_contiguous or self.viewed(p.Reshape(unwrap(shape)), unwrap(shape)) is not None
        self.recorder.same.doubted &= not can  # where torch cannot, it raises: it never copies
        return can

    def owned(self, order: Shape | None = None, others: Sequence[Tensor] = ()) -> Tensor:
        return self.recorder.fresh(self.read(), order)

    def store(self, value: Tensor) -> None:
        cell, recorder = self.cell, self.recorder
        graph = recorder.graph
        if cell.constant is not None:
            raise ProgramError("the tensor is read-only")
        if cell.may_have_gaps and cell.may_overlap:
            raise Conflict(cell.may_have_gaps)
        if cell.unwritable:
            raise Refusal(cell.unwritable)
        moves = [view for view, _ in self.views if view not in _INVERSES]
        if all(isinstance(view, p.Reshape | p.Permute | p.Slice) for view in moves):
            whole = self._through_views(recorder.read(value))
        elif any(view in _INVERSES and view != DETACH for view, _ in self.views):
            raise Refusal("it writes to complex numbers through a diagonal or a window")
        else:
            base = Traced(recorder, cell)
            positions = self.stages(recorder.read(iota(base.size).reshape(base.shape)))[-1]
            operands = [base.reshape([base.size]), value, recorder.fresh(positions)]
            whole = recorder.read(recorder.apply(p.Scatter("set"), operands).reshape(base.shape))
        whole = recorder.stored(self, value, whole)
        cell.note_write()
        cell.writer = graph.op
        graph.set(cell, whole)

    def _through_views(self, value: SSAValue) -> SSAValue:
        graph = self.recorder.graph
        for (view, _), before in reversed(list(zip(self.views, self.stages(), strict=False))):
            spec = spec_of(before)
            if isinstance(view, p.Slice):
                update = p.UpdateSlice(*graph.facts.simplified((view.starts, view.steps)))
                value = graph.apply(update, [before, value], spec)
            elif isinstance(view, p.Permute):
                value = graph.apply(view.inverse(), [value], spec)
            elif view in _INVERSES:
                value = graph.apply(_INVERSES[view], [value], spec)
            else:
                value = graph.reshaped(value, spec.shape)
        return value

    def __repr__(self) -> NoReturn:
        raise Refusal("it prints a tensor")


def has_gaps(x: Traced) -> bool:
    is_dense = x.layout.transpose(strides.order_of(x.layout)[0]).flags.c_contiguous
    return bool(x.cell.may_have_gaps) or not is_dense


def _spelled_alike(primitive: Primitive, shapes: list[Shape]) -> list[Shape]:
    """Sizes that must be equal may be so only by the facts, but later stages go by their look."""
    match primitive, shapes:
        case p.Concat(axis), [first, *_]:
            return [(*first[:axis], x[axis], *first[axis + 1 :]) for x in shapes]
        case p.Matmul(), [a, b]:
            terms = a[-1] if isinstance(a[-1], int) else b[-2]
            return [(*a[:-1], terms), (*b[:-2], terms, b[-1])]
        case p.Convolution(groups=groups), [x, weight]:
            return [(x[0], weight[1] * groups, *x[2:]), weight]
        case p.Scatter(), [x, _, *indices]:
            return [x, p.broadcast_shapes(*indices) + x[len(indices) :], *indices]
    return shapes


class Real(Traced):
    """A float that is known only at run time."""

    __slots__ = ("example",)

    def __init__(self, recorder: TensorRecorder, value: SSAValue, example: float | None) -> None:
        super().__init__(recorder, recorder.fresh(value).cell, weak=FLOAT32)
        self.example = example


class TensorRecorder:
    """While it is the `RECORDER`, operators add to a graph instead of computing."""

    item: Callable[[Traced], Any]
    repeat: Callable[[Any, Callable[[Any], None]], None]
    become: Callable[[Traced, Tensor], Tensor]
    storage: Callable[[Traced, Any], Tensor]

    def __init__(self, graph: Graph) -> None:
        self.graph, self.same = graph, Comparer(graph)
        self._wholes: dict[Cell, Traced] = {}
        self._options: dict[int, tuple[int, Traced]] = {}
        self.watched: list[Cell] = []
        """Those whose flags for autograd have changed, as they do under all names of a tensor."""
        self.has_moves = False
        """Whether any tensor has changed its shape or storage."""
        self._relocated: dict[tuple[int, int], tuple[Traced, Traced, Traced]] = {}

    def latest(self, x: Traced) -> Traced:
        """What a tensor has become."""
        while self.has_moves:
            memory = x.cell.memory
            if x.successor.value is not x:
                x = x.successor.value
            elif memory is not None and (moved := memory.successor.value) is not memory:
                x = self._relocate(x, moved)
            else:
                x.cell.checked()
                break
        return x

    def _relocate(self, x: Traced, memory: Traced) -> Traced:
        """The same view of a storage that has moved."""
        if (id(x), id(memory)) not in self._relocated:
            views = (*memory.views, *x.views)
            offset, steps, model = x.placement
            moved = Traced(self, memory.cell, views, Layout(memory.offset + offset, steps, model))
            moved.born, moved.remade_at = max(x.born, memory.born), x.remade_at
            self._relocated[id(x), id(memory)] = moved, x, memory
        return self._relocated[id(x), id(memory)][0]

    def call(self, op: AtenOp, compute: Callable[[Sequence[Any]], Any], arguments: Any) -> Any:
        """Autograd steps in here, around each operator."""
        return compute(arguments)

    def applier(self, operator: Operator) -> Callable[..., Any]:
        """And here, where the operands are as the operator takes them."""
        return operator.apply

    def stored(self, x: Traced, value: Tensor, whole: SSAValue) -> SSAValue:
        """And here, with what a write of `value` to `x` makes of its cell."""
        return whole

    def require_true_strides(self) -> None:
        if not self.same.is_strict:
            assert self.graph.op
            raise Conflict(Site("strides", self.graph.op))

    def whole(self, cell: Cell) -> Traced:
        if cell not in self._wholes:
            self._wholes[cell] = Traced(self, cell)
        return self._wholes[cell]

    def option_number(self, x: Traced) -> int:
        """Names a tensor among those that a joined one may be."""
        return self._options.setdefault(id(x), (len(self._options) + 1, x))[0]

    def _holding(self, array: Array, born: int) -> Traced:
        steps = tuple([step // array.itemsize for step in array.strides])
        layout = Layout(0, steps, strides.model_array(array.shape, steps, array.dtype))
        return Traced(self, Cell(self.graph.constant(array), born, layout, None))

    def constant(self, array: Array) -> Traced:
        tensor = self._holding(array, BEFORE_THE_CALL)
        tensor.cell.constant, tensor.cell.roots = array, frozenset()
        return tensor

    def lift(self, tensor: Tensor) -> Traced:
        """An operator's own table or number, as a tensor that the program may then write."""
        if isinstance(tensor, Traced):
            return tensor
        order = sorted(range(tensor.ndim), key=lambda axis: -abs(tensor.strides[axis]))
        is_plain = tensor.is_contiguous
        return self.fresh(self.graph.constant(tensor.layout), None if is_plain else tuple(order))

    def read(self, tensor: Tensor) -> SSAValue:
        return tensor.read() if isinstance(tensor, Traced) else self.graph.constant(tensor.layout)

    def fresh(self, value: SSAValue, order: Shape | None = None) -> Traced:
        layout = strides.dense(self.graph, *spec_of(value), order)
        return Traced(self, Cell(value, self.graph.tick(), layout, order))

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        shape, dtype = primitive.infer(*operands)
        if not all(type(size) is int for x in operands for size in x.shape):
            operands = self._stretched(primitive, operands, shape)
        spec, primitive = Spec(unwrap(shape), dtype), primitive.map_fields(unwrap)
        if not primitive.is_view:
            values = [*map(self.read, operands)]
            shapes = _spelled_alike(primitive, [spec_of(x).shape for x in values])
            value = self.graph.apply(primitive, [*map(self.graph.match, values, shapes)], spec)
            if not can_expand(primitive, operands) and constant_of(value) is None:
                raise Refusal("compiled code cannot compute it for complex numbers")
            return self.fresh(value)
        source = self.lift(operands[0])
        if (view := source.viewed(primitive, spec.shape)) is not None:
            return view
        return self.fresh(self.graph.reshaped(source.read(), spec.shape))

    def _stretched(self, primitive: Primitive, operands: Sequence[Tensor], shape: Shape) -> Any:
        """Primitives broadcast only an axis that is 1 for sure. Others are repeated beforehand."""
        match primitive:
            case p.Elementwise() | p.Select() | p.Broadcast():
                return [self._stretch(x, shape) for x in operands]
            case p.Matmul():
                return [self._stretch(x, shape[:-2] + x.shape[-2:]) for x in operands]
            case p.Gather() | p.Scatter():
                first = 1 + isinstance(primitive, p.Scatter)
                common = p.broadcast_shapes(*(index.shape for index in operands[first:]))
                return [*operands[:first], *(self._stretch(x, common) for x in operands[first:])]
        return operands

    def _stretch(self, x: Tensor, shape: Shape) -> Tensor:
        old, new = unwrap(x.shape), unwrap(shape)[len(shape) - x.ndim :]
        if all(a in (1, b) for a, b in zip(old, new, strict=True)):
            return x
        new = tuple(1 if a == 1 else b for a, b in zip(old, new, strict=True))
        rows: list[Any] = []
        for axis, (a, b) in enumerate(zip(old, new, strict=True)):
            step = 1 if a == b else self.graph.choose(Comparison("eq", a, b), 1, 0)
            rows.append(tuple(step if other == axis else 0 for other in range(x.ndim)))
        stretched = self.lift(x).viewed(p.Reindex(new, tuple(rows)), new)
        assert stretched is not None
        stretched.weak = x.weak
        return stretched
