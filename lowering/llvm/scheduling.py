"""Turns primitives into expressions, or into steps of a schedule."""

from __future__ import annotations

from functools import reduce

from verglas.errors import UnsupportedError
from verglas.lowering.llvm import products, windows
from verglas.lowering.llvm.fields import (
    Access,
    Field,
    Literal,
    Sizes,
    apply,
    dense_strides,
    dot,
    product,
    size_field,
)
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, FLOAT64, HALVES, INT32, INT64
from verglas.transforms.interning import folded

_OUT_OF_BOUNDS = "an index is out of bounds"


def lower(schedule: Schedule, primitive: p.Primitive, operands: list[Field], shape: Sizes) -> Field:
    """The result of an op that writes nothing in place."""
    if isinstance(primitive, p.Iota):
        return Field(shape, Access(None, primitive.start, dense_strides(shape)))
    x, *others = operands
    match primitive:
        case p.Elementwise(function):
            if function in ("quot", "rem"):
                _require_nonzero(schedule, others[0])
            return apply(function, *(operand.broadcast(shape) for operand in operands))
        case p.Select():
            return apply("select", *(operand.broadcast(shape) for operand in operands))
        case p.Cast(dtype):
            return x.cast(dtype)
        case p.Check(message):
            schedule.require(others[0], message)
            return x
        case p.Gather():
            return indexed(schedule, schedule.in_memory(x), others, shape)
        case _ if 0 in shape:
            return Field.full(shape, 0, INT64 if isinstance(primitive, p.Argsort) else x.dtype)
        case p.Reshape():
            return schedule.reshape(x, shape)
        case p.Permute(axes):
            return x.permute(axes)
        case p.Broadcast():
            return x.broadcast(shape)
        case p.Slice(starts, _, steps):
            return x.slice(starts, shape, steps)
        case p.Reindex(_, rows):
            return x.restride(shape, lambda old: [dot(row, old) for row in rows])
        case p.Pad(low, high):
            return schedule.pad(x, low, high, others[0])
        case p.Concat(axis):
            return schedule.concat(operands, axis)
        case p.Reduce(kind, axes):
            return schedule.reduce(kind, x, axes)
        case p.Scan(kind, axis):
            return _scan(schedule, kind, x, axis)
        case p.Argsort(axis):
            return _argsort(schedule, x, axis)
        case p.WindowReduce():
            return windows.window_reduce(schedule, primitive, x, shape)
        case p.Matmul() | p.Convolution() if 0 in x.shape[1:] and 0 in others[0].shape:
            return Field.full(shape, 0, products.dot_for(schedule, x, others[0]).sums)
        case p.Matmul() | p.Convolution() if x.dtype in HALVES:
            widened = [_widened(schedule, operand) for operand in operands]
            return lower(schedule, primitive, widened, shape).cast(x.dtype)
        case p.Matmul():
            return products.matmul(schedule, x, others[0], shape)
        case p.Convolution():
            return windows.convolution(schedule, primitive, x, others[0], shape)
    raise UnsupportedError(f"native code has no lowering of lin.{primitive.name}")


def _widened(schedule: Schedule, x: Field) -> Field:
    if (array := x.as_array()) is None:
        return x.cast(FLOAT32)
    schedule.held.append(folded(p.Cast(FLOAT32), [array], array.astype(FLOAT32)))
    return Field.constant(schedule.held[-1].array)


def _require_nonzero(schedule: Schedule, x: Field) -> None:
    if not (isinstance(x.expr, Literal) and x.expr.value):
        schedule.require(apply("ne", x, Field.full(x.shape, 0, x.dtype)), "ZeroDivisionError")


def indexed(schedule: Schedule, x: Field, indices: list[Field], shape: Sizes) -> Field:
    """`x[indices]`. A step checks all indices first; clamping keeps bad ones from doing harm."""
    count, nothing = len(indices), Field.full(shape, 0, x.dtype)
    if any(0 in index.shape for index in indices):
        return nothing
    if 0 in x.shape[:count]:
        schedule.fail(_OUT_OF_BOUNDS)
        return nothing
    leading = shape[: len(shape) - x.rank + count]
    offsets = []
    for index, extent, stride in zip(indices, x.shape, x.access.strides, strict=False):
        clamped = apply("clamp_index", index, size_field(index.shape, extent - 1))
        below = apply("lt", index, size_field(index.shape, extent))
        fits = apply("and", apply("le", Field.full(index.shape, 0, INT64), index), below)
        if index.size != product(leading) and not isinstance(product(leading), int):
            # Beside an index that turns out empty, it is never used.
            is_unused = apply("eq", *(size_field(index.shape, n) for n in (product(leading), 0)))
            fits = apply("or", fits, is_unused)
        schedule.require(fits, _OUT_OF_BOUNDS)
        offsets.append(apply("mul", clamped, size_field(index.shape, stride)).broadcast(leading))
    offset = reduce(lambda a, b: apply("add", a, b), offsets).insert(len(leading), x.shape[count:])
    strides = (0,) * len(leading) + x.access.strides[count:]
    reach = x.access.strides[count - 1]
    return Field(shape, Access(x.buffer, x.access.offset, strides, (offset.expr,), reach))


def _last(x: Field, axis: int) -> list[int]:
    return [*(other for other in range(x.rank) if other != axis), axis]


def _scan(schedule: Schedule, kind: str, x: Field, axis: int) -> Field:
    result, order = schedule.allocate(x.shape, x.dtype, schedule.order_of(x)), _last(x, axis)
    effect = apply("store", result, apply("total", x)).permute(order)
    schedule.add("scan", effect, depth=1, combine=kind)
    return result


def _argsort(schedule: Schedule, x: Field, axis: int) -> Field:
    order = _last(x, axis)
    keys = schedule.copy(_sort_keys(x).cast(INT64), order)
    buffers = [schedule.allocate(x.shape, INT64, order) for _ in range(3)]
    wanted = size_field(x.shape, x.shape[axis])
    schedule.add("sort", apply("sort", keys, *buffers, wanted).permute(order), depth=1)
    return buffers[0]


def _sort_keys(x: Field) -> Field:
    """Integers that are ordered as the elements are sorted."""
    if x.dtype == dtypes.UINT64:
        return apply("xor", x.cast(INT64), Field.full(x.shape, -(2**63), INT64))
    if not dtypes.is_floating(x.dtype):
        return x
    if x.dtype == FLOAT64:
        return apply("sort_key", x, dtype=INT64)
    return apply("sort_key", x.cast(FLOAT32), dtype=INT32)
