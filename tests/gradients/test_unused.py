"""Inputs that a derivative of a derivative does not use, or uses with a slope of zero."""

import warnings

import pytest

import verglas
from tests.gradients.checking import check, rand
from tests.support import function_of

POSITIVE, NEGATIVE = (rand(3, 4).abs(),), (-rand(3, 4).abs(),)
BRANCH = "a * a * b if bool(x[0, 0] > 0) else a * a + b"


def second_derivative(energy, allow_unused):
    return function_of(f"""def forward(x):
    a, b = x.clone().requires_grad_(), (x + 1).requires_grad_()
    y = {energy}
    g = torch.autograd.grad([y.sum()], [a], create_graph=True)[0]
    assert g is not None
    return torch.autograd.grad([(g * a).sum()], [a, b], allow_unused={allow_unused})
""")


@pytest.mark.parametrize("allow_unused", [False, True])
@pytest.mark.parametrize(
    ("energy", "call", "is_used", "compiles"),
    [
        ("a * a + b", POSITIVE, False, False),
        (BRANCH, NEGATIVE, False, False),
        (BRANCH, POSITIVE, True, True),
        ("(a + b).relu()", POSITIVE, True, True),
        ("(a + b).relu_()", POSITIVE, True, True),
        ("(a * b).floor() + a", POSITIVE, True, False),
    ],
)
def test_as_in_torch(energy, call, is_used, compiles, allow_unused):
    program, raises = second_derivative(energy, allow_unused), not (is_used or allow_unused)
    with warnings.catch_warnings(action="error", category=verglas.errors.CompilerWarning):
        stages = ("load", "numpy", "native")
        check(program, [call], stages, compiles=compiles, raises=raises)


def test_a_hessian_that_allows_unused_inputs_is_compiled():
    program = function_of("""def forward(x):
    a = x.clone().requires_grad_()
    g = torch.autograd.grad([a.sin().prod()], [a], create_graph=True, allow_unused=True)[0]
    assert g is not None
    rows = torch.zeros(x.size(0), x.size(0))
    for i in range(x.size(0)):
        row = torch.autograd.grad([g[i]], [a], retain_graph=True, allow_unused=True)[0]
        if row is not None:
            rows[i] = row
    return rows
""")
    check(program, [(rand(3),), (rand(4),)], ("numpy", "native"))


def test_a_first_derivative_after_a_branch_with_create_graph():
    program = function_of("""def forward(x):
    a, b = x.clone().requires_grad_(), (x + 1).requires_grad_()
    if bool(x[0, 0] > 0):
        x = x * len(torch.autograd.grad([(a * a).sum()], [a], create_graph=True))
    y = a * b if bool(x[0, 0] > 0) else a * a
    return torch.autograd.grad([y.sum()], [a, b], allow_unused=True)
""")
    with warnings.catch_warnings(action="error", category=verglas.errors.CompilerWarning):
        check(program, [POSITIVE, NEGATIVE], ("numpy",), compiles=False)
