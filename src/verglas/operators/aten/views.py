"""Views: tensors that share their argument's elements. Most have a `*_copy` twin."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from operator import eq
from typing import Any, TypeVar

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.complex_numbers import conj_view, view_as_complex, view_as_real
from verglas.operators.aten.conversion import alias
from verglas.operators.aten.metadata import item, storage_offset, to_int_list
from verglas.operators.aten.options import axis_order
from verglas.operators.layout import Strided, reshaped_axes, with_strides
from verglas.operators.symbolic import choose, every, greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, is_row_major

F = TypeVar("F", bound=Callable[..., Any])


def copying(schema: str) -> str:
    """The schema of a view's `*_copy` twin."""
    return schema.replace("(a)", "").replace("(", "_copy(", 1)


def view_and_copy(*schemas: str, **options: Any) -> Callable[[F], F]:
    return operator(*schemas, *map(copying, schemas), **options)


def distinct_axes(x: Tensor, dims: Sequence[int]) -> list[int]:
    axes = [x.axis(dim) for dim in dims]
    require(len(set(axes)) == len(axes), "a dim appears multiple times in the list of dims")
    return axes


def ranked_axis(x: Tensor, dim: int) -> int:
    """Like `Tensor.axis`, for operators that refuse a 0-d tensor."""
    require(x.shape, "expected a tensor with at least one dimension")
    return x.axis(dim)


