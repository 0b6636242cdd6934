import numpy as np
import pytest

from tests.native.graphs import check, single
from verglas.operators import primitives as p


@pytest.mark.parametrize("count", [0, 1, 623, 624, 625, 2000])
def test_the_twister_is_numpys_from_every_position(count):
    words = np.random.default_rng(count).integers(0, 2**32, 624)
    kernel, _ = single(p.Twister(count), np.append(words, 0))
    for position in (0, 1, 300, 623, 624, -5, 10**12):
        check(kernel, (np.append(words, position),), tolerance=0)
