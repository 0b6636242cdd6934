"""The error function and its complement."""

from __future__ import annotations

import math

import numpy as np

from verglas.operators import dtypes
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.numerics import by_numpy, exp, minimum, polynomial, to_floating, unary
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, elementwise, where

# Rational fits of least maximum relative error, constant terms first.
# erf(x) / x in powers of x * x on [0, 4], within 3e-8. Past 4 the fit keeps rising.
_ERF = (
    (1.12837911, 0.193545297, 0.0531017818, 0.00388335553, 0.000284566428, 1.98678367e-06),
    (1.0, 0.5048576, 0.115350097, 0.015207273, 0.00118557445, 3.74202173e-05),
)
# erfc(x) * exp(x * x) in powers of x on [0, 10.5], within 7e-9.
_SCALED_ERFC = (
    (1.0, 1.24165331, 0.735006453, 0.230842721, 0.0331381553),
    (1.0, 2.37003309, 2.40929246, 1.33172053, 0.409182922, 0.058735206),
)


def _ratio(x: Tensor, fit: tuple[tuple[float, ...], tuple[float, ...]]) -> Tensor:
    return polynomial(x, fit[0]) / polynomial(x, fit[1])


@operator(*unary("erf special_erf"), pointwise=True)
def erf(x: Tensor) -> Tensor:
    x = to_floating(x)
    if x.dtype == dtypes.FLOAT64:
        return by_numpy(np.frompyfunc(math.erf, 1, 1), x)
    # The fit is well above 1 at 5, so the tails are exact however it rounds. gelu relies on that.
    near = clamp(cast(x, dtypes.FLOAT32), -5, 5)
    return cast(clamp(near * _ratio(near * near, _ERF), -1, 1), x.dtype)


@operator(*unary("erfc special_erfc"), pointwise=True, widen=True)
def erfc(x: Tensor) -> Tensor:
    x = to_floating(x)
    if x.dtype == dtypes.FLOAT64:
        return by_numpy(np.frompyfunc(math.erfc, 1, 1), x)
    far = minimum(abs(x), 10.5)
    # exp magnifies the rounding of a square, so split off a part whose square is exact.
    head = elementwise("trunc", far * 64) / 64
    tail = _ratio(far, _SCALED_ERFC) * exp((head - far) * (head + far)) * exp(-head * head)
    return where(x < 0, 2 - tail, tail)


@operator(*unary("special_ndtr"), pointwise=True, widen=True)
def normal_cdf(x: Tensor) -> Tensor:
    return erf(x * math.sqrt(0.5)) * 0.5 + 0.5
