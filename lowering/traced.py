"""Mutable, aliasing tensors in terms of immutable values.

Each alias class has one cell that holds its current value. A tensor is a cell and a chain of
views: a read replays the chain, and a write scatters back through it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from verglas.errors import ProgramError
from verglas.lowering.kernel import KernelBuilder, Node
from verglas.lowering.refusal import Refusal
from verglas.lowering.symbolic import Symbols, unwrap
from verglas.operators import conjugates, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import Array, DType
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.operators.tensor import Tensor, iota


@dataclass(eq=False)
class Cell:
    value: Node
    layout: Array
    """An array laid out as the interpreter's would be, at the example's sizes."""
    source: SSAValue | None = None
    """The script tensor, if the memory exists before the call."""
    is_constant: bool = False
    written: bool = False

    def __post_init__(self) -> None:
        self.initial = self.value


class Traced(Tensor):
    __slots__ = ("cell", "recorder", "views")

    def __init__(
        self,
        recorder: TensorRecorder,
        cell: Cell,
        views: tuple[tuple[Primitive, Spec], ...] = (),
        layout: Array | None = None,
        weak: DType | None = None,
    ) -> None:
        super().__init__(cell.layout if layout is None else layout, weak)
        self.recorder, self.cell, self.views = recorder, cell, views
        spec = views[-1][1] if views else cell.value.spec
        self.shape = tuple(map(recorder.symbols.wrap, spec.shape))

    def stages(self, base: Node | None = None) -> list[Node]:
        """The cell's value, and what each view makes of it."""
        nodes = [base or self.cell.value]
        for view, spec in self.views:
            typed = Spec(spec.shape, nodes[0].spec.dtype)
            nodes.append(self.recorder.kernel.apply(view, nodes[-1:], typed))
        return nodes

    def numpy(self) -> Array:
        constant = self.stages()[-1].constant
        if constant is None:
            raise Refusal("it needs the elements of a tensor")
        return constant

    def memory(self) -> Array:
        if not self.cell.is_constant:
            raise Refusal("it views a complex tensor in a way that kernels cannot")
        return self.numpy()

    def shares_memory(self, other: Tensor) -> bool:
        return isinstance(other, Traced) and other.cell is self.cell

    @property
    def is_contiguous(self) -> bool:
        self._guard_windows()
        return self.layout.flags.c_contiguous

    def _guard_windows(self) -> None:
        """Whether windows tile their axis decides the layout. Comparing guards that."""
        specs = [self.cell.value.spec, *(spec for _, spec in self.views)]
        for (view, _), before in zip(self.views, specs, strict=False):
            if isinstance(view, p.Reindex):
                for size, steps in zip(view.shape, view.steps, strict=True):
                    for step, extent in zip(steps, before.shape, strict=True):
                        if step:
                            excess = self.recorder.symbols.wrap(size * step - extent)
                            bool(excess >= 0 and excess <= 0)

    def can_view(self, shape: Sequence[int]) -> bool:
        if not self.is_contiguous:
            # It depends on whether the new axes end where the old ones do. Comparing guards that.
            ends = [*accumulate(shape, mul)]
            for end in accumulate(self.shape[:-1], mul):
                bool(unwrap(end) in unwrap(ends) or end in ends)
        return super().can_view(self.recorder.at_example(unwrap(shape)))

    def owned(self, order: Shape | None = None, others: Sequence[Tensor] = ()) -> Tensor:
        return self.recorder.fresh(self.stages()[-1], order)

    def store(self, value: Tensor) -> None:
        cell, recorder = self.cell, self.recorder
        if cell.is_constant or not cell.layout.flags.writeable:
            raise ProgramError("the tensor is read-only")
        if cell.source is not None and _may_overlap(cell.layout):
            raise Refusal("it writes to a tensor whose elements may overlap")
        if cell.source is not None and conjugates.is_linked(cell.layout):
            raise Refusal("it writes to a tensor that has, or is, a conjugate view")
        if all(isinstance(view, p.Reshape | p.Permute | p.Slice) for view, _ in self.views):
            cell.value = self._through_views(recorder.read(value))
        else:
            base = Traced(recorder, cell)
            positions = self.stages(recorder.read(iota(base.size).reshape(base.shape)))[-1]
            operands = [base.reshape([base.size]), value, recorder.fresh(positions)]
            cell.value = recorder.read(
                recorder.apply(p.Scatter("set"), operands).reshape(base.shape)
            )
        cell.written = True

    def _through_views(self, value: Node) -> Node:
        kernel = self.recorder.kernel
        for (view, _), before in reversed(list(zip(self.views, self.stages(), strict=False))):
            if isinstance(view, p.Slice):
                update = p.UpdateSlice(view.starts, view.steps)
                value = kernel.apply(update, [before, value], before.spec)
            else:
                undo = (
                    view.inverse() if isinstance(view, p.Permute) else p.Reshape(before.spec.shape)
                )
                value = kernel.apply(undo, [value], before.spec)
        return value

    def __repr__(self) -> str:
        raise Refusal("it prints a tensor")


def _may_overlap(layout: Array) -> bool:
    """Whether two positions may be one element, as after `expand` or `unfold`."""
    span = layout.itemsize
    for stride, size in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        if size > 1 and stride < span:
            return layout.size > 0
        span += stride * (size - 1)
    return False


class TensorRecorder:
    """While it is the `RECORDER`, operators add to a kernel instead of computing."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.kernel = KernelBuilder()

    def constant(self, array: Array) -> Traced:
        return Traced(self, Cell(self.kernel.constant(array), array, is_constant=True))

    def lift(self, tensor: Tensor) -> Traced:
        """An operator's own table or number, as a tensor that the program may then write."""
        if isinstance(tensor, Traced):
            return tensor
        return Traced(self, Cell(self.kernel.constant(tensor.layout), tensor.layout))

    def read(self, tensor: Tensor) -> Node:
        return self.lift(tensor).stages()[-1]

    def fresh(self, value: Node, order: Shape | None = None) -> Traced:
        shape = self.at_example(value.spec.shape)
        if order is None:
            return Traced(self, Cell(value, np.empty(shape, value.spec.dtype)))
        layout = np.empty([shape[axis] for axis in order], value.spec.dtype)
        return Traced(self, Cell(value, layout.transpose(np.argsort(order))))

    def at_example(self, value: Any) -> Any:
        return sizes.substitute(value, self.symbols.examples.__getitem__)

    def guard_layout(self, primitive: Primitive, operands: Sequence[Tensor], shape: Shape) -> None:
        for size in shape:
            # Sizes 0 and 1 change broadcasting and layout, so they are never symbolic.
            if not isinstance(size, int) and size < 2:
                int(size)
        if isinstance(primitive, p.Slice) and len(shape) > 1:
            # Whether a slice spans its axis decides its contiguity. Comparing guards that.
            for size, step, extent in zip(shape, primitive.steps, operands[0].shape, strict=True):
                bool(size * step == extent)

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        shape, dtype = primitive.infer(*operands)
        self.guard_layout(primitive, operands, shape)
        spec, primitive = Spec(unwrap(shape), dtype), primitive.map_fields(unwrap)
        if primitive.is_view:
            source, fixed = self.lift(operands[0]), primitive.map_fields(self.at_example)
            if not isinstance(fixed, p.Reshape) or source.can_view(shape):
                layout = fixed.evaluator()(source.layout)
                return Traced(self, source.cell, (*source.views, (primitive, spec)), layout)
        return self.fresh(self.kernel.apply(primitive, [*map(self.read, operands)], spec))
