"""Vector float64 functions, and float32 powers, to a few units in the last place."""

import math

import numpy as np
import pytest

import verglas
from tests.operators.compiled import function_of
from tests.support import load
from verglas.lowering.llvm.transcendental import VECTOR_FUNCTIONS


def compiled(body, parameters="x", backend="native"):
    model = load(function_of(body, parameters))
    return verglas.compile(model, backend=backend, threads=1, require_full_compilation=True)


def doubles():
    random = np.random.default_rng(0)
    everywhere = random.integers(0, 2**64, 50_000, np.uint64).view(np.float64)
    moderate = [random.uniform(-limit, limit, 30_000) for limit in (1, 6, 40, 760, 2e6)]
    quarters = np.arange(1, 700_000, 7) * (math.pi / 2)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 5e-324, 709.78, 709.79, -745.1, -745.2]
    return np.concatenate([everywhere, *moderate, quarters, special])


def assert_within(got, want, ulps):
    with np.errstate(all="ignore"):
        close = (got == want) | (abs(got - want) <= ulps * abs(np.spacing(want)))
    close |= np.isnan(got) & np.isnan(want)
    assert close.all(), (got[~close][:5], want[~close][:5])
    assert (np.signbit(got) == np.signbit(want))[want == 0].all()


@pytest.mark.parametrize("name", VECTOR_FUNCTIONS)
def test_float64_functions(name):
    x = doubles()
    with np.errstate(all="ignore"):
        assert_within(compiled(f"x.{name}()")(x), getattr(np, name)(x), ulps=3)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(("name", "ulps"), [("erf", 3), ("erfc", 7)])
def test_float64_error_functions(name, ulps, backend):
    x = doubles()
    want = np.array([*map(getattr(math, name), x.tolist())])
    assert_within(compiled(f"x.{name}()", backend=backend)(x), want, ulps)


def test_float32_powers_are_rounded_once():
    random = np.random.default_rng(0)
    special = np.array([0, -0.0, 1, -1, 2, -2, 0.5, 3, 10, -7.5, 1e-40, np.inf, -np.inf, np.nan])
    x = np.concatenate([np.repeat(special, len(special)), np.exp(random.uniform(-9, 9, 50_000))])
    y = np.concatenate([np.tile(special, len(special)), random.uniform(-12, 12, 50_000)])
    x, y = x.astype(np.float32), y.astype(np.float32)
    with np.errstate(all="ignore"):
        want = (x.astype(np.float64) ** y).astype(np.float32)
    assert_within(compiled("x ** y", "x, y")(x, y), want, ulps=0)
