"""A kernel as a list of steps, each a loop nest that writes to buffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from verglas.lowering.llvm.fields import Apply, Buffer, Expr, Field, Sizes, apply, put
from verglas.lowering.llvm.target import Target
from verglas.operators import sizes
from verglas.operators.dtypes import BOOL, FLOAT32, FLOAT64, HALVES, DType
from verglas.operators.primitives.reduction import identity
from verglas.operators.sizes import Size

COMBINERS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
_UNROLLED_NODES = 160
_FLOAT32_TERMS = 1024
"""The most that are summed in float32, if they may go through one accumulator."""


class Tile(NamedTuple):
    """The block of a matrix product that is summed in registers."""

    rows: int
    vectors: int
    lanes: int
    panel_stride: Size | None = None
    """Set if the right operand is packed: how far apart its panels of `columns` are."""

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


@dataclass
class Step:
    kind: str
    """`map`, `scatter`, `reduce`, `scan`, `contract` or `sort`."""
    body: Field
    """Applies `all` to effects: `store(place, value)`, `require(condition)`, `prefer(condition)`.

    Values may use one `total(term)`, or `total(left, right)` for a sum of products.
    """
    depth: int = 0
    """How many trailing axes the total runs over."""
    combine: str = ""
    tile: Tile | None = None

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
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(x.buffer for x in self.body.accesses if x.buffer))


@dataclass
class Schedule:
    target: Target
    threads: int
    exact: bool
    """Rules out algorithms that hold only for finite numbers."""
    examples: dict[int, int] = field(default_factory=dict)
    """A typical value of each symbol, in the order of the kernel's arguments."""
    arguments: list[Buffer | int] = field(default_factory=list)
    """A tensor's buffer, or a symbol's number."""
    results: list[tuple[Buffer, Sizes]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def lanes(self) -> int:
        return self.target.vector_bytes // 4

    def typical(self, size: Size) -> int:
        value: int = sizes.substitute(size, self.examples.__getitem__)
        return value

    def add(self, kind: str, *effects: Field, **options: Any) -> None:
        if 0 not in effects[0].shape:
            self.steps.append(Step(kind, apply("all", *effects), **options))

    def store(self, place: Field, value: Field) -> None:
        self.add("map", apply("store", place, value))

    def require(self, condition: Field) -> None:
        self.add("map", apply("require", condition))

    def allocate(self, shape: Sizes, dtype: DType, order: Sequence[int] | None = None) -> Field:
        whole = Field.full(shape, 0, dtype)
        return Field.dense(Buffer(dtype, whole.size), shape, order)

    def order_of(self, value: Field, axes: Sequence[int] | None = None) -> list[int]:
        """Axes from outermost to innermost, as they lie in the memory that the value reads."""
        axes = range(value.rank) if axes is None else axes
        moving = [axis for axis in axes if value.shape[axis] != 1]
        whole = [x for x in value.accesses if x.buffer and all(x.strides[a] != 0 for a in moving)]
        if not whole:
            return list(axes)
        leader = min(whole, key=lambda x: not x.buffer or x.buffer.role != "temporary")
        ordered = iter(sorted(moving, key=lambda axis: -abs(self.typical(leader.strides[axis]))))
        return [next(ordered) if axis in moving else axis for axis in axes]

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
            moved = Field.constant(np.ascontiguousarray(array.transpose(order)))
            return moved.unpermute(order)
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
        terms = Field(moved.shape[len(kept) :], value.expr).size
        if terms == 0:
            return Field.full(shape, identity(kind, dtype), dtype)
        if dtype in HALVES:
            return self.reduce(kind, value.cast(FLOAT32), axes).cast(dtype)
        if isinstance(terms, int) and self._unrolls(value, axes, terms):
            first, *others = value.positions(axes)
            for other in others:
                first = apply(COMBINERS[kind], first, other)
            return first
        if (kind, dtype) == ("sum", FLOAT32) and not (
            isinstance(terms, int) and terms <= _FLOAT32_TERMS
        ):
            moved = moved.cast(FLOAT64)
        result = self.allocate(shape, dtype, self.order_of(moved, range(len(kept))))
        place = result.insert(len(kept), moved.shape[len(kept) :])
        total = apply("total", moved).cast(dtype)
        self.add("reduce", apply("store", place, total), depth=len(axes), combine=kind)
        return result

    def _unrolls(self, value: Field, axes: Sequence[int], terms: int) -> bool:
        """Whether a reduction is better as an expression, which also fuses with its users."""
        if terms == 1:
            return True
        innermost = [axis for axis in self.order_of(value) if value.shape[axis] != 1][-1]
        is_run = innermost in axes and self.typical(value.shape[innermost]) >= 4
        return not is_run and terms <= 49 and terms * len(value.nodes) <= _UNROLLED_NODES

    def concat(self, parts: Sequence[Field], axis: int) -> Field:
        largest = max(parts, key=lambda part: self.typical(part.size))
        shape = put(largest.shape, axis, sum(part.shape[axis] for part in parts))
        result = self.allocate(shape, largest.dtype, self.order_of(largest))
        start: Size = 0
        for part in parts:
            self.store(result.narrow(axis, start, part.shape[axis]), part)
            start += part.shape[axis]
        return result

    def fail(self) -> None:
        self.require(Field.full((), False, BOOL))
