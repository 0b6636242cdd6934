"""Linear systems and inverses, and the triangular factorizations that solve them."""

from __future__ import annotations

import math

import numpy as np

from verglas.errors import require
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.linalg.arrays import (
    adjoint,
    by_arrays,
    factor_each,
    identity_like,
    nothing,
    on_arrays,
    square_size,
)
from verglas.operators.autograd import derivative
from verglas.operators.dtypes import Array
from verglas.operators.layout import Rule, as_made, column_major, row_major
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

_SINGULAR = "the matrix is singular"
_MATRIX_FIRST = (column_major, row_major, row_major)


def _solution_order(left_at: int) -> Rule:
    """A system with the unknown on the left is solved transposed."""
    return lambda result, *arguments: column_major(result) if arguments[left_at] else None


def substitute(a: Array, b: Array, upper: bool, unit: bool = False) -> Array:
    """Solve with one triangle of `a`. A zero on the diagonal gives infinities, as in torch."""
    size = square_size(a)
    require(b.ndim >= 2 and b.shape[-2] == size, "the shapes of the system do not match")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = np.broadcast_to(b, batch + b.shape[-2:]).copy()
    for i in reversed(range(size)) if upper else range(size):
        row, known = slice(i, i + 1), slice(i + 1, None) if upper else slice(i)
        x[..., row, :] -= a[..., row, known] @ x[..., known, :]
        if not unit:
            x[..., row, :] /= a[..., row, row]
    return x


@on_arrays(
    "linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True,"
    " bool unitriangular=False) -> Tensor",
    order=column_major,
)
def solve_triangular(a: Array, b: Array, upper: bool, left: bool, unit: bool) -> Array:
    return substitute(a, b, upper, unit) if left else substitute(a.mT, b.mT, not upper, unit).mT


@on_arrays(
    "triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False,"
    " bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)",
    order=column_major,
)
def triangular_solve(
    b: Array, a: Array, upper: bool, transpose: bool, unit: bool
) -> tuple[Array, Array]:
    x = substitute(a.mT if transpose else a, b, upper != transpose, unit)
    return x, np.broadcast_to(a, x.shape[:-2] + a.shape[-2:])


def holds_vectors(a: Array | Tensor, b: Array | Tensor) -> bool:
    return b.ndim == 1 or b.shape == a.shape[:-1]


def transposed(a: Tensor) -> Tensor:
    """With complex numbers conjugated."""
    return conj(a.transpose())


