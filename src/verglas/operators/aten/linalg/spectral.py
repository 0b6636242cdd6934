"""Eigenvalues, singular values and orthogonal factors, and what follows from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.linalg.arrays import adjoint, by_arrays, nothing, on_arrays, square_size
from verglas.operators.aten.linalg.systems import inverse, lu_factor_ex, transposed
from verglas.operators.aten.numerics import log
from verglas.operators.autograd import constant, derivative, flat
from verglas.operators.dtypes import Array
from verglas.operators.layout import column_major, row_major
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

_EIGEN = "(Tensor eigenvalues, Tensor eigenvectors)"
_MATRIX_FIRST, _MATRIX_LAST = (column_major, row_major), (row_major, column_major)
_TOLERANCES = [
    f"*, {kind}? atol=None, {kind}? rtol=None, bool hermitian=False" for kind in ("float", "Tensor")
]


def _of_logarithm(g: Tensor, _: Tensor, a: Tensor) -> Tensor:
    """The gradient of a matrix from that of its determinant's logarithm."""
    try:
        return g.reshape((*g.shape, 1, 1)) * transposed(inverse(a))
    except np.linalg.LinAlgError:
        raise UnsupportedError("the derivative of a singular matrix's determinant") from None


@operator("linalg_det(Tensor A) -> Tensor", "det(Tensor self) -> Tensor", native=False)
@derivative(lambda g, y, a: _of_logarithm(g * conj(y), y, a))
def determinant(a: Tensor) -> Tensor:
    return by_arrays(np.linalg.det, a)  # type: ignore[no-any-return]


@operator(
    "linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)",
    "slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)",
    native=False,
)
def slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    sign, size = by_arrays(np.linalg.slogdet, a if dtypes.is_complex(a.dtype) else constant(a))
    return flat(sign, a), _log_of_determinant(size, a)


@derivative(lambda g, y, size, a: (None, _of_logarithm(g, y, a)))
def _log_of_determinant(size: Tensor, a: Tensor) -> Tensor:
    return size


on_arrays(f'linalg_eigh(Tensor self, str UPLO="L") -> {_EIGEN}', order=_MATRIX_LAST)(np.linalg.eigh)
on_arrays('linalg_eigvalsh(Tensor self, str UPLO="L") -> Tensor')(np.linalg.eigvalsh)
on_arrays("linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor")(
    lambda a, _: np.linalg.svdvals(a)
)
on_arrays(
    "linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None)"
    " -> (Tensor U, Tensor S, Tensor Vh)",
    order=(column_major, row_major, column_major),
)(lambda a, full, _: np.linalg.svd(a, full))


@operator("logdet(Tensor self) -> Tensor", native=False)
@derivative(_of_logarithm)
def logdet(a: Tensor) -> Tensor:
    sign, magnitude = slogdet(a)
    return log(sign) + magnitude


@on_arrays(f"linalg_eig(Tensor self) -> {_EIGEN}", order=_MATRIX_LAST)
def eig(a: Array) -> tuple[Array, ...]:
    dtype = dtypes.promote_types(a.dtype, dtypes.COMPLEX64)
    return tuple(part.astype(dtype) for part in np.linalg.eig(a))


on_arrays(*(f"{x}linalg_eigvals(Tensor self) -> Tensor" for x in ("", "_")))(lambda a: eig(a)[0])


@on_arrays(
    "svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)",
    order=(
        lambda u, *arguments: column_major(u) if arguments[-1] else None,
        row_major,
        lambda v, *arguments: None if arguments[-1] else column_major(v),
    ),
)
def svd(a: Array, reduced: bool, with_vectors: bool) -> tuple[Array, Array, Array]:
    u, values, vh = np.linalg.svd(a, not (reduced and with_vectors))
    if with_vectors:
        return u, values, adjoint(vh)
    return np.zeros_like(u), values, np.zeros_like(vh)


def _significant(a: Array, values: Array, atol: Any, rtol: Any) -> Array:
    """Which singular values are above both the absolute and the relative tolerance."""
    atol = np.asarray(0 if atol is None else atol)
    if rtol is None:
        rtol = np.where(atol > 0, 0, np.finfo(a.dtype).eps * max(a.shape[-2:]))
    above: Array = values > np.maximum(atol, rtol * values.max(-1, initial=0))[..., None]
    return above


def _from_lower_triangle(a: Array) -> Any:
    below = np.tril(a, -1)
    return below + adjoint(below) + np.where(np.eye(square_size(a), dtype=bool), a.real, 0)


@on_arrays(*(f"linalg_pinv(Tensor self, {rest}) -> Tensor" for rest in _TOLERANCES))
def pinv(a: Array, atol: Any, rtol: Any, hermitian: bool) -> Any:
    u, values, vh = np.linalg.svd(_from_lower_triangle(a) if hermitian else a, False)
    inverted = np.where(_significant(a, values, atol, rtol), 1 / values, 0)
    return (adjoint(vh) * inverted[..., None, :]) @ adjoint(u)


