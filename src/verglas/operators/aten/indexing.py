"""Reading and writing elements that index tensors and masks choose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from verglas.errors import ProgramError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import as_size, checked, maximum, neutral_zero
from verglas.operators.aten.options import element
from verglas.operators.aten.views import at_least, broadcast_tensors, flatten
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import Strided, column_major, like_input, sorted_axes
from verglas.operators.symbolic import every, greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import (
    Operand,
    Tensor,
    along_axis,
    apply,
    cast,
    concat,
    elementwise,
    full,
    iota,
    is_row_major,
    pad,
    take,
    where,
)

Indices = Sequence[Tensor | None]
_MASKS = (dtypes.BOOL, dtypes.UINT8)


def as_index(index: Tensor) -> Tensor:
    if index.dtype not in (dtypes.INT64, dtypes.INT32) and index.size != 0:
        raise ProgramError(f"expected an index of int64 or int32, but got {index.dtype}")
    return cast(index, dtypes.INT64)


def from_front(index: Tensor, size: int) -> Tensor:
    """An index whose negative values count from the end."""
    index = as_index(index)
    return where(index < 0, index + size, index)


def true_positions(mask: Tensor) -> Tensor:
    """Where a tensor is not zero, as positions among its elements in row-major order."""
    hits = cast(flatten(mask), dtypes.BOOL)
    ranks = apply(p.Scan("sum", 0), ones := cast(hits, dtypes.INT64))
    count = as_size(ones.reduce("sum"))
    # The others all go to a spare element at the front.
    spread = full([count + 1], 0, dtypes.INT64)
    return apply(p.Scatter("set"), spread, iota(hits.size), ranks * ones).narrow(0, 1, count)


@operator("nonzero_numpy(Tensor self) -> Tensor[]", "where(Tensor condition) -> Tensor[]")
def nonzero_axes(x: Tensor) -> list[Tensor]:
    rest, inner = true_positions(x), list[Tensor]()
    for size in reversed(x.shape[1:]):
        outer = elementwise("quot", rest, greatest(size, 1))
        rest, inner = outer, [rest - outer * size, *inner]
    return [rest, *inner]


@operator("nonzero(Tensor self) -> Tensor", "argwhere(Tensor self) -> Tensor", order=column_major)
def nonzero(x: Tensor) -> Tensor:
    rows = concat([positions.unsqueeze(0) for positions in nonzero_axes(x)], 0)
    return rows.narrow(0, 0, x.ndim).transpose()


@operator("nonzero_static(Tensor self, *, int size, int fill_value=-1) -> Tensor")
def nonzero_static(x: Tensor, size: int, fill: int) -> Tensor:
    found = nonzero(x)
    count = least(found.shape[0], size)
    return pad(found.narrow(0, 0, count), [0, 0], [size - count, 0], fill)


def _require_mask_fits(x: Tensor, mask: Tensor, axis: int) -> None:
    if mask.shape != x.shape[axis : axis + mask.ndim]:
        raise ProgramError(
            f"The shape of the mask {list(mask.shape)} does not match the shape of the indexed "
            f"tensor {list(x.shape)} at index {axis}"
        )


@dataclass(frozen=True)
class _Selection:
    """Advanced indexing, put in the terms of `Gather` and `Scatter`."""

    order: p.Permute
    """Brings the indexed axes to the front."""
    indices: list[Tensor]
    placement: p.Permute
    """Moves the axes of the indices from the front to where torch has them."""
    shape: p.Shape


def _select(x: Tensor, indices: Indices) -> _Selection:
    by_axis: dict[int, Tensor] = {}
    axis = 0
    for index in indices:
        require(axis < x.ndim, f"too many indices for tensor of dimension {x.ndim}")
        if index is None:
            axis += 1
        elif index.dtype in _MASKS:
            _require_mask_fits(x, index, axis)
            require(index.shape, "a mask must have at least one dimension")
            by_axis.update(enumerate(nonzero_axes(index), axis))
            axis += index.ndim
        else:
            by_axis[axis] = from_front(index, x.shape[axis])
            axis += 1
    require(by_axis, "at least one index must be provided")
    others = [axis for axis in range(x.ndim) if axis not in by_axis]
    block = p.broadcast_shapes(*(index.shape for index in by_axis.values()))
    adjacent = max(by_axis) - min(by_axis) < len(by_axis)
    rank, before = len(block), min(by_axis) if adjacent else 0
    shape = (*block, *(x.shape[axis] for axis in others))
    placement = (*range(rank, rank + before), *range(rank), *range(rank + before, len(shape)))
    return _Selection(
        p.Permute((*by_axis, *others)),
        list(by_axis.values()),
        p.Permute(placement),
        tuple(shape[axis] for axis in placement),
    )


def _result_order(result: Tensor, x: Tensor, chosen: _Selection) -> p.Shape | None:
    """As for a function of the indices, and of `x` with no stride along the indexed axes."""
    if is_row_major(x.layout):
        return None
    others = chosen.order.axes[len(chosen.indices) :]
    places = chosen.placement.inverse().axes[len(chosen.shape) - len(others) :]
    shape, strides = result.layout.shape, Strided.of(x).strides
    kept = {place: strides[axis] for place, axis in zip(places, others, strict=True)}
    source = Strided(shape, tuple(kept.get(axis, 0) for axis in range(len(shape))))
    block = tuple(1 if axis in kept else size for axis, size in enumerate(shape))
    return sorted_axes(shape, [source, Strided.dense(block, None)])


@operator(
    "index(Tensor self, Tensor?[] indices) -> Tensor",
    "_unsafe_index(Tensor self, Tensor?[] indices) -> Tensor",
    lays_out=True,
)
def index(x: Tensor, indices: Indices) -> Tensor:
    chosen = _select(x, indices)
    gathered = apply(p.Gather(), apply(chosen.order, x), *chosen.indices)
    result = apply(chosen.placement, gathered)
    return result.owned(_result_order(result, x, chosen), [x])


def _sole_mask(x: Tensor, indices: Indices, values: Tensor) -> Tensor | None:
    """The mask, ready to broadcast, if it is the only index and gives every hit the same values."""
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) != 1 or given[0][1].dtype not in _MASKS:
        return None
    axis, mask = given[0]
    _require_mask_fits(x, mask, axis)
    trailing = x.ndim - axis - mask.ndim
    if values.ndim > trailing:
        return None
    return cast(mask, dtypes.BOOL).reshape(mask.shape + (1,) * trailing)


_PUT = "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False"


@operator(
    f"index_put{_PUT}) -> Tensor",
    f"_unsafe_index_put{_PUT}) -> Tensor",
    f"_index_put_impl{_PUT}, bool unsafe=False) -> Tensor",
    order=like_input,
)
def index_put(x: Tensor, indices: Indices, values: Tensor, add: bool, _: bool = False) -> Tensor:
    while values.ndim and known(values.shape[0] == 1):
        values = values.reshape(values.shape[1:])
    mask = _sole_mask(x, indices, values)
    if mask is not None and not values.shape and not add:
        values = cast(values, x.dtype)
    if values.dtype != x.dtype:
        raise ProgramError(f"index_put cannot write {values.dtype} values to a {x.dtype} tensor")
    if mask is not None and add:
        return x + where(mask, values, neutral_zero(x.dtype))
    if mask is not None:
        return where(mask, values, x).expand(x.shape)
    chosen = _select(x, indices)
    if values.ndim > len(chosen.shape):  # by axes of size 1
        values = values.reshape(values.shape[values.ndim - len(chosen.shape) :])
    updates = apply(chosen.placement.inverse(), values.expand(chosen.shape))
    scatter = p.Scatter("sum" if add else "set")
    written = apply(scatter, apply(chosen.order, x), updates, *chosen.indices)
    return apply(chosen.order.inverse(), written)


def _clamped(x: Tensor, indices: Indices) -> Indices:
    return [
        None if i is None else where(i < -n, -n, where(i >= n, n - 1, i))
        for i, n in zip(indices, x.shape, strict=False)
    ]


@operator(
    "_unsafe_masked_index(Tensor self, Tensor mask, Tensor?[] indices, Scalar fill) -> Tensor"
)
def masked_index(x: Tensor, mask: Tensor, indices: Indices, fill: Scalar) -> Tensor:
    if x.size == 0:
        return element(fill, x.dtype).expand(_select(x, indices).shape)
    return masked_fill(index(x, _clamped(x, indices)), ~mask, fill)


@operator(
    "_unsafe_masked_index_put_accumulate(Tensor self, Tensor mask, Tensor?[] indices, "
    "Tensor values) -> Tensor",
    order=like_input,
)
def masked_index_add(x: Tensor, mask: Tensor, indices: Indices, values: Tensor) -> Tensor:
    if x.size == 0:
        return x
    return index_put(x, _clamped(x, indices), masked_fill(values, ~mask, 0), True)


def element_indices(x: Tensor, dim: int, index: Tensor) -> list[Tensor]:
    """The indices with which `gather` reads, and `scatter` writes, a tensor of rank 1 or more."""
    axis = x.axis(dim)
    require(index.ndim == x.ndim, "the index must have as many dimensions as the tensor")
    inside = every(i == axis or n <= x.shape[i] for i, n in enumerate(index.shape))
    require(inside, "the index is larger than the tensor, apart from the indexed dimension")
    return along_axis(as_index(index), axis)


@operator("gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor")
def gather(x: Tensor, dim: int, index: Tensor, _: bool = False) -> Tensor:
    x, dim = at_least(1, x), x.axis(dim)
    if known(index.size == 0):
        return cast(index, x.dtype)
    return apply(p.Gather(), x, *element_indices(x, dim, at_least(1, index))).reshape(index.shape)


@operator("take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor")
def take_along_dim(x: Tensor, index: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        return gather(flatten(x), 0, flatten(index))
    require(x.ndim == index.ndim, "input and indices should have the same number of dimensions")
    axis = x.axis(dim)
    indices = [iota(size, i, x.ndim) for i, size in enumerate(x.shape)]
    indices[axis] = from_front(index, x.shape[axis])
    return apply(p.Gather(), x, *indices)


def index_vector(index: Tensor) -> Tensor:
    require(index.ndim <= 1, "the index is supposed to be a vector")
    return as_index(flatten(index))


@operator("index_select(Tensor self, int dim, Tensor index) -> Tensor")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    taken = take(at_least(1, x), dim, index_vector(index))
    return taken if x.shape else taken.reshape(())


@operator("take(Tensor self, Tensor index) -> Tensor")
def take_flat(x: Tensor, index: Tensor) -> Tensor:
    return take(flatten(x), 0, from_front(index, x.size))


@operator(
    "put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
    order=like_input,
)
def put(x: Tensor, index: Tensor, source: Tensor, add: bool) -> Tensor:
    require(index.size == source.size, "source and index differ in their number of elements")
    return index_put(flatten(x), [as_index(flatten(index))], flatten(source), add).reshape(x.shape)


@operator(
    "masked_fill(Tensor self, Tensor mask, Scalar value) -> Tensor",
    "masked_fill(Tensor self, Tensor mask, Tensor value) -> Tensor",
)
def masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return where(mask, element(value, x.dtype), x)


@operator("masked_select(Tensor self, Tensor mask) -> Tensor")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    require(mask.dtype == dtypes.BOOL, "masked_select: expected BoolTensor for mask")
    x, mask = broadcast_tensors([x, mask])
    return take(flatten(x), 0, true_positions(mask))


@operator("masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require(source.dtype == x.dtype, "masked_scatter: expected self and source of one dtype")
    x, mask = broadcast_tensors([x, mask])
    hits = apply(p.Scan("sum", 0), cast(flatten(mask), dtypes.INT64)).reshape(x.shape)
    hits = checked(hits, hits <= source.size, "masked_scatter: the source has too few elements")
    return where(mask, take(pad(flatten(source), [1], [0]), 0, hits), x)


@operator("one_hot(Tensor self, int num_classes=-1) -> Tensor")
def one_hot(x: Tensor, classes: int) -> Tensor:
    require(x.dtype == dtypes.INT64, "one_hot is only applicable to index tensor of type Long")
    if classes == -1:
        require(x.size != 0, "Can not infer total number of classes from empty tensor")
        classes = as_size(maximum(x.reduce("max"), 0) + 1)
    inside = (x >= 0) & (x < classes)
    x = apply(p.Check("Class values must be non-negative and smaller than num_classes"), x, inside)
    return cast(x.unsqueeze(-1) == iota(classes), dtypes.INT64)
