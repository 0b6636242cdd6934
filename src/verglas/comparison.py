"""Compares the results of two runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.quantized_tensor import QuantizedTensor


def difference(
    got: Any,
    want: Any,
    tolerance: float = 1e-4,
    where: str = "result",
    scale: Callable[[float], float] | None = None,
) -> str | None:
    """Where and how two results first differ, or None.

    Floats may differ by `tolerance`, relative to themselves or to `scale(largest magnitude)`.
    """
    if type(got) is not type(want):
        return f"{where} is a {type(got).__name__}, not a {type(want).__name__}"
    if isinstance(want, QuantizedTensor):
        got, want = vars(got), vars(want)
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    if isinstance(want, list | tuple):
        if len(got) != len(want):
            return f"{where} has {len(got)} items, not {len(want)}"
        pairs = enumerate(zip(got, want, strict=True))
        found = (difference(g, w, tolerance, f"{where}[{i}]", scale) for i, (g, w) in pairs)
        return next(filter(None, found), None)
    if not isinstance(want, np.ndarray | float | complex):
        return None if got == want else f"{where} is {got!r}, not {want!r}"
    got, want = np.asarray(got), np.asarray(want)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{where} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "biu":
        same = got == want
    else:
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        got, want = got.astype(wide), want.astype(wide)
        largest = np.abs(want[np.isfinite(want)]).max(initial=0.0)
        slack = tolerance * scale(largest) if scale else tolerance * min(1.0, largest) + 1e-7
        same = np.isclose(got, want, tolerance, slack, equal_nan=True)
    if np.all(same):
        return None
    at = np.argmin(same)
    return f"{where} has {got.flat[at]} at {at}, not {want.flat[at]} ({np.sum(~same)} differ)"


def largest_error(got: Any, want: Any, where: str = "result") -> tuple[float, str]:
    """That of the tensor or float which differs most, and a sentence on it.

    For floats it is the root mean square of the error over that of the value, and for other tensors
    the share of elements that differ. Any other difference is infinite.
    """
    if (fault := difference(got, want, 0.0, where, scale=lambda _: 0.0)) is None:
        return 0.0, ""
    if isinstance(got, dict) and isinstance(want, dict) and list(got) == list(want):
        return max(largest_error(got[key], want[key], f"{where}[{key!r}]") for key in want)
    if type(got) is not type(want):
        return math.inf, fault
    if isinstance(want, list | tuple) and len(got) == len(want):
        return max(largest_error(got[i], x, f"{where}[{i}]") for i, x in enumerate(want))
    if not isinstance(want, np.ndarray | float | complex):
        return math.inf, fault
    got, want = np.asarray(got), np.asarray(want)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return math.inf, fault
    if want.dtype.kind in "biu":
        share = float(np.mean(got != want))
        return share, f"{where} has {share:.2%} other elements"
    is_finite = np.isfinite(want) & np.isfinite(got)
    if difference(got[~is_finite], want[~is_finite]):
        return math.inf, f"{where} has its infinities or NaNs elsewhere"
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    got, want = got[is_finite].astype(wide), want[is_finite].astype(wide)
    error = float(np.linalg.norm(got - want) / np.linalg.norm(want)) if want.any() else math.inf
    return error, f"{where} has an error of {error:.2%}"
