"""The first half of a specialized function: it reads its inputs and checks them, and no more."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Ref, axis_order, literal_key, spacing
from verglas.dialects.types import type_of
from verglas.lowering.kernel import Node
from verglas.lowering.refusal import Refusal
from verglas.lowering.symbolic import LIMIT, History, Symbols
from verglas.lowering.traced import Cell, TensorRecorder, Traced
from verglas.operators import dtypes, sizes, types
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Spec
from verglas.operators.types import Type
from verglas.state.heap import Heap
from verglas.state.objects import Instance, narrowed


@dataclass(eq=False)
class Input:
    """A value that the function has at run time, and that nothing has looked at yet."""

    ssa: SSAValue
    example: Any
    key: Hashable
    """Names the same input from one specialization to the next."""
    opened: Any = script.UNKNOWN


@dataclass(eq=False, repr=False)
class Scalar:
    """A number, bool or string that is computed at run time. Looking at it pins it by a guard."""

    inputs: Inputs
    ssa: SSAValue
    example: Any
    key: Hashable
    formula: tuple[Callable[..., Any], Sequence[Any]] | None = None
    """How an int follows from others, so that `start + 64 - start` is known to be 64."""
    implies: Scalar | None = None
    """For `n == 3` when that holds: pinning it pins `n` too."""
    size: Any = None
    pinned: bool = False

    def __eq__(self, other: object) -> bool:
        return bool(self.inputs.pin(self) == other)

    def __lt__(self, other: Any) -> bool:
        return bool(self.inputs.pin(self) < other)

    def __gt__(self, other: Any) -> bool:
        return bool(self.inputs.pin(self) > other)

    def __hash__(self) -> int:
        return hash(self.inputs.pin(self))

    def __bool__(self) -> bool:
        return bool(self.inputs.pin(self))

    def __repr__(self) -> str:
        raise Refusal("it prints a value that is known only at run time")


@dataclass(eq=False)
class Mirror:
    """A list or dict from outside, and the copy that lowering works on."""

    ssa: SSAValue
    items: Any
    written: bool = False


class Inputs:
    def __init__(
        self,
        argument_types: Sequence[Attribute],
        heap: Heap,
        history: History,
        numbers: dict[Hashable, int],
        definitions: dict[int, sizes.Size],
    ) -> None:
        self.block = Block(arg_types=argument_types)
        self.heap, self.history = heap, history
        self.numbers, self.definitions = numbers, definitions
        self.symbols = Symbols()
        self.recorder = TensorRecorder(self.symbols)
        self.bound: list[SSAValue] = []
        self.imported: dict[Node, SSAValue] = {}
        self.cells: list[Cell] = []
        self.mirrors: dict[int, Mirror] = {}
        """By the identity of the example."""

    def emit(self, op: Operation) -> Any:
        self.block.add_op(op)
        return op.results[0] if op.results else None

    def constant(self, literal: Any, type_: Type) -> Any:
        return self.emit(script.ConstantOp.of(literal, type_))

    def cast(self, value: SSAValue, type_: Type) -> Any:
        return value if type_of(value) == type_ else self.emit(script.CastOp.of([value], type_))

    def guard(self, value: SSAValue, literal: Any) -> None:
        self.emit(lin.GuardOp.of([value], (), literal))

    def size_value(self, size: sizes.Size) -> Any:
        return self.emit(lin.SizeOp.of((), [i64], size))

    def open(self, value: Any) -> Any:
        """An input as a tensor, scalar, container or object that lowering can work with."""
        if not isinstance(value, Input):
            return value
        if value.opened is script.UNKNOWN:
            value.opened = self._open(value.ssa, value.example, value.key)
        return value.opened

    def _open(self, ssa: SSAValue, example: Any, key: Hashable) -> Any:
        type_ = narrowed(type_of(ssa), example)
        if isinstance(example, Instance):
            return self._object(ssa, example)
        if type_ != type_of(ssa):
            self.guard(self.emit(script.IsInstanceOp.of(ssa, type_)), True)
            ssa = self.cast(ssa, type_)
        match example:
            case None:
                return None
            case np.ndarray():
                return self._tensor(ssa, example, key)
            case tuple():
                return tuple(self._items(ssa, example, key))
            case list() | dict():
                return self._container(ssa, example, key)
        return Scalar(self, ssa, example, key)

    def _object(self, ssa: SSAValue, example: Instance) -> Ref:
        symbol = self.heap.names.get(id(example))
        if symbol is None:
            raise Refusal("it takes an object that was made at run time")
        known = self.constant(Ref(symbol), example.cls.type)
        self.guard(self.emit(script.SameOp.of([ssa, known], types.BOOL)), True)
        return Ref(symbol)

    def _items(self, ssa: SSAValue, example: Sequence[Any], key: Hashable) -> list[Any]:
        unpack = script.UnpackOp.of(ssa, len(example))  # a list of another length raises
        self.block.add_op(unpack)
        pairs = enumerate(zip(unpack.results, example, strict=True))
        return [self._open(item, value, (key, i)) for i, (item, value) in pairs]

    def _container(self, ssa: SSAValue, example: Any, key: Hashable) -> Any:
        if mirror := self.mirrors.get(id(example)):
            self.guard(self.emit(script.SameOp.of([ssa, mirror.ssa], types.BOOL)), True)
            return mirror.items
        self.note_pinned((key, "length"), len(example))
        if isinstance(example, list):
            self.guard(self.emit(AtenOp.of("aten::len", [ssa])), len(example))
            items: Any = self._items(ssa, example, key)
        elif type_of(ssa).args[0] == types.TENSOR:
            raise Refusal("it takes a dict whose keys are tensors")
        else:
            self.guard(self.emit(AtenOp.of("aten::keys", [ssa])), list(example))
            values = self.emit(AtenOp.of("aten::values", [ssa]))
            items = dict(zip(example, self._items(values, [*example.values()], key), strict=True))
        self.mirrors[id(example)] = Mirror(ssa, items)
        return items

    def _tensor(self, ssa: SSAValue, example: Array, key: Hashable) -> Traced:
        order = axis_order(example)
        layout: dict[str, Any] = {}
        if not example.transpose(order).flags.c_contiguous:
            if any(stride % example.itemsize for stride in example.strides):
                raise Refusal("it takes a tensor whose strides are not whole elements")
            layout["strides"] = tuple(stride // example.itemsize for stride in example.strides)
        elif not example.flags.c_contiguous:
            layout["order"] = order
        shape, spaced = [], spacing(example) if "strides" in layout else None
        for axis, size in enumerate(example.shape):
            name = (key, "size", axis)
            if not self.history.varies(name, size) or size < 2:
                shape.append(size)
            elif "strides" in layout and spaced is None:
                self.note_pinned((name, "pinned"), size)
                shape.append(size)
            else:
                read = lambda: self.emit(lin.DimOp.of([ssa], [i64], axis))  # noqa: B023, E731
                shape.append(self._symbol(name, size, 2, read))
                layout = layout if spaced is None else {"spacing": spaced}
        node = self._import(ssa, Spec(tuple(shape), example.dtype), layout)
        self.cells.append(Cell(node, example, ssa))
        return Traced(self.recorder, self.cells[-1])

    def _import(self, ssa: SSAValue, spec: Spec, layout: dict[str, Any]) -> Node:
        node = self.recorder.kernel.input(spec)
        self.imported[node] = self.emit(lin.ImportOp.with_layout(ssa, spec, layout))
        return node

    def _symbol(
        self, key: Hashable, example: int, least: int, read: Callable[[], SSAValue]
    ) -> sizes.Size:
        """A new symbol, or what an earlier attempt found it to equal, which the caller guards."""
        number = self.numbers.setdefault(key, len(self.numbers))
        if number not in self.definitions and number not in self.symbols.examples:
            self.symbols.examples[number], self.symbols.least[number] = example, least
            type_ = lin.SizeType((number, example))
            self.bound.append(self.emit(lin.BindSizeOp.of([read()], [type_], least)))
        return self._defined(number)

    def _defined(self, number: int) -> sizes.Size:
        if number not in self.definitions:
            return sizes.symbol(number)
        defined: sizes.Size = sizes.evaluate(self.definitions[number], self._defined)
        return defined

    def same(self, left: Any, right: Any) -> bool:
        """`left is right`, guarded if both come from outside."""
        if left is right or (isinstance(left, Ref) and isinstance(right, Ref) and left == right):
            return True
        first, second = map(self._origin, (left, right))
        if first and second:
            is_same = first[1] is second[1]
            self.guard(self.emit(script.SameOp.of([first[0], second[0]], types.BOOL)), is_same)
            return is_same
        return False

    def _origin(self, value: Any) -> tuple[SSAValue, Any] | None:
        """The run-time value and the example of an opened tensor or container."""
        if isinstance(value, Traced):
            source = None if value.views else value.cell.source
            return None if source is None else (source, value.layout)
        return next(((m.ssa, m.items) for m in self.mirrors.values() if m.items is value), None)

    def note_pinned(self, key: Hashable, example: Any) -> None:
        if self.history.count(key, literal_key(example)) > self.history.patience:
            raise Refusal("it needs the exact value of something that keeps changing")

    def note_number(self, key: Hashable, value: Any) -> None:
        """So that it is known to change by the time that it is first computed at run time."""
        if isinstance(value, int | float):
            self.history.count(key, value)
            self.history.count((key, "operand"), literal_key(value))

    def pin(self, scalar: Scalar) -> Any:
        if not scalar.pinned:
            self.note_pinned((scalar.key, "pinned"), scalar.example)
            self.guard(scalar.ssa, scalar.example)
            scalar.pinned = True
            if scalar.implies is not None:
                scalar.implies.pinned = True
        return scalar.example

    def as_size(self, value: Any) -> Any:
        """An int as a constant, or as a symbolic size if it keeps changing."""
        if not isinstance(value, Scalar):
            return value
        if value.size is None:
            value.size = self._size(value)
        return value.size

    def _size(self, scalar: Scalar) -> Any:
        example = scalar.example
        if scalar.formula:
            function, operands = scalar.formula
            size = function(*map(self.as_size, operands))
            if self.symbols.example(getattr(size, "size", size)) == example:  # it did not wrap
                return size
        elif (
            self.history.varies(scalar.key, example) and 0 <= example < LIMIT and not scalar.pinned
        ):
            size = self._symbol(scalar.key, example, 0, lambda: scalar.ssa)
            if self.numbers[scalar.key] in self.definitions:
                equal = AtenOp.of("aten::eq", [scalar.ssa, self.size_value(size)])
                self.guard(self.emit(equal), True)
            return self.symbols.wrap(size)
        return self.pin(scalar)

    def as_operand(self, scalar: Scalar) -> Any:
        """A number as a constant, or as a weak 0-d tensor if it keeps changing."""
        if not self.history.varies((scalar.key, "operand"), literal_key(scalar.example)):
            return self.pin(scalar)
        example = np.array(scalar.example)
        node = self._import(scalar.ssa, Spec((), example.dtype), {})
        weak = dtypes.OF_SCALAR[type(scalar.example)]
        return Traced(self.recorder, Cell(node, example, is_constant=True), weak=weak)

    def overlaps(self, cell: Cell) -> bool:
        """Whether a tensor from outside may share memory with another, in this call."""
        others = (other.layout for other in self.cells if other is not cell)
        return cell.source is not None and any(np.may_share_memory(cell.layout, x) for x in others)

    def close(self) -> None:
        """The guards that only the whole function decides."""
        for size, least in self.symbols.bounds.items():
            self.emit(lin.RequireOp.of((), (), size - least))
        ordered = sorted(self.cells, key=lambda cell: not cell.written)
        if written := sum(cell.written for cell in ordered):
            tensors = [cell.source for cell in ordered if cell.source is not None]
            self.emit(lin.DisjointOp.of(tensors, (), written))
        for first, second in combinations(self.mirrors.values(), 2):
            if (first.written or second.written) and first.ssa.type == second.ssa.type:
                self.guard(self.emit(script.SameOp.of([first.ssa, second.ssa], types.BOOL)), False)
