"""Tensors that are not computed yet: expressions over strided accesses to buffers.

A view changes only the strides of the accesses, so views cost nothing and every address is affine.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from verglas.operators.dtypes import BOOL, INT64, Array, DType
from verglas.operators.primitives.pointwise import COMPARISONS
from verglas.operators.sizes import Size

Sizes = tuple[Size, ...]
_CLOCK = count()


@dataclass(eq=False)
class Buffer:
    dtype: DType
    size: Size
    role: str = "temporary"
    """Or `argument`, `result` or `constant`."""
    array: Array | None = None
    """A constant's elements."""
    rectified: bool = False
    """Whether it comes from a ReLU, and so is likely to hold many zeros."""
    is_overwritten: bool = False
    """Whether it holds different values at different times."""
    is_resized: bool = False
    """Whether a loop carries it at changing sizes. `size` is then only its first."""
    order: Sequence[int] | None = None
    """Of the axes of the tensor that a loop carries in it."""
    is_shared: bool = False
    """Whether it is the result of a branch, and so the `home` of a buffer of each arm."""
    home: Buffer | None = None
    born: int = field(default_factory=lambda: Buffer.now())

    @staticmethod
    def now() -> int:
        """Later buffers are born after this."""
        return next(_CLOCK)

    @property
    def memory(self) -> Buffer:
        return self.home.memory if self.home else self


@dataclass(frozen=True, eq=False)
class Literal:
    dtype: DType
    value: Any
    operands = ()


@dataclass(eq=False, slots=True)  # nothing changes a node, but a frozen one is slow to make
class Access:
    """The element at `offset + strides . position`. Without a buffer, that number itself."""

    buffer: Buffer | None
    offset: Size
    strides: Sizes
    operands: tuple[Expr, ...] = ()
    """For a gather or scatter, a computed number that is added to the offset."""
    reach: Size = 0
    """The stride that this number is typically a multiple of. It only guides layouts."""

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype if self.buffer else INT64


@dataclass(eq=False, slots=True)
class Apply:
    function: str
    dtype: DType
    operands: tuple[Expr, ...]


Expr = Literal | Access | Apply


def nodes_of(root: Expr) -> list[Expr]:
    """Each node once, after its operands."""
    return list(_visited(root, {}))


def _visited(node: Expr, found: dict[Expr, None]) -> dict[Expr, None]:
    for operand in node.operands:
        if operand not in found:
            _visited(operand, found)
    found[node] = None
    return found


def dense_strides(shape: Sizes, order: Sequence[int] | None = None) -> Sizes:
    """`order` lists axes from outermost to innermost."""
    strides: list[Size] = [0] * len(shape)
    step: Size = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = 0 if shape[axis] == 1 else step
        step *= shape[axis]
    return tuple(strides)


def dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return sum(x * y for x, y in zip(a, b, strict=True) if x != 0 and y != 0)


def product(sizes: Sequence[Any]) -> Any:
    return math.prod(sizes)


