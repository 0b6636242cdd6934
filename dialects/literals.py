"""Constant values in IR.

A literal is None, a bool, number or string, a tuple, list or dict of literals, a size, a dtype, or
one of the classes here. Every literal survives text exactly.
"""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from verglas.dialects.holding import Allocation, Held
from verglas.operators.dtypes import Array, DType
from verglas.operators.layout import preserved_order
from verglas.operators.primitives import Shape
from verglas.operators.tensor import Tensor

INLINE_BYTES = 1024
"""The largest tensor that stays in text which has its weights apart."""


@dataclass(frozen=True)
class Ref:
    """An object, a container, or a whole storage as a tensor."""

    symbol: str


@dataclass(frozen=True)
class View:
    """A tensor within a storage. Offset and strides count elements of `dtype`."""

    symbol: str
    dtype: DType
    offset: int
    shape: Shape
    strides: Shape
    twin: int = 0
    """Tells apart tensors that view the same elements in the same way, as `is` can."""

    def distinct(self, earlier: Counter[View]) -> View:
        """The view of a tensor that is none of those counted so far."""
        earlier[self] += 1
        return replace(self, twin=earlier[self] - 1)

    def fits(self, storage_bytes: int) -> bool:
        if len(self.shape) != len(self.strides) or min(self.shape, default=0) < 0:
            return False
        reaches = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        first = self.offset + sum(min(reach, 0) for reach in reaches)
        last = self.offset + sum(max(reach, 0) for reach in reaches)
        return 0 in self.shape or (first >= 0 and last < storage_bytes // self.dtype.itemsize)

    def within(self, storage: Array) -> Array:
        width, memory = self.dtype.itemsize, storage.reshape(-1).view(np.uint8)
        if 0 in self.shape:  # it keeps its storage, which `resize_` can uncover
            start = max(min(self.offset, len(memory) // width), 0) * width
            return np.ndarray(self.shape, self.dtype, memory, start)
        strides = [stride * width for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, memory, self.offset * width, strides)


class Dense:
    """A tensor's elements. Nothing copies the array, but it may be dropped and restored."""

    __match_args__ = ("array",)

    def __init__(self, array: Array) -> None:
        self._elements = array if array.nbytes <= INLINE_BYTES else Held(array)

    @property
    def array(self) -> Array:
        return self._elements.array if isinstance(self._elements, Held) else self._elements

    @property
    def allocation(self) -> Allocation | None:
        """Unless it is too small ever to be dropped."""
        return self._elements.allocation if isinstance(self._elements, Held) else None

    @cached_property
    def key(self) -> Hashable:
        if isinstance(array := self._elements, Held):
            return array.key
        return array.dtype, array.shape, array.strides, array.tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return Dense, (self.array,)

    def __repr__(self) -> str:
        return f"Dense({self.array!r})"


@dataclass(frozen=True)
class External:
    """A tensor whose elements are kept apart from the text."""

    name: str
    dtype: DType
    shape: Shape
    order: Shape
    """Axes from outermost to innermost in memory."""


@dataclass(frozen=True)
class Lacking:
    """In a slot whose value verglas cannot hold. The slot can be set, but not read before."""

    what: str


def literal_key(value: Any) -> tuple[Any, ...]:
    """Equal only for the same value: it tells 0.0 from -0.0, and 1 from 1.0 and True."""
    match value:
        case float() | complex():
            return type(value), struct.pack("dd", value.real, value.imag)
        case tuple() | list():
            return type(value), *map(literal_key, value)
        case dict():
            return dict, *map(literal_key, value.items())
        case Dense():
            return Dense, value.key
    return type(value), value


def leaves(value: Any) -> Iterator[Any]:
    """The literals in a literal, or the values in a value, that are not containers."""
    if isinstance(value, tuple | list | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(function: Any, value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map_leaves(function, item) for item in value.items())
    if isinstance(value, tuple | list):
        items = [map_leaves(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def is_table(value: Any) -> bool:
    """Whether it is a list or dict of only numbers and strings. This is quick for a long one."""
    if not isinstance(value, list | dict):
        return False
    items = chain(value, value.values()) if isinstance(value, dict) else value
    return set(map(type, items)) <= {bool, int, float, str}


def symbols_in(value: Any) -> Iterator[str]:
    if isinstance(value, Ref | View):
        yield value.symbol
    elif isinstance(value, tuple | list | dict) and not is_table(value):
        for item in value.items() if isinstance(value, dict) else value:
            yield from symbols_in(item)


def axis_order(array: Array) -> Shape:
    """Axes from outermost to innermost in memory."""
    axes = range(array.ndim)
    if array.flags.c_contiguous or 0 in array.strides:
        return tuple(axes)
    return tuple(sorted(axes, key=lambda axis: -abs(array.strides[axis])))


def stored_order(array: Array) -> Shape:
    """Like `axis_order`, but it also places axes of size 1, which hint at a memory format."""
    return (array.flags.c_contiguous and preserved_order(Tensor(array))) or axis_order(array)


def is_plain(array: Array) -> bool:
    """Whether its shape says all about its layout."""
    return array.flags.c_contiguous and stored_order(array) == tuple(range(array.ndim))


def from_memory(elements: Array, shape: Shape, order: Shape) -> Array:
    """The tensor whose elements lie in memory in the given axis order."""
    return elements.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
