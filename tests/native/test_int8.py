"""Products of uint8 and int8, which are exact in int32."""

import numpy as np
import pytest

from tests.native.graphs import check, single
from tests.native.test_products import convolution
from verglas.errors import ProgramError
from verglas.operators import primitives as p


def random_bytes(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8).view(dtype)


def evaluated(primitive, *arrays):
    return primitive.evaluator(*arrays)(*arrays)


@pytest.mark.parametrize(
    ("op", "left", "right"),
    [
        (p.Matmul(), (2, 3, 1300), (1300, 5)),
        (p.Matmul(), (3, 0), (0, 5)),
        (convolution(2, groups=2), (2, 140, 5, 5), (6, 70, 3, 3)),
        (convolution(2, groups=24), (1, 24, 30, 30), (24, 1, 3, 3)),
    ],
)
def test_numpy_is_exact(op, left, right):
    extremes = np.full(left, 255, np.uint8), np.full(right, -127, np.int8)
    for a, b in (random_bytes(np.uint8, *left), random_bytes(np.int8, *right)), extremes:
        result = evaluated(op, a, b)
        assert result.dtype == op.infer(a, b).dtype == np.int32
        np.testing.assert_array_equal(result, evaluated(op, a.astype(np.int64), b.astype(np.int64)))
        check(*single(op, a, b, constants=(1,)), tolerance=0)


def test_the_signed_bytes_come_second():
    with pytest.raises(ProgramError, match="expected one dtype"):
        p.Matmul().infer(random_bytes(np.int8, 2, 2), random_bytes(np.uint8, 2, 2))