on_arrays(
    "linalg_pinv(Tensor self, float rcond, bool hermitian=False) -> Tensor",
    "linalg_pinv(Tensor self, Tensor rcond, bool hermitian=False) -> Tensor",
    "pinverse(Tensor self, float rcond=1e-15) -> Tensor",
)(lambda a, rcond, hermitian=False: pinv(a, 0, rcond, hermitian))


@on_arrays(
    f"linalg_matrix_rank(Tensor self, {_TOLERANCES[0]}) -> Tensor",
    f"linalg_matrix_rank(Tensor input, {_TOLERANCES[1]}) -> Tensor",
)
def matrix_rank(a: Array, atol: Any, rtol: Any, hermitian: bool) -> Any:
    values = np.linalg.svdvals(_from_lower_triangle(a) if hermitian else a)
    return _significant(a, values, atol, rtol).sum(-1, dtype=np.int64)


on_arrays(
    "linalg_matrix_rank(Tensor self, float tol, bool hermitian=False) -> Tensor",
    "linalg_matrix_rank(Tensor input, Tensor tol, bool hermitian=False) -> Tensor",
)(lambda a, tol, hermitian: matrix_rank(a, tol, 0, hermitian))


@on_arrays('linalg_qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R)', order=column_major)
def qr(a: Array, mode: str) -> tuple[Array, Array]:
    require(mode in ("reduced", "complete", "r"), f"unknown qr mode {mode!r}")
    q, r = np.linalg.qr(a, "complete" if mode == "complete" else "reduced")
    return nothing(a.dtype) if mode == "r" else q, r


on_arrays("qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)", order=column_major)(
    lambda a, reduced: qr(a, "reduced" if reduced else "complete")
)


@on_arrays("geqrf(Tensor self) -> (Tensor a, Tensor tau)", order=_MATRIX_FIRST)
def geqrf(a: Array) -> tuple[Array, Array]:
    reflectors, scales = np.linalg.qr(a, "raw")
    return reflectors.mT, scales


def _reflect(reflectors: Array, scales: Array, columns: int) -> Array:
    """The first columns of a product of Householder reflections."""
    rows = reflectors.shape[-2]
    start = np.eye(rows, columns, dtype=reflectors.dtype)
    q = np.broadcast_to(start, (*reflectors.shape[:-2], rows, columns))
    vectors = np.tril(reflectors, -1) + np.eye(*reflectors.shape[-2:], dtype=q.dtype)
    for i in reversed(range(scales.shape[-1])):
        vector = vectors[..., i, None]
        q = q - scales[..., i, None, None] * vector @ (adjoint(vector) @ q)
    return q


@on_arrays(
    "linalg_householder_product(Tensor input, Tensor tau) -> Tensor",
    "orgqr(Tensor self, Tensor input2) -> Tensor",
    order=column_major,
)
def householder_product(reflectors: Array, scales: Array) -> Array:
    return _reflect(reflectors, scales, reflectors.shape[-1])


@on_arrays(
    "ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False)"
    " -> Tensor",
    order=column_major,
)
def ormqr(reflectors: Array, scales: Array, other: Array, left: bool, transpose: bool) -> Array:
    q = _reflect(reflectors, scales, reflectors.shape[-2])
    q = adjoint(q) if transpose else q
    return q @ other if left else other @ q


@on_arrays(
    '_linalg_eigh(Tensor A, str UPLO="L", bool compute_v=True) -> ' + _EIGEN, order=_MATRIX_LAST
)
def eigh_if_wanted(a: Array, triangle: Any, with_vectors: bool) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(a, triangle)
    return values, vectors if with_vectors else nothing(a.dtype)


@on_arrays(
    "_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None)"
    " -> (Tensor U, Tensor S, Tensor Vh)",
    order=(column_major, row_major, column_major),
)
def svd_if_wanted(a: Array, full: bool, with_vectors: bool, _: object) -> tuple[Array, ...]:
    if with_vectors:
        return tuple(np.linalg.svd(a, full))
    return nothing(a.dtype), np.linalg.svdvals(a), nothing(a.dtype)


def _factors(a: Array) -> tuple[Array, ...]:
    """To save a copy, torch factors the transpose of a real matrix that is row-major."""
    is_turned = a.flags.c_contiguous and not np.iscomplexobj(a)
    return lu_factor_ex(a.mT if is_turned else a, True, False)[:2]


@on_arrays(
    "_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)",
    order=(row_major, *_MATRIX_FIRST),
)
def det_and_factors(a: Array) -> tuple[Any, ...]:
    return np.linalg.det(a), *_factors(a)


@on_arrays(
    "_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)",
    order=(row_major, row_major, *_MATRIX_FIRST),
)
def slogdet_and_factors(a: Array) -> tuple[Any, ...]:
    return *np.linalg.slogdet(a), *_factors(a)
