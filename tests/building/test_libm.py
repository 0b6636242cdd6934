"""WebAssembly has no C library, so its functions come with the model."""

import itertools

import numpy as np
import pytest
import torch

import verglas
from tests.building.driving import drive, need
from tests.support import load

UNARY = "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()  # noqa: SIM905
BINARY = ["pow", "atan2", "fmod"]
SPECIAL = [0.0, 5e-324, 1e-300, 1e-40, 0.5, 1.0, 2.0, 3.0, 710.0, 2.0**53, 1e300, np.inf, np.nan]


class Functions(torch.nn.Module):
    def forward(self, x, y, one):
        results = [getattr(torch, name)(x) for name in UNARY]
        results += [getattr(torch, name)(x, y) for name in BINARY]
        return *results, *[getattr(torch, name)(one) for name in UNARY]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_every_function_is_accurate(dtype, tmp_path):
    need("wasm-ld")
    random, count = np.random.default_rng(0), 3000
    special = list(itertools.product([sign * x for x in SPECIAL for sign in (1, -1)], repeat=2))
    whole = list(itertools.product(range(-12, 13), range(7)))
    bits = random.integers(0, 256, (count, 2 * dtype().itemsize), np.uint8).view(dtype)
    near_one = np.stack([random.normal(1, 0.3, count), random.normal(0, 600, count)], 1)
    parts = [whole, special, bits, near_one, *(random.normal(0, s, (count, 2)) for s in (1, 30))]
    x, y = np.concatenate([np.array(part).astype(dtype) for part in parts]).T.copy()
    arguments = (x, y, np.array(0.75, dtype))
    traced = torch.jit.trace(Functions(), tuple(map(torch.from_numpy, arguments)))
    verglas.build(load(traced), tmp_path / "model", {"forward": arguments}, target="wasm32")
    (got,), _ = drive(tmp_path, [("forward", arguments)], "wasm32")
    given = [(x,)] * len(UNARY) + [(x, y)] * len(BINARY) + [arguments[2:]] * len(UNARY)
    for name, result, operands in zip([*UNARY, *BINARY, *UNARY], got, given, strict=True):
        want = getattr(np, name)(*(z.astype(np.longdouble) for z in operands)).astype(dtype)
        limits = np.finfo(dtype)
        tolerance = 0 if name == "fmod" else limits.eps * (1 if name == "pow" else 4)
        np.testing.assert_allclose(result, want, tolerance, limits.smallest_subnormal, err_msg=name)
        assert np.array_equal(np.signbit(result)[want == 0], np.signbit(want)[want == 0]), name
    assert got[len(UNARY)][: len(whole)].tolist() == [a**b for a, b in whole]
