"""Reductions, scans and sorting against torch, on NaN, ties, 0-d and empty tensors."""

import itertools
import sys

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

TIES = torch.tensor([[2, 0, 2, 1, 0], [3, 3, 1, 1, 3], [2, 0, 2, 1, 0]])
WILD = torch.tensor(
    [[1, NAN, -2, NAN], [INF, 0.5, -INF, 3], [-INF] * 4, [NAN] * 4, [INF, 2, INF, 0], [4, 1, 2, 3]]
)
INPUTS = [
    randn(3, 4, 2),
    randn(4, 3, dtype=torch.float64).T,
    randn(3, 2, dtype=torch.complex64),
    *(WILD.to(dtype) for dtype in (torch.float32, torch.float16, torch.bfloat16)),
    *(TIES.to(dtype) for dtype in (torch.int64, torch.int8, torch.uint8, torch.bool)),
    randn(),
    randn(1),
    torch.empty(0, 3),
    torch.empty(2, 0),
]
ALONG = [(dim,) for dim in (0, -1)]
ONE_DIM = [(), *itertools.product((0, -1), (False, True))]
MANY_DIMS = [(), *itertools.product(([0], [-1], [1, 0], []), (False, True))]
ARGUMENTS = {
    "sum nansum mean nanmean amax amin logsumexp any all": MANY_DIMS,
    "prod max min argmax argmin any all median nanmedian mode": ONE_DIM,
    "var std var_mean std_mean": [(), (False,), ([0], True, True), ([-1], {"correction": 2.5})],
    "count_nonzero": [(), (0,), ([],), ([0, 1],)],
    "aminmax": [(), ({"dim": -1, "keepdim": True},)],
    "softmax log_softmax _safe_softmax cumsum cumprod cummax cummin": ALONG,
    "sort argsort": [(), (0, True), ({"stable": True, "descending": True},)],
    "linalg_vector_norm norm": [(), *((p, [-1], True) for p in (0, 1, 2, 3.5, -1, INF, -INF))],
    "quantile nanquantile": [(0.3,), (0.5, -1, True), (0.5, 0, {"interpolation": "nearest"})],
    "_unique2": [(True, *wanted) for wanted in itertools.product((False, True), repeat=2)],
    "unique_consecutive": [(), (True, False), (False, True), (True, True, 0), (False, False, 0)],
    "diff": [(), (2, 0), (9,)],
    "msort cov corrcoef trace trapezoid cumulative_trapezoid": [()],
}
# At NaN or infinity, torch's results depend on the order in which it visits elements.
FINITE_ONLY = ("nanmedian", "mode", "var_mean", "std_mean", "_unique2", "trapezoid")


@pytest.mark.parametrize(
    ("name", "argument_lists"),
    [
        pytest.param(name, rest, id=name)
        for names, rest in ARGUMENTS.items()
        for name in names.split()
    ],
)
def test_corners(name, argument_lists):
    inputs = [x.nan_to_num(0, 9, -9) for x in INPUTS] if name in FINITE_ONLY else INPUTS
    assert_agrees_where_defined(name, [(x, *rest) for x in inputs for rest in argument_lists])


@rows(
    ("sum", torch.full([5000], 0.1, dtype=torch.float16)),
    ("sum", torch.full([5000], 100, dtype=torch.float16), {"dtype": torch.float32}),
    ("sum", TIES * 60, [1], {"dtype": torch.int8}),
    ("mean", TIES, {"dtype": torch.float64}),
    ("softmax", TIES, 1, torch.float64),
    ("cumsum", torch.full([200_000], 0.1), 0),
    ("nanmedian", WILD[:3], 1),
    ("_unique2", WILD, True, False, True),
    ("logcumsumexp", WILD, 1),
    ("var", randn(50) + 1000),
    ("topk", randn(4, 9), 3, 1, False),
    ("topk", torch.tensor([1, NAN, INF, -INF]), 3),
    ("topk", randn(4), 0),
    ("topk", randn(), 1),
    ("kthvalue", randn(5, 3), 2, 0, True),
    ("quantile", randn(5, 3), torch.tensor([0, 0.4, 1]), 0),
    ("unique_dim", TIES, 0, True, True, True),
    ("unique_dim", TIES, -1),
    ("bincount", TIES[0], randn(5), 7),
    ("bincount", torch.empty(0, dtype=torch.int64), None, 2),
    ("histc", randn(40), 6),
    ("histc", WILD, 4, -2, 3),
    ("histc", torch.ones(3), 4),
    ("histogram", randn(40), 5, {"weight": randn(40).abs(), "density": True}),
    ("renorm", randn(3, 4), 1, 0, 2.5),
    ("dist", randn(3, 1), randn(4), 3),
    ("cosine_similarity", torch.zeros(2, 3), randn(1, 3)),
    ("pairwise_distance", randn(2, 3), randn(3), 1.0),
    ("pdist", randn(5, 3), 1.5),
    ("cdist", randn(2, 30, 3), randn(4, 3)),
    ("cdist", randn(2, 0), randn(3, 0), INF),
    ("gradient", randn(4, 5), {"spacing": [torch.tensor([0, 1, 3, 7])], "dim": 0, "edge_order": 2}),
    ("gradient", TIES),
    ("cov", randn(2, 5), {"fweights": TIES[1], "aweights": randn(5).abs()}),
)
def test_options(case):
    assert_agrees(*case)


@rows(
    ("sum", TIES, [0, -2]),
    ("sum", TIES, [2]),
    ("mean", TIES),
    ("var", TIES),
    ("max", torch.empty(0)),
    ("argmax", torch.empty(2, 0), 1),
    ("amin", torch.empty(2, 0), [1]),
    ("softmax", TIES, 0),
    ("topk", TIES, 6),
    ("kthvalue", TIES, 0),
    ("quantile", WILD, 1.5),
    ("bincount", -TIES[0]),
    ("histc", WILD),
    ("cdist", randn(2, 3), randn(2, 4)),
)
def test_errors(case):
    assert_both_raise(*case)


def test_topk_takes_the_first_of_equal_floats():
    assert in_verglas("topk", TIES[1].float(), 2)[1].tolist() == [0, 1]
    assert in_verglas("topk", TIES[1].float(), 2, 0, False)[1].tolist() == [2, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="torch uses another C++ library there")
@pytest.mark.parametrize("length", [3, 10, 17, 70, 700])
def test_equal_integers_are_chosen_as_in_torch(length):
    x = (randn(6, length) * 2).long()
    assert_agrees("mode", x)
    for k in (1, 3, min(10, length), length // 2, length):
        assert_agrees("kthvalue", x.T, k, 0)
        for largest, ordered in itertools.product((False, True), repeat=2):
            assert_agrees("topk", x, k, 1, largest, ordered)
