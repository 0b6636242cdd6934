"""Operators written over numpy arrays that hold batches of matrices."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import scipy_module
from verglas.operators.dtypes import Array
from verglas.operators.overload import map_tensors, tensors_in
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


def by_arrays(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that takes and gives arrays. The first holds 32- or 64-bit floats."""
    dtype = next(tensors_in(arguments)).dtype
    supported = not dtypes.is_integral(dtype) and dtype not in dtypes.HALVES
    require(supported, f"linear algebra is not defined for {dtype}")
    result = function(*map_tensors(lambda x: x.numpy(), arguments))
    if isinstance(result, tuple):
        return tuple(Tensor(np.asarray(item)) for item in result)
    return Tensor(np.asarray(result))


def on_arrays(*schemas: str, **options: Any) -> Callable[[F], F]:
    """Register a function that `by_arrays` calls."""

    def register(function: F) -> F:
        operator(*schemas, native=False, **options)(partial(by_arrays, function))
        return function

    return register


def adjoint(a: Array) -> Array:
    return a.mT.conj()


def square_size(a: Array) -> int:
    require(a.ndim >= 2 and a.shape[-1] == a.shape[-2], "expected a batch of square matrices")
    return int(a.shape[-1])


def identity_like(a: Array) -> Array:
    return np.broadcast_to(np.eye(square_size(a), dtype=a.dtype), a.shape)


def nothing(dtype: dtypes.DType) -> Array:
    """What torch gives in the place of a result that was not asked for."""
    return np.empty(0, dtype)


def factor_each(routine: str, a: Array, **options: Any) -> tuple[Array, Array, Array]:
    """A LAPACK factorization of each matrix: the factors, any pivots, and the status."""
    lapack = scipy_module("linalg").get_lapack_funcs(routine, [a])
    factors, status = a.copy(), np.zeros(a.shape[:-2], np.int32)
    pivots = np.zeros((*a.shape[:-2], min(a.shape[-2:])), np.int32)
    for at in np.ndindex(a.shape[:-2]) if a.size else ():
        factors[at], *swaps, status[at] = lapack(a[at], **options)
        pivots[at] = swaps[0] if swaps else 0
    return factors, pivots, status
