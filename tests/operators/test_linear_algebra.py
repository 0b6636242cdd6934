"""Matrix products, einsum, linalg and Fourier transforms against torch."""

import itertools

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
from verglas.operators import table, types

SHAPES = [(3,), (0,), (3, 3), (2, 3), (3, 0), (0, 3), (2, 3, 3), (4, 1, 3, 3), (0, 3, 3)]
DTYPES = (torch.float32, torch.float16, torch.int32, torch.complex64)
SQUARE, TALL = randn(2, 3, 3, dtype=torch.complex128), randn(2, 5, 3, dtype=torch.float64)
POSITIVE = SQUARE @ SQUARE.mH + torch.eye(3)
SINGULAR = torch.tensor([[1.0, 2], [2, 4]])


def whole_numbers(shape, dtype):
    """Their products are exact in every dtype, whatever the order of the sums."""
    return (randn(*shape) * 2).round().to(dtype)


@pytest.mark.parametrize(
    "name", ["matmul", "mm", "bmm", "mv", "dot", "vdot", "inner", "outer", "linear", "kron"]
)
def test_products(name):
    operands = [[whole_numbers(shape, dtype) for shape in SHAPES] for dtype in DTYPES]
    pairs = (pair for group in operands for pair in itertools.product(group, group))
    assert_agrees_where_defined(name, pairs)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ij,jk", [(2, 0), (0, 4)]),
        ("b a, B", [(2, 3), (4,)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("...ij,...j->...i", [(4, 1, 2, 3), (5, 3)]),
        ("i...,...->", [(2, 3, 4), (4,)]),
        ("i...j", [(2, 3, 4)]),
        ("ab,cd,bc->da", [(2, 3), (4, 5), (3, 4)]),
        ("i,i,i->", [(1,), (1,), (3,)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    assert_agrees_where_defined(
        "einsum",
        [(equation, [whole_numbers(shape, dtype) for shape in shapes]) for dtype in DTYPES],
    )


def test_einsum_of_a_diagonal_is_a_view():
    x = np.ones((2, 2), np.float32)
    call = table.resolve("aten::einsum", (types.STR, types.list_of(types.TENSOR)))
    call.operator.run("ii->i", [x], None)[:] = 0
    assert x.tolist() == [[0, 1], [1, 0]]


OF_ONE_MATRIX = """
    linalg_det linalg_slogdet logdet linalg_inv linalg_inv_ex linalg_pinv linalg_svdvals linalg_qr
    linalg_eigvalsh linalg_matrix_rank linalg_cond linalg_matrix_exp linalg_lu linalg_lu_factor_ex
    linalg_cholesky linalg_matrix_norm linalg_norm linalg_vander geqrf
"""


@pytest.mark.parametrize("name", OF_ONE_MATRIX.split())
def test_one_matrix(name):
    inputs = [SQUARE, TALL, TALL.mT, POSITIVE, randn(3, 3), torch.empty(0, 0), torch.empty(0, 2, 2)]
    assert_agrees_where_defined(name, [(x,) for x in inputs])


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_fourier_transforms(kind):
    inputs = [randn(4, 5), randn(3, 4, 6, dtype=torch.complex128), torch.arange(12).view(3, 4)]
    forms = {
        "": [(), (7, 0, "ortho"), (3, -1, "forward")],
        "2": [(), ([3, -1],)],
        "n": [(), ([6],), (None, [1, 0], "forward")],
    }
    for end, options in forms.items():
        assert_agrees_where_defined(f"fft_{kind}{end}", [(x, *o) for x in inputs for o in options])


WINDOW = torch.hann_window(12)
SPECTRUM = torch.stft(randn(2, 60), 16, 5, 12, WINDOW, return_complex=True)


@rows(
    ("addmm", torch.full([2], NAN), randn(3, 4), randn(4, 2), {"beta": 0, "alpha": 2}),
    ("baddbmm", randn(1, 2), randn(2, 3, 4), randn(2, 4, 2), {"beta": 0.5}),
    ("addbmm", randn(), randn(2, 3, 4), randn(2, 4, 2)),
    ("addr", randn(3), torch.arange(2), randn(3), {"alpha": 2}),
    ("linear", randn(2, 3, 4), randn(5, 4), randn(5)),
    ("bilinear", randn(2, 3), randn(2, 4), randn(5, 3, 4), randn(5)),
    ("tensordot", randn(2, 3, 4), randn(4, 5, 2), [0, -1], [2, 0]),
    ("cross", randn(2, 3, 3), randn(1, 3, 3)),
    ("linalg_multi_dot", [randn(3), randn(3, 4), randn(4, 2)]),
    ("linalg_matrix_power", SQUARE, -3),
    ("linalg_matrix_power", torch.arange(4).view(2, 2), 5),
    *(("linalg_matrix_norm", TALL, order, [2, 0], True) for order in (1, -2, INF, "nuc")),
    ("linalg_solve", SQUARE, SQUARE[:, 0]),
    ("linalg_solve", SQUARE, POSITIVE[0, :1], {"left": False}),
    ("linalg_solve_triangular", SQUARE, POSITIVE, {"upper": False, "left": False}),
    ("linalg_lu_solve", *torch.linalg.lu_factor(SQUARE), POSITIVE, {"adjoint": True}),
    ("linalg_lu_factor_ex", SINGULAR),
    ("cholesky_inverse", torch.linalg.cholesky(POSITIVE, upper=True), True),
    ("linalg_lstsq", TALL, TALL.cos(), {"driver": "gelsd"}),
    ("linalg_householder_product", *torch.geqrf(SQUARE)),
    ("linalg_matrix_rank", SINGULAR),
    ("linalg_pinv", SINGULAR),
    ("vander", torch.arange(4), 3),
    ("fft_fftshift", randn(3, 4)),
    ("fft_ifftshift", randn(3, 5), [-1]),
    ("fft_fftfreq", 5, 0.1),
    ("fft_rfftfreq", 6, {"dtype": torch.float64}),
    ("stft", randn(2, 60), 16, 5, 12, WINDOW, True, None, True),
    ("stft", randn(60), 15, None, None, None, False, False, False),
    ("stft", randn(60), 16, 5, 12, WINDOW, False, None, True, True),
    ("stft", randn(60), 16, 5, 12, WINDOW, True, "reflect", False, None, True),
    ("stft", randn(60, dtype=torch.complex128), 16),
    ("istft", SPECTRUM, 16, 5, 12, WINDOW),
    ("istft", SPECTRUM[0], 16, 5, None, None, True, True, None, 80),
    ("istft", SPECTRUM, 9, 3, None, None, False, False, False, None, True),
)
def test_options(case):
    assert_agrees(*case)


def test_spectral_factors_rebuild_the_matrix():
    # Their signs and order depend on the LAPACK build, so torch's are no oracle.
    matrix, positive = SQUARE.numpy(), POSITIVE.numpy()
    u, values, v = in_verglas("svd", matrix)
    np.testing.assert_allclose(u * values[:, None] @ v.mT.conj(), matrix)
    for name, x in (("linalg_eig", matrix), ("linalg_eigh", positive)):
        values, vectors = in_verglas(name, x)
        np.testing.assert_allclose(x @ vectors, vectors * values[:, None])


@rows(
    ("matmul", randn(2, 3), randn(2, 3)),
    ("matmul", randn(2, 2), randn(2, 2).double()),
    ("matmul", randn(), randn(1)),
    ("mm", randn(1, 2, 2), randn(2, 2)),
    ("bmm", randn(1, 2, 2), randn(3, 2, 2)),
    ("addmm", randn(3, 2, 2), randn(2, 2), randn(2, 2)),
    ("linear", randn(2, 3), randn(4, 3), randn(3)),
    ("einsum", "ij,jk", [randn(2, 3), randn(4, 2)]),
    ("einsum", "ij->k", [randn(2, 3)]),
    ("einsum", "i", [randn(2, 3)]),
    ("einsum", "i1", [randn(2, 3)]),
    ("linalg_inv", SINGULAR),
    ("linalg_cholesky", -SINGULAR),
    ("linalg_det", torch.ones(2, 2, dtype=torch.int64)),
    ("fft_rfft", SQUARE),
    ("fft_fft", randn(3), 0),
    ("stft", randn(8), 16, {"return_complex": True}),
    ("istft", SPECTRUM, 16, 12, 12, WINDOW),
)
def test_errors(case):
    assert_both_raise(*case)
