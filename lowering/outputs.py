"""The second half of a specialized function: it calls the kernel, then makes its effects real."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from xdsl.dialects import func
from xdsl.ir import SSAValue

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, axis_order, leaves
from verglas.dialects.types import type_of
from verglas.lowering.inputs import Input, Inputs, Scalar
from verglas.lowering.kernel import Node
from verglas.lowering.symbolic import Symbolic
from verglas.lowering.traced import Cell, Traced
from verglas.operators import types
from verglas.operators.primitives import Permute, Primitive, Scatter, Slice, Spec, UpdateSlice
from verglas.operators.types import Type

# As many bytes as can be copied in the time that another store takes.
_BYTES_PER_STORE = 4096

_Store = tuple[Sequence[Primitive], Sequence[Node]]
"""Views that lead to the target, and the value for it, perhaps followed by indices."""


class Outputs:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.made: dict[int, SSAValue] = {id(m.items): m.ssa for m in inputs.mirrors.values()}
        self.bases: dict[Cell, SSAValue] = {}

    def call_kernel(self, name: str, escaping: Iterable[Any]) -> func.FuncOp | None:
        """Computes the written inputs, and the new tensors within the values that escape."""
        inputs = self.inputs
        changed = [mirror.items for mirror in inputs.mirrors.values() if mirror.written]
        cells = (x.cell for x in leaves([*escaping, *changed]) if isinstance(x, Traced))
        new = [c for c in dict.fromkeys(cells) if c.source is None and not c.is_constant]
        written = [cell for cell in inputs.cells if cell.written]
        stores = [(cell, *store) for cell in written for store in self._stores(cell)]
        results = [*map(self._in_memory_order, new), *(x for *_, values in stores for x in values)]
        results += inputs.recorder.kernel.unchecked(results)
        if not results:
            return None
        symbols = [size.type for size in inputs.bound]
        kernel, taken = inputs.recorder.kernel.finish(name, symbols, results)
        arguments = [*inputs.bound, *(inputs.imported[node] for node in taken)]
        call = func.CallOp(name, arguments, kernel.function_type.outputs.data)
        inputs.emit(call)
        for cell, value in zip(new, call.results, strict=False):
            self.bases[cell] = inputs.emit(lin.ExportOp.of([value], [lin.SCRIPT_TENSOR]))
            if not cell.layout.flags.c_contiguous:
                undo = Permute(axis_order(cell.layout)).inverse()
                self.bases[cell] = self._view(undo, self.bases[cell])
        stored = iter(call.results[len(new) :])
        for cell, views, values in stores:
            assert cell.source is not None
            target = cell.source
            for view in views:
                target = self._view(view, target)
            inputs.emit(lin.StoreOp.of([target, *islice(stored, len(values))], ()))
        return kernel

    def _stores(self, cell: Cell) -> list[_Store]:
        """What to copy where. Of a large tensor, such as a ring buffer, only the written parts."""
        parts = _partial_writes(cell)
        if parts is not None and len(parts) * _BYTES_PER_STORE < cell.layout.nbytes:
            return parts
        return [([], [cell.value])]

    def _in_memory_order(self, cell: Cell) -> Node:
        order, (shape, dtype) = axis_order(cell.layout), cell.value.spec
        spec = Spec(tuple(shape[axis] for axis in order), dtype)
        return self.inputs.recorder.kernel.apply(Permute(order), [cell.value], spec)

    def _view(self, primitive: Primitive, tensor: SSAValue) -> Any:
        return self.inputs.emit(lin.PrimitiveOp.applying(primitive, [tensor], lin.SCRIPT_TENSOR))

    def write_containers(self) -> None:
        for mirror in self.inputs.mirrors.values():
            if mirror.written:
                contents = self._container(mirror.items, type_of(mirror.ssa))
                refill = "aten::extend" if isinstance(mirror.items, list) else "aten::update"
                self.inputs.emit(AtenOp.of("aten::clear", [mirror.ssa]))
                self.inputs.emit(AtenOp.of(refill, [mirror.ssa, contents]))

    def value(self, value: Any, type_: Type) -> SSAValue:
        """The run-time form of a value that lowering worked with."""
        inputs = self.inputs
        match value:
            case Input() | Scalar():
                made = value.ssa
            case Symbolic():
                made = inputs.size_value(value.size)
            case Traced() | list() | dict() if id(value) in self.made:
                made = self.made[id(value)]
            case Traced():
                made = self.made[id(value)] = self._tensor(value)
            case list() | dict() | tuple():
                made = self.made[id(value)] = self._container(value, _member(type_, value))
            case _:
                made = inputs.constant(value, type_)
        return inputs.cast(made, type_)  # type: ignore[no-any-return]

    def _tensor(self, tensor: Traced) -> Any:
        cell = tensor.cell
        if cell.is_constant:
            base = self.inputs.constant(Dense(cell.layout), types.TENSOR)
        else:
            base = self.bases[cell] if cell.source is None else cell.source
        for view, _ in tensor.views:
            base = self._view(view, base)
        return base

    def _container(self, value: Any, type_: Type) -> Any:
        pairs = list(script.items_with_types(value, type_))
        items = [self.value(item, item_type) for item, item_type in pairs]
        if isinstance(value, dict):  # keys came first, and the op wants them in turn
            items = [x for pair in zip(items, items[len(value) :], strict=False) for x in pair]
        kind = {"list": script.ListOp, "dict": script.DictOp, "tuple": script.TupleOp}[type_.kind]
        return self.inputs.emit(kind.of(items, type_))


def _partial_writes(cell: Cell) -> list[_Store] | None:
    """The stores that make the cell's value of its first one, if only parts were replaced."""
    parts: list[_Store] = []
    node, unmoved = cell.value, tuple(range(cell.layout.ndim))
    axes = unmoved  # the cell's axis for each of the node's
    while True:
        views: list[Primitive] = [] if axes == unmoved else [Permute(axes)]
        match node.primitive:
            case Permute() as permute:
                axes = tuple(axes[i] for i in permute.inverse().axes)
            case UpdateSlice(starts, steps):
                value = node.operands[1]
                parts.append(([*views, Slice(starts, value.spec.shape, steps)], [value]))
            case Scatter("set"):
                parts.append((views, node.operands[1:]))
            case _:
                return parts[::-1] if node is cell.initial and not views else None
        node = node.operands[0]


def _member(type_: Type, container: Any) -> Type:
    """The static type of a container. Lowering only needs one that its items can be cast to."""
    kind = type(container).__name__
    arity = {"list": 1, "dict": 2}.get(kind, len(container))
    fitting = [t for t in type_.members if t.kind == kind and len(t.args) == arity]
    return fitting[0] if len(fitting) == 1 else Type(kind, (types.ANY,) * arity)
