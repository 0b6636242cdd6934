"""Elementwise operators against torch, on special values and mixed dtypes."""

import itertools
import math
import sys

import numpy as np
import pytest
import torch

from tests.operators.direct import (
    INF,
    NAN,
    assert_agrees,
    assert_agrees_where_defined,
    assert_both_raise,
    in_verglas,
    randn,
    rows,
)
from verglas.errors import UnsupportedError

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int32, torch.int64)
FINITE = [0.0, -0.0, 1e-3, 0.1, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, -7.0, 8.0, 25.0, -30.0]


def samples(values):
    return [
        *(torch.tensor(values, dtype=dtype) for dtype in FLOATS),
        *(torch.tensor([1, -1, 2, 3, -7, 5]).to(dtype) for dtype in INTEGERS),
        torch.tensor([0, 4]),
        torch.tensor([True, False]),
        torch.tensor([0.3 + 0.4j, -1.5 + 0.2j, 0.7 - 2j]),
        torch.tensor(0.75, dtype=torch.float64),
        torch.tensor(3),
        torch.empty(0),
    ]


SPECIAL, ORDINARY = samples([*FINITE, INF, -INF, NAN]), samples([*FINITE, NAN])
NUMBERS = (True, 0, 2, 3, -1, 0.25, -2.0, 2.5)

UNARY = """
    abs neg sign sgn signbit reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin
    cos tan asin acos atan sinh cosh tanh asinh arccosh atanh sinc deg2rad rad2deg floor ceil round
    trunc frac frexp angle conj_physical isnan isinf isfinite isposinf isneginf isreal logical_not
    bitwise_not nan_to_num erf erfc erfinv lgamma logit special_ndtr special_entr special_ndtri
    special_log_ndtr relu relu6 hardtanh leaky_relu rrelu elu celu selu sigmoid log_sigmoid silu
    softplus mish hardsigmoid hardswish hardshrink softshrink
"""
# torch's results at infinity are accidents of its formulas.
UNARY_ON_FINITE = """
    gelu digamma i0 special_i0e special_i1 special_i1e special_erfcx special_modified_bessel_k0
    special_scaled_modified_bessel_k1 special_spherical_bessel_j0
"""
BINARY = """
    add sub rsub mul div floor_divide fmod remainder pow float_power copysign atan2 hypot nextafter
    gcd lcm logaddexp logaddexp2 xlogy special_xlog1py maximum minimum fmax fmin clamp_min clamp_max
    heaviside isclose eq ne lt le gt ge logical_and logical_or logical_xor bitwise_and bitwise_xor
    __or__ __lshift__ __rshift__ isin
"""


@pytest.mark.parametrize("name", (UNARY + UNARY_ON_FINITE).split())
def test_unary(name):
    assert_agrees_where_defined(
        name, [(x,) for x in (SPECIAL if name in UNARY.split() else ORDINARY)]
    )


def pairs(numbers=NUMBERS):
    for a, b in itertools.product(SPECIAL, SPECIAL):
        if a.is_complex() or b.is_complex():
            if torch.float16 in (a.dtype, b.dtype):
                continue  # would give complex32, which verglas lacks
            a, b = (x.nan_to_num(0, 0, 0) for x in (a, b))  # infinities leak between the parts
        yield a[:, None] if a.ndim else a, b
    yield from itertools.product(SPECIAL, numbers)


@pytest.mark.parametrize("name", BINARY.split())
def test_binary(name):
    assert_agrees_where_defined(name, pairs(() if name in ("atan2", "gcd") else NUMBERS))


@pytest.mark.parametrize("mode", [None, "trunc", "floor"])
def test_rounding_modes(mode):
    assert_agrees_where_defined("div", [(*pair, {"rounding_mode": mode}) for pair in pairs()])


@pytest.mark.parametrize("name", ["pow", "remainder", "xlogy", "bitwise_left_shift"])
def test_number_on_the_left(name):
    assert_agrees_where_defined(name, itertools.product((2, 0.5, -3), SPECIAL))


WILD, COUNTS = SPECIAL[2], torch.tensor([1, -2, 3])
MASK = torch.tensor([True, False, True])


