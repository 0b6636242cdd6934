"""Copies, changes of dtype and memory format, and tensors made from Python values."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import magnitude
from verglas.operators.aten.language.tensor_text import TYPE_NAMES
from verglas.operators.aten.options import (
    CONTIGUOUS,
    FORMAT,
    OPTIONS,
    PRESERVE,
    axis_order,
    chosen_dtype,
    element,
    has_format,
)
from verglas.operators.autograd import constant, flat
from verglas.operators.dtypes import DType, Scalar
from verglas.operators.layout import is_channels_last, like_input
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, concat, result_type

_FLAGS = "bool non_blocking=False, bool copy=False"


@operator(
    *(
        f"{name}(Tensor(a) self) -> Tensor(a)"
        for name in ("cpu", "cuda", "detach_", "lift", "lift_fresh")
    ),
    "pin_memory(Tensor(a) self, Device? device=None) -> Tensor(a)",
    "requires_grad_(Tensor(a) self, bool requires_grad=True) -> Tensor(a)",
    lays_out=True,
)
def same(x: Tensor, *_: object) -> Tensor:
    return x


@operator("alias(Tensor(a) self) -> Tensor(a)", lays_out=True)
def alias(x: Tensor) -> Tensor:
    """Another tensor, as `is` shows, over the same elements."""
    return x.permute(range(x.ndim))


@operator(
    *(f"{name}(Tensor(a) self) -> Tensor(a)" for name in ("detach", "data")),
    "prim::data(Tensor(a) a) -> Tensor(a)",
    lays_out=True,
)
def detach(x: Tensor) -> Tensor:
    return constant(alias(x))


def convert(x: Tensor, dtype: DType, copy: bool = False, layout: int | None = None) -> Tensor:
    """`x` itself if it already has the dtype and the memory format, unless `copy` is set."""
    if dtype == x.dtype and not copy and _resembles(x, layout):
        return x
    return cast(x, dtype).owned(axis_order(x, layout), [x])


def _resembles(x: Tensor, memory_format: int | None) -> bool:
    """Whether `to` takes the strides for the format's. It heeds only where the channels are."""
    if memory_format is None or memory_format == PRESERVE:
        return True
    return memory_format == (x.ndim - 2 if is_channels_last(x) else CONTIGUOUS)


@operator(
    f"to(Tensor(a) self, Device device, ScalarType dtype, {_FLAGS}, {FORMAT}) -> Tensor(a)",
    f"to(Tensor(a) self, Device? device, int? dtype=None, {_FLAGS}) -> Tensor(a)",
    lays_out=True,
)
def to_device(x: Tensor, device: str | None, *rest: Any) -> Tensor:
    return to_dtype(x, *rest)


@operator(
    f"to(Tensor(a) self, ScalarType dtype, {_FLAGS}, {FORMAT}) -> Tensor(a)",
    f"to(Tensor(a) self, int? dtype=None, {_FLAGS}) -> Tensor(a)",
    lays_out=True,
)
def to_dtype(x: Tensor, code: int | None, _: bool, copy: bool, layout: int | None = None) -> Tensor:
    return convert(x, chosen_dtype(x.dtype, code), copy, layout)


@operator(
    f"to(Tensor(a) self, Tensor other, {_FLAGS}, {FORMAT}) -> Tensor(a)",
    "type_as(Tensor(a) self, Tensor other) -> Tensor(a)",
    lays_out=True,
)
def to_other(x: Tensor, other: Tensor, _: bool = False, *rest: Any) -> Tensor:
    return convert(x, other.dtype, *rest)


@operator(f"to(Tensor(a) self, *, {OPTIONS}, {_FLAGS}, {FORMAT}) -> Tensor(a)", lays_out=True)
def to_options(x: Tensor, *options: Any) -> Tensor:
    return convert(x, chosen_dtype(x.dtype, *options), *options[-2:])


@operator(f"to(Tensor(a) self, {_FLAGS}) -> Tensor(a)", lays_out=True)
def to_itself(x: Tensor, _: bool, copy: bool) -> Tensor:
    return convert(x, x.dtype, copy)


@operator(
    f"_to_copy(Tensor self, *, {OPTIONS}, bool non_blocking=False, {FORMAT}) -> Tensor",
    lays_out=True,
)
def to_copy(x: Tensor, *options: Any) -> Tensor:
    return convert(x, chosen_dtype(x.dtype, *options), True, options[-1])


@operator(
    "as_tensor(Tensor(a) data, *, ScalarType? dtype=None, Device? device=None) -> Tensor(a)",
    "to_dense(Tensor(a) self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor(a)",
    lays_out=True,
)
def as_tensor(x: Tensor, code: int | None, _: object) -> Tensor:
    return convert(x, chosen_dtype(x.dtype, code))


for _code in range(8):
    operator(
        f"_cast_{TYPE_NAMES[_code]}(Tensor(a) self, bool non_blocking=False) -> Tensor(a)",
        lays_out=True,
    )(lambda x, _, code=_code: convert(x, dtypes.from_code(code)))


