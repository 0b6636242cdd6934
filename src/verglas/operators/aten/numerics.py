"""What the numeric operator families share: schema builders, precision, and calls into numpy."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from operator import eq
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import DType
from verglas.operators.facts import ANY_EXTENT
from verglas.operators.symbolic import every
from verglas.operators.tensor import (
    Operand,
    Tensor,
    apply,
    cast,
    elementwise,
    floating,
    floating_type,
    iota,
)

exp = partial(floating, "exp")
expm1 = partial(floating, "expm1")
log = partial(floating, "log")
log1p = partial(floating, "log1p")
sqrt = partial(floating, "sqrt")
tanh = partial(floating, "tanh")
maximum = partial(elementwise, "max")
minimum = partial(elementwise, "min")


def schemas(names: str, *signatures: str, returns: str = "Tensor") -> list[str]:
    """Each of the space-separated names with each parameter list."""
    return [f"{name}({text}) -> {returns}" for name in names.split() for text in signatures]


def unary(names: str) -> list[str]:
    return schemas(names, "Tensor self")


def binary(names: str, second: str = "other", scalar_first: bool = False) -> list[str]:
    """The overloads in which one of two operands may be a number."""
    signatures = [f"Tensor self, Tensor {second}", f"Tensor self, Scalar {second}"]
    return schemas(names, *signatures, *[f"Scalar self, Tensor {second}"] * scalar_first)


def to_floating(x: Operand) -> Tensor:
    return cast(x, floating_type(x))


def widened(x: Tensor) -> Tensor:
    """16-bit floats as float32, and anything else as it is."""
    return cast(x, dtypes.FLOAT32) if x.dtype in dtypes.HALVES else x


def neutral_zero(dtype: DType) -> Tensor:
    """Adding it changes nothing, not even the sign of a zero."""
    return cast(complex(-0.0, -0.0) if dtypes.is_complex(dtype) else -0.0, dtype)


def converted(x: Tensor, code: int | None) -> Tensor:
    """`x` after an operator's optional `dtype` argument."""
    return x if code is None else cast(x, dtypes.from_code(code))


def double_type(dtype: DType) -> DType:
    return dtypes.promote_types(dtype, dtypes.FLOAT64)


def require_inexact(name: str, x: Tensor) -> None:
    require(not dtypes.is_integral(x.dtype), f"{name} needs floats, but got {x.dtype}")


def require_same_dtype(name: str, *operands: Tensor) -> None:
    first = operands[0].dtype
    for x in operands:
        require(x.dtype == first, f"{name} expected one dtype, but got {first} and {x.dtype}")


def same_shape(first: Sequence[int], second: Sequence[int]) -> Any:
    """Whether two shapes are equal, without asking."""
    return len(first) == len(second) and every(map(eq, first, second))


def checked(x: Tensor, condition: Tensor, message: str) -> Tensor:
    """`x`, or an error at run time unless the condition holds everywhere."""
    return apply(p.Check(message), x, condition)


def as_size(count: Tensor) -> Any:
    """A size that data decides."""
    size = cast(count, dtypes.INT64).item()
    require((size >= 0) & (size <= ANY_EXTENT.high), "the size of the result is out of range")
    return size


def bit_length(number: Operand) -> Any:
    """Of an integer, or 0 for a negative one."""
    is_reached = elementwise("shr", cast(number, dtypes.INT64), iota(63)) > 0
    return cast(is_reached, dtypes.INT64).reduce("sum").item()


def isnan(x: Tensor) -> Tensor:
    return x != x


def by_numpy(
    function: Callable[..., Any], *operands: Operand, dtype: DType | None = None
) -> Tensor:
    """A numpy function of floats, computed in double precision and rounded to the promoted type."""
    dtype = floating_type(*operands) if dtype is None else dtype
    arrays = [cast(cast(x, dtype), double_type(dtype)).numpy() for x in operands]
    return Tensor(np.asarray(function(*arrays)).astype(dtype))


def in_double(formula: Callable[..., Tensor], *operands: Operand) -> Tensor:
    """A formula of real numbers, computed in double precision and rounded to the promoted type."""
    dtype = floating_type(*operands)
    require(not dtypes.is_complex(dtype), "expected real numbers")
    return cast(formula(*(cast(cast(x, dtype), dtypes.FLOAT64) for x in operands)), dtype)


def scipy_module(name: str) -> Any:
    try:
        return importlib.import_module(f"scipy.{name}")
    except ImportError:
        raise UnsupportedError("this operator needs scipy: install verglas[scipy]") from None


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Horner's rule, with the constant term first."""
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        result = result * x + coefficient
    return result
