"""The tensor that operators are written against.

Primitives compute with numpy, unless lowering has set a `Recorder` that builds IR instead. So one
definition of an operator is its interpreter, its constant folder, its type rule and its lowering.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided

from verglas.errors import ProgramError, require
from verglas.operators import conjugates, dtypes, storage
from verglas.operators import primitives as p
from verglas.operators.dtypes import Array, DType, Scalar
from verglas.operators.primitives import Primitive, Shape
from verglas.operators.symbolic import Flag, every, known


class Tensor:
    __slots__ = ("dtype", "layout", "shape", "weak")

    def __init__(self, layout: Array, weak: DType | None = None) -> None:
        self.layout = layout
        """An array with this tensor's shape and strides. Read elements through `numpy()`."""
        self.shape: Shape = layout.shape
        self.dtype: DType = layout.dtype
        self.weak = weak
        """Set on a 0-d tensor that stands for a Python number: the dtype it promotes as."""

    def numpy(self) -> Array:
        """The elements. An operator that asks for them must be registered as not native."""
        return self.layout

    def item(self) -> Any:
        """The one element. While lowering, it is a stand-in, and for a float a weak 0-d tensor."""
        return self.layout.item()

    def tolist(self) -> Any:
        return self.layout.tolist()

    def conjugated(self) -> Tensor:
        """A view of complex numbers that reads and writes their conjugates."""
        return Tensor(conjugates.conjugate_view(self.layout))

    @property
    def is_inverted(self) -> bool:
        """Whether it is a conjugate view, or the imaginary part of one."""
        return conjugates.is_inverted(self.layout)

    def shares_memory(self, other: Tensor) -> bool:
        if self.layout.size:
            return np.may_share_memory(self.layout, other.layout)
        return storage.owner_of(self.layout) is storage.owner_of(other.layout)  # it may be resized

    def owned(self, order: Shape | None = None, others: Sequence[Tensor] = ()) -> Tensor:
        """These elements in writable memory that `others` do not share, dense in axis `order`."""
        array = self.layout if order is None else self.layout.transpose(order)
        flags = array.flags
        is_whole = flags.c_contiguous and storage.fills_storage(array)
        if not (is_whole and flags.writeable) or any(map(self.shares_memory, others)):
            array = array.copy()
        elif is_row_major(array):
            return self
        else:
            array = with_plain_strides(array)
        return Tensor(array if order is None else array.transpose(np.argsort(order)))

    def store(self, value: Tensor) -> None:
        np.copyto(self.layout, value.numpy())
        if conjugates.LINKS:
            conjugates.repeat_write(self.layout)

    def assign(self, value: Tensor | Scalar) -> Tensor:
        """Write in place, converting and broadcasting. The schema must declare the write."""
        require(self.has_distinct_elements(), "cannot write to a tensor whose elements overlap")
        self.store(cast(value, self.dtype).expand(self.shape))
        return self

    def become(self, other: Tensor) -> Tensor:
        """Take another's shape and memory, under every name. Go on with the result, not `self`.

        The operator must say that it `reshapes`.
        """
        if storage.is_same_view(self.layout, other.layout):
            return self
        moved = other.layout.view()
        if moves := storage.MOVES.get():
            moves.move(self.layout, moved)
        return Tensor(moved)

    def storage(self, count: int) -> Tensor:
        """So many elements of its storage, from its own first on, as a vector. The storage grows
        if it must, so the operator must say that it `resizes`."""
        return Tensor(conjugates.elements_from(self.layout, count))

    def resized(self, shape: Sequence[int], order: Shape | None = None) -> Tensor:
        """As `resize_` and `out=` do it: a tensor that has the shape keeps its strides."""
        is_same = len(shape) == self.ndim and every(map(operator.eq, shape, self.shape))
        # Without elements there are no strides to keep, which saves compiled code a branch.
        if known(is_same) or (not known(self.size == 0) and is_same):
            return self
        return self.laid_out(shape, order)

    def laid_out(self, shape: Sequence[int], order: Shape | None) -> Tensor:
        """Becomes dense in its storage, with a shape and an order of axes."""
        require(every(n >= 0 for n in shape), "cannot resize a tensor to a negative size")
        return self.become(self.storage(math.prod(shape)).unflattened(shape, order))

    def unflattened(self, shape: Sequence[int], order: Shape | None) -> Tensor:
        """The tensor whose elements lie in this vector in an order of its axes."""
        if order is None or list(order) == sorted(order):
            return self.reshape(shape)
        return apply(p.Permute(order).inverse(), self.reshape([shape[axis] for axis in order]))

    def has_distinct_elements(self) -> Any:
        if 0 not in (strides := self.layout.strides):
            return True
        repeated = (n for n, step in zip(self.shape, strides, strict=True) if not step)
        return every(n < 2 for n in repeated) | (self.size == 0)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> Shape:
        return tuple(stride // self.layout.itemsize for stride in self.layout.strides)

    @property
    def exact_strides(self) -> Shape:
        """While lowering these may be stand-ins, where `strides` only has their order and gaps."""
        return self.strides

    def restride(self, steps: Shape) -> None:
        """Gives a new view other strides for its axes of size 1."""
        in_bytes = tuple(step * self.dtype.itemsize for step in steps)
        if in_bytes != self.layout.strides:
            self.layout = as_strided(self.layout, strides=in_bytes)

    @property
    def is_contiguous(self) -> bool:
        return self.layout.flags.c_contiguous

    @property
    def may_start_inside(self) -> bool:
        """Whether its storage may begin before its first element."""
        owner = storage.owner_of(array := conjugates.stored(self.layout))
        return not storage.is_allocated_here(owner) or owner.ctypes.data != array.ctypes.data

    def can_view(self, shape: Sequence[int]) -> bool:
        """Whether `reshape` gives a view and not a copy."""
        if self.is_contiguous:
            return True
        try:
            self.layout.reshape(shape, copy=False)
        except ValueError:
            return False
        return True

    def axis(self, dim: int) -> int:
        """A torch dimension counted from the front. A 0-d tensor accepts 0 and -1."""
        return wrap_axis(dim, self.ndim)

    def copy(self, order: Shape | None = None) -> Tensor:
        return self.owned(order, [self])

    def reshape(self, shape: Sequence[int]) -> Tensor:
        return apply(p.Reshape(tuple(shape)), self)

    def permute(self, axes: Sequence[int]) -> Tensor:
        return apply(p.Permute(tuple(axes)), self)

    def transpose(self, first: int = -2, second: int = -1) -> Tensor:
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(axes)

    def move_axis(self, source: int, target: int) -> Tensor:
        axes = list(range(self.ndim))
        axes.insert(self.axis(target), axes.pop(source))
        return self.permute(axes)

    def expand(self, shape: Sequence[int]) -> Tensor:
        is_same = len(shape) == self.ndim and all(map(known, map(operator.eq, shape, self.shape)))
        return self if is_same else apply(p.Broadcast(tuple(shape)), self)

    def unsqueeze(self, dim: int) -> Tensor:
        axis = wrap_axis(dim, self.ndim + 1)
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def narrow(self, axis: int, start: int, size: int, step: int = 1) -> Tensor:
        starts, sizes, steps = [0] * self.ndim, list(self.shape), [1] * self.ndim
        starts[axis], sizes[axis], steps[axis] = start, size, step
        view = apply(p.Slice(tuple(starts), tuple(sizes), tuple(steps)), self)
        if type(view) is Tensor and not size and start > 0:  # numpy forgets where that starts
            offset = start * self.layout.strides[axis]
            return Tensor(storage.empty_view(self.layout, offset, sizes, self.dtype))
        return view

    def select(self, axis: int, index: int) -> Tensor:
        shape = list(self.shape)
        del shape[axis]
        return self.narrow(axis, index, 1).reshape(shape)

    def flip(self, axis: int) -> Tensor:
        return self.narrow(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def reduce(self, kind: str, dims: Sequence[int] | None = None, keep: bool = False) -> Tensor:
        """The sum, prod, max or min over `dims`, by default all, in this tensor's dtype."""
        axes = sorted(range(self.ndim) if dims is None else map(self.axis, dims))
        result = apply(p.Reduce(kind, tuple(axes) if self.ndim else ()), self)
        if keep:
            return result.reshape([1 if axis in axes else n for axis, n in enumerate(self.shape)])
        return result

    def __bool__(self) -> bool:
        return bool(self.truth())

    def truth(self) -> Any:
        """`bool`, which may be a stand-in."""
        require(self.size == 1, f"Boolean value of a Tensor with {self.size} values is ambiguous")
        return cast(self, dtypes.BOOL).item()

    def __neg__(self) -> Tensor:
        return elementwise("neg", self)

    def __abs__(self) -> Tensor:
        return elementwise("abs", self)

    def __invert__(self) -> Tensor:
        return elementwise("not", self)

    def __add__(self, other: Operand) -> Tensor:
        return elementwise("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return elementwise("sub", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return elementwise("sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return elementwise("mul", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return floating("div", self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return floating("div", other, self)

    def __and__(self, other: Operand) -> Tensor:
        return elementwise("and", self, other)

    def __or__(self, other: Operand) -> Tensor:
        return elementwise("or", self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return elementwise("xor", self, other)

    def __lt__(self, other: Operand) -> Tensor:
        return elementwise("lt", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return elementwise("le", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return elementwise("lt", other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return elementwise("le", other, self)

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return elementwise("eq", self, other)

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return elementwise("ne", self, other)

    def __matmul__(self, other: Tensor) -> Tensor:
        return apply(p.Matmul(), self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Operand = Tensor | Scalar


class Recorder(Protocol):
    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor: ...

    def repeat(self, count: int, turn: Callable[[int], None]) -> None: ...


RECORDER: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def is_row_major(array: Array) -> bool:
    """Whether it is contiguous, and no axis of size 1 has a stride that hints at another order."""
    if array.ndim < 3:
        return array.flags.c_contiguous
    return array.strides == _row_major_strides(array.shape, array.itemsize) or not array.size


def with_plain_strides(array: Array) -> Array:
    """A contiguous array, without any such hint."""
    return array if is_row_major(array) else array.reshape(-1).reshape(array.shape)


@lru_cache(maxsize=4096)
def _row_major_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def wrap_axis(dim: int, rank: int) -> int:
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise ProgramError(
            f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], "
            f"but got {dim})"
        )
    return dim % rank


def apply(primitive: Primitive, *operands: Tensor) -> Tensor:
    if (recorder := RECORDER.get()) is not None:
        return recorder.apply(primitive, operands)
    return evaluate(primitive, operands)


def repeat(count: int, turn: Callable[[int], None]) -> None:
    """Calls `turn` with each number below the count. Lowering keeps that a loop, so one turn must
    reach the next only by writing to tensors that exist before the loop."""
    if (recorder := RECORDER.get()) is not None:
        return recorder.repeat(count, turn)
    for index in range(count):
        turn(index)
    return None


def evaluate(primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
    evaluator = _checked_evaluator(primitive, *[(x.shape, x.dtype) for x in operands])
    return Tensor(np.asarray(evaluator(*[x.layout for x in operands])))


@lru_cache(maxsize=4096)
def _checked_evaluator(primitive: Primitive, *types: tuple[Shape, DType]) -> Callable[..., Array]:
    specs = [p.Spec(*type_) for type_ in types]
    primitive.infer(*specs)
    return primitive.evaluator(*specs)


def result_type(*operands: Operand) -> DType:
    """The dtype that torch computes in, given these tensors and numbers."""
    return _promoted(*map(_ranked, operands))


def floating_type(*operands: Operand) -> DType:
    """Like `result_type`, for functions that turn integers into floats."""
    dtype = result_type(*operands)
    return dtypes.FLOAT32 if dtypes.is_integral(dtype) else dtype


@lru_cache(maxsize=1024)
def _promoted(*ranked: tuple[int, DType]) -> DType:
    return dtypes.promote(ranked)


def _ranked(operand: Operand) -> tuple[int, DType]:
    if not isinstance(operand, Tensor):
        symbolic = dtypes.BOOL if isinstance(operand, Flag) else dtypes.INT64
        return 2, dtypes.OF_SCALAR.get(type(operand), symbolic)
    if operand.weak is not None:
        return 2, operand.weak
    return (0 if operand.shape else 1), operand.dtype


def cast(x: Operand, dtype: DType) -> Tensor:
    if isinstance(x, Scalar):
        x = Tensor(np.array(x))
    elif not isinstance(x, Tensor):  # a stand-in for an int or a bool
        x = apply(p.Iota(x + 0, 1)).reshape(())
    return x if x.dtype == dtype and x.weak is None else apply(p.Cast(dtype), x)


def full(shape: Sequence[int], value: Operand, dtype: DType) -> Tensor:
    return cast(value, dtype).expand(shape)


def iota(size: int, axis: int = 0, rank: int = 1) -> Tensor:
    """The int64 numbers below `size`, along one axis of a tensor of the given rank."""
    shape = [1] * rank
    shape[axis] = size
    return apply(p.Iota(0, size)).reshape(shape)


def elementwise(function: str, *operands: Operand, dtype: DType | None = None) -> Tensor:
    """One of `primitives.pointwise.FUNCTIONS`, in `dtype` or else the promoted type."""
    dtype = result_type(*operands) if dtype is None else dtype
    return apply(p.Elementwise(function), *(cast(operand, dtype) for operand in operands))


def floating(function: str, *operands: Operand) -> Tensor:
    return elementwise(function, *operands, dtype=floating_type(*operands))


def where(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    dtype = result_type(chosen, other)
    return apply(p.Select(), condition, cast(chosen, dtype), cast(other, dtype))


def concat(parts: Sequence[Tensor], dim: int) -> Tensor:
    return apply(p.Concat(parts[0].axis(dim)), *parts)


def pad(x: Tensor, low: Sequence[int], high: Sequence[int], fill: Operand = 0) -> Tensor:
    """Pad the trailing axes, for which `low` and `high` each have a value."""
    leading = (0,) * (x.ndim - len(low))
    return apply(p.Pad((*leading, *low), (*leading, *high)), x, cast(fill, x.dtype))


def take(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`x` with one axis replaced by the axes of `index`, as `np.take` gives it."""
    axis = x.axis(dim)
    taken = apply(p.Gather(), x.move_axis(axis, 0), cast(index, dtypes.INT64))
    axes = list(range(taken.ndim))
    before = slice(index.ndim, index.ndim + axis)
    return taken.permute(axes[before] + axes[: index.ndim] + axes[before.stop :])


def along_axis(index: Tensor, dim: int) -> list[Tensor]:
    """An index for every axis: `index` along `dim`, and each element's own position elsewhere."""
    indices = [iota(size, axis, index.ndim) for axis, size in enumerate(index.shape)]
    indices[dim] = cast(index, dtypes.INT64)
    return indices


def tally(places: Tensor, length: int, weights: Tensor | None = None) -> Tensor:
    """For each position below `length`, how often it is named, or the sum of those weights."""
    weights = full(places.shape, 1, dtypes.INT64) if weights is None else weights
    return apply(p.Scatter("sum"), full([length], 0, weights.dtype), weights, places)