@dataclass(eq=False)
class Field:
    """An expression at every position of a shape. An axis of size 1 has stride 0."""

    shape: Sizes
    expr: Expr

    @staticmethod
    def full(shape: Sizes, value: Any, dtype: DType) -> Field:
        return Field(shape, Literal(dtype, value))

    @staticmethod
    def dense(buffer: Buffer, shape: Sizes, order: Sequence[int] | None = None) -> Field:
        return Field(shape, Access(buffer, 0, dense_strides(shape, order)))

    @staticmethod
    def constant(array: Array) -> Field:
        distinct = array[(*(slice(None if step else 1) for step in array.strides), ...)]
        if distinct.size <= 1 or not array.size:
            value = distinct.flat[0] if array.size else 0
            return Field.full(array.shape, value, array.dtype)
        if not array.flags.aligned:
            array = array.copy()
        pairs = zip(array.shape, array.strides, strict=True)
        strides = tuple(0 if n == 1 else step // array.itemsize for n, step in pairs)
        buffer = Buffer(array.dtype, array.size, "constant", array)
        return Field(array.shape, Access(buffer, 0, strides))

    @property
    def dtype(self) -> DType:
        return self.expr.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        size: Size = product(self.shape)
        return size

    @cached_property
    def nodes(self) -> list[Expr]:
        return nodes_of(self.expr)

    @cached_property
    def accesses(self) -> list[Access]:
        return [node for node in self.nodes if isinstance(node, Access)]

    @property
    def is_leaf(self) -> bool:
        return not self.expr.operands

    @property
    def buffer(self) -> Buffer | None:
        """The buffer of which this is a plain view, if it is one."""
        return self.expr.buffer if self.is_leaf and isinstance(self.expr, Access) else None

    @property
    def access(self) -> Access:
        assert isinstance(self.expr, Access)
        return self.expr

    def as_array(self) -> Array | None:
        """The elements, if this is a static view of a constant."""
        if not self.buffer or (array := self.buffer.array) is None:
            return None
        offset, strides = self.access.offset, self.access.strides
        if not all(isinstance(n, int) for n in (offset, *strides, *self.shape)):
            return None
        shape: Any = (2, *self.shape)
        steps: Any = [n * array.itemsize for n in (offset, *strides)]
        view: Array = np.lib.stride_tricks.as_strided(array, shape, steps, writeable=False)[1, ...]
        return view

    def rewrite(self, shape: Sizes, change: Callable[[Access], Expr]) -> Field:
        new: dict[Expr, Expr] = {}
        for node in self.nodes:
            result = node
            if not isinstance(node, Literal) and node.operands:
                operands = tuple(new[operand] for operand in node.operands)
                if isinstance(node, Apply):
                    result = Apply(node.function, node.dtype, operands)
                else:
                    result = replace(node, operands=operands)
            new[node] = change(result) if isinstance(result, Access) else result
        return Field(shape, new[self.expr])

    def restride(
        self, shape: Sizes, strides: Callable[[Sizes], Sequence[Size]], starts: Sizes = ()
    ) -> Field:
        def change(access: Access) -> Access:
            pairs = zip(shape, strides(access.strides), strict=True)
            offset = access.offset + dot(starts, access.strides) if starts else access.offset
            steps = tuple(0 if n == 1 else step for n, step in pairs)
            return Access(access.buffer, offset, steps, access.operands, access.reach)

        return self.rewrite(shape, change)

    def permute(self, axes: Sequence[int]) -> Field:
        """Axes that are left out stay at position 0."""
        if list(axes) == list(range(self.rank)):
            return self
        shape = tuple(self.shape[axis] for axis in axes)
        return self.restride(shape, lambda old: [old[axis] for axis in axes])

    def unpermute(self, axes: Sequence[int]) -> Field:
        return self.permute([axes.index(axis) for axis in range(self.rank)])

    def broadcast(self, shape: Sizes) -> Field:
        if len(shape) == self.rank:
            return Field(shape, self.expr)
        return self.insert(0, shape[: len(shape) - self.rank]).broadcast(shape)

    def insert(self, axis: int, sizes: Sizes) -> Field:
        """Repeated along new axes."""
        shape = self.shape[:axis] + sizes + self.shape[axis:]
        return self.restride(shape, lambda old: old[:axis] + (0,) * len(sizes) + old[axis:])

    def slice(self, starts: Sizes, sizes: Sizes, steps: Sizes = ()) -> Field:
        steps = steps or (1,) * self.rank
        return self.restride(
            sizes, lambda old: [a * b for a, b in zip(old, steps, strict=True)], starts
        )

    def narrow(self, axis: int, start: Size, size: Size, step: Size = 1) -> Field:
        starts, steps = (0,) * self.rank, (1,) * self.rank
        return self.slice(
            put(starts, axis, start), put(self.shape, axis, size), put(steps, axis, step)
        )

    def split(self, axis: int, sizes: Sizes, steps: Sizes = ()) -> Field:
        """One axis as several, which advance it by `steps`, or else in row-major order."""
        steps = steps or dense_strides(sizes)
        return self.restride(
            put(self.shape, axis, *sizes),
            lambda old: put(old, axis, *(old[axis] * step for step in steps)),
        )

    def runs(self, axes: Sequence[int]) -> list[tuple[Size, int]]:
        """The size and last axis of each run of these axes that every access walks evenly."""
        runs: list[tuple[Size, int]] = []
        for axis in axes:
            if (size := self.shape[axis]) == 1:
                continue
            if runs and all(
                a.strides[runs[-1][1]] == a.strides[axis] * size for a in self.accesses
            ):
                size *= runs.pop()[0]
            runs.append((size, axis))
        return runs

    def collapse(self, *groups: Sequence[int]) -> tuple[Field, list[int]]:
        """The groups of axes in order, each in as few axes as possible, and how many those are."""
        merged = [self.runs(group) for group in groups]
        runs = [run for group in merged for run in group]
        shape = tuple(size for size, _ in runs)
        return self.restride(shape, lambda old: [old[a] for _, a in runs]), list(map(len, merged))

    def reshape(self, shape: Sizes) -> Field | None:
        """None if that takes a copy."""
        runs = self.runs(range(self.rank)) or [(1, -1)]
        sources: list[tuple[int, Size]] = []
        covered: Size = 1
        for size in reversed(shape):
            if covered == runs[-1][0] and len(runs) > 1:
                covered = 1
                runs.pop()
            sources.insert(0, (runs[-1][1], covered))
            covered *= size
        if len(runs) > 1:
            return None
        return self.restride(shape, lambda old: [old[a] * n if a >= 0 else 0 for a, n in sources])

    def positions(self, axes: Sequence[int]) -> Iterator[Field]:
        """The slices at every position of some static axes, which are dropped."""
        kept = [axis for axis in range(self.rank) if axis not in axes]
        shape = tuple(self.shape[axis] for axis in kept)
        counts: Any = [n if axis in axes else 1 for axis, n in enumerate(self.shape)]
        for starts in np.ndindex(*counts):
            yield self.restride(shape, lambda old: [old[axis] for axis in kept], starts)

    def cast(self, dtype: DType) -> Field:
        return self if dtype == self.dtype else apply("cast", self, dtype=dtype)


def put(values: Sizes, axis: int, *new: Size) -> Sizes:
    return (*values[:axis], *new, *values[axis + 1 :])


def apply(function: str, first: Field, *others: Field, dtype: DType | None = None) -> Field:
    """A function of fields of one shape."""
    if dtype is None:
        dtype = BOOL if function in COMPARISONS else (first, *others)[-1].dtype
    return Field(first.shape, Apply(function, dtype, (first.expr, *(x.expr for x in others))))


def size_field(shape: Sizes, size: Size) -> Field:
    return Field(shape, Access(None, size, (0,) * len(shape)))
