"""Element types, their torch codes, and type promotion."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verglas.errors import ProgramError, UnsupportedError

DType = np.dtype[Any]
Array = NDArray[Any]
Scalar = bool | int | float | complex

BOOL: DType = np.dtype("bool")
UINT8: DType = np.dtype("uint8")
UINT16: DType = np.dtype("uint16")
UINT32: DType = np.dtype("uint32")
UINT64: DType = np.dtype("uint64")
INT8: DType = np.dtype("int8")
INT16: DType = np.dtype("int16")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

BY_CODE = {
    **dict(enumerate([UINT8, INT8, INT16, INT32, INT64, FLOAT16, FLOAT32, FLOAT64])),
    **{9: COMPLEX64, 10: COMPLEX128, 11: BOOL, 27: UINT16, 28: UINT32, 29: UINT64},
}
CODES = {dtype: code for code, dtype in BY_CODE.items()}
HALVES = [FLOAT16]
WIDE_UNSIGNED = (UINT16, UINT32, UINT64)
BFLOAT16_CODE = 15
LACKING = {
    8: "complex32",
    **dict(enumerate(["bits1x8", "bits2x4", "bits4x2", "bits8", "bits16"], 18)),
    **dict(enumerate((f"float8_{s}" for s in ("e5m2", "e4m3fn", "e5m2fnuz", "e4m3fnuz")), 23)),
    **{29 + bits: f"uint{bits}" for bits in range(1, 8)},
    **{36 + bits: f"int{bits}" for bits in range(1, 8)},
    **{44: "float8_e8m0fnu", 45: "float4_e2m1fn_x2"},
}
OF_SCALAR = {bool: BOOL, int: INT64, float: FLOAT32, complex: COMPLEX64}

_CATEGORIES = {
    dtype: rank
    for rank, group in enumerate(
        [
            [BOOL],
            [UINT8, INT8, INT16, INT32, INT64, *WIDE_UNSIGNED],
            [*HALVES, FLOAT32, FLOAT64],
            [COMPLEX64, COMPLEX128],
        ]
    )
    for dtype in group
}


@cache
def bfloat16() -> DType:
    """It joins the tables above on first use, as importing ml_dtypes takes over half a second."""
    import ml_dtypes

    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    BY_CODE[BFLOAT16_CODE], CODES[dtype] = dtype, BFLOAT16_CODE
    _CATEGORIES[dtype] = _CATEGORIES[FLOAT16]
    HALVES.append(dtype)
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    return dtype.kind == "V" and dtype.name == "bfloat16" and dtype == bfloat16()


def from_code(code: int) -> DType:
    if code == BFLOAT16_CODE:
        return bfloat16()
    if code not in BY_CODE:
        raise UnsupportedError(f"tensors of dtype {LACKING.get(code, code)} are not supported")
    return BY_CODE[code]


def category(dtype: DType) -> int:
    """0 for bool, 1 for integers, 2 for floats and 3 for complex numbers."""
    return _CATEGORIES[dtype]


def is_integral(dtype: DType) -> bool:
    """True for bool as well."""
    return _CATEGORIES[dtype] < 2


def is_floating(dtype: DType) -> bool:
    return _CATEGORIES[dtype] == 2


def real_type(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if is_complex(dtype) else dtype


def is_complex(dtype: DType) -> bool:
    return _CATEGORIES[dtype] == 3


def extremes(dtype: DType) -> tuple[Scalar, Scalar]:
    """The least and the greatest value, infinities included."""
    if dtype == BOOL:
        return False, True
    if is_integral(dtype):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return -np.inf, np.inf


@cache
def promote_types(a: DType, b: DType) -> DType:
    low, high = sorted((a, b), key=category)
    if a != b and (a in WIDE_UNSIGNED or b in WIDE_UNSIGNED) and not is_floating(high):
        raise ProgramError(f"there is no promotion between {a} and {b}")
    if a == b or (category(low) < category(high) and low != FLOAT64):
        return high
    if low in HALVES or high in HALVES:
        return FLOAT64 if FLOAT64 in (a, b) else FLOAT32
    return np.promote_types(a, b)


def promote(ranked: Iterable[tuple[int, DType]]) -> DType:
    """The result type of operands ranked 0 (with dimensions), 1 (0-d) or 2 (Python numbers).

    A later rank counts only if its category is higher than that of all earlier ones.
    """
    by_rank: dict[int, DType] = {}
    for rank, dtype in ranked:
        by_rank[rank] = promote_types(by_rank.get(rank, dtype), dtype)
    return reduce(_outrank, (by_rank[rank] for rank in sorted(by_rank, reverse=True)))


def _outrank(weaker: DType, stronger: DType) -> DType:
    if category(weaker) <= category(stronger):
        return stronger
    if is_complex(weaker) and is_floating(stronger):
        return COMPLEX128 if stronger == FLOAT64 else COMPLEX64
    return weaker


def wrap(n: Any) -> Any:
    """An int reduced to 64 bits. Other numbers, and symbolic sizes, stay as they are."""
    if type(n) is not int or -(2**63) <= n < 2**63:
        return n
    return (n + 2**63) % 2**64 - 2**63
