"""Complex numbers in compiled code."""

import numpy as np
import pytest
import torch
from torch import nn

import verglas
from tests.operators.compiled import assert_compiles, function_of
from tests.support import load


def calls(dtype=torch.complex64):
    generator = torch.Generator().manual_seed(0)
    return [
        tuple(torch.randn(rows, 4, dtype=dtype, generator=generator) for _ in "xy")
        for rows in (3, 5, 1, 19)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "x * y - x / y + 2j, -x, x.abs(), x.angle(), x == y, x != x",
        "x.exp(), x.log(), x.sqrt(), x.sgn(), x ** 2",
        "x.to(torch.cdouble), x.to(torch.bool), x.isnan()",
        "x.sum(0), x.cumsum(1), x.mean(), x.t() @ y, torch.linalg.vector_norm(x)",
        "torch.cat([x, y]).flip(0), x[torch.tensor([0, 0])], torch.where(x.real > 0, x, y)",
        "torch.conv1d(x.t()[None], y[:1, :, None]), torch.constant_pad_nd(x, [1, 2], 3)",
        "torch.complex(x.imag, y.real[0]), torch.polar(x.real.abs(), y.imag)",
        "x * y.conj(), x.mH @ y, (x * 2).conj().resolve_conj(), (x + 1).conj().is_conj()",
        "x.real.mul_(2); x[0].imag.copy_(y.real[0]); x + 1, x.imag, torch.view_as_real(y)",
        "c = x.conj(); c[0].add_(1j); x.mul_(y); c * 1",
        "p = torch.view_as_real(x) * 2; z = torch.view_as_complex(p); z.mul_(y); p, z[:, 1:]",
        "if bool(x.real.sum() > 0): x = x[:1] * y[0]; x + 1",
        "for i in range(x.size(0)): y = y * x[i] + 1; y",
        "while bool(x.abs().max() < 50): x = torch.cat([x, x[-1:] * 3j]); x",
    ],
)
def test_complex_arithmetic_views_and_regions_compile(body):
    assert_compiles(function_of(body, "x, y"), calls(), 1e-4)


def test_double_precision():
    function = function_of("(x / y).exp().sqrt().log() * x.abs(), x.cfloat().real > 0", "x, y")
    assert_compiles(function, calls(torch.complex128), 1e-12, versions=2)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["abs", "sqrt", "log", "exp"])
def test_extreme_values_are_numpys(name, dtype):
    limits = np.finfo(dtype)
    parts = [0, 1, 0.6, 3, limits.tiny, limits.tiny**0.5 / 9, limits.max**0.5, limits.max / 2]
    parts = np.array([*parts, np.inf] if name != "exp" else parts[:5], limits.dtype)
    parts = np.concatenate([parts, -parts])
    z = np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()
    model = verglas.compile(load(function_of(f"x.{name}()")), require_full_compilation=True)
    with np.errstate(all="ignore"):
        got, want = (x.view(limits.dtype) for x in (model(z), getattr(np, name)(z)))
    np.testing.assert_allclose(got, want, rtol=8 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("(x * 2).asin() + y", "asin"),
        ("(x * 2).prod(0) + y", "prod"),
        ("(x * 2).conj(), y + 1", "conj"),
        ("x.diagonal().real.zero_(); x + y", "zero_"),
    ],
)
def test_only_the_op_that_cannot_compile_is_interpreted(body, name):
    function = function_of(body, "x, y")
    assert name in str(assert_compiles(function, calls(), 1e-4, fully=False).explain())
    with pytest.raises(verglas.UnsupportedError, match=name):
        assert_compiles(function, calls())


class Oscillator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("phase", torch.ones(4, dtype=torch.complex64))
        self.register_buffer("step", torch.polar(torch.ones(4), torch.arange(4.0)))

    def forward(self, x, y):
        self.phase[1:] *= self.step[1:]
        return (x * self.phase + y).real


def test_complex_state_and_constants():
    assert_compiles(Oscillator(), calls(), versions=2)
