"""A kernel as a list of steps, each a loop nest that writes to buffers."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verglas.dialects.holding import Held
from verglas.lowering.llvm.fields import (
    Access,
    Apply,
    Buffer,
    Expr,
    Field,
    Literal,
    Sizes,
    apply,
    product,
    put,
)
from verglas.lowering.llvm.instructions import Failure, Instruction
from verglas.lowering.llvm.packing import Tile, derive
from verglas.lowering.llvm.target import Target
from verglas.operators import sizes
from verglas.operators.dtypes import BOOL, FLOAT32, FLOAT64, HALVES, DType
from verglas.operators.primitives.reduction import identity
from verglas.operators.sizes import Size

COMBINERS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
_UNROLLED_NODES = 24
_FLOAT32_TERMS = 1024
"""The most that are summed in float32, if they may go through one accumulator."""


@dataclass(eq=False)
class Step(Instruction):
    kind: str
    """`map`, `scatter`, `reduce`, `scan`, `contract`, `stream`, `sort`, `winograd` or `repair`."""
    body: Field
    """Applies `all` to effects: `store(place, value)` or `require(condition)`.

    Values may use one `total(term)`, or `total(left, right)` for a sum of products.
    """
    depth: int = 0
    """How many trailing axes the total runs over."""
    combine: str = ""
    tile: Tile | None = None
    failure: Failure | None = None
    """What it means if a `require` of the step fails."""

    def __str__(self) -> str:
        names = [
            x.function for x in self.body.nodes if isinstance(x, Apply) and x.function != "all"
        ]
        tile = f"in tiles of {self.tile.rows}x{self.tile.columns}" if self.tile else ""
        head = " ".join(filter(None, [self.kind, self.combine, str(list(self.body.shape)), tile]))
        return f"{head}: {' '.join(dict.fromkeys(names))}"

    @property
    def effects(self) -> tuple[Expr, ...]:
        return self.body.expr.operands

    @property
    def total(self) -> Apply:
        return next(x for x in self.body.nodes if isinstance(x, Apply) and x.function == "total")

    @property
    def buffers(self) -> dict[Buffer, Size]:
        """Each with the offset of its first access, which is where the step's pointer to it is."""
        origins: dict[Buffer, Size] = {}
        for access in self.body.accesses:
            if access.buffer:
                origins.setdefault(access.buffer, access.offset)
        return origins

    def signature(self) -> Hashable:
        """Equal for steps that do the same to other buffers, or to other parts of them."""
        origins, nodes = self.buffers, self.body.nodes
        numbers = {key: i for keys in (origins, nodes) for i, key in enumerate(keys)}

        def details(node: Expr) -> Hashable:
            if isinstance(node, Literal):
                return np.array(node.value, node.dtype).tobytes()
            if isinstance(node, Apply):
                return node.function
            if not node.buffer:
                return node.offset, node.strides
            return numbers[node.buffer], node.offset - origins[node.buffer], node.strides

        described = [(x.dtype, details(x), *map(numbers.get, x.operands)) for x in nodes]
        return self.kind, self.depth, self.combine, self.tile, self.body.shape, *described


