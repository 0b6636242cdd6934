"""Operators that change a tensor's shape or storage in place, under every name that it has."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from verglas.errors import UnsupportedError, require
from verglas.operators import conjugates, storage
from verglas.operators import primitives as p
from verglas.operators.aten import views
from verglas.operators.aten.conversion import clone
from verglas.operators.aten.metadata import storage_offset
from verglas.operators.aten.numerics import same_shape
from verglas.operators.aten.options import CONTIGUOUS, FORMAT, PRESERVE, axis_order
from verglas.operators.autograd import constant, is_lowering
from verglas.operators.dtypes import DType
from verglas.operators.layout import is_channels_last
from verglas.operators.symbolic import choose, every, least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, full, pad

_SELF = "Tensor(a!) self"


def _in_place(view: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    return x.become(view(x, *arguments))


for _view, _heads in {
    views.squeeze: ["squeeze_({})", "squeeze_({}, int dim)", "squeeze_({}, int[] dim)"],
    views.unsqueeze: ["unsqueeze_({}, int dim)"],
    views.t: ["t_({})"],
    views.transpose: [
        "transpose_({}, int dim0, int dim1)",
        "swapdims_({}, int dim0, int dim1)",
        "swapaxes_({}, int axis0, int axis1)",
    ],
    views.as_strided: ["as_strided_({}, int[] size, int[] stride, int? storage_offset=None)"],
}.items():
    _schemas = (f"{head.format(_SELF)} -> Tensor(a!)" for head in _heads)
    operator(*_schemas, reshapes=True, sees_strides=_view is views.as_strided)(
        partial(_in_place, _view)  # type: ignore[arg-type]
    )

_resizing = partial(operator, reshapes=True, resizes=True)


@_resizing(f"resize_({_SELF}, int[] size, *, {FORMAT}) -> Tensor(a!)")
def resize_(x: Tensor, shape: list[int], memory_format: int | None) -> Tensor:
    require(memory_format != PRESERVE, "resize_ cannot preserve a memory format")
    if memory_format is None:
        return x.resized(shape)
    return x.laid_out(shape, axis_order(full(shape, 0, x.dtype), memory_format))


@_resizing(f"resize_as_({_SELF}, Tensor the_template, *, {FORMAT}) -> Tensor(a!)")
def resize_as_(x: Tensor, template: Tensor, memory_format: int | None) -> Tensor:
    return resize_(x, list(template.shape), _format_like(template, memory_format))


def _format_like(template: Tensor, memory_format: int | None) -> int | None:
    if memory_format != PRESERVE:
        return memory_format
    return template.ndim - 2 if is_channels_last(template) else CONTIGUOUS


@_resizing(f"_resize_output_({_SELF}, int[] size, Device device) -> Tensor(a!)")
def resize_output_(x: Tensor, shape: list[int], _: str) -> Tensor:
    return x.resized(shape)


@operator("set_data(Tensor(a!) self, Tensor(b!) new_data) -> ()", reshapes=True, adopts="new_data")
def set_data(x: Tensor, source: Tensor) -> None:
    x.become(source)


@operator(f"set_({_SELF}) -> Tensor(a!)", reshapes=True)
def set_empty(x: Tensor) -> Tensor:
    return x.become(full([0], 0, x.dtype).owned())


@operator(f"set_({_SELF}, Tensor(b!) source) -> Tensor(a!)", reshapes=True, adopts="source")
def set_(x: Tensor, source: Tensor) -> Tensor:
    require(x.dtype == source.dtype, f"cannot set a tensor of {x.dtype} to one of {source.dtype}")
    return x.become(source)


@_resizing(
    f"set_({_SELF}, Tensor(b!) source, int storage_offset, int[] size, int[] stride=[]) "
    "-> Tensor(a!)",
    adopts="source",
)
def set_strided(
    x: Tensor, source: Tensor, offset: int, shape: list[int], strides: list[int]
) -> Tensor:
    """The offset counts from the source's first element."""
    require(source.is_contiguous, "passed in tensor to be used as storage must be contiguous")
    source = source if x.dtype == source.dtype else _start_as(source, x.dtype)
    strides = strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    require(len(shape) == len(strides), "mismatch in length of strides and shape")
    require(every(n >= 0 for n in (offset, *shape, *strides)), "negative size, stride or offset")
    reach = 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    reach = choose(every(n > 0 for n in shape), reach, 0)
    elements = source.storage(offset + reach).narrow(0, offset, reach)
    return x.become(apply(p.Reindex(tuple(shape), tuple((n,) for n in strides)), elements))


def _start_as(source: Tensor, dtype: DType) -> Tensor:
    """An empty tensor at the same storage offset, which counts elements of any size."""
    if is_lowering():
        raise UnsupportedError("compiled code cannot read a storage as another dtype")
    array = constant(source).numpy()
    if array.itemsize != dtype.itemsize:
        storage_offset(source)  # is 0, or refused
    return Tensor(storage.empty_view(conjugates.stored(array), 0, [0], dtype))


@operator(
    f"resize(Tensor self, int[] size, *, {FORMAT}) -> Tensor", lays_out=True, sees_strides=True
)
def resize(x: Tensor, shape: list[int], memory_format: int | None) -> Tensor:
    """The elements of a copy in the order of memory, cut or followed by zeros."""
    if memory_format is None and same_shape(shape, x.shape):
        return clone(x, None)
    count, elements = math.prod(shape), x.permute(axis_order(x, None) or range(x.ndim))
    kept = elements.reshape([x.size]).narrow(0, 0, least(x.size, count))
    order = None if memory_format is None else axis_order(full(shape, 0, x.dtype), memory_format)
    return pad(kept, [0], [count - kept.size]).unflattened(shape, order).owned(order, [x])


@operator(
    f"resize_as(Tensor self, Tensor the_template, *, {FORMAT}) -> Tensor",
    lays_out=True,
    sees_strides=True,
)
def resize_as(x: Tensor, template: Tensor, memory_format: int | None) -> Tensor:
    return resize(x, list(template.shape), _format_like(template, memory_format))