def _of_solution(g: Tensor, x: Tensor, a: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
    pulled = solution(transposed(a), g)
    return -pulled @ transposed(x), pulled


@derivative(_of_solution)
def solution(a: Tensor, b: Tensor) -> Tensor:
    return by_arrays(np.linalg.solve, a, b)  # type: ignore[no-any-return]


@operator(
    "linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor",
    order=_solution_order(2),
    native=False,
)
def solve(a: Tensor, b: Tensor, left: bool) -> Tensor:
    require(a.ndim >= 2 and b.ndim >= 1, "expected a batch of matrices, and right-hand sides")
    if holds_vectors(a, b):
        require(left, "a vector right-hand side needs left=True")
        return solution(a, b.unsqueeze(-1)).select(-1, 0)
    return solution(a, b) if left else solution(a.transpose(), b.transpose()).transpose()


@operator(
    "linalg_inv(Tensor A) -> Tensor",
    "inverse(Tensor self) -> Tensor",
    order=column_major,
    native=False,
)
@derivative(lambda g, y, a: -(transposed(y) @ g @ transposed(y)))
def inverse(a: Tensor) -> Tensor:
    return by_arrays(np.linalg.inv, a)  # type: ignore[no-any-return]


@on_arrays("linalg_tensorinv(Tensor self, int ind=2) -> Tensor", order=as_made)
def tensorinv(a: Array, split: int) -> Array:
    require(split > 0, "tensorinv needs a positive ind")
    matrix = a.reshape(math.prod(a.shape[:split]), math.prod(a.shape[split:]))
    return np.asfortranarray(np.linalg.inv(matrix)).reshape(a.shape[split:] + a.shape[:split])


on_arrays("linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor")(
    lambda a, b, dims: np.linalg.tensorsolve(a, b, dims and [range(a.ndim)[dim] for dim in dims])
)


@on_arrays(
    "linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor",
    "cholesky(Tensor self, bool upper=False) -> Tensor",
    order=column_major,
)
def cholesky(a: Array, upper: bool) -> Array:
    return np.linalg.cholesky(a, upper=upper)


@on_arrays(
    "linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False)"
    " -> (Tensor L, Tensor info)",
    order=_MATRIX_FIRST,
)
def cholesky_ex(a: Array, upper: bool, check: bool) -> tuple[Array, Array]:
    square_size(a)
    factor, _, status = factor_each("potrf", a, lower=not upper)
    require(not (check and status.any()), "the matrix is not positive definite")
    return factor, status


@on_arrays(
    "cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor", order=column_major
)
def cholesky_solve(b: Array, factor: Array, upper: bool) -> Array:
    lower = adjoint(factor) if upper else factor
    return substitute(adjoint(lower), substitute(lower, b, False), True)


@on_arrays("cholesky_inverse(Tensor self, bool upper=False) -> Tensor", order=column_major)
def cholesky_inverse(factor: Array, upper: bool) -> Array:
    require(factor.diagonal(0, -2, -1).all(), _SINGULAR)
    return cholesky_solve(identity_like(factor), factor, upper)


@on_arrays(
    "linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False)"
    " -> (Tensor LU, Tensor pivots, Tensor info)",
    order=_MATRIX_FIRST,
)
def lu_factor_ex(a: Array, pivot: bool, check: bool) -> tuple[Array, Array, Array]:
    require(pivot and a.ndim >= 2, "LU on the CPU needs pivoting, and a batch of matrices")
    factors, pivots, status = factor_each("getrf", a)
    require(not (check and status.any()), _SINGULAR)
    return factors, pivots + 1, status


on_arrays(
    "_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True)"
    " -> (Tensor LU, Tensor pivots, Tensor info)",
    order=_MATRIX_FIRST,
)(lambda a, pivot, _: lu_factor_ex(a, pivot, False))
on_arrays(
    "linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)",
    order=_MATRIX_FIRST,
)(lambda a, pivot: lu_factor_ex(a, pivot, True)[:2])


def _permutation(factors: Array, pivots: Array) -> Array:
    """The matrices that undo LAPACK's row swaps, which count from 1."""
    size = factors.shape[-2]
    require(np.all((pivots >= 1) & (pivots <= size)), "a pivot is out of range")
    rows = np.tile(np.arange(size), (*pivots.shape[:-1], 1))
    for at in np.ndindex(pivots.shape):
        other = (*at[:-1], pivots[at] - 1)
        rows[at], rows[other] = rows[other], rows[at]
    return np.eye(size, dtype=factors.dtype)[rows].mT


@on_arrays(
    "lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True)"
    " -> (Tensor P, Tensor L, Tensor U)"
)
def lu_unpack(
    factors: Array, pivots: Array, with_factors: bool, with_pivots: bool
) -> tuple[Array, Array, Array]:
    rank, empty = min(factors.shape[-2:]), nothing(factors.dtype)
    permutation = _permutation(factors, pivots) if with_pivots else empty
    if not with_factors:
        return permutation, empty, empty
    lower = np.tril(factors[..., :rank], -1) + np.eye(factors.shape[-2], rank, dtype=factors.dtype)
    return permutation, lower, np.triu(factors[..., :rank, :])


on_arrays("linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)")(
    lambda a, pivot: lu_unpack(*lu_factor_ex(a, pivot, False)[:2], True, True)
)


@on_arrays(
    "linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False)"
    " -> Tensor",
    order=_solution_order(3),
)
def lu_solve(factors: Array, pivots: Array, b: Array, left: bool, conjugate: bool) -> Array:
    if not left:
        return adjoint(lu_solve(factors, pivots, adjoint(b), True, not conjugate))
    permutation = _permutation(factors, pivots)
    if conjugate:
        factors = adjoint(factors)
        return permutation @ substitute(factors, substitute(factors, b, False), True, unit=True)
    return substitute(factors, substitute(factors, permutation.mT @ b, False, unit=True), True)


on_arrays("lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor", order=column_major)(
    lambda b, factors, pivots: lu_solve(factors, pivots, b, True, False)
)


@on_arrays(
    "linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False)"
    " -> (Tensor result, Tensor info)",
    order=(_solution_order(2), row_major),
)
def solve_ex(a: Array, b: Array, left: bool, check: bool) -> tuple[Array, Array]:
    factors, pivots, status = lu_factor_ex(a, True, check)
    if holds_vectors(a, b):
        return lu_solve(factors, pivots, b[..., None], left, False)[..., 0], status
    return lu_solve(factors, pivots, b, left, False), status


on_arrays(
    "linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
    order=_MATRIX_FIRST,
)(lambda a, check: solve_ex(a, identity_like(a), True, check))


@on_arrays(
    "linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None)"
    " -> (Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)",
    lays_out=True,
)
def lstsq(a: Array, b: Array, rcond: float | None, driver: str | None) -> tuple[Array, ...]:
    """Every driver is done by SVD. The choice decides only which results are filled in."""
    driver = driver or "gelsy"
    require(driver in ("gels", "gelsy", "gelsd", "gelss"), f"unknown lstsq driver {driver!r}")
    (rows, columns), vectors = a.shape[-2:], holds_vectors(a, b)
    b = b[..., None] if vectors else b
    a = np.broadcast_to(a, (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), rows, columns))
    if rcond is None:
        rcond = float(np.finfo(a.dtype).eps) * max(rows, columns)
    x = np.linalg.pinv(a, 0 if driver == "gels" else rcond) @ b
    values = np.linalg.svdvals(a)
    rank = (values > rcond * values[..., :1]).sum(-1, dtype=np.int64)
    overdetermined = rows > columns and (driver == "gels" or np.all(rank == columns))
    empty = nothing(values.dtype)
    others = (
        (abs(a @ x - b) ** 2).sum(-2) if overdetermined and driver != "gelsy" else empty,
        nothing(rank.dtype) if driver == "gels" else rank,
        values if driver in ("gelsd", "gelss") else empty,
    )
    # LAPACK leaves the solution in the first rows of the right-hand side's columns.
    solution = np.zeros((*x.shape[:-2], x.shape[-1], max(rows, columns)), x.dtype)[..., :columns].mT
    solution[...] = x
    return solution[..., 0] if vectors else solution, *(np.array(y, order="C") for y in others)


@on_arrays(
    "_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False)"
    " -> (Tensor result, Tensor LU, Tensor pivots, Tensor info)",
    order=(_solution_order(2), *_MATRIX_FIRST),
)
def solve_and_factors(a: Array, b: Array, left: bool, check: bool) -> tuple[Array, ...]:
    return solve_ex(a, b, left, check)[0], *lu_factor_ex(a, True, check)