@operator(
    f"clone(Tensor self, *, {FORMAT}) -> Tensor",
    *(f"{name}_copy(Tensor self) -> Tensor" for name in ("alias", "lift_fresh")),
    "_lazy_clone(Tensor self) -> Tensor",
    lays_out=True,
)
def clone(x: Tensor, memory_format: int | None = 0) -> Tensor:
    return x.copy(axis_order(x, memory_format))


@operator("detach_copy(Tensor self) -> Tensor", lays_out=True)
def detach_copy(x: Tensor) -> Tensor:
    return clone(constant(x))


@operator("contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)", lays_out=True)
def contiguous(x: Tensor, memory_format: int) -> Tensor:
    return x if not x.layout.size or has_format(x, memory_format) else clone(x, memory_format)


@operator(
    "copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)",
    "copy_(Tensor(a!) self, int other) -> Tensor(a!)",
    "copy_(Tensor(a!) self, float other) -> Tensor(a!)",
)
def copy_(x: Tensor, source: Operand, _: bool = False) -> Tensor:
    return x.assign(source)


@operator("copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor", order=like_input)
def copy(x: Tensor, source: Tensor, _: bool) -> Tensor:
    return flat(cast(source, x.dtype).expand(x.shape), x)


@operator(
    "fill(Tensor self, Scalar value) -> Tensor",
    "fill(Tensor self, Tensor value) -> Tensor",
    "zero(Tensor self) -> Tensor",
    order=like_input,
)
def fill(x: Tensor, value: Operand = 0) -> Tensor:
    return flat(element(value, x.dtype).expand(x.shape), x)


@operator("prim::NumToTensor(Scalar a) -> Tensor", "prim::NumToTensor(bool a) -> Tensor")
def number_to_tensor(value: Scalar) -> Tensor:
    return Tensor(np.array(value)) if isinstance(value, Scalar) else cast(value, dtypes.INT64)


def _flattened(data: Any) -> tuple[list[int], list[Any]]:
    """The shape of nested lists, and their leaves."""
    shape, leaves = [], [data]
    while leaves and isinstance(leaves[0], list):
        shape.append(len(leaves[0]))
        require(all(len(row) == shape[-1] for row in leaves), "the lists differ in length")
        leaves = [leaf for row in leaves for leaf in row]
    return shape, leaves


def from_lists(natural: DType | None, data: list[Any], code: int | None, *_: object) -> Tensor:
    """`natural` is the dtype that the static type implies, which an empty list cannot show."""
    shape, leaves = _flattened(data)
    first = leaves[0] if leaves else 0
    is_tensor = isinstance(first, Tensor) and first.weak is None
    numeric = not (is_tensor or isinstance(first, str | tuple | dict | np.ndarray))
    require(numeric, "Input must be of ints, floats, or bools")
    if natural is None:
        if not leaves:
            raise UnsupportedError("a tensor from an empty list of this type is not supported")
        natural = result_type(leaves[0])
    dtype = chosen_dtype(natural, code)
    if all(isinstance(leaf, Scalar) for leaf in leaves):
        return cast(Tensor(np.array(leaves)), dtype).reshape(shape)
    return concat([cast(leaf, dtype).reshape((1,)) for leaf in leaves], 0).reshape(shape)


def from_number(value: Operand, code: int | None, *_: object) -> Tensor:
    """A float is rounded to float32 first, whatever the dtype."""
    x = cast(value, result_type(value))
    return cast(x, chosen_dtype(x.dtype, code))


def _constructors(parameter: str) -> tuple[str, str]:
    options = "*, ScalarType? dtype=None, Device? device=None"
    return (
        f"tensor({parameter}, {options}, bool requires_grad=False) -> Tensor",
        f"as_tensor({parameter}, {options}) -> Tensor",
    )


for _type, _dtype in dtypes.OF_SCALAR.items():
    operator(*_constructors(f"{_type.__name__} t"), operands=("t",))(from_number)
    for _depth in (1, 2):
        operator(*_constructors(f"{_type.__name__}{'[]' * _depth} data"), operands=("data",))(
            partial(from_lists, _dtype)
        )
operator(*_constructors("t[] data"), operands=("data",))(partial(from_lists, None))


@operator("_shape_as_tensor(Tensor self) -> Tensor")
def shape_as_tensor(x: Tensor) -> Tensor:
    return from_lists(dtypes.INT64, list(x.shape), None)


operator("_list_to_tensor(int[] self) -> Tensor")(partial(from_lists, dtypes.INT32, code=None))
operator("prim::abs(Tensor x) -> Tensor", pointwise=True)(magnitude)


@operator("_no_grad_zero_(Tensor(a!) tensor) -> Tensor(a!)")
@operator("_no_grad_fill_(Tensor(a!) tensor, float val) -> Tensor(a!)", operands=("val",))
def initialize(x: Tensor, value: Operand = 0) -> Tensor:
    """`nn.init.zeros_` and `constant_`."""
    return x.assign(element(value, x.dtype))