@dataclass
class Schedule:
    target: Target
    threads: int
    examples: dict[int, int] = field(default_factory=dict)
    """A typical value of each symbol."""
    matrix_bytes: int = 0
    """Of all the constants that the function's matrix products read."""
    filter_bytes: int = 0
    """The same for its convolutions."""
    arguments: list[Buffer | int] = field(default_factory=list)
    """A tensor's buffer, or the symbol that stands for a number."""
    symbols: list[int] = field(default_factory=list)
    """Those that the sizes of the arguments bind."""
    results: list[Field | Size] = field(default_factory=list)
    """A tensor is row-major. The caller provides its memory if its buffer has the role `result`."""
    steps: list[Instruction] = field(default_factory=list)
    staged: dict[Expr, Field] = field(default_factory=dict)
    """Padded inputs of int8 convolutions, each as it lies in memory."""
    small: set[Expr] = field(default_factory=set)
    """Left factors of int8 matrix products that never exceed `SMALL_BYTE`."""
    held: list[Held] = field(default_factory=list)
    """Constants that were computed on the way, and that other kernels can share."""
    _typical: dict[Size, int] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return self.target.vector_bytes // 4

    def typical(self, size: Size) -> int:
        """Of a size that varies, it is at least 1, whatever the examples would make of it."""
        if isinstance(size, int):
            return size
        if size not in self._typical:
            with suppress(ZeroDivisionError):
                self._typical[size] = abs(sizes.evaluate(size, lambda n: self.examples.get(n, 16)))
        return self._typical.get(size) or 1

    def is_known_at_entry(self, size: Size | Sizes) -> bool:
        return all(n in self.symbols or n in self.arguments for n in sizes.symbols_in(size))

    def add(self, kind: str, *effects: Field, **options: Any) -> None:
        if 0 not in effects[0].shape:
            self.steps.append(Step(kind, apply("all", *effects), **options))

    def store(self, place: Field, value: Field) -> None:
        self.add("map", apply("store", place, value))
        if place.buffer and isinstance(value.expr, Apply) and value.expr.function == "max":
            literals = [x.value for x in value.expr.operands if isinstance(x, Literal)]
            place.buffer.rectified = literals == [0]

    def require(self, condition: Field, message: str) -> None:
        self.add("map", apply("require", condition), failure=Failure(message))

    def allocate(self, shape: Sizes, dtype: DType, order: Sequence[int] | None = None) -> Field:
        return Field.dense(Buffer(dtype, product(shape)), shape, order)

    def _spacing(self, value: Field, axes: Sequence[int]) -> dict[int, int]:
        """How far apart neighbours are along these axes, in the operand that spans the most."""

        def spacing(access: Access) -> dict[int, int]:
            steps = {a: access.strides[a] or access.reach for a in axes if value.shape[a] != 1}
            return {a: abs(self.typical(step)) for a, step in steps.items() if step != 0}

        operands = [(x.buffer.role == "temporary", spacing(x)) for x in value.accesses if x.buffer]
        return max(operands, key=lambda pair: (len(pair[1]), pair[0]), default=(False, {}))[1]

    def order_of(self, value: Field, axes: Sequence[int] | None = None) -> list[int]:
        """Axes from outermost to innermost, as they lie in the memory that the value reads."""
        axes = range(value.rank) if axes is None else axes
        spacing = self._spacing(value, axes)
        ordered = iter(sorted(spacing, key=lambda axis: -spacing[axis]))
        return [next(ordered) if axis in spacing else axis for axis in axes]

    def reshape(self, value: Field, shape: Sizes) -> Field:
        """If that takes a copy, it keeps the order in memory among the runs of axes that merge."""
        if reshaped := value.reshape(shape):
            return reshaped
        boundaries = {product(shape[:axis]) for axis in range(len(shape))}
        spacing, runs = self._spacing(value, range(value.rank)), list[list[int]]()
        for axis in range(value.rank):
            if product(value.shape[:axis]) in boundaries:
                runs.append([])
            runs[-1].append(axis)
        runs.sort(key=lambda run: -min(spacing.get(axis, math.inf) for axis in run))
        reshaped = self.copy(value, [axis for run in runs for axis in run]).reshape(shape)
        assert reshaped
        return reshaped

    def copy(self, value: Field, order: Sequence[int] | None = None) -> Field:
        """The value in a new buffer, by default laid out like its operands."""
        result = self.allocate(value.shape, value.dtype, order or self.order_of(value))
        self.store(result, value)
        return result

    def in_memory(self, value: Field) -> Field:
        return value if value.buffer else self.copy(value)

    def arranged(self, value: Field, order: Sequence[int]) -> Field:
        """The value in memory, with unit stride along the last axis of `order`."""
        if value.buffer and (value.access.strides[order[-1]] == 1 or value.shape[order[-1]] == 1):
            return value
        if (array := value.as_array()) is not None:
            moved = derive(np.ascontiguousarray, array.transpose(order), undo=np.copyto)
            return Field.constant(moved).unpermute(order)
        return self.copy(value, order)

    def pad(
        self, value: Field, low: Sizes, high: Sizes, fill: Field, order: Sequence[int] | None = None
    ) -> Field:
        shape = tuple(a + n + b for a, n, b in zip(low, value.shape, high, strict=True))
        order = order or self.order_of(value)
        result = inside = self.allocate(shape, value.dtype, order)
        borders = []
        for axis in order:
            extent, before, after = value.shape[axis], low[axis], high[axis]
            if before == after != 0:
                borders.append(inside.split(axis, (2, before), (before + extent, 1)))
            else:
                borders += [
                    inside.narrow(axis, 0, before),
                    inside.narrow(axis, before + extent, after),
                ]
            inside = inside.narrow(axis, before, extent)
        self.store(inside, value)
        for border in borders:
            self.store(border, fill.broadcast(border.shape))
        return result

    def reduce(self, kind: str, value: Field, axes: Sequence[int]) -> Field:
        kept = [axis for axis in range(value.rank) if axis not in axes]
        shape, dtype = tuple(value.shape[axis] for axis in kept), value.dtype
        moved = value.permute([*kept, *self.order_of(value, axes)])
        terms = product(moved.shape[len(kept) :])
        if terms == 0:
            return Field.full(shape, identity(kind, dtype), dtype)
        if dtype in HALVES:
            return self.reduce(kind, value.cast(FLOAT32), axes).cast(dtype)
        if terms == 1 or (terms in (2, 3, 4) and len(value.nodes) < _UNROLLED_NODES):
            # As an expression, which fuses with its users.
            first, *others = value.positions(axes)
            for other in others:
                first = apply(COMBINERS[kind], first, other)
            return first
        is_long = not isinstance(terms, int) or terms > _FLOAT32_TERMS
        if is_long and (kind, dtype) == ("sum", FLOAT32):
            moved = moved.cast(FLOAT64)
        result = self.allocate(shape, dtype, self.order_of(moved, range(len(kept))))
        place = result.insert(len(kept), moved.shape[len(kept) :])
        total = apply("total", moved).cast(dtype)
        self.add("reduce", apply("store", place, total), depth=len(axes), combine=kind)
        return result

    def concat(self, parts: Sequence[Field], axis: int) -> Field:
        largest = max(parts, key=lambda part: self.typical(part.size))
        shape = put(largest.shape, axis, sum(part.shape[axis] for part in parts))
        result = self.allocate(shape, largest.dtype, self.order_of(largest))
        start: Size = 0
        for part in parts:
            self.store(result.narrow(axis, start, part.shape[axis]), part)
            start += part.shape[axis]
        return result

    def fail(self, message: str) -> None:
        self.require(Field.full((), False, BOOL), message)
