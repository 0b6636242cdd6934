"""The special functions that verglas computes itself, in double precision and at their poles."""

import numpy as np
import pytest
import torch

import verglas
from tests.operators.scripting import script_function
from tests.support import load

EDGES = [0.0, -0.0, 1, 2, -1, -7, 1e-200, -1e-200, 1e15, 1e200, np.inf, -np.inf, np.nan]
ORDINARY = np.concatenate([np.linspace(-30.013, 30, 401), np.geomspace(1e-6, 1e6, 50)])
NEAR = np.linspace(-2, 2, 41)
FAMILIES = ["chebyshev_polynomial_w", "hermite_polynomial_h", "laguerre_polynomial_l"]
CASES = {
    "x.lgamma()": [*ORDINARY, *EDGES],
    "x.digamma()": [*ORDINARY, *EDGES],
    "x.polygamma(3)": [*ORDINARY, 0, -2, np.inf, np.nan],
    "x.log2()": [*ORDINARY, *EDGES, 5e-324, 1.7e308],
    "x.log10()": [*ORDINARY, *EDGES, 5e-324, 1.7e308],
    "(2**x).log2().floor() + (10 ** (x % 23)).log10().ceil()": range(-1074, 1024),
    "x.hypot(x[:, None]).log()": [*EDGES, 3, 4e-320, 1e308],
    "x.long()[:, None] ** x.long()": [-3, -1, 0, 1, 2, 5, 41, 1e15],
    "x.mvlgamma(3)": abs(ORDINARY) + 1.1,
    "torch.special.zeta(x[:, None], x)": [-3.5, -2, 0, 0.5, 1, 1.01, 2, 2.5, 7, 40, 300],
    "torch.special.spherical_bessel_j0(x)": [*ORDINARY, *EDGES],
    **{f"torch.special.{name}(x[:, None], x * 9)": NEAR for name in FAMILIES},
}


@pytest.mark.parametrize("expression", CASES)
def test_double_precision(expression):
    function = script_function(f"def f(x: Tensor):\n    return {expression}\n")
    x, model = np.array(CASES[expression], np.float64), load(function)
    want = function(torch.from_numpy(x)).numpy()
    for ours in (model, verglas.compile(model, require_full_compilation=True)):
        np.testing.assert_allclose(ours(x), want, rtol=1e-10, atol=1e-12)
