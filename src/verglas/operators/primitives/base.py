"""What every primitive has: a type rule and a numpy meaning."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from verglas.concrete import Concrete
from verglas.errors import ProgramError, require
from verglas.operators.dtypes import Array, DType
from verglas.operators.symbolic import broadcast_size, every

Shape = tuple[int, ...]
"""While lowering, a size may be a stand-in for an int; in IR, it may be a `Polynomial`."""


class Typed(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...


class Spec(NamedTuple):
    shape: Shape
    dtype: DType


@dataclass(frozen=True)
class Primitive(metaclass=Concrete):
    """A pure function of tensors. Its fields are the attributes of its op in the lin dialect."""

    name: ClassVar[str]
    is_view: ClassVar[bool] = False
    """Whether numpy gives the result as a view of the one operand, where strides allow."""

    @abstractmethod
    def infer(self, *operands: Typed) -> Spec:
        """The result's type. Raises `ProgramError` for operands that do not fit."""

    @abstractmethod
    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        """A numpy function for operands of these types. It may give 0-d results as scalars."""

    def map_fields(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(*map(function, vars(self).values()))


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            result[axis] = broadcast_size(result[axis], size)
            if result[axis] is None:
                listed = " and ".join(str(list(shape)) for shape in shapes)
                raise ProgramError(f"the shapes {listed} do not broadcast")
    return tuple(result)


def non_negative(sizes: Shape) -> Any:
    return every(size >= 0 for size in sizes)


def common_dtype(*operands: Typed) -> DType:
    first = operands[0].dtype
    for operand in operands:
        if operand.dtype != first:
            raise ProgramError(f"expected one dtype, but got {first} and {operand.dtype}")
    return first


def require_axes(x: Typed, *axes: int) -> None:
    valid = len(set(axes)) == len(axes) and all(0 <= axis < len(x.shape) for axis in axes)
    require(valid, f"{list(axes)} are not distinct axes of a tensor of rank {len(x.shape)}")


def require_rank(rank: int, *attributes: Shape) -> None:
    require(all(len(values) == rank for values in attributes), f"expected {rank} values per list")