@rows(
    ("add", COUNTS, COUNTS, {"alpha": 3}),
    ("add", MASK, ~MASK, {"alpha": False}),
    ("sub", WILD, 2, 0.5),
    ("rsub", COUNTS, 2.5, 2),
    ("add_", WILD.half(), WILD.double()),
    ("mul", torch.tensor([1e-3], dtype=torch.float16), 1e6),
    ("pow", COUNTS, 13),
    ("pow", WILD, 0.5),
    ("pow", WILD, -0.5),
    *((f"special_{name}", torch.tensor(FINITE)) for name in ("airy_ai", "bessel_j0", "bessel_y1")),
    ("ldexp", WILD, torch.arange(len(WILD)) - 5),
    ("addcmul", COUNTS, COUNTS.float(), COUNTS, {"value": 0.5}),
    ("addcdiv", COUNTS, COUNTS.double(), COUNTS, {"value": 2}),
    ("lerp", randn(3), randn(2, 3), 0.75),
    ("lerp", randn(3), randn(2, 3), randn(2, 1)),
    ("where", MASK, 1, 2.5),
    ("where", MASK, COUNTS, torch.tensor(0.5, dtype=torch.float64)),
    ("clamp", WILD, 1, -1),
    ("clamp", WILD, NAN, None),
    ("clamp", COUNTS, None, 0.5),
    ("clamp", COUNTS, randn(2, 3), torch.tensor(1)),
    ("round", WILD * 1.234, {"decimals": 2}),
    ("round", WILD * 12, {"decimals": -1}),
    ("nan_to_num", WILD, 1.0, 2.0, 3.0),
    ("isclose", WILD, WILD + 1e-3, 1e-3, 0.0, True),
    ("allclose", WILD, WILD),
    ("equal", COUNTS, COUNTS.float()),
    ("equal", torch.empty(0, 2), torch.empty(0, 2)),
    ("logit", WILD, 0.2),
    ("threshold", WILD, 0.5, -4),
    ("softplus", WILD, 2, 5),
    ("elu", WILD, 0.5, 2, 3),
    ("gelu", torch.linspace(-30, 30, 601), {"approximate": "tanh"}),
    ("prelu", randn(2, 3, 4), randn(3)),
    ("prelu", randn(), randn(1)),
    ("glu", randn(4, 3), 0),
    ("polar", randn(3), randn(2, 1)),
    ("complex", WILD, WILD.flip(0)),
    ("view_as_complex", randn(3, 2)),
    ("view_as_real", randn(dtype=torch.complex64)),
    ("polygamma", 2, randn(5, dtype=torch.float64) * 3),
    ("polygamma_", randn(5).abs(), 1),
    ("mvlgamma", randn(5).abs() + 2, 3),
    ("igamma", randn(5).abs(), randn(3, 1).abs()),
    ("special_zeta", randn(5).abs() + 1, 2),
    ("special_shifted_chebyshev_polynomial_w", randn(5), torch.arange(-1, 5)[:, None]),
    ("special_hermite_polynomial_he", randn(5), 4),
)
def test_options(case):
    assert_agrees(*case)


@rows(
    ("add", randn(2), randn(3)),
    ("add", COUNTS, COUNTS, {"alpha": 0.5}),
    ("add_", COUNTS, 0.5),
    ("sub", COUNTS, MASK),
    ("neg", MASK),
    ("floor_divide", COUNTS, 0),
    ("remainder", COUNTS, COUNTS - 1),
    ("div", WILD, 2, {"rounding_mode": "up"}),
    ("pow", COUNTS, -1),
    ("bitwise_and", WILD, WILD),
    ("lt", SPECIAL[-4], 1),
    ("clamp", WILD, None, None),
    ("where", WILD, WILD, WILD),
    ("isclose", COUNTS, COUNTS.float()),
    ("gelu", COUNTS),
    ("glu", randn(3)),
    ("prelu", randn(2, 3), randn(2)),
    ("imag", WILD),
)
def test_errors(case):
    assert_both_raise(*case)


@pytest.mark.parametrize(("name", "exact"), [("erf", math.erf), ("erfc", math.erfc)])
def test_error_function_is_within_a_few_ulp(name, exact):
    x = np.r_[np.linspace(-9, 9, 100_001), np.geomspace(1e-30, 1, 1000)].astype(np.float32)
    want = np.array([exact(value) for value in x])
    np.testing.assert_allclose(in_verglas(name, x), want, rtol=6 * 2.0**-23)


def test_gelu_tails_are_exact():
    x = np.geomspace(6.5, 1e38, 500).astype(np.float32)
    assert (in_verglas("gelu", x) == x).all()
    assert not in_verglas("gelu", -x).any()


@pytest.mark.parametrize(("name", "base"), [("log2", 2.0), ("log10", 10.0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithm_of_a_power_is_whole(name, base, dtype):
    exponents = np.arange(11)
    assert (in_verglas(name, (base**exponents).astype(dtype)) == exponents).all()


def test_missing_scipy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    with pytest.raises(UnsupportedError, match=r"verglas\[scipy\]"):
        in_verglas("erfinv", WILD)


def test_bessel_refuses_double_precision():
    with pytest.raises(UnsupportedError, match="float64"):
        in_verglas("special_bessel_j0", WILD.double())
