"""Determinants and inverses in a program with autograd, such as those of a periodic cell.

One op that cannot be compiled would put a whole derivative on the tape. So matrices of three rows
go by their cofactors, in primitives.
"""

from __future__ import annotations

from verglas.operators import dtypes
from verglas.operators.aten.linalg import spectral, systems
from verglas.operators.aten.numerics import checked
from verglas.operators.layout import column_major
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, concat


def _is_cell(a: Tensor) -> bool:
    is_real = a.dtype in (dtypes.FLOAT32, dtypes.FLOAT64)
    return is_real and a.ndim >= 2 and all(known(size == 3) for size in a.shape[-2:])


def _expanded(a: Tensor) -> tuple[Tensor, Tensor]:
    """The cofactors, and the determinant with its two axes kept."""
    a = cast(a, dtypes.FLOAT64)
    rows = concat([a, a], -2)
    tiled = concat([rows, rows], -1)

    def shifted(down: int, across: int) -> Tensor:
        return tiled.narrow(-2, down, 3).narrow(-1, across, 3)

    cofactors = shifted(1, 1) * shifted(2, 2) - shifted(1, 2) * shifted(2, 1)
    return cofactors, (a * cofactors).narrow(-2, 0, 1).reduce("sum", [-1], keep=True)


@operator("autograd::linalg_det(Tensor A) -> Tensor", "autograd::det(Tensor self) -> Tensor")
def determinant(a: Tensor) -> Tensor:
    if not _is_cell(a):
        return spectral.determinant(a)
    return cast(_expanded(a)[1], a.dtype).reshape(a.shape[:-2])


@operator(
    "autograd::linalg_inv(Tensor A) -> Tensor",
    "autograd::inverse(Tensor self) -> Tensor",
    order=column_major,
)
def inverse(a: Tensor) -> Tensor:
    if not _is_cell(a):
        return systems.inverse(a)
    cofactors, volume = _expanded(a)
    volume = checked(volume, volume != 0, "the matrix is singular")
    return cast(cofactors.transpose() / volume, a.dtype)
