"""The error function and its complement."""

from __future__ import annotations

import math

from verglas.operators import dtypes
from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.numerics import exp, minimum, polynomial, to_floating, unary
from verglas.operators.autograd import derivative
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
# For float64: erfc(x) * exp(x * x) * (1 + 2 x) in powers of (x - 4) / (x + 4) on [0, 28].
_PRECISE_ERFC = (
    1.2329951186255526, -0.1396211168405629, 0.01537965210262074,
    0.06809705425473732, -0.10103906603635213, 0.09373283499679412,
    -0.06633036581152939, 0.03716751556249286, -0.016197734059115006,
    0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
    0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05,
    5.7178872846321855e-06, 3.0135049944875397e-07, -8.351619688696847e-07,
    6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09,
    -1.3670989863347383e-08, -1.8206098680308682e-09,
)  # fmt: skip
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)
]


def _bell(x: Tensor) -> Tensor:
    return exp(-(x * x)) * (2 / math.sqrt(math.pi))


def _ratio(x: Tensor, fit: tuple[tuple[float, ...], tuple[float, ...]]) -> Tensor:
    return polynomial(x, fit[0]) / polynomial(x, fit[1])


@operator(*unary("erf special_erf"), pointwise=True)
@derivative(lambda g, y, x: g * _bell(x))
def erf(x: Tensor) -> Tensor:
    x = to_floating(x)
    if x.dtype == dtypes.FLOAT64:
        far = elementwise("copysign", 1 - erfc(abs(x)), x)
        return where(abs(x) < 1, x * polynomial(x * x, _ERF_SERIES), far)
    # The fit is well above 1 at 5, so the tails are exact however it rounds. gelu relies on that.
    near = clamp(cast(x, dtypes.FLOAT32), -5, 5)
    return cast(clamp(near * _ratio(near * near, _ERF), -1, 1), x.dtype)


@operator(*unary("erfc special_erfc"), pointwise=True, widen=True)
@derivative(lambda g, y, x: -g * _bell(x))
def erfc(x: Tensor) -> Tensor:
    x = to_floating(x)
    if x.dtype == dtypes.FLOAT64:
        far, grid = minimum(abs(x), 28), 2**20
        scaled = polynomial((far - 4) / (far + 4), _PRECISE_ERFC) / (far * 2 + 1)
    else:
        far, grid = minimum(abs(x), 10.5), 64
        scaled = _ratio(far, _SCALED_ERFC)
    # exp magnifies the rounding of a square, so split off a part whose square is exact.
    head = elementwise("trunc", far * grid) / grid
    tail = scaled * exp((head - far) * (head + far)) * exp(-head * head)
    return where(x < 0, 2 - tail, tail)


@operator(*unary("special_ndtr"), pointwise=True, widen=True)
def normal_cdf(x: Tensor) -> Tensor:
    return erf(x * math.sqrt(0.5)) * 0.5 + 0.5
