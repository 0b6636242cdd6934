"""The ops that make tensors without computing, and that connect tensors, sizes and numbers."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect, Pure

from verglas.dialects.lin.base import LinOp
from verglas.dialects.lin.types import SizeAttr, TensorType, spec_of, tensor_type
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, External
from verglas.dialects.syntax import check
from verglas.operators import dtypes, sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Spec


@irdl_op_definition
class ConstantOp(LinOp):
    """A tensor known at compile time."""

    name = "lin.constant"
    value = prop_def(LiteralAttr)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    @classmethod
    def holding(cls, array: Array) -> Self:
        return cls.of((), [tensor_type(Spec(array.shape, array.dtype))], value=Dense(array))

    @property
    def array(self) -> Array:
        array: Array = self.value.data.array
        return array

    def verify_(self) -> None:
        value = self.value.data
        check(isinstance(value, Dense | External), "expected a dense literal")
        typed = value.array if isinstance(value, Dense) else value
        check((typed.shape, typed.dtype) == spec_of(self.result), "the types differ")


@irdl_op_definition
class UndefinedOp(LinOp):
    """A tensor that nothing reads, for the arm of a branch that has no value to give.

    Beside a size of 0, as in the items of an empty list, another may be negative.
    """

    name = "lin.undefined"
    result = result_def(TensorType)
    traits = traits_def(NoMemoryEffect())

    def verify_(self) -> None:
        check(None not in spec_of(self.result).shape, "every size must be known")


@irdl_op_definition
class MatchOp(LinOp):
    """The same tensor, with its sizes spelled another way or as `?`. It raises if they differ."""

    name = "lin.match"
    input = operand_def(TensorType)
    result = result_def(TensorType)
    traits = traits_def(NoMemoryEffect())

    def verify_(self) -> None:
        old, new = spec_of(self.input), spec_of(self.result)
        alike = old.dtype == new.dtype and len(old.shape) == len(new.shape)
        check(alike, "the dtype and the rank cannot change")
        for first, second in zip(old.shape, new.shape, strict=True):
            gap = 0 if first is None or second is None else first - second
            check(not isinstance(gap, int) or not gap, f"{first} is never {second}")


@irdl_op_definition
class DimOp(LinOp):
    """A tensor's size along an axis."""

    name = "lin.dim"
    input = operand_def(TensorType)
    axis = prop_def(IntegerAttr)
    result = result_def(i64)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        check(0 <= self.plain("axis") < len(spec_of(self.input).shape), "there is no such axis")


@irdl_op_definition
class ItemOp(LinOp):
    """The element of a 0-d int64 tensor."""

    name = "lin.item"
    input = operand_def(TensorType)
    result = result_def(i64)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        check(spec_of(self.input) == ((), dtypes.INT64), "expected a !lin.tensor<i64[]>")


@irdl_op_definition
class BindSizeOp(LinOp):
    """Gives a symbol its value, for the rest of the block. A function binds each symbol once."""

    name = "lin.bind_size"
    input = operand_def(i64)
    symbol = prop_def(SizeAttr)
    traits = traits_def(MemoryWriteEffect())

    @property
    def number(self) -> int:
        (number,) = sizes.symbols_in(self.symbol.data)
        return number

    def verify_(self) -> None:
        check(sizes.as_symbol(self.symbol.data) is not None, "expected a symbol such as n0")


@irdl_op_definition
class SizeOp(LinOp):
    """The value of a size. It wraps around, and a quotient's divisor must be positive."""

    name = "lin.size"
    value = prop_def(SizeAttr)
    result = result_def(i64)
    traits = traits_def(MemoryReadEffect())