def _completed(shape: Sequence[int], size: int) -> list[int]:
    """The shape with its -1 replaced by whatever gives `size` elements."""
    if all(known(n != -1) for n in shape):
        return list(shape)
    problem = f"shape '{list(shape)}' is invalid for input of size {size}"
    missing = [n == -1 for n in shape]
    if any(map(known, missing)):  # then no other may be
        missing = [*map(known, missing)]
    given = [choose(is_missing, 1, n) for is_missing, n in zip(missing, shape, strict=True)]
    count, rest = sum(missing), math.prod(given)
    require((count == 0) | ((count == 1) & every(n > 0 for n in given)), problem)
    require((count == 0) | (size % (rest := greatest(rest, 1)) == 0), problem)
    pairs = zip(missing, shape, strict=True)
    return [choose(is_missing, size // rest, n) for is_missing, n in pairs]


@operator(
    "reshape(Tensor(a) self, int[] shape) -> Tensor(a)",
    "_unsafe_view(Tensor(a) self, int[] size) -> Tensor(a)",
    "_reshape_copy(Tensor self, int[] size) -> Tensor",
    "view_copy(Tensor self, int[] size) -> Tensor",
)
def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return _reshaped(x, _completed(shape, x.size))


def _reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    result = x.reshape(shape)
    if 1 not in result.layout.shape or is_row_major(x.layout):
        return result
    strides = x.exact_strides
    if any(type(size) is not int for size in (*x.shape, *strides, *result.shape)):
        return result  # lowering has given it these strides
    axes = reshaped_axes(x.shape, strides, result.shape, eq)
    return result if axes is None else with_strides(result, tuple(step for step, _ in axes))  # type: ignore[misc]


@operator("view(Tensor(a) self, int[] size) -> Tensor(a)")
def view(x: Tensor, shape: Sequence[int]) -> Tensor:
    result = reshape(x, shape)
    require(
        x.can_view(result.shape),
        "view size is not compatible with the tensor's size and stride. Use .reshape(...) instead",
    )
    return result


@operator("reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)")
def reshape_as(x: Tensor, other: Tensor) -> Tensor:
    return _reshaped(x, other.shape)


@operator("_reshape_from_tensor(Tensor(a) self, Tensor shape) -> Tensor(a)")
def reshape_from_tensor(x: Tensor, shape: Tensor) -> Tensor:
    return reshape(x, to_int_list(shape))


@operator("view_as(Tensor(a) self, Tensor other) -> Tensor(a)")
def view_as(x: Tensor, other: Tensor) -> Tensor:
    return view(x, other.shape)


@operator("flatten(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)")
def flatten(x: Tensor, start: int = 0, end: int = -1) -> Tensor:
    start, stop = x.axis(start), x.axis(end) + 1
    require(start < stop, "flatten() has invalid args: start_dim cannot come after end_dim")
    if x.ndim and stop == start + 1:
        return x
    return _reshaped(x, (*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


@operator("ravel(Tensor(a) self) -> Tensor(a)")
def ravel(x: Tensor) -> Tensor:
    return (x if x.is_contiguous else x.copy()).reshape([x.size])


@operator("unflatten(Tensor(a) self, int dim, int[] sizes) -> Tensor(a)")
def unflatten(x: Tensor, dim: int, sizes: list[int]) -> Tensor:
    axis = ranked_axis(x, dim)
    sizes = _completed(sizes, x.shape[axis])
    require(sizes and math.prod(sizes) == x.shape[axis], "unflatten: the sizes do not multiply up")
    return _reshaped(x, (*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))


@view_and_copy(
    "squeeze(Tensor(a) self) -> Tensor(a)",
    "squeeze(Tensor(a) self, int dim) -> Tensor(a)",
    "squeeze(Tensor(a) self, int[] dim) -> Tensor(a)",
)
def squeeze(x: Tensor, dims: int | list[int] | None = None) -> Tensor:
    axes = range(x.ndim) if dims is None else distinct_axes(x, listed(dims))
    kept = [axis for axis, n in enumerate(x.shape) if axis not in axes or n != 1]
    return _keeping_strides(x.reshape([x.shape[axis] for axis in kept]), x, kept)


def _keeping_strides(view: Tensor, x: Tensor, axes: Iterable[int]) -> Tensor:
    if view.ndim < 3 or is_row_major(x.layout):
        return view
    strides = x.exact_strides
    return with_strides(view, tuple(strides[axis] for axis in axes))


def listed(value: int | list[int]) -> list[int]:
    return value if isinstance(value, list) else [value]


@view_and_copy("unsqueeze(Tensor(a) self, int dim) -> Tensor(a)")
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    view = x.unsqueeze(dim)
    if is_row_major(x.layout):
        return view
    strided = Strided(x.shape, x.exact_strides).unsqueeze(view.axis(dim))
    return with_strides(view, strided.strides)


def at_least(rank: int, x: Tensor) -> Tensor:
    if x.ndim >= rank:
        return x
    return x.reshape((*(1, 1, *x.shape)[-2:], 1)[:rank])


for _rank in (1, 2, 3):
    operator(f"atleast_{_rank}d(Tensor(a) self) -> Tensor(a)")(
        lambda x, rank=_rank: at_least(rank, x)
    )
    operator(f"atleast_{_rank}d(Tensor(a)[] tensors) -> Tensor(a)[]")(
        lambda tensors, rank=_rank: [at_least(rank, x) for x in tensors]
    )


@view_and_copy("permute(Tensor(a) self, int[] dims) -> Tensor(a)")
def permute(x: Tensor, dims: list[int]) -> Tensor:
    return x.permute([x.axis(dim) for dim in dims])


@view_and_copy("transpose(Tensor(a) self, int dim0, int dim1) -> Tensor(a)")
@operator(
    "swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
    "swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)",
)
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    first, second = x.axis(first), x.axis(second)
    return x.transpose(first, second) if x.ndim else alias(x)


@operator("numpy_T(Tensor(a) self) -> Tensor(a)")
def reverse_axes(x: Tensor) -> Tensor:
    return x.permute(range(x.ndim)[::-1])


@view_and_copy("t(Tensor(a) self) -> Tensor(a)")
def t(x: Tensor) -> Tensor:
    require(x.ndim <= 2, f"t() expects a tensor with <= 2 dimensions, but self is {x.ndim}D")
    return reverse_axes(x)


@operator("mT(Tensor(a) self) -> Tensor(a)")
def transpose_matrices(x: Tensor) -> Tensor:
    require(x.ndim != 1, "expected a matrix or a batch of matrices, but got a 1-D tensor")
    return x.transpose() if x.ndim else x


@operator("mH(Tensor(a) self) -> Tensor(a)", "adjoint(Tensor(a) self) -> Tensor(a)", lays_out=True)
def adjoint(x: Tensor) -> Tensor:
    return conj_view(transpose_matrices(x))


@operator("matrix_H(Tensor(a) self) -> Tensor(a)", lays_out=True)
def matrix_adjoint(x: Tensor) -> Tensor:
    require(x.ndim <= 2, "tensor.H is only supported on matrices")
    return adjoint(x)


@operator(
    *(
        f"{name}(Tensor(a) self, {axes} source, {axes} destination) -> Tensor(a)"
        for name in ("movedim", "moveaxis")
        for axes in ("int", "int[]")
    )
)
def movedim(x: Tensor, source: int | list[int], destination: int | list[int]) -> Tensor:
    sources, targets = distinct_axes(x, listed(source)), distinct_axes(x, listed(destination))
    require(len(sources) == len(targets), "movedim: source and destination differ in length")
    moved = dict(zip(targets, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return x.permute([moved[axis] if axis in moved else next(others) for axis in range(x.ndim)])


@view_and_copy("expand(Tensor(a) self, int[] size, *, bool implicit=False) -> Tensor(a)")
@operator("broadcast_to(Tensor(a) self, int[] size) -> Tensor(a)")
def expand(x: Tensor, shape: list[int], _: bool = False) -> Tensor:
    new = len(shape) - x.ndim
    require(new >= 0, "expand: fewer sizes than the tensor has dimensions")
    kept = [choose(n == -1, old, n) for n, old in zip(shape[new:], x.shape, strict=True)]
    return _expanded(x, [*shape[:new], *kept])


@operator("expand_as(Tensor(a) self, Tensor other) -> Tensor(a)")
def expand_as(x: Tensor, other: Tensor) -> Tensor:
    return _expanded(x, other.shape)


def _expanded(x: Tensor, shape: Sequence[int]) -> Tensor:
    view = x.expand(shape)
    return alias(x) if view is x else view


@operator("broadcast_tensors(Tensor(a)[] tensors) -> Tensor(a)[]")
def broadcast_tensors(tensors: Sequence[Tensor]) -> list[Tensor]:
    shape = p.broadcast_shapes(*(x.shape for x in tensors))
    return [x.expand(shape) for x in tensors]


@operator(
    "meshgrid(Tensor(a)[] tensors) -> Tensor(a)[]",
    "meshgrid(Tensor(a)[] tensors, *, str indexing) -> Tensor(a)[]",
)
def meshgrid(tensors: list[Tensor], indexing: str = "ij") -> list[Tensor]:
    require(indexing in ("ij", "xy"), f'indexing must be one of "xy" or "ij", not {indexing}')
    require(len({x.dtype for x in tensors}) == 1, "meshgrid expects tensors of one dtype")
    require(all(x.ndim <= 1 for x in tensors), "meshgrid expects 0-D or 1-D tensors")
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    return broadcast_tensors(
        [
            x.reshape([x.size if i == axis else 1 for i in range(len(axes))])
            for x, axis in zip(tensors, axes, strict=True)
        ]
    )


def position(index: int, size: int) -> int:
    """An index counted from the front."""
    problem = f"index {index} is out of range for a dimension of size {size}"
    require((index >= -size) & (index < size), problem)
    return choose(index < 0, index + size, index)  # type: ignore[no-any-return]


@view_and_copy("select(Tensor(a) self, int dim, int index) -> Tensor(a)")
def select(x: Tensor, dim: int, index: int) -> Tensor:
    axis = ranked_axis(x, dim)
    view = x.select(axis, position(index, x.shape[axis]))
    return _keeping_strides(view, x, (other for other in range(x.ndim) if other != axis))


def slice_range(size: int, start: int | None, end: int | None, step: int) -> tuple[int, int]:
    """The first position and the number of elements of a slice."""
    require(step > 0, "slice step must be positive")

    def clamped(bound: int) -> Any:
        if known(bound >= 0):
            return least(size, bound)
        return choose(bound < 0, greatest(bound + size, 0), least(size, bound))

    start = 0 if start is None else clamped(start)
    end = size if end is None else clamped(end)
    return start, (greatest(end - start, 0) + step - 1) // step


@view_and_copy(
    "slice(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor(a)"
)
def sliced(x: Tensor, dim: int, start: int | None, end: int | None, step: int = 1) -> Tensor:
    axis = ranked_axis(x, dim)
    return x.narrow(axis, *slice_range(x.shape[axis], start, end, step), step)


@view_and_copy("narrow(Tensor(a) self, int dim, int start, int length) -> Tensor(a)")
def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    axis = ranked_axis(x, dim)
    size = x.shape[axis]
    start = choose(start < 0, start + size, start)
    fits = (start >= 0) & (length >= 0) & (length <= size - start)
    require(fits, "narrow: the range exceeds the dimension")
    return x.narrow(axis, start, length)


@operator("narrow(Tensor(a) self, int dim, Tensor start, int length) -> Tensor(a)")
def narrow_at(x: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    require(not start.shape and dtypes.category(start.dtype) == 1, "start must be a 0-d integer")
    return narrow(x, dim, item(start), length)


def _reindex(x: Tensor, axes: Sequence[tuple[int, dict[int, int]]]) -> Tensor:
    """A view whose axes each have a size, and advance some axes of `x` by some steps."""
    steps = tuple(tuple(moves.get(axis, 0) for axis in range(x.ndim)) for _, moves in axes)
    return apply(p.Reindex(tuple(size for size, _ in axes), steps), x)


@view_and_copy("diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)")
@operator("linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)")
def diagonal(x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    rows, columns = distinct_axes(x, [dim1, dim2])
    x = sliced(x, columns, offset, None) if offset >= 0 else sliced(x, rows, -offset, None)
    others = [(n, {axis: 1}) for axis, n in enumerate(x.shape) if axis not in (rows, columns)]
    return _reindex(x, [*others, (least(x.shape[rows], x.shape[columns]), {rows: 1, columns: 1})])


@view_and_copy("unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)")
def unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    axis = x.axis(dim)
    if not x.shape:
        return unfold(x.unsqueeze(0), 0, size, step).select(0, 0)
    require(
        (size >= 0) & (size <= x.shape[axis]) & (step > 0), "unfold: invalid window size or step"
    )
    axes = [(n, {i: 1}) for i, n in enumerate(x.shape)]
    axes[axis] = (x.shape[axis] - size) // step + 1, {axis: step}
    return _reindex(x, [*axes, (size, {axis: 1})])


@view_and_copy(
    "as_strided(Tensor(a) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a)",
    sees_strides=True,
)
def as_strided(x: Tensor, shape: list[int], strides: list[int], offset: int | None) -> Tensor:
    """Only the elements of `x` are known to be in its storage, so the view must stay in them."""
    require(len(shape) == len(strides), "mismatch in length of strides and shape")
    numbers = (*shape, *strides, 0 if offset is None else offset)
    require(every(n >= 0 for n in numbers), "negative size, stride or offset")
    start = 0 if offset is None else offset - storage_offset(x)
    dense = x.permute(axis_order(x, None) or range(x.ndim))
    last = start + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    reach = choose(every(n > 0 for n in shape), last + 1, 0)
    message = "as_strided is supported only within the elements of a dense tensor"
    if not dense.is_contiguous or known(reach > x.size):
        raise UnsupportedError(message)
    require(reach <= x.size, message)  # at sizes that vary, compiled code checks it on each call
    axes = [(n, {0: step}) for n, step in zip(shape, strides, strict=True)]
    return _reindex(sliced(flatten(dense), 0, start, None), axes)


@view_and_copy("view(Tensor(a) self, ScalarType dtype) -> Tensor(a)", native=False)
def view_dtype(x: Tensor, code: int) -> Tensor:
    return Tensor(x.numpy().view(dtypes.from_code(code)))


operator("view_as_real_copy(Tensor self) -> Tensor")(view_as_real)


@operator("view_as_complex_copy(Tensor self) -> Tensor")
def view_as_complex_copy(x: Tensor) -> Tensor:
    return view_as_complex(x.copy())
