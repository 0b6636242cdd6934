"""First and second derivatives through LAPACK and scipy, by functions that no sign can change."""

import pytest
import torch

import verglas
from tests.gradients.checking import check, rand
from tests.support import function_of, load


def differentiating(body):
    return function_of(f"""def forward(x):
    x = x.detach().requires_grad_()
    h = x @ x.mH + torch.diag(torch.arange(1.0, x.size(-2) + 1))
    {body}
    first = torch.autograd.grad([(y + 0.5).abs().sin().sum()], [x], create_graph=True)[0]
    assert first is not None
    return first, torch.autograd.grad([first.abs().square().sum()], [x])
""")


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize(
    "body",
    [
        "w, v = torch.linalg.eigh(h); y = v * w.sqrt().unsqueeze(-2) @ v.mH",
        "y = torch.linalg.eigvalsh(h + x[..., :1], 'U')",
        "u, s, vh = torch.linalg.svd(x, False); y = u * s.sin().unsqueeze(-2) @ vh",
        "u, s, vh = torch.linalg.svd(x); y = u[..., :2] @ vh[..., :2, :]",
        "u, s, v = torch.svd(x); y = u @ v.mH",
        "y = torch.linalg.svdvals(x) + torch.svd(x, True, False)[1]",
        "y = torch.linalg.cholesky(h) + torch.linalg.cholesky_ex(h, upper=True)[0]",
        "y = torch.cholesky_solve(x, torch.linalg.cholesky(h))",
        "y = torch.cholesky_inverse(torch.linalg.cholesky(h, upper=True), True)",
        "y = torch.linalg.solve_triangular(h, x.mH, upper=True, left=False)",
        "y = torch.linalg.solve_triangular(h, x, upper=False, unitriangular=True)",
        "q, r = torch.linalg.qr(x); y = q.sum() + r",
        "y = torch.linalg.pinv(x)",
        "y = torch.linalg.lstsq(x, h)[0]",
        "y = torch.matrix_exp(x @ x.mH * 0.1 + x[..., :1] * 0.2)",
        "y = torch.linalg.inv_ex(h)[0] @ torch.linalg.solve_ex(h, x)[0]",
    ],
)
def test_linear_algebra(body, dtype):
    calls = [(rand(*shape, dtype=dtype),) for shape in [(3, 3), (4, 2), (2, 3, 5)]]
    check(differentiating(body.replace("; ", "\n    ")), calls, ("load",), tolerance=1e-7)


@pytest.mark.parametrize(
    "value",
    [
        *(f"torch.special.{name}(x)" for name in ("i0", "i0e", "i1", "i1e", "erfcx", "log_ndtr")),
        *("torch.erfinv(x.tanh() * 0.9)", "torch.special.ndtri(x.sigmoid())"),
        *(f"torch.{name}(torch.full([3], 1.5), x.exp())" for name in ("igamma", "igammac")),
    ],
)
def test_special_functions(value):
    calls = [(rand(3, 3, dtype=torch.float64).tril(),)]
    check(differentiating(f"y = {value}"), calls, ("load", "numpy"), compiles=False)


@pytest.mark.parametrize(
    "value", ["torch.igamma(x.exp(), h)", "torch.linalg.solve_ex(h * 0, x)[0]"]
)
def test_refuses_what_has_no_derivative(value):
    with pytest.raises(verglas.UnsupportedError, match="the derivative of"):
        load(differentiating(f"y = {value}"))(rand(3, 3).numpy())
